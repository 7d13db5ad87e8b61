"""Burst jamming as a change of the principal direction (OPDAD): a tracker, then a clusterer."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
import numpy as np

from jamdetect.detectors.base import Detector
from jamdetect.detectors.direction.clusterer import Clusterer
from jamdetect.detectors.direction.printed import (
    MAX_CLEAN_DISTANCE_RATIO,
    PrintedClusterer,
    PrintedTracker,
)
from jamdetect.detectors.direction.tracker import DEFAULT_STEP, DirectionTracker
from jamdetect.detectors.direction.whitened import WhitenedTracker
from jamdetect.detectors.options import FrameLength, Method, parse_option
from jamdetect.detectors.snapshots import remove_startup_transient
from jamdetect.measurement.frames import Frames
from jamdetect.receiver import MAX_ANTENNAS, Receiver

__all__ = ["Clusterer", "DirectionDetector", "DirectionTracker"]

StepSize = Annotated[float, msgspec.Meta(gt=0, lt=1)]


class DirectionDetector(Detector):
    """Tracks the array's principal direction, and scores its distance from the clean cluster.

    Args:
        receiver: The receiver that supplies the samples.
        method: `repaired`, or `printed` for the rules as published.
        step: Weight of each new frame in the running covariance, in (0, 1).
        frame_length: Samples per observation. Defaults to about 1 ms.
    """

    antenna_range = (2, MAX_ANTENNAS)
    tracker: PrintedTracker | WhitenedTracker
    clusterer: PrintedClusterer | Clusterer

    def __init__(
        self,
        receiver: Receiver,
        *,
        method: str = "repaired",
        step: float = DEFAULT_STEP,
        frame_length: int | None = None,
    ) -> None:
        super().__init__(receiver)
        self.has_variable_frame_length = frame_length is None
        if frame_length is not None:
            self.frame_length = parse_option("frame_length", frame_length, FrameLength)
        step = parse_option("step", step, StepSize)
        self.method: Method = parse_option("method", method, Method)
        if self.method == "printed":
            self.tracker = PrintedTracker(receiver.antennas)
            self.clusterer = PrintedClusterer(receiver.antennas)
        else:
            self.tracker = WhitenedTracker(receiver.antennas, step)
            self.clusterer = Clusterer(receiver.antennas)

    def features(self, frames: Frames) -> np.ndarray:
        features = self.tracker.extract_observations(frames.raw)
        return features if frames.gains is None else self.apply_gains(features, frames.gains)

    def apply_gains(self, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
        return features * gains.astype(np.complex64)

    def learn(self, features: np.ndarray) -> np.ndarray:
        if self.method == "repaired":
            features = remove_startup_transient(features, self.frame_length)
        return self.clusterer.fit(self.tracker.fit(features))

    def threshold(self, clean_scores: np.ndarray, probability: float) -> float:
        if self.method == "printed":
            return MAX_CLEAN_DISTANCE_RATIO
        return super().threshold(clean_scores, probability)

    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        return self.clusterer.score_features(self.tracker.track(features), threshold)

    def adapt(self, features: np.ndarray, alarmed: np.ndarray) -> None:
        if isinstance(self.tracker, WhitenedTracker):
            self.tracker.whitener.adapt(features, alarmed, self.frame_length)

    def reset(self) -> None:
        # The stored state omits the adaptation, the running direction and the jammed centroid.
        self.restore(self.state())

    def state(self) -> dict[str, np.ndarray]:
        return self.tracker.get_state() | self.clusterer.get_state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.tracker.set_state(state)
        self.clusterer.set_state(state)
