"""Estimation of integer sample offsets between channels."""

from collections.abc import Iterable

import numpy as np

from jamdetect.emitter_model.model import EmitterModel
from jamdetect.kernels.bands import BandMeter
from jamdetect.recovery.coherence import find_coherent_pairs
from jamdetect.recovery.gain_estimation import (
    GainEstimate,
    estimate_channel_gains,
    evaluate_unit_gains,
)

# Range of detectable sample offsets. Multipath within an array is shorter than the minimum.
MIN_OFFSET_SAMPLES = 3
MAX_OFFSET_SAMPLES = 512
# Maximum bias of a correlation peak due to multipath.
MAX_PEAK_ERROR_SAMPLES = 3


def estimate_sample_offsets(
    emitter_model: EmitterModel, snippets: np.ndarray, has_unknown_phases: bool
) -> np.ndarray:
    """Return each channel's lag behind the others, in samples, from (snippets, channels, time).

    `has_unknown_phases` indicates that the channel phases may also have changed.
    """
    lags = _find_correlation_peaks(snippets) * find_coherent_pairs(emitter_model)[0]
    # An offset of channel 0 appears as an equal offset of all other channels.
    lags -= np.sort(lags)[(len(lags) - 1) // 2] if np.count_nonzero(lags) > 1 else 0
    lags[np.abs(lags) < MIN_OFFSET_SAMPLES] = 0
    return _refine_lags(emitter_model, snippets, lags, np.flatnonzero(lags), has_unknown_phases)[0]


def estimate_residual_offsets(
    emitter_model: EmitterModel, snippets: np.ndarray, channel: int
) -> np.ndarray:
    """Return the lags (channels,) that correct a small residual offset of `channel`, or zeros."""
    zero_lags = np.zeros(snippets.shape[1], int)
    if evaluate_unit_gains(
        emitter_model, _measure_aligned_snippets(emitter_model, snippets, zero_lags)
    ).is_explained:
        return zero_lags
    lags, is_explained = _refine_lags(
        emitter_model, snippets, zero_lags, [channel], has_unknown_phases=False
    )
    return lags if is_explained else zero_lags


def _find_correlation_peaks(snippets: np.ndarray) -> np.ndarray:
    """Return each channel's lag behind channel 0, or 0 where no peak is significant."""
    max_lag = min(MAX_OFFSET_SAMPLES, snippets.shape[2] // 2 - 1)
    spectra = np.fft.fft(snippets)
    cross_spectra = np.sum(spectra * spectra[:, :1].conj(), axis=0, dtype=complex)
    # Partial whitening sharpens the correlation peak of a narrowband emitter.
    whitened = cross_spectra / np.sqrt(np.abs(cross_spectra).clip(1e-300))
    lags = np.arange(-max_lag, max_lag + 1)
    correlation = np.abs(np.fft.ifft(whitened))[:, lags]
    peaks = correlation.max(1)
    aligned_peaks = correlation[:, np.abs(lags) < MIN_OFFSET_SAMPLES].max(1)
    has_offset = (peaks > 2 * aligned_peaks) & (peaks > 6 * np.median(correlation, axis=1))
    return lags[correlation.argmax(1)] * has_offset


def _refine_lags(
    emitter_model: EmitterModel,
    snippets: np.ndarray,
    lags: np.ndarray,
    channels: Iterable[int],
    has_unknown_phases: bool,
) -> tuple[np.ndarray, bool]:
    """Return the lags near `lags` with the best fit, and whether that fit explains the frames."""
    evaluate = estimate_channel_gains if has_unknown_phases else evaluate_unit_gains
    is_explained = False
    for channel in channels:
        unit_offset = np.arange(len(lags)) == channel
        candidates: list[tuple[GainEstimate, np.ndarray]] = []
        for offset in sorted(range(-MAX_PEAK_ERROR_SAMPLES, MAX_PEAK_ERROR_SAMPLES + 1), key=abs):
            trial_lags = lags + offset * unit_offset
            candidates.append(
                (
                    evaluate(
                        emitter_model,
                        _measure_aligned_snippets(emitter_model, snippets, trial_lags),
                    ),
                    trial_lags,
                )
            )
        best, lags = min(candidates, key=lambda pair: (pair[0].cost, pair[0].has_phase_change))
        is_explained = best.is_explained
    return lags, is_explained


def _measure_aligned_snippets(
    emitter_model: EmitterModel, snippets: np.ndarray, lags: np.ndarray
) -> np.ndarray:
    """Return the measurements of the samples that all channels have in common at `lags`."""
    starts, length = lags - lags.min(), snippets.shape[2] - np.ptp(lags)
    aligned = [snippets[:, channel, start : start + length] for channel, start in enumerate(starts)]
    meter = BandMeter(len(lags), emitter_model.signatures.covariances.shape[1])
    return meter.measure_frames(np.stack(aligned, axis=1))
