"""The exception hierarchy. Each message is one line that names the value and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class JamdetectError(Exception):
    """An error that the user can correct. Commands print it and exit with status 2."""


class InputError(JamdetectError):
    """A file, option or array that cannot be used."""


class ProfileError(InputError):
    """A profile that is damaged, or was learned on another receiver."""


class FileBusyError(InputError):
    """A file that another process has locked."""


class SourceError(JamdetectError):
    """A live source that is missing, stalled or disconnected."""


@contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Prefix `name` to the message of any `InputError` that the block raises."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error
