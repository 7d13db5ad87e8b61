import numpy as np
import pytest

from jamdetect.detectors import make_detector
from jamdetect.detectors.adaptive_whitener import MAX_ATTENUATION, AdaptiveWhitener
from jamdetect.detectors.base import compute_alarm_threshold
from jamdetect.measurement.frames import ADAPT_FRAMES
from jamdetect.measurement.measurer import FrameMeasurer
from jamdetect.training.adaptation import AdaptationBuffer
from support.scenes import FRAME_LENGTH, make_receiver

DETECTORS = [("direction", 4), ("jsts", 4), ("jsts", 1)]
TRAINING_FRAMES = 512


def make_noise(rng, *shape):
    """Return complex noise of unit power."""
    parts = rng.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)
    return parts.view(np.complex64)[..., 0]


def find_alarms(name, samples):
    """Train on the first of `samples` (frames, antennas, time). Return the others' alarm mask."""
    antennas = samples.shape[1]
    detector = make_detector(name, make_receiver(antennas), {})
    frames = FrameMeasurer(antennas, FRAME_LENGTH).measure_frames(samples, 0)
    training, features = np.split(detector.features(frames), [TRAINING_FRAMES])
    threshold = compute_alarm_threshold(detector, detector.learn(training), 1)
    buffer, scores = AdaptationBuffer(), []
    for batch in np.split(features, len(features) // ADAPT_FRAMES):
        scores.append(detector.score(batch, threshold) / threshold)
        buffer.append(batch, scores[-1])
        detector.adapt(*buffer.pop_frames())
    return np.concatenate(scores) > 1


def make_ramp(frame_count, start_db, stop_db):
    """Return amplitudes (frames, 1, 1) that stay at `start_db` in training and then rise."""
    levels_db = np.interp(
        np.arange(frame_count), [TRAINING_FRAMES, frame_count], [start_db, stop_db]
    )
    return (10 ** (levels_db / 20)).astype(np.float32)[:, None, None]


@pytest.mark.parametrize(("name", "antennas"), DETECTORS)
def test_slow_drift_of_5_db_raises_no_alarm(name, antennas):
    for seed in range(2):
        noise = make_noise(np.random.default_rng(seed), 6144, antennas, FRAME_LENGTH)
        assert find_alarms(name, noise * make_ramp(6144, 0, 5)).mean() < 1e-3


@pytest.mark.parametrize(("name", "antennas"), DETECTORS)
def test_slowly_rising_jammer_is_detected_by_10_db(name, antennas):
    rng = np.random.default_rng(1)
    jammer = make_noise(rng, 6144, 1, FRAME_LENGTH) * make_ramp(6144, -20, 10)
    alarm_mask = find_alarms(name, make_noise(rng, 6144, antennas, FRAME_LENGTH) + jammer)
    assert alarm_mask[-100:].mean() > 0.9


@pytest.mark.parametrize(("name", "antennas"), [*DETECTORS, ("map", 1), ("map", 4)])
@pytest.mark.parametrize("transient_db", [-15, 20])
def test_startup_transient_causes_no_alarm_and_hides_no_jammer(name, antennas, transient_db):
    rng = np.random.default_rng(1)
    samples = make_noise(rng, 768, antennas, FRAME_LENGTH)
    samples[:20] *= 10 ** (transient_db / 20)
    samples[-8:] += 3 * make_noise(rng, 8, antennas, FRAME_LENGTH)
    assert np.flatnonzero(find_alarms(name, samples)).tolist() == list(range(248, 256))


@pytest.mark.parametrize("is_diagonal", [False, True])
def test_attenuation_is_bounded_and_ignores_alarmed_frames(is_diagonal):
    whitener = AdaptiveWhitener(np.eye(3, dtype=np.complex64), is_diagonal)
    frames = make_noise(np.random.default_rng(1), 128, 64, 3) * np.float32([100, 0.1, 0.1])
    assert not whitener.adapt(frames, np.ones(128, bool), FRAME_LENGTH)
    assert whitener.adapt(frames, np.zeros(128, bool), FRAME_LENGTH)
    gains = np.linalg.svd(whitener.matrix, compute_uv=False)
    assert gains**2 == pytest.approx([1, 1, 1 / MAX_ATTENUATION], rel=1e-4)
