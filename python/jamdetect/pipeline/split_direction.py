"""The direction detector as two flowgraph stages: frames to features, and features to events.

There is one feature for each frame, and it is NaN if the frame cannot be scored. What only the
samples show travels beside the features, as annotations.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from jamdetect.decision.alarm import AlarmTracker
from jamdetect.decision.assembler import EventAssembler
from jamdetect.decision.event_tracker import EventTracker
from jamdetect.decision.normalizer import ScoreBatch, ScoreNormalizer
from jamdetect.decision.verdict import RunStatistics, make_summary
from jamdetect.detectors.base import compute_alarm_threshold
from jamdetect.detectors.direction import DirectionDetector
from jamdetect.detectors.direction.whitened import WhitenedTracker
from jamdetect.detectors.snapshots import remove_startup_transient
from jamdetect.errors import InputError
from jamdetect.events import Event, EventEstimate, Health, Kind
from jamdetect.health.faults import PERSISTENT_FRAMES
from jamdetect.health.validator import FrameValidator, ValidationThresholds
from jamdetect.measurement.frames import (
    ADAPT_FRAMES,
    FRAME_STEP_SAMPLES,
    Frames,
    compute_default_frame_length,
)
from jamdetect.measurement.measurer import MIN_FRAME_LENGTH, FrameMeasurer
from jamdetect.profile import load_profile
from jamdetect.receiver import Receiver
from jamdetect.recovery.acceptance import RECOVERY_THRESHOLDS
from jamdetect.settings import Settings
from jamdetect.training import jammer_filter
from jamdetect.training.adaptation import AdaptationBuffer
from jamdetect.training.reference import TARGET_TRAINING_FRAMES, ReferenceModel
from jamdetect.training.trainer import (
    Trainer,
    count_training_frames,
    describe_profile,
    describe_training,
    make_extension_warning,
    make_jammer_warning,
)
from jamdetect.training.training_set import MIN_TRAINING_FRAMES, TrainingSet

MAX_TRAINING_BYTES = 1 << 30
# Without channel recovery, a low noise floor invalidates the frame.
VALIDATION_THRESHOLDS = ValidationThresholds(
    low_floor_ratio=10 ** (-RECOVERY_THRESHOLDS.low_floor_db / 10)
)


@dataclass(frozen=True)
class TrainingMetadata:
    """The annotation on the first feature of a training period. The names are keys of a tag.

    Attributes:
        frames: The length of the period; 0 with a `profile`.
        vouched: The user declared the period, or the profile's input, clean.
        group_size: The frames that are validated together.
        is_sufficient: The period has enough clean frames. Otherwise another one follows.
        jammer: The kind of jammer from frame `jammed_from` up to `jammed_until`, if any.
    """

    frames: int
    vouched: bool
    frame_length: int
    method: str
    profile: str
    group_size: int = 1
    is_sufficient: bool = True
    jammer: Kind | None = None
    jammed_from: int = 0
    jammed_until: int = 0


# A value with the index of the feature that it precedes.
Annotation = tuple[int, TrainingMetadata | Health]


class TrackerStage:
    """Validates frames and tracks their direction. A training period is output when it ends.

    Frames too short to measure are validated in groups. Frame indices here count those groups.
    The whitening adapts to clean frames only. No alarm flows back from the clusterer stage, so this
    stage scores its features too.
    """

    def __init__(
        self, receiver: Receiver, settings: Settings, frame_length: int, profile: str = ""
    ) -> None:
        options = {**settings.detector_options, "frame_length": frame_length}
        self._model = _make_model(receiver, replace(settings, detector_options=options), profile)
        detector = self._model.detector
        assert isinstance(detector, DirectionDetector)
        self._tracker, self._antennas = detector.tracker, receiver.antennas
        self._detector, self._false_alarms_per_hour = detector, settings.false_alarms_per_hour
        self._adaptation_buffer = AdaptationBuffer()
        sample_count = settings.count_training_samples(receiver.rate_hz)
        self._group_size = _choose_group_size(receiver, frame_length, sample_count)
        group_length = self._group_size * frame_length
        self._measurer = FrameMeasurer(receiver.antennas, group_length)
        self._validator = FrameValidator(group_length, thresholds=VALIDATION_THRESHOLDS)
        self._annotations: list[Annotation] = []
        self._trainer: Trainer | None = None
        self._period_frames = count_training_frames(sample_count, group_length)
        is_declared_clean = (settings.train_seconds is not None) and (
            sample_count >= MIN_TRAINING_FRAMES * group_length
        )
        is_trusted = self._model.is_trusted if profile else is_declared_clean
        self._metadata = TrainingMetadata(
            0, is_trusted, frame_length, detector.method, profile, self._group_size
        )
        if profile:
            self._validator.set_noise_floors(self._model.emitter_model.noise_floors)
            self._annotations.append((0, self._metadata))
            self._set_threshold(self._model.clean_scores)
        else:
            self._check_training_size(frame_length, receiver.rate_hz)
            self._model.set_frame_length(group_length)
            self._start_training(0)

    @property
    def missing_frame_count(self) -> int:
        """The frames that the first training period still lacks."""
        if self._trainer is None:
            return 0
        return max(self._period_frames - self._measurer.framer.frame_count, 0) * self._group_size

    def process_frames(self, samples: np.ndarray) -> np.ndarray:
        """Take frames (count, antennas, length); return the ready features (count, antennas)."""
        if self._group_size > 1:
            samples = samples.swapaxes(0, 1).reshape(self._antennas, -1)
        parts = [self._make_invalid_features(0)]
        for frames in self._measurer.iter_frames(samples):
            while self._trainer is not None and len(frames):
                training_frames, frames = frames.split_at(self._period_index + self._period_frames)
                parts.append(self._train_batch(self._trainer, training_frames))
            if len(frames):
                parts.append(self._track_batch(frames))
        return np.concatenate(parts)

    def pop_annotations(self, stop_index: int) -> list[Annotation]:
        """Remove and return the annotations of the features before `stop_index`."""
        ready = [each for each in self._annotations if each[0] < stop_index]
        self._annotations = [each for each in self._annotations if each[0] >= stop_index]
        return ready

    def _check_training_size(self, frame_length: int, rate_hz: float) -> None:
        observation_bytes = 8 * self._antennas * min(frame_length, self._antennas)
        group_bytes = self._group_size * observation_bytes + self._measurer.dtype.itemsize
        if self._period_frames * group_bytes > MAX_TRAINING_BYTES:
            seconds = self._period_frames * self._group_size * frame_length / rate_hz
            raise InputError(
                f"{seconds:.3g} s of training takes over 1 GiB: use less, or a profile"
            )

    def _start_training(self, first_index: int) -> None:
        self._period_index = first_index
        self._trainer = Trainer(self._model, first_index + self._period_frames, first_index)
        self._jammed_windows: list[jammer_filter.ScreeningResult] = []

    def _observe_batch(self, frames: Frames) -> tuple[np.ndarray | None, np.ndarray, np.ndarray]:
        """Return the valid mask, and the measurements and observations of the valid frames."""
        validation = self._validator.validate_frames(frames)
        self._annotations += [(i * self._group_size, event) for i, event in validation.events]
        valid = frames.select_frames(validation.valid_mask)
        length = self._metadata.frame_length
        groups = valid.raw.reshape(len(valid), self._antennas, self._group_size, length)
        samples = groups.swapaxes(1, 2).reshape(-1, self._antennas, length)
        return validation.valid_mask, valid.measured, self._tracker.extract_observations(samples)

    def _track_batch(self, frames: Frames) -> np.ndarray:
        valid_mask, _, observations = self._observe_batch(frames)
        valid_features = self._tracker.track(observations)
        self._adapt_whitener(observations, valid_features, frames.stop_index)
        if valid_mask is None:
            return valid_features
        features = self._make_invalid_features(len(frames))
        features[valid_mask.repeat(self._group_size)] = valid_features
        return features

    def _adapt_whitener(
        self, observations: np.ndarray, features: np.ndarray, stop_index: int
    ) -> None:
        if not isinstance(self._tracker, WhitenedTracker):
            return
        buffer, size = self._adaptation_buffer, self._group_size
        if len(features):
            scores = self._detector.clusterer.score_features(features, self._threshold)
            groups = observations.reshape(len(features) // size, -1, self._antennas)
            buffer.append(groups, scores.reshape(-1, size).max(1) / self._threshold)
        if stop_index % ADAPT_FRAMES == 0 and buffer.frame_count:
            self._tracker.whitener.adapt(*buffer.pop_frames(), size * self._metadata.frame_length)

    def _set_threshold(self, clean_scores: np.ndarray) -> None:
        rate = self._false_alarms_per_hour
        self._threshold = compute_alarm_threshold(self._detector, clean_scores, rate)

    def _train_batch(self, trainer: Trainer, frames: Frames) -> np.ndarray:
        """Return the features of the training period if `frames` ends it, and else none."""
        valid_mask, measured, observations = self._observe_batch(frames)
        groups = observations.reshape(len(measured), self._group_size, *observations.shape[1:])
        report = trainer.add_frames(frames, valid_mask, TrainingSet(measured, groups))
        self._jammed_windows += [result for result in report.results if result.jammer]
        if not (trainer.is_complete or report.is_extended):
            return self._make_invalid_features(0)
        self._annotate_training(is_sufficient=trainer.is_complete)
        if trainer.is_complete:
            self._trainer = None
            return self._fit_tracker(*trainer.pop_clean_frames())
        # The clusterer must learn of a jammer or a fault now, so output this period and repeat it.
        self._metadata = replace(self._metadata, vouched=False)
        self._start_training(frames.stop_index)
        return self._make_invalid_features(self._period_frames)

    def _annotate_training(self, is_sufficient: bool) -> None:
        size, windows = self._group_size, self._jammed_windows
        metadata = replace(
            self._metadata, frames=self._period_frames * size, is_sufficient=is_sufficient
        )
        if windows and windows[0].jammer:
            metadata = replace(
                metadata,
                jammer=windows[0].jammer.kind,
                jammed_from=windows[0].first_index * size,
                jammed_until=windows[-1].stop_index * size,
            )
        self._annotations.insert(0, (self._period_index * size, metadata))

    def _fit_tracker(self, frame_indices: np.ndarray, clean_set: TrainingSet) -> np.ndarray:
        """Return the features of the training period: held-out ones for its clean frames."""
        powers = clean_set.measured["pieces"].mean(2)
        quantile = jammer_filter.PARAMETERS.floor_quantile
        self._validator.set_noise_floors(np.quantile(powers, quantile, axis=0))
        is_clean = np.isin(np.arange(self._period_frames) + self._period_index, frame_indices)
        groups = clean_set.features[np.argsort(frame_indices)]
        features = self._make_invalid_features(self._period_frames)
        observations = groups.reshape(-1, *groups.shape[2:])
        if isinstance(self._tracker, WhitenedTracker):
            observations = remove_startup_transient(observations, self._metadata.frame_length)
        clean_features = self._tracker.fit(observations)
        rows = np.flatnonzero(is_clean.repeat(self._group_size))
        features[rows[-len(observations) :]] = clean_features
        self._set_threshold(self._detector.clusterer.fit(clean_features))
        return features

    def _make_invalid_features(self, group_count: int) -> np.ndarray:
        return np.full((group_count * self._group_size, self._antennas), np.nan, np.complex64)


class ClustererStage:
    """Sets the threshold from the training features, and raises events from the others.

    Args:
        metadata: The annotation of the first feature.
        on_trace: Receives one score for each feature, which is NaN during training.
    """

    def __init__(
        self,
        receiver: Receiver,
        settings: Settings,
        metadata: TrainingMetadata,
        on_trace: Callable[[ScoreBatch], None] | None = None,
    ) -> None:
        self.metadata, self._on_trace = metadata, on_trace
        self._rate_hz, frame_length = receiver.rate_hz, metadata.frame_length
        self._detector = DirectionDetector(
            receiver, method=metadata.method, frame_length=frame_length
        )
        self._normalizer = ScoreNormalizer()
        self._alarm_tracker = AlarmTracker()
        self._assembler = EventAssembler(settings, frame_length, receiver.rate_hz)
        self._event_tracker = EventTracker(self._assembler, is_alarm_jamming=True)
        self._frame_count = self._lost_sample_count = self._invalid_run_count = 0
        self._training_stop_index = metadata.frames
        self._training_features: list[np.ndarray] = []
        self._has_training_jammer = False
        self._clean_scores: np.ndarray | None = None
        if metadata.profile:
            options = {"frame_length": frame_length}
            model = _make_model(
                receiver, replace(settings, detector_options=options), metadata.profile
            )
            self._detector.restore(model.detector.state())
            self._clean_scores = model.clean_scores
            self._update_threshold()

    @property
    def is_training(self) -> bool:
        return self._clean_scores is None

    def set_settings(self, settings: Settings) -> None:
        previous, self._assembler.settings = self._assembler.settings, settings
        if settings.false_alarms_per_hour != previous.false_alarms_per_hour:
            self._update_threshold()

    def process_features(
        self, features: np.ndarray, annotations: Iterable[Annotation] = ()
    ) -> list[Event]:
        """Take the next features (count, antennas), and their annotations in order."""
        events: list[Event] = []
        for index, value in annotations:
            preceding, features = np.split(features, [index - self._frame_count])
            events += self._process_batch(preceding)
            if isinstance(value, Health):
                events.append(value)
            else:
                self.metadata, self._training_stop_index = value, index + value.frames
        return events + self._process_batch(features)

    def handle_gap(self, lost_sample_count: int | None) -> None:
        """Account for samples that were lost before the next feature."""
        if self._clean_scores is not None:
            self._lost_sample_count += lost_sample_count or 0

    def finish(self) -> list[Event]:
        """Return the last `End`, and the `Summary`."""
        events, metadata = self._event_tracker.close_events(self._frame_count), self.metadata
        length, trained_frames = metadata.frame_length, self._training_stop_index
        detection_frames = max(self._frame_count - trained_frames, 0)
        statistics = RunStatistics(
            detector="direction",
            references=(self._describe_reference(),),
            sample_count=self._frame_count * length,
            trained_sample_count=min(trained_frames, self._frame_count) * length,
            expected_sample_count=detection_frames * length + self._lost_sample_count,
            scored_sample_count=self._normalizer.scored_frame_count * length,
            jamming_event_count=self._assembler.jamming_event_count,
            peak_score=self._normalizer.peak_score,
            is_reference_trusted=metadata.vouched,
            has_persistent_fault=self._invalid_run_count >= PERSISTENT_FRAMES * metadata.group_size,
        )
        return [*events, make_summary(statistics)]

    def _process_batch(self, features: np.ndarray) -> list[Event]:
        events: list[Event] = []
        if self._frame_count < self._training_stop_index:
            training, features = np.split(features, [self._training_stop_index - self._frame_count])
            self._training_features.append(training[_find_valid_features(training)])
            self._trace_scores(np.full(len(training), np.nan))
            self._frame_count += len(training)
            if self._frame_count == self._training_stop_index:
                events += self._finish_training()
        if not len(features):
            return events
        valid_mask = _find_valid_features(features)
        trailing_count = int(np.logical_and.accumulate(~valid_mask[::-1]).sum())
        self._invalid_run_count = trailing_count + self._invalid_run_count * (not valid_mask.any())
        threshold = self._normalizer.threshold
        raw_scores = self._detector.clusterer.score_features(features[valid_mask], threshold)
        scores = self._normalizer.normalize_scores(raw_scores, valid_mask)
        self._trace_scores(scores)
        alarms = self._alarm_tracker.process_scores(self._frame_count, scores)
        self._frame_count += len(features)
        return events + self._event_tracker.process_alarms(alarms, {}, {})

    def _trace_scores(self, scores: np.ndarray) -> None:
        if self._on_trace is not None:
            length = self.metadata.frame_length
            self._on_trace(ScoreBatch(self._frame_count * length, length, scores))

    def _finish_training(self) -> list[Event]:
        metadata, events = self.metadata, list[Event]()
        features, self._training_features = np.concatenate(self._training_features), []
        if metadata.jammer is not None:
            if not self._has_training_jammer:
                self._has_training_jammer = True
                sample = metadata.jammed_from * metadata.frame_length
                events.append(make_jammer_warning(metadata.jammer, sample))
            jammer = EventEstimate(kind=metadata.jammer, jamming=True)
            events += self._event_tracker.declare_event(
                metadata.jammed_from, metadata.jammed_until, jammer
            )
        if metadata.is_sufficient or metadata.jammer is None:
            events += self._event_tracker.close_events(self._frame_count)
        if metadata.is_sufficient:
            self._clean_scores = self._detector.clusterer.fit(features)
            self._update_threshold()
            self._alarm_tracker.skip_frames(self._frame_count)
        elif metadata.vouched:
            events.append(make_extension_warning(self._frame_count * metadata.frame_length))
        return events

    def _update_threshold(self) -> None:
        if self._clean_scores is not None:
            rate = self._assembler.settings.false_alarms_per_hour
            threshold = compute_alarm_threshold(self._detector, self._clean_scores, rate)
            self._normalizer.set_threshold(threshold, self._clean_scores)

    def _describe_reference(self) -> str:
        if self.metadata.profile:
            return describe_profile(self.metadata.vouched)
        if self._clean_scores is None:
            return "nothing"
        sample_count = self._training_stop_index * self.metadata.frame_length
        return describe_training(sample_count, self._rate_hz, has_jammer=self._has_training_jammer)


def _choose_group_size(receiver: Receiver, frame_length: int, train_sample_count: int) -> int:
    """Return the number of frames of `frame_length` samples that are validated together."""
    if frame_length >= FRAME_STEP_SAMPLES:
        return 1
    length = min(
        compute_default_frame_length(receiver), train_sample_count // TARGET_TRAINING_FRAMES
    )
    return max(length // frame_length, math.ceil(MIN_FRAME_LENGTH / frame_length))


def _find_valid_features(features: np.ndarray) -> np.ndarray:
    return np.isfinite(features).all(axis=1) & features.any(axis=1)


def _make_model(receiver: Receiver, settings: Settings, profile: str) -> ReferenceModel:
    if profile:
        return ReferenceModel.load_profile(load_profile(profile), receiver, settings)
    return ReferenceModel(receiver, settings)
