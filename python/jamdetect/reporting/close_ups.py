"""Spectrograms of the events' onsets, from a short buffer of the first antenna."""

import sys
from collections.abc import Iterator

import numpy as np

from jamdetect.crowd.network.rate_limit import RateLimiter
from jamdetect.events import Description, End, Event, Start
from jamdetect.history.records import CloseUp
from jamdetect.report.spectrogram import (
    CLOSE_UP_COLUMN_COUNT,
    CloseUpSpan,
    compute_color_range_db,
    compute_spectrogram,
    select_close_up_span,
    select_periodic_span,
    to_decibels,
)

# An event that is reported longer after its onset gets a close-up of the oldest samples.
BUFFER_LENGTH = 1 << 19
# Bounds the cost of frequent events: a burst of close-ups, and then one per interval.
BURST_SIZE, INTERVAL_SECONDS = 20, 2.0


class CloseUpCollector:
    """Takes every sample, and every event."""

    def __init__(self) -> None:
        self._buffer = np.zeros(BUFFER_LENGTH, np.complex64)
        self._first_index = self._sample_count = 0
        # By event id: the onset's index, and the span that is still to be computed.
        self._spans: dict[int, tuple[int, CloseUpSpan]] = {}
        self._ids_without_period: set[int] = set()
        self._rate_limiter = RateLimiter(INTERVAL_SECONDS, BURST_SIZE)

    def add_samples(self, samples: np.ndarray) -> None:
        self._sample_count += len(samples)
        samples = samples[-BUFFER_LENGTH:]
        offset = (self._sample_count - len(samples)) % BUFFER_LENGTH
        head, tail = samples[: BUFFER_LENGTH - offset], samples[BUFFER_LENGTH - offset :]
        self._buffer[offset : offset + len(head)], self._buffer[: len(tail)] = head, tail

    def discard_samples(self) -> None:
        """Forget the buffered samples after a retune, so that no close-up mixes two tunings."""
        self._first_index = self._sample_count

    def add_event(self, event: Event, rate_hz: float, now: float) -> None:
        """Choose the event's span: its onset, all of it if it is short, or a few of its periods."""
        if isinstance(event, Start) and self._rate_limiter.acquire_token(0, now):
            self._spans[event.id] = event.sample, select_close_up_span(event.sample, sys.maxsize)
            self._ids_without_period.add(event.id)
        elif isinstance(event, Description) and event.id in self._ids_without_period:
            if span := select_periodic_span(event, rate_hz):
                self._spans[event.id] = event.start_sample, span
            elif isinstance(event, End) and event.id in self._spans:
                span = select_close_up_span(event.start_sample, event.sample)
                self._spans[event.id] = event.start_sample, span
            if span or isinstance(event, End):
                self._ids_without_period.remove(event.id)

    def iter_close_ups(self, run: str, rate_hz: float, is_final: bool = False) -> Iterator[CloseUp]:
        """Yield the close-ups whose samples have arrived, or with `is_final` all of them.

        A later close-up of an event replaces an earlier one.
        """
        oldest_index = max(self._first_index, self._sample_count - BUFFER_LENGTH)
        for event_id, (onset_index, span) in list(self._spans.items()):
            if span.stop > self._sample_count and not is_final:
                continue
            del self._spans[event_id]
            start_index = max(span.start, oldest_index)
            stop_index = min(start_index + span.stop - span.start, self._sample_count)
            if start_index >= stop_index:
                continue
            samples = self._buffer.take(np.arange(start_index, stop_index), mode="wrap")
            power = compute_spectrogram(samples, 0, CLOSE_UP_COLUMN_COUNT, span.bin_count).power
            low_db, high_db = compute_color_range_db(power)
            levels = np.interp(to_decibels(power), [low_db, high_db], [0, 255])
            yield CloseUp(
                run=run,
                id=event_id,
                offset_seconds=float((start_index - onset_index) / rate_hz),
                duration_seconds=float(len(samples) / rate_hz),
                rate_hz=float(rate_hz),
                range_db=round(high_db - low_db, 1),
                bin_count=span.bin_count,
                levels=levels.astype(np.uint8).tobytes(),
            )
