"""Both stages as published, for comparison. They detect poorly: see docs/direction.md."""

import math
from collections.abc import Mapping

import numpy as np

from jamdetect.detectors import snapshots
from jamdetect.kernels.simd import compile_kernel

# The paper's ε: the maximum ratio of a clean feature's distances to the clean and jammed centroids.
MAX_CLEAN_DISTANCE_RATIO = 0.13
# Step-size constant κ in units of 1/λ₁. The paper requires κ ≥ 1 / 2(λ₁ − λ₂), which then holds
# for an eigengap of at least λ₁/4.
NORMALIZED_KAPPA = 2.0
# Lower bound on denominators, which keeps Re/Im and the distance ratio finite.
MIN_DENOMINATOR = 1e-12


class PrintedTracker:
    """Oja's rule on (Re y, Im y) with step size κ/l, where y is the first sample of each frame.

    `direction` is the unit vector v, stored as Re + j Im. The feature is Re/Im for each antenna.
    Observations are shaped (frames, 1, antennas), and features (frames, antennas).
    """

    def __init__(self, antenna_count: int) -> None:
        self.antenna_count = antenna_count

    def extract_observations(self, samples: np.ndarray) -> np.ndarray:
        """Return one observation per frame of `samples`, shaped (frames, antennas, time)."""
        return snapshots.compress_frames(samples[..., :1])

    def fit(self, observations: np.ndarray) -> np.ndarray:
        """Reset the tracker and scale κ to `observations`; return their features."""
        largest_eigenvalue = np.linalg.eigvalsh(snapshots.estimate_covariance(observations))[-1]
        # The real embedding halves each eigenvalue.
        self.kappa = 2 * NORMALIZED_KAPPA / largest_eigenvalue
        self.direction = np.zeros(self.antenna_count, np.complex128)
        self.observation_count = 0
        return self.track(observations)

    def track(self, observations: np.ndarray) -> np.ndarray:
        """Return the feature after each observation."""
        real_observations = np.ascontiguousarray(observations[:, 0], np.complex128).view(np.float64)
        features, self.observation_count = _apply_oja_rule(
            real_observations, self.direction.view(np.float64), self.kappa, self.observation_count
        )
        return features

    def get_state(self) -> dict[str, np.ndarray]:
        return {
            "direction": self.direction.copy(),
            "kappa": np.array(self.kappa),
            "count": np.array(self.observation_count),
        }

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.direction = state["direction"].reshape(self.antenna_count).astype(np.complex128)
        self.kappa = float(state["kappa"].item())
        self.observation_count = int(state["count"].item())


class PrintedClusterer:
    """Two running means, φ₀ (clean) and φ₁ (jammed), and the rule ‖f − φ₀‖ / ‖f − φ₁‖ ≤ ε.

    The paper leaves φ₁ undefined before the first jamming. Here it is initialized to the training
    feature that is farthest from φ₀. Features are shaped (frames, antennas).
    """

    def __init__(self, antenna_count: int) -> None:
        self.antenna_count = antenna_count

    def fit(self, features: np.ndarray) -> np.ndarray:
        """Initialize both centroids; return the distance ratios of `features`."""
        real_features = features.real.astype(np.float64)
        clean_centroid = real_features.mean(axis=0)
        farthest_index = np.linalg.norm(real_features - clean_centroid, axis=1).argmax()
        self.centroids = np.stack([clean_centroid, real_features[farthest_index]])
        self.cluster_sizes = np.array([len(features), 1.0])
        return _cluster_features(real_features, self.centroids.copy(), self.cluster_sizes.copy())

    def score_features(self, features: np.ndarray, threshold: float) -> np.ndarray:
        """Return the distance ratios. ε, not `threshold`, selects the centroid to update."""
        real_features = features.real.astype(np.float64)
        return _cluster_features(real_features, self.centroids, self.cluster_sizes)

    def get_state(self) -> dict[str, np.ndarray]:
        return {"centroids": self.centroids.copy(), "sizes": self.cluster_sizes.copy()}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.centroids = state["centroids"].reshape(2, self.antenna_count).astype(np.float64)
        self.cluster_sizes = state["sizes"].reshape(2).astype(np.float64)


@compile_kernel("Tuple((c8[:,::1], i8))(Array(f8, 2, 'C', readonly=True), f8[::1], f8, i8)")
def _apply_oja_rule(
    observations: np.ndarray, direction: np.ndarray, kappa: float, observation_count: int
) -> tuple[np.ndarray, int]:
    """Update `direction` in place; return the features and the new `observation_count`.

    `direction` and each row of `observations` interleave real and imaginary parts.
    """
    features = np.full((len(observations), len(direction) // 2), np.nan, np.complex64)
    for frame_index in range(len(observations)):
        observation = observations[frame_index]
        projection = np.sum(observation * direction)
        if not math.isfinite(projection):
            continue
        observation_count += 1
        weight = kappa / observation_count * projection if direction.any() else 1.0
        direction += observation * weight
        direction /= math.sqrt(np.sum(direction**2)) + MIN_DENOMINATOR**2
        for antenna_index in range(features.shape[1]):
            real, imaginary = direction[2 * antenna_index], direction[2 * antenna_index + 1]
            denominator = imaginary if abs(imaginary) > MIN_DENOMINATOR else MIN_DENOMINATOR
            features[frame_index, antenna_index] = real / denominator
    return features, observation_count


@compile_kernel("f8[::1](f8[:,:], f8[:,:], f8[:])")
def _cluster_features(
    features: np.ndarray, centroids: np.ndarray, cluster_sizes: np.ndarray
) -> np.ndarray:
    """Return each feature's distance ratio, and update `centroids` and `cluster_sizes` in place."""
    ratios = np.empty(len(features))
    for frame_index in range(len(features)):
        offsets = features[frame_index] - centroids
        clean_squared_distance = np.sum(offsets[0] ** 2) + MIN_DENOMINATOR
        jammed_squared_distance = np.sum(offsets[1] ** 2) + MIN_DENOMINATOR
        ratio = math.sqrt(clean_squared_distance / jammed_squared_distance)
        ratios[frame_index] = ratio
        if math.isfinite(ratio):
            cluster_index = int(ratio > MAX_CLEAN_DISTANCE_RATIO)
            cluster_sizes[cluster_index] += 1
            centroids[cluster_index] += offsets[cluster_index] / cluster_sizes[cluster_index]
    return ratios
