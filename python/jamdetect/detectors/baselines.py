"""The covariance baselines of the OPDAD and JSTS papers. Each scores frames independently.

Select one as `--detector jamdetect.detectors.baselines:DirectSvd`.
"""

from abc import abstractmethod
from collections.abc import Mapping

import numpy as np

from jamdetect.detectors import snapshots
from jamdetect.detectors.base import Detector
from jamdetect.detectors.options import FrameLength, parse_option
from jamdetect.linalg import conjugate_transpose
from jamdetect.measurement.frames import Frames
from jamdetect.receiver import MAX_ANTENNAS, Receiver


class CovarianceBaseline(Detector):
    """Compares the spatial covariance of each frame with that of the training frames."""

    antenna_range = (2, MAX_ANTENNAS)

    def __init__(self, receiver: Receiver, *, frame_length: int | None = None) -> None:
        super().__init__(receiver)
        if frame_length is not None:
            self.frame_length = parse_option("frame_length", frame_length, FrameLength)

    @abstractmethod
    def compute_statistic(self, frames: np.ndarray, clean_covariance: np.ndarray) -> np.ndarray:
        """Return one score for each of `frames`, shaped (frames, snapshots, antennas)."""

    def features(self, frames: Frames) -> np.ndarray:
        return snapshots.compress_frames(frames.samples)

    def apply_gains(self, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return features * gains.astype(np.complex64)

    def learn(self, features: np.ndarray) -> np.ndarray:
        folds = snapshots.split_into_folds(features)
        self.clean_covariance, fold_covariances = snapshots.estimate_fold_covariances(folds)
        return np.concatenate(list(map(self.compute_statistic, folds, fold_covariances)))

    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        return self.compute_statistic(np.nan_to_num(features), self.clean_covariance)

    def state(self) -> dict[str, np.ndarray]:
        return {"clean": self.clean_covariance}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.clean_covariance = state["clean"]


class DirectSvd(CovarianceBaseline):
    """Direct matrix factorization: the largest eigenvalue of the whitened frame's covariance."""

    def compute_statistic(self, frames: np.ndarray, clean_covariance: np.ndarray) -> np.ndarray:
        return _compute_eigenvalues(frames @ snapshots.compute_whitener(clean_covariance))[:, -1]


class SecondOrder(CovarianceBaseline):
    """Second-order statistics: the mean squared Mahalanobis distance of the snapshots."""

    def compute_statistic(self, frames: np.ndarray, clean_covariance: np.ndarray) -> np.ndarray:
        whitened = frames @ snapshots.compute_whitener(clean_covariance)
        return snapshots.compute_power(whitened).mean(axis=(1, 2), dtype=np.float64)


class SubspaceDimension(CovarianceBaseline):
    """The number of eigenvalues above the noise edge. The next largest eigenvalue breaks ties."""

    def compute_statistic(self, frames: np.ndarray, clean_covariance: np.ndarray) -> np.ndarray:
        antenna_count = len(clean_covariance)
        noise_power = np.linalg.eigvalsh(clean_covariance)[: max(antenna_count // 4, 1)].mean()
        # The upper edge of the Marchenko-Pastur distribution.
        noise_edge = noise_power * (1 + np.sqrt(antenna_count / self.frame_length)) ** 2
        ratios = _compute_eigenvalues(frames) / noise_edge
        return np.sum(ratios > 1, axis=1) + np.where(ratios > 1, 0, ratios).max(axis=1)


def _compute_eigenvalues(frames: np.ndarray) -> np.ndarray:
    """Return each frame's covariance eigenvalues, shaped (frames, snapshots), ascending."""
    frames = frames.astype(np.complex128)
    return np.linalg.eigvalsh(frames @ conjugate_transpose(frames)) / frames.shape[1]
