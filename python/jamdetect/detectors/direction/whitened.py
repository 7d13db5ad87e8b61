"""First stage of the repaired method: whiten by the training covariance, then track."""

from collections.abc import Mapping

import numpy as np

from jamdetect.detectors import snapshots
from jamdetect.detectors.adaptive_whitener import AdaptiveWhitener
from jamdetect.detectors.direction.tracker import DirectionTracker

# Upper bound on the tracked eigenvalue, as a multiple of its maximum in training. A larger value
# lets a weak jammer accumulate to a high threshold; a smaller one releases the alarm sooner after
# a strong jammer.
MAX_EIGENVALUE_RATIO = 2.0


def compute_traffic_whitener(frames: np.ndarray) -> np.ndarray:
    """Return W such that no direction of `frames @ W` dominates, even during a burst.

    `frames` is shaped (frames, snapshots, antennas), and W (antennas, antennas). Whitening by the
    covariance equalizes the mean powers, but traffic fades and is bursty, so its directions would
    still peak far above the noise. Each direction is therefore attenuated further by the square of
    its kurtosis, but by no more than its peak-to-average power ratio.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(snapshots.estimate_covariance(frames))
    basis = (eigenvectors.conj() / np.sqrt(eigenvalues)).astype(np.complex64)
    blocks = snapshots.split_into_blocks(frames)
    powers = np.concatenate(
        [snapshots.compute_power(block @ basis).mean(axis=1) for block in blocks]
    )
    kurtosis = np.mean(powers**2, axis=0, dtype=np.float64)
    attenuation = np.maximum(np.minimum(kurtosis**2, powers.max(axis=0)), 1)
    return snapshots.compose_whitener(eigenvectors, eigenvalues * attenuation)


class WhitenedTracker:
    """Tracks the principal direction of observations after whitening out the trained traffic.

    Observations are shaped (frames, snapshots, antennas), and features (frames, antennas).
    """

    def __init__(self, antenna_count: int, step: float) -> None:
        self.antenna_count = antenna_count
        self.step = step

    def extract_observations(self, samples: np.ndarray) -> np.ndarray:
        """Return one observation per frame of `samples`, shaped (frames, antennas, time)."""
        return snapshots.compress_frames(samples)

    def fit(self, observations: np.ndarray) -> np.ndarray:
        """Fit the whitener; return the cross-validated feature of each observation."""
        tracker = self._make_tracker(np.inf)
        folds, fold_features = snapshots.split_into_folds(observations), []
        for fold_index, held_out_fold in enumerate(folds):
            other_folds = np.concatenate(folds[:fold_index] + folds[fold_index + 1 :])
            whitener = compute_traffic_whitener(other_folds)
            fold_features.append(tracker.track(held_out_fold @ whitener))
        features = np.concatenate(fold_features)
        max_eigenvalue = MAX_EIGENVALUE_RATIO * np.linalg.norm(features, axis=1).max()
        self.whitener = AdaptiveWhitener(compute_traffic_whitener(observations))
        self._tracker = self._make_tracker(max_eigenvalue)
        return features

    def track(self, observations: np.ndarray) -> np.ndarray:
        """Return the feature after each observation."""
        # One product per frame: the rounding of a single large product depends on the batch size.
        return self._tracker.track(observations @ self.whitener.matrix)

    def get_state(self) -> dict[str, np.ndarray]:
        # The trained matrix is stored, so that a restart does not move the bound of adaptation.
        max_eigenvalue = np.array(self._tracker.max_eigenvalue)
        return {"whitener": self.whitener.trained, "ceiling": max_eigenvalue}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        shape = self.antenna_count, self.antenna_count
        self.whitener = AdaptiveWhitener(state["whitener"].reshape(shape))
        self._tracker = self._make_tracker(state["ceiling"].item())

    def _make_tracker(self, max_eigenvalue: float) -> DirectionTracker:
        # The large initial steps of κ/l would raise an alarm whenever a profile is loaded.
        return DirectionTracker(
            self.antenna_count, self.step, kappa=0, max_eigenvalue=max_eigenvalue
        )
