"""Operations on stacks of small matrices, shaped (..., rows, columns)."""

import numpy as np


def conjugate_transpose(matrices: np.ndarray) -> np.ndarray:
    """Return the conjugate transpose of each matrix, shaped (..., columns, rows)."""
    return matrices.conj().swapaxes(-1, -2)


def get_diagonal(matrices: np.ndarray) -> np.ndarray:
    """Return a read-only view of the diagonal of each square matrix, shaped (..., rows)."""
    return matrices.diagonal(axis1=-2, axis2=-1)


def project_to_psd(matrices: np.ndarray) -> np.ndarray:
    """Return the nearest positive semidefinite matrices in the Frobenius norm."""
    # `eigh` reads one triangle only, which would leak the rounding error of a large eigenvalue
    # into the small ones.
    eigenvalues, eigenvectors = np.linalg.eigh((matrices + conjugate_transpose(matrices)) / 2)
    return (eigenvectors * eigenvalues.clip(0)[..., None, :]) @ conjugate_transpose(eigenvectors)
