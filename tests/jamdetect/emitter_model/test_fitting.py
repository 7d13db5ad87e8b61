import numpy as np
import pytest

from jamdetect.emitter_model.fitting import fit_signatures
from jamdetect.emitter_model.noise import estimate_noise_covariance
from support.wishart import (
    FRAME_LENGTH,
    SNAPSHOT_COUNT,
    draw_bursty_powers,
    draw_frames,
    make_signatures,
)


def normalize_signatures(covariances):
    flat = covariances.reshape(len(covariances), -1)
    return flat / np.linalg.norm(flat, axis=1, keepdims=True)


@pytest.mark.parametrize(("antenna_count", "emitter_count"), [(2, 3), (4, 0), (4, 6), (8, 4)])
def test_each_emitter_gets_one_matching_signature(antenna_count, emitter_count):
    rng = np.random.default_rng(antenna_count + emitter_count)
    truth = make_signatures(rng, antenna_count, powers=10 ** rng.uniform(1, 2.5, emitter_count))
    frames = draw_frames(rng, truth, draw_bursty_powers(rng, 600, emitter_count))
    fitted = fit_signatures(
        frames, estimate_noise_covariance(frames.covariances, SNAPSHOT_COUNT), FRAME_LENGTH
    )
    assert len(fitted.covariances) == len(truth.covariances)
    similarity = (
        normalize_signatures(truth.covariances) @ normalize_signatures(fitted.covariances).conj().T
    ).real
    assert similarity.max(1).min() > 0.995


def test_noise_covariance_is_estimated_under_dense_traffic():
    rng = np.random.default_rng(1)
    truth = make_signatures(rng, 4, powers=[100] * 5)
    frames = draw_frames(rng, truth, draw_bursty_powers(rng, 600, 5))
    np.testing.assert_allclose(
        estimate_noise_covariance(frames.covariances, SNAPSHOT_COUNT),
        truth.covariances[0],
        atol=0.08,
    )
