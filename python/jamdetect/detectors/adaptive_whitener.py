"""A whitening matrix that follows clean input, within a bound that no jammer can move."""

import numpy as np

from jamdetect.detectors import snapshots

# Largest attenuation of any direction relative to the trained matrix, as a power ratio (5 dB).
# It is the drift that can be followed, and also the most that a slowly rising jammer can gain.
MAX_ATTENUATION = 3.2
# Clean frames and samples per channel between two updates, and the weight of each update. A larger
# weight follows a faster drift, but adds estimation noise.
MIN_UPDATE_FRAMES, MIN_UPDATE_SAMPLES = 128, 2**15
STEP_SIZE = 0.4
# One of this many clean frames is measured, which bounds the cost.
FRAME_DECIMATION = 4


class AdaptiveWhitener:
    """Attenuates the outputs of a trained matrix where clean input exceeds unit power.

    It never amplifies, so traffic that pauses is still known when it returns.

    Args:
        trained: W (channels, channels), such that `snapshots @ W` has at most unit power.
        is_diagonal: Scale each output alone. This suits outputs that are correlated by design.

    Attributes:
        matrix: The current W.
    """

    def __init__(self, trained: np.ndarray, is_diagonal: bool = False) -> None:
        self.trained = self.matrix = trained
        self._is_diagonal = is_diagonal
        # The running covariance of the outputs of `trained`, or its diagonal.
        self._covariance = np.ones(len(trained)) if is_diagonal else np.eye(len(trained))
        self._pending_frames: list[np.ndarray] = []
        self._clean_frame_count = 0

    def adapt(self, frames: np.ndarray, alarmed: np.ndarray, frame_length: int) -> bool:
        """Take `frames` (frames, snapshots, channels). Return whether `matrix` was updated."""
        clean_indices = np.flatnonzero(~alarmed)
        if len(clean_indices):
            self._pending_frames.append(frames[clean_indices[::FRAME_DECIMATION]])
            self._clean_frame_count += len(clean_indices)
        if self._clean_frame_count < max(MIN_UPDATE_FRAMES, MIN_UPDATE_SAMPLES // frame_length):
            return False
        outputs = np.concatenate(self._pending_frames).reshape(-1, len(self.trained)) @ self.trained
        self._pending_frames, self._clean_frame_count = [], 0
        if self._is_diagonal:
            powers = self._update_covariance(snapshots.compute_power(outputs).mean(axis=0))
            correction = np.diag(powers.clip(1, MAX_ATTENUATION) ** -0.5).astype(np.complex64)
        else:
            covariance = self._update_covariance(outputs.T @ outputs.conj() / len(outputs))
            powers, directions = np.linalg.eigh(covariance)
            correction = snapshots.compose_whitener(directions, powers.clip(1, MAX_ATTENUATION))
        self.matrix = self.trained @ correction
        return True

    def _update_covariance(self, estimate: np.ndarray) -> np.ndarray:
        self._covariance = self._covariance + STEP_SIZE * (estimate - self._covariance)
        return self._covariance
