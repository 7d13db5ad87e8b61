"""The files of GNU Radio's File Meta Sink: segments of samples, each with a header.

A header is two serialized PMT dictionaries, before its segment or in the file NAME.hdr. Only
fields of a fixed size are read, by their keys, so no length inside a dictionary is trusted.
"""

import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jamdetect.errors import InputError
from jamdetect.recordings.overrides import Overrides, open_file_source
from jamdetect.recordings.recording import Break, Gap, Recording, Retune
from jamdetect.recordings.sources import Span
from jamdetect.units import format_hz

HEADER_SUFFIX = ".hdr"
MAX_HEADER_BYTES = 1 << 20
MAX_SEGMENT_COUNT = 200_000
# The smallest advance of `rx_time` beyond the recorded samples that is a gap.
MIN_GAP_SAMPLES = 2

# The size of the first dictionary. The second one holds the stream tags, such as `rx_freq`.
_FIXED_HEADER_BYTES = 149
# The layout of a value by its leading bytes: int32, double, uint64, int64, and the tuple of a
# uint64 and a double that `rx_time` is.
_VALUE_LAYOUTS = {
    b"\x03": struct.Struct(">xi"),
    b"\x04": struct.Struct(">xd"),
    b"\x0b": struct.Struct(">xQ"),
    b"\x0d": struct.Struct(">xq"),
    b"\x0c\0\0\0\x02\x0b": struct.Struct(">6xQxd"),
}
_BOOLEANS = {b"\x00": True, b"\x01": False}
# The values of `gr_file_types`.
_COMPONENT_TYPES = {0: "i8", 1: "i16", 2: "i32", 3: "i32", 5: "f32", 6: "f64"}


class _Header(NamedTuple):
    """`time` is whole and fractional seconds."""

    format: str
    item_bytes: int
    rate_hz: float
    frequency_hz: float | None
    time: tuple[int, float]
    header_bytes: int
    segment_bytes: int


def _find_value(dictionary: bytes, key: str) -> Any:
    """Return the number, Boolean or time that follows the symbol `key`, or None."""
    _, _, value = dictionary.partition(b"\x02" + struct.pack(">H", len(key)) + key.encode())
    for prefix, layout in _VALUE_LAYOUTS.items():
        if value.startswith(prefix) and len(value) >= layout.size:
            numbers = layout.unpack_from(value)
            if all(map(math.isfinite, numbers)):
                return numbers if len(numbers) > 1 else numbers[0]
    return _BOOLEANS.get(value[:1])


def _starts_with_header(content: Span) -> bool:
    head = content.slice_bytes(0, _FIXED_HEADER_BYTES).read()
    return head[1:3] == b"\x07\x02" and _find_value(head, "rx_rate") is not None


def find_detached_header(path: Path) -> Span | None:
    """Return the content of NAME.hdr, if the File Meta Sink wrote one for `path`."""
    header_path = Path(f"{path}{HEADER_SUFFIX}")
    try:
        headers = Span.from_file(header_path)
        return headers if header_path.is_file() and _starts_with_header(headers) else None
    except OSError:
        return None


def has_file_meta(path: Path, content: Span) -> bool:
    return _starts_with_header(content) or find_detached_header(path) is not None


def _read_header(content: Span) -> _Header:
    fixed = content.slice_bytes(0, _FIXED_HEADER_BYTES).read()

    def get_field(key: str, expected_type: type) -> Any:
        if not isinstance(value := _find_value(fixed, key), expected_type):
            raise InputError(f"its File Meta header at byte {content.offset:,} has no valid {key}")
        return value

    header_bytes, segment_bytes = get_field("strt", int), get_field("bytes", int)
    if not _FIXED_HEADER_BYTES <= header_bytes <= MAX_HEADER_BYTES or segment_bytes < 0:
        raise InputError(f"its File Meta header at byte {content.offset:,} has invalid lengths")
    if (type_code := get_field("type", int)) not in _COMPONENT_TYPES:
        raise InputError(f"its File Meta header has the unsupported item type {type_code}")
    frequency_hz = _find_value(content.slice_bytes(0, header_bytes).read(), "rx_freq")
    return _Header(
        format=("c" if get_field("cplx", bool) else "r") + _COMPONENT_TYPES[type_code],
        item_bytes=get_field("size", int),
        rate_hz=get_field("rx_rate", float),
        frequency_hz=float(frequency_hz) if type(frequency_hz) in (int, float) else None,
        time=get_field("rx_time", tuple),
        header_bytes=header_bytes,
        segment_bytes=segment_bytes,
    )


def _iter_segments(data: Span, detached_headers: Span | None) -> Iterator[tuple[_Header, Span]]:
    headers = detached_headers or data
    for _ in range(MAX_SEGMENT_COUNT):
        header = _read_header(headers)
        headers = headers.slice_bytes(header.header_bytes)
        if detached_headers is None:
            data, headers = headers, headers.slice_bytes(header.segment_bytes)
        # The sink fills in a length when the segment ends, so a killed one leaves 0 in the last.
        if not header.segment_bytes and not _starts_with_header(headers):
            yield header, data
            return
        yield header, data.slice_bytes(0, header.segment_bytes)
        data = data.slice_bytes(header.segment_bytes)
        if headers.size < _FIXED_HEADER_BYTES:
            return
    raise InputError(f"it has more than the limit of {MAX_SEGMENT_COUNT:,} File Meta segments")


def _find_breaks(segments: list[tuple[_Header, Span]], stride_bytes: int) -> tuple[Break, ...]:
    first = segments[0][0]
    breaks: list[Break] = []
    sample_index, frequency_hz = 0, first.frequency_hz
    # The sink does not advance `rx_time` at every header, so only a new maximum of the lead counts.
    max_lead = first.time[1] * first.rate_hz
    for header, span in segments:
        seconds = header.time[0] - first.time[0] + header.time[1]
        lead = seconds * first.rate_hz - sample_index
        # A stream without an initial timestamp counts from 0, and its first one is no gap.
        if any(first.time) and MIN_GAP_SAMPLES <= lead - max_lead < math.inf:
            breaks.append(Gap(sample_index, round(lead - max_lead)))
        max_lead = max(max_lead, lead)
        if header.frequency_hz is not None and header.frequency_hz != frequency_hz:
            frequency_hz = header.frequency_hz
            breaks.append(Retune(sample_index, frequency_hz))
        sample_index += span.size // stride_bytes
    return tuple(breaks)


def open_file_meta(path: Path, content: Span, overrides: Overrides) -> Recording:
    detached_headers = None if _starts_with_header(content) else find_detached_header(path)
    all_segments = list(_iter_segments(content, detached_headers))
    if not (segments := [(header, span) for header, span in all_segments if span.size]):
        raise InputError("it holds no samples")
    first = segments[0][0]
    if other := next((header for header, _ in segments if header.rate_hz != first.rate_hz), None):
        rates = (format_hz(header.rate_hz, "S/s") for header in (first, other))
        raise InputError("its sample rate changes from {} to {}: expected one rate".format(*rates))
    notes: list[str] = []
    encoding = overrides.resolve_encoding(first.format, notes)
    if first.item_bytes > encoding.sample_bytes and overrides.channels is None:
        length = first.item_bytes // encoding.sample_bytes
        raise InputError(
            f"its items are vectors of {length}: give --channels {length} if those are antennas, "
            "or --channels 1 if they are consecutive samples"
        )
    receiver = overrides.resolve_receiver(notes, None, first.rate_hz, first.frequency_hz)
    source = open_file_source([span for _, span in segments], encoding, receiver.antennas, notes)
    stride_bytes = receiver.antennas * encoding.sample_bytes
    truncation = None
    if missing_bytes := sum(max(each.segment_bytes - span.size, 0) for each, span in all_segments):
        notes.append("truncated: it holds fewer samples than its header says")
        truncation = Gap(source.sample_count, -(-missing_bytes // stride_bytes))
    breaks = _find_breaks(segments, stride_bytes)
    return Recording(str(path), receiver, source, breaks, notes=notes, truncation=truncation)
