"""The reference model: the chosen detector with the emitter model, to and from a profile."""

import math
from dataclasses import replace

import numpy as np

from jamdetect.bearing.calibration import Calibration
from jamdetect.detectors import make_detector
from jamdetect.detectors.emitter_map import EmitterMapDetector
from jamdetect.errors import ProfileError
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.measurement.frames import FRAME_STEP_SAMPLES, Frames, compute_default_frame_length
from jamdetect.measurement.measurer import apply_gains, count_measured_channels, extend_gains
from jamdetect.profile import Profile
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.training.training_set import TrainingSet

# Frame count that a short training reaches by shortening its frames.
TARGET_TRAINING_FRAMES = 48
# Number of clean scores in a profile, evenly spaced in rank.
MAX_CLEAN_SCORES = 20_000
# Exclusive upper bound of a stored frame length.
MAX_STORED_FRAME_LENGTH = 1 << 22


class ReferenceModel:
    """The model of clean input. Characterization and recovery use its emitter model.

    Attributes:
        detector: The detector that raises alarms.
        map_detector: The `map` detector, which is `detector` itself by default.
        emitter_model: The emitter model of `map_detector`.
        site: The site model. It is None where the frames are no spectra of a band, and in a profile
            of release 0.1.0 until the first input has been learned.
        is_trusted: The user declared the training input clean.
        training_set: The frames that it was fitted to, kept so that more can be added.
        clean_scores: The detector's sorted scores of those frames, for the threshold.
    """

    training_set: TrainingSet
    clean_scores: np.ndarray

    def __init__(self, receiver: Receiver, settings: Settings) -> None:
        self.receiver = receiver
        self.detector_name, self._options = settings.detector, dict(settings.detector_options)
        self.detector = make_detector(self.detector_name, receiver, self._options)
        if type(self.detector) is EmitterMapDetector:
            self.map_detector = self.detector
        else:
            antennas = count_measured_channels(receiver.antennas)
            self.map_detector = EmitterMapDetector(replace(receiver, antennas=antennas))
        self.emitter_model = self.map_detector.model
        self.is_map_detector = self.detector is self.map_detector
        self.set_frame_length(self.detector.frame_length)
        self.is_trusted = False
        self.site: SiteModel | None = None
        self.calibration: Calibration | None = None

    @classmethod
    def load_profile(
        cls, profile: Profile, receiver: Receiver, settings: Settings
    ) -> "ReferenceModel":
        """Return the model in `profile`. Raise ProfileError if it does not suit the arguments."""
        profile.check_compatibility(receiver, settings.detector)
        profile = profile.find_band(receiver) or profile
        options = {**profile.detector_options, **settings.detector_options}
        # The model stays at the gain of its training; the measurer corrects the difference.
        receiver = replace(receiver, gain_db=profile.receiver.gain_db)
        model = cls(receiver, replace(settings, detector_options=options))
        try:
            model._restore_profile(profile)
        except (KeyError, ValueError, TypeError) as error:
            raise ProfileError(f"the profile does not fit its detector: {error}") from error
        return model

    def make_profile(self) -> Profile:
        """Return a snapshot that later frames do not change."""
        parts = {"map": self.map_detector.state()}
        if not self.is_map_detector:
            parts["detector"] = self.detector.state()
        if self.site is not None:
            parts["site"] = self.site.get_state()
        if self.calibration is not None:
            parts["calibration"] = self.calibration.get_state()
        arrays = {f"{part}/{k}": np.array(v) for part in parts for k, v in parts[part].items()}
        arrays["training/measured"] = self.training_set.measured
        arrays["training/features"] = self.training_set.features
        arrays["clean_scores"] = self.clean_scores
        header = self.detector_name, self._options, self.frame_length, self.is_trusted
        return Profile(self.receiver, *header, arrays)

    def set_frame_length(self, frame_length: int) -> None:
        self.frame_length = frame_length
        self.detector.frame_length = self.map_detector.frame_length = frame_length

    def shorten_frames(self, train_sample_count: int) -> None:
        """Shorten the frames if a training of `train_sample_count` samples would have too few."""
        if self.detector.has_variable_frame_length:
            step_count = max(1, train_sample_count // TARGET_TRAINING_FRAMES // FRAME_STEP_SAMPLES)
            default_length = compute_default_frame_length(self.receiver)
            self.set_frame_length(min(default_length, step_count * FRAME_STEP_SAMPLES))

    def extract_training_set(self, frames: Frames) -> TrainingSet:
        """Return what training keeps of a batch of valid frames."""
        if self.is_map_detector or not len(frames):
            return TrainingSet(frames.measured, np.empty((len(frames), 0)), frames.spectra)
        return TrainingSet(
            frames.measured, np.array(self.detector.features(frames)), frames.spectra
        )

    def apply_gains(self, training_set: TrainingSet, gains: np.ndarray) -> TrainingSet:
        """Return `training_set` with each measured channel multiplied by its complex gain."""
        features = training_set.features
        # Where the emitter model cannot represent the input, its gain estimate is meaningless.
        if self._has_separate_emitter_model:
            features = self.detector.apply_gains(
                features, extend_gains(gains, self.receiver.antennas)
            )
        return TrainingSet(apply_gains(training_set.measured, gains), features)

    @property
    def supports_site_model(self) -> bool:
        return self.detector.supports_emitter_model and self.frame_length >= BIN_COUNT

    def learn_site(self, spectra: np.ndarray, gain_db: float = 0.0) -> None:
        """Take `spectra` (frames, bins) as normal. A new site model is `gain_db` under them."""
        if self.site is not None:
            self.site.learn_recording(spectra)
            return
        self.site = SiteModel.fit(spectra, self._step_seconds)
        self.site.scale_floor(-gain_db)

    @property
    def _step_seconds(self) -> float:
        return STEP_FRAMES * self.frame_length / self.receiver.rate_hz

    def fit(self, training_set: TrainingSet) -> None:
        scores = self.map_detector.learn(training_set.measured)
        if not self.is_map_detector:
            scores = self.detector.learn(training_set.features)
        self.training_set = training_set
        self.clean_scores = np.sort(scores)[:: math.ceil(len(scores) / MAX_CLEAN_SCORES)]

    def score_frames(self, frames: Frames, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the detector's features and raw scores for a batch of valid frames."""
        if not len(frames):
            return np.empty(0), np.empty(0)
        if self._has_separate_emitter_model:
            self.emitter_model.score_frames(self.emitter_model.normalize_frames(frames.measured))
        features = self.detector.features(frames)
        return features, self.detector.score(features, threshold)

    def adapt(self, features: np.ndarray, alarmed: np.ndarray) -> None:
        """Track slow change in the frames scored since the last call, except the `alarmed` ones."""
        self.detector.adapt(features, alarmed)
        if self._has_separate_emitter_model:
            self.emitter_model.adapt(alarmed)

    def reset(self) -> None:
        """Discard the running state after a channel correction."""
        self.detector.reset()
        if not self.is_map_detector:
            self.map_detector.reset()

    @property
    def _has_separate_emitter_model(self) -> bool:
        return not self.is_map_detector and self.detector.supports_emitter_model

    def _restore_profile(self, profile: Profile) -> None:
        if (frame_length := profile.frame_length) != self.frame_length:
            if (
                not self.detector.has_variable_frame_length
                or not 0 < frame_length < MAX_STORED_FRAME_LENGTH
            ):
                raise ValueError(f"it has frames of {frame_length} samples")
            self.set_frame_length(frame_length)
        self.map_detector.restore(profile.get_arrays("map"))
        if not self.is_map_detector:
            self.detector.restore(profile.get_arrays("detector"))
        if site_state := profile.get_arrays("site"):
            self.site = SiteModel.from_state(site_state, self._step_seconds)
        self.clean_scores = profile.arrays["clean_scores"]
        self.training_set = TrainingSet(**profile.get_arrays("training"))
        if not len(self.training_set) or not np.isfinite(self.clean_scores).any():
            raise ValueError("it holds no training")
        antennas = self.emitter_model.receiver.antennas
        self.calibration = Calibration.from_state(profile.get_arrays("calibration"), antennas)
        self.is_trusted = profile.is_reference_trusted
