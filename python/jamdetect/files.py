"""Safe output files: path conflicts, atomic replacement and locks."""

import errno
import os
import shutil
import stat
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from jamdetect.errors import FileBusyError, InputError

# For each role of a file, such as an option's name: a path, several paths, or None if unused.
PathsByRole = Mapping[str, str | Path | Iterable[Path] | None]

# Longer than a monitor takes to save its state.
UPDATE_TIMEOUT_SECONDS = 5.0

_temporary_paths: set[Path] = set()


def check_distinct_paths(outputs: PathsByRole, inputs: PathsByRole) -> None:
    """Raise `InputError` if an output is the same file as an input or another output.

    Links and different spellings of a path are resolved. Devices and pipes may be shared.
    """
    roles = {_identify_file(path): role for role, path in _flatten_paths(inputs)}
    for role, path in _flatten_paths(outputs):
        if (identity := _identify_file(path)) is None:
            continue
        if identity in roles:
            raise InputError(
                f"{role} would overwrite {roles[identity]} ({path}): give each its own file"
            )
        roles[identity] = role


def _flatten_paths(paths_by_role: PathsByRole) -> Iterator[tuple[str, Path]]:
    for role, paths in paths_by_role.items():
        for path in [Path(paths)] if isinstance(paths, str | Path) else paths or ():
            yield role, path


def _identify_file(path: Path) -> Hashable:
    """Return a value that is equal for all paths of a file, or None for a device or a pipe."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    is_stored = stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)
    return (status.st_dev, status.st_ino) if is_stored else None


def check_writable(path: Path, overwrite: bool = True) -> None:
    """Raise `InputError` if `path` cannot be an output file. Call it before long work."""
    if path.is_dir():
        raise InputError(f"{path} is a directory: name a file")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists: choose another name, or give --force to replace it")


def create_state_directory() -> Path:
    """Return the directory for the files that no option names: systemd's, or else XDG's."""
    if systemd_directories := os.environ.get("STATE_DIRECTORY"):
        return Path(systemd_directories.partition(":")[0])
    base_directory = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not base_directory.is_absolute():
        base_directory = Path.home() / ".local/state"
    directory = base_directory / "jamdetect"
    directory.mkdir(0o700, parents=True, exist_ok=True)
    if not os.access(directory, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(directory))
    return directory


@contextmanager
def atomic_write(path: Path, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block raises no exception."""
    check_writable(path, overwrite)
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe: name a regular file")
    target = path.resolve()
    temporary_path = target.with_name(f".{target.stem}.{os.urandom(4).hex()}{target.suffix}")
    _temporary_paths.add(temporary_path)
    try:
        yield temporary_path
        with temporary_path.open("rb") as file:
            os.fsync(file.fileno())
        # A hard link shares its mode with another file, which must not change.
        if target.exists() and temporary_path.stat().st_nlink == 1:
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
        _temporary_paths.discard(temporary_path)


def remove_temporary_files() -> None:
    """Remove the files of all unfinished `atomic_write` blocks, before the process is ended."""
    for path in list(_temporary_paths):
        with suppress(OSError):
            path.unlink()


@contextmanager
def lock_file(
    path: Path, purpose: str, busy_message: str, timeout_seconds: float = 0.0
) -> Iterator[None]:
    """Hold an exclusive lock on `path`, or raise `FileBusyError` with `busy_message`.

    Each `purpose` is a separate lock, in a hidden file beside `path`. The system releases it when
    the process ends. A read-only directory needs no lock, since no file in it can be replaced.
    """
    import filelock

    target = path.resolve()
    lock = filelock.FileLock(target.with_name(f".{target.name}.{purpose}.lock"), thread_local=False)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock.acquire(timeout_seconds))
        except filelock.Timeout:
            raise FileBusyError(busy_message) from None
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EROFS) or os.access(target.parent, os.W_OK):
                raise
        yield


def lock_for_update(
    path: Path, timeout_seconds: float = UPDATE_TIMEOUT_SECONDS
) -> AbstractContextManager[None]:
    """Exclude the other writers of an existing file, from reading it until replacing it."""
    if not path.is_file():
        return nullcontext()
    message = f"another process is updating {path}: try again when it has finished"
    return lock_file(path, "update", message, timeout_seconds)
