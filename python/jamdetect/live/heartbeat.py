"""Periodic status: the status line, and `status` events."""

from dataclasses import dataclass, replace

from jamdetect.events import Status

SNAPSHOT_INTERVAL_SECONDS = 0.5


@dataclass(frozen=True)
class StatusSnapshot:
    """The monitor's recent status, its measured `rate_hz`, and the `status` event if one is due."""

    status: Status
    rate_hz: float | None
    event: Status | None


class Heartbeat:
    """Samples a monitor's status, and emits it as an event every `status_seconds`."""

    def __init__(self, status_seconds: float) -> None:
        self._status_seconds = status_seconds
        self._snapshot_time: float | None = None
        self._last_event: tuple[float, int] | None = None
        self._rate_hz: float | None = None
        self._peak_score: float | None = None
        self._discarded_count = 0

    def count_discarded(self, sample_count: int) -> None:
        """Include samples that were received, but not monitored, in the measured rate."""
        self._discarded_count += sample_count

    def is_due(self, now: float) -> bool:
        interval_seconds = min(SNAPSHOT_INTERVAL_SECONDS, self._status_seconds)
        return self._snapshot_time is None or now - self._snapshot_time >= interval_seconds

    def take_snapshot(self, status: Status, now: float) -> StatusSnapshot:
        self._snapshot_time, received_count = now, status.sample + self._discarded_count
        self._peak_score = max(
            (s for s in (self._peak_score, status.score) if s is not None), default=None
        )
        if self._last_event is not None:
            event_time, sample_index = self._last_event
            # Over a shorter interval, the rate of a source that delivers in bursts would fluctuate.
            if self._rate_hz is None or now - event_time >= self._status_seconds / 2:
                self._rate_hz = (received_count - sample_index) / (now - event_time)
            if now - event_time < self._status_seconds:
                return StatusSnapshot(status, self._rate_hz, None)
        event, self._peak_score = replace(status, score=self._peak_score), None
        self._last_event = now, received_count
        return StatusSnapshot(status, self._rate_hz, event)
