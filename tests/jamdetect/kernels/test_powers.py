import numpy as np
import pytest

from jamdetect.emitter_model.signatures import NormalizedFrames
from support.wishart import draw_bursty_powers, draw_frames, make_signatures


@pytest.mark.parametrize("antenna_count", [1, 2, 4, 8])
def test_powers_equal_weighted_least_squares_over_active_emitters(antenna_count):
    rng = np.random.default_rng(antenna_count)
    model, truth = make_signatures(rng, antenna_count), draw_bursty_powers(rng, 40, 3)
    frames = draw_frames(rng, model, truth)
    powers, _ = model.fit_powers(frames, iteration_count=5)
    for frame, estimated in zip(frames.covariances, powers, strict=True):
        if estimated[0] or not (active_indices := np.flatnonzero(estimated)).size:
            continue
        weight = np.linalg.inv(
            model.loaded_covariances[0]
            + np.tensordot(estimated[active_indices], model.loaded_covariances[active_indices], 1)
        )
        weighted_covariances, weighted_residual = (
            weight @ model.covariances[active_indices],
            weight @ (frame - model.covariances[0]),
        )
        normal = np.einsum("kbij,lbji->kl", weighted_covariances, weighted_covariances).real
        expected = np.linalg.solve(
            normal, np.einsum("kbij,bji->k", weighted_covariances, weighted_residual).real
        )
        np.testing.assert_allclose(estimated[active_indices], expected, rtol=0.01, atol=1e-3)
    assert np.mean((powers > 0) == (truth > 0)) > 0.95


def test_inactive_emitters_get_zero_power():
    rng = np.random.default_rng(1)
    model = make_signatures(rng, 4)
    powers, _ = model.fit_powers(draw_frames(rng, model, np.zeros((300, 4), np.float32)))
    assert np.count_nonzero(powers) <= 3


def test_common_gain_is_fitted_as_floor_offset():
    rng = np.random.default_rng(2)
    model = make_signatures(rng, 4)
    frames = draw_frames(rng, model, draw_bursty_powers(rng, 50, 3))
    _, floor_offsets = model.fit_powers(
        NormalizedFrames(frames.covariances * np.float32(1.2), frames.power_ranges)
    )
    assert np.median(floor_offsets) == pytest.approx(0.2, abs=0.02)


@pytest.mark.parametrize(("power_range", "is_traffic"), [(0.0, False), (8.0, True)])
def test_weak_emitter_on_one_antenna_requires_large_power_range(power_range, is_traffic):
    rng = np.random.default_rng(3)
    model = make_signatures(rng, 1, powers=[100])
    frames = draw_frames(rng, model, np.float32([[0, 0.01]]))
    powers, _ = model.fit_powers(NormalizedFrames(frames.covariances, np.array([power_range])))
    assert (powers[0, 1] > 0) == is_traffic
