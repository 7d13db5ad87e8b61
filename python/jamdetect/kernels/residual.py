"""The residual test statistic, accumulated over bands and time.

With S the fitted model and V its diagonally loaded form, a frame R adds V⁻¹(R − S)V⁻¹ to a
*gradient* and V⁻¹ to an *information* matrix, so low-power bands, frames and directions have the
most weight. Both are summed over *band groups* and over exponential windows of frames. The largest
generalized eigenvalue λ of the pair is the maximum residual power over all directions, relative to
the expected power.

For N snapshots of clean input on M antennas, λ is near the Marchenko-Pastur edge, (1 + √(M/N))² −
1. The statistic z = 2√N (√(1 + λ) − 1) − 2 (√M − 1) therefore has approximately a unit Gaussian
tail for any M and N.
"""

import numpy as np

from jamdetect.kernels.matrices import (
    axpby,
    compute_dominant_projector,
    compute_product_trace,
    compute_trace,
    compute_whitener,
    congruence_transform,
    invert_matrix,
    load_bands,
    multiply_adjoint,
    store_bands,
)
from jamdetect.kernels.powers import (
    COVARIANCES,
    EDGE_LEAKAGE,
    FIT_COVARIANCES,
    LOADED_COVARIANCES,
    compute_model_covariance,
)
from jamdetect.kernels.simd import (
    LANE_COUNT,
    Grid,
    Lanes,
    compile_helper,
    compile_kernel,
    conj,
    extract_lane,
    invert_real,
    maximum,
    multiply_real,
    splat,
    sqrt_real,
    view_grid,
)

SCRATCH_MATRIX_COUNT = 5
# Relative power increase in all directions that is attributed to receiver gain, not to a source.
MAX_COMMON_OFFSET = 0.1
# An emitter gets its full edge-leakage margin from 1 / EDGE_WEIGHT_SLOPE of its mean power.
EDGE_WEIGHT_SLOPE = 50.0
# Fraction of the edge-leakage margin that applies in a frame of constant power.
MIN_SWITCHING_WEIGHT = 0.15
# Single-frame z above which the frame is scored again, assuming that it contains a burst edge.
BURST_EDGE_Z = 4.5
# The z that such a frame contributes to the longer windows, so that a pulsed jammer accumulates.
RETAINED_EDGE_Z = 3.3
# Burst edges are rare, so repeated suppressions indicate a jammer. Their count decays by
# SUPPRESSION_DECAY per frame, and suppression stops at MAX_SUPPRESSION_COUNT.
SUPPRESSION_DECAY = 0.94
MAX_SUPPRESSION_COUNT = 1.3
# Duration and factor of the gain on z after an alarm, which keeps a weak jammer detected.
HYSTERESIS_FRAME_COUNT, HYSTERESIS_GAIN = 16, 1.3
# Indices into `state`.
SUPPRESSION_COUNT, FRAMES_SINCE_ALARM = np.arange(2)
# Indices of a window's sums. The gradient's variance is the information with squared weights.
GRADIENT, INFORMATION, VARIANCE = np.arange(3)
# Lower bound on Σw² / Σw. Without it, z would never decay while strong traffic masks a direction.
MIN_MEAN_WEIGHT = 0.5


@compile_helper
def _add_edge_margin(
    model: np.ndarray, k: int, pack_index: int, power: float, power_range: float, out: Grid
) -> None:
    """Add to `out` the margin for emitter k switching on or off within the frame."""
    size = model.shape[3]
    edge_weight = power if power > 1 else min(EDGE_WEIGHT_SLOPE * power, 1.0)
    switching_weight = min(max((power_range / power - 0.15) / 0.3, MIN_SWITCHING_WEIGHT), 1.0)
    axpby(
        out,
        1.0,
        view_grid(model, EDGE_LEAKAGE, k, pack_index),
        edge_weight * switching_weight,
        size,
    )
    # A burst that fills a fraction d of the frame has 1/√d times the deviation that its power
    # implies.
    short_burst_weight = min(np.sqrt(3 * power) - power, 1.5 * power_range)
    if short_burst_weight > 0:
        axpby(out, 1.0, view_grid(model, FIT_COVARIANCES, k, pack_index), short_burst_weight, size)


@compile_helper
def _add_to_band_groups(
    source: Grid, pack_index: int, band_groups: np.ndarray, sums: np.ndarray, part: int
) -> None:
    """Add each of eight bands to the band groups that contain it, in the single-frame window."""
    size = sums.shape[3]
    for v in range(len(band_groups)):
        band_group, summed = view_grid(band_groups, v), view_grid(sums, 0, part, v)
        for i in range(size):
            for j in range(i + 1):
                value, bands = summed[i, j], source[i, j]
                for band in range(LANE_COUNT):
                    value += multiply_real(
                        splat(extract_lane(bands, band)),
                        band_group[0, 2 + LANE_COUNT * pack_index + band],
                    )
                summed[j, i] = conj(value)
                summed[i, j] = value


@compile_helper
def _compute_statistic(
    sums: np.ndarray, window: int, v: int, band_group: Grid, scratch: np.ndarray
) -> Lanes:
    """Return z for the eight band groups in pack `v`."""
    size = scratch.shape[1]
    gradient, information = (
        view_grid(sums, window, GRADIENT, v),
        view_grid(sums, window, INFORMATION, v),
    )
    variance = view_grid(sums, window, VARIANCE, v)
    whitener, excess, projector = (
        view_grid(scratch, 0),
        view_grid(scratch, 1),
        view_grid(scratch, 2),
    )
    scratch_matrix = view_grid(scratch, 3)
    # Σw² / Σw in the dominant direction. It is near 1 if only the last frame has information there.
    mean_weight = splat(1)
    if size == 1:
        effective_information = maximum(information[0, 0], splat(1e-12))
        eigenvalue = multiply_real(gradient[0, 0], invert_real(effective_information))
        if window:
            mean_weight = multiply_real(variance[0, 0], invert_real(effective_information))
    else:
        compute_whitener(information, whitener, size)
        congruence_transform(whitener, gradient, excess, scratch_matrix, size)
        compute_dominant_projector(excess, projector, scratch_matrix, size)
        eigenvalue = compute_product_trace(projector, excess, size)
        common_offset = multiply_real(
            compute_trace(excess, size) - eigenvalue, splat(1 / (size - 1))
        )
        eigenvalue -= maximum(common_offset, splat(0)) - maximum(
            common_offset - splat(MAX_COMMON_OFFSET), splat(0)
        )
        multiply_adjoint(whitener, whitener, scratch_matrix, size, np.bool_(True))
        effective_information = invert_real(compute_product_trace(projector, scratch_matrix, size))
        if window:
            congruence_transform(whitener, variance, excess, scratch_matrix, size)
            mean_weight = compute_product_trace(projector, excess, size)
    effective_frame_count = multiply_real(
        effective_information, invert_real(maximum(mean_weight, splat(MIN_MEAN_WEIGHT)))
    )
    snapshot_count = multiply_real(maximum(effective_frame_count, splat(1)), band_group[0, 0])
    deviation = sqrt_real(invert_real(snapshot_count) + band_group[0, 1])
    amplitude = sqrt_real(maximum(eigenvalue + splat(1), splat(0))) - splat(1)
    return multiply_real(amplitude + amplitude, invert_real(deviation)) - splat(
        2 * (np.sqrt(size) - 1)
    )


@compile_helper
def _compute_max_statistic(
    sums: np.ndarray, window: int, band_groups: np.ndarray, scratch: np.ndarray
) -> float:
    """Return the maximum z over the band groups of one window."""
    max_statistic = splat(-10)
    for v in range(len(band_groups)):
        max_statistic = maximum(
            _compute_statistic(sums, window, v, view_grid(band_groups, v), scratch), max_statistic
        )
    z = -10.0
    for lane_index in range(LANE_COUNT):
        z = max(z, extract_lane(max_statistic, lane_index).real)
    return z


@compile_helper
def _load_frame_sums(
    frames: np.ndarray,
    f: int,
    model: np.ndarray,
    powers: np.ndarray,
    power_range: float,
    mean_powers: np.ndarray,
    suppress_edge: bool,
    band_groups: np.ndarray,
    sums: np.ndarray,
    scratch: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """Set the single-frame window to the gradient and information of frame f."""
    pack_count, size = model.shape[2:4]
    residual, expected, scratch_matrix = (
        view_grid(scratch, 0),
        view_grid(scratch, 1),
        view_grid(scratch, 2),
    )
    gradient, information = view_grid(scratch, 3), view_grid(scratch, 4)
    sums[0, :VARIANCE].fill(0)
    for g in range(pack_count):
        load_bands(frames, f, g, residual, size)
        compute_model_covariance(model, COVARIANCES, powers, f, g, expected)
        axpby(residual, 1.0, expected, -1.0, size)
        compute_model_covariance(model, LOADED_COVARIANCES, powers, f, g, expected)
        for k in range(1, len(mean_powers)):
            if powers[f, k] > 0:
                _add_edge_margin(
                    model, k, g, np.float64(powers[f, k]), power_range / mean_powers[k], expected
                )
        if suppress_edge:
            axpby(expected, 1.0, view_grid(model, EDGE_LEAKAGE, 0, g), 1.0, size)
        invert_matrix(expected, information, scratch_matrix, size)
        congruence_transform(information, residual, gradient, scratch_matrix, size)
        store_bands(gradient, gradients, f, g, size)
        _add_to_band_groups(gradient, g, band_groups, sums, GRADIENT)
        _add_to_band_groups(information, g, band_groups, sums, INFORMATION)


@compile_helper
def _accumulate_windows(sums: np.ndarray, decays: np.ndarray, gradient_weight: float) -> None:
    """Add the single-frame window to the longer windows, scaling its gradient."""
    size = sums.shape[3]
    for w in range(1, len(decays)):
        for v in range(sums.shape[2]):
            gradient, information = (
                view_grid(sums, 0, GRADIENT, v),
                view_grid(sums, 0, INFORMATION, v),
            )
            axpby(view_grid(sums, w, GRADIENT, v), decays[w], gradient, gradient_weight, size)
            axpby(view_grid(sums, w, INFORMATION, v), decays[w], information, 1.0, size)
            axpby(view_grid(sums, w, VARIANCE, v), decays[w] ** 2, information, 1.0, size)


@compile_kernel(
    "void(c8[:,:,:,::1], f4[:,:,:,:,:,::1], f4[:,::1], f8[::1], f4[::1], f4[:,:,:,::1], f8[::1],"
    " f8, f4[:,:,:,:,:,::1], f8[::1], f4[:,:,:,::1], f8[::1], c8[:,:,:,::1])"
)
def compute_residual_statistics(
    frames: np.ndarray,
    model: np.ndarray,
    powers: np.ndarray,
    power_ranges: np.ndarray,
    mean_powers: np.ndarray,
    band_groups: np.ndarray,
    decays: np.ndarray,
    threshold: float,
    sums: np.ndarray,
    state: np.ndarray,
    scratch: np.ndarray,
    scores: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """Fill `scores` with each frame's maximum z over band groups and windows, and `gradients`.

    `frames` and `gradients` are (frames, bands, antennas, antennas). `power_ranges` is as in
    `NormalizedFrames`, and `mean_powers` is (signatures,). `band_groups` is packs (groups / 8, 1, 2
    + bands), one group per lane: its snapshot count per band and frame, its model error variance,
    then 1 for each band that it contains. decays[0] is 0. `sums` (windows, 3, groups / 8, antennas,
    antennas) and `state` persist between calls.

    A score above `threshold` clears the windows, so that the score falls as soon as a jammer stops.
    """
    for f in range(len(frames)):
        state[FRAMES_SINCE_ALARM] += 1
        state[SUPPRESSION_COUNT] *= SUPPRESSION_DECAY
        frame_arguments = frames, f, model, powers, power_ranges[f], mean_powers
        _load_frame_sums(*frame_arguments, np.bool_(False), band_groups, sums, scratch, gradients)
        z = _compute_max_statistic(sums, np.int64(0), band_groups, scratch)
        suppress_edge = (
            z > BURST_EDGE_Z
            and len(mean_powers) > 1
            and state[SUPPRESSION_COUNT] < MAX_SUPPRESSION_COUNT
        )
        _accumulate_windows(sums, decays, RETAINED_EDGE_Z / z if suppress_edge else 1.0)
        if suppress_edge:
            _load_frame_sums(*frame_arguments, suppress_edge, band_groups, sums, scratch, gradients)
            z = _compute_max_statistic(sums, np.int64(0), band_groups, scratch)
            # Frames that are scored independently, as in training, are not counted.
            state[SUPPRESSION_COUNT] += len(decays) > 1
        for w in range(1, len(decays)):
            z = max(z, _compute_max_statistic(sums, w, band_groups, scratch))
        scores[f] = (
            HYSTERESIS_GAIN * z if state[FRAMES_SINCE_ALARM] <= HYSTERESIS_FRAME_COUNT else z
        )
        if scores[f] > threshold:
            sums.fill(0)
            state[FRAMES_SINCE_ALARM] = 0
