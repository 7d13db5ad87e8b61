"""Comparison of a radio's sample count with the wall clock."""

import math

# The minimum lag in a window is used, so delivery in bursts does not count as lag.
MIN_WINDOW_SECONDS = 0.5
# Maximum difference between the lags of consecutive windows of a stream that flows at its rate.
MAX_JITTER_SECONDS = 0.02
MIN_LOSS_SECONDS = 0.1


class ArrivalClock:
    """Tracks the lag, which is the arrival time of a sample minus its time in the stream.

    Late samples raise the lag until the backlog is read. Lost samples raise it permanently.
    """

    def __init__(self, rate_hz: float, transfer_samples: int) -> None:
        self._rate_hz = rate_hz
        self._window_seconds = max(MIN_WINDOW_SECONDS, 2 * transfer_samples / rate_hz)
        self.reset()

    def reset(self) -> None:
        """Discard the history, after a loss that has been reported otherwise."""
        self._window_start: float | None = None
        self._min_lag = self._previous_min_lag = self._baseline_lag = math.inf

    def record_arrival(self, sample_count: int, now: float) -> int:
        """Record the total `sample_count` at time `now`; return the size of a newly found loss."""
        self._min_lag = min(self._min_lag, now - sample_count / self._rate_hz)
        if self._window_start is None:
            self._window_start = now
        if now - self._window_start < self._window_seconds:
            return 0
        lag, previous_lag = self._min_lag, self._previous_min_lag
        self._window_start, self._min_lag, self._previous_min_lag = now, math.inf, lag
        self._baseline_lag = min(self._baseline_lag, lag)
        if abs(lag - previous_lag) > MAX_JITTER_SECONDS:
            return 0
        steady_lag = min(lag, previous_lag)
        lost_seconds, self._baseline_lag = steady_lag - self._baseline_lag, steady_lag
        return round(lost_seconds * self._rate_hz) if lost_seconds >= MIN_LOSS_SECONDS else 0

    def estimate_sample_index(self, now: float) -> int:
        """Return the index of the sample that arrives at time `now` if there is no backlog."""
        lag = min(self._min_lag, self._previous_min_lag, self._baseline_lag)
        return 0 if lag == math.inf else round((now - lag) * self._rate_hz)
