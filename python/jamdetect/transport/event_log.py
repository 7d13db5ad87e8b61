"""An append-only file of events, with one JSON object per line."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from jamdetect.errors import InputError
from jamdetect.files import check_writable

VERSION = 1
# Upper bound on the length of an event's line.
MAX_LINE_BYTES = 1 << 20


class EventLog:
    """Appends events to `path`. Each line carries the format's `version`.

    A line is on disk when `write` returns, completely or not at all. The file is opened for each
    line, so there is nothing to close, and logrotate may move it at any time.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._is_failing = False
        check_writable(self.path)
        with self._open_file() as log:
            if _get_file_size(log) and not _is_log(os.pread(log.fileno(), MAX_LINE_BYTES, 0)):
                raise InputError(f"{self.path} is not an event log: choose another name")

    def write(self, event: Mapping[str, Any]) -> None:
        """Append one event, as `serialize_event` returns it. A full disk raises OSError."""
        line = msgspec.json.encode({**event, "version": VERSION}) + b"\n"
        with self._open_file() as log:
            size = _get_file_size(log)
            if size and os.pread(log.fileno(), 1, size - 1) != b"\n":
                line = b"\n" + line  # Terminates a line that a power failure truncated.
            try:
                while line:
                    line = line[log.write(line) :]
            except OSError:
                if _get_file_size(log) > size:
                    log.truncate(size)
                raise

    def write_or_warn(self, event: Mapping[str, Any], warn: Callable[[str], None]) -> None:
        """Append one event. A full disk must not stop detection, so it warns once per outage."""
        try:
            self.write(event)
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                warn(f"cannot write to {self.path}: {error.strerror}")
            self._is_failing = True

    def _open_file(self) -> BinaryIO:
        def open_synchronous(path: str, flags: int) -> int:
            return os.open(path, flags | os.O_DSYNC, 0o666)

        return open(self.path, "a+b", buffering=0, opener=open_synchronous)


def _is_log(head: bytes) -> bool:
    """Return whether `head`, a file's start, has a log's first line, complete or truncated."""
    line = head.partition(b"\n")[0]
    try:
        first_event = msgspec.json.decode(line, type=dict)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return line.startswith(b'{"event":"') and len(line) < MAX_LINE_BYTES
    # `event_sink` logs any dictionary, with the time at which it was `logged`.
    return first_event.get("version") == VERSION and (
        "event" in first_event or "logged" in first_event
    )


def _get_file_size(log: BinaryIO) -> int:
    return os.fstat(log.fileno()).st_size
