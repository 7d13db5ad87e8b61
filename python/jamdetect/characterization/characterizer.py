"""Buffering the frames of an open event, and merging the estimates of its windows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jamdetect.bearing.estimator import (
    BearingEstimator,
    copy_bearings,
    has_bearing_changed,
    withdraw_stale_bearings,
)
from jamdetect.characterization.duty_cycle import KeyedCarriers, is_same_transmitter
from jamdetect.characterization.window import characterize_window
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import estimate_residual_signal
from jamdetect.emitter_model.signatures import compute_band_powers
from jamdetect.events import JAMMER_KINDS, EventEstimate, Problem
from jamdetect.health.clipping import is_often_clipped
from jamdetect.health.dc_offset import STEP_SIDE_FRAMES, find_dc_step
from jamdetect.measurement.frames import STRIDE, Frames
from jamdetect.measurement.history import HISTORY_FRAMES, FrameHistory
from jamdetect.measurement.snippets import (
    WINDOW_FRAMES,
    extend_holdoff,
    extract_snippet,
    remove_common_dc,
)
from jamdetect.recovery.controller import PhaseStatus
from jamdetect.recovery.gain_estimation import is_clipped_traffic


@dataclass(frozen=True)
class CharacterizerParameters:
    """The tuning constants of event characterization.

    Attributes:
        holdoff_fraction: Pause between the windows of a known jammer, as a fraction of its age.
        max_holdoff_frames: Upper bound of that pause, before `extend_holdoff`.
        reported_change_db: Smallest change of JNR that is reported.
        min_single_frame_score: Lowest score at which a single frame can be jamming.
        max_fault_edge_frames: Longest alarm that an adjacent fault explains.
        max_preamble_frames: Longest carrier that can be the preamble of a message.
        initial_frames: An onset before this frame may be a mismatch with the profile.
        min_added_jnr: Linear JNR that must be added to such a mismatch to count as a source.
        min_kind_change_jnr_db: JNR from which a change of kind is accepted. Weaker jammers all
            resemble noise.
    """

    holdoff_fraction: float = 0.5
    max_holdoff_frames: int = 256
    reported_change_db: float = 3.0
    min_single_frame_score: float = 1.5
    max_fault_edge_frames: int = 3
    max_preamble_frames: int = 1000
    initial_frames: int = 8
    min_added_jnr: float = 0.2
    min_kind_change_jnr_db: float = 3.0


PARAMETERS = CharacterizerParameters()


class CharacterizationContext(NamedTuple):
    """The read-only results of earlier stages.

    Attributes:
        recent_faults: The index and the cause of the latest invalid frames.
    """

    history: FrameHistory
    recent_faults: tuple[tuple[int, Problem], ...]
    phase_status: PhaseStatus


@dataclass
class EventRecord:
    """One event, and the window of it that is being collected.

    Attributes:
        estimate: The merged estimate of its windows.
        peak: The estimate of its strongest window.
        peak_candidate: The estimate of the last window, if that was stronger but is unconfirmed.
        latest: The estimate of its last window.
        active_jammer: The jammer that is on now, if its kind differs from that of `peak`.
        initial_jnr: The linear JNR in its first window.
        is_message: Its carrier has been modulated, so a pause is no tone.
        holdoff_index: The frame before which no window starts.
        window_index: The first frame of the window.
        scores: The window's scores above the threshold, by frame index.
    """

    onset_index: int
    estimate: EventEstimate | None = None
    last_reported: EventEstimate | None = None
    peak: EventEstimate | None = None
    peak_candidate: EventEstimate | None = None
    latest: EventEstimate | None = None
    active_jammer: EventEstimate | None = None
    initial_jnr: float | None = None
    is_message: bool = False
    holdoff_index: int = 0
    window_index: int = 0
    scores: dict[int, float] = field(default_factory=dict)
    snippets: dict[int, np.ndarray] = field(default_factory=dict)


class EventCharacterizer:
    """Estimates the kind, power, band and bearing of events, whichever detector raised them.

    Args:
        start_sample: The index of frame 0's first sample in the stream.
    """

    def __init__(
        self,
        model: EmitterModel,
        bearing_estimator: BearingEstimator,
        start_sample: int = 0,
    ) -> None:
        self._model, self._bearing_estimator = model, bearing_estimator
        self._start_sample = start_sample
        self._keyed_carriers = KeyedCarriers()
        self._record: EventRecord | None = None

    def process_batch(
        self,
        frames: Frames,
        alarms: Iterable[tuple[int, float, int, int, bool]],
        context: CharacterizationContext,
    ) -> dict[int, EventEstimate]:
        """Return the new estimates by frame index. That of an alarm's last frame is final.

        Each of `alarms` is (frame_index, score, onset_index, stop_index, is_last).
        """
        estimates = {}
        for frame_index, score, onset_index, stop_index, is_last in alarms:
            self._record = self._record or EventRecord(onset_index)
            estimate = self._add_frame(self._record, frames, frame_index, score, context)
            if is_last:
                estimate = self.close_event(stop_index, frame_index + 1, context)
            if estimate is not None:
                estimates[frame_index] = estimate
        return estimates

    def discard_event(self) -> None:
        self._record = None

    def close_event(
        self,
        stop_index: int,
        decision_index: int,
        context: CharacterizationContext,
        fault: Problem | None = None,
    ) -> EventEstimate:
        """Return the final estimate of the open event, whose alarm lasted until `stop_index`.

        `decision_index` is the number of frames scored so far, and `fault` a known cause.
        """
        record, self._record = self._record or EventRecord(stop_index), None
        is_jamming = record.estimate is not None and record.estimate.jamming
        if record.estimate is None and fault is None:
            fault = self._find_adjacent_fault(record, stop_index, decision_index, context)
        if fault is not None and not is_jamming:
            return EventEstimate(kind="other", jamming=False, fault=fault)
        is_recent = decision_index - record.window_index < 4 * WINDOW_FRAMES
        if record.scores and is_recent and (not is_jamming or _may_be_preamble(record, stop_index)):
            self._characterize_window(record, context)
        estimate = record.estimate or EventEstimate(kind="other", jamming=False)
        if estimate.kind == "tone" and self._is_continued(
            estimate, record.onset_index, stop_index, decision_index, context
        ):
            estimate = replace(estimate, kind="other", jamming=False)
        return withdraw_stale_bearings(estimate, context.phase_status)

    def _is_continued(
        self,
        tone: EventEstimate,
        onset_index: int,
        stop_index: int,
        decision_index: int,
        context: CharacterizationContext,
    ) -> bool:
        """Return whether a brief `tone` outlasts its alarm, and may have been a preamble."""
        # On an array, the packet has the preamble's direction and keeps the alarm on.
        is_brief = decision_index - onset_index <= HISTORY_FRAMES // 2
        if not is_brief or self._model.receiver.antennas > 1 or tone.low_hz is None:
            return False
        band_count = self._model.signatures.covariances.shape[1]
        band = round((tone.low_hz / self._model.receiver.rate_hz + 0.5) * band_count) % band_count
        edges = (onset_index - STRIDE, onset_index, stop_index, stop_index + STRIDE // 2)
        parts = [context.history.get_range(*part)[1] for part in pairwise(edges)]
        if edges[-1] > decision_index or not all(map(len, parts)):
            return False
        before, during, after = (compute_band_powers(part["covariance"][:, band]) for part in parts)
        floor = np.median(before)
        # The lower quartile is the tone's own level, without the packets of others.
        level = np.quantile(during, 0.25) - floor
        return bool(level > floor and 0.2 * level < after.mean() - floor < 1.5 * level)

    def _add_frame(
        self,
        record: EventRecord,
        frames: Frames,
        frame_index: int,
        score: float,
        context: CharacterizationContext,
    ) -> EventEstimate | None:
        """Add a frame to the window. Return an estimate if that completes it with a change."""
        if not record.snippets:
            if score <= 1 or frame_index < record.holdoff_index:
                return None
            record.window_index = frame_index
            if record.estimate is None:
                record.window_index = max(record.onset_index, frame_index - WINDOW_FRAMES // 2)
        record.snippets[frame_index] = extract_snippet(frames, frame_index - frames.first_index)
        if score > 1:
            record.scores[frame_index] = score
        is_timed_out = frame_index - record.window_index >= 2 * WINDOW_FRAMES
        if len(record.snippets) < WINDOW_FRAMES and not is_timed_out:
            return None
        estimate = self._characterize_window(record, context)
        is_changing = record.latest is not None and _is_other_jammer(record.latest, estimate)
        is_settled = record.peak_candidate is None and not _may_be_preamble(record, frame_index)
        if is_settled and not is_changing:
            age_frames = frame_index - record.onset_index
            holdoff_frames = int(PARAMETERS.holdoff_fraction * age_frames)
            holdoff_frames = min(holdoff_frames, PARAMETERS.max_holdoff_frames)
            # The bearing of a moving jammer must stay current.
            if not self._bearing_estimator.has_geometry:
                holdoff_frames = extend_holdoff(holdoff_frames, age_frames)
            record.holdoff_index = frame_index + holdoff_frames
        if record.last_reported is not None and not _has_changed(estimate, record.last_reported):
            return None
        record.last_reported = estimate
        return estimate

    def _find_adjacent_fault(
        self,
        record: EventRecord,
        stop_index: int,
        decision_index: int,
        context: CharacterizationContext,
    ) -> Problem | None:
        first_index = min(record.scores, default=None)
        if first_index is None or stop_index - first_index > PARAMETERS.max_fault_edge_frames:
            return None
        for frame_index, problem in context.recent_faults:
            if first_index - 2 <= frame_index < stop_index + 2:
                return problem
        margin = STEP_SIDE_FRAMES + 1
        range_stop_index = min(stop_index + margin, decision_index)
        _, measured = context.history.get_range(first_index - margin, range_stop_index)
        return (
            None if find_dc_step(measured["mean"], self._model.noise_floors) is None else "dc_step"
        )

    def _characterize_window(
        self, record: EventRecord, context: CharacterizationContext
    ) -> EventEstimate:
        """Estimate the window's source, and merge that with the earlier windows."""
        scores, snippets, record.scores, record.snippets = record.scores, record.snippets, {}, {}
        # A weak source alarms intermittently, on evidence accumulated over the frames between.
        is_strong = np.median(list(scores.values())) > 2 * PARAMETERS.min_single_frame_score
        first, last = min(scores) if is_strong else record.window_index, max(scores)
        indices, measured = context.history.get_range(first - 1, min(last + 1, max(snippets)) + 1)
        active_mask = np.isin(indices, list(scores) if is_strong else np.arange(first, last + 1))
        snippets = remove_common_dc(snippets, indices, measured)
        source = estimate_residual_signal(
            self._model, measured, active_mask, len(scores) == WINDOW_FRAMES
        )
        is_clipped = is_often_clipped(measured[active_mask])
        if is_clipped and is_clipped_traffic(self._model, measured):
            record.estimate = record.peak or EventEstimate(
                kind="other", jamming=False, fault="clipping"
            )
            return record.estimate
        if record.initial_jnr is None:
            record.initial_jnr = max(source.active_power, 0)
        is_preexisting = (
            record.onset_index < PARAMETERS.initial_frames
            and source.active_power < 1.5 * record.initial_jnr + PARAMETERS.min_added_jnr
        )
        estimate, _, has_carrier = characterize_window(
            self._model, source, indices, snippets, is_clipped, is_preexisting
        )
        estimate = self._revise_kind(estimate, scores, has_carrier)
        estimate = self._bearing_estimator.estimate_bearings(
            estimate, source, measured, indices, snippets, context.phase_status
        )
        record.estimate = self._update_peak(record, estimate, int(np.mean(indices)))
        # An update follows a moving source; the end gives the bearing at its peak.
        return copy_bearings(estimate, _track_kind(record, estimate, record.estimate))

    def _revise_kind(
        self, estimate: EventEstimate, scores: dict[int, float], has_carrier: bool
    ) -> EventEstimate:
        """Revise a window's classification by its scores and by the recent transmitters."""
        if len(scores) == 1 and max(scores.values()) < PARAMETERS.min_single_frame_score:
            return replace(estimate, kind="other", jamming=False)
        time_seconds = max(scores) * self._model.frame_length / self._model.receiver.rate_hz
        if estimate.kind == "transmitter" and has_carrier:
            self._keyed_carriers.add_transmitter(time_seconds, estimate)
        if estimate.kind == "tone" and self._keyed_carriers.is_preamble(time_seconds, estimate):
            return replace(estimate, kind="transmitter", jamming=False)
        return estimate

    def _update_peak(
        self, record: EventRecord, estimate: EventEstimate, frame_index: int
    ) -> EventEstimate:
        """Return the estimate of the event's strongest window, where jamming outranks power."""
        if record.is_message and estimate.kind == "tone":
            estimate = replace(estimate, kind="transmitter", jamming=False)
        peak_sample = self._start_sample + frame_index * self._model.frame_length
        estimate = replace(estimate, peak_sample=peak_sample, peak_jnr_db=estimate.jnr_db)
        # A carrier that soon turns into a message was its preamble.
        is_early = frame_index - record.onset_index < PARAMETERS.max_preamble_frames
        if (
            record.peak
            and is_early
            and (record.peak.kind, estimate.kind) == ("tone", "transmitter")
        ):
            record.is_message = is_same_transmitter(estimate, record.peak)
            record.peak = None if record.is_message else record.peak
        candidate, record.peak_candidate = record.peak_candidate, None
        if record.peak is None:
            record.peak = estimate
        elif _get_rank(estimate) > _get_rank(record.peak):
            if is_early or not record.peak.jamming:
                record.peak = estimate
            else:
                # Among thousands of windows, some mistake a strong burst for the jammer.
                record.peak = min(estimate, candidate or record.peak, key=_get_rank)
                record.peak_candidate = None if candidate else estimate
        return record.peak


def _may_be_preamble(record: EventRecord, frame_index: int) -> bool:
    """Return whether the event is a tone so far, and its next window may show a message."""
    is_tone = record.estimate is not None and record.estimate.kind == "tone"
    return is_tone and frame_index - record.onset_index < 2 * WINDOW_FRAMES


def _track_kind(record: EventRecord, estimate: EventEstimate, peak: EventEstimate) -> EventEstimate:
    """Return the estimate to report: `peak`, unless two consecutive windows show another jammer."""
    is_repeated = record.latest is not None and record.latest.kind == estimate.kind
    if estimate.kind == peak.kind and estimate.jamming:
        record.active_jammer = None
    elif is_repeated and _is_other_jammer(estimate, peak):
        record.active_jammer = estimate
    record.latest = estimate
    if record.active_jammer is None:
        return peak
    return replace(record.active_jammer, peak_sample=peak.peak_sample, peak_jnr_db=peak.peak_jnr_db)


def _is_other_jammer(estimate: EventEstimate, reference: EventEstimate) -> bool:
    """Return whether `estimate` is a strong jammer of another kind than `reference`."""
    is_other = (
        estimate.jamming and estimate.kind in JAMMER_KINDS and estimate.kind != reference.kind
    )
    return is_other and (estimate.jnr_db or 0) >= PARAMETERS.min_kind_change_jnr_db


def _get_rank(estimate: EventEstimate) -> tuple[bool, bool, float]:
    jnr_db = -np.inf if estimate.jnr_db is None else estimate.jnr_db
    return estimate.jamming, estimate.kind != "other", jnr_db


def _has_changed(new: EventEstimate, old: EventEstimate) -> bool:
    return (
        abs((new.jnr_db or 0) - (old.jnr_db or 0)) >= PARAMETERS.reported_change_db
        or has_bearing_changed(new, old)
        or (new.kind, new.jamming) != (old.kind, old.jamming)
    )
