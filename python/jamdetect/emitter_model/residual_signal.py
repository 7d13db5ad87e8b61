"""Estimation of an unknown signal's covariance and power in the presence of known traffic."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_test import compute_frame_statistic
from jamdetect.emitter_model.signatures import NormalizedFrames, Signatures, compute_band_powers
from jamdetect.emitter_model.tracking import update_emitter_covariances
from jamdetect.linalg import project_to_psd

REFINEMENT_STEP_COUNT = 2
# Allowed mismatch of the traffic, as a fraction of its power. With less, traffic leaks into the
# residual.
TRAFFIC_LOADING = 0.2
MIN_CONTINUOUS_FRAME_COUNT = 8
# Median single-frame z below which a continuous alarm must come from the dwell-time test.
MAX_CLEAN_MEDIAN_Z = 3.5
MAX_GAP_FRAME_COUNT = 2


@dataclass(frozen=True)
class ResidualSignal:
    """An unknown signal over a window of frames. All powers are in units of the noise power.

    Attributes:
        signature: (bands, antennas, antennas) its covariance while active.
        powers: (frames,) its power per antenna.
        traffic_powers: (frames,) the known emitters' power per antenna.
        interference: (frames, bands, antennas, antennas) the covariance of noise plus traffic.
        span: Its first to its last frame. The other frames are context.
        displaces_noise: Part of the noise covariance vanished at its onset, which an added signal
            cannot cause.
    """

    signature: np.ndarray
    powers: np.ndarray
    traffic_powers: np.ndarray
    interference: np.ndarray
    span: slice
    displaces_noise: bool

    @cached_property
    def active_power(self) -> float:
        """The 80th percentile of its power over `span`."""
        return float(np.quantile(self.powers[self.span], 0.8))

    @property
    def active_mask(self) -> np.ndarray:
        """A mask (frames,) of where it reaches 0.4 of that percentile. Includes the peak frame."""
        return self.powers >= min(0.4 * self.active_power, self.powers.max())

    @property
    def spectrum(self) -> np.ndarray:
        """Its power in each band, shaped (bands,)."""
        return compute_band_powers(self.signature).clip(0)

    @property
    def equivalent_bandwidth_fraction(self) -> float:
        """Its equivalent bandwidth as a fraction of the sample rate."""
        return float(self.spectrum.mean() ** 2 / max(np.mean(self.spectrum**2), 1e-30))


def estimate_residual_signal(
    emitter_model: EmitterModel,
    measured: np.ndarray,
    active_mask: np.ndarray,
    is_continuous_alarm: bool = False,
) -> ResidualSignal:
    """Return the signal that `emitter_model` leaves unexplained, mainly in `active_mask`.

    `is_continuous_alarm` indicates that every frame of a full window alarmed.
    """
    known, frames = emitter_model.signatures, emitter_model.normalize_frames(measured)
    span = slice(int(np.argmax(active_mask)), len(active_mask) - int(np.argmax(active_mask[::-1])))
    powers, _ = known.fit_powers(frames, iteration_count=1, loading=TRAFFIC_LOADING)
    is_single_antenna = frames.covariances.shape[-1] == 1
    if (is_single_antenna and active_mask.sum() >= MIN_CONTINUOUS_FRAME_COUNT) or (
        is_continuous_alarm and _are_frames_explained(known, frames)
    ):
        # If direction cannot separate them, an emitter's constant power is attributed to the
        # signal.
        powers = (powers - np.quantile(powers[active_mask], 0.15, axis=0)).clip(0)
    residuals = (
        frames.covariances - known.covariances[0] - known.compute_traffic_covariances(powers)
    )
    median_power = max(float(np.median(compute_band_powers(residuals[active_mask]).mean(1))), 0)
    weights = active_mask[:, None] / (1 + median_power + known.compute_traffic_powers(powers)) ** 2
    covariance = project_to_psd(np.einsum("fb,fbij->bij", weights / weights.sum(0), residuals))
    loading = np.vstack([known.diagonal_loading, np.full_like(known.diagonal_loading[:1], 0.01)])
    covariances = np.concatenate([known.covariances, covariance[None].astype(np.complex64)])
    augmented = Signatures(covariances, loading, known.frame_length)
    for _ in range(REFINEMENT_STEP_COUNT if len(known.covariances) > 1 else 0):
        powers, _ = augmented.fit_powers(frames)
        if powers[:, -1].sum() < 1:
            break
        covariances = covariances.copy()
        covariances[-1] = update_emitter_covariances(
            augmented, compute_frame_statistic(augmented, frames, powers)[1], powers, 1e-3
        )[-1]
        augmented = replace(augmented, covariances=covariances)
    powers, _ = augmented.fit_powers(frames)
    signal_powers = powers[:, -1] * augmented.mean_powers[-1]
    if not signal_powers[active_mask].all():
        # The signal is not significant in a single frame, or is as flat as the noise on one
        # antenna.
        residual_powers = compute_band_powers(
            frames.covariances
            - known.covariances[0]
            - known.compute_traffic_covariances(powers[:, :-1])
        )
        band_weights = (
            1 / (1 + known.compute_traffic_powers(powers[:, :-1])) ** 2 * augmented.band_powers[-1]
        )
        scale = np.sum(band_weights * residual_powers, 1) / np.sum(
            band_weights * augmented.band_powers[-1], 1
        ).clip(1e-30)
        signal_powers = np.where(
            signal_powers > 0, signal_powers, scale * augmented.mean_powers[-1]
        )
    known_powers = powers[:, :-1]
    traffic_powers = known.compute_traffic_powers(known_powers).mean(1)
    noise_powers = compute_band_powers(emitter_model.denormalize_covariances(known.covariances[0]))
    change = (
        compute_band_powers(
            emitter_model.denormalize_covariances(frames.covariances[active_mask].mean(0))
        )
        - noise_powers
    )
    displaces_noise = bool(
        -change.clip(max=0).sum() > max(0.2 * change.clip(0).sum(), 0.05 * noise_powers.sum())
    )
    interference = known.covariances[0] + known.compute_traffic_covariances(known_powers)
    return _trim_span(
        ResidualSignal(
            covariances[-1], signal_powers, traffic_powers, interference, span, displaces_noise
        )
    )


def _are_frames_explained(known: Signatures, frames: NormalizedFrames) -> bool:
    """Return whether most `frames`, scored independently, are consistent with clean input."""
    return bool(
        np.median(compute_frame_statistic(known, frames, known.fit_powers(frames)[0])[0])
        < MAX_CLEAN_MEDIAN_Z
    )


def _trim_span(source: ResidualSignal) -> ResidualSignal:
    """Trim `span` to a continuous signal's run, since another signal may have raised the alarm."""
    active_indices = source.span.start + np.flatnonzero(source.active_mask[source.span])
    if len(active_indices) < MIN_CONTINUOUS_FRAME_COUNT:
        return source
    # Isolated frames before and after the run are excluded.
    runs = np.split(
        active_indices, np.flatnonzero(np.diff(active_indices) > MAX_GAP_FRAME_COUNT + 1) + 1
    )
    run = max(runs, key=len)
    if len(run) < 0.8 * max(len(active_indices), np.ptp(run) + 1):
        return source
    return replace(source, span=slice(int(run[0]), int(run[-1]) + 1))
