"""What monitors and fusers have in common when they report to web servers."""

import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import msgspec
from msgspec.structs import replace

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError
from jamdetect.history.records import SIGNAL_EVENTS, Position
from jamdetect.reporting.client import Destination, StationClient
from jamdetect.reporting.protocol import Entry, Request, Snapshot

# The problems that are dealt with at once, and so get no event that ends them.
MOMENTARY_PROBLEMS = ("gap", "retune", "gain_step", "dc_step")
# The problems that belong to no band, and that a new training does not end.
STATION_PROBLEMS = ("output", "slow")


class Reporter:
    """Sends a station's events and snapshots to each of `destinations`. Only `close` blocks.

    Attributes:
        run: When this run began. Set it before the first event.
        open_events: The last message of each open event, by id.
        has_unsent_change: An event has come since the last snapshot.
    """

    def __init__(
        self,
        station: str,
        destinations: Sequence[Destination],
        output_errors: OutputErrorTracker,
        position: Position | None = None,
    ) -> None:
        self.run = ""
        self.open_events: dict[int, dict[str, Any]] = {}
        self.has_unsent_change = False
        self._station, self._position = station, position
        self._problems: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._ended_jamming_count = 0
        self._snapshot: Snapshot | None = None
        self._clients: list[StationClient] = []
        with ExitStack() as stack:
            for destination in destinations:
                client = StationClient(station, destination, self.handle_request, output_errors)
                stack.callback(client.close)
                self._clients.append(client)
            self._resources = stack.pop_all()

    @property
    def is_jammed(self) -> bool:
        return self._snapshot is not None and self._snapshot.state == "jammed"

    def write(self, event: Mapping[str, Any]) -> None:
        """Send an event, as the log has it."""
        event = {"run": self.run, **event}
        if event["event"] in SIGNAL_EVENTS and self._position is not None:
            event["station_position"] = msgspec.to_builtins(self._position)
        self.send_entry(Entry(event=event))
        if event["run"] == self.run and event["event"] != "status":
            self._track_event(event)

    def send_entry(self, entry: Entry) -> None:
        for client in self._clients:
            client.submit_entry(entry)

    def send_snapshot(self, **fields: Any) -> None:
        """Send a `Snapshot` of `fields` and of what the events have shown."""
        open_events = list(self.open_events.values())
        open_jamming_count = sum(bool(event.get("jamming")) for event in open_events)
        self._snapshot = Snapshot(
            station=self._station,
            run=self.run,
            time=round(time.time(), 3),
            position=self._position,
            open_events=open_events,
            problems=list(self._problems.values()),
            jamming_events=self._ended_jamming_count + open_jamming_count,
            **fields,
        )
        self.has_unsent_change = False
        for client in self._clients:
            client.submit_snapshot(self._snapshot)

    def get_accepted_sources(self) -> frozenset[str]:
        return frozenset().union(*(client.accepted_sources for client in self._clients))

    def handle_request(self, request: Request) -> dict[str, Any]:
        """Return the fields of the reply, or raise `InputError`. It runs on a client's thread."""
        raise InputError(f"this station does not support {type(request).__name__}")

    def forget_band_problems(self, frequency_hz: float | None) -> None:
        """Forget the problems that the band's previous reference model found."""
        self._problems = {
            key: event
            for key, event in self._problems.items()
            if event["problem"] in STATION_PROBLEMS or event.get("frequency_hz") != frequency_hz
        }

    def close(self) -> None:
        """Tell the servers that the station has stopped, and deliver the last events."""
        if self._snapshot is not None:
            for client in self._clients:
                client.submit_snapshot(replace(self._snapshot, stopped=True, spectra=[]))
        self._resources.close()

    def _track_event(self, event: dict[str, Any]) -> None:
        self.has_unsent_change = True
        if event["event"] == "end":
            self.open_events.pop(event["id"], None)
            self._ended_jamming_count += bool(event.get("jamming"))
        elif event["event"] in SIGNAL_EVENTS:
            self.open_events[event["id"]] = event
        elif event["event"] == "health":
            key = _identify_problem(event)
            if event.get("over"):
                self._problems.pop(key, None)
            elif event["problem"] not in MOMENTARY_PROBLEMS:
                self._problems[key] = event


def _identify_problem(event: Mapping[str, Any]) -> tuple[Any, ...]:
    """Return a value that the `health` events at a problem's start and end share."""
    problem = event["problem"]
    if problem in STATION_PROBLEMS:
        output_name = event["detail"].partition(": ")[0] if problem == "output" else None
        return problem, output_name
    # Only a radio's own reports of clipping are separate for each channel.
    return problem, event.get("frequency_hz"), problem == "clipping" and event.get("channel")
