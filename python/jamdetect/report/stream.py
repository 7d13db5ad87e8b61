"""Collects a report's spectrograms and events from a non-seekable stream, in constant memory."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jamdetect.events import Description, End, Event, Start
from jamdetect.receiver import Receiver
from jamdetect.recordings import Recording
from jamdetect.recordings.sources import Source
from jamdetect.report.event_selection import EventSelection
from jamdetect.report.spectrogram import (
    CLOSE_UP_COLUMN_COUNT,
    MAX_SPECTRA_PER_COLUMN,
    OVERVIEW_BIN_COUNT,
    OVERVIEW_COLUMN_COUNT,
    CloseUpSpan,
    Spectrogram,
    compute_periodograms,
    compute_spectrogram,
    merge_column_pairs,
    select_close_up_span,
    select_periodic_span,
)

# Minimum sample history. An event reported longer after its onset may have no close-up.
HISTORY_SAMPLES = 1 << 21
MAX_CLOSE_UPS = 150


class StreamCollector:
    """Receives every sample and event of a stream, and is then passed to `write_report`."""

    def __init__(self, name: str, receiver: Receiver) -> None:
        self.name, self.receiver, self.event_selection = name, receiver, EventSelection()
        self._buffer = np.empty(2 * HISTORY_SAMPLES, np.complex64)
        self._buffer_start = self._sample_count = self._next_segment_start = 0
        self._power_sums = np.zeros((2 * OVERVIEW_COLUMN_COUNT, OVERVIEW_BIN_COUNT))
        self._spectrum_counts = np.zeros(2 * OVERVIEW_COLUMN_COUNT)
        self._column_samples = OVERVIEW_BIN_COUNT
        self._pending_spans: dict[int, CloseUpSpan] = {}
        self._close_ups: dict[int, Spectrogram] = {}

    def add_samples(self, samples: np.ndarray | Sequence[np.ndarray]) -> None:
        """Append `samples`, shaped (antennas, samples) as for `Monitor.feed`."""
        channel = samples[0]
        for offset in range(0, len(channel), HISTORY_SAMPLES // 2):
            chunk = channel[offset : offset + HISTORY_SAMPLES // 2]
            if self._sample_count + len(chunk) > self._buffer_start + len(self._buffer):
                self._process_buffer()
                self._buffer[:HISTORY_SAMPLES] = self._get_buffered_samples(
                    self._sample_count - HISTORY_SAMPLES
                )
                self._buffer_start = self._sample_count - HISTORY_SAMPLES
            self._buffer[self._sample_count - self._buffer_start :][: len(chunk)] = chunk
            self._sample_count += len(chunk)

    def add_event(self, event: Event) -> None:
        self.event_selection.add_event(event)
        if (
            isinstance(event, Start)
            and len(self._close_ups) + len(self._pending_spans) < MAX_CLOSE_UPS
        ):
            self._pending_spans[event.id] = select_close_up_span(event.sample, sys.maxsize)
        elif isinstance(event, Description):
            is_pending = event.id in self._pending_spans
            span = select_periodic_span(event, self.receiver.rate_hz)
            if span and span.start >= self._buffer_start:
                if is_pending or event.id in self._close_ups:
                    self._pending_spans[event.id] = span
            elif is_pending and isinstance(event, End):
                span = select_close_up_span(event.start_sample, event.sample)
                self._pending_spans[event.id] = span

    def tap_recording(self, recording: Recording) -> Recording:
        """Return `recording` with every chunk that is read also passed to `add_samples`."""
        return replace(recording, source=_TappedSource(recording.source, self))

    def compute_overview(self) -> Spectrogram:
        self._process_buffer(is_final=True)
        column_count = int(np.count_nonzero(self._spectrum_counts))
        if not column_count:
            return compute_spectrogram(self._get_buffered_samples(0), 0, 1, OVERVIEW_BIN_COUNT)
        power = self._power_sums[:column_count] / self._spectrum_counts[:column_count, np.newaxis]
        return Spectrogram(0, column_count * self._column_samples, power)

    def compute_close_up(self, event: End) -> Spectrogram | None:
        self._process_buffer(is_final=True)
        return self._close_ups.get(event.id)

    def _get_buffered_samples(self, start: int) -> np.ndarray:
        return self._buffer[start - self._buffer_start : self._sample_count - self._buffer_start]

    def _process_buffer(self, is_final: bool = False) -> None:
        """Add the buffered samples to the overview, and compute the close-ups that are complete.

        With `is_final`, incomplete close-ups are computed too.
        """
        while self._sample_count > len(self._spectrum_counts) * self._column_samples:
            self._power_sums, self._spectrum_counts = (
                merge_column_pairs(self._power_sums),
                merge_column_pairs(self._spectrum_counts),
            )
            self._column_samples *= 2
        stride = max(self._column_samples // MAX_SPECTRA_PER_COLUMN, OVERVIEW_BIN_COUNT)
        starts = np.arange(
            self._next_segment_start, self._sample_count - OVERVIEW_BIN_COUNT + 1, stride
        )
        if starts.size:
            sample_indices = (starts - self._buffer_start)[:, np.newaxis] + np.arange(
                OVERVIEW_BIN_COUNT
            )
            column_indices, first_indices, counts = np.unique(
                starts // self._column_samples, True, False, True
            )
            self._power_sums[column_indices] += np.add.reduceat(
                compute_periodograms(self._buffer[sample_indices]), first_indices
            )
            self._spectrum_counts[column_indices] += counts
            self._next_segment_start = int(starts[-1]) + stride
        for event_id, (start, stop, bin_count) in list(self._pending_spans.items()):
            if is_final or stop <= self._sample_count:
                del self._pending_spans[event_id]
                if self._buffer_start <= start < self._sample_count:
                    samples = self._get_buffered_samples(start)[: stop - start]
                    close_up = compute_spectrogram(samples, start, CLOSE_UP_COLUMN_COUNT, bin_count)
                    self._close_ups[event_id] = close_up


class _TappedSource(Source):
    def __init__(self, source: Source, collector: StreamCollector) -> None:
        self.channel_count, self.sample_count = source.channel_count, source.sample_count
        self._source, self._collector = source, collector

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        for chunk in self._source.iter_chunks(start, stop, size):
            self._collector.add_samples(chunk)
            yield chunk
