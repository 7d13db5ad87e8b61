"""SDRangel's `.sdriq` files: a header of 32 bytes, then interleaved I and Q."""

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings.overrides import Overrides, open_file_source
from jamdetect.recordings.recording import Recording
from jamdetect.recordings.sources import Source, Span

# Sample rate, center frequency, start time, bits per component, padding, CRC-32 of the rest.
_HEADER = struct.Struct("<IQ8xI4xI")
_FORMATS = {16: "ci16", 24: "ci32"}


class _Int24Source(Source):
    """Components of 24 bits that are stored in the low bits of 32."""

    def __init__(self, source: Source) -> None:
        self._source, self.files = source, source.files
        self.channel_count, self.sample_count = source.channel_count, source.sample_count

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        for chunk in self._source.iter_chunks(start, stop, size):
            yield np.multiply(chunk, np.float32(1 << 8), out=chunk)


def open_sdriq(path: Path, content: Span, overrides: Overrides) -> Recording:
    header = content.slice_bytes(0, _HEADER.size).read().ljust(_HEADER.size, b"\0")
    rate_hz, frequency_hz, bit_count, checksum = _HEADER.unpack(header)
    if checksum != zlib.crc32(header[:-4]) or bit_count not in _FORMATS:
        raise InputError(
            "its .sdriq header is damaged: to read it as raw IQ, change its extension "
            "and give --format and --rate"
        )
    notes: list[str] = []
    encoding = overrides.resolve_encoding(_FORMATS[bit_count], notes)
    receiver = overrides.resolve_receiver(notes, 1, rate_hz, frequency_hz or None)
    spans = [content.slice_bytes(_HEADER.size)]
    source: Source = open_file_source(spans, encoding, receiver.antennas, notes)
    if encoding.has_name(_FORMATS[24]):
        source = _Int24Source(source)
    return Recording(str(path), receiver, source, notes=notes)
