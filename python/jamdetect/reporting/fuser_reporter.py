"""A fuser's output to web servers."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.crowd.alert_feed import AlertFeed
from jamdetect.crowd.events import CrowdEvent, Verdict
from jamdetect.crowd.sensor_table import ABSENCE_TIMEOUT_ROUNDS, SensorTable
from jamdetect.crowd.service import FusionService
from jamdetect.events import State
from jamdetect.history.records import Position
from jamdetect.reporting.client import Destination
from jamdetect.reporting.protocol import DEFAULT_TIMEOUT_SECONDS, MAX_SENSOR_COUNT, Sensor
from jamdetect.reporting.reporter import Reporter
from jamdetect.transport.utc import format_utc

MIN_SNAPSHOT_SECONDS = 0.4
# A listening fuser gives no verdict for this many rounds when all of its sensors stop.
MAX_PAUSE_ROUNDS = 5
_MONITOR_STATES: dict[str, State] = {
    "training": "training",
    "clear": "clean",
    "jammed": "jammed",
    "unknown": "blind",
}


class FuserReporter(Reporter):
    """Takes each round's verdict, and then its events."""

    def __init__(
        self,
        station: str,
        destinations: Sequence[Destination],
        output_errors: OutputErrorTracker,
        service: FusionService,
        period_seconds: float,
    ) -> None:
        super().__init__(station, destinations, output_errors)
        self.run = format_utc(time.time())
        self._service, self._feed = service, AlertFeed(service, station, self.write)
        self._timeout_seconds = DEFAULT_TIMEOUT_SECONDS + MAX_PAUSE_ROUNDS * period_seconds
        self._state: State = "training"
        self._verdict: dict[str, Any] | None = None
        self._snapshot_time = -math.inf

    def write(self, event: Mapping[str, Any]) -> None:
        if event["event"] == "status":
            self._state = _MONITOR_STATES[event["state"]]
        # The server has a killed run's jam under that run, and ends it itself.
        if not event.get("interrupted"):
            super().write({**event, **_describe_band(self._service.fuser.sensor_table)})

    def send_verdict(self, verdict: Verdict) -> None:
        self._feed.send_verdict(verdict)
        self._verdict = verdict.as_dict()
        del self._verdict["distrusted"]
        if time.monotonic() >= self._snapshot_time + MIN_SNAPSHOT_SECONDS:
            self._send_state()

    def send_event(self, event: CrowdEvent) -> None:
        self._feed.send_event(event)
        self._send_state()

    def _send_state(self) -> None:
        self._snapshot_time = time.monotonic()
        self.send_snapshot(
            role="fuser",
            state=self._state,
            timeout_seconds=self._timeout_seconds,
            verdict=self._verdict,
            sensors=list_sensors(self._service.fuser.sensor_table),
        )


def _describe_band(table: SensorTable) -> dict[str, float]:
    """Return the band that most sensors receive, if they state it, as an event's fields."""
    tunings = table.sensors["tuning"]
    if not len(tunings := tunings[tunings[:, 0] > 0]):
        return {}
    frequency_hz, bandwidth_hz, _ = np.median(tunings, axis=0).tolist()
    return {"frequency_hz": frequency_hz, "low_hz": -bandwidth_hz / 2, "high_hz": bandwidth_hz / 2}


def list_sensors(table: SensorTable) -> list[Sensor]:
    """Return the sensors that are not absent. Of too many, the trusted ones are left out first."""
    missed_counts, is_distrusted = table.sensors["missed_round_count"], table.sensors["distrusted"]
    rows = np.flatnonzero(missed_counts < ABSENCE_TIMEOUT_ROUNDS)
    order = np.argsort(~is_distrusted[rows] & (missed_counts[rows] == 0), kind="stable")
    return [
        Sensor(
            name=table.names[row],
            state="distrusted"
            if is_distrusted[row]
            else "missing"
            if missed_counts[row]
            else "trusted",
            position=_make_position(table, *table.sensors["position_m"][row].tolist()),
        )
        for row in rows[order[:MAX_SENSOR_COUNT]].tolist()
    ]


def _make_position(table: SensorTable, x_m: float, y_m: float) -> Position | None:
    if math.isnan(x_m):
        return None
    lat, lon = table.convert_to_degrees(x_m, y_m)
    return Position(x_m=x_m, y_m=y_m) if lat is None else Position(lat=lat, lon=lon)
