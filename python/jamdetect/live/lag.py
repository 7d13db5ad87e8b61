"""Detection of sample loss that the driver does not report."""

import math

from jamdetect.events import Health

# The minimum lag over a window is used, so delivery in bursts does not count as lag.
WINDOW_SECONDS = 2.5
MAX_LAG_INCREASE_SECONDS = 0.5
# Tolerated relative rate error, far above that between two crystal oscillators.
MAX_CLOCK_RATE_ERROR = 1e-3
RECOVERY_SECONDS = 60.0


class LagMonitor:
    """Compares the duration of a source's stream with the elapsed time."""

    def __init__(self) -> None:
        self.missed_seconds = 0.0
        self._window_start: float | None = None
        self._min_lag = self._baseline_lag = math.inf
        self._slow_at: float | None = None

    def update_lag(self, sample_index: int, stream_seconds: float, now: float) -> list[Health]:
        """`stream_seconds` covers the samples received and those known to be lost."""
        self._min_lag = min(self._min_lag, now - stream_seconds)
        if self._window_start is None:
            self._window_start = now
        if (elapsed := now - self._window_start) < WINDOW_SECONDS:
            return []
        lag, self._min_lag, self._window_start = self._min_lag, math.inf, now
        self._baseline_lag = min(lag, self._baseline_lag + MAX_CLOCK_RATE_ERROR * elapsed)
        if (lag_increase := lag - self._baseline_lag) > MAX_LAG_INCREASE_SECONDS:
            self.missed_seconds += lag_increase
            was_slow, self._slow_at, self._baseline_lag = self._slow_at is not None, now, lag
            detail = (
                f"{lag_increase:.1f} s of samples are late or lost: the computer is too slow, "
                "or the source's rate is lower than stated"
            )
            return [] if was_slow else [Health("slow", sample_index, detail)]
        if self._slow_at is not None and now - self._slow_at >= RECOVERY_SECONDS:
            self._slow_at = None
            return [Health("slow", sample_index, "samples arrive in time again", over=True)]
        return []
