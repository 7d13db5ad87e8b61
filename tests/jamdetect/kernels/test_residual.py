import numpy as np
import pytest
from scipy.linalg import eigh

from jamdetect.emitter_model.residual_test import DECAYS, ResidualTest
from jamdetect.kernels.residual import MAX_COMMON_OFFSET
from support.wishart import (
    BAND_COUNT,
    draw_bursty_powers,
    draw_frames,
    make_emitter_covariance,
    make_signatures,
)


def compute_reference_statistic(
    gradient, information, effective_frame_count, snapshot_count, model_error_variance
):
    size = len(gradient)
    eigenvalues, eigenvectors = eigh(gradient, information)
    eigenvalue = eigenvalues[-1] - (
        np.clip(eigenvalues[:-1].mean(), 0, MAX_COMMON_OFFSET) if size > 1 else 0
    )
    whitener = np.linalg.inv(np.linalg.cholesky(information))
    dominant_direction = np.linalg.solve(whitener.conj().T, eigenvectors[:, -1])
    effective_information = 1 / np.linalg.norm(whitener.conj().T @ dominant_direction) ** 2
    deviation = np.sqrt(
        1 / (max(effective_information * effective_frame_count, 1) * snapshot_count)
        + model_error_variance
    )
    return 2 * (np.sqrt(1 + eigenvalue) - 1) / deviation - 2 * (np.sqrt(size) - 1)


@pytest.mark.parametrize("antenna_count", [1, 2, 4, 8])
def test_scores_and_gradients_match_the_formula(antenna_count):
    rng = np.random.default_rng(antenna_count)
    model, powers = make_signatures(rng, antenna_count, powers=()), np.zeros((12, 1), np.float32)
    frames = draw_frames(
        rng, model, powers, extra_covariance=make_emitter_covariance(rng, antenna_count, 0.3)
    )
    residual_test = ResidualTest(model)
    scores, gradients = residual_test.compute_statistic(model, frames, powers)

    information = np.linalg.inv(model.loaded_covariances[0])
    expected = information @ (frames.covariances - model.covariances[0]) @ information
    np.testing.assert_allclose(gradients, expected, atol=1e-4)
    band_groups = residual_test._band_groups[:, 0, :, :8].swapaxes(1, 2).reshape(-1, 2 + BAND_COUNT)
    for frame_index, score in enumerate(scores):
        max_statistic = -np.inf
        for decay in DECAYS:
            weights = decay ** np.arange(frame_index, -1, -1.0)
            for snapshot_count, model_error_variance, *band_mask in band_groups:
                z = compute_reference_statistic(
                    np.einsum("f,b,fbij->ij", weights, band_mask, expected[: frame_index + 1]),
                    weights.sum() * np.tensordot(band_mask, information, 1),
                    weights.sum() / np.sum(weights**2),
                    snapshot_count,
                    model_error_variance,
                )
                max_statistic = max(max_statistic, z)
        assert score == pytest.approx(max_statistic, rel=0.02)


def test_residual_is_weighted_by_inverse_model_covariance():
    rng = np.random.default_rng(1)
    model, powers = make_signatures(rng, 4, powers=(10, 5)), draw_bursty_powers(rng, 20, 2)
    frames = draw_frames(rng, model, powers)
    _, gradients = ResidualTest(model).compute_statistic(model, frames, powers)
    weight = np.linalg.inv(
        model.loaded_covariances[0] + np.tensordot(powers[:, 1:], model.loaded_covariances[1:], 1)
    )
    residual = frames.covariances - model.covariances[0] - model.compute_traffic_covariances(powers)
    # The tolerance covers the kernel's margin for burst edges.
    np.testing.assert_allclose(gradients, weight @ residual @ weight, atol=0.01)
