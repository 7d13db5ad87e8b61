"""Statistics of a period: availability, a timeline, and jamming by weekday and hour."""

import math
import time
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo

import numpy as np

from jamdetect.history.event_filter import EventFilter
from jamdetect.history.index import KINDS, SEVERITIES
from jamdetect.history.intervals import Intervals
from jamdetect.history.queries import JsonObject, make_station_condition, select_events
from jamdetect.history.records import UNKNOWN_TIME
from jamdetect.history.store import History
from jamdetect.transport.utc import format_utc

HOUR_SECONDS, DAY_SECONDS = 3600, 86400
MAX_TIMELINE_BIN_COUNT = 200
TIMELINE_BIN_SECONDS = (1, 5, 15, 30, 60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)


@dataclass(frozen=True)
class _Period:
    """The disjoint `monitored` and `jammed` intervals in [since, until], and the sorted onsets."""

    since: float
    until: float
    monitored: Intervals
    jammed: Intervals
    jamming_onsets: np.ndarray
    other_onsets: np.ndarray

    def align_bins(self, bin_seconds: float, zone: tzinfo) -> tuple[float, float, int]:
        """Return the first time, width and count of bins that begin at round local times."""
        offset = datetime.fromtimestamp(self.since, zone).utcoffset()
        local_since = self.since + (offset.total_seconds() if offset else 0)
        first_time = self.since - local_since % min(bin_seconds, DAY_SECONDS)
        return first_time, bin_seconds, max(math.ceil((self.until - first_time) / bin_seconds), 1)

    def count_onsets(
        self, onsets: np.ndarray, first_time: float, bin_seconds: float, bin_count: int
    ) -> np.ndarray:
        """Return the count of the sorted `onsets` in each bin. Earlier ones count for the first."""
        inner_edges = first_time + bin_seconds * np.arange(1, bin_count)
        return np.diff(np.searchsorted(onsets, inner_edges), prepend=0, append=len(onsets))


def compute_summary(
    history: History, event_filter: EventFilter, zone: tzinfo = timezone.utc
) -> JsonObject:
    """Return the statistics of the matching events. An open period ends where the data do.

    Times add up over the stations. `availability` is the fraction of the monitored time without a
    matching jamming event.
    """
    events = select_events(
        history, event_filter, "station", "start", "stop", "jamming", "kind", "severity"
    )
    jamming_indexes = np.flatnonzero(events["jamming"])
    jamming = {name: events[name][jamming_indexes] for name in events.keys() - {"jamming"}}
    period = _make_period(history, event_filter, events, jamming)
    station_keys = history.station_keys
    key_count = max(station_keys.values(), default=0) + 1
    totals = np.array(
        [
            np.bincount(events["station"], minlength=key_count),
            np.bincount(jamming["station"], minlength=key_count),
            period.monitored.sum_by_station(key_count),
            period.jammed.sum_by_station(key_count),
        ]
    )
    stations = [
        {"station": name, **_format_totals(*totals[:, key])}
        for name, key in sorted(station_keys.items())
        if event_filter.station in (None, name)
    ]
    return {
        "since": format_utc(period.since),
        "until": format_utc(period.until),
        "period_seconds": round(period.until - period.since, 3),
        "timezone": str(zone),
        **_format_totals(*totals.sum(axis=1)),
        "kinds": _count_codes(jamming["kind"], KINDS),
        "severities": _count_codes(jamming["severity"], SEVERITIES),
        "stations": stations,
        "timeline": _compute_timeline(period, zone),
        "weekly": _compute_weekly_pattern(period, zone),
    }


def _make_period(
    history: History,
    event_filter: EventFilter,
    events: dict[str, np.ndarray],
    jamming: dict[str, np.ndarray],
) -> _Period:
    coverage = _read_coverage(history, event_filter)
    is_timed = events["start"] != UNKNOWN_TIME
    since, until = event_filter.since, event_filter.until
    if since is None:
        first_time = events["start"].min(where=is_timed, initial=until or time.time())
        since = float(coverage.starts.min(initial=first_time))
    if until is None:
        last_time = events["stop"].max(initial=since if event_filter.since is None else time.time())
        until = max(float(coverage.stops.max(initial=last_time)), since)
    jammed = Intervals(jamming["station"], jamming["start"], jamming["stop"])
    return _Period(
        since,
        until,
        coverage.merge_overlaps(since, until),
        jammed.merge_overlaps(since, until),
        # The onsets are nearly in order, which a stable sort handles in linear time.
        np.sort(events["start"][is_timed & events["jamming"]], kind="stable"),
        np.sort(events["start"][is_timed & ~events["jamming"]], kind="stable"),
    )


def _read_coverage(history: History, event_filter: EventFilter) -> Intervals:
    condition, parameters = make_station_condition(history, event_filter)
    rows = history.query_rows(
        f"SELECT station, start, stop FROM coverage WHERE {condition} "
        "AND is_detecting AND stop >= ? AND start < ?",
        [*parameters, event_filter.since or 0, event_filter.until or math.inf],
    )
    stations, starts, stops = np.array(rows, float).reshape(-1, 3).T
    return Intervals(stations.astype(np.int16), starts, stops)


def _format_totals(
    event_count: float, jamming_count: float, monitored_seconds: float, jammed_seconds: float
) -> JsonObject:
    totals = {
        "events": int(event_count),
        "jamming_events": int(jamming_count),
        "monitored_seconds": round(float(monitored_seconds), 3),
        "jammed_seconds": round(float(jammed_seconds), 3),
    }
    if monitored_seconds:
        totals["availability"] = round(max(1 - float(jammed_seconds / monitored_seconds), 0), 8)
    return totals


def _count_codes(codes: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    counts = np.bincount(codes, minlength=len(names)).tolist()
    pairs = sorted(zip(names, counts, strict=False), key=lambda pair: -pair[1])
    return {name: count for name, count in pairs if count}


def _compute_timeline(period: _Period, zone: tzinfo) -> JsonObject:
    min_bin_seconds = (period.until - period.since) / MAX_TIMELINE_BIN_COUNT
    bin_seconds = next(
        (seconds for seconds in TIMELINE_BIN_SECONDS if seconds >= min_bin_seconds),
        DAY_SECONDS * math.ceil(min_bin_seconds / DAY_SECONDS),
    )
    bins = period.align_bins(bin_seconds, zone)
    return {
        "start_time": format_utc(bins[0]),
        "bin_seconds": bin_seconds,
        "monitored_seconds": period.monitored.sum_by_bin(*bins).round(3).tolist(),
        "jammed_seconds": period.jammed.sum_by_bin(*bins).round(3).tolist(),
        "jamming_events": period.count_onsets(period.jamming_onsets, *bins).tolist(),
        "other_events": period.count_onsets(period.other_onsets, *bins).tolist(),
    }


def _compute_weekly_pattern(period: _Period, zone: tzinfo) -> JsonObject:
    """Return the jammed seconds and the jamming events, each (7 weekdays from Monday, 24 hours)."""
    bins = period.align_bins(HOUR_SECONDS, zone)
    hourly_seconds = period.jammed.sum_by_bin(*bins).round(3)
    hourly_counts = period.count_onsets(period.jamming_onsets, *bins)
    hour_indexes = np.flatnonzero(hourly_seconds + hourly_counts)
    local_times = (
        datetime.fromtimestamp(middle_time, zone)
        for middle_time in (bins[0] + (hour_indexes + 0.5) * HOUR_SECONDS).tolist()
    )
    cells = np.array([24 * local.weekday() + local.hour for local in local_times], np.intp)
    seconds, counts = (
        np.bincount(cells, values[hour_indexes], 7 * 24).reshape(7, 24)
        for values in (hourly_seconds, hourly_counts)
    )
    return {
        "jammed_seconds": seconds.round(3).tolist(),
        "jamming_events": counts.astype(int).tolist(),
    }
