"""The retained state of a monitor or a fuser, derived from its events."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

Record = Mapping[str, Any]

# The states in which it is unknown whether the band is jammed.
UNKNOWN_STATES = frozenset({"starting", "training", "blind", "unknown", "offline"})


class StateTracker(ABC):
    """Builds states that all have the same fields, with None where a value is unknown.

    `status_seconds` is the interval between the `status` events of a healthy source.
    """

    model_name: ClassVar[str]
    field_names: ClassVar[tuple[str, ...]]

    def __init__(self, status_seconds: float) -> None:
        self.status_seconds = status_seconds

    @abstractmethod
    def process_event(self, event: Record) -> Record | None:
        """Return the state after `event`, or None if that event cannot change it."""

    def make_state(self, state_name: str, values: Record) -> Record:
        jammed = None if state_name in UNKNOWN_STATES else state_name == "jammed"
        fields = {name: values.get(name) for name in ("time", *self.field_names)}
        return {"state": state_name, "jammed": jammed, **fields}


class MonitorStateTracker(StateTracker):
    """Combines the latest `status` with the strongest open jamming event."""

    model_name = "monitor"
    field_names = ("frequency_hz", "floor_dbfs", "kind", "jnr_db", "severity", "bearing_deg")

    def __init__(self, status_seconds: float) -> None:
        super().__init__(status_seconds)
        self._status: Record = {"state": "training"}
        self._jams: dict[int, Record] = {}
        # The state to which the end of jamming returns, until the next `status`.
        self._idle_state_name = "unchanged"

    def process_event(self, event: Record) -> Record | None:
        if event["event"] == "status":
            self._status = event
            if event["state"] in ("clean", "unchanged", "blind"):
                self._idle_state_name = event["state"]
        elif event["event"] == "update" and event["jamming"]:
            self._jams[event["id"]] = event
        elif event["event"] in ("update", "end") and event["id"] in self._jams:
            del self._jams[event["id"]]
            self._status = {**self._status, "state": self._idle_state_name}
        else:
            return None
        jam = max(self._jams.values(), key=lambda jam: jam.get("jnr_db", -math.inf), default={})
        values = {**self._status, **jam, "time": event.get("time")}
        return self.make_state("jammed" if jam else self._status["state"], values)


class FuserStateTracker(StateTracker):
    """Copies a fuser's `status`, which it sends at every change of its state."""

    model_name = "fuser"
    field_names = ("floor_db", "sensors", "distrusted_count", "x_m", "y_m", "lat", "lon", "error_m")

    def process_event(self, event: Record) -> Record | None:
        return self.make_state(event["state"], event) if event["event"] == "status" else None
