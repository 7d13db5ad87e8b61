"""Kernels that estimate, per bin, the subspace that the known traffic does not explain."""

import numpy as np

from jamdetect.kernels.simd import compile_helper, compile_kernel

# A jammer's eigenvalue exceeds the next by tens of decibels, so few iterations suffice.
POWER_ITERATION_COUNT = 8
# Whitened eigenvalue, relative to the noise-only maximum, from which a direction is nulled.
MIN_FIRST_EIGENVALUE = 1.3
# Threshold for each further null, which attenuates the traffic more than the previous one.
MIN_FURTHER_EIGENVALUE = 6.0
# Whitened power that the enclosing band must have in the same direction. A known emitter that is
# narrower than its band exceeds the bin threshold only.
MIN_WIDEBAND_POWER = 1.3
# Fraction of a jammer's power that multipath spreads into a second direction, which the filter
# already removes.
MULTIPATH_LEAKAGE_FRACTION = 0.005
# Squared correlation above which adjacent bins have the same direction.
MIN_DIRECTION_SIMILARITY = 0.8


@compile_kernel("void(c8[:,:,:], i8[:,::1], c8[::1], f4[::1], c8[:,:,:,::1])")
def extract_windows(
    frames: np.ndarray, starts: np.ndarray, dc: np.ndarray, taper: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (frames, channels, windows, bins) with tapered samples, without their DC."""
    for f in range(len(frames)):
        for i in range(len(dc)):
            for w in range(starts.shape[1]):
                source, target, offset = frames[f, i, starts[f, w] :], out[f, i, w], dc[i]
                for k in range(len(taper)):
                    value = source[k] - offset
                    target[k] = complex(value.real * taper[k], value.imag * taper[k])


@compile_kernel("void(f4[:,:,:,::1], f4[:,::1], c8[:,:,::1])")
def accumulate_outer_products(spectra: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    """Add weights · x xᴴ to the lower triangle of `sums` (channels, channels, bins).

    `spectra` is (frames, channels, windows, bins) viewed as floats, and `weights` (frames, bins).
    """
    frame_count, channel_count, window_count, _ = spectra.shape
    bin_count = weights.shape[1]
    real = np.empty((channel_count, window_count, bin_count), np.float32)
    imag = np.empty_like(real)
    real_sum, imag_sum = np.empty(bin_count, np.float32), np.empty(bin_count, np.float32)
    for f in range(frame_count):
        for i in range(channel_count):
            for w in range(window_count):
                row, re, im = spectra[f, i, w], real[i, w], imag[i, w]
                for k in range(bin_count):
                    re[k], im[k] = row[2 * k], row[2 * k + 1]
            for j in range(i + 1):
                real_sum[:], imag_sum[:] = 0, 0
                for w in range(window_count):
                    a, b, c, d = real[i, w], imag[i, w], real[j, w], imag[j, w]
                    for k in range(bin_count):
                        real_sum[k] += a[k] * c[k] + b[k] * d[k]
                    for k in range(bin_count):
                        imag_sum[k] += b[k] * c[k] - a[k] * d[k]
                for k in range(bin_count):
                    sums[i, j, k] += weights[f, k] * complex(real_sum[k], imag_sum[k])


@compile_helper
def _multiply_matrix_vector(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        value = 0j
        for j in range(len(out)):
            value += matrix[i, j] * vector[j]
        out[i] = value


@compile_helper
def _compute_inner_product(first: np.ndarray, second: np.ndarray) -> complex:
    value = 0j
    for i in range(len(first)):
        value += first[i].conjugate() * second[i]
    return value


@compile_helper
def _normalize_vector(out: np.ndarray, vector: np.ndarray) -> None:
    scale = 1 / np.sqrt(_compute_inner_product(vector, vector).real + 1e-300)
    for i in range(len(out)):
        out[i] = vector[i] * scale


@compile_helper
def _find_dominant_eigenvector(
    matrix: np.ndarray, vector: np.ndarray, scratch_vector: np.ndarray
) -> float:
    """Set `vector` to the leading eigenvector, and return its eigenvalue."""
    max_index = 0
    for i in range(len(vector)):
        max_index = i if matrix[i, i].real > matrix[max_index, max_index].real else max_index
    for i in range(len(vector)):
        scratch_vector[i] = matrix[i, max_index]
    for _ in range(POWER_ITERATION_COUNT):
        _normalize_vector(vector, scratch_vector)
        _multiply_matrix_vector(matrix, vector, scratch_vector)
    return _compute_inner_product(vector, scratch_vector).real


@compile_kernel(
    "i8(c16[:,:,::1], c16[:,:,::1], c16[:,:,::1], f8[::1], i8[::1], c8[:,:,::1], c16[:,::1])"
)
def find_projectors(
    bin_covariances: np.ndarray,
    band_covariances: np.ndarray,
    coloring_matrices: np.ndarray,
    max_noise_eigenvalues: np.ndarray,
    band_indices: np.ndarray,
    out: np.ndarray,
    dominant_directions: np.ndarray,
) -> int:
    """Add the jammer projectors to `out` (channels, channels, bins); return the total rank.

    `bin_covariances` (bins, ...) and `band_covariances` (bands, ...) are whitened by noise plus
    traffic, and `coloring_matrices` (bands, ...) invert that whitening. `bin_covariances` is
    overwritten. `dominant_directions` (bins, channels) receives each bin's dominant direction,
    nulled or not.
    """
    channel_count, total_rank = len(out), 0
    vector, scratch_vector = (
        np.empty(channel_count, np.complex128),
        np.empty(channel_count, np.complex128),
    )
    direction = np.empty(channel_count, np.complex128)
    basis = np.empty((channel_count, channel_count), np.complex128)
    for k in range(len(bin_covariances)):
        matrix, band, rank = bin_covariances[k], band_indices[k], 0
        threshold = MIN_FIRST_EIGENVALUE * max_noise_eigenvalues[band]
        # One dimension always remains, or the output would be zero.
        for iteration in range(channel_count - 1):
            eigenvalue = _find_dominant_eigenvector(matrix, vector, scratch_vector)
            _multiply_matrix_vector(coloring_matrices[band], vector, direction)
            if iteration == 0:
                _normalize_vector(dominant_directions[k], direction)
            if not eigenvalue > threshold:
                break
            threshold = max(
                threshold,
                MIN_FURTHER_EIGENVALUE * max_noise_eigenvalues[band],
                MULTIPATH_LEAKAGE_FRACTION * eigenvalue,
            )
            for i in range(channel_count):
                for j in range(channel_count):
                    matrix[i, j] -= eigenvalue * vector[i] * vector[j].conjugate()
            _multiply_matrix_vector(band_covariances[band], vector, scratch_vector)
            if _compute_inner_product(vector, scratch_vector).real < MIN_WIDEBAND_POWER:
                continue
            for basis_index in range(rank):
                projection = _compute_inner_product(basis[basis_index], direction)
                for i in range(channel_count):
                    direction[i] -= projection * basis[basis_index, i]
            _normalize_vector(basis[rank], direction)
            for i in range(channel_count):
                for j in range(channel_count):
                    out[i, j, k] += basis[rank, i] * basis[rank, j].conjugate()
            rank += 1
        total_rank += rank
    return total_rank


def fill_gaps(projectors: np.ndarray, dominant_directions: np.ndarray) -> None:
    """Null the bins between two nulled bins if the dominant direction is continuous across them.

    In those bins a strong emitter from nearly the same direction masks the jammer.
    """
    order = np.fft.fftshift(np.arange(len(dominant_directions)))
    nulled_mask, ordered = projectors.any((0, 1))[order], dominant_directions[order]
    similarity = np.abs(np.sum(ordered[1:] * ordered[:-1].conj(), axis=1)) ** 2
    run_indices = np.append(0, np.cumsum(similarity < MIN_DIRECTION_SIMILARITY))
    previous_run = np.maximum.accumulate(np.where(nulled_mask, run_indices, -1))
    next_run = np.minimum.accumulate(np.where(nulled_mask, run_indices, len(run_indices))[::-1])[
        ::-1
    ]
    gap_indices = order[~nulled_mask & (previous_run == next_run)]
    projectors[..., gap_indices] = np.einsum(
        "ki,kj->ijk", dominant_directions[gap_indices], dominant_directions[gap_indices].conj()
    )
