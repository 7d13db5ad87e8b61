"""The simplest baseline: the received power."""

from collections.abc import Mapping

import numpy as np

from jamdetect.detectors.base import Detector
from jamdetect.measurement.frames import Frames
from jamdetect.measurement.measurer import compute_power_gain
from jamdetect.receiver import MAX_ANTENNAS


class EnergyDetector(Detector):
    """Alarms when a frame's power exceeds the range of the training."""

    antenna_range = (1, MAX_ANTENNAS)
    has_variable_frame_length = True

    def features(self, frames: Frames) -> np.ndarray:
        return frames.subframe_powers.mean(1, dtype=float)

    def apply_gains(self, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return features * compute_power_gain(gains)

    def learn(self, features: np.ndarray) -> np.ndarray:
        return features

    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        return features

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """The threshold is all that this detector learns."""
