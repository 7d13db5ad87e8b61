"""A rate limit per sensor."""

from jamdetect.crowd.reports.schema import MAX_SENSORS

# Capacity of each token bucket, in messages.
BURST_SIZE = 300


class RateLimiter:
    """A token bucket per sensor, stored as the time at which it will be full again."""

    def __init__(self, interval_seconds: float, burst_size: int = BURST_SIZE) -> None:
        self._interval_seconds = interval_seconds
        self._burst_seconds = interval_seconds * (burst_size - 1)
        self._full_at: dict[str | int, float] = {}

    def acquire_token(self, sensor: str | int, now: float) -> bool:
        """Remove one token from the bucket of `sensor`, or return False if it is empty."""
        full_at = max(self._full_at.get(sensor, now), now)
        if full_at - now > self._burst_seconds:
            return False
        if sensor in self._full_at or len(self._full_at) < MAX_SENSORS:
            self._full_at[sensor] = full_at + self._interval_seconds
        return True

    def remove_full_buckets(self, now: float) -> None:
        self._full_at = {sensor: time for sensor, time in self._full_at.items() if time > now}
