"""Writes to a history. Adding an event again changes nothing, so a sender may repeat it."""

import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from jamdetect.errors import InputError
from jamdetect.history.index import EventIndex, encode_keys
from jamdetect.history.records import (
    SIGNAL_EVENTS,
    UNKNOWN_TIME,
    CloseUp,
    Record,
    SignalFields,
)
from jamdetect.history.schema import SCHEMA
from jamdetect.transport.database import get_used_bytes, open_database

MIN_LIMIT_BYTES = 1_000_000
MAX_STATION_COUNT = 2000
# Fraction of the size limit that close-ups may use, and the size at which each is counted.
CLOSE_UP_FRACTION, CLOSE_UP_BYTES = 0.25, 20_000
# Fraction of all rows that one pruning step deletes.
PRUNED_FRACTION = 0.02
# A longer time between two `status` events of one run counts as not monitored.
MAX_STATUS_GAP_SECONDS = 600.0
NOT_DETECTING_STATES = ("training", "blind", "unknown")
# Orders the messages of one event: by type first, and then by sample index.
_PROGRESS_PER_TYPE = 1 << 55

# The last parameter is whether the message states the onset. An event that becomes jamming needs a
# new acknowledgement.
_UPSERT_EVENT = """
INSERT INTO events (
    station, run, id, progress, is_open, start, stop, low_hz, high_hz, kind, severity, source,
    jamming, fields
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (station, run, id) DO UPDATE SET
    progress = excluded.progress, is_open = excluded.is_open,
    start = iif(?, excluded.start, start), stop = excluded.stop,
    low_hz = excluded.low_hz, high_hz = excluded.high_hz, kind = excluded.kind,
    severity = excluded.severity, source = excluded.source, jamming = excluded.jamming,
    acknowledged = acknowledged AND jamming >= excluded.jamming, fields = excluded.fields
WHERE excluded.progress > progress
RETURNING key
"""


class History:
    """A history file, or a temporary history without `path`. All methods are thread-safe.

    Call the methods that write inside `transaction`. Beyond `limit_bytes`, the oldest rows of all
    tables are deleted up to one time, so the history stays complete for the period that it covers.

    Attributes:
        is_station_silent: A server sets it, so that such a station's events are not read as open.
    """

    def __init__(self, path: Path | None = None, limit_bytes: int | None = None) -> None:
        check_limit(limit_bytes)
        self._connection = open_database(path, SCHEMA)
        self._limit_bytes = limit_bytes
        self._lock = threading.RLock()
        self._changed_keys: set[int] = set()
        self._has_new_close_up = False
        self.station_keys: dict[str, int] = self._read_station_keys()
        self.is_station_silent: Callable[[str], bool] = lambda name: False
        self.index = EventIndex(self._connection)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def query_rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the writes of the block, or none. A failing disk raises `sqlite3.Error`."""
        with self._lock:
            self._changed_keys.clear()
            try:
                with self._connection:
                    yield
            except BaseException:
                self.station_keys = self._read_station_keys()
                raise
            if self._changed_keys:
                self.index.reload_rows(self._connection, self._changed_keys)
            if self._limit_bytes is not None:
                self._enforce_limit(self._limit_bytes)

    def add_record(self, station: str, run: str, record: Record) -> None:
        """Add an event of any type. Runs of one station sort in the order of their start."""
        station_key, fields = self.register_station(station), record.fields
        if isinstance(fields, SignalFields):
            self._add_signal(station_key, run, record, fields)
        elif fields.event == "health":
            data = msgspec.json.encode(record.event, order="sorted")
            self._connection.execute(
                "INSERT OR IGNORE INTO health VALUES (?, ?, ?, ?)",
                (station_key, record.time, zlib.crc32(data), data),
            )
        elif fields.event in ("status", "summary") and record.time != UNKNOWN_TIME:
            self._extend_coverage(station_key, run, record)
            self._extend_open_events(station_key, run, record.time)

    def add_close_up(self, station: str, close_up: CloseUp) -> None:
        self._has_new_close_up = True
        self._connection.execute(
            "INSERT OR REPLACE INTO close_ups SELECT key, ? FROM events "
            "WHERE station = ? AND run = ? AND id = ?",
            (
                msgspec.msgpack.encode(close_up),
                self.register_station(station),
                close_up.run,
                close_up.id,
            ),
        )

    def register_station(self, name: str) -> int:
        """Return the key of the station `name`, which is added if it is new."""
        if name not in self.station_keys:
            if len(self.station_keys) >= MAX_STATION_COUNT:
                raise InputError(f"a history holds at most {MAX_STATION_COUNT:,} stations")
            sql = "INSERT INTO stations (name) VALUES (?) RETURNING key"
            # A new dictionary, since other threads iterate over the current one.
            self.station_keys = {**self.station_keys, name: self.query_rows(sql, [name])[0][0]}
        return self.station_keys[name]

    def save_snapshot(self, station: str, snapshot: bytes, last_seen: float) -> None:
        """Keep a station's last live state, so that it is listed as silent after a restart."""
        self._connection.execute(
            "UPDATE stations SET snapshot = ?, last_seen = ? WHERE key = ?",
            (snapshot, last_seen, self.register_station(station)),
        )

    def annotate_event(self, key: int, acknowledged: bool | None, note: str | None) -> None:
        """Set the values that are not None."""
        self._update_events(
            "acknowledged = ifnull(?, acknowledged), note = ifnull(?, note) WHERE key = ?",
            (acknowledged, note, key),
        )

    def annotate_source(
        self, station: str, source_id: str, name: str | None, accepted: bool | None
    ) -> bool:
        """Set the values that are not None. Return whether the source exists."""
        cursor = self._connection.execute(
            "UPDATE sources SET name = ifnull(?, name), accepted = ifnull(?, accepted) "
            "WHERE station = ? AND source_id = ?",
            (name, accepted, self.station_keys.get(station), source_id),
        )
        return cursor.rowcount > 0

    def _read_station_keys(self) -> dict[str, int]:
        return dict(self.query_rows("SELECT name, key FROM stations"))

    def _add_signal(self, station_key: int, run: str, record: Record, fields: SignalFields) -> None:
        center_hz, low_hz, high_hz = fields.frequency_hz, None, None
        if center_hz is not None:
            low_hz, high_hz = center_hz + (fields.low_hz or 0), center_hz + (fields.high_hz or 0)
        # Every event of a fuser is jamming.
        is_jamming = fields.round is not None if fields.jamming is None else fields.jamming
        # An `update` can be followed by one with the same `sample` that calls it jamming.
        progress = SIGNAL_EVENTS.index(fields.event) * _PROGRESS_PER_TYPE + 2 * fields.sample
        values = (
            *(station_key, run, fields.id, progress + is_jamming, fields.event != "end"),
            *(record.start_time, record.time, low_hz, high_hz, fields.kind, fields.severity),
            self._register_source(station_key, fields.source_id),
            is_jamming,
            msgspec.json.encode(record.event),
            fields.start_time is not None,
        )
        self._changed_keys.update(key for (key,) in self.query_rows(_UPSERT_EVENT, values))

    def _register_source(self, station_key: int, source_id: str | None) -> int | None:
        if source_id is None:
            return None
        values = station_key, source_id
        rows = self.query_rows(
            "SELECT key FROM sources WHERE station = ? AND source_id = ?", values
        ) or self.query_rows(
            "INSERT INTO sources (station, source_id) VALUES (?, ?) RETURNING key", values
        )
        return int(rows[0][0])

    def _extend_coverage(self, station_key: int, run: str, record: Record) -> None:
        """Extend the run's latest interval to the record's time. A new state begins another."""
        run_key, time = (station_key, run), record.time
        is_detecting = record.fields.state not in NOT_DETECTING_STATES
        run_condition = "station = ? AND run = ?"
        for start, stop, was_detecting in self.query_rows(
            f"SELECT start, stop, is_detecting FROM coverage WHERE {run_condition} "
            "AND start <= ? ORDER BY start DESC LIMIT 1",
            (*run_key, time),
        ):
            if time <= stop:
                return
            if time - stop <= MAX_STATUS_GAP_SECONDS:
                self._connection.execute(
                    f"UPDATE coverage SET stop = ? WHERE {run_condition} AND start = ?",
                    (time, *run_key, start),
                )
                if was_detecting == is_detecting:
                    return
        if record.fields.event == "status":
            self._connection.execute(
                "INSERT INTO coverage (station, run, start, stop, is_detecting) "
                "VALUES (?, ?, ?, ?, ?)",
                (*run_key, time, time, is_detecting),
            )

    def _extend_open_events(self, station_key: int, run: str, time: float) -> None:
        """Extend the run's open events to `time`, and close those that an earlier run left."""
        self._update_events(
            "stop = iif(run = ?, max(stop, ?), stop), is_open = run = ? "
            "WHERE is_open AND station = ? AND run <= ?",
            (run, time, run, station_key, run),
        )

    def _update_events(self, clauses: str, parameters: Sequence[Any]) -> None:
        sql = f"UPDATE events SET {clauses} RETURNING key"
        self._changed_keys.update(key for (key,) in self.query_rows(sql, parameters))

    def _enforce_limit(self, limit_bytes: int) -> None:
        if self._has_new_close_up:
            self._has_new_close_up = False
            with self._connection:
                self._connection.execute(
                    "DELETE FROM close_ups WHERE event <= "
                    "(SELECT event FROM close_ups ORDER BY event DESC LIMIT 1 OFFSET ?)",
                    [int(CLOSE_UP_FRACTION * limit_bytes / CLOSE_UP_BYTES)],
                )
        while get_used_bytes(self._connection) > limit_bytes and self._delete_oldest_rows():
            pass

    def _delete_oldest_rows(self) -> bool:
        """Delete PRUNED_FRACTION of the rows, and return whether there were any."""
        columns = self.index.columns
        rows = self._connection.execute(
            "SELECT time FROM health UNION ALL SELECT stop FROM coverage"
        )
        times = np.concatenate([columns["stop"], np.fromiter((time for (time,) in rows), float)])
        if not len(times):
            return False
        cutoff_time = float(np.quantile(times, PRUNED_FRACTION, method="lower"))
        is_retained = columns["stop"] > cutoff_time
        unused_sources = np.setdiff1d(
            columns["source"][~is_retained], columns["source"][is_retained]
        )
        with self._connection as connection:
            _delete_keys(connection, "events WHERE", columns["key"][~is_retained])
            _delete_keys(connection, "sources WHERE name = '' AND NOT accepted AND", unused_sources)
            connection.execute("DELETE FROM health WHERE time <= ?", [cutoff_time])
            connection.execute("DELETE FROM coverage WHERE stop <= ?", [cutoff_time])
            # Monitored time without its events would count as free of jamming.
            connection.execute(
                "UPDATE OR REPLACE coverage SET start = ? WHERE start < ?", [cutoff_time] * 2
            )
        self.index.retain_rows(is_retained)
        return True


def check_limit(limit_bytes: int | None) -> None:
    if limit_bytes is not None and limit_bytes < MIN_LIMIT_BYTES:
        raise InputError(f"limit_bytes (--history-limit) must be at least 1M, got {limit_bytes}")


def _delete_keys(
    connection: sqlite3.Connection, table_and_condition: str, keys: np.ndarray
) -> None:
    connection.execute(
        f"DELETE FROM {table_and_condition} key IN (SELECT value FROM json_each(?))",
        [encode_keys(keys.tolist())],
    )
