"""The power that one direction leaves unexplained in each band, without an eigendecomposition."""

import numpy as np

from jamdetect.kernels.simd import compile_kernel


@compile_kernel("void(Array(c8, 4, 'A', readonly=True), f4[:,::1], f4[:,::1])")
def split_powers(covariances: np.ndarray, powers: np.ndarray, residuals: np.ndarray) -> None:
    """Fill `powers` and `residuals` (frames, bands) from `covariances` (frames, bands, M, M).

    The power is the trace t. The residual is (t² − ‖R‖²) / 2t: the sum of all eigenvalues but the
    largest, where that one dominates.
    """
    frame_count, band_count, antenna_count, _ = covariances.shape
    for f in range(frame_count):
        for band in range(band_count):
            matrix, trace, minors = covariances[f, band], np.float64(0), np.float64(0)
            for i in range(antenna_count):
                power = np.float64(matrix[i, i].real)
                minors += power * trace
                trace += power
                for j in range(i):
                    real, imag = np.float64(matrix[i, j].real), np.float64(matrix[i, j].imag)
                    minors -= real * real + imag * imag
            powers[f, band], residuals[f, band] = trace, minors / (trace + 1e-300)


@compile_kernel("i8(f4[:,::1], f4[:,::1], f8, f4[:,::1], f8, f8, f4[:,::1])")
def count_overlays(
    powers: np.ndarray,
    residuals: np.ndarray,
    level: float,
    usual: np.ndarray,
    margin: float,
    step_size: float,
    sums: np.ndarray,
) -> int:
    """Count the frames and bands with traffic whose residual is over `margin` times the usual.

    `usual` is (4, bands): the power from which a band holds traffic, the residual of noise, the
    median residual of traffic, and the median fraction of its power that echoes leave in the
    residual. The medians move by `step_size` in each frame. `sums` (3, bands) gets the frames with
    traffic, those over the limit, and the sum of those frames' residuals.
    """
    sums.fill(0)
    count = 0
    for f in range(len(powers)):
        for band in range(powers.shape[1]):
            power, residual = powers[f, band] / level, residuals[f, band] / level
            if power <= usual[0, band]:
                continue
            # A fade lowers the power and keeps the echoes, and a nearer emitter raises both.
            scaled = usual[1, band] + usual[3, band] * power
            sums[0, band] += 1
            if residual > margin * max(usual[2, band], scaled):
                sums[1, band] += 1
                sums[2, band] += residual
                count += 1
            usual[2, band] *= 1 + step_size if residual > usual[2, band] else 1 - step_size
            usual[3, band] *= 1 + step_size if residual > scaled else 1 - step_size
    return count


@compile_kernel("f8[::1](f4[:,::1], f4[:,::1], f8, f4[:,::1])")
def compute_residual_ratios(
    powers: np.ndarray, residuals: np.ndarray, level: float, usual: np.ndarray
) -> np.ndarray:
    """Return each band's mean residual over the usual one. See `count_overlays`."""
    ratios = np.empty(powers.shape[1])
    for band in range(len(ratios)):
        power, residual = powers[:, band].mean() / level, residuals[:, band].mean() / level
        ratios[band] = residual / max(usual[2, band], usual[1, band] + usual[3, band] * power)
    return ratios


@compile_kernel("b1(f8[::1], f8[::1], f8[::1], f8[::1], f8, f8, f8[::1])")
def find_jumps(
    ratios: np.ndarray,
    previous: np.ndarray,
    limits: np.ndarray,
    recent: np.ndarray,
    step_size: float,
    bound: float,
    excess: np.ndarray,
) -> bool:
    """Fill `excess` with the part of `ratios` over `recent`, where it is `limits` times as high.

    Return whether it is in any band. If not, `recent` moves toward `ratios` by `step_size`, within
    the factor `bound` of 1. All arrays are (bands,).
    """
    targets, has_jumped = np.minimum(np.maximum(ratios, 1 / bound), bound), False
    for band, ratio in enumerate(ratios):
        # The channel may have changed under a source that stops.
        if ratio < previous[band] / limits[band]:
            recent[band] = targets[band]
        is_jump = ratio > limits[band] * recent[band]
        excess[band] = ratio - recent[band] if is_jump else 0.0
        has_jumped |= is_jump
    if not has_jumped:
        recent += step_size * (targets - recent)
    return has_jumped
