"""The server's end of the stations' links."""

import itertools
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from jamdetect.crowd.network.round_receiver import KEY_RELOAD_SECONDS
from jamdetect.crowd.reports.schema import DropCounter, DropReason
from jamdetect.errors import InputError, JamdetectError
from jamdetect.history.queries import list_accepted_sources
from jamdetect.history.records import SignalFields, parse_record
from jamdetect.history.store import MAX_STATION_COUNT, History
from jamdetect.reporting.protocol import (
    DECODE_ERRORS,
    AcceptedSources,
    Acknowledgement,
    Batch,
    Entry,
    Reply,
    Request,
    Snapshot,
    StationMessage,
)
from jamdetect.reporting.sockets import StationListener
from jamdetect.web.settings import ServerSettings
from jamdetect.web.stations import LiveStation

POLL_INTERVAL_SECONDS = 0.03
# Bounds the duration of one transaction, and so the delay of snapshots while stations catch up.
MAX_ENTRIES_PER_POLL = 1000
REQUEST_TIMEOUT_SECONDS = 10.0
SNAPSHOT_SAVE_SECONDS = 60.0


class StationError(JamdetectError):
    """A station is silent, did not answer, or refused a request."""


class Hub:
    """Stores what the stations send, and passes requests to them. One thread calls `poll`.

    Attributes:
        stations: Every station of the history, by name.
        storage_error: Why the last write to the history failed, if it did.
    """

    def __init__(
        self, history: History, settings: ServerSettings, warn: Callable[[str], None]
    ) -> None:
        self.history, self.drops = history, DropCounter()
        self.storage_error: str | None = None
        self.stations = {
            name: LiveStation(name, data and msgspec.json.decode(data, type=Snapshot), b"", seen)
            for name, data, seen in history.query_rows(
                "SELECT name, snapshot, last_seen FROM stations"
            )
        }
        history.is_station_silent = lambda name: self._find_live_station(name) is None
        self._warn = warn
        self._reported_reasons: set[DropReason] = set()
        self._outgoing: deque[tuple[bytes, msgspec.Struct]] = deque()
        self._requests: dict[tuple[str, int], futures.Future[Reply]] = {}
        self._request_ids = itertools.count(1)
        self._key_reload_time = self._snapshot_save_time = 0.0
        key_directory = Path(settings.key_directory) if settings.key_directory else None
        self._listener = StationListener(
            settings.address, self.drops, key_directory, settings.key_name
        )
        self.address = self._listener.address

    def poll(self) -> None:
        """Wait briefly for messages, and process them."""
        batches, entry_count = [], 0
        for route, data, name in self._listener.receive_routed_messages(POLL_INTERVAL_SECONDS):
            try:
                message = msgspec.json.decode(data, type=StationMessage)
                message.station = name or message.station
                station = self._register_station(message.station)
                if isinstance(message, Snapshot):
                    self._process_snapshot(station, message, route)
                elif isinstance(message, Batch):
                    batches.append((route, message))
                    entry_count += len(message.entries)
                elif future := self._requests.pop((station.name, message.request_id), None):
                    future.set_result(message)
            except (*DECODE_ERRORS, InputError) as error:
                self.drops.add("malformed", f"{name or 'a station'}: {error}")
            if entry_count >= MAX_ENTRIES_PER_POLL:
                break
        if batches and self._write_history(lambda: self._store_batches(batches)):
            self._outgoing.extend(
                (route, Acknowledgement(sequence=batch.sequence)) for route, batch in batches
            )
        while self._outgoing:
            route, outgoing_message = self._outgoing.popleft()
            self._listener.send_message(route, msgspec.json.encode(outgoing_message))
        self._run_periodic_tasks()

    def send_request(self, name: str, request: Request) -> Reply:
        """Return a station's reply, or raise `StationError`. Call it from any other thread."""
        if (station := self._find_live_station(name)) is None:
            raise StationError(f"the station {name} is silent")
        request = replace(request, request_id=next(self._request_ids))
        future = self._requests[name, request.request_id] = futures.Future()
        self._outgoing.append((station.route, request))
        try:
            reply = future.result(REQUEST_TIMEOUT_SECONDS)
        except futures.TimeoutError:
            self._requests.pop((name, request.request_id), None)
            raise StationError(
                f"the station {name} did not answer within {REQUEST_TIMEOUT_SECONDS:g} s"
            ) from None
        if reply.error is not None:
            raise StationError(f"{name}: {reply.error}")
        return reply

    def send_accepted_sources(self, name: str) -> None:
        """Tell a station its accepted sources. One that is silent gets them when it connects."""
        with suppress(KeyError):
            message = AcceptedSources(source_ids=list_accepted_sources(self.history, name))
            if route := self.stations[name].route:
                self._outgoing.append((route, message))

    def close(self) -> None:
        self._write_history(self._save_snapshots)
        self._listener.close()

    def _find_live_station(self, name: str) -> LiveStation | None:
        station = self.stations.get(name)
        return station if station and station.get_live_snapshot() else None

    def _register_station(self, name: str) -> LiveStation:
        if name not in self.stations:
            if len(self.stations) >= MAX_STATION_COUNT or not name.isprintable():
                raise InputError(
                    f"expected a printable name, and at most {MAX_STATION_COUNT:,} stations"
                )
            # A new dictionary, since other threads iterate over the current one.
            self.stations = {**self.stations, name: LiveStation(name)}
        return self.stations[name]

    def _process_snapshot(self, station: LiveStation, snapshot: Snapshot, route: bytes) -> None:
        for event in snapshot.open_events:
            if not isinstance(parse_record(event).fields, SignalFields):
                raise InputError("open_events must hold `start` and `update` events")
        for event in snapshot.problems:
            parse_record(event)
        is_new_connection = route != station.route
        station.add_snapshot(snapshot, route)
        if is_new_connection:
            self.send_accepted_sources(station.name)
            self._snapshot_save_time = min(self._snapshot_save_time, time.monotonic() + 1)

    def _store_batches(self, batches: list[tuple[bytes, Batch]]) -> None:
        """Store the valid entries. The others are dropped, since they would block the outbox."""
        for _, batch in batches:
            for data in batch.entries:
                try:
                    entry = msgspec.json.decode(data, type=Entry)
                    if entry.event is not None:
                        record = parse_record(entry.event)
                        self.history.add_record(batch.station, record.fields.run or "", record)
                    if entry.close_up is not None:
                        self.history.add_close_up(batch.station, entry.close_up)
                except (*DECODE_ERRORS, InputError) as error:
                    self.drops.add("malformed", f"{batch.station}: {error}")

    def _save_snapshots(self) -> None:
        for name, station in self.stations.items():
            if station.route and station.last_seen is not None:
                data = msgspec.json.encode(station.snapshot)
                self.history.save_snapshot(name, data, station.last_seen)

    def _write_history(self, write: Callable[[], None]) -> bool:
        """Run `write` in a transaction, and return whether it was committed."""
        try:
            with self.history.transaction():
                write()
        except sqlite3.Error as error:
            if self.storage_error is None:
                self._warn(f"cannot write the history: {error}")
            self.storage_error = str(error)
            return False
        self.storage_error = None
        return True

    def _run_periodic_tasks(self) -> None:
        now = time.monotonic()
        if self._listener.key_registry is not None and now >= self._key_reload_time:
            self._key_reload_time = now + KEY_RELOAD_SECONDS
            for error in self._listener.key_registry.reload_keys():
                self._warn(error)
        if now >= self._snapshot_save_time:
            self._snapshot_save_time = now + SNAPSHOT_SAVE_SECONDS
            self._write_history(self._save_snapshots)
        for reason in self.drops.counts.keys() - self._reported_reasons:
            self._reported_reasons.add(reason)
            self._warn(self.drops.format_reason(reason))
