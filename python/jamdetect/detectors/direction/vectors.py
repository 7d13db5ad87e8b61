"""Compiled operations on complex vectors, for the kernels of the tracker and the clusterer."""

import numpy as np

from jamdetect.kernels.simd import compile_reduction


@compile_reduction
def abs2(value: complex | np.complex128) -> float:
    """Return |value|²."""
    return float(value.real * value.real + value.imag * value.imag)


@compile_reduction
def compute_energy(vector: np.ndarray) -> float:
    """Return ‖vector‖², accumulated in double precision."""
    energy = 0.0
    for index in range(len(vector)):
        energy += abs2(np.complex128(vector[index]))
    return energy


@compile_reduction
def vdot(x: np.ndarray, y: np.ndarray) -> complex:
    """Return the inner product xᴴy."""
    inner_product = 0j
    for index in range(len(x)):
        inner_product += np.conj(x[index]) * y[index]
    return inner_product


@compile_reduction
def axpby(a: complex, x: np.ndarray, b: complex, y: np.ndarray) -> None:
    """Set y = a x + b y in place, like the BLAS extension of the same name."""
    for index in range(len(y)):
        y[index] = b * y[index] + a * x[index]
