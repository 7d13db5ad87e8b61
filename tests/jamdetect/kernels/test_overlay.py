import numpy as np
import pytest

from jamdetect.kernels.overlay import count_overlays, split_powers

MARGIN = 2.5
# For one band: the traffic limit, the residual of noise, the median residual, the echo fraction.
USUAL = (10.0, 1.0, 2.0, 0.01)


def make_covariances(eigenvalues):
    """Return covariances (5, 3, M, M) with these eigenvalues and random eigenvectors."""
    parts = np.random.default_rng(1).normal(size=(2, 5, 3, len(eigenvalues), len(eigenvalues)))
    vectors = np.linalg.qr(parts[0] + 1j * parts[1])[0]
    return (vectors * eigenvalues @ vectors.conj().swapaxes(2, 3)).astype(np.complex64)


def run_split_powers(covariances):
    powers, residuals = np.empty((2, *covariances.shape[:2]), np.float32)
    split_powers(covariances, powers, residuals)
    return powers, residuals


def run_count_overlays(powers, residuals, level=1.0, step_size=0.0):
    usual, sums = np.float32(USUAL)[:, None].copy(), np.empty((3, 1), np.float32)
    columns = (np.float32(values)[:, None].copy() for values in (powers, residuals))
    count = count_overlays(*columns, level, usual, MARGIN, step_size, sums)
    return count, sums[:, 0], usual[:, 0]


@pytest.mark.parametrize("eigenvalues", [(3, 1), (5, 4, 1), (9, 2, 1, 1, 0, 0, 0, 0)])
def test_powers_match_numpy(eigenvalues):
    powers, residuals = run_split_powers(make_covariances(eigenvalues))
    trace = sum(eigenvalues)
    np.testing.assert_allclose(powers, trace, rtol=1e-5)
    expected = (trace**2 - np.square(eigenvalues).sum()) / (2 * trace)
    np.testing.assert_allclose(residuals, expected, rtol=1e-4)


def test_residual_is_sum_of_minor_eigenvalues_under_dominant_source():
    np.testing.assert_allclose(run_split_powers(make_covariances((1e3, 3, 1, 1)))[1], 5, rtol=0.01)


def test_zero_covariance_has_zero_residual():
    assert not run_split_powers(np.zeros((1, 1, 4, 4), np.complex64))[1].any()


@pytest.mark.parametrize("level", [1.0, 4.0])
def test_overlay_counts_match_numpy(level):
    powers, residuals = 10 ** np.random.default_rng(2).uniform(0, [[3], [2]], (2, 200))
    count, sums, usual = run_count_overlays(level * powers, level * residuals, level)
    has_traffic = powers > USUAL[0]
    limits = MARGIN * np.maximum(USUAL[2], USUAL[1] + USUAL[3] * powers)
    mask = has_traffic & (residuals > limits)
    assert count == mask.sum() > 0
    np.testing.assert_allclose(sums, [has_traffic.sum(), count, residuals[mask].sum()], rtol=1e-5)
    np.testing.assert_allclose(usual, USUAL)


def test_usual_residual_converges_to_median():
    residuals = np.random.default_rng(3).lognormal(np.log(3), 0.5, 5000)
    _, _, usual = run_count_overlays(np.full(5000, 100), residuals, step_size=2e-3)
    assert usual[2] == pytest.approx(3, rel=0.1)
