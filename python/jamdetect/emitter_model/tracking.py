"""Tracking of slow change in clean input, bounded so that a ramping jammer is not absorbed."""

from dataclasses import dataclass, replace

import numpy as np

from jamdetect.emitter_model.signatures import Signatures, combine_matrices, compute_band_powers
from jamdetect.linalg import project_to_psd

# Maximum slew rate of the tracked noise floor, and its maximum increase over the trained floor.
MAX_FLOOR_SLEW_DB_PER_SECOND = 2.0
MAX_FLOOR_INCREASE_DB = 3.0
# Maximum relative floor offset that counts as drift. Channel recovery handles larger steps.
MAX_DRIFT_OFFSET = 0.2
# Time constant of an emitter's signature, in frames with no other emitter. A longer one lags behind
# emitters whose directions cross, and then loses track of them.
EMITTER_MEMORY_FRAMES = 8.0
# Update intervals: batches for the emitters, and noise-only frames for the noise covariance.
EMITTER_UPDATE_BATCH_COUNT = 4
NOISE_UPDATE_FRAME_COUNT = 256
# Bounds on an emitter's band power: two factors on the trained power, and an additive margin in
# units of the noise power.
MAX_BAND_GAIN, MAX_BAND_ATTENUATION, BAND_POWER_MARGIN = 2.0, 1.3, 0.3
# Fraction of the distance in dB to the trained spectrum that each update removes.
SPECTRUM_LEAKAGE = 0.1
# Step size of the noise covariance update, and the maximum ratio to the trained covariance.
NOISE_STEP_SIZE = 0.1
MAX_NOISE_GAIN = 1.25


@dataclass
class NoiseFloorTracker:
    """The noise floor relative to training, as an α-β filter that tracks a ramp without lag.

    `offset` is the relative deviation of the latest clean frames from `value`.
    """

    value: float = 1.0
    slope: float = 0.0
    offset: float = 0.0

    def update_floor(self, floor_offsets: np.ndarray, elapsed_seconds: float) -> None:
        """Update from the relative floor offsets of the clean frames in `elapsed_seconds`."""
        if len(floor_offsets) >= 3:
            self.offset = float(np.sort(floor_offsets)[len(floor_offsets) // 2])
        if len(floor_offsets) < 3 or abs(self.offset) > MAX_DRIFT_OFFSET:
            error, self.slope = 0.0, 0.8 * self.slope
        else:
            error = self.offset * min(1, len(floor_offsets) / 10)
        limit = 10 ** (MAX_FLOOR_SLEW_DB_PER_SECOND * elapsed_seconds / 10) - 1
        self.slope = min(max(self.slope + 0.12 * error, -limit), limit)
        step = min(max(0.5 * error + self.slope, -limit), limit)
        self.value = min(self.value * (1 + step), 10 ** (MAX_FLOOR_INCREASE_DB / 10))


class SignatureTracker:
    """Adapts the signatures to clean frames, within bounds around the `trained` signatures."""

    def __init__(self, trained: Signatures) -> None:
        self.trained = trained
        self._batches: list[tuple[np.ndarray, np.ndarray]] = []
        self._noise_gradient, self._noise_only_frame_count = (
            np.zeros_like(trained.covariances[0]),
            0,
        )

    def update_signatures(
        self, current: Signatures, gradients: np.ndarray, powers: np.ndarray
    ) -> Signatures:
        """Add a batch of clean frames, and return the signatures for the next batch."""
        self._batches.append((gradients, powers))
        if len(self._batches) < EMITTER_UPDATE_BATCH_COUNT:
            return current
        gradients, powers = map(np.concatenate, zip(*self._batches, strict=True))
        self._batches, covariances = [], current.covariances.copy()
        updated = update_emitter_covariances(current, gradients, powers)
        covariances[1:] = _constrain_spectra(updated, self.trained.band_powers[1:])
        noise_only_mask = ~powers.any(1)
        self._noise_gradient += gradients[noise_only_mask].sum(0)
        self._noise_only_frame_count += int(np.count_nonzero(noise_only_mask))
        if self._noise_only_frame_count >= NOISE_UPDATE_FRAME_COUNT:
            change = (
                current.loaded_covariances[0]
                @ self._noise_gradient
                @ current.loaded_covariances[0]
                / self._noise_only_frame_count
            )
            covariances[0] = _update_noise_covariance(
                covariances[0], change, self.trained.covariances[0]
            )
            self._noise_gradient, self._noise_only_frame_count = np.zeros_like(covariances[0]), 0
        return replace(current, covariances=covariances)


def update_emitter_covariances(
    signatures: Signatures,
    gradients: np.ndarray,
    powers: np.ndarray,
    memory_frames: float = EMITTER_MEMORY_FRAMES,
) -> np.ndarray:
    """Return the covariances (emitters, bands, antennas, antennas) after a natural-gradient step.

    A plain average of the residuals would add the sampling error of other active emitters to each
    signature's null space, which is where a weak jammer must be detected.
    """
    confidence = np.minimum(powers[:, 1:], 1) ** 2
    weights = confidence / np.maximum(powers[:, 1:], 1) / (memory_frames + confidence.sum(0))
    single_emitter_models = signatures.loaded_covariances[0] + signatures.loaded_covariances[1:]
    return project_to_psd(
        signatures.covariances[1:]
        + single_emitter_models @ combine_matrices(weights.T, gradients) @ single_emitter_models
    )


def _constrain_spectra(covariances: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Return `covariances` scaled to the trained total power and near the `trained` band powers.

    The powers are free parameters in every frame, so nothing else fixes a signature's scale. Two
    emitters whose directions cross would also exchange the bands that they have in common.
    """
    current = compute_band_powers(covariances).clip(1e-6)
    target = current * trained.sum(1, keepdims=True) / current.sum(1, keepdims=True)
    target *= (trained.clip(1e-6) / target) ** SPECTRUM_LEAKAGE
    lower_bound, upper_bound = (
        trained / MAX_BAND_ATTENUATION - BAND_POWER_MARGIN,
        trained * MAX_BAND_GAIN + BAND_POWER_MARGIN,
    )
    return covariances * (target.clip(lower_bound, upper_bound) / current)[..., None, None].astype(
        np.float32
    )


def _update_noise_covariance(
    current: np.ndarray, change: np.ndarray, trained: np.ndarray
) -> np.ndarray:
    """Return `current` after a step along `change`, in the bands where the result is in bounds."""
    # Rounding leaves a skew-Hermitian part, which these steps would amplify to an alarm within
    # minutes.
    updated = project_to_psd(current + NOISE_STEP_SIZE * change)
    # The floor tracker owns the overall scale. If both adapted it, they would diverge.
    updated /= np.median(compute_band_powers(updated) / compute_band_powers(trained))
    is_bounded = np.linalg.eigvalsh(MAX_NOISE_GAIN * trained - updated)[:, 0] > 0
    return np.where(is_bounded[:, None, None], updated, current)
