"""Clipping, detected as an accumulation of samples at the highest value."""

from dataclasses import dataclass

import numpy as np

from jamdetect.kernels.simd import compile_kernel


@dataclass(frozen=True)
class ClippingThresholds:
    """The tuning constants of clipping detection.

    Attributes:
        min_peak_count: Subframe streams that must reach a frame's peak value for it to be tested.
        min_amplitude_ratio: Lowest clipped amplitude, as a multiple of the noise amplitude.
        rail_fraction: Fraction of the rail from which a peak is at the rail.
        max_unclipped_ratio: Samples at an extreme value per sample at the next value that a
            quantized signal can have without clipping. A noise-free tone has up to 2.4.
        min_excess_count: Samples at an extreme value beyond that ratio that indicate clipping.
        frequent_fraction: Fraction of clipped frames above which clipping is frequent.
    """

    min_peak_count: int = 3
    min_amplitude_ratio: float = 4.0
    rail_fraction: float = 0.98
    max_unclipped_ratio: float = 4.0
    min_excess_count: int = 10
    frequent_fraction: float = 0.1


THRESHOLDS = ClippingThresholds()


def find_clipped_channels(
    samples: np.ndarray, peak_counts: np.ndarray, noise_powers: np.ndarray
) -> np.ndarray:
    """Return the mask (frames, channels) of clipping in `samples` (frames, channels, time).

    `peak_counts` is the field `ties` of `Frames.levels`. `noise_powers` is in the units of
    `samples`, and broadcasts to (frames, channels).
    """
    min_amplitudes = np.empty(peak_counts.shape)
    min_amplitudes[:] = THRESHOLDS.min_amplitude_ratio * np.sqrt(noise_powers)
    is_clipped = peak_counts >= THRESHOLDS.min_peak_count
    _confirm_clipping(
        samples,
        min_amplitudes,
        THRESHOLDS.max_unclipped_ratio,
        THRESHOLDS.min_excess_count,
        is_clipped,
    )
    return is_clipped


def find_clipped_frames(measured: np.ndarray) -> np.ndarray:
    """Return the mask of the frames that reach their common peak repeatedly."""
    peaks = measured["peak"]
    # A few frames may precede a drop of the rail, or hold a glitch.
    rail = np.sort(peaks.max(1))[int((1 - THRESHOLDS.frequent_fraction) * len(peaks))]
    is_recurring = measured["ties"] >= THRESHOLDS.min_peak_count
    return (is_recurring & (peaks >= THRESHOLDS.rail_fraction * rail)).any(1)


def is_often_clipped(measured: np.ndarray) -> bool:
    if not np.count_nonzero(measured["ties"] >= THRESHOLDS.min_peak_count):
        return False
    return bool(find_clipped_frames(measured).mean() > THRESHOLDS.frequent_fraction)


@compile_kernel("Tuple((f8, i8, i8))(Array(f4, 1, 'A', readonly=True), f4)")
def _count_highest_values(values: np.ndarray, sign: float) -> tuple[float, int, int]:
    """Return the maximum of sign · values, its count, and the count of the next lower value."""
    highest = second = -np.inf
    highest_count = second_count = 0
    for index in range(len(values)):
        value = sign * values[index]
        if value < second:
            continue
        if value > highest:
            second, second_count, highest, highest_count = highest, highest_count, value, 1
        elif value == highest:
            highest_count += 1
        else:
            second, second_count = value, 1 + second_count * (value == second)
    return highest, highest_count, second_count


@compile_kernel("void(Array(c8, 3, 'A', readonly=True), f8[:,:], f8, i8, b1[:,:])")
def _confirm_clipping(
    samples: np.ndarray,
    min_amplitudes: np.ndarray,
    max_ratio: float,
    min_excess_count: int,
    is_clipped: np.ndarray,
) -> None:
    """Clear the candidates in `is_clipped` where neither I nor Q accumulates at an extreme."""
    for row, channel in np.ndindex(is_clipped.shape):
        if not is_clipped[row, channel]:
            continue
        is_clipped[row, channel] = False
        # The rails of the two signs differ by a step in two's complement.
        for part in (samples[row, channel].real, samples[row, channel].imag):
            high, high_count, below_count = _count_highest_values(part, 1)
            low, low_count, above_count = _count_highest_values(part, -1)
            if high + low <= 2 * min_amplitudes[row, channel]:
                continue
            # Noise below one step accumulates at its mean, which can be an extreme too.
            is_centered = abs(high - low - 2 * part.mean()) < (high + low) / 2
            excess = max(high_count - max_ratio * below_count, low_count - max_ratio * above_count)
            is_clipped[row, channel] |= is_centered and excess >= min_excess_count
