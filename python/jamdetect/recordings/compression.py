"""Compressed input. It is unpacked into a temporary file, so that it is seekable."""

import gzip
import lzma
import tempfile
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from jamdetect.errors import InputError
from jamdetect.recordings.sources import Span

# Limit against decompression bombs: unpacked size over packed size, plus a fixed allowance.
# Noise hardly compresses.
MAX_EXPANSION_RATIO = 100
EXPANSION_ALLOWANCE_BYTES = 256 << 20

DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {".gz": gzip.open, ".xz": lzma.open}
DECOMPRESSION_ERRORS = (gzip.BadGzipFile, lzma.LZMAError, zlib.error, EOFError)

_DESCRIPTOR_DIRECTORY = Path("/proc/self/fd")


def strip_compression_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def open_decompressed(path: Path) -> IO[bytes]:
    """Open a file for reading, through the decompressor that its suffix names, if any."""
    decompressor = DECOMPRESSORS.get(path.suffix.lower())
    return path.open("rb") if decompressor is None else decompressor(path)


def unpack_file(path: Path) -> Span:
    """Return the content of a file, decompressed if its suffix says so."""
    if path.suffix.lower() not in DECOMPRESSORS:
        return Span.from_file(path)
    try:
        return ExtractionFile(path.stat().st_size).append_stream(open_decompressed(path))
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"its compressed data is damaged: {error}") from error


def _open_temporary_file() -> tuple[IO[bytes], Path]:
    """Return a file and a path to it. On Linux it has no name, so not even a kill leaves it."""
    file: IO[bytes]
    if _DESCRIPTOR_DIRECTORY.is_dir():
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        return file, _DESCRIPTOR_DIRECTORY / str(file.fileno())
    file = tempfile.NamedTemporaryFile(buffering=0, prefix="jamdetect-")  # noqa: SIM115
    return file, Path(file.name)


class ExtractionFile:
    """One temporary file for the content of a packed one. It is deleted with its last `Span`."""

    def __init__(self, packed_bytes: int) -> None:
        self._limit_bytes = MAX_EXPANSION_RATIO * packed_bytes + EXPANSION_ALLOWANCE_BYTES
        self._file, self._path = _open_temporary_file()
        self._size = 0
        weakref.finalize(self, self._file.close)

    def append_stream(self, stream: IO[bytes]) -> Span:
        """Copy and close `stream`, and return the copy."""
        start = self._size
        with stream:
            while block := stream.read(1 << 20):
                self.append_bytes(block)
        return self.get_content().slice_bytes(start)

    def append_bytes(self, block: bytes) -> None:
        self._size += len(block)
        if self._size > self._limit_bytes:
            raise InputError(
                f"it unpacks to over {MAX_EXPANSION_RATIO} times its size: "
                "if you trust it, unpack it yourself"
            )
        try:
            while block:
                block = block[self._file.write(block) :]
        except OSError as error:
            raise InputError(
                f"cannot unpack it in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to another directory"
            ) from error

    def get_content(self) -> Span:
        return Span(self._path, 0, self._size, owner=self)
