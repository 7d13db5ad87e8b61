import numpy as np
import pytest

from jamdetect.measurement.measurer import FrameMeasurer
from jamdetect.recovery.delay_estimation import estimate_residual_offsets, estimate_sample_offsets
from jamdetect.recovery.gain_estimation import estimate_channel_gains, is_clipped_traffic
from jamdetect.settings import Settings
from jamdetect.simulate import Jammer, faults
from jamdetect.training.reference import ReferenceModel
from support.scenes import FRAME_LENGTH, NOISE_AMPLITUDE, get_profile, make_receiver, make_samples


@pytest.fixture
def emitter_model():
    return ReferenceModel.load_profile(get_profile(4), make_receiver(4), Settings()).emitter_model


def split_into_frames(samples):
    return np.stack(np.split(samples[:, : 64 * FRAME_LENGTH], 64, axis=1))


def measure_frames(samples):
    return (
        FrameMeasurer(4, FRAME_LENGTH)
        .measure_frames(split_into_frames(samples.astype(np.complex64)), 0)
        .measured
    )


def test_estimated_gains_invert_applied_gains(emitter_model):
    applied = np.array([1.3, 0.7j, -1, 0.8 + 0.8j])
    estimate = estimate_channel_gains(
        emitter_model, measure_frames(make_samples(4, 0.1) * applied[:, None])
    )
    assert estimate.is_explained
    assert estimate.has_phase_change
    np.testing.assert_allclose(estimate.gains * applied, 1, atol=0.06)


def test_no_gains_explain_a_jammer(emitter_model):
    estimate = estimate_channel_gains(
        emitter_model, measure_frames(make_samples(4, 0.1, Jammer("noise", 0)))
    )
    assert not estimate.is_explained
    np.testing.assert_allclose(estimate.level_changes_db, 0, atol=0.1)


@pytest.mark.parametrize(("channel", "lag"), [(0, 20), (1, -9), (3, 60)])
def test_sample_offset_is_estimated_exactly(emitter_model, channel, lag):
    samples = make_samples(4, 0.1).copy()
    samples[channel] = np.roll(samples[channel], lag)
    lags = estimate_sample_offsets(
        emitter_model, split_into_frames(samples), has_unknown_phases=False
    )
    assert lags.tolist() == [lag * (index == channel) for index in range(4)]


def test_small_residual_offset_is_estimated(emitter_model):
    samples = make_samples(4, 0.1).copy()
    assert not estimate_residual_offsets(emitter_model, split_into_frames(samples), 2).any()
    samples[2] = np.roll(samples[2], 2)
    assert estimate_residual_offsets(emitter_model, split_into_frames(samples), 2).tolist() == [
        0,
        0,
        2,
        0,
    ]


def test_clipped_traffic_is_distinguished_from_clipped_pulses(emitter_model):
    assert is_clipped_traffic(
        emitter_model, measure_frames(faults.clip_samples(make_samples(4, 0.1), NOISE_AMPLITUDE))
    )
    pulses = make_samples(4, 0.1, Jammer("pulsed", 30, period_seconds=0.01))
    assert not is_clipped_traffic(
        emitter_model, measure_frames(faults.clip_samples(pulses, NOISE_AMPLITUDE))
    )
