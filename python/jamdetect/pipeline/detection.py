"""The order of the stages, for one segment of a stream: the part under one reference model."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from jamdetect.bearing.calibration import Calibration
from jamdetect.bearing.estimator import BearingEstimator
from jamdetect.characterization.characterizer import CharacterizationContext, EventCharacterizer
from jamdetect.characterization.source_characterizer import (
    SiteView,
    SourceCharacterizer,
    compare_with_site,
)
from jamdetect.decision.alarm import AlarmBatch, AlarmTracker
from jamdetect.decision.assembler import EventAssembler
from jamdetect.decision.event_tracker import EventTracker
from jamdetect.decision.normalizer import ScoreBatch, ScoreNormalizer
from jamdetect.decision.verdict import RunStatistics
from jamdetect.detectors.base import compute_alarm_threshold
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.errors import InputError
from jamdetect.events import Event, EventEstimate, Health, Problem, State
from jamdetect.health.clipping import is_often_clipped
from jamdetect.health.dc_offset import DcStepDetector
from jamdetect.health.validator import FrameValidator, ValidationResult
from jamdetect.measurement.frames import ADAPT_FRAMES, STRIDE, Frames, Samples, slice_samples
from jamdetect.measurement.history import FrameHistory
from jamdetect.measurement.measurer import FrameMeasurer
from jamdetect.measurement.snippets import extract_snippet
from jamdetect.pipeline.site_stages import SiteStages, find_protected_bins, make_site_stages
from jamdetect.recovery.controller import (
    NO_CORRECTION,
    ChannelCorrection,
    ChannelRecovery,
    OpenAlarm,
    PhaseStatus,
    RecoveryState,
)
from jamdetect.settings import SELF_TRAIN_SECONDS, Settings
from jamdetect.site_model.floor import estimate_noise_power
from jamdetect.site_model.snapshot import SiteSnapshot, SpectrumAccumulator
from jamdetect.training.adaptation import AdaptationBuffer
from jamdetect.training.jammer_filter import ScreeningResult
from jamdetect.training.reference import ReferenceModel
from jamdetect.training.trainer import (
    Trainer,
    count_training_frames,
    describe_profile,
    describe_training,
    make_extension_warning,
    make_jammer_warning,
)
from jamdetect.units import format_seconds

# Fewest frames that are buffered after a load or a retune, to estimate the channels from.
ALIGNMENT_FRAMES = 48
# Smallest rise of the site's level that the channel gains are corrected for.
MIN_CORRECTED_RISE_DB = 0.7


class PipelineState(Enum):
    # Collecting training frames.
    TRAINING = auto()
    # Waiting for, or within, a call to `fit`.
    FITTING = auto()
    # Buffering frames to match the channels to the model.
    ALIGNING = auto()
    DETECTING = auto()


@dataclass(frozen=True)
class ModelView:
    """What a canceller may read of a pipeline.

    Attributes:
        gains: The complex gains that match the channels to `emitter_model`, or None.
        is_applicable: The model is fitted, and describes the channels without a delay correction.
    """

    emitter_model: EmitterModel
    gains: np.ndarray | None
    is_applicable: bool


class DetectionPipeline:
    """Passes the frames of one segment through the stages, and applies their feedback.

    Args:
        model: A new model to train, or one that was loaded from a profile.
        train_sample_count: The length of the training; None for a loaded model.
        start_sample: The index of the segment's first sample in the stream.
    """

    def __init__(
        self,
        model: ReferenceModel,
        settings: Settings,
        train_sample_count: int | None,
        start_sample: int = 0,
        on_trace: Callable[[ScoreBatch], None] | None = None,
    ) -> None:
        self.model, self.start_sample = model, start_sample
        self._settings, self._on_trace = settings, on_trace
        receiver, frame_length = model.receiver, model.frame_length
        self._protected_mask = find_protected_bins(settings.protect, receiver)

        self._measurer = FrameMeasurer(receiver.antennas, frame_length)
        self._validator = FrameValidator(frame_length, start_sample)
        self._history = FrameHistory(self._measurer.dtype)
        self._normalizer = ScoreNormalizer()
        self._alarm_tracker = AlarmTracker()
        emitter_model = model.emitter_model
        bearing_estimator = BearingEstimator(
            emitter_model, receiver.antennas, settings, model.calibration
        )
        self._characterizer = EventCharacterizer(emitter_model, bearing_estimator, start_sample)
        self._source_characterizer = SourceCharacterizer(
            emitter_model, bearing_estimator, start_sample
        )
        self._site: SiteStages | None = None
        self._accumulator: SpectrumAccumulator | None = None
        self._site_spectra: list[np.ndarray] = []
        self._assembler = EventAssembler(settings, frame_length, receiver.rate_hz, start_sample)
        self._event_tracker = EventTracker(
            self._assembler,
            is_alarm_jamming=not model.detector.supports_emitter_model,
            is_loaded=train_sample_count is None,
        )
        self._adaptation_buffer = AdaptationBuffer()
        self._recovery = ChannelRecovery(model.emitter_model, start_sample)

        self._gain_db = receiver.gain_db
        self._processed_frame_count = self._lost_sample_count = 0
        self._buffered_batches: list[Frames] = []
        self._train_sample_count = train_sample_count or 0
        self._has_training_jammer = False
        self._trainer: Trainer | None = None
        if train_sample_count is None:
            self._recovery.expect_gain_change()
            self._state_after_training = PipelineState.ALIGNING
            self._start_detection()
        else:
            self._trainer = Trainer(model, count_training_frames(train_sample_count, frame_length))
            self._state_after_training = PipelineState.DETECTING
            self.state = PipelineState.TRAINING

    @property
    def is_trained(self) -> bool:
        return self.state in (PipelineState.ALIGNING, PipelineState.DETECTING)

    @property
    def sample_count(self) -> int:
        return self._measurer.framer.sample_count

    def feed(self, samples: Samples) -> tuple[list[Event], Samples | None]:
        """Return the events, and the samples to feed again after `fit` if the state is FITTING."""
        if self._trainer is not None and not self.is_trained:
            return self._feed_training(self._trainer, samples)
        events: list[Event] = []
        for frames in self._measurer.iter_frames(samples):
            is_aligning = self.state is PipelineState.ALIGNING
            events += self._buffer_batch(frames) if is_aligning else self._process_batch(frames)
        return events, None

    def fit(self) -> None:
        """Do the slow part of training. No other method may run meanwhile, except the getters."""
        assert self._trainer is not None
        self._trainer.fit()
        if self._trainer.is_complete:
            self._start_detection()
        else:
            self.state = PipelineState.TRAINING

    def handle_gap(self, lost_sample_count: int | None) -> list[Event]:
        """Account for samples that were lost before the next ones."""
        if self.is_trained:
            self._lost_sample_count += lost_sample_count or 0
        self._validator.invalidate_frame(self._received_frame_count, "gap")
        self._recovery.expect_phase_change()
        count = "an unknown number of" if lost_sample_count is None else lost_sample_count
        return [Health("gap", self.start_sample + self.sample_count, f"{count} samples were lost")]

    def handle_retune(self, gain_db: float | None) -> list[Event]:
        """Account for a retune to the same frequency and rate."""
        events = self.flush_frames() + self.expect_retune()
        self.set_gain(gain_db)
        detail = "tuned to the same frequency"
        if self._measurer.measured_channel_count > 1:
            detail += "; the channels' phases will be matched again"
        return [*events, Health("retune", self.start_sample + self.sample_count, detail)]

    def flush_frames(self) -> list[Event]:
        """Process the frames that are buffered for the alignment of the channels."""
        return self._align_channels()

    def expect_retune(self) -> list[Event]:
        """Treat the next samples as discontinuous, with other phases. Call `flush_frames` first."""
        events: list[Event] = []
        self._validator.invalidate_frame(self._received_frame_count, "retune")
        self._alarm_tracker.skip_frames(self._processed_frame_count)
        self._recovery.expect_phase_change(is_retune=True)
        if self._measurer.measured_channel_count > 1:
            if self._trainer is None or self.is_trained:
                self.state = PipelineState.ALIGNING
            else:
                events += self._report_screening(self._trainer.screen_pending_frames())
                if self._trainer.start_recording():
                    self._state_after_training = PipelineState.ALIGNING
        return events

    def set_gain(self, gain_db: float | None) -> None:
        """Compensate for a known change of the receiver's gain."""
        if gain_db is None or self._gain_db is None or gain_db == self._gain_db:
            return
        gain = 10 ** ((self._gain_db - gain_db) / 20)
        self._measurer.correct_gains(np.full(self._measurer.measured_channel_count, gain))
        if self._site is not None:
            self._site.monitor.level.apply_stated_gain(gain_db - self._gain_db)
        self._gain_db = gain_db
        # A receiver's noise floor does not follow its gain exactly.
        self._recovery.expect_gain_change()
        if self.is_trained:
            self.state = PipelineState.ALIGNING

    def set_settings(self, settings: Settings) -> None:
        """Apply the settings that can change within a segment."""
        self._protected_mask = find_protected_bins(settings.protect, self.model.receiver)
        self._settings = self._assembler.settings = settings
        if self._site is not None:
            self._site.monitor.set_protected_bins(self._protected_mask)

    def finish(self) -> list[Event]:
        """Process the buffered frames, and end the open events."""
        events = self._align_channels()
        if self._trainer is not None:
            events += self._report_screening(self._trainer.screen_pending_frames())
        if self._alarm_tracker.onset_index is not None:
            events += self._recover_channels(self._processed_frame_count)
        events += self._end_alarm()
        return events + self._event_tracker.close_events(self._processed_frame_count)

    def check_input_length(self) -> None:
        """Raise InputError if the segment ended with nothing to score, and no fault explains it."""
        frame_count = self._training_frame_count
        is_explained = self._has_training_jammer or self._validator.has_invalid_frames
        if self._processed_frame_count > frame_count or is_explained:
            return
        rate_hz, min_count = (
            self.model.receiver.rate_hz,
            (frame_count + 1) * self.model.frame_length,
        )
        purpose = "training with one frame left to score" if frame_count else "one frame"
        raise InputError(
            f"the input is too short: it lasts {format_seconds(self.sample_count / rate_hz)}, and"
            f" {purpose} takes {format_seconds(min_count / rate_hz)}"
        )

    def get_public_state(self, ignored_event_ids: Container[int] = ()) -> State:
        """Return the `state` field of a `Status` event."""
        events = self._event_tracker.get_open_events()
        estimates = [event.estimate for event in events if event.id not in ignored_event_ids]
        if any(each and (each.jamming or self._settings.strict) for each in estimates):
            return "jammed"
        if self._has_persistent_fault:
            return "blind"
        if self.state is not PipelineState.DETECTING:
            return "training"
        if estimates:
            return "unfamiliar" if all(estimates) else "alarm"
        return "clean" if self.model.is_trusted else "unchanged"

    def get_floor_dbfs(self) -> float | None:
        """Return the mean noise floor before the gain correction, or None during training."""
        if not self.is_trained:
            return None
        floors, gains = self.model.emitter_model.noise_floors, self._measurer.gains
        power_gains = 1 if gains is None else np.abs(gains[: len(floors)]) ** 2
        return round(float(10 * np.log10(np.mean(floors / power_gains))), 1)

    def get_model_view(self) -> ModelView:
        is_applicable = self.is_trained and self._measurer.framer.is_passthrough
        return ModelView(self.model.emitter_model, self._measurer.gains, is_applicable)

    def get_valid_calibration(self) -> Calibration | None:
        """Return the model's calibration, unless the phases have changed or may have."""
        is_stale = self._recovery.phase_status in (PhaseStatus.RETUNED, PhaseStatus.CHANGED)
        return None if is_stale else self.model.calibration

    def get_statistics(self) -> RunStatistics:
        frame_length, sample_count = self.model.frame_length, self.sample_count
        trained_count = min(self._training_frame_count * frame_length, sample_count)
        detection_frame_count = max(self._received_frame_count - self._training_frame_count, 0)
        # Frames that were scored at a low floor could have hidden a jammer.
        scored_count = self._normalizer.scored_frame_count - self._recovery.desensitized_frame_count
        return RunStatistics(
            detector=self.model.detector_name,
            references=(self._describe_reference(),),
            sample_count=sample_count,
            trained_sample_count=trained_count,
            expected_sample_count=detection_frame_count * frame_length + self._lost_sample_count,
            scored_sample_count=max(scored_count, 0) * frame_length,
            jamming_event_count=self._assembler.jamming_event_count,
            unfamiliar_event_count=self._assembler.unfamiliar_event_count,
            peak_score=self._normalizer.peak_score,
            is_reference_trusted=self.model.is_trusted,
            has_persistent_fault=self._has_persistent_fault,
        )

    def pop_site_snapshot(self) -> SiteSnapshot:
        """Return the spectra since the last call. They are not collected before the first."""
        self._accumulator = self._accumulator or SpectrumAccumulator()
        site, rate_hz = self._site if self.is_trained else None, self.model.receiver.rate_hz
        if site is None:
            return self._accumulator.pop_snapshot(None, [], rate_hz)
        monitor = site.monitor
        noise_power = monitor.level.level * estimate_noise_power(monitor.model.statistics.floor)
        return self._accumulator.pop_snapshot(noise_power, monitor.channels, rate_hz)

    def pop_recent_peak(self) -> float | None:
        """Return the highest score since the last call."""
        return self._normalizer.pop_recent_peak()

    # Detection

    def _process_batch(self, frames: Frames) -> list[Event]:
        validation = self._validate_batch(frames)
        scores, traffic_masks = self._score_frames(frames, validation.valid_mask)
        alarms = self._alarm_tracker.process_scores(frames.first_index, scores)
        events: list[Event] = []
        if alarms or validation.events:
            estimates = self._characterize_alarms(frames, alarms)
            events = self._event_tracker.process_alarms(
                alarms, estimates, traffic_masks, validation.events, self._buffered_stop_index
            )
        self._source_characterizer.collect_snippets(frames)
        if (stop_index := frames.stop_index) % STRIDE == 0:
            events += self._process_site_step(stop_index) + self._apply_feedback(stop_index)
        return events

    def _validate_batch(self, frames: Frames) -> ValidationResult:
        validation = self._validator.validate_frames(frames)
        self._history.append(frames, validation.valid_mask)
        if self._accumulator is not None:
            self._accumulator.add_spectra(frames.select_frames(validation.valid_mask).spectra)
        return validation

    def _score_frames(
        self, frames: Frames, valid_mask: np.ndarray | None
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return each frame's gated score or NaN, and the traffic masks by frame index."""
        valid_frames = frames.select_frames(valid_mask)
        self._recovery.collect_snippets(valid_frames)
        if self._recovery.state is RecoveryState.INCOHERENT:
            valid_mask = np.zeros(len(frames), bool)
            valid_frames = frames.select_frames(valid_mask)
        if self._false_alarms_per_hour != self._settings.false_alarms_per_hour:
            self._update_threshold()
        features, raw_scores = self.model.score_frames(valid_frames, self._normalizer.threshold)
        scores = self._normalizer.normalize_scores(raw_scores, valid_mask)
        if len(features):
            valid_scores = scores if valid_mask is None else scores[valid_mask]
            self._adaptation_buffer.append(features, valid_scores)
        self._emit_scores(scores)
        traffic_masks = {}
        if self._site is not None and frames.spectra is not None:
            level = self._site.monitor.level.level
            scores, masks = self._site.gate.filter_scores(scores, frames.spectra, level)
            if masks is not None:
                rows = np.flatnonzero(scores > 1).tolist()
                traffic_masks = {frames.first_index + row: masks[row] for row in rows}
        return scores, traffic_masks

    def _characterize_alarms(self, frames: Frames, alarms: AlarmBatch) -> dict[int, EventEstimate]:
        if not alarms or not self.model.detector.supports_emitter_model:
            return {}
        estimates = self._characterizer.process_batch(frames, alarms, self._make_context())
        return {index: self._compare_with_site(estimate) for index, estimate in estimates.items()}

    def _compare_with_site(self, estimate: EventEstimate) -> EventEstimate:
        if self._site is None:
            return estimate
        return compare_with_site(
            estimate, self._make_site_view(self._site), self.model.receiver.rate_hz
        )

    def _process_site_step(self, stop_index: int) -> list[Event]:
        """Track and decide the sources in the spectra of the last STRIDE frames."""
        spectra, measured = self._history.get_stride(stop_index)
        decision_index = max(stop_index, self._buffered_stop_index)
        if (site := self._site) is None:
            self._collect_site_spectra(spectra)
            return self._event_tracker.process_sources([], {}, 0.0, decision_index)
        is_clipped = not site.monitor.is_idle and len(measured) > 0 and is_often_clipped(measured)
        level = 10 ** ((site.monitor.level.level_db - self._correction_db) / 10)
        update = site.monitor.process_step(
            spectra, measured["covariance"], level, stop_index, is_clipped
        )
        if update is None:
            return []
        sample = self._to_sample_index(stop_index)
        events: list[Event] = [
            Health(problem, sample, detail, is_over) for problem, detail, is_over in update.notices
        ]
        tracker, estimates = self._event_tracker, {}
        if update.sources or self._source_characterizer.has_sources:
            estimates = self._source_characterizer.process_sources(
                update.sources, self._make_site_view(site), stop_index, self._make_context()
            )
        history_seconds = site.monitor.model.history_seconds
        events += tracker.process_sources(
            update.sources, estimates, history_seconds, decision_index
        )
        if self._alarm_tracker.onset_index is not None and tracker.alarm_event is None:
            self._alarm_tracker.reset(stop_index)
            self._characterizer.discard_event()
        if tracker.is_alarm_jamming:
            site.monitor.exclude_step()
        harmless_alarms, harmless_sources = tracker.pop_harmless()
        site.gate.finish_step(update.active_counts, harmless_alarms, tracker.get_held_bins())
        for source in harmless_sources:
            site.monitor.accept_source(source)
        return events + self._follow_site_level(site, update.has_gain_step, stop_index)

    def _follow_site_level(self, site: SiteStages, is_step: bool, stop_index: int) -> list[Event]:
        """Correct the channels for a rise that the site model has found to be gain or drift."""
        level, tracker = site.monitor.level, self._event_tracker
        self._recovery.max_unconfirmed_rise_db = level.max_expected_db - self._correction_db
        self._recovery.site_floor_db = site.monitor.step_floor_db - self._correction_db
        rise_db = level.level_db - self._correction_db
        # A weak jammer raises the floor as drift does, until it has been classified.
        if rise_db < MIN_CORRECTED_RISE_DB or not (is_step or tracker.is_alarm_harmless):
            return []
        correction = self._recovery.accept_common_rise(rise_db, stop_index, is_step)
        self.model.emitter_model.noise_floor_tracker.value = 1.0
        events = self._apply_correction(correction)
        return events if tracker.is_alarm_jamming else events + self._end_alarm(correction.fault)

    def _collect_site_spectra(self, spectra: np.ndarray) -> None:
        """Learn the site from the input, for a profile that has no site model."""
        alarm = self._event_tracker.alarm_event
        is_lasting = (
            alarm is not None and alarm.stop_index - alarm.onset_index > 2 * ALIGNMENT_FRAMES
        )
        is_jammed = self._event_tracker.is_alarm_jamming or is_lasting
        if not self.model.supports_site_model or is_jammed:
            self._site_spectra.clear()
            return
        if len(spectra):
            self._site_spectra.append(spectra.copy())
        frame_count = sum(map(len, self._site_spectra))
        seconds = frame_count * self.model.frame_length / self.model.receiver.rate_hz
        if seconds >= SELF_TRAIN_SECONDS and frame_count >= 2 * ALIGNMENT_FRAMES:
            self.model.learn_site(np.concatenate(self._site_spectra), self._correction_db)
            self._site_spectra.clear()
            self._start_site_stages(is_loaded=False)

    def _start_site_stages(self, is_loaded: bool) -> None:
        self._site = make_site_stages(self.model, is_loaded)
        if self._site is not None:
            self._site.monitor.set_protected_bins(self._protected_mask)
            level = self._site.monitor.level
            self._recovery.max_unconfirmed_rise_db = level.max_expected_db - self._correction_db

    def _make_site_view(self, site: SiteStages) -> SiteView:
        monitor = site.monitor
        level = 10 ** ((monitor.level.level_db - self._correction_db) / 10)
        return SiteView(monitor.model, level * monitor.model.statistics.floor, monitor.channels)

    def _apply_feedback(self, stop_index: int) -> list[Event]:
        """Adapt and correct at multiples of STRIDE, so that chunking changes no event."""
        events: list[Event] = []
        if stop_index % ADAPT_FRAMES == 0:
            self._adapt_model()
        if stop_index >= self._buffered_stop_index:
            events += self._recover_channels(stop_index)
        if stop_index % ADAPT_FRAMES == 0:
            events += self._check_dc_offset(stop_index)
        return events

    def _adapt_model(self) -> None:
        if self._adaptation_buffer.frame_count:
            self.model.adapt(*self._adaptation_buffer.pop_frames())

    def _recover_channels(self, frame_index: int) -> list[Event]:
        if not self.model.detector.supports_emitter_model:
            return []
        tracker, is_jamming, alarm = self._alarm_tracker, self._event_tracker.is_alarm_jamming, None
        if tracker.onset_index is not None:
            release_index = tracker.stop_index + tracker.parameters.hang_frames
            alarm = OpenAlarm(tracker.onset_index, tracker.stop_index, release_index, is_jamming)
        correction = self._recovery.check_channels(
            self._history, frame_index, self._measurer.correction_index, alarm
        )
        events = self._apply_recovery(correction)
        if correction.fault is not None and not is_jamming:
            events += self._end_alarm(correction.fault)
        return events

    def _apply_recovery(self, correction: ChannelCorrection) -> list[Event]:
        events = self._apply_correction(correction)
        if self._site is not None and correction.gains is not None:
            tracked_db = 10 * np.log10(self.model.emitter_model.noise_floor_tracker.value)
            self._site.monitor.accept_gain(self._correction_db + tracked_db)
        return events

    def _apply_correction(self, correction: ChannelCorrection) -> list[Event]:
        if correction.gains is not None:
            self._measurer.correct_gains(correction.gains)
        if correction.lags is not None:
            self._measurer.correct_delays(correction.lags)
            self._validator.invalidate_frame(self._received_frame_count, "lost_coherence")
        if correction.requires_reset:
            self.model.reset()
        return list(correction.events)

    def _check_dc_offset(self, stop_index: int) -> list[Event]:
        # A channel correction moves the DC offset too, and has its own event.
        min_index = self._measurer.correction_index
        if (index := self._dc_detector.find_step(self._history, min_index, stop_index)) is None:
            return []
        detail = "the DC offset stepped, and is removed as before"
        return [Health("dc_step", self._to_sample_index(index), detail)]

    def _end_alarm(self, fault: Problem | None = None) -> list[Event]:
        """End the open alarm, if any, before its hang time has expired."""
        tracker, frame_index, estimate = self._alarm_tracker, self._processed_frame_count, None
        if tracker.onset_index is not None and self.model.detector.supports_emitter_model:
            context = self._make_context()
            estimate = self._characterizer.close_event(
                tracker.stop_index, frame_index, context, fault
            )
            estimate = self._compare_with_site(estimate)
        tracker.reset(frame_index)
        return self._event_tracker.end_alarm(frame_index, estimate, fault)

    def _make_context(self) -> CharacterizationContext:
        faults, phase_status = tuple(self._validator.recent_faults), self._recovery.phase_status
        return CharacterizationContext(self._history, faults, phase_status)

    def _update_threshold(self) -> None:
        rate = self._false_alarms_per_hour = self._settings.false_alarms_per_hour
        threshold = compute_alarm_threshold(self.model.detector, self.model.clean_scores, rate)
        self._normalizer.set_threshold(threshold, self.model.clean_scores)

    def _emit_scores(self, scores: np.ndarray) -> None:
        if self._on_trace is not None:
            first_sample = self._to_sample_index(self._processed_frame_count)
            self._on_trace(ScoreBatch(first_sample, self.model.frame_length, scores))
        self._processed_frame_count += len(scores)

    def _skip_frames(self, frame_count: int) -> None:
        self._emit_scores(np.full(frame_count, np.nan))
        self._alarm_tracker.skip_frames(self._processed_frame_count)
        self._adapt_model()

    # Channel alignment

    def _buffer_batch(self, frames: Frames) -> list[Event]:
        self._buffered_batches.append(replace(frames, raw=frames.raw.copy()))
        frame_count = frames.stop_index - self._buffered_batches[0].first_index
        is_ready = frames.stop_index % STRIDE == 0 and frame_count >= ALIGNMENT_FRAMES
        return self._align_channels() if is_ready else []

    def _align_channels(self) -> list[Event]:
        """Correct the channels from the buffered frames, and then process those frames."""
        if not self._buffered_batches:
            return []
        correction = self._estimate_alignment(self._buffered_batches)
        events = self._apply_recovery(correction)
        if correction.lags is not None:
            # The frames were cut while the channels were offset in time, so buffer new ones.
            self._skip_frames(self._received_frame_count - self._processed_frame_count)
        else:
            self.state = PipelineState.DETECTING
            for frames in self._buffered_batches:
                events += self._process_batch(
                    self._measurer.measure_frames(frames.raw, frames.first_index)
                )
        self._buffered_batches = []
        return events

    def _estimate_alignment(self, batches: list[Frames]) -> ChannelCorrection:
        mask = np.concatenate([self._validator.find_intact_frames(frames) for frames in batches])
        # The first frame straddles the retune.
        mask[0] = False
        if not mask.any() or not self.model.detector.supports_emitter_model:
            return NO_CORRECTION
        measured = np.concatenate([frames.measured for frames in batches])
        with np.errstate(invalid="ignore"):
            snippets = [extract_snippet(each, row) for each in batches for row in range(len(each))]
        first_index = batches[0].first_index
        return self._recovery.align_channels(measured[mask], np.stack(snippets)[mask], first_index)

    # Training

    def _feed_training(
        self, trainer: Trainer, samples: Samples
    ) -> tuple[list[Event], Samples | None]:
        samples = slice_samples(samples, slice(None))
        events: list[Event] = []
        while True:
            # A fit can become due at the end of the training, or at a multiple of STRIDE.
            stride_index = (self._processed_frame_count // STRIDE + 1) * STRIDE
            stop_index = min(self._training_frame_count, stride_index)
            count = stop_index * self.model.frame_length - self.sample_count
            for frames in self._measurer.iter_frames(slice_samples(samples, slice(count))):
                events += self._train_batch(trainer, frames)
            if len(samples[0]) < count:
                return events, None
            samples = slice_samples(samples, slice(count, None))
            if trainer.is_fit_due:
                self.state = PipelineState.FITTING
                return events, samples

    def _train_batch(self, trainer: Trainer, frames: Frames) -> list[Event]:
        validation = self._validate_batch(frames)
        self._skip_frames(len(frames))
        valid_set = self.model.extract_training_set(frames.select_frames(validation.valid_mask))
        report = trainer.add_frames(frames, validation.valid_mask, valid_set)
        events: list[Event] = [event for _, event in validation.events]
        events += self._report_screening(report.results)
        if report.is_extended and self.model.is_trusted:
            self.model.is_trusted = False
            events.append(make_extension_warning(self._to_sample_index(frames.stop_index)))
        return events

    def _report_screening(self, results: Iterable[ScreeningResult]) -> list[Event]:
        events: list[Event] = []
        for result in results:
            if (jammer := result.jammer) is None:
                events += self._event_tracker.close_events(self._processed_frame_count)
                continue
            if not self._has_training_jammer:
                self._has_training_jammer = True
                sample = self._to_sample_index(result.first_index)
                events.append(make_jammer_warning(jammer.kind, sample))
            events += self._event_tracker.declare_event(
                result.first_index, result.stop_index, jammer
            )
        return events

    def _start_detection(self) -> None:
        noise_floors = self.model.emitter_model.noise_floors
        self._validator.set_noise_floors(noise_floors)
        self._dc_detector = DcStepDetector(noise_floors)
        self._recovery.set_training_frames(self.model.training_set.measured)
        self._update_threshold()
        self._start_site_stages(is_loaded=self._trainer is None)
        if (event := self._event_tracker.alarm_event) is not None:
            self._alarm_tracker.resume_alarm(event.onset_index, event.stop_index)
        # Assigned last, since another thread may read the state during a fit.
        self.state = self._state_after_training

    def _describe_reference(self) -> str:
        if self._trainer is None:
            return describe_profile(self.model.is_trusted)
        if not self.is_trained:
            return "nothing"
        # Report the requested length, not its rounding down to whole frames.
        count = max(self._training_frame_count * self.model.frame_length, self._train_sample_count)
        rate_hz = self.model.receiver.rate_hz
        return describe_training(count, rate_hz, self.start_sample, self._has_training_jammer)

    # Counters

    @property
    def _received_frame_count(self) -> int:
        return self._measurer.framer.frame_count

    @property
    def _training_frame_count(self) -> int:
        return 0 if self._trainer is None else self._trainer.stop_index or 0

    @property
    def _correction_db(self) -> float:
        return self._measurer.correction_db

    @property
    def _buffered_stop_index(self) -> int:
        return self._buffered_batches[-1].stop_index if self._buffered_batches else 0

    @property
    def _has_persistent_fault(self) -> bool:
        return (
            self._validator.has_persistent_fault(self._processed_frame_count)
            or self._recovery.has_low_floor
            or (self._site is not None and self._site.monitor.has_persistent_fault)
            or self._recovery.state is RecoveryState.INCOHERENT
        )

    def _to_sample_index(self, frame_index: int) -> int:
        return self.start_sample + frame_index * self.model.frame_length
