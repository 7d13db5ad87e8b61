"""Adapters that score trials: a prefix of clean blocks, then a window that may be jammed."""

from abc import ABC, abstractmethod
from copy import deepcopy

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks._experiments import FALSE_ALARM_RATE, make_frames
from jamdetect.detectors.baselines import CovarianceBaseline, DirectSvd, SubspaceDimension
from jamdetect.detectors.direction import DirectionDetector
from jamdetect.detectors.emitter_map import EmitterMapDetector
from jamdetect.detectors.snapshots import compute_power
from jamdetect.detectors.threshold import compute_threshold
from jamdetect.measurement.measurer import MAX_MODEL_ANTENNAS, MIN_FRAME_LENGTH, FrameMeasurer
from jamdetect.receiver import Receiver
from jamdetect.simulate.one_ring import OneRing

PREFIX_BLOCK_COUNT = 32
WINDOW_BLOCK_COUNT = 20
TRAINING_BLOCK_COUNT = 2000


class Method(ABC):
    """A trained detector. Its `threshold` gives a false alarm in one of 20 training windows."""

    threshold: float

    @abstractmethod
    def score_trials(self, trials: np.ndarray) -> np.ndarray:
        """Score `trials`, shaped (trials, blocks, antennas); return (trials, decisions)."""

    def compute_alarms(self, trials: np.ndarray) -> np.ndarray:
        return self.score_trials(trials) > self.threshold

    def calibrate_threshold(self, clean_scores: np.ndarray, decision_count: int) -> None:
        window_maxima = sliding_window_view(clean_scores, decision_count).max(axis=1)
        self.threshold = compute_threshold(window_maxima, FALSE_ALARM_RATE)


class DirectionMethod(Method):
    """The tracker and the clusterer. Every trial starts from the same stored state."""

    def __init__(self, receiver: Receiver, training: np.ndarray, method: str = "repaired") -> None:
        self.detector = DirectionDetector(receiver, method=method, frame_length=1)
        self.calibrate_threshold(
            self.detector.learn(self._extract_features(training)), WINDOW_BLOCK_COUNT
        )

    def score_trials(self, trials: np.ndarray) -> np.ndarray:
        state, trial_scores = self.detector.state(), []
        for trial in trials:
            self.detector.restore(state)
            trial_scores.append(self.score_blocks(trial)[-WINDOW_BLOCK_COUNT:])
        return np.array(trial_scores)

    def score_blocks(self, blocks: np.ndarray) -> np.ndarray:
        """Score `blocks`, shaped (blocks, antennas), and update the detector's state."""
        return self.detector.score(self._extract_features(blocks), self.threshold)

    def compute_alarms_from_current_state(self, trials: np.ndarray) -> np.ndarray:
        """Like `compute_alarms`, but keep the running state that `restore` would reset."""
        trial_scores = [
            deepcopy(self).score_blocks(trial)[-WINDOW_BLOCK_COUNT:] for trial in trials
        ]
        return np.array(trial_scores) > self.threshold

    def _extract_features(self, blocks: np.ndarray) -> np.ndarray:
        return self.detector.features(make_frames(blocks[:, None]))


class WindowedBaseline(Method):
    """A baseline on the last 20 blocks: once at the window's end or, if `is_sliding`, per block.

    If `detector` is None, the score is the window's energy.
    """

    def __init__(
        self, detector: CovarianceBaseline | None, training: np.ndarray, is_sliding: bool
    ) -> None:
        self.detector, self.decision_count = detector, WINDOW_BLOCK_COUNT if is_sliding else 1
        windows = _make_windows(training)[:: 1 if is_sliding else 4]
        if detector is None:
            self.calibrate_threshold(self.score_windows(windows), self.decision_count)
        else:
            self.calibrate_threshold(
                detector.learn(detector.features(make_frames(windows))), self.decision_count
            )

    def score_trials(self, trials: np.ndarray) -> np.ndarray:
        windows = _make_windows(trials)[:, -self.decision_count :]
        return self.score_windows(np.concatenate(windows)).reshape(len(trials), -1)

    def score_windows(self, windows: np.ndarray) -> np.ndarray:
        if self.detector is None:
            return compute_power(windows).sum(axis=(1, 2))
        return self.detector.score(self.detector.features(make_frames(windows)), np.inf)


class EmitterMapMethod(Method):
    """The emitter map, on its shortest frame, which ends at each decision.

    The training has too few frames for both the fit and the threshold, so the threshold comes
    from additional clean trials.
    """

    def __init__(
        self, receiver: Receiver, training: np.ndarray, clean: np.ndarray, is_sliding: bool
    ) -> None:
        self.detector, self.decision_count = (
            EmitterMapDetector(receiver),
            WINDOW_BLOCK_COUNT if is_sliding else 1,
        )
        self.detector.frame_length = MIN_FRAME_LENGTH
        self.intake = FrameMeasurer(receiver.antennas, MIN_FRAME_LENGTH)
        frames = sliding_window_view(training, MIN_FRAME_LENGTH, axis=0)[::MIN_FRAME_LENGTH]
        self.detector.learn(self._extract_features(frames))
        self.calibrate_threshold(self.score_trials(clean).max(axis=1), 1)

    def score_trials(self, trials: np.ndarray) -> np.ndarray:
        frames = sliding_window_view(trials, MIN_FRAME_LENGTH, axis=1)[:, -self.decision_count :]
        scores = []
        for frame in self._extract_features(np.concatenate(frames))[:, None]:
            self.detector.reset()
            scores.append(self.detector.score(frame, np.inf))
        return np.reshape(scores, (len(trials), -1))

    def _extract_features(self, frames: np.ndarray) -> np.ndarray:
        return self.detector.features(self.intake.measure_frames(np.array(frames), 0))


def train_methods(
    scene: OneRing, rng: np.random.Generator, is_sliding: bool = False
) -> dict[str, Method]:
    """Return every method, trained on the same clean blocks."""
    receiver, training = scene.receiver, scene.generate_traffic(rng, TRAINING_BLOCK_COUNT)
    svd_detector = DirectSvd(receiver, frame_length=WINDOW_BLOCK_COUNT)
    subspace_detector = SubspaceDimension(receiver, frame_length=WINDOW_BLOCK_COUNT)
    methods: dict[str, Method] = {
        "repaired": DirectionMethod(receiver, training),
        "as printed": DirectionMethod(receiver, training, "printed"),
        "batch SVD": WindowedBaseline(svd_detector, training, is_sliding),
        "subspace dimension": WindowedBaseline(subspace_detector, training, is_sliding),
        "energy": WindowedBaseline(None, training, is_sliding),
    }
    if scene.antennas <= MAX_MODEL_ANTENNAS:
        methods["emitter map"] = EmitterMapMethod(
            receiver, training, simulate_clean_trials(scene, rng, 100), is_sliding
        )
    return methods


def simulate_clean_trials(scene: OneRing, rng: np.random.Generator, trial_count: int) -> np.ndarray:
    """Return trials without jamming, shaped (trials, blocks, antennas)."""
    blocks = scene.generate_traffic(rng, trial_count * (PREFIX_BLOCK_COUNT + WINDOW_BLOCK_COUNT))
    return blocks.reshape(trial_count, -1, scene.antennas)


def _make_windows(blocks: np.ndarray) -> np.ndarray:
    return sliding_window_view(blocks, WINDOW_BLOCK_COUNT, axis=-2).swapaxes(-1, -2)
