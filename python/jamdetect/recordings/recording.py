"""A recording, whatever its format."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jamdetect.receiver import Receiver
from jamdetect.recordings.sources import Source

# Samples per chunk, summed over all channels. The chunk fits in the CPU cache.
DEFAULT_CHUNK_SAMPLE_COUNT = 1 << 18


@dataclass(frozen=True)
class Gap:
    """Samples were lost just before `sample`."""

    sample: int
    lost_samples: int | None = None


@dataclass(frozen=True)
class Retune:
    """From `sample` on, the center frequency is `frequency_hz`."""

    sample: int
    frequency_hz: float


Break = Gap | Retune


@dataclass(frozen=True)
class Annotation:
    """A box in time and frequency. `low_hz` and `high_hz` are offsets from the center frequency.

    `fields` holds any other SigMF keys, such as `core:comment` or `jamdetect:jnr_db`.
    """

    start_sample: int
    sample_count: int
    label: str = ""
    low_hz: float | None = None
    high_hz: float | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Recording:
    """Samples that can be streamed, with their metadata. It holds no file open.

    Attributes:
        receiver: The settings at the first sample.
        breaks: Gaps and retunes, in order.
        metadata: The whole SigMF document; empty for other formats.
        notes: Warnings about how it was read. A pipe may append one at the end of its stream.
        truncation: The samples that are missing after the last one, if there is evidence of any.
        has_omissions: Parts of the file are left out, so its sample indices differ from these.
    """

    name: str
    receiver: Receiver
    source: Source
    breaks: tuple[Break, ...] = ()
    annotations: tuple[Annotation, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    truncation: Gap | None = None
    has_omissions: bool = False

    @property
    def samples(self) -> int | None:
        """Samples in each channel; None for a pipe."""
        return self.source.sample_count

    def chunks(
        self, start: int = 0, stop: int | None = None, size: int | None = None
    ) -> Iterator[np.ndarray]:
        """Yield complex64 (channels, time) arrays of up to `size` samples.

        Each is valid until the next is requested.
        """
        stop = min(end for end in (stop, self.samples, sys.maxsize) if end is not None)
        if start < stop:
            size = size or DEFAULT_CHUNK_SAMPLE_COUNT // self.source.channel_count
            yield from self.source.iter_chunks(start, stop, min(size, stop - start))

    def iter_chunks_and_breaks(self, size: int | None = None) -> Iterator[np.ndarray | Break]:
        """Yield the chunks of the whole recording, with each break in order between them."""
        start = 0
        for stream_break in self.breaks:
            yield from self.chunks(start, stream_break.sample, size)
            yield stream_break
            start = stream_break.sample
        yield from self.chunks(start, None, size)

    def read(self, start: int = 0, count: int | None = None) -> np.ndarray:
        """Return a new (channels, count) array; shorter where the recording ends first."""
        chunks = self.chunks(start, None if count is None else start + count)
        empty = np.empty((self.source.channel_count, 0), np.complex64)
        return np.concatenate([empty, *(chunk.copy() for chunk in chunks)], axis=1)
