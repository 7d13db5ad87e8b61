"""Parsing of the messages of GNU Radio's ZeroMQ stream sinks.

A message holds whole items. With `pass_tags` a header comes first: the offset of the first item,
then the tags as serialized PMTs. GNU Radio's own parser allocates whatever length a message
claims, so it must not get network input. This parser never allocates more than it received.
"""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jamdetect.errors import SourceError

MAX_TAGS = 4096
MAX_TAG_VALUES = 65536
MAX_TAG_DEPTH = 200

_HEADER = struct.Struct("<3sQQ")
_MAGIC_AND_VERSION = b"\xf0\x5f\x01"

# PMT type codes, from pmt_serial_tags.h. Their payloads are big-endian.
_CONSTANTS = {0x00: True, 0x01: False, 0x06: None}
_NUMBERS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}
_SYMBOL, _COMPLEX, _UNIFORM_VECTOR = 0x02, 0x05, 0x0A
_PAIRS = (0x07, 0x09)
_SEQUENCES = (0x08, 0x0C)
_UNIFORM_ITEM_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)


@dataclass(frozen=True)
class Message:
    """Samples shaped (channels, time), and the sender's `offset` of the first, if it is sent.

    Each tag is (index into these samples, key, value). Uniform vectors are skipped, as None.
    """

    samples: np.ndarray
    offset: int | None = None
    tags: list[tuple[int, Any, Any]] = field(default_factory=list)


def parse_message(data: bytes | memoryview, channels: int) -> Message:
    """Parse one message of interleaved complex64 samples, with or without a header."""
    reader = _Reader(memoryview(data))
    offset, tags = None, []
    if len(data) >= _HEADER.size:
        magic, first_index, tag_count = _HEADER.unpack_from(data)
        # Samples can match the magic number, but are then not followed by a small tag count.
        if magic == _MAGIC_AND_VERSION and tag_count < 2**32:
            if tag_count > MAX_TAGS:
                raise SourceError(f"a ZeroMQ message has {tag_count} tags: the limit is {MAX_TAGS}")
            reader.read_bytes(_HEADER.size)
            offset, tags = first_index, [reader.read_tag(first_index) for _ in range(tag_count)]
    if len(reader.remaining) % (8 * channels):
        raise SourceError(
            f"a ZeroMQ message of {len(reader.remaining)} bytes is not whole complex samples of "
            f"{channels} channels: check --channels against the sender's vector length"
        )
    return Message(
        np.frombuffer(reader.remaining, np.complex64).reshape(-1, channels).T, offset, tags
    )


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self.remaining = data
        self._value_count = 0

    def read_bytes(self, byte_count: int) -> memoryview:
        if byte_count > len(self.remaining):
            raise SourceError("a ZeroMQ message ends in the middle of a tag")
        data, self.remaining = self.remaining[:byte_count], self.remaining[byte_count:]
        return data

    def read_number(self, layout: str) -> Any:
        return struct.unpack(layout, self.read_bytes(struct.calcsize(layout)))[0]

    def read_tag(self, first_index: int) -> tuple[int, Any, Any]:
        index, key, value = (
            self.read_number("<Q") - first_index,
            self.read_value(),
            self.read_value(),
        )
        self.read_value()  # The block that made the tag.
        return index, key, value

    def read_value(self, depth: int = 0) -> Any:
        self._value_count += 1
        if depth > MAX_TAG_DEPTH or self._value_count > MAX_TAG_VALUES:
            raise SourceError("a ZeroMQ message has tags too large or too deeply nested to read")
        code = self.read_number("B")
        if code in _CONSTANTS:
            return _CONSTANTS[code]
        if code in _NUMBERS:
            return self.read_number(_NUMBERS[code])
        if code == _SYMBOL:
            return str(self.read_bytes(self.read_number(">H")), errors="replace")
        if code == _COMPLEX:
            return complex(self.read_number(">d"), self.read_number(">d"))
        if code in _PAIRS:
            return self.read_value(depth + 1), self.read_value(depth + 1)
        if code in _SEQUENCES:
            return tuple(self.read_value(depth + 1) for _ in range(self.read_number(">I")))
        if code == _UNIFORM_VECTOR and (item_type := self.read_number("B")) < len(
            _UNIFORM_ITEM_BYTES
        ):
            length, padding = self.read_number(">I"), self.read_number("B")
            self.read_bytes(padding + length * _UNIFORM_ITEM_BYTES[item_type])
            return None
        raise SourceError("a ZeroMQ message has a tag of an unknown type")
