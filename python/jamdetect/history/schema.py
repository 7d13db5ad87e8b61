"""The tables of a history file."""

from jamdetect.transport.database import Schema

# Times are Unix seconds, and frequencies are absolute. `fields` is the event's JSON.
_TABLES = """
CREATE TABLE stations (
    key INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    snapshot BLOB,
    last_seen REAL
);
CREATE TABLE sources (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    station INTEGER NOT NULL REFERENCES stations,
    source_id TEXT NOT NULL,
    name TEXT NOT NULL DEFAULT '',
    accepted INTEGER NOT NULL DEFAULT 0,
    UNIQUE (station, source_id)
);
CREATE INDEX accepted_sources ON sources (station) WHERE accepted;

-- One row for a start, its updates and its end. `fields` holds the latest of them.
CREATE TABLE events (
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    station INTEGER NOT NULL REFERENCES stations,
    run TEXT NOT NULL,
    id INTEGER NOT NULL,
    progress INTEGER NOT NULL,
    is_open INTEGER NOT NULL,
    start REAL NOT NULL,
    stop REAL NOT NULL,
    low_hz REAL,
    high_hz REAL,
    kind TEXT,
    severity TEXT,
    source INTEGER,
    jamming INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0,
    note TEXT NOT NULL DEFAULT '',
    fields BLOB NOT NULL,
    UNIQUE (station, run, id)
);
CREATE INDEX open_events ON events (station) WHERE is_open;
-- Covers the query that loads the EventIndex, which so reads no JSON.
CREATE INDEX event_columns ON events (
    key, station, start, stop, low_hz, high_hz, kind, severity, source, jamming, acknowledged
);
CREATE TABLE close_ups (
    event INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE,
    fields BLOB NOT NULL
);

CREATE TABLE health (
    station INTEGER NOT NULL REFERENCES stations,
    time REAL NOT NULL,
    checksum INTEGER NOT NULL,
    fields BLOB NOT NULL,
    UNIQUE (station, time, checksum)
);
CREATE INDEX health_times ON health (time);

-- The intervals in which a station's `status` events said that it was, or was not, detecting.
CREATE TABLE coverage (
    station INTEGER NOT NULL REFERENCES stations,
    run TEXT NOT NULL,
    start REAL NOT NULL,
    stop REAL NOT NULL,
    is_detecting INTEGER NOT NULL,
    PRIMARY KEY (station, run, start)
) WITHOUT ROWID;
"""

SCHEMA = Schema("history", application_id=0x4A444849, version=1, tables=_TABLES)
