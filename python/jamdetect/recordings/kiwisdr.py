"""KiwiSDR's WAV files, in which a `kiwi` chunk with a timestamp precedes each `data` chunk.

libsndfile refuses a file with several `data` chunks.
"""

import struct
from pathlib import Path

from jamdetect.errors import InputError
from jamdetect.recordings.compression import ExtractionFile
from jamdetect.recordings.file_names import parse_file_name
from jamdetect.recordings.overrides import Overrides, open_file_source
from jamdetect.recordings.recording import Gap, Recording
from jamdetect.recordings.riff import is_truncated, iter_chunks, read_chunk
from jamdetect.recordings.sources import Span

# A real chunk has 2048 bytes.
MAX_CHUNK_BYTES = 1 << 20

# The `fmt ` chunk's format tag, track count, sample rate, and bits per component.
_FORMAT = struct.Struct("<HHI6xH")
_PCM_16_STEREO = (1, 2, 16)
_SAMPLE_BYTES = 4
# The age of the last GNSS fix in seconds, and the GPS time of week in seconds and nanoseconds.
_TIMESTAMP = struct.Struct("<BxII")
# From this age, a timestamp does not come from a fix.
_NO_FIX_AGE = 252


def open_kiwisdr(path: Path, content: Span, overrides: Overrides) -> Recording:
    format_chunk = (read_chunk(content, b"fmt ") or b"").ljust(_FORMAT.size, b"\0")
    format_tag, track_count, rate_hz, bit_count = _FORMAT.unpack_from(format_chunk)
    if (format_tag, track_count, bit_count) != _PCM_16_STEREO:
        raise InputError("it is a KiwiSDR file without 16-bit IQ: record it with -m iq")
    overrides.require_channels(1)
    notes: list[str] = []
    encoding = overrides.resolve_encoding("ci16", notes)
    receiver = overrides.resolve_receiver(notes, 1, rate_hz, parse_file_name(path).frequency_hz)
    data, gaps = _join_chunks(content, rate_hz)
    source = open_file_source([data], encoding, 1, notes)
    truncation = None
    if is_truncated(content):
        notes.append("truncated: it holds fewer samples than its header says")
        truncation = Gap(source.sample_count)
    breaks = tuple(gap for gap in gaps if gap.sample < source.sample_count)
    return Recording(str(path), receiver, source, breaks, notes=notes, truncation=truncation)


def _join_chunks(content: Span, rate_hz: float) -> tuple[Span, list[Gap]]:
    """Return a copy of the samples, and the gaps that the timestamps show."""
    # An index of the chunks instead would grow by 23 entries for each second.
    samples = ExtractionFile(content.size)
    gaps = []
    sample_count = chunk_sample_count = 0
    previous_seconds = None
    for identifier, payload in iter_chunks(content):
        if payload.size > MAX_CHUNK_BYTES:
            raise InputError(f"its KiwiSDR chunk at byte {payload.offset:,} is damaged")
        if identifier == b"data":
            samples.append_bytes(payload.read())
            chunk_sample_count = payload.size // _SAMPLE_BYTES
            sample_count += chunk_sample_count
        elif identifier == b"kiwi" and payload.size == _TIMESTAMP.size:
            fix_age, whole_seconds, nanoseconds = _TIMESTAMP.unpack(payload.read())
            seconds = whole_seconds + nanoseconds / 1e9 if fix_age < _NO_FIX_AGE else None
            # The first chunk's timestamp can be stale.
            if seconds and previous_seconds and sample_count > chunk_sample_count:
                lost_count = round((seconds - previous_seconds) * rate_hz) - chunk_sample_count
                if lost_count > chunk_sample_count / 2:
                    gaps.append(Gap(sample_count, lost_count))
            previous_seconds = seconds
    return samples.get_content(), gaps
