import numpy as np
import pytest

from jamdetect.detectors.direction import DirectionTracker
from support.snapshot_data import compute_cosine_similarity, draw_gaussian


@pytest.mark.parametrize("antenna_count", [2, 16, 128])
@pytest.mark.parametrize("snapshot_count", [1, 4])
def test_tracker_converges_to_eigh_on_stationary_input(antenna_count, snapshot_count):
    rng = np.random.default_rng(antenna_count)
    signatures = draw_gaussian(rng, 2, antenna_count) * [[2], [1]]
    observations = draw_gaussian(rng, 8000, 2) @ signatures + draw_gaussian(
        rng, 8000, antenna_count
    )
    eigenvalues, eigenvectors = np.linalg.eigh(
        observations.T @ observations.conj() / len(observations)
    )

    last_feature = DirectionTracker(antenna_count, step=0).track(
        observations.reshape(-1, snapshot_count, antenna_count)
    )[-1]

    assert compute_cosine_similarity(last_feature, eigenvectors[:, -1]) > 0.9995
    assert np.linalg.norm(last_feature) == pytest.approx(eigenvalues[-1], rel=0.005)


def test_each_step_is_the_dominant_eigenpair_of_the_rank_two_update():
    rng = np.random.default_rng(1)
    observations = draw_gaussian(rng, 50, 5) * rng.choice([0.1, 1, 10], (50, 1))
    features = DirectionTracker(5, step=0.2, kappa=0).track(observations)
    for previous, observation, current in zip(
        features, observations[1:], features[1:], strict=False
    ):
        previous_covariance = np.outer(previous, previous.conj()) / np.linalg.norm(previous)
        eigenvalues, eigenvectors = np.linalg.eigh(
            0.8 * previous_covariance + 0.2 * np.outer(observation, observation.conj())
        )
        assert np.linalg.norm(current) == pytest.approx(eigenvalues[-1], rel=1e-4)
        assert compute_cosine_similarity(current, eigenvectors[:, -1]) == pytest.approx(1, abs=1e-4)


def test_tracker_adapts_after_long_run_only_with_a_minimum_step():
    rng = np.random.default_rng(2)
    old_direction, new_direction = np.eye(4, dtype=np.complex64)[:2]
    observations = np.concatenate(
        [
            draw_gaussian(rng, 100_000, 1) * old_direction,
            3 * draw_gaussian(rng, 10, 1) * new_direction,
        ]
    )
    assert (
        compute_cosine_similarity(DirectionTracker(4).track(observations)[-1], new_direction) > 0.99
    )
    assert (
        compute_cosine_similarity(
            DirectionTracker(4, step=0).track(observations)[-1], new_direction
        )
        < 0.01
    )


def test_max_eigenvalue_makes_decay_independent_of_source_power():
    def compute_final_eigenvalue(amplitude):
        observations = np.concatenate([np.full((30, 2), amplitude), np.zeros((5, 2))])
        return np.linalg.norm(DirectionTracker(2, 0.1, max_eigenvalue=1).track(observations)[-1])

    assert [compute_final_eigenvalue(10), compute_final_eigenvalue(1e4)] == pytest.approx(
        [0.9**5] * 2
    )


def test_non_finite_observation_yields_nan_and_leaves_state_unchanged():
    observations = draw_gaussian(np.random.default_rng(3), 20, 3)
    features = DirectionTracker(3).track(np.insert(observations, 7, [np.inf, np.nan, 1], axis=0))
    assert np.isnan(features[7]).all()
    np.testing.assert_array_equal(
        np.delete(features, 7, axis=0), DirectionTracker(3).track(observations)
    )


def test_tracker_acquires_orthogonal_source_after_long_zero_input():
    observations = np.concatenate([np.zeros((3, 2)), [[1, 0]], np.zeros((20_000, 2)), [[0, 1]]])
    features = DirectionTracker(2, 0.1).track(observations)
    assert np.isfinite(features).all()
    np.testing.assert_allclose(abs(features[-1]), [0, 0.1], atol=1e-6)


def test_wrong_antenna_count_is_rejected():
    with pytest.raises(ValueError, match=r"with 4 .* got shape \(2, 5\)"):
        DirectionTracker(4).track(np.ones((2, 5)))
