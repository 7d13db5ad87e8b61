"""Second stage of the repaired method: online clustering around a clean and a jammed centroid."""

import math
from collections.abc import Mapping

import numpy as np

from jamdetect.detectors.direction.vectors import axpby, compute_energy, vdot
from jamdetect.kernels.simd import compile_kernel, compile_reduction

# Step size of the clean centroid: small, so that it tracks the environment and not the traffic.
CLEAN_STEP_SIZE = 1e-3
# Step size of the jammed centroid: large, so that it rotates to a new jammer quickly.
JAMMED_STEP_SIZE = 0.25
# Fraction of a feature's excess norm, over the median clean norm, that is added to its score when
# the jammed centroid is nearer. A larger value holds the alarm longer on a fading jammer, but
# repeats false alarms.
HYSTERESIS_GAIN = 1 / 3


class Clusterer:
    """Scores features by their phase-invariant distance from the clean centroid.

    The distance is d(a, b)² = ‖a‖² + ‖b‖² − 2|aᴴb|. The first score above the threshold
    initializes the jammed centroid. A feature that is nearer to that centroid then scores higher,
    which holds the alarm while the jammer fades and raises it sooner when the jammer returns.
    """

    def __init__(self, antenna_count: int) -> None:
        self.antenna_count = antenna_count

    def fit(self, features: np.ndarray) -> np.ndarray:
        """Fit the clean centroid to `features`, shaped (frames, antennas); return their scores."""
        vectors = features.astype(np.complex128)
        principal_axis = np.linalg.eigh(vectors.T @ vectors.conj())[1][:, -1]
        mean_projection = np.abs(vectors @ principal_axis.conj()).mean()
        self.clean_centroid = mean_projection * principal_axis
        self.jammed_centroid = np.zeros_like(self.clean_centroid)
        self.max_clean_norm = float(mean_projection)
        self.median_norm = float(np.median(np.linalg.norm(vectors, axis=1)))
        return self.score_features(features, math.inf)

    def score_features(self, features: np.ndarray, threshold: float) -> np.ndarray:
        """Score `features`, shaped (frames, antennas), and update the centroid of each's class."""
        if features.ndim != 2 or features.shape[1] != self.antenna_count:
            raise ValueError(
                f"features must be shaped (frames, {self.antenna_count}), got {features.shape}"
            )
        return _cluster_features(
            np.ascontiguousarray(features, np.complex64),
            self.clean_centroid,
            self.jammed_centroid,
            self.max_clean_norm,
            self.median_norm,
            float(threshold),
        )

    def get_state(self) -> dict[str, np.ndarray]:
        return {
            "clean": self.clean_centroid.copy(),
            "reach": np.array(self.max_clean_norm),
            "typical": np.array(self.median_norm),
        }

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.clean_centroid = state["clean"].reshape(self.antenna_count).astype(np.complex128)
        self.jammed_centroid = np.zeros_like(self.clean_centroid)
        self.max_clean_norm = float(state["reach"].item())
        self.median_norm = float(state["typical"].item())


@compile_reduction
def _compute_distance(feature: np.ndarray, centroid: np.ndarray) -> float:
    """Return the Euclidean distance, minimized over a common phase."""
    squared = compute_energy(feature) + compute_energy(centroid) - 2 * abs(vdot(feature, centroid))
    return 0.0 if squared < 0 else math.sqrt(squared)


@compile_reduction
def _update_centroid(
    centroid: np.ndarray, feature: np.ndarray, step_size: float, max_norm: float
) -> None:
    """Move `centroid` toward the phase-aligned `feature`, and clip its norm to `max_norm`."""
    inner_product = vdot(feature, centroid)
    weight = step_size * inner_product / abs(inner_product) if inner_product != 0 else 1 + 0j
    axpby(weight, feature, complex(1 - step_size), centroid)
    norm = math.sqrt(compute_energy(centroid))
    if norm > max_norm:
        axpby(0j, feature, complex(max_norm / norm), centroid)


@compile_kernel("f8[::1](Array(c8, 2, 'C', readonly=True), c16[::1], c16[::1], f8, f8, f8)")
def _cluster_features(
    features: np.ndarray,
    clean_centroid: np.ndarray,
    jammed_centroid: np.ndarray,
    max_clean_norm: float,
    median_norm: float,
    threshold: float,
) -> np.ndarray:
    """Return one score per feature, and update both centroids in place."""
    scores = np.empty(len(features))
    for frame_index in range(len(features)):
        feature = features[frame_index]
        score = _compute_distance(feature, clean_centroid)
        has_jammed_centroid = compute_energy(jammed_centroid) > 0
        # The hysteresis uses only the norm: the direction persists long after a jammer stops.
        if has_jammed_centroid and _compute_distance(feature, jammed_centroid) < score:
            score += HYSTERESIS_GAIN * max(math.sqrt(compute_energy(feature)) - median_norm, 0.0)
        scores[frame_index] = score
        # The clean centroid's norm is bounded, or it would track a jammer that ramps up slowly.
        # The jammed centroid's norm is bounded where its jammer would cross the threshold,
        # regardless of the jammer's power. A NaN score updates neither.
        if score > threshold:
            _update_centroid(jammed_centroid, feature, JAMMED_STEP_SIZE, max_clean_norm + threshold)
        elif score <= threshold:
            _update_centroid(clean_centroid, feature, CLEAN_STEP_SIZE, max_clean_norm)
    return scores
