"""Each detector as a function of spread frames (frames, slots, chips), with its clean scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks._experiments import FALSE_ALARM_RATE, make_frames
from jamdetect.detectors.base import Detector
from jamdetect.detectors.baselines import SecondOrder
from jamdetect.detectors.jsts import JstsDetector
from jamdetect.detectors.jsts.device_support import DeviceSupport
from jamdetect.detectors.jsts.single_frame import SingleFrameSupport
from jamdetect.detectors.snapshots import compute_power
from jamdetect.detectors.threshold import compute_threshold
from jamdetect.factor_analysis import factor_analysis
from jamdetect.receiver import Receiver
from jamdetect.simulate.uplink import Uplink

TRAINING_FRAME_COUNT = 2000
# Training frames of the printed method, which is slow because it fits a model per frame.
PRINTED_TRAINING_FRAME_COUNT = 300


@dataclass(frozen=True)
class Method:
    """A trained detector, and the scores of its held-out training frames."""

    score_frames: Callable[[np.ndarray], np.ndarray]
    clean_scores: np.ndarray

    def compute_alarm_rate(
        self, scores: np.ndarray, false_alarm_rate: float = FALSE_ALARM_RATE
    ) -> float:
        return float(np.mean(scores > compute_threshold(self.clean_scores, false_alarm_rate)))

    def measure_alarm_rate(self, frames: np.ndarray) -> float:
        return self.compute_alarm_rate(self.score_frames(frames))


def train_detector(detector: Detector, training: np.ndarray) -> Method:
    """Train a detector that takes the last axis of the frames as its antennas."""

    def score_frames(frames: np.ndarray) -> np.ndarray:
        return detector.score(detector.features(make_frames(frames)), np.inf)

    return Method(score_frames, detector.learn(detector.features(make_frames(training))))


def train_energy_detector(training: np.ndarray) -> Method:
    def score_frames(frames: np.ndarray) -> np.ndarray:
        return compute_power(frames).mean(axis=(1, 2))

    return Method(score_frames, score_frames(training))


def train_methods(uplink: Uplink, training: np.ndarray) -> dict[str, Method]:
    """Return every method, trained on the same clean frames."""
    # Chips and antennas are both channels, so each chip is passed as an antenna.
    receiver, slot_count = Receiver(uplink.chips, 1e3), uplink.slots
    codes = uplink.codebook / np.linalg.norm(uplink.codebook, axis=0)
    codebook_model = DeviceSupport(codes.astype(np.complex64), slot_count)
    return {
        "repaired": train_detector(JstsDetector(receiver, frame_length=slot_count), training),
        "with the codebook": Method(
            partial(codebook_model.score_frames, threshold=np.inf), codebook_model.fit(training)
        ),
        "as printed": _train_single_frame_method(training[-PRINTED_TRAINING_FRAME_COUNT:]),
        "repaired, fitted by EM": train_detector(JstsDetector(receiver, fit="em"), training),
        "second order": train_detector(SecondOrder(receiver, frame_length=slot_count), training),
        "energy": train_energy_detector(training),
    }


def _train_single_frame_method(training: np.ndarray) -> Method:
    """Return the paper's statistic in its best case: with a fixed reference and a calibrated δ."""
    model = SingleFrameSupport(1, factor_analysis)
    support_sizes = model.count_support(training)
    reference_size = support_sizes.mean()
    return Method(
        lambda frames: abs(model.count_support(frames) - reference_size),
        abs(support_sizes - reference_size),
    )
