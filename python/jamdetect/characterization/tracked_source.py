"""Waveform analysis of a source that is known only by its spectrum and its frames."""

from dataclasses import replace

import numpy as np

from jamdetect.characterization.analysis import (
    WaveformAnalysis,
    classify_beam,
    get_evidence_seconds,
)
from jamdetect.characterization.baseband import (
    BIN_COUNT,
    compute_power,
    get_quantile,
    transform_blocks,
)
from jamdetect.characterization.beam import design_filter, find_last_frames, make_beam

# Bounds the cost at high sample rates.
MAX_SAMPLE_COUNT = 1 << 16
# Samples of each snippet from which the direction is estimated.
DIRECTION_SAMPLE_COUNT = 256
# Diagonal loading, as a fraction of the source's power. Less lets the source's echoes cancel it.
DIAGONAL_LOADING = 0.1
# A directional source has this fraction of the coherence of a plane wave at its SNR.
MIN_COHERENCE_FRACTION = 0.45


def analyze_source(
    snippets: np.ndarray,
    frame_indices: np.ndarray,
    on_mask: np.ndarray,
    spectrum: np.ndarray,
    floor: np.ndarray,
    is_wide: bool,
    frame_length: int,
    rate_hz: float,
) -> WaveformAnalysis:
    """Return the kind and the parameters of one source's waveform.

    Args:
        snippets: (frames, antennas, time) complex64 without DC.
        frame_indices: (frames,) increasing.
        on_mask: (frames,) where the source transmits.
        spectrum: (BIN_COUNT,) the source's power without the floor, lowest frequency first.
        floor: (BIN_COUNT,) the noise power. White noise of power p has p in each bin.
        is_wide: It spans more than a channel.
    """
    if not on_mask.any() or spectrum.max() <= 0:
        return WaveformAnalysis("other")
    duration_seconds = get_evidence_seconds(
        int(np.ptp(frame_indices[on_mask])) + 1, frame_length, rate_hz
    )
    frames = find_last_frames(on_mask, MAX_SAMPLE_COUNT // snippets.shape[2])
    snippets, on_mask = snippets[frames], on_mask[frames]
    # With a unit floor, no fourth power underflows in single precision.
    scale = float(floor.mean())
    spectrum, floor = spectrum.clip(0) / scale, floor / scale
    weights, is_directional = np.ones(1, np.complex64), None
    if snippets.shape[1] > 1:
        samples = _select_blocks(snippets[on_mask]) / scale**0.5
        weights, is_directional = _compute_beam_weights(samples, spectrum, floor)
    samples = (weights.conj() / scale**0.5) @ snippets
    beam = make_beam(samples, frame_indices[frames], on_mask, floor, frame_length, rate_hz)
    if beam is None:
        return WaveformAnalysis("other")
    analysis = classify_beam(beam, spectrum, is_wide, duration_seconds)
    return replace(analysis, is_directional=is_directional)


def _select_blocks(snippets: np.ndarray) -> np.ndarray:
    """Return the middle DIRECTION_SAMPLE_COUNT samples of `snippets`, padded if they are short."""
    start = (snippets.shape[2] - DIRECTION_SAMPLE_COUNT) // 2
    if start < 0:
        return np.pad(snippets, ((0, 0), (0, 0), (0, max(BIN_COUNT - snippets.shape[2], 0))))
    return snippets[..., start : start + DIRECTION_SAMPLE_COUNT]


def _compute_beam_weights(
    samples: np.ndarray, spectrum: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, bool]:
    """Return unit-norm MVDR weights (antennas,), and whether the source has a direction."""
    spectra = transform_blocks(samples, BIN_COUNT)
    gains = design_filter(compute_power(spectra).mean((1, 2)), spectrum, floor)
    snapshots = (spectra * gains).reshape(*samples.shape[:2], -1)
    covariances = snapshots @ snapshots.conj().transpose(0, 2, 1) / snapshots.shape[2]
    # The median over the frames excludes bursts of traffic.
    typical = get_quantile(covariances.real, 0.5) + 1j * get_quantile(covariances.imag, 0.5)
    eigenvalues, eigenvectors = np.linalg.eigh(typical)
    antenna_count = len(typical)
    loading = (DIAGONAL_LOADING * eigenvalues[-1] + 1e-9) * np.eye(antenna_count)
    weights = np.linalg.solve(covariances.mean(0) + loading, eigenvectors[:, -1])
    amplitudes = np.sqrt(typical.diagonal().real.clip(1e-9))
    largest = np.linalg.eigvalsh(typical / np.outer(amplitudes, amplitudes))[-1]
    signal_fraction = 1 - np.mean(floor * gains**2) / np.mean(amplitudes**2)
    coherence = (largest - 1) / (antenna_count - 1)
    is_directional = coherence > MIN_COHERENCE_FRACTION * max(signal_fraction, 0.2)
    return (weights / np.linalg.norm(weights)).astype(np.complex64), bool(is_directional)
