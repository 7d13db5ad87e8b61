import numpy as np
import pytest

from jamdetect.live.lag import LagMonitor


def run_lag_monitor(stream_seconds, times):
    monitor = LagMonitor()
    events = [
        h
        for duration, now in zip(stream_seconds, times, strict=True)
        for h in monitor.update_lag(0, duration, now)
    ]
    return [health.over for health in events], monitor.missed_seconds


def test_bursts_and_a_slow_crystal_are_not_losses():
    times = np.arange(0, 20_000, 0.5)
    assert run_lag_monitor(np.floor(times / 2) * 2 * (1 - 100e-6), times) == ([], 0)


def test_unreported_loss_of_5_percent_gives_one_event_until_recovery():
    times = np.arange(0, 300, 0.1)
    over_flags, missed_seconds = run_lag_monitor(times - 0.05 * np.minimum(times, 200), times)
    assert over_flags == [False, True]
    assert missed_seconds == pytest.approx(10, abs=1)
