"""One event for each source, whether the detector's alarm shows it, the site model, or both."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np

from jamdetect.characterization.source_characterizer import SourceEstimate
from jamdetect.decision.alarm import AlarmBatch, AlarmFrame
from jamdetect.decision.assembler import EventAssembler, OpenEvent
from jamdetect.decision.gate import SETTLED_FRAMES, AlarmActivity
from jamdetect.decision.jamming import Decision, Evidence, decide_jamming
from jamdetect.decision.merging import REPORTED_CHANGE_DB, has_estimate_changed, merge_estimates
from jamdetect.events import JAMMER_KINDS, Event, EventEstimate, Problem
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.sources import Pattern, RiseCause, Source, find_core_bins
from jamdetect.site_model.steps import STEP_FRAMES


@dataclass(frozen=True)
class AssociationParameters:
    """Tuning constants for matching alarms with the site model's sources."""

    # An alarm and a source are one event if their onsets are this many frames apart, at most.
    max_onset_frames: int = 3 * STEP_FRAMES
    # A source without an alarm needs this many steps since its last event to raise another.
    min_new_steps: int = 3
    # From this age, a wide source's event outlasts the pauses that end an alarm.
    established_seconds: float = 1.0
    # A harmless source that lasts this long is a part of the site.
    acceptance_seconds: float = 60.0
    # A wide source that ends at a higher ratio over the floor has stopped, and not faded out.
    max_faded_ratio: float = 4.0
    # For this long after a LoRa packet, the site counts as having such traffic.
    lora_memory_seconds: float = 3600.0
    # A channel source is reported from this JNR, unless it is familiar.
    min_reported_jnr_db: float = -6.0


PARAMETERS = AssociationParameters()
UNCLASSIFIED_ALARM = Decision(True, "the detector's score is over its threshold")


@dataclass(eq=False)
class _Incident:
    """The evidence for one event, or for a source that has not been reported yet.

    Attributes:
        alarm_stop_index: The frame after the last one over the threshold.
        own_stop_index: The frame after the last such one that traffic could not have caused.
        has_own_alarm: Most of the alarm's recent frames were such.
        ended_source: The source that it had, if its alarm has outlasted that.
        decision: Once it is jamming, it stays so.
    """

    event: OpenEvent
    is_reported: bool = False
    activity: AlarmActivity = field(default_factory=AlarmActivity)
    alarm_onset_index: int = 0
    alarm_stop_index: int = 0
    own_stop_index: int = 0
    has_own_alarm: bool = False
    alarm_estimate: EventEstimate | None = None
    source: Source | None = None
    ended_source: Source | None = None
    source_estimate: SourceEstimate | None = None
    decision: Decision | None = None

    @property
    def is_jamming(self) -> bool:
        return self.decision is not None and self.decision.is_jamming

    @property
    def is_described(self) -> bool:
        """Whether its source is tracked, and the alarm has nothing to add to that."""
        return self.is_tracked and (self.alarm_estimate is not None or self.is_jamming)

    @property
    def is_wide(self) -> bool:
        return self.source is not None and self.source.pattern is not Pattern.CHANNEL

    @property
    def is_tracked(self) -> bool:
        """Whether the source's track says better than the alarm when the event ends."""
        return self.source is not None and (self.source.has_persisted or not self.is_wide)


class EventTracker:
    """Matches alarms with sources, has each event decided, and reports what changes.

    Args:
        is_alarm_jamming: Nothing characterizes the alarms, so each is jamming.
        is_loaded: The segment began with a profile.
    """

    def __init__(
        self, assembler: EventAssembler, is_alarm_jamming: bool, is_loaded: bool = False
    ) -> None:
        self.assembler = assembler
        self._is_alarm_jamming, self._is_loaded = is_alarm_jamming, is_loaded
        self._alarm_incident: _Incident | None = None
        self._source_incidents: dict[int, _Incident] = {}
        self._harmless_alarms: list[AlarmActivity] = []
        self._harmless_sources: list[Source] = []
        # The active steps of each live source when its last event ended.
        self._reported_steps: dict[int, int] = {}
        self._last_stop_index = self._lora_stop_index = 0
        self._history_seconds = 0.0

    @property
    def alarm_event(self) -> OpenEvent | None:
        """The event that the detector's open alarm belongs to."""
        return None if self._alarm_incident is None else self._alarm_incident.event

    @property
    def is_alarm_jamming(self) -> bool:
        return self._alarm_incident is not None and self._alarm_incident.is_jamming

    @property
    def is_alarm_harmless(self) -> bool:
        """Whether no alarm is open, or the open one has long been no jamming."""
        incident = self._alarm_incident
        return incident is None or (
            not incident.is_jamming
            and self._get_seconds(incident) > 2 * PARAMETERS.established_seconds
        )

    def get_held_bins(self) -> np.ndarray | None:
        """Return the mask of bins whose traffic must neither raise nor prolong the alarm."""
        alarm = self._alarm_incident
        if alarm is not None and alarm.has_own_alarm:
            return np.ones(BIN_COUNT, bool)
        masks = [
            find_core_bins(source.spectrum)
            for incident in self._source_incidents.values()
            if incident is not alarm
            and incident.is_reported
            and (source := incident.source) is not None
            if source.pattern is Pattern.CHANNEL and source.duty.max() > 0.5
        ]
        return np.any(masks, axis=0) if masks else None

    def get_open_events(self) -> list[OpenEvent]:
        return [incident.event for incident in self._get_incidents() if incident.is_reported]

    def pop_harmless(self) -> tuple[list[AlarmActivity], list[Source]]:
        """Return the alarms and the channel sources that have turned out to be harmless."""
        harmless = self._harmless_alarms, self._harmless_sources
        self._harmless_alarms, self._harmless_sources = [], []
        return ([], []) if self.assembler.settings.strict else harmless

    # Alarms

    def process_alarms(
        self,
        alarms: AlarmBatch,
        estimates: Mapping[int, EventEstimate],
        traffic_masks: Mapping[int, np.ndarray],
        health_events: Sequence[tuple[int, Event]] = (),
        received_frame_count: int = 0,
    ) -> list[Event]:
        """Return the events of a batch in the order of the frames that decided them.

        Args:
            alarms: The batch's frames that belong to an alarm.
            estimates: New estimates by frame index. That of an alarm's last frame is final.
            traffic_masks: By frame index, as in `GatedScores`, if there is a site model.
            health_events: Events to merge in, each with its frame index.
            received_frame_count: The frames received so far, if the batch was buffered.
        """
        indexed_events = list(health_events)
        for alarm in alarms:
            index = alarm.frame_index
            decision_index = max(index + 1, received_frame_count)
            events = self._add_alarm_frame(alarm, traffic_masks.get(index), decision_index)
            if alarm.is_last:
                events += self.end_alarm(decision_index, estimates.get(index))
            else:
                events += self._update_alarm(decision_index, estimates.get(index))
            indexed_events += [(index, event) for event in events]
        return [event for _, event in sorted(indexed_events, key=itemgetter(0))]

    def declare_event(
        self, first_index: int, stop_index: int, estimate: EventEstimate
    ) -> list[Event]:
        """Open or extend an event for a jammer that was recognized without a reference."""
        if (incident := self._alarm_incident) is not None:
            incident.event.stop_index = stop_index
            return self._update_alarm(stop_index, None)
        decision = Decision(True, "its waveform carries no message")
        event = OpenEvent(first_index, stop_index)
        self._alarm_incident = _Incident(event, is_reported=True, decision=decision)
        return self._update_alarm(stop_index, estimate)

    def end_alarm(
        self,
        decision_index: int,
        estimate: EventEstimate | None = None,
        fault: Problem | None = None,
    ) -> list[Event]:
        """Note the end of the alarm, with its final `estimate` or the `fault` that caused it."""
        if (incident := self._alarm_incident) is None:
            return []
        self._alarm_incident = None
        if estimate is not None and (not incident.is_jamming or estimate.jamming):
            incident.alarm_estimate = estimate
        if fault is None and incident.is_tracked and self._is_source_lasting(incident):
            self._note_harmless_alarm(incident)
            return []
        return self._close_incident(incident, decision_index, fault)

    def close_events(self, decision_index: int) -> list[Event]:
        """End every open event."""
        incidents = self._get_incidents()
        return [event for each in incidents for event in self._close_incident(each, decision_index)]

    def _add_alarm_frame(
        self, alarm: AlarmFrame, traffic_mask: np.ndarray | None, decision_index: int
    ) -> list[Event]:
        events: list[Event] = []
        if self._alarm_incident is None:
            wide = self._find_wide_incident()
            if wide and wide.is_reported and not self._is_source_lasting(wide, alarm.onset_index):
                events = self._close_incident(wide, decision_index)
            if wide is None or events or not wide.is_reported:
                wide = _Incident(OpenEvent(alarm.onset_index, alarm.stop_index), is_reported=True)
            self._alarm_incident, wide.alarm_onset_index = wide, alarm.onset_index
        incident = self._alarm_incident
        if alarm.score <= 1:
            return events
        incident.alarm_stop_index = alarm.stop_index
        if traffic_mask is None or not np.count_nonzero(traffic_mask):
            incident.own_stop_index = alarm.stop_index
        is_source_on = incident.source is not None and incident.source.on_mask[-1]
        if not incident.is_tracked or is_source_on or incident.own_stop_index == alarm.stop_index:
            incident.event.stop_index = max(incident.event.stop_index, alarm.stop_index)
        if traffic_mask is not None:
            activity = incident.activity
            activity.add_frame(alarm.frame_index, alarm.score, traffic_mask)
            if activity.frame_count == SETTLED_FRAMES:
                incident.has_own_alarm = activity.traffic_frame_count < SETTLED_FRAMES / 2
                self._note_harmless_alarm(incident)
        return events

    def _update_alarm(self, decision_index: int, estimate: EventEstimate | None) -> list[Event]:
        incident = self._alarm_incident
        assert incident is not None
        if estimate is None:
            return self.assembler.update_event(incident.event, decision_index)
        wide = self._find_wide_incident()
        if incident.alarm_estimate and not incident.is_jamming and wide not in (None, incident):
            # It describes the wide source, which will get an event of its own.
            return []
        incident.alarm_estimate = estimate
        return self._report_incident(incident, decision_index)

    def _note_harmless_alarm(self, incident: _Incident) -> None:
        estimate = incident.alarm_estimate
        is_beside_jammer = any(each.is_jamming for each in self._source_incidents.values())
        is_suspect = incident.is_jamming or bool(estimate and estimate.jamming)
        if not (is_suspect or is_beside_jammer or self._find_wide_incident()):
            self._harmless_alarms.append(incident.activity)
        incident.activity = AlarmActivity()

    # Sources

    def process_sources(
        self,
        sources: Sequence[Source],
        estimates: Mapping[int, SourceEstimate],
        history_seconds: float,
        decision_index: int,
    ) -> list[Event]:
        """Take the site model's sources after a step, with their estimates by source index."""
        self._history_seconds = history_seconds
        events: list[Event] = []
        indices = {source.source_index for source in sources}
        self._reported_steps = {k: v for k, v in self._reported_steps.items() if k in indices}
        for index in sorted(self._source_incidents.keys() - indices):
            # The site model has found it to be gain, or a part of a wide source.
            events += self._release_source(self._source_incidents[index], decision_index)
        for source in sources:
            if _is_lora(source, estimates.get(source.source_index)):
                memory_frames = PARAMETERS.lora_memory_seconds / self.assembler.frame_seconds
                self._lora_stop_index = decision_index + int(memory_frames)
            incident = self._source_incidents.get(source.source_index)
            if incident is None or not incident.is_reported:
                incident = self._match_source(source, incident, estimates.get(source.source_index))
            if incident is None:
                continue
            incident.source, incident.source_estimate = source, estimates.get(source.source_index)
            if incident.is_tracked:
                incident.event.stop_index = max(source.stop_frame, incident.own_stop_index)
            if source.has_ended or self._is_accepted(incident):
                events += self._end_source(incident, decision_index)
            elif source.on_mask.any():
                events += self._report_incident(incident, decision_index)
        if (incident := self._alarm_incident) and not incident.source and incident.alarm_estimate:
            # A decision may have been waiting for the time to pass.
            events += self._report_incident(incident, decision_index)
        return events

    def _match_source(
        self, source: Source, incident: _Incident | None, estimate: SourceEstimate | None
    ) -> _Incident | None:
        """Return the incident of a source without an event: the alarm's, if that is the same."""
        index, is_wide = source.source_index, source.pattern is not Pattern.CHANNEL
        if not source.on_mask.any() or source.active_steps < 2:
            return incident
        alarm = self._alarm_incident
        if alarm and alarm.is_jamming and not is_wide and not _is_apart(estimate, alarm):
            # It gets an event of its own only if it outlasts that jammer by far.
            delay_frames = 2 * PARAMETERS.established_seconds / self.assembler.frame_seconds
            self._reported_steps[index] = source.active_steps + int(delay_frames / STEP_FRAMES)
            self._source_incidents.pop(index, None)
            return None
        if alarm and _is_same_source(alarm, source):
            if alarm.source is not None:
                del self._source_incidents[alarm.source.source_index]
            # The site model dates the onset better than an alarm that came late.
            lag_frames = alarm.event.onset_index - source.onset_frame
            min_lag_frames = 4 if is_wide else PARAMETERS.max_onset_frames
            if lag_frames > min_lag_frames and source.onset_frame > self._last_stop_index:
                alarm.event.onset_index = source.onset_frame
            incident = alarm
        elif incident is None:
            if source.active_steps < self._reported_steps.get(index, 0) + PARAMETERS.min_new_steps:
                return None
            onset_index = max(
                source.onset_frame,
                self._last_stop_index * (is_wide or index in self._reported_steps),
            )
            incident = _Incident(OpenEvent(onset_index, source.stop_frame))
        self._source_incidents[index] = incident
        return incident

    def _is_source_lasting(self, incident: _Incident, alarm_index: int | None = None) -> bool:
        """Return whether an incident's source outlasts its alarm, or lasts until `alarm_index`."""
        source = incident.source
        assert source is not None
        age_seconds = (source.stop_frame - source.onset_frame) * self.assembler.frame_seconds
        if age_seconds >= PARAMETERS.established_seconds:
            return True
        is_on = source.step_pattern is not Pattern.PULSES and bool(source.on_mask.all())
        if alarm_index is None:
            # Traffic prolongs a familiar track, and only a settled alarm can have been gated.
            is_brief = incident.alarm_stop_index - incident.event.onset_index < SETTLED_FRAMES
            is_older = incident.alarm_onset_index - source.onset_frame > SETTLED_FRAMES
            is_on &= incident.is_wide or is_older or not (source.is_familiar and is_brief)
            return is_on and source.stop_frame > incident.alarm_stop_index + STEP_FRAMES // 2
        return is_on or (not incident.alarm_stop_index and bool(source.on_mask.any()))

    def _is_accepted(self, incident: _Incident) -> bool:
        assert incident.source is not None
        is_old = self._get_seconds(incident) >= PARAMETERS.acceptance_seconds
        is_old &= not self.assembler.settings.strict
        return is_old and incident.source.pattern is Pattern.CHANNEL and not incident.is_jamming

    def _end_source(self, incident: _Incident, decision_index: int) -> list[Event]:
        source = incident.source
        assert source is not None
        if source.rise_cause is RiseCause.GAIN:
            return self._close_incident(incident, decision_index, "gain_step")
        if incident is self._alarm_incident:
            # Traffic may raise the alarm on after a jammer, but not after a mere line of one.
            # An alarm that came long before the source shows it at levels that the site cannot.
            lead_frames = source.onset_frame - incident.alarm_onset_index
            is_sensitive = lead_frames > PARAMETERS.max_onset_frames
            has_faded = np.median(source.spectrum) < PARAMETERS.max_faded_ratio
            is_trusted = (is_sensitive and has_faded) or not incident.is_wide
            stop_index = incident.alarm_stop_index if is_trusted else incident.own_stop_index
            if source.rise_cause is RiseCause.NOISE and source.on_mask.any():
                incident.event.stop_index = source.stop_frame
            elif stop_index > source.stop_frame + STEP_FRAMES // 2 or not incident.is_described:
                return self._release_source(incident, decision_index)
        incident.ended_source = source
        return self._close_incident(incident, decision_index)

    def _release_source(self, incident: _Incident, decision_index: int) -> list[Event]:
        """Leave an incident to its alarm, or end it if it has none."""
        assert incident.source is not None
        if incident is not self._alarm_incident:
            return self._close_incident(incident, decision_index)
        del self._source_incidents[incident.source.source_index]
        incident.ended_source, incident.source = incident.source, None
        return []

    # Reporting

    def _report_incident(self, incident: _Incident, decision_index: int) -> list[Event]:
        estimate = self._estimate_incident(incident, has_ended=False)
        if not incident.is_reported and not self._should_report(incident):
            return []
        incident.is_reported = True
        events: list[Event] = []
        if (alarm := self._alarm_incident) not in (None, incident) and self._takes_alarm(incident):
            assert alarm is not None
            alarm.event.stop_index = min(
                alarm.event.stop_index, max(incident.event.onset_index, alarm.event.onset_index + 1)
            )
            events = self.end_alarm(decision_index)
        has_kind = incident.is_jamming or estimate.kind != "other" or incident.alarm_estimate
        is_due = has_kind and has_estimate_changed(estimate, incident.event.estimate)
        update = estimate if is_due else None
        return events + self.assembler.update_event(incident.event, decision_index, update)

    def _takes_alarm(self, incident: _Incident) -> bool:
        """Return whether a wide jammer now causes the alarm that another source raised."""
        source = incident.source
        return incident.is_jamming and source is not None and source.pattern is not Pattern.CHANNEL

    def _should_report(self, incident: _Incident) -> bool:
        """Return whether a source that raised no alarm deserves an event."""
        source, estimate = incident.source, incident.source_estimate
        if incident.is_jamming or source is None or estimate is None:
            return incident.is_jamming
        is_strong = (estimate.estimate.jnr_db or 0) >= PARAMETERS.min_reported_jnr_db
        return source.pattern is Pattern.CHANNEL and not source.is_familiar and is_strong

    def _close_incident(
        self, incident: _Incident, decision_index: int, fault: Problem | None = None
    ) -> list[Event]:
        if incident is self._alarm_incident:
            self._alarm_incident = None
        if incident.source is not None:
            self._source_incidents.pop(incident.source.source_index, None)
            self._reported_steps[incident.source.source_index] = incident.source.active_steps
        fault = fault or (None if incident.is_jamming else _get_fault(incident))
        if fault is None:
            estimate = self._estimate_incident(incident, has_ended=True)
            source = incident.ended_source
            # A brief carrier may be a jammer's first attempt, which must not excuse the next.
            is_suspect = incident.is_jamming or (
                estimate.kind in JAMMER_KINDS and self._get_seconds(incident) < 1
            )
            if source and source.pattern is Pattern.CHANNEL and not is_suspect:
                self._harmless_sources.append(source)
        else:
            reason = f"a fault of the receiver ({fault}) caused it"
            estimate = EventEstimate(kind="other", jamming=False, fault=fault, reason=reason)
        if fault in (None, "clipping"):
            self._note_harmless_alarm(incident)
        if not (incident.is_reported or estimate.jamming):
            return []
        self._last_stop_index = max(self._last_stop_index, incident.event.stop_index)
        # A source that is jamming only now that it has ended has had no `Start`.
        events = self.assembler.update_event(incident.event, decision_index)
        return events + self.assembler.close_event(incident.event, decision_index, estimate)

    def _estimate_incident(self, incident: _Incident, has_ended: bool) -> EventEstimate:
        """Decide whether the incident is jamming, and return all that is known about it."""
        alarm, site = incident.alarm_estimate, incident.source_estimate
        event = incident.event
        is_stale = incident.alarm_stop_index < event.stop_index - 2 * STEP_FRAMES
        is_late = 2 * incident.alarm_onset_index > event.onset_index + event.stop_index
        estimate = merge_estimates(alarm, site, prefers_site=is_stale or is_late)
        if self._is_alarm_jamming:
            incident.decision = incident.decision or UNCLASSIFIED_ALARM
        elif not incident.is_jamming:
            evidence = Evidence(
                kind=estimate.kind,
                jnr_db=estimate.jnr_db,
                period_seconds=estimate.period_seconds,
                has_lora_traffic=event.stop_index < self._lora_stop_index,
                is_known_modulation=site is not None and site.is_known_modulation,
                is_clipped_traffic=_get_fault(incident) == "clipping",
                is_significant=bool(alarm and alarm.jamming and alarm.kind == estimate.kind),
                is_directional=site.is_directional if site else None,
                seconds=self._get_seconds(incident),
                analyzed_seconds=site.analyzed_seconds if site else math.inf,
                has_ended=has_ended,
                source=incident.source,
                harm=site.harm if site else None,
                channel_duty=site.channel_duty if site else 0,
                is_initial=self._is_loaded and incident.event.onset_index < STEP_FRAMES,
                history_seconds=self._history_seconds,
                step_seconds=STEP_FRAMES * self.assembler.frame_seconds,
            )
            incident.decision = decide_jamming(evidence, self.assembler.settings.hog_share)
        assert incident.decision is not None
        is_jamming, reason = incident.decision
        kind, previous = estimate.kind, event.estimate
        if is_jamming and kind == "transmitter":
            # A victim's packets make a carrier or a sweep look modulated, but not the reverse.
            is_structured = previous is not None and previous.kind in ("tone", "chirp")
            kind = previous.kind if previous and previous.jamming and is_structured else "modulated"
        return replace(estimate, kind=kind, jamming=is_jamming, reason=reason, fault=None)

    def _get_seconds(self, incident: _Incident) -> float:
        event = incident.event
        return (event.stop_index - event.onset_index) * self.assembler.frame_seconds

    def _get_incidents(self) -> list[_Incident]:
        incidents = list(self._source_incidents.values())
        alarm = self._alarm_incident
        return incidents if alarm is None or alarm.source is not None else [alarm, *incidents]

    def _find_wide_incident(self) -> _Incident | None:
        incidents = self._source_incidents.values()
        return next((each for each in incidents if each.is_wide), None)


def _is_same_source(alarm: _Incident, source: Source) -> bool:
    event, is_wide = alarm.event, source.pattern is not Pattern.CHANNEL
    if alarm.source is not None:
        # A wide source explains a line that was tracked first, and a line a spurious pulse.
        is_new_line = source.onset_frame - alarm.source.onset_frame <= PARAMETERS.max_onset_frames
        if not (is_new_line or alarm.is_jamming if is_wide else not alarm.is_tracked):
            return False
    if event.stop_index <= source.onset_frame or source.stop_frame <= event.onset_index:
        return False
    is_near = source.onset_frame - event.onset_index <= PARAMETERS.max_onset_frames
    if is_wide:
        # A jammer that creeps up raises the alarm long before it shows in the spectrum.
        return is_near or alarm.has_own_alarm or alarm.is_jamming
    return is_near and alarm.activity.traffic_frame_count >= alarm.activity.frame_count / 2


def _is_lora(source: Source, estimate: SourceEstimate | None) -> bool:
    return (
        estimate is not None and estimate.is_known_modulation and source.pattern is Pattern.CHANNEL
    )


def _is_apart(source: SourceEstimate | None, alarm: _Incident) -> bool:
    """Return whether a channel source is more than one line of the jammer that raised `alarm`."""
    jammer = alarm.alarm_estimate
    if source is None or jammer is None or jammer.jnr_db is None:
        return jammer is None
    line = source.estimate
    is_beside = (line.low_hz or 0) > (jammer.high_hz or 0) or (line.high_hz or 0) < (
        jammer.low_hz or 0
    )
    return is_beside or (line.jnr_db or 0) > jammer.jnr_db + REPORTED_CHANGE_DB


def _get_fault(incident: _Incident) -> Problem | None:
    return incident.alarm_estimate.fault if incident.alarm_estimate else None
