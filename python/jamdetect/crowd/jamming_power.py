"""The power of noise and jamming in a round, from its floor and a monitor's events."""

import math
from collections import deque
from collections.abc import Iterable

from jamdetect.crowd.floor_estimator import FloorEstimate
from jamdetect.events import Description, End, Event

# Time without a jammer whose lowest floor is the reference of a JNR. It exceeds the delay of a
# monitor's decision, during which the floor may already hold the jammer.
REFERENCE_SECONDS = 4.0
# Upper bound on the time for which an event stays open after its jammer has stopped.
MAX_HANG_SECONDS = 1.0
# Noise over this fraction of the band counts only in rounds with pulses of MIN_PULSE_RATIO.
# Continuous noise is in the floor, where the fuser can tell it from a drift common to the crowd.
MIN_WIDEBAND_FRACTION, MIN_PULSE_RATIO = 0.7, 2.0


class JammingPowerTracker:
    """Adds to each round's floor the power of the strongest jammer that the floor does not hold."""

    def __init__(self, rate_hz: float, period_seconds: float) -> None:
        self._rate_hz = rate_hz
        self._hang_round_count = math.ceil(MAX_HANG_SECONDS / period_seconds)
        # The latest description of each jammer that transmitted in this round, by its id.
        self._jammers: dict[int, Description] = {}
        reference_count = math.ceil(REFERENCE_SECONDS / period_seconds) + 1
        self._reference_powers: deque[float] = deque(maxlen=reference_count)
        self._rounds_since_jam_in_floor = math.inf
        # The event whose jammer the floor held last. Traffic can prolong that event after the
        # floor has fallen, so it then counts only in rounds with pulses.
        self._floor_jammer_id: int | None = None

    def add_reference(self, floor_dbfs: float) -> None:
        """Add a floor without a jammer, for a run that may begin under one."""
        self._reference_powers.append(10 ** (floor_dbfs / 10))

    def add_events(self, events: Iterable[Event], round_start_sample: int) -> None:
        for event in events:
            if isinstance(event, Description):
                self._jammers[event.id] = event
                has_ended_earlier = isinstance(event, End) and event.sample <= round_start_sample
                if has_ended_earlier or not event.jamming or event.jnr_db is None:
                    del self._jammers[event.id]

    def close_round(self, floor: FloorEstimate | None) -> float | None:
        """Return the round's mean square while its jammer transmits; None without a `floor`."""
        jammers = list(self._jammers.values())
        self._jammers = {jammer.id: jammer for jammer in jammers if not isinstance(jammer, End)}
        self._rounds_since_jam_in_floor += 1
        if floor is None:
            return None
        if not jammers:
            self._reference_powers.append(floor.power)
            return floor.power
        reference_power = min([floor.power, *self._reference_powers])
        if floor.power >= reference_power * (1 + _compute_max_jnr(jammers) / 2):
            self._rounds_since_jam_in_floor = 0
            self._floor_jammer_id = max(jammers, key=lambda jammer: jammer.jnr_db or 0).id
        # The floor shows the end of a jammer that it holds, sooner than the event does.
        if self._rounds_since_jam_in_floor <= self._hang_round_count:
            return floor.power
        if floor.peak_ratio < MIN_PULSE_RATIO:
            jammers = [jammer for jammer in jammers if not self._needs_pulses(jammer)]
        return max(floor.power, reference_power * (1 + _compute_max_jnr(jammers)))

    def _needs_pulses(self, jammer: Description) -> bool:
        if jammer.id == self._floor_jammer_id:
            return True
        bandwidth_hz = (jammer.high_hz or 0) - (jammer.low_hz or 0)
        return jammer.kind == "noise" and bandwidth_hz > MIN_WIDEBAND_FRACTION * self._rate_hz


def _compute_max_jnr(jammers: list[Description]) -> float:
    """Return the highest JNR as a ratio, or 0 without jammers."""
    return max((10 ** ((jammer.jnr_db or 0) / 10) for jammer in jammers), default=0)
