"""Sample sources. Each source streams them through one buffer that it reuses."""

import io
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings.encoding import Encoding
from jamdetect.recordings.plausibility import PROBE_BYTES, check_encoding, check_signature

# Parts of a file whose format is checked, so that one strong signal does not decide.
PROBE_COUNT = 8


class Source(ABC):
    """`samples` samples of each of `channels` channels; None where that is not known ahead."""

    channel_count: int
    sample_count: int | None
    files: Sequence[Path] = ()

    @abstractmethod
    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        """Yield complex64 (channels, time) arrays of up to `size` samples, from start to stop.

        A source of real-valued samples, which only a downconverter reads, may yield float32.
        """


@dataclass(frozen=True)
class Span:
    """A byte range in a file. `owner` keeps that file alive, if it is a temporary one."""

    path: Path
    offset: int
    size: int
    owner: object = field(default=None, compare=False)

    @classmethod
    def from_file(cls, path: Path) -> "Span":
        return cls(path, 0, path.stat().st_size)

    def slice_bytes(self, start: int, size: int | None = None) -> "Span":
        """Return `size` bytes from `start`, or as many as there are."""
        remaining_bytes = max(0, self.size - start)
        size = remaining_bytes if size is None else max(0, min(size, remaining_bytes))
        return replace(self, offset=self.offset + start, size=size)

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)


class _Decoder:
    """The buffers that turn stored bytes into a chunk."""

    def __init__(self, encoding: Encoding, channels: int, size: int) -> None:
        self.stride_bytes = channels * encoding.sample_bytes
        self.raw_buffer = np.empty(size * self.stride_bytes, np.uint8)
        self._scratch = np.empty(2 * channels * size, np.float32)
        self._encoding, self._channels = encoding, channels

    def decode_chunk(self, count: int) -> np.ndarray:
        samples = self._encoding.decode(self.raw_buffer[: count * self.stride_bytes], self._scratch)
        return samples.reshape(count, self._channels).T


class FileSource(Source):
    """Interleaved channels in consecutive spans of one file."""

    sample_count: int

    def __init__(self, spans: Sequence[Span], encoding: Encoding, channels: int) -> None:
        self.spans, self.encoding, self.channel_count = spans, encoding, channels
        self.files = [spans[0].path]
        stride_bytes = channels * encoding.sample_bytes
        self._span_start_indices = [0, *accumulate(span.size // stride_bytes for span in spans)]
        self.sample_count = self._span_start_indices[-1]
        self.leftover_byte_count = sum(span.size % stride_bytes for span in spans)

    def read_probes(self) -> list[bytes]:
        """Return evenly spaced runs of stored samples."""
        span = max(self.spans, key=lambda span: span.size)
        step_bytes = span.size // (PROBE_COUNT * PROBE_BYTES) * PROBE_BYTES
        starts = range(0, span.size, max(step_bytes, PROBE_BYTES))
        return [span.slice_bytes(start, PROBE_BYTES).read() for start in starts]

    def has_same_bytes(self, other: "FileSource") -> bool:
        """Return whether both read the same bytes, in the same way."""
        own_layout, other_layout = (
            (
                source.encoding,
                source.channel_count,
                [(span.offset, span.size) for span in source.spans],
            )
            for source in (self, other)
        )
        return own_layout == other_layout and self.files[0].samefile(other.files[0])

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        decoder = _Decoder(self.encoding, self.channel_count, size)
        [path] = self.files
        with path.open("rb") as file:
            while start < stop:
                index = bisect_right(self._span_start_indices, start) - 1
                count = min(size, stop - start, self._span_start_indices[index + 1] - start)
                file.seek(
                    self.spans[index].offset
                    + (start - self._span_start_indices[index]) * decoder.stride_bytes
                )
                buffer = decoder.raw_buffer[: count * decoder.stride_bytes]
                if file.readinto(buffer.data) < len(buffer):
                    raise InputError(f"{path} became shorter while it was read")
                yield decoder.decode_chunk(count)
                start += count


class PipeSource(Source):
    """Interleaved channels that can be read once, and are yielded as soon as they arrive."""

    sample_count = None

    def __init__(
        self,
        open_pipe: Callable[[], AbstractContextManager[io.BufferedIOBase]],
        encoding: Encoding,
        channels: int,
        on_truncation: Callable[[int], None],
    ) -> None:
        self.encoding, self.channel_count = encoding, channels
        self._open_pipe, self._on_truncation = open_pipe, on_truncation
        self._is_consumed = False

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        if start or self._is_consumed:
            raise InputError("a pipe can be read only once, from its start: save it to a file")
        self._is_consumed = True
        decoder = _Decoder(self.encoding, self.channel_count, size)
        pending_bytes, probe = 0, b""
        with self._open_pipe() as pipe:
            while start < stop and (
                read_bytes := pipe.readinto1(decoder.raw_buffer[pending_bytes:].data)
            ):
                if len(probe) < PROBE_BYTES:
                    probe += decoder.raw_buffer[pending_bytes:][:read_bytes].tobytes()
                    check_signature(probe[:PROBE_BYTES])
                    if len(probe) >= PROBE_BYTES:
                        check_encoding([probe], self.encoding)
                count, pending_bytes = divmod(pending_bytes + read_bytes, decoder.stride_bytes)
                if count:
                    yield decoder.decode_chunk(min(count, stop - start))
                    decoder.raw_buffer[:pending_bytes] = decoder.raw_buffer[
                        count * decoder.stride_bytes :
                    ][:pending_bytes]
                    start += count
        if pending_bytes and start < stop:
            self._on_truncation(pending_bytes)


class ArraySource(Source):
    """A (channels, time) array."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self.channel_count, self.sample_count = array.shape

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        for first_index in range(start, stop, size):
            yield np.asarray(
                self._array[:, first_index : min(first_index + size, stop)], np.complex64
            )


class StackedSource(Source):
    """The channels of several sources stacked, truncated to the shortest."""

    def __init__(self, parts: Sequence[Source]) -> None:
        lengths = [part.sample_count for part in parts if part.sample_count is not None]
        if len(lengths) < len(parts):
            raise InputError("a pipe cannot be one of several antennas: save it to a file")
        self._parts = parts
        self.files = [file for part in parts for file in part.files]
        self.channel_count = sum(part.channel_count for part in parts)
        self.sample_count = min(lengths)

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        streams = [part.iter_chunks(start, stop, size) for part in self._parts]
        stacked = np.empty((self.channel_count, size), np.complex64)
        pending = [next(stream, stacked[:, :0]) for stream in streams]
        # The parts need not end their chunks at the same samples.
        while count := min(chunk.shape[1] for chunk in pending):
            yield np.concatenate([chunk[:, :count] for chunk in pending], out=stacked[:, :count])
            pending = [
                chunk[:, count:] if chunk.shape[1] > count else next(stream, chunk[:, :0])
                for chunk, stream in zip(pending, streams, strict=True)
            ]
