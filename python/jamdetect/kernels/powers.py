"""Estimation of each known emitter's power in each frame.

The model of a frame is (1 + p₀) A₀ + Σ pₖ Aₖ, with A₀ the noise covariance. The powers are weighted
least-squares estimates, which is Fisher scoring on the Wishart likelihood. Only significant
emitters get a nonzero power: unconstrained, each would absorb part of a weak jammer.
"""

import numpy as np

from jamdetect.kernels.matrices import (
    axpby,
    compute_trace,
    copy_adjoint,
    copy_matrix,
    invert_matrix,
    load_bands,
    multiply_adjoint,
    sum_inner_products,
)
from jamdetect.kernels.simd import (
    Grid,
    compile_helper,
    compile_kernel,
    multiply_real,
    splat,
    view_grid,
)

# χ² that an emitter must explain to be active. A lower value lets traffic absorb weak jammers.
MIN_CHI_SQUARE = 12.0
# Lower bound on p₀, so that a lower noise floor cannot compensate for a mismatched emitter.
MIN_FLOOR_OFFSET = -0.3
# On a small array, an emitter is plausible down to MIN_FADING_RATIO of its mean power, or down to
# MIN_EMITTER_SNR times the noise power.
MAX_SMALL_ARRAY_SIZE, MIN_FADING_RATIO, MIN_EMITTER_SNR = 2, 0.1, 2.5
SCRATCH_MATRIX_COUNT = 4
# Indices along the first axis of a packed model.
COVARIANCES, LOADED_COVARIANCES, EDGE_LEAKAGE, FIT_COVARIANCES = np.arange(4)


@compile_helper
def compute_model_covariance(
    model: np.ndarray, part: int, powers: np.ndarray, frame_index: int, group_index: int, out: Grid
) -> None:
    """Set out = A₀ + Σ pₖ Aₖ over the emitters, for eight bands."""
    size = model.shape[3]
    copy_matrix(view_grid(model, part, 0, group_index), out, size)
    for k in range(1, model.shape[1]):
        if powers[frame_index, k] > 0:
            axpby(
                out,
                1.0,
                view_grid(model, part, k, group_index),
                np.float64(powers[frame_index, k]),
                size,
            )


@compile_helper
def _sweep_regressor(gram_matrix: np.ndarray, selected_mask: np.ndarray, k: int) -> None:
    """Move regressor k into the model, or out of it (Goodnight's sweep operator)."""
    pivot = gram_matrix[k, k]
    for j in range(len(gram_matrix)):
        gram_matrix[k, j] /= pivot
    for i in range(len(gram_matrix)):
        if i != k:
            factor = gram_matrix[i, k]
            for j in range(len(gram_matrix)):
                gram_matrix[i, j] -= factor * gram_matrix[k, j]
            gram_matrix[i, k] = -factor / pivot
    gram_matrix[k, k] = 1 / pivot
    selected_mask[k] = not selected_mask[k]


@compile_helper
def _select_regressors(
    gram_matrix: np.ndarray, selected_mask: np.ndarray, first_index: int, norms: np.ndarray
) -> None:
    """Run stepwise regression on the signatures from `first_index`. Only p₀ may be negative."""
    target_index = len(selected_mask)
    for _ in range(4 * target_index):
        added_index, removed_index, max_chi_square, min_chi_square = (
            -1,
            -1,
            MIN_CHI_SQUARE,
            0.9 * MIN_CHI_SQUARE,
        )
        for k in range(first_index, target_index):
            chi_square = gram_matrix[k, target_index] ** 2 / gram_matrix[k, k]
            if k > 0 and gram_matrix[k, target_index] < 0:
                chi_square = -chi_square
            if selected_mask[k]:
                if chi_square < min_chi_square:
                    removed_index, min_chi_square = k, chi_square
            elif chi_square > max_chi_square and gram_matrix[k, k] > 1e-4 * norms[k]:
                added_index, max_chi_square = k, chi_square
        if removed_index < 0 and added_index < 0:
            return
        _sweep_regressor(
            gram_matrix, selected_mask, removed_index if removed_index >= 0 else added_index
        )


@compile_helper
def _remove_spurious_emitters(
    powers: np.ndarray, frame_index: int, mean_powers: np.ndarray, power_range: float
) -> None:
    """Zero the power of each emitter that is implausibly weak, given the frame's `power_range`.

    A burst with a low mean power is short, so it raises the power of one subframe. On a small array
    little else distinguishes it from a weak continuous jammer in its band.
    """
    peak = power_range
    for k in range(1, len(mean_powers)):
        peak += powers[frame_index, k] * mean_powers[k]
    for k in range(1, len(mean_powers)):
        if peak < min(
            5 * powers[frame_index, k] * mean_powers[k],
            MIN_FADING_RATIO * mean_powers[k],
            MIN_EMITTER_SNR,
        ):
            powers[frame_index, k] = 0


@compile_kernel(
    "void(c8[:,:,:,::1], f8[::1], f4[:,:,:,:,:,::1], f4[::1], f8, f8, i8, f4[:,:,:,::1],"
    " f4[:,::1], f4[::1])"
)
def fit_powers(
    frames: np.ndarray,
    power_ranges: np.ndarray,
    model: np.ndarray,
    mean_powers: np.ndarray,
    snapshot_count: float,
    loading: float,
    iteration_count: int,
    scratch: np.ndarray,
    powers: np.ndarray,
    floor_offsets: np.ndarray,
) -> None:
    """Fill `powers` (frames, signatures), and `floor_offsets` (frames,) with the ungated p₀.

    `frames` is (frames, bands, antennas, antennas), with `snapshot_count` independent samples per
    band. `power_ranges` is as in `NormalizedFrames`, and `mean_powers` is (signatures,). `model` is
    packs (4 parts, signatures, groups, antennas, antennas). `scratch` holds SCRATCH_MATRIX_COUNT
    more matrices than there are signatures.

    The first iteration takes its weights from the frame itself, diagonally loaded with `loading`
    times its power. Each later iteration takes them from the current fit.
    """
    signature_count, group_count, size = model.shape[1:4]
    gram_matrix, norms = (
        np.empty((signature_count + 1, signature_count + 1)),
        np.empty(signature_count),
    )
    selected_mask = np.empty(signature_count, np.bool_)
    frame, expected = (
        view_grid(scratch, signature_count + 1),
        view_grid(scratch, signature_count + 2),
    )
    weight, scratch_matrix = (
        view_grid(scratch, signature_count + 3),
        view_grid(scratch, signature_count),
    )
    for f in range(len(frames)):
        for iteration in range(iteration_count):
            gram_matrix.fill(0)
            for g in range(group_count):
                noise = view_grid(model, COVARIANCES, 0, g)
                load_bands(frames, f, g, frame, size)
                if iteration == 0:
                    copy_matrix(view_grid(model, LOADED_COVARIANCES, 0, g), expected, size)
                    axpby(expected, 0.3, frame, 0.7, size)
                    diagonal_load = multiply_real(compute_trace(frame, size), splat(loading / size))
                    for i in range(size):
                        expected[i, i] += diagonal_load
                else:
                    compute_model_covariance(model, FIT_COVARIANCES, powers, f, g, expected)
                    axpby(expected, 1.0, noise, max(np.float64(powers[f, 0]), 0.0), size)
                invert_matrix(expected, weight, scratch_matrix, size)
                axpby(frame, 1.0, noise, -1.0, size)
                for k in range(signature_count + 1):
                    weighted = view_grid(scratch, k)
                    source = view_grid(model, COVARIANCES, k, g) if k < signature_count else frame
                    multiply_adjoint(weight, source, weighted, size, np.bool_(False))
                    copy_adjoint(weighted, expected, size)
                    for j in range(k + 1):
                        inner = sum_inner_products(expected, view_grid(scratch, j), size)
                        gram_matrix[k, j] += snapshot_count * inner
                        gram_matrix[j, k] = gram_matrix[k, j]
            for k in range(signature_count):
                norms[k], selected_mask[k] = gram_matrix[k, k], False
            # Emitters are selected first, so that a weak wideband burst is not fitted as a floor
            # offset.
            _select_regressors(gram_matrix, selected_mask, np.int64(1), norms)
            _select_regressors(gram_matrix, selected_mask, np.int64(0), norms)
            floor_offsets[f] = gram_matrix[0, signature_count] / (
                1.0 if selected_mask[0] else max(gram_matrix[0, 0], 1e-4 * norms[0])
            )
            if (
                selected_mask[0]
                and gram_matrix[0, signature_count] < MIN_FLOOR_OFFSET
                and selected_mask[1:].any()
            ):
                _sweep_regressor(gram_matrix, selected_mask, np.int64(0))
                _select_regressors(gram_matrix, selected_mask, np.int64(1), norms)
            for k in range(signature_count):
                powers[f, k] = (
                    max(gram_matrix[k, signature_count], 0.0 if k else -1.0)
                    if selected_mask[k]
                    else 0.0
                )
        if size <= MAX_SMALL_ARRAY_SIZE:
            _remove_spurious_emitters(powers, f, mean_powers, power_ranges[f])
