"""Mapping of sample indexes to arrival times, for the timestamps of events."""

from bisect import bisect_left
from collections import deque
from dataclasses import replace
from typing import Any

from jamdetect.events import Description, End, Event, Start, Status, Summary
from jamdetect.transport.utc import format_utc

# The fields that are output with an event in addition to its own.
EventMetadata = dict[str, Any]

MARK_INTERVAL_SECONDS = 0.1
# Ten minutes of marks. An older sample's time is extrapolated from the oldest mark.
MAX_MARK_COUNT = 6000


class SampleClock:
    """Timestamps samples by arrival, which tolerates gaps, drift and steps of the system clock."""

    def __init__(self, now: float) -> None:
        # Each mark is (samples received, Unix time by then, rate in Hz).
        self._marks: deque[tuple[int, float, float]] = deque([(0, now, 1.0)], MAX_MARK_COUNT)
        self._mark_start_index = 0
        self._onsets: dict[int, tuple[int, float]] = {}

    def record_arrival(self, sample_count: int, rate_hz: float, now: float) -> None:
        """Record that `sample_count` samples in total have been received at Unix time `now`."""
        last_count, start_index = self._marks[-1][0], self._mark_start_index
        is_within_interval = sample_count - start_index <= MARK_INTERVAL_SECONDS * rate_hz
        if last_count == 0 or (start_index < last_count and is_within_interval):
            self._marks.pop()
        else:
            self._mark_start_index = last_count
        self._marks.append((sample_count, now, rate_hz))

    def record_gap(self) -> None:
        """Start a new mark, so that earlier samples are not timestamped from later ones."""
        self._mark_start_index = self._marks[-1][0]

    def get_sample_time(self, sample_index: int) -> float:
        mark_index = min(bisect_left(self._marks, (sample_index + 1,)), len(self._marks) - 1)
        sample_count, reference_time, rate_hz = self._marks[mark_index]
        return reference_time - (sample_count - sample_index) / rate_hz

    def add_band_times(self, status: Status) -> Status:
        """Return `status` with the UTC time at which each of its bands was last observed."""
        if status.bands is None:
            return status
        bands = (
            replace(band, last_observed_time=format_utc(self.get_sample_time(index - 1)))
            if (index := band.last_observed_sample)
            else band
            for band in status.bands
        )
        return replace(status, bands=tuple(bands))

    def make_metadata(self, event: Event, now: float) -> EventMetadata:
        """Return the UTC `time` of an event's sample, and a description's `start_time`."""
        if isinstance(event, Summary):
            return {"time": format_utc(now)}
        time = self.get_sample_time(event.sample)
        if isinstance(event, Description):
            # `sample` follows the event's last, and may be the first after a gap or a retune.
            time = min(time, self.get_sample_time(event.sample - 1) + 1 / self._marks[-1][2])
        metadata = {"time": format_utc(time)}
        if isinstance(event, Start):
            # An event can last longer than the marks are kept.
            self._onsets[event.id] = event.sample, self.get_sample_time(event.sample)
        elif isinstance(event, Description):
            sample_index, reference_time = self._onsets[event.id]
            start_time = self.get_sample_time(event.start_sample)
            offset_seconds = start_time - self.get_sample_time(sample_index)
            metadata["start_time"] = format_utc(reference_time + offset_seconds)
            if isinstance(event, End):
                del self._onsets[event.id]
        return metadata
