"""The energy and floor baselines, and a user's own detector."""

import numpy as np
import pytest
from scipy import stats

import jamdetect
from jamdetect.detectors import make_detector
from jamdetect.errors import InputError
from jamdetect.measurement.measurer import FrameMeasurer
from jamdetect.monitor import Monitor
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from support.recording_files import RATE_HZ, make_jammed_samples, make_noise

FRAME = 4096
CUSTOM_DETECTOR_SOURCE = """
import numpy as np
from jamdetect.detectors.base import Detector

class Peak(Detector):
    def features(self, frames): return np.abs(frames.samples).max((1, 2))
    def learn(self, features): return features
    def score(self, features, threshold): return features
    def state(self): return {}
    def restore(self, state): pass
"""


def compute_scores(name, samples):
    detector = make_detector(name, Receiver(2, 4e6), {})
    detector.restore({})
    batches = FrameMeasurer(2, FRAME).iter_frames(samples)
    return np.concatenate([detector.score(detector.features(each), 99.0) for each in batches])


@pytest.fixture
def bursts():
    levels = np.random.default_rng(1).uniform(1, 5, 60).repeat(FRAME)
    return (make_noise(2, 60 * FRAME) * levels + 0.5).astype(np.complex64)


def test_energy_is_the_power_per_antenna_without_dc(bursts):
    expected = bursts.reshape(2, -1, FRAME).var(2).mean(0)
    np.testing.assert_allclose(compute_scores("energy", bursts), expected, rtol=0.03)


def test_floor_is_the_weakest_quarter_of_the_last_18_frames(bursts):
    quarters = 10 * np.log10(bursts.reshape(2, -1, 4, FRAME // 4).var(3).mean(0))
    expected = [quarters[max(frame - 17, 0) : frame + 1].min() for frame in range(60)]
    np.testing.assert_allclose(compute_scores("floor", bursts), expected, atol=0.25)


@pytest.mark.parametrize("name", ["energy", "floor", "own_detector:Peak"])
def test_any_detector_gets_described_events_and_a_profile(name, tmp_path, monkeypatch):
    (tmp_path / "own_detector.py").write_text(CUSTOM_DETECTOR_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    clean, later = np.split(make_jammed_samples(), [RATE_HZ], axis=1)
    profile = jamdetect.learn(clean, rate_hz=RATE_HZ, detector=name)
    [end] = jamdetect.detect(later, rate_hz=RATE_HZ, profile=profile).ends
    assert (end.kind, end.jamming) == ("noise", True)
    assert end.jnr_db == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("power", "choose map"), ("nowhere:Thing", "cannot load"), ("json:JSONDecoder", "subclass")],
)
def test_what_is_not_a_detector_is_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        make_detector(name, Receiver(1, RATE_HZ), {})


@pytest.mark.parametrize("name", ["energy", "floor"])
def test_jammer_on_the_last_antennas_of_a_large_array_is_detected(name):
    samples = make_noise(17, RATE_HZ // 4)
    samples[8:, RATE_HZ * 3 // 20 :] += make_noise(1, RATE_HZ // 10, 1, 0.15)
    result = jamdetect.detect(samples, rate_hz=RATE_HZ, train_seconds=0.1, detector=name)
    assert result.verdict == "jammed"


def test_empirical_threshold_is_exceeded_with_the_design_probability():
    frame_count, probability, batches = 4000, 0.05, []
    frame_seconds = 256 / RATE_HZ
    settings = Settings(
        "energy",
        train_seconds=frame_count * frame_seconds,
        false_alarms_per_hour=probability * 3600 / frame_seconds,
    )
    monitor = Monitor(Receiver(1, RATE_HZ), settings, on_trace=batches.append)
    monitor.feed(make_noise(1, 2 * frame_count * 256))
    exceedance_count = sum(np.count_nonzero(batch.scores > 1) for batch in batches)
    # The exceedances of an order statistic of the training follow a beta-binomial distribution.
    rank = round(probability * frame_count)
    lower, upper = stats.betabinom.interval(0.999, frame_count, rank, frame_count + 1 - rank)
    assert lower <= exceedance_count <= upper
