"""Statistics of one step (16 consecutive spectra) of the site model's spectrogram."""

import numba
import numpy as np

from jamdetect.kernels.simd import compile_helper, compile_kernel

# The floor of one spectrum is a low order statistic of the means of groups of adjacent bins.
GROUP_COUNT = 16
# A step's minimum is taken over the means of QUARTER_FRAMES consecutive spectra.
QUARTER_FRAMES = 4
# A cell is active from ACTIVE_RATIO times the floor: 1e-5 of noise cells in the shortest frames.
ACTIVE_RATIO = 6.0
# A steady signal's minimum reaches STEADY_FRACTION of its mean.
STEADY_FRACTION = 0.8
# Transmitters and clipping spread less than MAX_SPLATTER of a signal's power over the whole band.
MAX_SPLATTER = 0.05

# Rows of the `bins` output.
MEAN, MINIMUM, ACTIVE_COUNT, ACTIVE_SUM, ONSET_COUNT, BUSY_AGE, STEADY_AGE = range(7)
BIN_ROW_COUNT = 7
# Rows of the `frames` output.
FLOOR, OWN_FLOOR, PEAK_BIN, PEAK_LEVEL, SORTED_FLOOR, SORTED_OWN_FLOOR = range(6)
FRAME_ROW_COUNT = 6
# Rows of the `limits` input.
INVERSE_FLOOR, BUSY_LIMIT, PEAK_LIMIT, MAX_BUSY_AGE, MAX_STEADY_AGE, KNOWN_LIMIT = range(6)
LIMIT_ROW_COUNT = 6

# Sums vectorize only if they may be reordered.
_fast = numba.njit(
    error_model="numpy", no_cpython_wrapper=True, fastmath={"reassoc", "nsz", "nnan"}
)


@compile_helper
def _insert_sorted(values: np.ndarray, count: int, value: float) -> None:
    """Insert `value` into the first `count` sorted elements of `values`."""
    while count and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value


@_fast
def _sum_excess(values: np.ndarray, limits: np.ndarray) -> float:
    total = np.float32(0)
    for index in range(len(values)):
        total += max(values[index] - limits[index], np.float32(0))
    return float(total)


@_fast
def _count_above(values: np.ndarray, limits: np.ndarray) -> int:
    count = np.int32(0)
    for index in range(len(values)):
        count += np.int32(values[index] > limits[index])
    return int(count)


@compile_helper
def _estimate_floor(cells: np.ndarray, floor_groups: np.ndarray, scratch: np.ndarray) -> float:
    """Return the 20% quantile of the live groups' means."""
    width = len(cells) // GROUP_COUNT
    for count, group in enumerate(floor_groups):
        total = np.float32(0)
        for index in range(group * width, (group + 1) * width):
            total += cells[index]
        _insert_sorted(scratch, count, total)
    return scratch[(len(floor_groups) - 1) // 6] / width


@compile_helper
def _remove_splatter(floor: float, cells: np.ndarray, peak_limits: np.ndarray) -> float:
    """Return `floor`, or 0 if the peaks among `cells` may have splattered that much."""
    return floor if floor > 0.8 + MAX_SPLATTER * _sum_excess(cells, peak_limits) / len(cells) else 0


@compile_kernel(
    "UniTuple(i8, 2)(f4[:,::1], f8, f4[:,::1], i8[::1],"
    " f4[:,::1], f4[:,::1], f4[:,::1], f4[:,::1], f4[:,::1])"
)
def summarize_step(
    spectra: np.ndarray,
    level: float,
    limits: np.ndarray,
    floor_groups: np.ndarray,
    previous_bins: np.ndarray,
    scratch: np.ndarray,
    cells: np.ndarray,
    bins: np.ndarray,
    frames: np.ndarray,
) -> tuple[int, int]:
    """Fill `cells`, `bins` and `frames` from `spectra` (frames, bins), in units of the floor.

    `scratch` is (4, bins); its row 0 carries the previous spectrum's active mask between calls.

    Returns:
        The number of bins that have been steady for two steps, and of those that have been busy
        or steady for longer than traffic at their level is.
    """
    frame_count, bin_count = spectra.shape
    was_active, quarter, peak_limits = scratch[0], scratch[1], scratch[2]
    mean, minimum, onset_count = bins[MEAN], bins[MINIMUM], bins[ONSET_COUNT]
    active_count, active_sum = bins[ACTIVE_COUNT], bins[ACTIVE_SUM]
    inverse_floor, scale = limits[INVERSE_FLOOR], np.float32(1 / level)
    bins.fill(0)
    minimum.fill(np.inf)
    quarter.fill(0)
    for b in range(bin_count):
        # A peak must also stand out from whatever was steady in its bin in the previous step.
        steady_limit = np.float32(ACTIVE_RATIO) * previous_bins[MINIMUM, b]
        peak_limits[b] = max(limits[PEAK_LIMIT, b], steady_limit)
    for f in range(frame_count):
        spectrum, row = spectra[f], cells[f]
        for b in range(bin_count):
            row[b] = spectrum[b] * inverse_floor[b] * scale
            quarter[b] += row[b]
        floor = _estimate_floor(row, floor_groups, scratch[3])
        frames[FLOOR, f] = floor
        _insert_sorted(frames[SORTED_FLOOR], f, floor)
        own_floor = _remove_splatter(floor, row, limits[PEAK_LIMIT])
        frames[OWN_FLOOR, f] = own_floor
        _insert_sorted(frames[SORTED_OWN_FLOOR], f, own_floor)
        active_limit = np.float32(ACTIVE_RATIO * max(floor, 1))
        for b in range(bin_count):
            is_active = np.float32(row[b] > active_limit)
            active_count[b] += is_active
            active_sum[b] += is_active * row[b]
            onset_count[b] += max(is_active - was_active[b], np.float32(0))
            was_active[b] = is_active
        peak_bin, peak_level = -1, np.float32(0)
        if _count_above(row, peak_limits):
            for b in range(bin_count):
                if row[b] > peak_level and row[b] > peak_limits[b]:
                    peak_bin, peak_level = b, row[b]
        frames[PEAK_BIN, f], frames[PEAK_LEVEL, f] = peak_bin, peak_level
        if f % QUARTER_FRAMES == QUARTER_FRAMES - 1:
            for b in range(bin_count):
                mean[b] += quarter[b] * np.float32(1 / frame_count)
                minimum[b] = min(minimum[b], quarter[b] * np.float32(1 / QUARTER_FRAMES))
                quarter[b] = 0
    steady_count = overdue_count = 0
    for b in range(bin_count):
        is_busy = mean[b] > limits[BUSY_LIMIT, b]
        is_steady = minimum[b] > STEADY_FRACTION * limits[BUSY_LIMIT, b]
        bins[BUSY_AGE, b] = (previous_bins[BUSY_AGE, b] + 1) * is_busy
        bins[STEADY_AGE, b] = (previous_bins[STEADY_AGE, b] + 1) * is_steady
        steady_count += bins[STEADY_AGE, b] >= 2
        overdue_count += (bins[BUSY_AGE, b] > limits[MAX_BUSY_AGE, b]) | (
            bins[STEADY_AGE, b]
            > (1 if minimum[b] > limits[KNOWN_LIMIT, b] else limits[MAX_STEADY_AGE, b])
        )
    return steady_count, overdue_count


@compile_kernel("void(f4[:,::1], f8, f4[:,::1], i8[::1], b1[::1], f8, f8, i8, b1[:,::1])")
def find_traffic(
    spectra: np.ndarray,
    level: float,
    limits: np.ndarray,
    floor_groups: np.ndarray,
    carrier_mask: np.ndarray,
    pulse_floor: float,
    wide_floor: float,
    wide_frame_count: int,
    masks: np.ndarray,
) -> None:
    """Fill `masks` (frames, bins + 1) for the last frames of `spectra`.

    A bin is set if it is active in the frame, or in as many before it as `spectra` has more rows
    than `masks`. The last column is set likewise where the floor exceeds `pulse_floor`. A row is
    clear if the floor has exceeded `wide_floor` for `wide_frame_count` frames.
    """
    frame_count, bin_count = spectra.shape
    guard = frame_count - len(masks)
    row, scratch = np.empty(bin_count, np.float32), np.empty(GROUP_COUNT, np.float32)
    remaining = np.zeros(bin_count + 1, np.int32)
    wide_run = 0
    for f in range(frame_count):
        for b in range(bin_count):
            row[b] = spectra[f, b] * limits[INVERSE_FLOOR, b] * np.float32(1 / level)
        floor = _estimate_floor(row, floor_groups, scratch)
        own_floor = _remove_splatter(floor, row, limits[PEAK_LIMIT])
        wide_run = wide_run + 1 if own_floor > wide_floor else 0
        active_limit = np.float32(ACTIVE_RATIO * max(floor, 1))
        for b in range(bin_count):
            is_active = (row[b] > active_limit) | carrier_mask[b]
            remaining[b] = guard + 1 if is_active else max(remaining[b] - 1, 0)
        remaining[-1] = guard + 1 if own_floor > pulse_floor else max(remaining[-1] - 1, 0)
        if f >= guard:
            for b in range(bin_count + 1):
                masks[f - guard, b] = (remaining[b] > 0) & (wide_run < wide_frame_count)


@compile_kernel("i8(f4[:,:,::1], i8, i8)")
def count_peak_frames(ring: np.ndarray, stop_index: int, step_count: int) -> int:
    """Count the frames with a peak in the steps before `stop_index`, in a ring of `frames`."""
    count = 0
    for index in range(max(stop_index - step_count, 0), stop_index):
        for peak_bin in ring[index % len(ring), PEAK_BIN]:
            count += peak_bin >= 0
    return count
