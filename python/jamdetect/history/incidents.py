"""Incidents: the jamming events of any stations that overlap in time and band."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from jamdetect.history.event_filter import EventFilter
from jamdetect.history.index import SEVERITIES, Columns
from jamdetect.history.queries import JsonObject, compute_match_mask, read_events
from jamdetect.history.records import UNKNOWN_TIME
from jamdetect.history.store import History

# Events this far apart still overlap, since the stations' clocks and buffers differ.
CLOCK_TOLERANCE_SECONDS = 1.0
# A query groups this many events: the latest ones, or the ones nearest to a given event.
MAX_EVENT_COUNT = 1500
_SAMPLE_STRIDE = 23
_COLUMN_NAMES = ("key", "start", "stop", "low_hz", "high_hz")


@dataclass(frozen=True)
class IncidentList:
    """The event keys of each incident, the last to end first. `is_truncated` if there are older."""

    incidents: list[list[int]]
    is_truncated: bool


def list_incidents(history: History, event_filter: EventFilter) -> IncidentList:
    """Group the matching jamming events of all stations. The filter's `station` is ignored."""
    event_filter = replace(event_filter, jamming=True, station=None)
    columns = history.index.columns
    mask = compute_match_mask(history, columns, event_filter)
    incidents = _group_events(_keep_smallest(columns, mask, -columns["stop"]))
    return IncidentList(incidents, bool(np.count_nonzero(mask) > MAX_EVENT_COUNT))


def find_incident(history: History, key: int) -> list[int]:
    """Return the keys of the incident of the event `key`, or none if that is not jamming."""
    columns = history.index.columns
    index = np.searchsorted(columns["key"], key)
    if key not in columns["key"][index : index + 1] or not columns["jamming"][index]:
        return []
    starts, stops = columns["start"], columns["stop"]
    distances = np.maximum(starts - stops[index], starts[index] - stops)
    distances[index] = -np.inf
    neighbors = _keep_smallest(columns, columns["jamming"], distances)
    return next(keys for keys in _group_events(neighbors) if key in keys)


def describe_incident(history: History, keys: list[int]) -> tuple[JsonObject, list[JsonObject]]:
    """Return an incident and its events. It has the kind and the band of the strongest."""
    events = read_events(history, keys)
    levels_db = [-np.inf if event.get("jnr_db") is None else event["jnr_db"] for event in events]
    strongest = events[int(np.argmax(levels_db))] if events else {}
    severities = [name for name in SEVERITIES if any(name == e.get("severity") for e in events)]
    timed_events = [event for event in events if "duration_seconds" in event]
    values = {
        "key": min(keys),
        "start_time": min((event["start_time"] for event in timed_events), default=None),
        "time": max((event["time"] for event in timed_events), default=None),
        "open": any(event["open"] for event in events),
        "stations": sorted({event["station"] for event in events}),
        "severity": severities[-1] if severities else None,
        "source_name": next(filter(None, (event.get("source_name") for event in events)), None),
        **{name: strongest.get(name) for name in ("kind", "frequency_hz", "low_hz", "high_hz")},
    }
    return {name: value for name, value in values.items() if value is not None}, events


def _keep_smallest(columns: Columns, mask: np.ndarray, values: np.ndarray) -> Columns:
    """Return the MAX_EVENT_COUNT rows in `mask` with the smallest `values`."""
    # A sample bounds the values that can be among the smallest, so that few need sorting.
    sample = np.sort(values[::_SAMPLE_STRIDE][mask[::_SAMPLE_STRIDE]])
    bound = sample[MAX_EVENT_COUNT] if len(sample) > MAX_EVENT_COUNT else np.inf
    indexes = np.flatnonzero(mask & (values <= bound))
    indexes = indexes[np.argsort(values[indexes], kind="stable")[:MAX_EVENT_COUNT]]
    return {name: columns[name][indexes] for name in _COLUMN_NAMES}


def _group_events(columns: Columns) -> list[list[int]]:
    """Return the keys of each connected component of the graph of overlaps."""
    if not (event_count := len(columns["key"])):
        return []
    starts, stops = columns["start"], columns["stop"]
    # An event of unknown frequency has an empty band, and may overlap any.
    is_unknown = columns["low_hz"] > columns["high_hz"]
    lows_hz = np.where(is_unknown, -np.inf, columns["low_hz"])
    highs_hz = np.where(is_unknown, np.inf, columns["high_hz"])
    reaches = (starts[:, None] <= stops + CLOCK_TOLERANCE_SECONDS) & (lows_hz[:, None] <= highs_hz)
    reaches[starts == UNKNOWN_TIME] = False
    _, labels = connected_components(coo_matrix(np.triu(reaches & reaches.T)), directed=False)
    groups: dict[int, list[int]] = {}
    for index in np.lexsort((np.arange(event_count), stops))[::-1].tolist():
        groups.setdefault(labels[index], []).append(int(columns["key"][index]))
    return [sorted(keys) for keys in groups.values()]
