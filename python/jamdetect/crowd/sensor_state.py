"""A sensor's saved reference, so that a restart under a jammer does not train on that jammer."""

import hashlib
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

from jamdetect.errors import InputError
from jamdetect.files import check_writable, create_state_directory, lock_file
from jamdetect.profile import Profile, check_replaceable, load_profile, save_profile
from jamdetect.receiver import Receiver


class SensorState:
    """A profile at `path`, which one sensor owns from `open` to `close`.

    A failed save goes to `warn`.
    """

    def __init__(self, path: Path, warn: Callable[[str], None]) -> None:
        check_writable(path)
        self._path, self._warn = path, warn
        self._resources = ExitStack()

    def load_profile(self) -> Profile | None:
        """Return the profile that a previous run saved, if any."""
        return load_profile(self._path) if self._path.exists() else None

    def open(self) -> None:
        self.close()
        self._resources.enter_context(_lock_state(self._path))
        self._executor = self._resources.enter_context(ThreadPoolExecutor(1, "sensor-state"))

    def close(self) -> None:
        """Finish the pending saves, and release the file."""
        self._resources.close()

    def submit_profile(self, profile: Profile) -> None:
        """Save `profile` in a thread, so that a slow disk loses no samples."""
        self._executor.submit(self._write_profile, profile)

    def _write_profile(self, profile: Profile) -> None:
        try:
            save_profile(profile, self._path)
        except InputError as error:
            self._warn(str(error))


def remove_state(path: Path) -> None:
    """Delete a saved reference. A file that is in use, or is no profile, raises `InputError`."""
    check_writable(path)
    with _lock_state(path):
        check_replaceable(path)
        if path.is_file():
            path.unlink()


def _lock_state(path: Path) -> AbstractContextManager[None]:
    # A monitor takes the same lock, since its state has the same format.
    return lock_file(path, "monitor", f"another process is using {path}: give each its own --state")


def make_default_path(name: str, source: str, receiver: Receiver) -> Path:
    """Return a path in the user's state directory, which is created if it is missing.

    Each sensor, radio and tuning has its own file, so a saved reference always fits.
    """
    directory = create_state_directory()
    identity = repr((name, source, receiver.frequency_hz, receiver.rate_hz))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    return directory / f"sensor-{re.sub(r'[^A-Za-z0-9_-]', '_', name)}-{digest}.state"
