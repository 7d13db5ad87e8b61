"""SQLite files with a format identifier and a schema version."""

import sqlite3
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from jamdetect.errors import InputError
from jamdetect.files import check_writable

MAX_JOURNAL_BYTES = 8 << 20


@dataclass(frozen=True)
class Schema:
    """A file format. `name` is for error messages, and `tables` is the SQL that creates it."""

    name: str
    application_id: int
    version: int
    tables: str


def open_database(path: Path | None, schema: Schema) -> sqlite3.Connection:
    """Open or create a database, or a temporary one without `path`. The caller serializes access.

    A file of another format or version raises `InputError`, and is left as it is.
    """
    if path is not None:
        check_writable(path)
    try:
        with ExitStack() as stack:
            connection = sqlite3.connect(path or "", check_same_thread=False)
            stack.callback(connection.close)
            _check_or_create_schema(connection, path, schema)
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
                f"PRAGMA journal_size_limit = {MAX_JOURNAL_BYTES};"
            )
            stack.pop_all()
    except sqlite3.Error as error:
        raise InputError(f"cannot use {path} as the {schema.name}: {error}") from error
    return connection


def get_used_bytes(connection: sqlite3.Connection) -> int:
    """Return the database's size without its free pages, which SQLite reuses before it grows."""
    page_count, free_count, page_bytes = (
        _read_pragma(connection, name) for name in ("page_count", "freelist_count", "page_size")
    )
    return (page_count - free_count) * page_bytes


def _check_or_create_schema(
    connection: sqlite3.Connection, path: Path | None, schema: Schema
) -> None:
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        connection.executescript(
            f"BEGIN; PRAGMA application_id = {schema.application_id};"
            f"PRAGMA user_version = {schema.version}; {schema.tables} COMMIT;"
        )
    if _read_pragma(connection, "application_id") != schema.application_id:
        raise InputError(f"{path} is not a jamdetect {schema.name}: choose another name")
    if (version := _read_pragma(connection, "user_version")) != schema.version:
        raise InputError(f"{path} has version {version}: expected {schema.version}")


def _read_pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])
