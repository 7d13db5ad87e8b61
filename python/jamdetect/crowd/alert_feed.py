"""A fuser's events and heartbeat, in the form that the alert outputs take from a monitor."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from jamdetect.crowd.events import CrowdEvent, Health, Verdict
from jamdetect.crowd.service import FusionService

STATUS_INTERVAL_SECONDS = 5.0


class AlertFeed:
    """Passes events to `write`, and a `status` periodically and whenever the state changes."""

    def __init__(
        self, service: FusionService, station: str, write: Callable[[Mapping[str, Any]], None]
    ) -> None:
        self._service, self._station, self._write = service, station, write
        self._state_name: str | None = None
        self._next_status_time = -math.inf

    def send_verdict(self, verdict: Verdict) -> None:
        """Send a `status` if one is due. Call it before `send_event` for that round's events."""
        event_state = self._service.event_state
        jam = event_state.open_jam
        # Verdicts flicker, so the state follows the debounced events.
        if jam is not None:
            state_name = "jammed"
        elif event_state.problem is not None:
            state_name = "unknown"
        elif verdict.state == "unknown":
            state_name = self._state_name or "unknown"
        else:
            state_name = "training" if verdict.training else "clear"
        now = time.monotonic()
        if state_name == self._state_name and now < self._next_status_time:
            return
        self._state_name, self._next_status_time = state_name, now + STATUS_INTERVAL_SECONDS
        status = {
            "event": "status",
            "round": verdict.round,
            "time": verdict.as_dict().get("time"),
            "state": state_name,
            "floor_db": self._service.fuser.compute_median_floor_db(),
            "sensors": verdict.sensors,
            "distrusted_count": len(verdict.distrusted),
            **(vars(jam.position) if jam and jam.position else {}),
            "station": self._station,
        }
        self._write({name: value for name, value in status.items() if value is not None})

    def send_event(self, event: CrowdEvent) -> None:
        fields = {"detail": event.message} if isinstance(event, Health) else {"jamming": True}
        self._write({**event.as_dict(), **fields, "station": self._station})
