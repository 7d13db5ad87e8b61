"""Lists of events, sources and health events, as JSON values with the events' own field names."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from jamdetect.history.event_filter import EventFilter
from jamdetect.history.index import KINDS, SEVERITIES, Columns, encode_keys
from jamdetect.history.records import UNKNOWN_TIME, CloseUp
from jamdetect.history.store import History
from jamdetect.transport.utc import format_utc

JsonObject = dict[str, Any]
# Events that an export reads at a time.
BATCH_SIZE = 2000

_SELECT_EVENTS = """
SELECT events.key, stations.name, is_open, start, stop, jamming, acknowledged, note, sources.name,
    accepted, fields
FROM json_each(?) AS requested JOIN events ON events.key = requested.value
JOIN stations ON stations.key = events.station LEFT JOIN sources ON sources.key = source
ORDER BY requested.key
"""


def select_events(history: History, event_filter: EventFilter, *names: str) -> Columns:
    """Return the columns `names` of the matching events, in the order of their arrival."""
    columns = history.index.columns
    mask = compute_match_mask(history, columns, event_filter)
    indexes = slice(None) if mask.all() else np.flatnonzero(mask)
    return {name: columns[name][indexes] for name in names}


def compute_match_mask(history: History, columns: Columns, event_filter: EventFilter) -> np.ndarray:
    mask = np.ones(len(columns["key"]), bool)
    for condition in _iter_conditions(history, columns, event_filter):
        mask &= condition
    return mask


def _iter_conditions(
    history: History, columns: Columns, event_filter: EventFilter
) -> Iterator[np.ndarray]:
    if event_filter.station is not None:
        yield columns["station"] == history.station_keys.get(event_filter.station, -1)
    if event_filter.since is not None:
        yield columns["stop"] >= event_filter.since
    if event_filter.until is not None:
        yield (columns["start"] < event_filter.until) & (columns["start"] != UNKNOWN_TIME)
    if event_filter.band_hz is not None:
        low_hz, high_hz = event_filter.band_hz
        yield (columns["high_hz"] >= low_hz) & (columns["low_hz"] <= high_hz)
    for name, values, choices in (
        ("kind", event_filter.kinds, KINDS),
        ("severity", event_filter.severities, SEVERITIES),
    ):
        if values:
            yield np.isin([*choices, ""], values)[columns[name]]
    if event_filter.source is not None:
        sql = "SELECT key FROM sources WHERE ? IN (source_id, name)"
        yield np.isin(columns["source"], history.query_rows(sql, [event_filter.source]))
    for name in ("jamming", "acknowledged"):
        if (value := getattr(event_filter, name)) is not None:
            yield columns[name] == value


def find_event_keys(history: History, event_filter: EventFilter) -> np.ndarray:
    """Return the keys of the matching events, in the order of their onsets."""
    columns = select_events(history, event_filter, "key", "start")
    # Events arrive nearly in order, which a stable sort handles in linear time.
    return columns["key"][np.argsort(columns["start"], kind="stable")]


def list_events(history: History, event_filter: EventFilter, limit: int, offset: int) -> JsonObject:
    """Return a page of the matching `events`, newest first, and their `total` count."""
    keys = find_event_keys(history, event_filter)[::-1]
    page_keys = keys[offset : offset + limit].tolist()
    return {"total": len(keys), "events": read_events(history, page_keys)}


def list_open_events(history: History) -> list[JsonObject]:
    rows = history.query_rows("SELECT key FROM events INDEXED BY open_events WHERE is_open")
    return read_events(history, [key for (key,) in rows])


def iter_events(history: History, event_filter: EventFilter) -> Iterator[JsonObject]:
    """Yield all matching events, oldest first, in bounded memory."""
    keys = find_event_keys(history, event_filter)
    for first_index in range(0, len(keys), BATCH_SIZE):
        yield from read_events(history, keys[first_index : first_index + BATCH_SIZE].tolist())


def read_events(history: History, keys: Sequence[int]) -> list[JsonObject]:
    """Return the latest message of each event that exists, with what the history adds to it."""
    return [
        _make_event(key, station, is_open and not history.is_station_silent(station), *values)
        for key, station, is_open, *values in history.query_rows(
            _SELECT_EVENTS, [encode_keys(keys)]
        )
    ]


def _make_event(
    key: int,
    station: str,
    is_open: int,
    start_time: float,
    stop_time: float,
    is_jamming: int,
    is_acknowledged: int,
    note: str,
    source_name: str | None,
    is_accepted: int | None,
    fields: bytes,
) -> JsonObject:
    event: JsonObject = msgspec.json.decode(fields)
    event.pop("version", None)
    event |= {"key": key, "station": station, "open": bool(is_open)}
    event |= {"acknowledged": bool(is_acknowledged), "note": note}
    if is_jamming:
        event["jamming"] = True
    if not is_open and event["event"] != "end":
        event["interrupted"] = True
    if start_time != UNKNOWN_TIME:
        event["start_time"], event["time"] = format_utc(start_time), format_utc(stop_time)
        event["duration_seconds"] = round(stop_time - start_time, 3)
    if source_name is not None:
        event |= {"source_name": source_name, "accepted": bool(is_accepted)}
    return event


def read_close_up(history: History, key: int) -> CloseUp | None:
    rows = history.query_rows("SELECT fields FROM close_ups WHERE event = ?", [key])
    return msgspec.msgpack.decode(rows[0][0], type=CloseUp) if rows else None


def list_sources(
    history: History, event_filter: EventFilter, limit: int, offset: int
) -> JsonObject:
    """Return a page of the `sources` of the matching events, the most recently received first."""
    columns = select_events(history, event_filter, "key", "source", "start", "stop", "jamming")
    order = np.argsort(columns["start"], kind="stable")
    sources = columns["source"].astype(np.intp)
    event_counts = np.bincount(sources, minlength=1)
    jamming_counts = np.bincount(sources, columns["jamming"])
    total_seconds = np.bincount(sources, columns["stop"] - columns["start"])
    # Of repeated indexes in an assignment, the last takes effect.
    first_rows, last_rows = np.zeros((2, len(event_counts)), np.intp)
    sorted_sources = sources[order]
    last_rows[sorted_sources] = order
    first_rows[sorted_sources[::-1].copy()] = order[::-1].copy()
    source_keys = np.flatnonzero(event_counts[1:]) + 1
    source_keys = source_keys[np.argsort(-columns["start"][last_rows[source_keys]], kind="stable")]
    page_keys = source_keys[offset : offset + limit]
    last_keys = columns["key"][last_rows[page_keys]].tolist()
    last_events = {event["key"]: event for event in read_events(history, last_keys)}
    page = []
    for source_key, last_key in zip(page_keys, last_keys, strict=True):
        if "source_id" not in (event := last_events.get(last_key, {})):
            continue  # It was pruned or updated since `columns` was taken.
        first_time = columns["start"][first_rows[source_key]]
        page.append(
            {
                **{
                    name: event[name]
                    for name in ("station", "source_id", "source_name", "accepted")
                },
                "events": int(event_counts[source_key]),
                "jamming_events": int(jamming_counts[source_key]),
                "duration_seconds": round(float(total_seconds[source_key]), 3),
                **({} if first_time == UNKNOWN_TIME else {"first_time": format_utc(first_time)}),
                "last_event": event,
            }
        )
    return {"total": len(source_keys), "sources": page}


def list_accepted_sources(history: History, station: str) -> list[str]:
    sql = "SELECT source_id FROM sources WHERE accepted AND station = ?"
    return [row[0] for row in history.query_rows(sql, [history.station_keys.get(station)])]


def list_health(history: History, event_filter: EventFilter, limit: int) -> list[JsonObject]:
    """Return the newest `health` events of the filter's station and period."""
    condition, parameters = make_station_condition(history, event_filter)
    rows = history.query_rows(
        "SELECT (SELECT name FROM stations WHERE key = station), fields FROM health "
        f"WHERE {condition} AND time >= ? AND time < ? ORDER BY time DESC LIMIT ?",
        [*parameters, event_filter.since or 0, event_filter.until or np.inf, limit],
    )
    return [msgspec.json.decode(fields) | {"station": station} for station, fields in rows]


def make_station_condition(history: History, event_filter: EventFilter) -> tuple[str, list[int]]:
    """Return an SQL condition on the column `station`, and its parameters."""
    if event_filter.station is None:
        return "TRUE", []
    return "station = ?", [history.station_keys.get(event_filter.station, -1)]
