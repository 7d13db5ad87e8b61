"""The full-band scatter matrix of each frame, in double precision."""

import numpy as np

from jamdetect.kernels.simd import compile_kernel, compile_reduction

# Samples per antenna that are converted at a time, so that they stay in the cache.
TILE_LENGTH = 256


@compile_reduction
def _convert_samples(samples: np.ndarray, origin: complex, parts: np.ndarray) -> complex:
    """Write `samples` − `origin` to `parts` (2, time) as I and Q, and return their sum."""
    real_sum = imag_sum = 0.0
    for n in range(len(samples)):
        parts[0, n] = np.float64(samples[n].real) - origin.real
        parts[1, n] = np.float64(samples[n].imag) - origin.imag
    for n in range(len(samples)):
        real_sum, imag_sum = real_sum + parts[0, n], imag_sum + parts[1, n]
    return complex(real_sum, imag_sum)


@compile_reduction
def _sum_products(a: np.ndarray, b: np.ndarray, count: int) -> complex:
    """Return Σ a b* over the first `count` samples of two outputs of `_convert_samples`."""
    real = imag = 0.0
    for n in range(count):
        real += a[0, n] * b[0, n] + a[1, n] * b[1, n]
        imag += a[1, n] * b[0, n] - a[0, n] * b[1, n]
    return complex(real, imag)


@compile_kernel("c16[:,:,::1](Array(c8, 3, 'A', readonly=True), b1)")
def compute_scatter_matrices(samples: np.ndarray, removes_mean: bool) -> np.ndarray:
    """Return Σ x xᴴ over each frame of `samples` (frames, antennas, time)."""
    frame_count, antenna_count, length = samples.shape
    matrices = np.zeros((frame_count, antenna_count, antenna_count), np.complex128)
    parts = np.empty((antenna_count, 2, TILE_LENGTH))
    for f in range(frame_count):
        sums = np.zeros(antenna_count, np.complex128)
        for start in range(0, length, TILE_LENGTH):
            count = min(TILE_LENGTH, length - start)
            for i in range(antenna_count):
                # Subtracting one sample keeps a large DC offset from exhausting the precision.
                origin = np.complex128(samples[f, i, 0]) if removes_mean else 0j
                sums[i] += _convert_samples(samples[f, i, start : start + count], origin, parts[i])
                for j in range(i + 1):
                    matrices[f, i, j] += _sum_products(parts[i], parts[j], count)
        for i in range(antenna_count):
            for j in range(i + 1):
                if removes_mean:
                    matrices[f, i, j] -= sums[i] * sums[j].conjugate() / length
                matrices[f, j, i] = matrices[f, i, j].conjugate()
    return matrices
