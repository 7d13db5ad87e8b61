"""The covariance model of clean input: the noise and the known emitters, in space and frequency."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from jamdetect.emitter_model.fitting import fit_signatures
from jamdetect.emitter_model.noise import (
    check_channel_independence,
    compute_normalizer,
    count_startup_frames,
    estimate_noise_covariance,
)
from jamdetect.emitter_model.residual_test import ResidualTest
from jamdetect.emitter_model.signatures import (
    WINDOW_EFFICIENCY,
    NormalizedFrames,
    Signatures,
    compute_band_powers,
)
from jamdetect.emitter_model.tracking import NoiseFloorTracker, SignatureTracker
from jamdetect.kernels.bands import choose_band_count
from jamdetect.kernels.levels import normalize_covariances
from jamdetect.linalg import get_diagonal
from jamdetect.measurement.frames import ADAPT_FRAMES
from jamdetect.receiver import Receiver

# Fraction of its mean power above which a known emitter counts as active.
MIN_ACTIVE_POWER = 0.3
# Noise-only frames in a batch from which the noise floor is tracked on those frames alone.
MIN_NOISE_ONLY_FRAMES = 3


@dataclass(frozen=True)
class ModelFit:
    """The by-products of `EmitterModel.fit`.

    Attributes:
        frames: The training frames, normalized to the trained noise floor.
        signatures: The batch estimate, before it was tracked through the training frames.
        scores: The residual statistic of each training frame (frames,); 0 in a start-up transient.
    """

    frames: NormalizedFrames
    signatures: Signatures
    scores: np.ndarray


class EmitterModel:
    """Fits each frame with the known emitters, tests the residual, and tracks slow change.

    `measured` is always a structured array with a row for each frame, as in `Frames.measured`.

    Attributes:
        signatures: The current covariances of the noise and of each emitter.
        noise_floor_tracker: The noise floor relative to training.
        active_frame_count: The number of clean frames so far in which a known emitter was active.
    """

    signatures: Signatures
    noise_floor_tracker: NoiseFloorTracker

    def __init__(self, receiver: Receiver, frame_length: int) -> None:
        self.receiver = receiver
        self.frame_length = frame_length
        self.active_frame_count = 0
        # The gradients, powers and floor offsets of the frames scored since the last `adapt`.
        self._pending_updates: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    @property
    def noise_floors(self) -> np.ndarray:
        """The noise power of each channel in the units of the samples, shaped (antennas,)."""
        noise_covariance = self.denormalize_covariances(self.signatures.covariances[0])
        return np.median(get_diagonal(noise_covariance).real, axis=0)

    def fit(self, measured: np.ndarray) -> ModelFit:
        """Estimate the noise and the emitters from clean frames, replacing any earlier fit.

        A start-up transient is excluded: as an emitter, it would explain any wideband jammer.
        """
        startup_count = count_startup_frames(compute_band_powers(measured["covariance"]))
        covariances = measured["covariance"][startup_count:]
        snapshot_count = WINDOW_EFFICIENCY * self.frame_length / covariances.shape[1]
        noise_covariance = estimate_noise_covariance(covariances, snapshot_count)
        check_channel_independence(noise_covariance)
        self._normalizer = compute_normalizer(noise_covariance)
        self.noise_floor_tracker = NoiseFloorTracker()
        frames = self.normalize_frames(measured)
        trained = fit_signatures(
            frames[startup_count:], noise_covariance * self._normalizer, self.frame_length
        )
        self._start_tracking(trained, trained)
        # Tracking through the training frames leaves the model as of their end, not their middle.
        scores = [np.zeros(startup_count, np.float32)]
        for start in range(startup_count, len(measured), ADAPT_FRAMES):
            batch = self.normalize_frames(measured[start : start + ADAPT_FRAMES])
            scores.append(self.score_frames(batch))
            self.adapt(np.zeros(len(batch), bool))
        self._start_tracking(self.signatures, trained)
        return ModelFit(frames, trained, np.concatenate(scores))

    def normalize_frames(self, measured: np.ndarray) -> NormalizedFrames:
        """Return the band covariances in units of the current noise floor."""
        covariances = measured["covariance"]
        frames = NormalizedFrames(
            np.empty(covariances.shape, np.complex64), np.empty(len(measured))
        )
        # Three standard deviations of the relative power of noise in an eighth of a frame.
        noise_power_range = 3 * (8 / self.frame_length) ** 0.5
        normalize_covariances(
            covariances,
            measured["pieces"],
            self._normalizer,
            self.noise_floor_tracker.value,
            noise_power_range,
            frames.covariances,
            frames.power_ranges,
        )
        return frames

    def denormalize_covariances(self, covariances: np.ndarray) -> np.ndarray:
        """Return normalized covariances (..., bands, antennas, antennas) in sample units."""
        return covariances * (self.noise_floor_tracker.value / self._normalizer)

    def score_frames(self, frames: NormalizedFrames, threshold: float = np.inf) -> np.ndarray:
        """Return the residual statistic of the next frames, and queue them for `adapt`."""
        powers, floor_offsets = self.signatures.fit_powers(frames)
        scores, gradients = self._residual_test.compute_statistic(
            self.signatures, frames, powers, threshold
        )
        self._pending_updates.append((gradients, powers, floor_offsets))
        return scores

    def compute_threshold(self, probability: float) -> float:
        """Return the statistic that a frame exceeds with `probability` if the model is exact."""
        return self._residual_test.compute_threshold(probability)

    def adapt(self, alarmed: np.ndarray) -> None:
        """Track the frames scored since the last call, except where the mask `alarmed` is set."""
        updates, self._pending_updates = self._pending_updates, []
        # A `reset` since the last call has discarded some of the frames.
        if sum(len(powers) for _, powers, _ in updates) != len(alarmed):
            return
        gradients, powers, offsets = map(np.concatenate, zip(*updates, strict=True))
        if alarmed.any():
            gradients, powers, offsets = gradients[~alarmed], powers[~alarmed], offsets[~alarmed]
        peak_powers = powers[:, 1:].max(1, initial=0)
        self.active_frame_count += int(np.count_nonzero(peak_powers > MIN_ACTIVE_POWER))
        # Under traffic the floor is only inferred, and its errors would feed back.
        if len(noise_only_offsets := offsets[peak_powers == 0]) >= MIN_NOISE_ONLY_FRAMES:
            offsets = noise_only_offsets
        self.noise_floor_tracker.update_floor(
            offsets, len(alarmed) * self.frame_length / self.receiver.rate_hz
        )
        self.signatures = self._signature_tracker.update_signatures(
            self.signatures, gradients, powers
        )

    def reset(self) -> None:
        """Discard the running averages, which a channel correction has made obsolete."""
        self.noise_floor_tracker = NoiseFloorTracker(self.noise_floor_tracker.value)
        self._pending_updates = []
        self._residual_test = ResidualTest(self.signatures)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the fitted parameters under the keys of profile version 1."""
        return {
            "normaliser": self._normalizer,
            "level": np.array(self.noise_floor_tracker.value),
            "atoms": self.signatures.covariances,
            "widening": self.signatures.diagonal_loading,
            "trained_atoms": self._signature_tracker.trained.covariances,
        }

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore the result of `get_state`. Raise ValueError if an array has the wrong shape."""
        antennas = self.receiver.antennas
        covariances, loading = state["atoms"], state["widening"]
        shape = (
            len(covariances),
            choose_band_count(antennas, self.frame_length),
            antennas,
            antennas,
        )
        # The kernels check no bounds.
        if covariances.shape != shape or loading.shape != shape[:2] or not shape[0]:
            raise ValueError(f"its signatures have the wrong shape, {covariances.shape}")
        self._normalizer = state["normaliser"].astype(float).reshape(shape[1:])
        self.noise_floor_tracker = NoiseFloorTracker(float(state["level"]))
        current = Signatures(
            covariances.astype(np.complex64), loading.astype(np.float32), self.frame_length
        )
        trained_covariances = state["trained_atoms"].astype(np.complex64).reshape(shape)
        self._start_tracking(current, replace(current, covariances=trained_covariances))

    def _start_tracking(self, current: Signatures, trained: Signatures) -> None:
        self.signatures = current
        self._pending_updates = []
        self._signature_tracker = SignatureTracker(trained)
        self._residual_test = ResidualTest(current)
