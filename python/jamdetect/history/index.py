"""The searchable columns of all events, in memory.

No set of SQL indexes serves every combination of filters and aggregates. A NumPy scan of a million
rows takes milliseconds for any of them.
"""

import sqlite3
from collections.abc import Collection
from typing import get_args

import msgspec
import numpy as np

from jamdetect.events import Kind, Severity

KINDS: tuple[str, ...] = get_args(Kind)
SEVERITIES: tuple[str, ...] = get_args(Severity)

# One array (events,) for each name in _COLUMNS, in the order of `key`.
Columns = dict[str, np.ndarray]


def _make_code_expression(column: str, values: tuple[str, ...]) -> str:
    """Return SQL for the index of `column` in `values`, or their count if it is none of them."""
    cases = " ".join(f"WHEN '{value}' THEN {code}" for code, value in enumerate(values))
    return f"CASE {column} {cases} ELSE {len(values)} END"


# The type and the SQL expression of each column. An unknown band is empty, and no source is 0.
_COLUMNS = {
    "key": ("i8", "key"),
    "station": ("i2", "station"),
    "start": ("f8", "start"),
    "stop": ("f8", "stop"),
    "low_hz": ("f8", "ifnull(low_hz, 9e999)"),
    "high_hz": ("f8", "ifnull(high_hz, -9e999)"),
    "kind": ("u1", _make_code_expression("kind", KINDS)),
    "severity": ("u1", _make_code_expression("severity", SEVERITIES)),
    "source": ("i4", "ifnull(source, 0)"),
    "jamming": ("?", "jamming"),
    "acknowledged": ("?", "acknowledged"),
}
_ROW = np.dtype([(name, dtype) for name, (dtype, _) in _COLUMNS.items()])
_SELECT = f"SELECT {', '.join(expression for _, expression in _COLUMNS.values())} FROM events"


class EventIndex:
    """Mirrors the table `events`. A reader takes `columns` once, and needs no lock."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        rows = np.fromiter(
            connection.execute(f"{_SELECT} INDEXED BY event_columns ORDER BY key"), _ROW
        )
        self._buffers = {name: rows[name].copy() for name in _COLUMNS}
        self.columns: Columns = dict(self._buffers)

    def reload_rows(self, connection: sqlite3.Connection, keys: Collection[int]) -> None:
        """Read the new or changed events with `keys`. New keys exceed all earlier ones."""
        query = f"{_SELECT} WHERE key IN (SELECT value FROM json_each(?)) ORDER BY key"
        rows = np.fromiter(connection.execute(query, [encode_keys(keys)]), _ROW)
        old_count = len(self.columns["key"])
        indexes = np.searchsorted(self.columns["key"], rows["key"])
        is_new = indexes == old_count
        row_count = old_count + int(is_new.sum())
        indexes[is_new] = np.arange(old_count, row_count)
        for name, buffer in self._buffers.items():
            if row_count > len(buffer):
                self._buffers[name] = buffer = np.resize(buffer, row_count + row_count // 4)
            buffer[indexes] = rows[name]
        self.columns = {name: buffer[:row_count] for name, buffer in self._buffers.items()}

    def retain_rows(self, mask: np.ndarray) -> None:
        self._buffers = {name: column[mask] for name, column in self.columns.items()}
        self.columns = dict(self._buffers)


def encode_keys(keys: Collection[int]) -> str:
    """Return `keys` as the argument of SQLite's `json_each`, which has no limit on their count."""
    return msgspec.json.encode(list(keys)).decode()
