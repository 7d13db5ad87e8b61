"""Coherence between channels, in training and in the current input."""

import numpy as np

from jamdetect.emitter_model.model import EmitterModel
from jamdetect.linalg import get_diagonal

# Squared coherence of a known emitter above which two channels were time-aligned in training.
MIN_TRAINED_COHERENCE = 0.3
# Squared coherence, above its estimation bias, below which a channel is incoherent in a band. Only
# bands with MIN_STRONG_BAND_SNR on another channel count, in at least MIN_STRONG_FRAME_COUNT
# frames.
MIN_COHERENCE = 0.12
MIN_STRONG_BAND_SNR = 10.0
MIN_STRONG_FRAME_COUNT = 8


def find_coherent_pairs(emitter_model: EmitterModel) -> np.ndarray:
    """Return a mask (channels, channels) of the pairs that were coherent in training."""
    traffic = emitter_model.signatures.covariances[1:].sum(1)
    power = get_diagonal(traffic).real
    return (
        np.abs(traffic) ** 2 > MIN_TRAINED_COHERENCE * power[:, :, None] * power[:, None, :]
    ).any(0)


def measure_incoherence(emitter_model: EmitterModel, measured: np.ndarray) -> np.ndarray | None:
    """Return each channel's fraction of strong bands that are incoherent; None if too few exist."""
    covariances = emitter_model.normalize_frames(measured).covariances
    powers = get_diagonal(covariances).real
    off_diagonal = ~np.eye(powers.shape[2], dtype=bool)
    coherence = np.abs(covariances) ** 2 / (powers[..., None] * powers[..., None, :]).clip(1e-30)
    # Each channel is compared with the strongest of the other channels.
    other_powers = powers[..., None, :] * off_diagonal
    strong_mask = (
        other_powers.max(3) > MIN_STRONG_BAND_SNR * emitter_model.signatures.band_powers[0][:, None]
    )
    coherence = np.take_along_axis(coherence, other_powers.argmax(3)[..., None], 3)[..., 0]
    incoherent_mask = coherence < MIN_COHERENCE + 2 / emitter_model.signatures.snapshot_count
    if not (has_enough_frames := strong_mask.any(1).sum(0) >= MIN_STRONG_FRAME_COUNT).any():
        return None
    fractions = (incoherent_mask & strong_mask).sum((0, 1)) / strong_mask.sum((0, 1)).clip(1)
    return fractions * (
        has_enough_frames & (find_coherent_pairs(emitter_model) & off_diagonal).any(1)
    )
