import numpy as np
import pytest

from gnuradio.jamdetect.sources.arrival_clock import ArrivalClock

RATE_HZ, TRANSFER_SAMPLES = 1e6, 50_000
SAMPLE_COUNTS = np.arange(1, 400) * TRANSFER_SAMPLES
STREAM_SECONDS = SAMPLE_COUNTS / RATE_HZ


def find_losses(arrival_times):
    clock = ArrivalClock(RATE_HZ, TRANSFER_SAMPLES)
    jitter_seconds = np.random.default_rng(1).exponential(0.02, len(arrival_times))
    times = np.maximum.accumulate(arrival_times + jitter_seconds)
    return list(filter(None, map(clock.record_arrival, SAMPLE_COUNTS, times)))


@pytest.mark.parametrize("lost_seconds", [0.15, 0.4, 3.0])
def test_permanent_lag_is_one_loss(lost_seconds):
    losses = find_losses(STREAM_SECONDS + lost_seconds * (STREAM_SECONDS > 5))
    assert losses == [pytest.approx(lost_seconds * RATE_HZ, abs=0.01 * RATE_HZ)]


def test_backlog_that_drains_is_no_loss():
    # A stall of 2 s, then reads at 1.25 times the sample rate.
    backlog_seconds = np.clip(2 - 0.2 * (STREAM_SECONDS - 5), 0, 2) * (STREAM_SECONDS > 5)
    assert find_losses(STREAM_SECONDS + backlog_seconds) == []


@pytest.mark.parametrize("rate_error", [-0.01, 0.01])
def test_clock_drift_is_no_loss(rate_error):
    assert find_losses(STREAM_SECONDS * (1 + rate_error)) == []
