import numpy as np

from jamdetect.linalg import project_to_psd


def test_psd_projection_zeroes_only_negative_eigenvalues():
    basis = np.array([[1, 1j], [1j, 1]]) / np.sqrt(2)
    indefinite, expected = (basis * [3, value] @ basis.conj().T for value in (-2, 0))
    np.testing.assert_allclose(project_to_psd(indefinite), expected, atol=1e-12)


def test_rounding_error_of_large_eigenvalue_does_not_leak_into_small_ones():
    eigenvalues = np.linalg.eigvalsh(project_to_psd((1e4 + 10j) * np.ones((8, 8))))
    assert eigenvalues[-2] < 1e-6
