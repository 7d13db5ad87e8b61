"""The chunks that SDR programs add to a WAV file, which libsndfile does not interpret."""

import re
import struct
from collections.abc import Iterator
from itertools import islice

from jamdetect.recordings.sources import Span

# Chunks that are searched for metadata, and the bytes that are read of each.
MAX_METADATA_CHUNK_COUNT = 64
MAX_METADATA_BYTES = 1 << 16

_FILE_HEADER = struct.Struct("<4xI4x")
_CHUNK_HEADER = struct.Struct("<4sI")
# Two SYSTEMTIME structures, then the center frequency.
_AUXI = struct.Struct("<32xI")
# SDR Console writes XML instead, in UTF-16.
_AUXI_XML_FREQUENCY = re.compile(rb'RadioCenterFreq="(\d{1,12})"')


def iter_chunks(content: Span) -> Iterator[tuple[bytes, Span]]:
    """Yield the identifier and the payload of each chunk of a RIFF file."""
    offset = _FILE_HEADER.size
    with content.path.open("rb") as file:
        while offset + _CHUNK_HEADER.size <= content.size:
            file.seek(content.offset + offset)
            identifier, size = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
            if not identifier.strip(b"\0"):
                return
            yield identifier, content.slice_bytes(offset + _CHUNK_HEADER.size, size)
            offset += _CHUNK_HEADER.size + size + size % 2


def read_chunk(content: Span, identifier: bytes) -> bytes | None:
    """Return the payload of the first metadata chunk with `identifier`, if there is one."""
    for name, payload in islice(iter_chunks(content), MAX_METADATA_CHUNK_COUNT):
        if name == identifier:
            return payload.slice_bytes(0, MAX_METADATA_BYTES).read()
    return None


def is_truncated(content: Span) -> bool:
    [size] = _FILE_HEADER.unpack(content.slice_bytes(0, _FILE_HEADER.size).read())
    return bool(_CHUNK_HEADER.size + size > content.size)


def read_auxi_frequency(content: Span) -> float | None:
    """Return the center frequency in the `auxi` chunk, if there is one."""
    payload = read_chunk(content, b"auxi") or b""
    if b"<?xml" in (text := payload.replace(b"\0", b"")):
        match = _AUXI_XML_FREQUENCY.search(text)
        return float(match[1]) if match else None
    return float(_AUXI.unpack_from(payload.ljust(_AUXI.size, b"\0"))[0]) or None
