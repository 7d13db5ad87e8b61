"""Tests that tell unmodulated carriers and noise from a signal that carries data."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from jamdetect.characterization.baseband import (
    Baseband,
    compute_power,
    get_quantile,
    split_into_blocks,
)


@dataclass(frozen=True)
class ModulationThresholds:
    """Tuning constants of the modulation tests."""

    # A carrier stays coherent for this fraction of the observation. Longer fails under fading.
    coherence_fraction: float = 0.08
    # Weaker lines, as a fraction of the signal power, arise by chance in narrowband noise.
    min_line_fraction: float = 0.025
    # Noise has a kurtosis of 2, pulse-shaped QAM up to 1.6, and bursts much more.
    kurtosis_tolerance: float = 0.27
    # Standard errors by which a cyclic prefix's correlation exceeds that of noise.
    min_prefix_z_score: float = 4.3
    # Exact matches at one lag, beyond those that noise has by chance.
    min_fragment_count: float = 1.2
    # Factor by which the beat of a carrier with another signal may differ from its expected power.
    beat_tolerance: float = 1.6


THRESHOLDS = ModulationThresholds()
# Independent samples in a block whose power is taken as constant.
KURTOSIS_BLOCK_SIZE = 100
# Independent samples in a fragment of a cyclic prefix, and the fragments that are searched.
FRAGMENT_SIZE = 8
MAX_FRAGMENT_COUNT = 64
# Bounds the cost for a signal that is much narrower than its filter.
MAX_FRAGMENT_LENGTH = 64


def find_spectral_lines(baseband: Baseband) -> np.ndarray:
    """Return the power of each unmodulated carrier over `total_power`, the strongest first.

    Only carriers remain in the autocorrelation at long lags, which gaps do not bias.
    """
    lag_count = int(THRESHOLDS.coherence_fraction * baseband.samples.size)
    tail = baseband.autocorrelation[: max(lag_count, 8)]
    window = np.hanning(len(tail)).astype(np.float32)
    window *= baseband.pair_counts[: len(tail)] > 0.1 * baseband.valid_count
    powers = np.abs(fft.fft(tail * window, fft.next_fast_len(6 * len(tail)))) / max(window.sum(), 1)
    min_power = THRESHOLDS.min_line_fraction * max(1 - baseband.noise_fraction, 0.3)
    is_line = (powers == ndimage.maximum_filter1d(powers, 25, mode="wrap")) & (powers > min_power)
    return -np.sort(-powers[is_line])


def estimate_kurtosis(baseband: Baseband) -> tuple[float, float]:
    """Return E|s|⁴ / (E|s|²)² of the signal without the noise, and its standard error for noise.

    The median over blocks ignores fading, and traffic in a minority of them.
    """
    powers = baseband.sample_powers[baseband.valid_mask]
    independent_count = len(powers) * baseband.equivalent_width
    block_count = int(independent_count / KURTOSIS_BLOCK_SIZE) or 1
    blocks = split_into_blocks(powers, len(powers) // block_count)
    kurtosis = get_quantile((blocks**2).mean(1) / (blocks.mean(1) ** 2).clip(1e-30), 0.49)
    # Gaussian noise adds nothing to the fourth cumulant. The median of short blocks is 2.5% low.
    scale = 1 / (1 - baseband.noise_fraction) ** 2
    return float(2 + (1.025 * kurtosis - 2) * scale), float(2 * scale / np.sqrt(independent_count))


def is_carrier_unmodulated(baseband: Baseband, carrier_fraction: float) -> bool:
    """Return whether the power beside a carrier is another signal's, such as its victim's.

    An independent signal beats with the carrier in amplitude and in phase alike. The sidebands of
    AM give twice that variance of the envelope, and those of FM none.
    """
    powers = baseband.sample_powers[baseband.valid_mask]
    blocks = split_into_blocks(powers, max(len(powers) // 8, 1))
    variances = np.quantile(blocks.var(1) / (blocks.mean(1) ** 2).clip(1e-30), [0.3, 0.7])
    noise_fraction = baseband.noise_fraction
    low, high = variances - noise_fraction * (2 - noise_fraction)
    expected = 2 * carrier_fraction * (1 - carrier_fraction - noise_fraction)
    tolerance = THRESHOLDS.beat_tolerance
    return bool(low > expected / tolerance and high < expected * tolerance)


def has_noise_kurtosis(baseband: Baseband) -> bool:
    """Return whether the kurtosis is consistent with noise. That of a weak signal always is."""
    kurtosis, standard_error = estimate_kurtosis(baseband)
    return abs(kurtosis - 2) < THRESHOLDS.kurtosis_tolerance + 2 * standard_error


def is_gaussian(baseband: Baseband) -> bool:
    """Return whether there is evidence that the signal is stationary and Gaussian."""
    kurtosis, standard_error = estimate_kurtosis(baseband)
    # Keying at a duty cycle of one half has the kurtosis of noise, but not its mean amplitude.
    mean_amplitude = np.sqrt(baseband.sample_powers).sum() / baseband.valid_count
    rayleigh_error = mean_amplitude**2 / baseband.total_power / (np.pi / 4) - 1
    tolerance = THRESHOLDS.kurtosis_tolerance
    return bool(max(abs(kurtosis - 2), 2 * standard_error, 4 * abs(rayleigh_error)) < tolerance)


def has_repeated_fragments(baseband: Baseband) -> bool:
    """Return whether short fragments recur at one lag, which finds OFDM in a few symbols.

    A cyclic prefix adds little to the autocorrelation, but matches its original almost exactly.
    """
    length = min(int(FRAGMENT_SIZE / baseband.equivalent_width), MAX_FRAGMENT_LENGTH)
    samples = baseband.samples[baseband.valid_mask][: MAX_FRAGMENT_COUNT * length]
    lag_count = len(samples) // 3
    # With more samples, the autocorrelation is the more sensitive test.
    is_brief = (
        baseband.valid_count * baseband.equivalent_width < 8 * FRAGMENT_SIZE * MAX_FRAGMENT_COUNT
    )
    if lag_count < 4 * length or not is_brief:
        return False
    windows = sliding_window_view(samples, length)
    norms = np.sqrt(np.convolve(compute_power(samples), np.ones(length, np.float32), "valid"))
    windows = windows / norms.clip(1e-15)[:, None]
    starts = np.arange(0, len(windows) - 3 * length, length // 2)
    coherence = compute_power(windows[starts].conj() @ windows.T)
    indices = starts[:, None] + np.arange(3 * length, lag_count)
    matches = np.take_along_axis(coherence, indices.clip(max=len(windows) - 1), axis=1)
    scores = ((matches * matches * (indices < len(windows))) ** 2).sum(0)
    return bool(scores.max() > THRESHOLDS.min_fragment_count + 4 * np.median(scores))


def has_cyclic_prefix(baseband: Baseband, interference_fraction: float = 0.0) -> bool:
    """Return whether a part of each symbol repeats, as in OFDM. An echo repeats continuously.

    Other signals, with `interference_fraction` of the power, can add that much correlation.
    """
    width = baseband.equivalent_width
    lags = np.arange(int(12 / width), len(baseband.pair_counts))
    if not len(lags):
        return False
    # Noise with sharp band edges has autocorrelation sidelobes at all short lags.
    coherence = np.abs(baseband.autocorrelation[lags]) - 1.5 / (np.pi * width * lags)
    z_scores = (coherence - interference_fraction) * np.sqrt(baseband.pair_counts[lags] * width)
    index = int(np.argmax(z_scores))
    # The median is 0.83 for stationary noise, and more for bursts and carriers.
    neighbors = z_scores[max(index - lags[index] // 4, 0) : index + lags[index] // 4]
    if z_scores[index] < THRESHOLDS.min_prefix_z_score * max(np.median(neighbors) / 0.83, 0.9):
        return False
    lag = int(lags[index])
    products = baseband.samples[:, lag:] * baseband.samples[:, :-lag].conj()
    sums = split_into_blocks(products, lag // 8).sum(2)
    segments = split_into_blocks(sums, 16 * lag // (lag // 8))
    if not segments.size:
        return bool(coherence[index] < 0.5)
    # A symbol is 1 to 1.6 lags long, so its rate falls in bins 10 to 16 of a segment of 16 lags.
    powers = compute_power(fft.fft(segments)).sum((0, 1))
    powers -= np.median(powers[4:32])
    return bool(powers[10:17].max() > 0.2 * powers[0])
