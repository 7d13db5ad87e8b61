"""A station's link to one server. All of its I/O runs on a thread of its own."""

import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import zmq

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import JamdetectError
from jamdetect.reporting.outbox import Outbox
from jamdetect.reporting.protocol import (
    DECODE_ERRORS,
    AcceptedSources,
    Acknowledgement,
    Batch,
    Entry,
    Reply,
    Request,
    ServerMessage,
    Snapshot,
)
from jamdetect.reporting.sockets import ServerConnection

POLL_INTERVAL_SECONDS = 0.04
# The time after which an unacknowledged batch is repeated. It doubles up to the maximum.
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 30.0
# A server that has not answered for this long is reported as a failed output.
SERVER_TIMEOUT_SECONDS = 15.0
# Time for which `close` delivers the last entries. The outbox keeps the others for the next run.
CLOSE_TIMEOUT_SECONDS = 2.0
LINGER_MS = 200
# Entries that wait in memory while the outbox's disk fails or blocks.
MAX_UNSAVED_ENTRIES = 10_000
MAX_UNSENT_SNAPSHOTS = 8

# Returns the `files` or `data` of the reply, or raises JamdetectError or OSError.
RequestHandler = Callable[[Request], dict[str, Any]]


@dataclass(frozen=True)
class Destination:
    """A server. `label` names it in health events, and without `outbox_path` nothing persists."""

    label: str
    address: str
    outbox_path: Path | None = None
    key_directory: Path | None = None


class StationClient:
    """Delivers entries at least once, and snapshots at most once. No method but `close` blocks.

    Attributes:
        accepted_sources: The source ids that the server's operator has accepted.
    """

    def __init__(
        self,
        station: str,
        destination: Destination,
        handle_request: RequestHandler,
        output_errors: OutputErrorTracker,
    ) -> None:
        self.accepted_sources: frozenset[str] = frozenset()
        self._station, self._label = station, destination.label
        self._handle_request, self._output_errors = handle_request, output_errors
        self._entries: deque[Entry] = deque()
        self._snapshots: deque[Snapshot] = deque(maxlen=MAX_UNSENT_SNAPSHOTS)
        self._is_outbox_empty = False
        self._unacknowledged_sequence: int | None = None
        self._retry_time, self._retry_seconds = 0.0, MIN_RETRY_SECONDS
        self._answer_time: float | None = None
        self._close_deadline = math.inf
        with ExitStack() as stack:
            context = zmq.Context()
            stack.callback(context.destroy, LINGER_MS)
            self._connection = ServerConnection(
                context, destination.address, station, destination.key_directory
            )
            self._outbox = Outbox(destination.outbox_path)
            stack.callback(self._outbox.close)
            self._resources = stack.pop_all()
        self._thread = threading.Thread(target=self._run_loop, name="reporting", daemon=True)
        self._thread.start()

    def submit_entry(self, entry: Entry) -> None:
        if len(self._entries) < MAX_UNSAVED_ENTRIES:
            self._entries.append(entry)
        else:
            self._output_errors.set_error(self._outbox_label, "it is blocked, so events are lost")

    def submit_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshots.append(snapshot)

    def close(self) -> None:
        self._close_deadline = min(self._close_deadline, time.monotonic() + CLOSE_TIMEOUT_SECONDS)
        self._thread.join(2 * CLOSE_TIMEOUT_SECONDS)

    @property
    def _outbox_label(self) -> str:
        return f"{self._label} (outbox)"

    def _run_loop(self) -> None:
        with self._resources:
            while not self._is_finished():
                try:
                    self._send_snapshots()
                    data = self._connection.receive_message(POLL_INTERVAL_SECONDS)
                    if data is not None:
                        self._process_message(data)
                    self._check_connection()
                    self._save_entries()
                    self._send_batch()
                except sqlite3.Error as error:
                    self._output_errors.set_error(self._outbox_label, str(error))
            with suppress(sqlite3.Error):
                self._save_entries()

    def _is_finished(self) -> bool:
        is_closing = self._close_deadline < math.inf
        is_idle = self._is_outbox_empty and not self._entries and not self._snapshots
        return (is_closing and is_idle) or time.monotonic() > self._close_deadline

    def _send_snapshots(self) -> None:
        while self._snapshots:
            self._connection.try_send_message(msgspec.json.encode(self._snapshots.popleft()))

    def _check_connection(self) -> None:
        now = time.monotonic()
        if self._connection.poll_status() is not None:
            self._retry_time, self._retry_seconds = now, MIN_RETRY_SECONDS
        # The timeout runs only while a batch waits for its acknowledgement.
        if self._is_outbox_empty or self._answer_time is None:
            self._answer_time = now
        elif now - self._answer_time > SERVER_TIMEOUT_SECONDS:
            reason = f"the server {self._connection.status}, and has stored no event"
            self._output_errors.set_error(self._label, f"{reason}; they wait in the outbox")

    def _save_entries(self) -> None:
        if not (entry_count := len(self._entries)):
            return
        # They leave the queue only once they are on the disk.
        entries = [msgspec.json.encode(self._entries[index]) for index in range(entry_count)]
        if self._outbox.append_entries(entries):
            self._output_errors.set_error(self._outbox_label, "it is full, so the oldest are lost")
        self._is_outbox_empty = False
        for _ in range(entry_count):
            self._entries.popleft()

    def _send_batch(self) -> None:
        now = time.monotonic()
        if self._is_outbox_empty or now < self._retry_time:
            return
        sequence, entries = self._outbox.read_batch()
        if not entries:
            self._is_outbox_empty = True
            self._output_errors.clear_error(self._outbox_label)
            return
        batch = Batch(
            station=self._station, sequence=sequence, entries=list(map(msgspec.Raw, entries))
        )
        self._retry_time = now + self._retry_seconds
        if self._connection.try_send_message(msgspec.json.encode(batch)):
            self._unacknowledged_sequence = sequence
            self._retry_seconds = min(2 * self._retry_seconds, MAX_RETRY_SECONDS)

    def _process_message(self, data: bytes) -> None:
        try:
            message = msgspec.json.decode(data, type=ServerMessage)
        except DECODE_ERRORS:
            return  # A later version of the server may send other types.
        if isinstance(message, Acknowledgement):
            self._outbox.remove_entries(message.sequence)
            self._answer_time = time.monotonic()
            self._output_errors.clear_error(self._label)
            if message.sequence == self._unacknowledged_sequence:
                self._retry_time, self._retry_seconds = 0.0, MIN_RETRY_SECONDS
        elif isinstance(message, AcceptedSources):
            self.accepted_sources = frozenset(message.source_ids)
        else:
            self._answer_request(message)

    def _answer_request(self, request: Request) -> None:
        try:
            fields = self._handle_request(request)
        except (JamdetectError, OSError) as error:
            fields = {"error": str(error).encode(errors="backslashreplace").decode()}
        reply = Reply(station=self._station, request_id=request.request_id, **fields)
        self._connection.try_send_message(msgspec.json.encode(reply))
