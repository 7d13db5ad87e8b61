"""The detector interface. Training, thresholding, alarms and outputs are common to all."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from jamdetect.detectors.threshold import compute_threshold
from jamdetect.measurement.frames import Frames, compute_default_frame_length
from jamdetect.receiver import Receiver

# Upper bound of the false-alarm probability per frame, whatever rate is requested.
MAX_FALSE_ALARM_PROBABILITY = 0.25


class Detector(ABC):
    """Reduces frames to features, learns from clean ones, and gives each frame a score.

    No result may depend on how the frames are split into batches.

    Attributes:
        antenna_range: The smallest and the largest supported array.
        has_variable_frame_length: `frame_length` may be reduced before a very short training.
        supports_emitter_model: The emitter model can represent the input. If not, events are not
            characterized and channels are not corrected.
    """

    antenna_range: ClassVar[tuple[int, int]] = (1, 16)
    has_variable_frame_length: bool = False
    supports_emitter_model: bool = True

    def __init__(self, receiver: Receiver) -> None:
        self.receiver = receiver
        self.frame_length = compute_default_frame_length(receiver)

    @abstractmethod
    def features(self, frames: Frames) -> np.ndarray:
        """Return one row for each frame. This is also called before `learn`."""

    @abstractmethod
    def learn(self, features: np.ndarray) -> np.ndarray:
        """Fit to clean features, replacing any earlier fit; return scores of clean frames.

        The threshold is set from those scores, so a model that can overfit scores held-out frames.
        """

    def threshold(self, clean_scores: np.ndarray, probability: float) -> float:
        """Return the score that a clean frame exceeds with `probability`."""
        return compute_threshold(clean_scores, probability)

    @abstractmethod
    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        """Return one score for each frame; higher is more anomalous.

        The score should fall below `threshold` within a few frames of a jammer's end.
        """

    def adapt(self, features: np.ndarray, alarmed: np.ndarray) -> None:  # noqa: B027
        """Track slow change. Called at fixed frame counts, with the frames since the last call."""

    def reset(self) -> None:  # noqa: B027
        """Discard the state carried between frames. Called after a channel correction."""

    def apply_gains(self, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Return the features of the same frames with each channel multiplied by its gain.

        Training uses this to match recordings to each other. `gains` is complex, shaped
        (antennas,). The default suits features that do not depend on the channel gains.
        """
        return features

    @abstractmethod
    def state(self) -> dict[str, np.ndarray]:
        """Return the fitted parameters as numeric arrays, for a profile."""

    @abstractmethod
    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Restore the result of `state`."""


def compute_alarm_threshold(
    detector: Detector, clean_scores: np.ndarray, false_alarms_per_hour: float
) -> float:
    """Return the threshold at which `detector` has the requested false-alarm rate."""
    frame_hours = detector.frame_length / detector.receiver.rate_hz / 3600
    probability = min(false_alarms_per_hour * frame_hours, MAX_FALSE_ALARM_PROBABILITY)
    return detector.threshold(clean_scores, probability)
