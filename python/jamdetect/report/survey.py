"""Collects a report's waterfall and events from a power survey, in constant memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

import numpy as np

from jamdetect.events import End, Event
from jamdetect.recordings.survey import Survey, Sweep
from jamdetect.report.event_selection import EventSelection
from jamdetect.report.spectrogram import (
    CLOSE_UP_BIN_COUNT,
    CLOSE_UP_COLUMN_COUNT,
    OVERVIEW_BIN_COUNT,
    OVERVIEW_COLUMN_COUNT,
    Spectrogram,
    merge_column_pairs,
)

# The waterfall's size. Close-ups are cut from it.
MAX_COLUMN_COUNT, MAX_BIN_COUNT = 2048, 4096
# The margin on each side of an event in its close-up: a fraction of its extent, plus some cells.
MARGIN_FRACTION, MARGIN_CELLS = 0.4, 6


class SurveyCollector:
    """Receives every sweep and event of a survey, and is then passed to `write_report`."""

    def __init__(self, survey: Survey) -> None:
        self.name, self.receiver, self.notes = (
            PurePath(survey.name).name,
            survey.receiver,
            survey.notes,
        )
        self.start_time, self.event_selection = survey.start_time, EventSelection()
        edges_hz = survey.edges_hz - survey.edges_hz[0, 0]
        bin_count = min(max(round(edges_hz.max() / np.median(np.diff(edges_hz))), 1), MAX_BIN_COUNT)
        self._bin_width_hz = edges_hz.max() / bin_count
        # Each bin of the waterfall shows the strongest of the survey's bins from its index on.
        low_edges_hz = np.arange(bin_count) * self._bin_width_hz
        margin_hz = self._bin_width_hz / 100
        self._bin_indices = np.searchsorted(edges_hz[:, 1], low_edges_hz + margin_hz)
        self._is_surveyed = edges_hz[self._bin_indices, 0] < low_edges_hz + self._bin_width_hz
        self._sums = np.zeros((MAX_COLUMN_COUNT, bin_count), np.float32)
        self._counts = np.zeros(MAX_COLUMN_COUNT)
        self._column_samples, self._sample_count = 1, 0

    def tap_survey(self, survey: Survey) -> Survey:
        """Return `survey` with every sweep that is read also passed to `add_sweep`."""

        def iter_sweeps() -> Iterator[Sweep]:
            for sweep in survey.iter_sweeps():
                self.add_sweep(sweep)
                yield sweep

        return replace(survey, iter_sweeps=iter_sweeps)

    def add_sweep(self, sweep: Sweep) -> None:
        while sweep.sample >= MAX_COLUMN_COUNT * self._column_samples:
            self._sums = merge_column_pairs(self._sums)
            self._counts = merge_column_pairs(self._counts)
            self._column_samples *= 2
        # A sweep also covers the intervals since the last one, unless those are a gap.
        first_sample = sweep.sample if sweep.lost_count else min(self._sample_count, sweep.sample)
        columns = slice(
            first_sample // self._column_samples, sweep.sample // self._column_samples + 1
        )
        powers = np.maximum.reduceat(np.nan_to_num(sweep.powers), self._bin_indices)
        self._sums[columns] += powers * self._is_surveyed
        self._counts[columns] += 1
        self._sample_count = sweep.sample + 1

    def add_event(self, event: Event) -> None:
        self.event_selection.add_event(event)

    def compute_overview(self) -> Spectrogram:
        everything = slice(0, MAX_COLUMN_COUNT), slice(0, MAX_BIN_COUNT)
        return self._cut_spectrogram(*everything, OVERVIEW_COLUMN_COUNT, OVERVIEW_BIN_COUNT)

    def compute_close_up(self, event: End) -> Spectrogram | None:
        if event.low_hz is None or event.high_hz is None:
            return None
        columns = _add_margin(*np.divide([event.start_sample, event.sample], self._column_samples))
        edges_hz = np.add([event.low_hz, event.high_hz], self.receiver.bandwidth_hz / 2)
        bins = _add_margin(*edges_hz / self._bin_width_hz)
        return self._cut_spectrogram(columns, bins, CLOSE_UP_COLUMN_COUNT, CLOSE_UP_BIN_COUNT)

    def _cut_spectrogram(
        self, columns: slice, bins: slice, column_count: int, bin_count: int
    ) -> Spectrogram:
        """Return a part of the waterfall, resized so that each cell keeps its strongest value."""
        columns = slice(
            columns.start, min(columns.stop, -(-self._sample_count // self._column_samples))
        )
        power = self._sums[columns, bins] / self._counts[columns, np.newaxis].clip(1)
        for axis, count in enumerate((column_count, bin_count)):
            power = np.maximum.reduceat(power, np.arange(count) * power.shape[axis] // count, axis)
        start, stop = (index * self._column_samples for index in (columns.start, columns.stop))
        return Spectrogram(start, stop, power)


def _add_margin(start: float, stop: float) -> slice:
    margin = MARGIN_FRACTION * (stop - start) + MARGIN_CELLS
    return slice(max(round(start - margin), 0), round(stop + margin))
