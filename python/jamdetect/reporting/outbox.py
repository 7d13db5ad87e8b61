"""A station's entries that a server has not acknowledged yet."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from jamdetect.transport.database import Schema, get_used_bytes, open_database

SCHEMA = Schema(
    "outbox",
    application_id=0x4A444F42,
    version=1,
    tables="CREATE TABLE entries (sequence INTEGER PRIMARY KEY AUTOINCREMENT, data BLOB NOT NULL);",
)
DEFAULT_LIMIT_BYTES = 256_000_000
MAX_BATCH_BYTES = 1 << 17
# A full outbox drops one in this many of its entries at a time, the oldest first.
DROP_DIVISOR = 20


class Outbox:
    """A persistent queue, or a temporary one without `path`. Errors are `sqlite3.Error`."""

    def __init__(self, path: Path | None, limit_bytes: int = DEFAULT_LIMIT_BYTES) -> None:
        self._connection = open_database(path, SCHEMA)
        self._limit_bytes = limit_bytes

    def append_entries(self, entries: Iterable[bytes]) -> int:
        """Add `entries`, and return how many of the oldest ones had to be dropped."""
        dropped_count = 0
        with self._connection as connection:
            connection.executemany("INSERT INTO entries (data) VALUES (?)", zip(entries))
            if get_used_bytes(connection) > self._limit_bytes:
                dropped_count = connection.execute(
                    "DELETE FROM entries WHERE sequence <= "
                    "(SELECT min(sequence) + count() / ? FROM entries)",
                    [DROP_DIVISOR],
                ).rowcount
        return dropped_count

    def read_batch(self) -> tuple[int, list[bytes]]:
        """Return the oldest entries, preceded by the sequence number of the last of them."""
        sequence, entries, size_bytes = 0, [], 0
        sql = "SELECT sequence, data FROM entries ORDER BY sequence"
        with closing(self._connection.execute(sql)) as cursor:
            while size_bytes < MAX_BATCH_BYTES and (row := cursor.fetchone()):
                sequence, data = row
                entries.append(data)
                size_bytes += len(data)
        return sequence, entries

    def remove_entries(self, last_sequence: int) -> None:
        with self._connection as connection:
            connection.execute("DELETE FROM entries WHERE sequence <= ?", [last_sequence])

    def close(self) -> None:
        self._connection.close()
