import numpy as np
import pytest

from jamdetect.kernels.scatter import TILE_LENGTH, compute_scatter_matrices


@pytest.mark.parametrize("removes_mean", [False, True])
def test_scatter_matrices_equal_the_matrix_product(removes_mean):
    noise = np.random.default_rng(1).standard_normal((2, 2 * TILE_LENGTH + 5, 6), np.float32)
    samples = (noise.view(np.complex64) + 1000).swapaxes(1, 2)
    centered = samples.astype(complex)
    centered -= removes_mean * centered.mean(2, keepdims=True)
    expected = centered @ centered.conj().swapaxes(1, 2)
    np.testing.assert_allclose(compute_scatter_matrices(samples, removes_mean), expected, 1e-10)
