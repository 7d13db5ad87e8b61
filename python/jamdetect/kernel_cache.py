"""Numba's cache: a location for a read-only install, and invalidation across source files."""

import os
import stat
import sys
import zlib
from functools import cache
from pathlib import Path

CACHE_VARIABLE = "NUMBA_CACHE_DIR"


def ensure_kernel_cache(package_directory: Path) -> None:
    """Point Numba to a private temporary directory, if it would otherwise fail on import."""
    user_directory = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    directories = os.environ.get(CACHE_VARIABLE), package_directory / "__pycache__", user_directory
    if os.name != "posix" or any(_is_creatable(Path(each)) for each in directories if each):
        return
    os.environ[CACHE_VARIABLE] = str(_make_private_directory())
    if numba_config := sys.modules.get("numba.core.config"):
        numba_config.reload_config()


@cache
def compute_source_checksum(directory: Path) -> str:
    """Return a checksum of the Python files in `directory`."""
    return f"{zlib.crc32(b''.join(map(Path.read_bytes, sorted(directory.glob('*.py'))))):08x}"


def _is_creatable(directory: Path) -> bool:
    """Return whether `directory` is writable, or can be created."""
    candidates = directory, *directory.absolute().parents
    existing = next(path for path in candidates if os.access(path, os.F_OK))
    return existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)


def _make_private_directory() -> Path:
    import tempfile

    try:
        parent = Path(tempfile.gettempdir())
    except FileNotFoundError:
        parent = Path("/dev/shm")  # Writable even in a read-only container.
    directory = parent / f"jamdetect-cache-{os.getuid()}"
    directory.mkdir(mode=0o700, exist_ok=True)
    status = directory.lstat()
    # The cache holds executable code, so no other user may be able to write to it.
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
        return directory
    return Path(tempfile.mkdtemp(prefix="jamdetect-cache-", dir=parent))
