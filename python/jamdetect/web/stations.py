"""What a server knows of a station's present state."""

import math
import time
from collections import deque
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from jamdetect.history.queries import JsonObject
from jamdetect.reporting.protocol import Snapshot, Spectrum
from jamdetect.transport.utc import format_utc

# Rows kept for each station: a minute or more.
MAX_SPECTRUM_COUNT = 1200
# The snapshot's fields that stay true when its station is silent.
_LASTING_FIELDS = ("role", "run", "position", "antennas", "has_clips", "stopped")


@dataclass
class LiveStation:
    """Written by the hub's thread, and read by any.

    Attributes:
        route: The connection of its last snapshot.
        last_seen: The Unix time at which that arrived.
        spectra: The waterfall's rows, each with a sequence number that counts from 1.
    """

    name: str
    snapshot: Snapshot | None = None
    route: bytes = b""
    last_seen: float | None = None
    spectra: deque[tuple[int, Spectrum]] = field(
        default_factory=lambda: deque(maxlen=MAX_SPECTRUM_COUNT)
    )
    _silence_time: float = -math.inf

    def add_snapshot(self, snapshot: Snapshot, route: bytes) -> None:
        first_sequence = self.spectra[-1][0] + 1 if self.spectra else 1
        self.spectra.extend(enumerate(snapshot.spectra, first_sequence))
        self.snapshot, self.route = replace(snapshot, spectra=[]), route
        self.last_seen = time.time()
        self._silence_time = time.monotonic() + snapshot.timeout_seconds * (not snapshot.stopped)

    def get_live_snapshot(self) -> Snapshot | None:
        """Return the last snapshot, or None if the station is silent."""
        return self.snapshot if time.monotonic() < self._silence_time else None

    def serialize_state(self) -> JsonObject:
        """Return the station for the API. A silent one has no measurements."""
        snapshot = self.get_live_snapshot()
        state = {"station": self.name, "state": "silent", "role": "monitor"}
        state |= {name: [] for name in ("bands", "open_events", "problems")}  # type: ignore[misc]
        if self.last_seen is not None:
            state["last_seen"] = format_utc(self.last_seen)
        if snapshot is None:
            fields = msgspec.to_builtins(self.snapshot) or {}
            return state | {name: fields[name] for name in _LASTING_FIELDS if name in fields}
        fields = msgspec.to_builtins(snapshot)
        del fields["type"]
        for timed_fields in (fields, *fields.get("bands", ())):
            if "time" in timed_fields:
                timed_fields["time"] = format_utc(timed_fields["time"])
        return state | fields
