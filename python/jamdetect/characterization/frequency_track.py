"""How a carrier moves in frequency: sweeps, chirp modulation and hops.

The tests use products of samples in which the carrier's phase cancels, so they also hold for a
free-running oscillator.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jamdetect.characterization.baseband import Baseband, compute_power, split_into_blocks
from jamdetect.characterization.modulation import estimate_kurtosis
from jamdetect.characterization.periodicity import estimate_period

LAGS = np.unique(np.rint(1.2 ** np.arange(40)).astype(int))
POINT_COUNT = 1000
# LoRa's bandwidths below 1 GHz and at 2.4 GHz. A symbol has 2⁵ to 2¹² chips.
LORA_BANDWIDTHS_HZ = np.concatenate(
    [500e3 / np.array([1, 2, 4, 8, 12, 16, 24, 32, 48, 64]), 1625e3 / np.array([1, 2, 4, 8])]
)
LORA_SYMBOL_SECONDS = 2.0 ** np.arange(5, 13)[:, None] / LORA_BANDWIDTHS_HZ


@dataclass(frozen=True)
class TrackThresholds:
    """Tuning constants of the tests on the frequency track."""

    # Tonality of a single carrier at high SNR. Noise and many tones stay below 0.4.
    min_tonality: float = 0.6
    # A linear sweep has a linearity of 1, sinusoidal frequency modulation 0.4, and noise 0.
    min_linearity: float = 0.5
    # A sweep that loses its tonality within this lag is too fast to show its linearity. It must
    # leave the band, which raises its kurtosis, and repeat faster than the pitch of speech.
    max_fast_lag: int = 6
    min_fast_kurtosis: float = 1.8
    max_fast_period_seconds: float = 0.002
    # Packets with one preamble resemble fewer of its periods.
    min_fast_period_count: int = 20
    # Equivalent bandwidth over the span. A comb of a few tones has less.
    min_fill_fraction: float = 0.23
    # Fraction of its span that a sweep must be able to cross in the window.
    min_swept_fraction: float = 0.15
    # Band times sweep duration. The preamble of FSK has less.
    min_time_bandwidth_product: float = 11.5
    # Correlation of the frequency track at one period.
    min_similarity: float = 0.4
    # Fraction by which that correlation falls short of the tonality in an exact repetition.
    max_exact_mismatch: float = 0.15
    # Relative error of a measured sweep rate.
    rate_tolerance: float = 0.08
    # Lag, times the span, by which any noise-modulated carrier has moved.
    max_smooth_lag: float = 100.0
    # FSK has up to four frequencies.
    min_hop_frequency_count: int = 5


THRESHOLDS = TrackThresholds()


class Sweep(NamedTuple):
    """A sweep.

    Attributes:
        rate_hz_per_second: None if it is too fast to resolve.
        period_seconds: None if it was not seen to repeat.
        is_periodic: It repeated too often for the symbols of chirp modulation to do so by chance.
    """

    rate_hz_per_second: float | None
    period_seconds: float | None
    is_periodic: bool = True
    is_chirp_modulation: bool = False


@dataclass(frozen=True)
class FrequencyTrack:
    """The features of the instantaneous frequency of `baseband`, each computed on first access."""

    baseband: Baseband

    @cached_property
    def curvature(self) -> np.ndarray:
        """The normalized mean of x[n + lag] x*[n]² x[n − lag] at the first LAGS.

        It is 1 for a carrier, exp(2πj k lag²) for a sweep of k cycles per sample², and the real
        part of that for a triangular sweep. For any Gaussian signal it is real and not negative.
        """
        samples = self.baseband.limited_samples
        lags = LAGS[: np.searchsorted(LAGS[:-1], samples.shape[1] // 4)]
        padded = np.pad(samples, ((0, 0), (lags[-1], lags[-1]))).ravel()
        # The strongest samples are those in which a sweep is inside the band.
        powers = compute_power(padded)
        indices = np.flatnonzero(powers >= min(powers.sum() / self.baseband.valid_count, 0.5))
        indices = indices[np.arange(POINT_COUNT) * len(indices) // POINT_COUNT]
        products = padded[indices + lags[:, None]] * padded[indices - lags[:, None]]
        centers = padded[indices].conj() ** 2
        return (products @ centers) / (np.abs(products) @ np.abs(centers)).clip(1e-30)

    @cached_property
    def _tonal_index(self) -> int:
        """The index into LAGS at which a Gaussian signal of this band has lost its correlation."""
        return int(np.argmin(np.abs(LAGS[: len(self.curvature)] - 0.8 / self.baseband.span)))

    @property
    def tonality(self) -> float:
        """How much the signal is one carrier at a time: 1 for wideband FM, 0.1 for noise."""
        return float(abs(self.curvature[self._tonal_index]))

    @property
    def _min_tonality(self) -> float:
        return THRESHOLDS.min_tonality * max(1 - self.baseband.noise_fraction, 0.4)

    @cached_property
    def sweep(self) -> Sweep | None:
        """The sweep that the signal consists of, if any."""
        fill_fraction = self.baseband.equivalent_width / self.baseband.span
        if self.tonality < self._min_tonality or fill_fraction < THRESHOLDS.min_fill_fraction:
            return None
        return self._find_linear_sweep() or self._find_fast_sweep()

    def _find_linear_sweep(self) -> Sweep | None:
        curvature = self.curvature / self.tonality
        # The phase passes π/2 at the first zero of the real part, and π at √2 times that lag.
        index = int(np.argmax(curvature.real < 0))
        near = curvature[: np.searchsorted(LAGS, 1.5 * LAGS[index], "right")]
        linearity = np.where(near.real < 0, np.abs(near), np.abs(near.imag)).max()
        if not index or linearity < THRESHOLDS.min_linearity:
            return None
        crossing = [index, index - 1]
        squared_lag = float(np.interp(0, curvature.real[crossing], LAGS[crossing] ** 2))
        rate_hz_per_second = self.baseband.rate_hz**2 / (4 * squared_lag)
        span_hz = self.baseband.span * self.baseband.rate_hz
        period_seconds, similarity = self._estimate_period(step=int(squared_lag**0.5 / 2) or 1)
        if not self._is_resolved(period_seconds or span_hz / rate_hz_per_second):
            return None
        seconds = self.baseband.valid_count / self.baseband.rate_hz
        # A drifting carrier among wider signals has a slope too, but not their span.
        if rate_hz_per_second * seconds < THRESHOLDS.min_swept_fraction * span_hz:
            return None
        period_count = seconds / (period_seconds or np.inf)
        mismatch = max(1 - similarity / self.tonality, 0)
        # LoRa's symbols are cyclic shifts of one sawtooth, so a few of them repeat roughly at some
        # lag, and two or three may repeat exactly.
        is_sawtooth = np.abs(near.imag).max() > linearity / 2
        is_exact = mismatch < THRESHOLDS.max_exact_mismatch
        is_periodic = period_count > ((4 if is_sawtooth else 1) if is_exact else 16)
        # The period is less accurate from few symbols, or if a payload follows the preamble.
        period_tolerance = 0.001 + 0.02 / max(period_count, 1) + 0.05 * mismatch**2
        has_period = np.abs((period_seconds or 0) / LORA_SYMBOL_SECONDS - 1) < period_tolerance
        has_band = (not is_periodic) & (span_hz < 1.3 * LORA_BANDWIDTHS_HZ)
        rate_errors = np.abs(rate_hz_per_second * LORA_SYMBOL_SECONDS / LORA_BANDWIDTHS_HZ - 1)
        # Downchirps bias the rate, which matters less if the period also matches.
        is_lora = np.any(
            rate_errors < THRESHOLDS.rate_tolerance * np.where(has_period, 2, has_band)
        )
        return Sweep(rate_hz_per_second, period_seconds, is_periodic, bool(is_lora))

    def _find_fast_sweep(self) -> Sweep | None:
        early = self.curvature[: np.searchsorted(LAGS, THRESHOLDS.max_fast_lag, "right")]
        if (
            early.real.min() > self.tonality / 3
            or estimate_kurtosis(self.baseband)[0] < THRESHOLDS.min_fast_kurtosis
        ):
            return None
        period_seconds = self._estimate_period(step=1)[0] or 0
        seconds = self.baseband.valid_count / self.baseband.rate_hz
        is_short = period_seconds < min(
            THRESHOLDS.max_fast_period_seconds, seconds / THRESHOLDS.min_fast_period_count
        )
        return (
            Sweep(None, period_seconds) if is_short and self._is_resolved(period_seconds) else None
        )

    def _is_resolved(self, sweep_seconds: float) -> bool:
        span_hz = self.baseband.span * self.baseband.rate_hz
        return span_hz * sweep_seconds >= THRESHOLDS.min_time_bandwidth_product

    def _estimate_period(self, step: int) -> tuple[float | None, float]:
        """Return the period in seconds and its similarity, from sums of `step` samples."""
        samples, valid_mask = self.baseband.limited_samples, self.baseband.valid_mask
        # At this delay the phase of the product turns by most of a cycle over the band.
        delay = int(0.8 / self.baseband.span) or 1
        products = samples[:, delay:] * samples[:, :-delay].conj()
        period = estimate_period(
            split_into_blocks(products, step).sum(2),
            split_into_blocks(valid_mask[:, delay:], step)[..., 0],
        )
        if period.similarity < THRESHOLDS.min_similarity:
            return None, 0.0
        return period.length * step / self.baseband.rate_hz, period.similarity

    @property
    def is_frequency_modulated(self) -> bool:
        """Whether it stays one carrier for longer than a symbol of PSK with the same band."""
        index = min(int(np.searchsorted(LAGS, 1 / self.baseband.span)), len(self.curvature) - 1)
        return bool(self.curvature[: index + 1].real.min() >= 0.75 * self._min_tonality)

    @property
    def is_hopping(self) -> bool:
        """Whether a carrier dwells on many frequencies in turn, and jumps between them."""
        span = self.baseband.span
        index = min(np.searchsorted(LAGS, 4 / span), len(self.curvature) - 1)
        lags, values = LAGS[index:], self.curvature[index:].real
        if values[0] < 0.75 * self._min_tonality:
            return False
        # Jumps lower the curvature in proportion to the lag, and a smooth track with its fourth
        # power: from 0.8 to 0.3, the lag grows by a factor of 3.5 or of 1.5.
        early, late = (
            lags[np.argmax(np.append(values, 0) < level * values[0])] for level in (0.8, 0.3)
        )
        is_abrupt = late > 2.3 * early or late * span > THRESHOLDS.max_smooth_lag
        spectrum = self.baseband.spectrum
        is_peak = spectrum == ndimage.maximum_filter1d(spectrum, 5).clip(0.015 * spectrum.max())
        return bool(is_abrupt and np.count_nonzero(is_peak) >= THRESHOLDS.min_hop_frequency_count)
