"""The method as published, for comparison: a factor model per frame, and its Algorithm 1."""

from collections.abc import Callable, Mapping

import numpy as np

from jamdetect.detectors import snapshots
from jamdetect.factor_analysis import FactorModel

# The paper's δ: a frame is jammed if its similarity c = 1 − |τ − τ_ref| / τ_ref is at most δ.
SIMILARITY_THRESHOLD = 0.95
# The equivalent threshold for the score 1 − c, which is compared with a strict inequality.
RELATIVE_CHANGE_THRESHOLD = 1 - SIMILARITY_THRESHOLD - 1e-9
# The paper's ε as a fraction of the frame's power: the interpretation in which δ fits clean frames.
MIN_NOISE_FRACTION = 0.1
# Number of final training frames whose median τ is the initial reference.
REFERENCE_FRAME_COUNT = 25


class SingleFrameSupport:
    """Scores the relative change of τ, the number of channels whose fitted noise exceeds ε."""

    def __init__(self, rank: int, fit_factor_model: Callable[..., FactorModel]) -> None:
        self.rank = rank
        self._fit_factor_model = fit_factor_model

    def count_support(self, frames: np.ndarray) -> np.ndarray:
        """Return the support size τ of each of `frames`, shaped (frames, snapshots, channels)."""
        support_sizes = np.zeros(len(frames))
        for frame_index, frame in enumerate(frames):
            frame_power = snapshots.compute_power(frame.astype(np.complex128)).mean()
            min_noise_power = MIN_NOISE_FRACTION * frame_power
            if 0 < min_noise_power < np.inf:
                model = self._fit_factor_model(frame, self.rank, min_noise_power)
                support_sizes[frame_index] = np.count_nonzero(model.noise > min_noise_power)
        return support_sizes

    def fit(self, frames: np.ndarray) -> np.ndarray:
        """Set the reference τ from the last `frames`; return zero scores, since δ is fixed."""
        support_sizes = self.count_support(frames[-REFERENCE_FRAME_COUNT:])
        self.reference_size = float(np.median(support_sizes))
        return np.zeros(len(frames))

    def score_frames(self, frames: np.ndarray, threshold: float) -> np.ndarray:
        """Return 1 − c for each frame, relative to the last frame at or below `threshold`."""
        changes = np.empty(len(frames))
        for frame_index, support_size in enumerate(self.count_support(frames)):
            change = abs(support_size - self.reference_size) / max(self.reference_size, 1)
            changes[frame_index] = change
            if change <= threshold:
                self.reference_size = support_size
        return changes

    def get_state(self) -> dict[str, np.ndarray]:
        return {"reference": np.array(self.reference_size)}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.reference_size = float(state["reference"].item())
