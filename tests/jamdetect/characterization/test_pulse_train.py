import numpy as np
import pytest

from jamdetect.characterization.beam import Beam
from jamdetect.characterization.pulse_train import find_pulse_train

FRAME_LENGTH, FRAME_COUNT, RATE_HZ = 1024, 48, 1e6
SAMPLE_INDICES = np.arange(FRAME_LENGTH * FRAME_COUNT)


def find_pulses(power, frames=range(FRAME_COUNT)):
    """Search `frames` of unit noise plus a Gaussian signal with per-sample `power`."""
    noise = np.random.default_rng(1).normal(0, 0.5**0.5, 2 * len(SAMPLE_INDICES)).view(complex)
    samples = (noise * np.sqrt(1 + power)).astype(np.complex64).reshape(FRAME_COUNT, FRAME_LENGTH)
    indices = np.array(frames)
    beam = Beam(samples[indices], indices, indices >= 0, np.ones(128), FRAME_LENGTH, RATE_HZ)
    return find_pulse_train(beam.baseband)


@pytest.mark.parametrize("power", [2, 100])
@pytest.mark.parametrize(("period", "duty"), [(2000, 0.1), (333.3, 0.25), (5000, 0.5)])
def test_pulse_train_yields_period_and_power(period, duty, power):
    train = find_pulses(power * (SAMPLE_INDICES % period < duty * period))
    assert train.period_seconds == pytest.approx(period / RATE_HZ, rel=0.02)
    assert train.power == pytest.approx(power, rel=0.25)


def test_pulse_train_is_detected_across_missing_frames():
    frames = [frame for frame in range(FRAME_COUNT) if frame % 7 > 2]
    train = find_pulses(10 * (SAMPLE_INDICES % 1500 < 300), frames)
    assert train.period_seconds == pytest.approx(0.0015, rel=0.02)
    assert train.power == pytest.approx(10, rel=0.2)


def test_continuous_noise_has_no_pulses():
    assert find_pulses(10) is None


def test_signal_between_pulses_is_measured():
    train = find_pulses(10 + 40 * (SAMPLE_INDICES % 1000 < 250))
    assert train.gap_power == pytest.approx(10, rel=0.2)


def test_random_pulses_have_no_period():
    train = find_pulses(10 * (np.random.default_rng(2).random(192) < 0.25).repeat(256))
    assert train.period_seconds is None
