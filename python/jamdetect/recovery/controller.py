"""When to test for a receiver fault, and the channel correction that results."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.tracking import MAX_DRIFT_OFFSET
from jamdetect.events import Health, Problem
from jamdetect.measurement.frames import ADAPT_FRAMES, STRIDE, Frames
from jamdetect.measurement.history import FrameHistory
from jamdetect.measurement.snippets import extend_holdoff, extract_snippet
from jamdetect.recovery import acceptance
from jamdetect.recovery.acceptance import RECOVERY_THRESHOLDS, RecoveryThresholds
from jamdetect.recovery.coherence import measure_incoherence
from jamdetect.recovery.delay_estimation import estimate_residual_offsets, estimate_sample_offsets
from jamdetect.recovery.gain_estimation import (
    GainEstimate,
    count_supporting_frames,
    estimate_channel_gains,
    measure_known_traffic_fraction,
    measure_peak_burst_power,
)


class RecoveryState(Enum):
    NOMINAL = auto()
    # An alarm is open, and is tested for a fault at growing intervals.
    TESTING_FAULT = auto()
    # A channel is incoherent with the others, so no frame can be scored.
    INCOHERENT = auto()


class PhaseStatus(Enum):
    """Whether the channels still have the phases and delays of the training."""

    VERIFIED = auto()
    # No known emitter has been active since a load, a gap or a gain change.
    UNVERIFIED = auto()
    # The same since a retune, which gives most receivers new phases.
    RETUNED = auto()
    # A phase or a delay has changed, so a calibration no longer holds.
    CHANGED = auto()


class OpenAlarm(NamedTuple):
    """The alarm that a fault may have caused.

    Attributes:
        stop_index: The frame after the last one above the threshold.
        release_index: The earliest frame at which the alarm can end.
        is_jamming: It has been classified as jamming.
    """

    onset_index: int
    stop_index: int
    release_index: int
    is_jamming: bool


@dataclass(frozen=True)
class ChannelCorrection:
    """What the pipeline must apply before the next frame.

    Attributes:
        gains: Further complex gains of the measured channels, or None.
        lags: The samples by which each measured channel lags, or None. With any lags, even zeros,
            frames that were buffered for alignment are discarded and new ones are buffered.
        requires_reset: The running state of the models is obsolete.
        fault: The fault that explains the open alarm, or None.
    """

    gains: np.ndarray | None = None
    lags: np.ndarray | None = None
    requires_reset: bool = False
    fault: Problem | None = None
    events: tuple[Health, ...] = ()


NO_CORRECTION = ChannelCorrection()


@dataclass
class _FaultHypothesis:
    """The hypothesis that a fault caused the open alarm.

    Attributes:
        first_index: The earliest frame that a test uses.
        tested_power: The lowest frame power in the last test.
    """

    onset_index: int
    next_test_index: int
    first_index: int
    snippets: deque[np.ndarray]
    tested_power: float = 0.0


class _Reversal(NamedTuple):
    """The gains that undo the last correction of the phases, and the status before it."""

    gains: np.ndarray
    had_phase_changed: bool


class ChannelRecovery:
    """Estimates corrections of gain, phase and delay, after a fault or on loading a profile.

    It reads the emitter model and changes nothing outside itself.

    Attributes:
        max_unconfirmed_rise_db: The largest common rise that may be corrected without known traffic
            to confirm it. The pipeline sets it from the site model.
        site_floor_db: The floor of the site model's last step over the emitter model's, if known.
            Continuous traffic is a part of the latter, and its changes are no gain.
        has_low_floor: The floor is far below the trained one.
        desensitized_frame_count: The total number of frames for which it was.
    """

    def __init__(
        self,
        model: EmitterModel,
        start_sample: int = 0,
        thresholds: RecoveryThresholds = RECOVERY_THRESHOLDS,
    ) -> None:
        self.state = RecoveryState.NOMINAL
        self.max_unconfirmed_rise_db = thresholds.gain_tolerance_db
        self.site_floor_db: float | None = None
        self.has_low_floor = False
        self.desensitized_frame_count = 0
        self._model, self._start_sample, self._thresholds = model, start_sample, thresholds
        self._is_array = model.receiver.antennas > 1
        # The sum of the common corrections, and the part of it that no event has reported.
        self._floor_db = self._unreported_db = 0.0
        self._is_gain_change_expected = False
        self._max_burst_power = np.inf
        self._reversal: _Reversal | None = None
        # The frame up to which unannounced phases are refused, since a correction was undone.
        self._holdoff_index = 0
        # The frame up to which the gain may still be settling after a load or a retune.
        self._settled_index: int | None = None
        # Verification of the corrected phases continues after they have changed.
        self._verification = PhaseStatus.VERIFIED
        self._has_phase_changed = False
        self._verification_start_count = self._low_gain_frame_count = 0
        self._delayed_channel: int | None = None
        self._hypothesis: _FaultHypothesis | None = None

    @property
    def phase_status(self) -> PhaseStatus:
        return PhaseStatus.CHANGED if self._has_phase_changed else self._verification

    def set_training_frames(self, measured: np.ndarray) -> None:
        """Set the measurements that show how strong the bursts of known emitters can be."""
        if self._is_array:
            peak_power = measure_peak_burst_power(self._model, measured)
            self._max_burst_power = self._thresholds.burst_power_margin * max(peak_power, 1)

    def expect_phase_change(self, is_retune: bool = False) -> None:
        """Treat the phases as unverified until known emitters confirm them."""
        if self._is_array and (is_retune or self._is_phase_verified):
            self._verification = PhaseStatus.RETUNED if is_retune else PhaseStatus.UNVERIFIED
        self._verification_start_count = self._model.active_frame_count
        self.site_floor_db = None

    def expect_gain_change(self) -> None:
        """Treat both the gain and the phases as unverified."""
        self.expect_phase_change()
        self._is_gain_change_expected = True

    def align_channels(
        self, measured: np.ndarray, snippets: np.ndarray, frame_index: int
    ) -> ChannelCorrection:
        """Return the correction from the first frames after a load or a retune."""
        correction = self._estimate_delays(snippets, frame_index)
        if correction is not None or len(measured) < self._thresholds.min_window_frames:
            return correction or NO_CORRECTION
        thresholds, estimate = self._thresholds, estimate_channel_gains(self._model, measured)
        if self._settled_index is None:
            self._settled_index = frame_index + thresholds.settling_frames
        is_low = self._floor_db + estimate.floor_change_db < -thresholds.low_floor_db
        if is_low and not self.has_low_floor and frame_index < self._settled_index:
            # If the gain is set late, a correction would make everything after it too strong.
            return ChannelCorrection(lags=np.zeros(len(estimate.gains), int))
        self._settled_index = None
        return self._evaluate_estimate(estimate, measured, frame_index)

    def accept_common_rise(
        self, rise_db: float, frame_index: int, is_step: bool
    ) -> ChannelCorrection:
        """Return the correction of a rise that the site model has found to be gain or drift."""
        self._floor_db += rise_db
        self._is_gain_change_expected = False
        gains = np.full(self._model.receiver.antennas, 10 ** (-rise_db / 20), complex)
        if not is_step:
            self._unreported_db += rise_db
            return ChannelCorrection(gains, requires_reset=True)
        estimate = GainEstimate(gains, 0.0, is_explained=True)
        events = self._report_gains(estimate, self._to_sample_index(frame_index))
        return ChannelCorrection(gains, requires_reset=True, fault="gain_step", events=events)

    def collect_snippets(self, frames: Frames) -> None:
        """Keep the samples of valid frames shortly before a test, for delay estimation."""
        if (hypothesis := self._hypothesis) is None or not self._is_array:
            return
        first_index = hypothesis.next_test_index - self._thresholds.snippet_frames
        if frames.first_index // STRIDE * STRIDE >= first_index:
            hypothesis.snippets.extend(extract_snippet(frames, row) for row in range(len(frames)))

    def check_channels(
        self,
        history: FrameHistory,
        frame_index: int,
        correction_index: int,
        alarm: OpenAlarm | None,
    ) -> ChannelCorrection:
        """Test for a fault in the frames before `frame_index`, a multiple of STRIDE.

        `correction_index` is the first frame that was measured under the current corrections.
        """
        self.desensitized_frame_count += STRIDE * self.has_low_floor
        active_count = self._model.active_frame_count - self._verification_start_count
        if active_count >= self._thresholds.verification_frames:
            self._verification = PhaseStatus.VERIFIED
        if self.state is RecoveryState.INCOHERENT:
            return self._retest_coherence(history, frame_index)
        if alarm is not None and self._reversal is not None:
            # A burst of known traffic can be too short for any other test.
            first_index = max(frame_index - self._thresholds.window_frames, correction_index)
            _, measured = history.get_range(first_index, frame_index)
            if correction := self._test_reversal(self._reversal, measured, frame_index):
                return correction
        if alarm is None:
            self.state, self._hypothesis = RecoveryState.NOMINAL, None
            return self._check_gain_drop(history, frame_index)
        self.state = RecoveryState.TESTING_FAULT
        hypothesis = self._update_hypothesis(history, frame_index, alarm.onset_index)
        if not self._is_test_due(hypothesis, history, frame_index, alarm):
            return NO_CORRECTION
        return self._test_hypothesis(hypothesis, history, frame_index, correction_index, alarm)

    @property
    def _is_phase_verified(self) -> bool:
        return self._verification is PhaseStatus.VERIFIED

    def _update_hypothesis(
        self, history: FrameHistory, frame_index: int, onset_index: int
    ) -> _FaultHypothesis:
        thresholds, hypothesis = self._thresholds, self._hypothesis
        if hypothesis is None or hypothesis.onset_index != onset_index:
            is_verified = self._is_phase_verified
            age = thresholds.first_test_frames if is_verified else thresholds.early_test_frames
            hypothesis = self._hypothesis = _FaultHypothesis(
                onset_index=onset_index,
                next_test_index=onset_index + age,
                first_index=onset_index + 1,
                snippets=deque(maxlen=thresholds.snippet_frames),
            )
        power = _find_min_power(history, frame_index - STRIDE, frame_index)
        if power < thresholds.jammer_off_ratio * hypothesis.tested_power:
            hypothesis.first_index, hypothesis.tested_power = frame_index, 0.0
            hypothesis.next_test_index = frame_index + thresholds.snippet_frames
        return hypothesis

    def _is_test_due(
        self,
        hypothesis: _FaultHypothesis,
        history: FrameHistory,
        frame_index: int,
        alarm: OpenAlarm,
    ) -> bool:
        thresholds = self._thresholds
        is_active = frame_index - alarm.stop_index <= thresholds.recent_alarm_frames
        if (is_active or not self._is_phase_verified) and frame_index >= hypothesis.next_test_index:
            return True
        # Traffic can mask a gain step for so long that its alarm would end untested.
        is_recent = frame_index - alarm.onset_index < thresholds.window_frames
        if not (self._is_array and is_recent and frame_index + STRIDE >= alarm.release_index):
            return False
        raised_floor = self._model.noise_floors.mean() * 10 ** (thresholds.reported_step_db / 10)
        return _find_min_power(history, alarm.onset_index + 1, frame_index) > raised_floor

    def _test_hypothesis(
        self,
        hypothesis: _FaultHypothesis,
        history: FrameHistory,
        frame_index: int,
        correction_index: int,
        alarm: OpenAlarm,
    ) -> ChannelCorrection:
        thresholds = self._thresholds
        interval = max(STRIDE, (frame_index - hypothesis.first_index) // 4)
        interval = min(interval, thresholds.max_test_interval_frames)
        if alarm.is_jamming:
            interval = extend_holdoff(interval, frame_index - hypothesis.first_index)
        hypothesis.next_test_index = frame_index + interval
        window_index = frame_index - thresholds.window_frames
        first_index = max(hypothesis.first_index, window_index, correction_index)
        hypothesis.tested_power = _find_min_power(history, first_index, frame_index)
        _, measured = history.get_range(first_index, frame_index)
        correction = self._test_snippets(hypothesis, frame_index)
        correction = correction or self._estimate_gains(measured, frame_index, has_alarm=True)
        if correction.requires_reset or correction_index == frame_index:
            hypothesis.snippets.clear()
            hypothesis.tested_power = 0.0
            return correction
        # Isotropic noise is incoherent too, but it raises the floor.
        jammed_floor = thresholds.jammed_floor_ratio * self._model.noise_floors.mean()
        if alarm.is_jamming or hypothesis.tested_power > jammed_floor:
            return NO_CORRECTION
        return self._check_coherence(measured, frame_index)

    def _check_gain_drop(self, history: FrameHistory, frame_index: int) -> ChannelCorrection:
        """Test for a drop in gain, which raises no alarm."""
        thresholds, floor_offset = self._thresholds, self._model.noise_floor_tracker.offset
        if not abs(floor_offset) > MAX_DRIFT_OFFSET:
            self._is_gain_change_expected = False
        if frame_index % ADAPT_FRAMES == 0:
            is_low = floor_offset < -MAX_DRIFT_OFFSET
            self._low_gain_frame_count = self._low_gain_frame_count + ADAPT_FRAMES if is_low else 0
        if self._low_gain_frame_count < thresholds.low_gain_frames:
            return NO_CORRECTION
        self._low_gain_frame_count, had_low_floor = 0, self.has_low_floor
        _, measured = history.get_range(frame_index - 2 * thresholds.window_frames, frame_index)
        correction = self._estimate_gains(measured, frame_index)
        if self.has_low_floor and not had_low_floor:
            self.desensitized_frame_count += thresholds.low_gain_frames
        return correction

    def _retest_coherence(self, history: FrameHistory, frame_index: int) -> ChannelCorrection:
        if (hypothesis := self._hypothesis) is None or frame_index < hypothesis.next_test_index:
            return NO_CORRECTION
        correction = self._test_snippets(hypothesis, frame_index)
        hypothesis.snippets.clear()
        hypothesis.next_test_index = frame_index + self._thresholds.window_frames
        _, measured = history.get_range(frame_index - self._thresholds.window_frames, frame_index)
        return correction or self._check_coherence(measured, frame_index)

    def _check_coherence(self, measured: np.ndarray, frame_index: int) -> ChannelCorrection:
        """Detect a disconnected antenna or a delay beyond correction, and the recovery from it."""
        if not self._is_array or not len(measured):
            return NO_CORRECTION
        if (fractions := measure_incoherence(self._model, measured)) is None:
            return NO_CORRECTION
        thresholds, was_incoherent = self._thresholds, self.state is RecoveryState.INCOHERENT
        limit = thresholds.coherent_fraction if was_incoherent else thresholds.incoherent_fraction
        is_lost = fractions > limit
        if is_lost.any() == was_incoherent:
            return NO_CORRECTION
        self._has_phase_changed = True
        self.expect_phase_change()
        sample = self._to_sample_index(frame_index)
        if was_incoherent:
            self.state = RecoveryState.TESTING_FAULT
            event = Health("lost_coherence", sample, "the channels are coherent again", True)
            return ChannelCorrection(requires_reset=True, events=(event,))
        self.state = RecoveryState.INCOHERENT
        detail = "a channel is incoherent with the others; no frame is scored until it recovers"
        channel = int(np.argmax(is_lost)) if is_lost.sum() == 1 else None
        event = Health("lost_coherence", sample, detail, channel=channel)
        return ChannelCorrection(requires_reset=True, fault="lost_coherence", events=(event,))

    def _test_snippets(
        self, hypothesis: _FaultHypothesis, frame_index: int
    ) -> ChannelCorrection | None:
        if not hypothesis.snippets:
            return None
        return self._estimate_delays(np.stack(hypothesis.snippets), frame_index)

    def _estimate_delays(self, snippets: np.ndarray, frame_index: int) -> ChannelCorrection | None:
        if not self._is_array:
            return None
        lags = estimate_sample_offsets(self._model, snippets, not self._is_phase_verified)
        events: tuple[Health, ...] = ()
        if lags.any():
            channel = self._delayed_channel = int(np.argmax(np.abs(lags)))
            detail = f"a channel was offset by {lags[channel]} samples, and has been realigned"
            sample = self._to_sample_index(frame_index)
            events = (Health("lost_coherence", sample, detail, channel=channel),)
        elif self._delayed_channel is not None:
            lags = estimate_residual_offsets(self._model, snippets, self._delayed_channel)
        if not lags.any():
            return None
        self._has_phase_changed = True
        return ChannelCorrection(
            lags=lags, requires_reset=True, fault="lost_coherence", events=events
        )

    def _test_reversal(
        self, reversal: _Reversal, measured: np.ndarray, frame_index: int
    ) -> ChannelCorrection | None:
        """Undo the last correction of the phases if known traffic has the earlier ones."""
        if not len(measured):
            return None
        frame_counts = count_supporting_frames(
            self._model, measured, reversal.gains, self._max_burst_power
        )
        if not acceptance.is_reversal_supported(frame_counts, self._thresholds):
            return None
        self._reversal = None
        self._holdoff_index = frame_index + self._thresholds.reversal_holdoff_frames
        self._has_phase_changed = reversal.had_phase_changed
        self._verification = PhaseStatus.VERIFIED
        detail = "known traffic has the earlier phases, so their correction was undone"
        event = Health("lost_coherence", self._to_sample_index(frame_index), detail)
        return ChannelCorrection(
            reversal.gains, requires_reset=True, fault="lost_coherence", events=(event,)
        )

    def _estimate_gains(
        self, measured: np.ndarray, frame_index: int, has_alarm: bool = False
    ) -> ChannelCorrection:
        if len(measured) < self._thresholds.min_window_frames:
            return NO_CORRECTION
        estimate = estimate_channel_gains(self._model, measured)
        return self._evaluate_estimate(estimate, measured, frame_index, has_alarm)

    def _evaluate_estimate(
        self,
        estimate: GainEstimate,
        measured: np.ndarray,
        frame_index: int,
        has_alarm: bool = False,
    ) -> ChannelCorrection:
        """Return `estimate` as a correction if `measured` supports it."""
        is_held_off = self._is_phase_verified and frame_index < self._holdoff_index
        if estimate.has_phase_change and is_held_off:
            return NO_CORRECTION
        if not self._should_accept(estimate, measured, has_alarm):
            return NO_CORRECTION
        self._is_gain_change_expected = False
        step_db = np.abs(estimate.level_changes_db).max()
        if not estimate.has_phase_change and step_db < self._thresholds.corrected_step_db:
            return NO_CORRECTION
        self._floor_db += estimate.floor_change_db
        fault: Problem | None = "gain_step"
        if estimate.has_phase_change:
            fault = "lost_coherence" if estimate.is_explained else None
            # The noise confirms the magnitudes, so only the phases can be wrong.
            inverse_phases = np.exp(-1j * np.angle(estimate.gains))
            self._reversal = _Reversal(inverse_phases, self._has_phase_changed)
            self._has_phase_changed = True
        events = self._report_gains(estimate, self._to_sample_index(frame_index))
        return ChannelCorrection(estimate.gains, requires_reset=True, fault=fault, events=events)

    def _should_accept(self, estimate: GainEstimate, measured: np.ndarray, has_alarm: bool) -> bool:
        thresholds, is_expected = self._thresholds, self._is_gain_change_expected
        if not acceptance.is_shown_by_floor(estimate, self.site_floor_db, thresholds):
            return False
        if estimate.level_changes_db.min() > self.max_unconfirmed_rise_db and not (
            self._is_array and measure_known_traffic_fraction(self._model, measured, estimate.gains)
        ):
            return False
        if not self._is_array:
            return acceptance.should_accept_single_channel_level(
                estimate, is_expected, has_alarm, thresholds
            )
        if not estimate.has_phase_change:
            return acceptance.should_accept_array_levels(
                estimate, len(measured), is_expected, self._is_phase_verified, thresholds
            )
        frame_counts = count_supporting_frames(
            self._model, measured, estimate.gains, self._max_burst_power
        )
        return acceptance.is_phase_change_supported(
            estimate, frame_counts, self._is_phase_verified, thresholds
        )

    def _report_gains(self, estimate: GainEstimate, sample: int) -> tuple[Health, ...]:
        """Return the events of an accepted estimate."""
        thresholds, events = self._thresholds, []
        if estimate.has_phase_change:
            detail = "the channels' phases changed, and were matched to the training again"
            events.append(Health("lost_coherence", sample, detail))
        changes_db = estimate.level_changes_db
        channel = int(np.argmax(np.abs(changes_db)))
        is_common = np.ptp(changes_db) < thresholds.reported_step_db
        step_db = changes_db[channel]
        if is_common and 0 < -step_db < self._unreported_db + thresholds.reported_step_db:
            # A drift that was followed without an event has receded.
            self._unreported_db = max(self._unreported_db + step_db, 0)
        elif abs(step_db) >= thresholds.reported_step_db:
            detail = f"the floor moved by {step_db:+.1f} dB, which is taken as gain"
            events.append(
                Health("gain_step", sample, detail, channel=None if is_common else channel)
            )
        if (is_low := self._floor_db < -thresholds.low_floor_db) != self.has_low_floor:
            self.has_low_floor = is_low
            detail = f"the floor is {self._floor_db:+.1f} dB from the trained one"
            events.append(Health("low_floor", sample, detail, not is_low))
        return tuple(events)

    def _to_sample_index(self, frame_index: int) -> int:
        return self._start_sample + frame_index * self._model.frame_length


def _find_min_power(history: FrameHistory, first_index: int, stop_index: int) -> float:
    """Return the lowest frame power per antenna in a range, or NaN if no frame was valid."""
    powers = history.get_range(first_index, stop_index)[1]["pieces"]
    return min(powers.sum((1, 2)).tolist()) / powers[0].size if len(powers) else np.nan
