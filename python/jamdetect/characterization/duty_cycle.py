"""What unknown transmitters have done in the last few seconds."""

from collections import deque

from jamdetect.events import EventEstimate

WINDOW_SECONDS = 10.0
# Maximum JNR difference of two bursts with mostly overlapping bands from one transmitter.
MAX_POWER_DIFFERENCE_DB = 4.0
MAX_ACTIVITY_COUNT = 2000
MAX_KEYED_CARRIER_COUNT = 100


class KeyedCarriers:
    """Remembers the transmitters that have recently keyed a carrier."""

    def __init__(self) -> None:
        self._keyed_carriers: deque[tuple[float, EventEstimate]] = deque(
            maxlen=MAX_KEYED_CARRIER_COUNT
        )

    def add_transmitter(self, now_seconds: float, estimate: EventEstimate) -> None:
        """Record a transmitter that keys a carrier, and may send it unmodulated as a preamble."""
        self._keyed_carriers.append((now_seconds, estimate))

    def is_preamble(self, now_seconds: float, tone: EventEstimate) -> bool:
        """Return whether `tone` may be the carrier of a transmitter in the last WINDOW_SECONDS."""
        window_start_seconds = now_seconds - WINDOW_SECONDS
        return any(
            time_seconds > window_start_seconds and is_same_transmitter(tone, other)
            for time_seconds, other in self._keyed_carriers
        )


def is_same_transmitter(first: EventEstimate, second: EventEstimate) -> bool:
    """Return whether two estimates may belong to the same transmitter."""
    if (
        first.jnr_db is None
        or second.jnr_db is None
        or abs(first.jnr_db - second.jnr_db) > MAX_POWER_DIFFERENCE_DB
    ):
        return False
    assert first.low_hz is not None and first.high_hz is not None  # noqa: PT018
    assert second.low_hz is not None and second.high_hz is not None  # noqa: PT018
    overlap_hz = min(first.high_hz, second.high_hz) - max(first.low_hz, second.low_hz)
    return overlap_hz >= 0.5 * min(first.high_hz - first.low_hz, second.high_hz - second.low_hz)


class ChannelOccupancy:
    """Tracks for how long unusual sources have held each channel in the last WINDOW_SECONDS."""

    def __init__(self) -> None:
        self._activity: deque[tuple[float, float, slice]] = deque(maxlen=MAX_ACTIVITY_COUNT)

    def add_activity(self, bins: slice, now_seconds: float, active_seconds: float) -> float:
        """Add a transmission in `bins` that ends at `now_seconds`; return their recent duty."""
        activity = self._activity
        while activity and activity[0][0] <= now_seconds - WINDOW_SECONDS:
            activity.popleft()
        if activity and activity[-1][2] == bins and now_seconds - activity[-1][0] < 0.1:
            start_seconds, seconds, _ = activity.pop()
            now_seconds, active_seconds = start_seconds, seconds + active_seconds
        activity.append((now_seconds, active_seconds, bins))
        overlapping = (
            seconds
            for _, seconds, other in activity
            if other.start < bins.stop and bins.start < other.stop
        )
        return min(sum(overlapping) / WINDOW_SECONDS, 1)
