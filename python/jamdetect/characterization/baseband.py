"""The samples of one signal in noise, with gaps, and their second-order statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

# Resolution of the spectra that describe a signal's band.
BIN_COUNT = 128
# Samples are valid or invalid in blocks of a multiple of this length.
MASK_BLOCK_LENGTH = 8
# The longest lag of the autocorrelation, as a fraction of all samples.
MAX_LAG_FRACTION = 0.2


def compute_power(samples: np.ndarray) -> np.ndarray:
    """Return |samples|², with one allocation."""
    powers = np.abs(samples)
    return np.square(powers, out=powers)


def get_quantile(values: np.ndarray, fraction: float) -> np.ndarray:
    """Return the quantile along the first axis, without the overhead of `np.quantile`."""
    return np.sort(values, axis=0)[int(fraction * len(values))]


def split_into_blocks(values: np.ndarray, block_length: int) -> np.ndarray:
    """Return `values` (..., time) as (..., blocks, block_length), without the remainder."""
    block_count = values.shape[-1] // block_length
    blocks = values[..., : block_count * block_length]
    return blocks.reshape(*values.shape[:-1], block_count, block_length)


def transform_blocks(samples: np.ndarray, bin_count: int) -> np.ndarray:
    """Return Hann-windowed spectra (..., blocks, bin_count), lowest frequency first.

    White noise of power p has a mean squared magnitude of p in each bin.
    """
    window = np.hanning(bin_count + 2)[1:-1]
    # Alternating signs move 0 Hz to the middle bin.
    window *= (-1) ** np.arange(bin_count) / np.linalg.norm(window)
    blocks = split_into_blocks(samples, bin_count) * window.astype(np.complex64)
    return fft.fft(blocks, overwrite_x=True)


def correlate(values: np.ndarray, lag_count: int) -> np.ndarray:
    """Return Σ values[n + lag] values*[n] over all rows of `values` (rows, time), at each lag."""
    fft_size = fft.next_fast_len(values.shape[1] + lag_count, real=True)
    if not np.iscomplexobj(values):
        return fft.irfft(compute_power(fft.rfft(values, fft_size)).sum(0), fft_size)[:lag_count]
    # The power spectrum is real, which halves the cost of its inverse transform.
    return fft.ihfft(compute_power(fft.fft(values, fft_size)).sum(0))[:lag_count]


def resample_spectrum(spectrum: np.ndarray, bin_count: int) -> np.ndarray:
    """Return `spectrum` (bins,) interpolated to `bin_count` bins over the same band."""
    frequencies = np.arange(len(spectrum)) / len(spectrum)
    return np.interp(np.arange(bin_count) / bin_count, frequencies, spectrum, period=1)


def find_band_edges(spectrum: np.ndarray) -> tuple[float, float]:
    """Return the outermost frequencies (cycles per sample) within 8 dB of the typical level."""
    bins = np.flatnonzero(spectrum * spectrum.sum() >= 0.15 * (spectrum @ spectrum))
    return float(bins[0] / len(spectrum) - 0.5), float((bins[-1] + 1) / len(spectrum) - 0.5)


def compute_equivalent_width(spectrum: np.ndarray) -> float:
    """Return the fraction of the bins that a flat spectrum with the same concentration fills."""
    return float(spectrum.mean() ** 2 / max(np.mean(spectrum**2), 1e-30))


@dataclass(frozen=True)
class Baseband:
    """Segments of a signal in noise. Time is continuous within a segment, but not between two.

    Attributes:
        samples: (segments, time) complex64, zero outside `valid_mask`.
        valid_mask: (segments, time).
        noise_spectrum: (bins,) the power of noise plus interference, lowest frequency first.
    """

    samples: np.ndarray
    valid_mask: np.ndarray
    noise_spectrum: np.ndarray
    rate_hz: float

    def select_samples(self, mask: np.ndarray) -> "Baseband":
        """Return a copy in which only the samples in `mask` (segments, time) remain valid."""
        return Baseband(
            self.samples * mask, self.valid_mask & mask, self.noise_spectrum, self.rate_hz
        )

    @cached_property
    def valid_count(self) -> int:
        return int(np.count_nonzero(self.valid_mask))

    @cached_property
    def sample_powers(self) -> np.ndarray:
        return compute_power(self.samples)

    @cached_property
    def total_power(self) -> float:
        """The mean power of signal plus noise."""
        return max(float(self.sample_powers.sum()) / max(self.valid_count, 1), 1e-30)

    @cached_property
    def noise_fraction(self) -> float:
        """The noise power over `total_power`, below 1."""
        return min(float(self.noise_spectrum.mean()) / self.total_power, 0.999)

    @cached_property
    def spectrum(self) -> np.ndarray:
        """The signal power (bins,), without the noise."""
        bin_count = min(BIN_COUNT, max(self.samples.shape[1] // 8, 8))
        powers = compute_power(transform_blocks(self.samples, bin_count)).sum((0, 1))
        powers *= self.total_power / max(powers.mean(), 1e-30)
        noise = resample_spectrum(self.noise_spectrum, bin_count)
        return (powers - noise).clip(1e-9 * self.total_power).astype(float)

    @cached_property
    def band_hz(self) -> tuple[float, float]:
        """The lowest and highest frequency of the signal."""
        low, high = find_band_edges(self.spectrum)
        return low * self.rate_hz, high * self.rate_hz

    @property
    def span(self) -> float:
        """The width of `band_hz` in cycles per sample."""
        return (self.band_hz[1] - self.band_hz[0]) / self.rate_hz

    @cached_property
    def equivalent_width(self) -> float:
        """The number of independent values per sample."""
        return max(compute_equivalent_width(self.spectrum), 1 / len(self.spectrum))

    @cached_property
    def pair_counts(self) -> np.ndarray:
        """The number of pairs of valid samples at each lag."""
        lag_count = min(int(MAX_LAG_FRACTION * self.samples.size), self.samples.shape[1] // 2)
        block_mask = self.valid_mask[:, ::MASK_BLOCK_LENGTH].astype(np.float32)
        counts = correlate(block_mask, lag_count // MASK_BLOCK_LENGTH + 2) * MASK_BLOCK_LENGTH
        lags = np.arange(lag_count) / MASK_BLOCK_LENGTH
        return np.interp(lags, np.arange(len(counts)), counts).clip(1).astype(np.float32)

    @cached_property
    def autocorrelation(self) -> np.ndarray:
        """The complex autocorrelation over `total_power`, at the lags of `pair_counts`."""
        products = correlate(self.samples, len(self.pair_counts))
        return products / (self.pair_counts * np.float32(self.total_power))

    @cached_property
    def limited_samples(self) -> np.ndarray:
        """`samples` scaled to 1, with the top tenth clipped so that no impulse dominates."""
        step = self.valid_count // 1000 | 1
        powers = self.sample_powers.ravel()[::step][self.valid_mask.ravel()[::step]]
        limit = max(float(get_quantile(powers, 0.9)), 1e-30) if len(powers) else 1
        return self.samples * (1 / np.sqrt(np.maximum(self.sample_powers, np.float32(limit))))
