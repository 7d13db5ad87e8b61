"""WAV and RF64 files, with I in the left channel and Q in the right."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from jamdetect.errors import InputError
from jamdetect.recordings.encoding import is_format
from jamdetect.recordings.file_names import parse_file_name
from jamdetect.recordings.kiwisdr import open_kiwisdr
from jamdetect.recordings.overrides import Overrides, open_file_source
from jamdetect.recordings.recording import Gap, Recording
from jamdetect.recordings.riff import read_auxi_frequency, read_chunk
from jamdetect.recordings.sources import Source, Span

# The subtypes that hold plain samples, by the SigMF name of their component type.
_COMPONENT_TYPES = {
    "PCM_U8": "u8",
    "PCM_16": "i16",
    "PCM_24": "i24",
    "PCM_32": "i32",
    "FLOAT": "f32",
    "DOUBLE": "f64",
}
# Maximum size of the tags after the samples. Any more means that the header's length is wrong.
MAX_TRAILER_BYTES = 1 << 16
# The lengths that a recorder writes when it cannot know the real one, as into a pipe.
_PLACEHOLDER_SIZES = (0x7FFF_F000, 0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF)


class _Pcm24Source(Source):
    """24-bit samples, for which NumPy has no type. The others are read faster as raw IQ."""

    def __init__(self, content: Span, channels: int, samples: int, is_real: bool) -> None:
        self._content, self.channel_count, self.sample_count = content, channels, samples
        self._sample_type = np.float32 if is_real else np.complex64

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        buffer = np.empty((size, self.channel_count), self._sample_type).view(np.float32)
        with (
            self._content.path.open("rb") as file,
            soundfile.SoundFile(file.fileno(), closefd=False) as wav,
        ):
            wav.seek(start)
            for first_index in range(start, stop, size):
                chunk = buffer[: stop - first_index]
                if len(wav.read(out=chunk)) < len(chunk):
                    raise InputError(f"{self._content.path} became shorter while it was read")
                yield chunk.view(self._sample_type).T


class _Header(NamedTuple):
    """What libsndfile reads. `data` runs from the first sample to the end of the file."""

    data: Span
    track_count: int
    sample_count: int
    rate_hz: float
    component_type: str
    missing_bytes: int

    @property
    def stride_bytes(self) -> int:
        return self.track_count * int(self.component_type[1:]) // 8


def open_wav(path: Path, content: Span, overrides: Overrides) -> Recording:
    if read_chunk(content, b"kiwi") is not None:
        return open_kiwisdr(path, content, overrides)
    header = _read_header(content)
    is_real = overrides.intermediate_frequency_hz is not None or header.track_count % 2 == 1
    overrides.require_domain(is_real, "audio without stereo pairs")
    channel_count = header.track_count // (1 if is_real else 2)
    if channel_count > 1 and overrides.channels is None:
        raise InputError(
            f"it has {header.track_count} audio channels: give --channels {channel_count} "
            f"if they are {'antennas' if is_real else 'IQ pairs'}"
        )
    overrides.require_channels(channel_count)
    notes: list[str] = []
    frequency_hz = read_auxi_frequency(content) or parse_file_name(path).frequency_hz
    receiver = overrides.resolve_receiver(notes, None, header.rate_hz, frequency_hz)
    stated_format = ("r" if is_real else "c") + header.component_type
    data = _find_samples(header, stated_format, overrides)
    source: Source
    if overrides.format is None and not is_format(stated_format):
        source = _Pcm24Source(content, channel_count, header.sample_count, is_real)
    else:
        stated_format += "_be" if content.slice_bytes(0, 4).read() == b"RIFX" else ""
        encoding = overrides.resolve_encoding(stated_format, notes)
        source = open_file_source([data], encoding, channel_count, notes)
    truncation = None
    if header.missing_bytes:
        notes.append("truncated: it holds fewer samples than its header says")
        lost_count = -(-header.missing_bytes // header.stride_bytes)
        truncation = Gap(source.sample_count or 0, lost_count)
    return Recording(str(path), receiver, source, notes=notes, truncation=truncation)


def _read_header(content: Span) -> _Header:
    try:
        with (
            content.path.open("rb", 0) as file,
            soundfile.SoundFile(file.fileno(), closefd=False) as wav,
        ):
            wav.seek(0)  # The file is now at its first sample.
            data = content.slice_bytes(file.tell())
            track_count, sample_count, rate_hz = wav.channels, wav.frames, wav.samplerate
            container, subtype, log = wav.format, wav.subtype, wav.extra_info
    except soundfile.LibsndfileError as error:
        raise InputError(f"it is damaged, or not a WAV file: {error.error_string}") from error
    if container not in ("WAV", "WAVEX", "RF64", "W64") or subtype not in _COMPONENT_TYPES:
        raise InputError(f"it holds {container} audio as {subtype}: expected uncompressed WAV")
    sizes = re.findall(r"(?:data|Riff size) : (\d+) \(should be (\d+)", log)
    shortfalls = (
        int(size) - int(actual) for size, actual in sizes if int(size) not in _PLACEHOLDER_SIZES
    )
    missing_bytes = max([0, *shortfalls])
    return _Header(
        data, track_count, sample_count, rate_hz, _COMPONENT_TYPES[subtype], missing_bytes
    )


def _find_samples(header: _Header, stated_format: str, overrides: Overrides) -> Span:
    data, stated_bytes = header.data, header.sample_count * header.stride_bytes
    if data.size - stated_bytes <= MAX_TRAILER_BYTES:
        return data.slice_bytes(0, stated_bytes)
    # Recorders that are stopped abruptly, or pass 4 GB, leave a length that is too small.
    if overrides.format is not None:
        return data
    remedy = (
        f"give --format {stated_format} to read them all"
        if is_format(stated_format)
        else "repair it"
    )
    raise InputError(f"its header covers {stated_bytes:,} of {data.size:,} bytes: {remedy}")
