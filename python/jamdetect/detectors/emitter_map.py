"""The default detector: the emitter model's residual test, plus two occupancy tests."""

from collections.abc import Mapping

import numpy as np

from jamdetect.detectors.base import Detector
from jamdetect.detectors.occupancy import DwellTimeTest, WidebandOccupancyTest
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.signatures import NormalizedFrames
from jamdetect.measurement.frames import Frames
from jamdetect.receiver import Receiver

# Lower bound of the threshold, as a multiple of the highest scores in training.
TRAINING_MARGIN = 1.15
# The training scores' own tail is extrapolated if this many would exceed the threshold.
MIN_EXPECTED_EXCEEDANCES = 0.005


class EmitterMapDetector(Detector):
    """Learns where in space and frequency the legitimate emitters are, and alarms at the rest."""

    has_variable_frame_length = True

    def __init__(self, receiver: Receiver) -> None:
        super().__init__(receiver)
        self.model = EmitterModel(receiver, self.frame_length)
        # The longest dwell time in any clean frames. It outlasts a repeated `learn`.
        self._trained_dwell_frames = 0

    def features(self, frames: Frames) -> np.ndarray:
        return frames.measured

    def learn(self, features: np.ndarray) -> np.ndarray:
        self.model.frame_length = self.frame_length
        fit = self.model.fit(features)
        # The limit is measured against the batch estimate, and applied against the tracked one.
        self._dwell_test = DwellTimeTest(fit.signatures)
        self.extend_dwell_limit(fit.frames)
        self._dwell_test = DwellTimeTest(self.model.signatures)
        self._wideband_test = WidebandOccupancyTest.fit(features, fit.frames, fit.signatures)
        # The trackers converge during the first quarter.
        return fit.scores[len(features) // 4 :]

    def extend_dwell_limit(self, frames: NormalizedFrames) -> None:
        """Accept the dwell times in these clean frames as normal."""
        dwell_frames = self._dwell_test.measure_longest_run(frames)
        self._trained_dwell_frames = max(self._trained_dwell_frames, dwell_frames)

    def threshold(self, clean_scores: np.ndarray, probability: float) -> float:
        """Use the analytic tail, which a second of training is too short to estimate."""
        empirical = TRAINING_MARGIN * float(np.quantile(clean_scores, 0.999 - probability))
        # The analytic tail is too light for short frames, and long training can show that.
        if probability * len(clean_scores) >= MIN_EXPECTED_EXCEEDANCES:
            empirical = max(empirical, super().threshold(clean_scores, probability))
        return max(self.model.compute_threshold(probability), empirical)

    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        frames = self.model.normalize_frames(features)
        scores = self.model.score_frames(frames, threshold)
        scores = self._dwell_test.raise_scores(
            scores, frames, self._trained_dwell_frames, threshold
        )
        noise_level = self.model.noise_floor_tracker.value
        return self._wideband_test.raise_scores(scores, features, frames, noise_level, threshold)

    def adapt(self, features: np.ndarray, alarmed: np.ndarray) -> None:
        self.model.adapt(alarmed)

    def reset(self) -> None:
        self.model.reset()
        self._dwell_test = DwellTimeTest(self.model.signatures)
        self._wideband_test.reset()

    def state(self) -> dict[str, np.ndarray]:
        wideband = self._wideband_test
        return {
            **self.model.get_state(),
            "blanket": np.array([wideband.noise_power, wideband.trained_run_frames]),
            "longest_stay": np.array(self._trained_dwell_frames),
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.model.frame_length = self.frame_length
        self.model.set_state(state)
        self._trained_dwell_frames = int(state["longest_stay"])
        self._dwell_test = DwellTimeTest(self.model.signatures)
        noise_power, run_frames = state["blanket"].tolist()
        self._wideband_test = WidebandOccupancyTest(noise_power, run_frames, self.model.signatures)
