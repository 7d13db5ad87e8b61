"""The stages of one tile of a power survey: site monitor, characterization and decision."""

from dataclasses import fields, replace

import numpy as np

from jamdetect.characterization.survey_sources import TileCharacterizer
from jamdetect.decision.assembler import EventAssembler
from jamdetect.decision.event_tracker import EventTracker
from jamdetect.decision.tile_merger import Part
from jamdetect.events import End, Event, EventEstimate
from jamdetect.kernels import site_steps as kernel
from jamdetect.settings import Settings
from jamdetect.site_model.monitor import SiteMonitor, SiteUpdate
from jamdetect.site_model.sources import Pattern, RiseCause, Source
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.training.survey_reference import SurveyReference

# The decision's times are set for steps of milliseconds, and a sweep can take minutes. With this
# nominal length, a channel is denied after 5 steps, and a source is accepted after about 190.
DECISION_STEP_SECONDS = 0.32

_NO_COVARIANCES = np.empty(0)


class SurveyTile:
    """Follows the sources of one tile. The samples of its parts count frames of the site model."""

    def __init__(
        self,
        reference: SurveyReference,
        tile_index: int,
        center_hz: float,
        is_strict: bool,
        is_loaded: bool,
    ) -> None:
        tiling, self._tile_index = reference.tiling, tile_index
        self.monitor = SiteMonitor(reference.models[tile_index], tiling.tile_width_hz, None)
        offsets_hz = np.round(tiling.edges_hz[tiling.bin_indices[tile_index]] - center_hz)
        self._characterizer = TileCharacterizer(self.monitor, offsets_hz, reference.level_scale)
        frame_rate_hz = STEP_FRAMES / DECISION_STEP_SECONDS
        assembler = EventAssembler(Settings(strict=is_strict), 1, frame_rate_hz)
        self._tracker = EventTracker(assembler, is_alarm_jamming=False, is_loaded=is_loaded)
        self._sources: list[Source] = []
        self._ratios = np.ones(self.monitor.model.bin_count)
        self._had_sources = False
        self._frame_count = 0

    @property
    def rise_db(self) -> float | None:
        """The size of a flat rise of the floor that the traffic has not shown to be noise."""
        source = self._sources[0] if self._sources else None
        if source is None or source.pattern is not Pattern.FLOOR:
            return None
        return None if source.rise_cause is RiseCause.NOISE else source.rise_db

    def compute_score(self) -> float:
        """Return the last step's highest level in dB, as a multiple of the limit in its bin."""
        model = self.monitor.model
        has_traffic = model.known_mask | (model.statistics.longest_busy > 1)
        limits = np.where(has_traffic, model.known_limit, model.limits[kernel.BUSY_LIMIT])
        return float(np.max(np.log(self._ratios) / np.log(limits)))

    def track_step(self, spectra: np.ndarray) -> SiteUpdate:
        """Pass a step's `spectra` (STEP_FRAMES, bins) to the site monitor."""
        floor = self.monitor.model.statistics.floor * self.monitor.level.level
        self._ratios = spectra[0] / floor
        self._frame_count += STEP_FRAMES
        update = self.monitor.process_step(spectra, _NO_COVARIANCES, 1.0, self._frame_count, False)
        assert update is not None
        self._sources = list(update.sources)
        return update

    def accept_gain(self) -> None:
        """Take the rise of `rise_db` as gain, on the evidence of another tile."""
        source, level = self._sources[0], self.monitor.level
        self.monitor.accept_gain(level.reference_db + (source.rise_db or 0))
        self._sources[0] = replace(source, has_ended=True, rise_cause=RiseCause.GAIN)

    def decide_step(self) -> list[Part]:
        """Return the events that are open after the last `track_step`, or that ended in it."""
        if not (self._sources or self._had_sources):
            return []
        self._had_sources = bool(self._sources)
        sources, estimates = self._characterizer.process_sources(self._sources, self._ratios)
        history_seconds = self.monitor.model.history_seconds
        events = self._tracker.process_sources(
            sources, estimates, history_seconds, self._frame_count
        )
        for source in self._tracker.pop_harmless()[1]:
            self.monitor.accept_source(source)
        return self._collect_parts(events)

    def finish(self) -> list[Part]:
        return self._collect_parts(self._tracker.close_events(self._frame_count))

    def _collect_parts(self, events: list[Event]) -> list[Part]:
        ended = [
            Part((self._tile_index, end.id), end.start_sample, end.sample, _get_estimate(end), True)
            for end in events
            if isinstance(end, End)
        ]
        return ended + [
            Part(
                (self._tile_index, event.id),
                event.onset_index,
                event.stop_index,
                _get_estimate(event.estimate),
                False,
            )
            for event in self._tracker.get_open_events()
            if event.estimate is not None
        ]


def _get_estimate(description: EventEstimate) -> EventEstimate:
    """Return the estimate in `description`, with a reason that claims nothing of the waveform."""
    estimate = EventEstimate(
        **{f.name: getattr(description, f.name) for f in fields(EventEstimate)}
    )
    if estimate.kind == "transmitter" and not estimate.jamming:
        return replace(
            estimate, reason="it is too narrow or too brief, and denies no channel in use"
        )
    if estimate.kind == "tone" and estimate.jamming and estimate.severity != "denied":
        return replace(estimate, reason="it is narrow, and has had no pause for longer than a call")
    return estimate
