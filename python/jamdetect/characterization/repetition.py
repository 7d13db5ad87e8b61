"""Sweeps whose waveform repeats exactly, which shows when they are too weak or fast to follow."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jamdetect.characterization.baseband import Baseband
from jamdetect.characterization.frequency_track import FrequencyTrack, Sweep
from jamdetect.characterization.modulation import estimate_kurtosis
from jamdetect.characterization.periodicity import estimate_period


@dataclass(frozen=True)
class RepetitionThresholds:
    """Tuning constants of the tests on a repeating waveform."""

    # Range of the repeating fraction of the total power in which periods are averaged.
    min_coherence: float = 0.15
    max_coherence: float = 0.85
    # Equivalent bandwidth over the sample rate. The carriers of FSK also repeat, but have less.
    min_width: float = 0.1
    # A sweep that crosses the band within a sample leaves impulses, which fill the band.
    min_impulse_kurtosis: float = 4.0
    min_impulse_span: float = 0.75


THRESHOLDS = RepetitionThresholds()
# Periods on each side of a sample that are averaged with it.
AVERAGED_PERIOD_COUNT = 6


class Repetition(NamedTuple):
    """The fraction of the total power that repeats, and the shortest lags at which it does."""

    coherence: float
    lags: np.ndarray


def find_repetition(baseband: Baseband) -> Repetition | None:
    """Return the peaks of the autocorrelation beyond its main lobe, if they are significant."""
    is_tested = baseband.pair_counts > 0.25 * baseband.valid_count
    magnitudes = np.abs(baseband.autocorrelation) * is_tested
    magnitudes *= np.maximum.accumulate(magnitudes < THRESHOLDS.min_coherence)
    coherence = float(magnitudes.max(initial=0))
    standard_error = (baseband.valid_count * baseband.equivalent_width) ** -0.5
    if coherence < max(THRESHOLDS.min_coherence, 8 * standard_error):
        return None
    is_peak = magnitudes[1:-1] >= np.maximum(magnitudes[:-2], magnitudes[2:]).clip(0.85 * coherence)
    return Repetition(coherence, np.flatnonzero(is_peak)[:AVERAGED_PERIOD_COUNT] + 1)


def find_repeating_sweep(baseband: Baseband, repetition: Repetition) -> Sweep | None:
    """Return the sweep in the mean of several periods, or the one that left periodic impulses."""
    if baseband.equivalent_width < THRESHOLDS.min_width:
        return None
    is_noisy = repetition.coherence < THRESHOLDS.max_coherence
    sweep = FrequencyTrack(_average_periods(baseband, repetition.lags)).sweep if is_noisy else None
    # Averaging makes any signal periodic, so only a linear sweep counts.
    if sweep and sweep.rate_hz_per_second and sweep.period_seconds:
        return sweep
    if (
        repetition.coherence < 0.7 * (1 - baseband.noise_fraction)
        or baseband.span < THRESHOLDS.min_impulse_span
        or estimate_kurtosis(baseband)[0] < THRESHOLDS.min_impulse_kurtosis
    ):
        return None
    period = estimate_period(baseband.sample_powers, baseband.valid_mask)
    return Sweep(None, period.length / baseband.rate_hz or None)


def _average_periods(baseband: Baseband, lags: np.ndarray) -> Baseband:
    samples, valid_mask = baseband.samples, baseband.valid_mask
    sums, counts = samples.copy(), valid_mask.astype(np.float32)
    for lag, correlation in zip(lags, baseband.autocorrelation[lags], strict=True):
        phasor = np.complex64(correlation / abs(correlation))
        sums[:, lag:] += samples[:, :-lag] * phasor
        sums[:, :-lag] += samples[:, lag:] * phasor.conjugate()
        counts[:, lag:] += valid_mask[:, :-lag]
        counts[:, :-lag] += valid_mask[:, lag:]
    noise_spectrum = baseband.noise_spectrum / counts[valid_mask].mean()
    averaged = sums * (valid_mask / counts.clip(1))
    return Baseband(averaged, valid_mask, noise_spectrum, baseband.rate_hz)
