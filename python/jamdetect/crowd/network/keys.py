"""A directory of CURVE keys: NAME.key is public, and NAME.key_secret stays with its owner."""

import os
import re
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import zmq
from zmq.auth import create_certificates, load_certificate

from jamdetect.crowd.reports.schema import MAX_NAME_LENGTH
from jamdetect.errors import InputError
from jamdetect.transport.addresses import is_loopback

PUBLIC_SUFFIX, SECRET_SUFFIX = ".key", ".key_secret"
_NAME_PATTERN = re.compile(rf"\w[\w.-]{{0,{MAX_NAME_LENGTH - 1}}}")
_KEY_PATTERN = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


def make_keys(directory: Path, names: list[str]) -> None:
    """Write a key pair for each name, or none on an error. No existing key is replaced."""
    for name in names:
        for path in (
            _get_key_path(directory, name, PUBLIC_SUFFIX),
            _get_key_path(directory, name, SECRET_SUFFIX),
        ):
            if path.exists():
                raise InputError(f"{path} exists: remove both of that name's files to replace them")
    if not zmq.has("curve"):
        raise InputError("this ZeroMQ was built without CURVE: install pyzmq from PyPI")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    # The temporary directory has mode 0700, so no other user can ever read a secret key.
    with TemporaryDirectory(prefix=".keys.", dir=directory) as temporary_name, ExitStack() as undo:
        paths = [
            Path(path) for name in set(names) for path in create_certificates(temporary_name, name)
        ]
        for path in paths:
            if path.suffix == SECRET_SUFFIX:
                path.chmod(0o600)
            with path.open("rb") as file:
                os.fsync(file.fileno())
        for path in paths:
            undo.callback(path.rename(directory / path.name).unlink)
        undo.pop_all()


def read_key_pair(directory: Path, name: str) -> tuple[bytes, bytes]:
    """Return the public and the secret key of `name`, as Z85 text."""
    path = _get_key_path(directory, name, SECRET_SUFFIX)
    if not path.is_file():
        raise InputError(f"{path} is missing: create it with `jamdetect keys {directory} {name}`")
    public, secret = _read_key_file(path)
    if secret is None or not _KEY_PATTERN.fullmatch(secret):
        raise InputError(f"{path} contains no secret key")
    return public, secret


def read_public_key(directory: Path, name: str) -> bytes:
    path = _get_key_path(directory, name, PUBLIC_SUFFIX)
    if not path.is_file():
        raise InputError(f"{path} is missing: copy it from the machine of {name}")
    return _read_key_file(path)[0]


def require_keys_beyond_loopback(address: str, directory: Path | None) -> None:
    """Reject a normalized `address` of another transport, or a remote one without keys."""
    if not address.startswith(("tcp://", "ipc://")):
        raise InputError(f"{address}: expected PORT, HOST:PORT, or an address in tcp:// or ipc://")
    if directory is None and not is_loopback(address):
        raise InputError(f"{address} is not loopback: give --keys, made by `jamdetect keys`")


class KeyRegistry:
    """Maps the public keys in a directory to names. A key has one name, and so one vote."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.names_by_key: dict[str, str] = {}
        self._cache: dict[Path, tuple[tuple[int, int], str | None]] = {}

    def reload_keys(self) -> list[str]:
        """Reread the files that changed, and return an error message for each invalid one."""
        errors = []
        cache = {}
        for path in self.directory.glob(f"*{PUBLIC_SUFFIX}"):
            file_version = (0, 0)
            try:
                status = path.stat()
                file_version = status.st_ctime_ns, status.st_size
                if path in self._cache and self._cache[path][0] == file_version:
                    cache[path] = self._cache[path]
                else:
                    cache[path] = file_version, read_public_key(self.directory, path.stem).decode()
            except (InputError, OSError) as error:
                cache[path] = file_version, None
                if self._cache.get(path) != cache[path]:
                    errors.append(str(error))
        if cache != self._cache:
            self._cache = cache
            by_name = sorted(((path.stem, key) for path, (_, key) in cache.items() if key))
            self.names_by_key = {key: name for name, key in reversed(by_name)}
        return errors


def _get_key_path(directory: Path, name: str, suffix: str) -> Path:
    if not _NAME_PATTERN.fullmatch(name):
        raise InputError(
            f"a key name must be up to {MAX_NAME_LENGTH} letters, digits, - _ and ., got {name!r}"
        )
    return directory / f"{name}{suffix}"


def _read_key_file(path: Path) -> tuple[bytes, bytes | None]:
    try:
        public, secret = load_certificate(path)
    except (ValueError, IndexError):
        public, secret = b"", None
    if not _KEY_PATTERN.fullmatch(public):
        raise InputError(f"{path} is not a ZeroMQ key file")
    return public, secret
