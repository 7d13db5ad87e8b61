"""A power survey: the rows of its CSV, joined into sweeps on one frequency axis."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jamdetect.errors import InputError
from jamdetect.receiver import SweepReceiver
from jamdetect.recordings.compression import DECOMPRESSION_ERRORS, open_decompressed
from jamdetect.recordings.raw import get_display_name, is_pipe, make_pipe_opener
from jamdetect.recordings.survey_rows import Hop, Row, iter_rows
from jamdetect.units import format_hz

# The hops and the sweep rate are taken from this many sweeps and seconds at the start.
HEAD_SWEEP_COUNT, HEAD_SECONDS = 5, 3.0
# Limits on what is buffered for that.
MAX_HEAD_ROW_COUNT, MAX_HEAD_VALUE_COUNT = 1 << 16, 1 << 24
# A pause between two sweeps is a gap if it exceeds both of these.
MAX_PAUSE_SWEEPS, MAX_PAUSE_SECONDS = 3, 2.0
# A power outside this range is a placeholder, not a measurement.
MAX_ABSOLUTE_POWER_DB = 250.0


class Sweep(NamedTuple):
    """One pass over all hops.

    Attributes:
        sample: Its time since the first sweep, in sweep intervals.
        powers: (bins,) linear, and NaN where a value or a whole hop is missing.
        lost_count: The sweeps that are missing before it; None if the clock went backward.
    """

    sample: int
    powers: np.ndarray
    lost_count: int | None = 0


class _Layout:
    """The position of each hop in a sweep. Where two hops overlap, the lower one is used.

    Attributes:
        edges_hz: (bins, 2) the lower and upper edge of each bin, in ascending order.
    """

    def __init__(self, hops: Iterable[Hop]) -> None:
        # For each hop: the index of its first used bin, and that bin's index in the sweep.
        self._indices: dict[Hop, tuple[int, int]] = {}
        parts, bin_count, high_hz = [], 0, -np.inf
        for hop in sorted(set(hops)):
            edges_hz = hop.low_hz + hop.step_hz * (np.arange(hop.bin_count)[:, None] + [0, 1])
            first_index = int(np.searchsorted(edges_hz.mean(1), high_hz))
            self._indices[hop] = first_index, bin_count
            parts.append(edges_hz[first_index:])
            bin_count, high_hz = bin_count + len(parts[-1]), max(high_hz, edges_hz[-1, 1])
        self.edges_hz = np.concatenate(parts)

    def join_rows(self, rows: Iterable[Row]) -> Iterator[tuple[datetime, np.ndarray]]:
        """Yield the time and the powers of each sweep, as soon as it is complete.

        The first and the last sweep are left out if they are incomplete.
        """
        lowest_hop = next(iter(self._indices))
        pending: dict[Hop, Row] = {}
        is_first = True
        for row in rows:
            if row.hop not in self._indices:
                raise InputError(
                    f"line {row.line_number}: no hop from {format_hz(row.hop.low_hz)} with this "
                    "width and step is in the first sweeps: expected one survey, in order of time"
                )
            if pending and (row.hop in pending or row.hop == lowest_hop):
                if not is_first:
                    yield self._make_sweep(pending)
                pending, is_first = {}, False
            pending[row.hop] = row
            if len(pending) == len(self._indices):
                yield self._make_sweep(pending)
                pending, is_first = {}, False

    def _make_sweep(self, rows: dict[Hop, Row]) -> tuple[datetime, np.ndarray]:
        powers_db = np.full(len(self.edges_hz), np.nan)
        for hop, row in rows.items():
            first_index, start = self._indices[hop]
            powers_db[start : start + hop.bin_count - first_index] = row.powers_db[first_index:]
        powers_db[~(np.abs(powers_db) < MAX_ABSOLUTE_POWER_DB)] = np.nan
        return next(iter(rows.values())).time, 10 ** (powers_db / 10)


@dataclass(frozen=True)
class Survey:
    """Sweeps that can be streamed. A sample of its `receiver` is one sweep interval.

    Attributes:
        edges_hz: (bins, 2) the absolute edges of each bin, in ascending order.
        start_time: The local time of the first sweep.
        notes: Warnings about how it was read, which are complete after the last sweep.
    """

    name: str
    receiver: SweepReceiver
    edges_hz: np.ndarray
    start_time: datetime
    iter_sweeps: Callable[[], Iterator[Sweep]]
    notes: list[str] = field(default_factory=list)

    @property
    def samples(self) -> None:
        """None, as for a pipe: the length is not known ahead."""


def open_survey(path: Path) -> Survey:
    """Open a survey in a file, which may be compressed, or in a pipe, which is read only once."""
    notes: list[str] = []
    open_stream = make_pipe_opener(path) if is_pipe(path) else lambda: open_decompressed(path)
    rows = _read_rows(open_stream, notes if is_pipe(path) else [])
    head = _read_head(rows)
    if not is_pipe(path):
        rows.close()
    layout = _Layout(row.hop for row in head)
    times = [time for time, _ in layout.join_rows(head)]
    rate_hz = 1 / _estimate_interval(times)
    low_hz, high_hz = layout.edges_hz[0, 0].item(), layout.edges_hz[-1, 1].item()
    receiver = SweepReceiver(
        1,
        rate_hz,
        float(round((low_hz + high_hz) / 2)),
        span_hz=round(high_hz - low_hz),
        bin_count=len(layout.edges_hz),
    )
    pipe_rows = chain(iter(head), rows) if is_pipe(path) else None

    def iter_sweeps() -> Iterator[Sweep]:
        all_rows = pipe_rows or _read_rows(open_stream, notes)
        return _index_sweeps(layout.join_rows(all_rows), rate_hz)

    return Survey(get_display_name(path), receiver, layout.edges_hz, times[0], iter_sweeps, notes)


def _read_rows(open_stream: Callable[[], Any], notes: list[str]) -> Generator[Row, None, None]:
    try:
        with open_stream() as stream:
            yield from iter_rows(stream, notes)
    except DECOMPRESSION_ERRORS as error:
        raise InputError(f"its compressed data is damaged: {error}") from error
    except OSError as error:
        raise InputError(error.strerror or str(error)) from error


def _read_head(rows: Iterator[Row]) -> list[Row]:
    head: list[Row] = []
    hop_counts: Counter[Hop] = Counter()
    value_count = 0
    for row in rows:
        head.append(row._replace(powers_db=np.array(row.powers_db)))
        hop_counts[row.hop] += 1
        value_count += row.hop.bin_count
        seconds = abs((row.time - head[0].time).total_seconds())
        if hop_counts[row.hop] > HEAD_SWEEP_COUNT and seconds >= HEAD_SECONDS:
            break
        if len(head) >= MAX_HEAD_ROW_COUNT or value_count >= MAX_HEAD_VALUE_COUNT:
            if max(hop_counts.values()) > 2:
                break
            raise InputError(
                f"two sweeps exceed the limit of {MAX_HEAD_ROW_COUNT:,} rows or "
                f"{MAX_HEAD_VALUE_COUNT:,} values: use wider bins"
            )
    return head


def _estimate_interval(times: list[datetime]) -> float:
    """Return the usual seconds between sweeps. Several of them can have the same timestamp."""
    if len(times) < 2:
        raise InputError("it has fewer than 2 complete sweeps: record a longer survey")
    seconds = np.array([(time - times[0]).total_seconds() for time in times])
    change_indices = np.flatnonzero(np.diff(seconds, prepend=np.nan) != 0)
    if len(change_indices) > 2 and change_indices[1] > 1:
        # The first second was recorded only in part.
        change_indices = change_indices[1:]
    durations, counts = np.diff(seconds[change_indices]), np.diff(change_indices)
    intervals = durations / counts
    if np.count_nonzero(intervals > 0) <= len(intervals) / 2:
        raise InputError("its times do not increase from sweep to sweep: sort the rows by time")
    is_usual = (intervals > 0) & (
        intervals < MAX_PAUSE_SWEEPS * np.median(intervals[intervals > 0])
    )
    return float(durations[is_usual].sum() / counts[is_usual].sum())


def _index_sweeps(sweeps: Iterable[tuple[datetime, np.ndarray]], rate_hz: float) -> Iterator[Sweep]:
    previous_time, seconds, sample = None, 0.0, -1
    for time, powers in sweeps:
        pause_seconds = (time - (previous_time or time)).total_seconds()
        # Local time goes backward when daylight saving time ends.
        seconds += pause_seconds if pause_seconds >= 0 else 1 / rate_hz
        earliest = round(seconds * rate_hz)
        # Sweeps with the same whole second are spread over that second.
        latest = earliest + (0 if time.microsecond else int(rate_hz))
        previous_time, previous_sample = time, sample
        sample = max(min(sample + 1, latest), earliest, sample)
        is_gap = pause_seconds > max(MAX_PAUSE_SWEEPS / rate_hz, MAX_PAUSE_SECONDS)
        lost_count = sample - previous_sample - 1 if is_gap else 0
        yield Sweep(sample, powers, None if pause_seconds < -MAX_PAUSE_SECONDS else lost_count)
