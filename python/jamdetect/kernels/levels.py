"""Per-frame reductions of measurements, for which NumPy's call overhead would dominate."""

import numpy as np

from jamdetect.kernels.simd import compile_kernel

_COVARIANCES, _SUBFRAME_POWERS = (
    "Array(c8, 4, 'A', readonly=True)",
    "Array(f4, 3, 'A', readonly=True)",
)


@compile_kernel(
    f"void({_COVARIANCES}, {_SUBFRAME_POWERS}, f8[:,:,::1], f8, f8, c8[:,:,:,::1], f8[::1])"
)
def normalize_covariances(
    covariances: np.ndarray,
    subframe_powers: np.ndarray,
    factors: np.ndarray,
    noise_level: float,
    noise_power_range: float,
    out: np.ndarray,
    power_ranges: np.ndarray,
) -> None:
    """Set out = covariances · factors / noise_level, shaped (frames, bands, antennas, antennas).

    Fill `power_ranges` (frames,) with the range of each frame's `subframe_powers` (frames,
    antennas, 8) in the units of `out`, minus the `noise_power_range` that noise alone produces.
    """
    frame_count, band_count, size, _ = out.shape
    for f in range(frame_count):
        power = 0.0
        for band in range(band_count):
            for i in range(size):
                for j in range(size):
                    value, factor = covariances[f, band, i, j], factors[band, i, j] / noise_level
                    out[f, band, i, j] = complex(value.real * factor, value.imag * factor)
                power += out[f, band, i, i].real / (band_count * size)
        min_power, max_power, mean = np.inf, 0.0, 0.0
        for subframe in range(subframe_powers.shape[2]):
            subframe_power = 0.0
            for i in range(size):
                subframe_power += subframe_powers[f, i, subframe]
            min_power, max_power, mean = (
                min(min_power, subframe_power),
                max(max_power, subframe_power),
                mean + subframe_power / subframe_powers.shape[2],
            )
        power_ranges[f] = max(
            (max_power - min_power) * power / max(mean, 1e-300) - noise_power_range, 0.0
        )


@compile_kernel(f"i8({_SUBFRAME_POWERS}, c8[:,:,:,::1], f8, f8[::1], i8, i8[::1])")
def count_occupied_frames(
    subframe_powers: np.ndarray,
    frames: np.ndarray,
    subframe_threshold: float,
    band_thresholds: np.ndarray,
    run_length: int,
    run_lengths: np.ndarray,
) -> int:
    """Fill `run_lengths` with the count of consecutive occupied frames, and return its maximum.

    The count continues from `run_length`. A single-antenna frame is occupied if all of its
    subframes and 3/4 of its bands exceed their thresholds.
    """
    max_length = 0
    for f in range(len(frames)):
        occupied_subframe_count = occupied_band_count = 0
        for subframe in range(subframe_powers.shape[2]):
            occupied_subframe_count += subframe_powers[f, 0, subframe] > subframe_threshold
        for band in range(len(band_thresholds)):
            occupied_band_count += frames[f, band, 0, 0].real > band_thresholds[band]
        is_occupied = occupied_subframe_count == subframe_powers.shape[
            2
        ] and 4 * occupied_band_count >= 3 * len(band_thresholds)
        run_lengths[f] = run_length = run_length + 1 if is_occupied else 0
        max_length = max(max_length, run_length)
    return max_length


@compile_kernel("i8(c8[:,:,:,::1], f8[::1], f8[::1], f8, i8[::1], i8[::1])")
def count_dwell_times(
    frames: np.ndarray,
    band_thresholds: np.ndarray,
    scores: np.ndarray,
    max_score: float,
    dwell_times: np.ndarray,
    out: np.ndarray,
) -> int:
    """Fill `out` (frames,) with the maximum dwell time over the bands, and return its maximum.

    A band's dwell time is the number of frames with `scores` up to `max_score` since its power per
    antenna was last at or below its threshold. `dwell_times` (bands,) persists between calls.
    """
    max_length, size = 0, frames.shape[2]
    for f in range(len(frames)):
        out[f], is_counted = 0, scores[f] <= max_score
        for band in range(len(band_thresholds)):
            power = 0.0
            for i in range(size):
                power += frames[f, band, i, i].real
            dwell_times[band] = (
                dwell_times[band] + is_counted if power > size * band_thresholds[band] else 0
            )
            out[f] = max(out[f], dwell_times[band])
        max_length = max(max_length, out[f])
    return max_length


@compile_kernel(f"Tuple((f8, f8, i8))({_SUBFRAME_POWERS}, f4[:,:], i4[:,:])")
def find_extrema(
    subframe_powers: np.ndarray, peaks: np.ndarray, peak_counts: np.ndarray
) -> tuple[float, float, int]:
    """Return the minimum subframe power (−1 if any is not finite), maximum peak and peak count."""
    min_power, max_peak, max_peak_count = np.inf, 0.0, 0
    for f in range(len(subframe_powers)):
        for i in range(subframe_powers.shape[1]):
            max_peak, max_peak_count = (
                max(max_peak, peaks[f, i]),
                max(max_peak_count, peak_counts[f, i]),
            )
            for subframe in range(subframe_powers.shape[2]):
                power = subframe_powers[f, i, subframe]
                min_power = min(min_power, power if np.isfinite(power) else -1.0)
    return min_power, max_peak, max_peak_count


@compile_kernel("f8(Array(c8, 3, 'A', readonly=True), i8)")
def find_tail_amplitude(samples: np.ndarray, count: int) -> float:
    """Return the maximum magnitude in samples[:, :, -count:], or NaN if there is one."""
    max_power = 0.0
    for sample in samples[:, :, -count:].flat:
        max_power = np.maximum(
            max_power, np.float64(sample.real) ** 2 + np.float64(sample.imag) ** 2
        )
    return max_power**0.5


@compile_kernel("void(c8[::1], c8[:,:,:,:], c8[:,:], f4[:,:,:])")
def scale_measurements(
    gains: np.ndarray, covariances: np.ndarray, means: np.ndarray, subframe_powers: np.ndarray
) -> None:
    """Apply each antenna's complex gain to the fields of `BandMeter`, in place."""
    frame_count, band_count, size, _ = covariances.shape
    for f in range(frame_count):
        for i in range(size):
            for j in range(size):
                factor = gains[i] * gains[j].conjugate()
                for band in range(band_count):
                    covariances[f, band, i, j] *= factor
            means[f, i] *= gains[i]
            for subframe in range(subframe_powers.shape[2]):
                subframe_powers[f, i, subframe] *= gains[i].real ** 2 + gains[i].imag ** 2


@compile_kernel("f8(f8[::1])")
def find_maximum(values: np.ndarray) -> float:
    """Return `values.max()` without NumPy's call overhead. It is NaN if any value is."""
    maximum = -np.inf
    for value in values:
        maximum = np.maximum(maximum, value)
    return maximum


@compile_kernel("Tuple((f8, i8))(Array(f8, 1, 'A', readonly=True), f8, f8, f8[::1])")
def rescale_scores(
    scores: np.ndarray, zero_score: float, unit_score: float, out: np.ndarray
) -> tuple[float, int]:
    """Fill `out` with `scores` on a scale with `zero_score` at 0 and `unit_score` at 1.

    Return the maximum and the count of the finite results. The others become NaN.
    """
    peak_score, finite_count = -np.inf, 0
    for index, score in enumerate(scores):
        out[index] = (score - zero_score) / (unit_score - zero_score)
        if np.isfinite(out[index]):
            peak_score, finite_count = max(peak_score, out[index]), finite_count + 1
        else:
            out[index] = np.nan
    return peak_score, finite_count
