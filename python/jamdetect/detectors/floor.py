"""The stronger baseline: the minimum of the recent power."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jamdetect.detectors.base import Detector
from jamdetect.measurement.frames import Frames
from jamdetect.measurement.measurer import compute_power_gain
from jamdetect.receiver import MAX_ANTENNAS

# Length of the sliding minimum: ordinary traffic pauses within it. It is also the alarm's delay.
WINDOW_FRAMES = 18
MARGIN_DB = 0.8


class FloorDetector(Detector):
    """Alarms when the weakest quarter frame of the last 18 frames is 0.8 dB above its median."""

    antenna_range = (1, MAX_ANTENNAS)
    has_variable_frame_length = True
    _recent_powers_db: np.ndarray | None = None

    def features(self, frames: Frames) -> np.ndarray:
        quarters = frames.subframe_powers.reshape(len(frames), 4, -1).mean(2, dtype=float)
        return 10 * np.log10(quarters.min(1).clip(1e-300))

    def apply_gains(self, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return features + 10 * np.log10(compute_power_gain(gains))

    def learn(self, features: np.ndarray) -> np.ndarray:
        self.reset()
        return sliding_window_view(features, min(WINDOW_FRAMES, len(features))).min(1)

    def threshold(self, clean_scores: np.ndarray, probability: float) -> float:
        """Use a fixed margin: one long burst in training would bias any model of the tail."""
        return float(np.median(clean_scores)) + MARGIN_DB

    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        if self._recent_powers_db is None:
            self._recent_powers_db = np.full(WINDOW_FRAMES - 1, threshold - MARGIN_DB)
        powers_db = np.concatenate([self._recent_powers_db, features])
        self._recent_powers_db = powers_db[1 - WINDOW_FRAMES :]
        return sliding_window_view(powers_db, WINDOW_FRAMES).min(1)

    def reset(self) -> None:
        self._recent_powers_db = None

    def state(self) -> dict[str, np.ndarray]:
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.reset()
