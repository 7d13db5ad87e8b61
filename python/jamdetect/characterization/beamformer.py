"""Extraction of an unknown signal's waveform by MVDR beamforming."""

from collections.abc import Mapping

import numpy as np

from jamdetect.characterization.baseband import BIN_COUNT, resample_spectrum
from jamdetect.characterization.beam import Beam, make_beam
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import ResidualSignal
from jamdetect.emitter_model.signatures import compute_band_powers

# A frame is used if its interference power is within a factor of the minimum over the frames, or
# below a fraction of the signal power.
MAX_INTERFERENCE_RATIO = 2.5
MAX_INTERFERENCE_TO_SIGNAL_RATIO = 0.3
# Maximum snippet count when frames are longer than a snippet, so that live runs keep up.
MAX_TRUNCATED_SNIPPET_COUNT = 16
GOLDEN_RATIO = (1 + 5**0.5) / 2


def _subsample_mask(mask: np.ndarray) -> np.ndarray:
    """Keep MAX_TRUNCATED_SNIPPET_COUNT entries, aperiodic so that pulses do not alias."""
    indices = np.flatnonzero(mask)
    kept_indices = indices[
        np.argsort(np.arange(len(indices)) * GOLDEN_RATIO % 1)[:MAX_TRUNCATED_SNIPPET_COUNT]
    ]
    return np.isin(np.arange(len(mask)), kept_indices)


def beamform_source(
    emitter_model: EmitterModel,
    source: ResidualSignal,
    frame_indices: np.ndarray,
    snippets: Mapping[int, np.ndarray],
) -> Beam | None:
    """Return the MVDR beamformer's output for `source`, scaled so that its power is the JNR.

    `snippets` maps some of `frame_indices` to samples (antennas, time). The result is None if no
    frame of the signal has a snippet, or if its covariance is zero.
    """
    indices = np.arange(len(frame_indices))[source.span]
    indices = indices[np.isin(frame_indices[indices], list(snippets))]
    eigenvalues, eigenvectors = np.linalg.eigh(
        emitter_model.denormalize_covariances(source.signature).mean(0)
    )
    if not len(indices) or eigenvalues[-1] <= 0:
        return None
    steering = eigenvectors[:, -1] * np.sqrt(eigenvalues[-1] / source.spectrum.mean())
    band_interference = emitter_model.denormalize_covariances(source.interference[indices])
    wideband_interference = band_interference.mean(1)
    # Diagonal loading prevents self-cancellation when the steering vector is slightly wrong.
    wideband_interference += (
        1e-4 * compute_band_powers(wideband_interference)[:, None, None] * np.eye(len(steering))
    )
    beam_weights = np.linalg.solve(
        wideband_interference,
        np.broadcast_to(steering[:, None], (*wideband_interference.shape[:2], 1)),
    )[..., 0]
    beam_weights /= (beam_weights @ steering.conj())[:, None]
    band_leakage = np.einsum(
        "fi,fbij,fj->fb", beam_weights.conj(), band_interference, beam_weights
    ).real
    leakage, active_mask = band_leakage.mean(1), source.active_mask[indices]
    min_leakage = np.quantile(leakage[active_mask] if active_mask.any() else leakage, 0.1)
    selected_mask = leakage <= max(
        MAX_INTERFERENCE_RATIO * min_leakage, MAX_INTERFERENCE_TO_SIGNAL_RATIO * source.active_power
    )
    if snippets[frame_indices[indices[0]]].shape[1] < emitter_model.frame_length:
        selected_mask = _subsample_mask(selected_mask)
    samples = [
        weights.conj().astype(np.complex64) @ snippets[frame_index]
        for frame_index, weights in zip(
            frame_indices[indices][selected_mask], beam_weights[selected_mask], strict=True
        )
    ]
    frame_length, rate_hz = emitter_model.frame_length, emitter_model.receiver.rate_hz
    return make_beam(
        np.stack(samples),
        frame_indices[indices][selected_mask],
        active_mask[selected_mask],
        resample_spectrum(band_leakage[selected_mask].mean(0), BIN_COUNT),
        frame_length,
        rate_hz,
    )
