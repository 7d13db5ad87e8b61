"""The order of the stages for a power survey: steps, tiles, and the events merged across them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import chain

import numpy as np

from jamdetect.characterization.source_identifier import SourceIdentifier
from jamdetect.decision.assembler import EventAssembler
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.decision.tile_merger import Part, TileMerger
from jamdetect.decision.verdict import MIN_SCORED_FRACTION, RunStatistics, make_summary
from jamdetect.errors import InputError, prefix_errors
from jamdetect.events import End, Event, Health, Problem, Update, add_frequency
from jamdetect.pipeline.survey_tile import SurveyTile
from jamdetect.profile import SURVEY_DETECTOR, Profile
from jamdetect.receiver import SweepReceiver
from jamdetect.recordings.survey import Survey
from jamdetect.settings import Settings
from jamdetect.site_model.level import PARAMETERS as LEVEL_PARAMETERS
from jamdetect.site_model.monitor import SiteUpdate
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.site_model.tiling import Tiling
from jamdetect.training.survey_reference import (
    PARAMETERS,
    Step,
    SurveyReference,
    count_step_sweeps,
    iter_steps,
)
from jamdetect.training.trainer import describe_profile, describe_training
from jamdetect.units import format_count, format_seconds

# The other settings need samples.
SUPPORTED_SETTINGS = ("train_seconds", "min_duration_seconds", "strict", "protect")
# The steps whose times are kept. An onset that is found later than that is dated to the oldest.
MAX_STEP_HISTORY = 4096
# A gain step that one tile proves applies to the others if this fraction of all has risen alike.
MIN_GAIN_TILE_FRACTION = 0.7


class SurveyPipeline:
    """Passes the steps after training through every tile, and merges the tiles' events."""

    def __init__(
        self,
        reference: SurveyReference,
        receiver: SweepReceiver,
        settings: Settings,
        is_loaded: bool,
        on_trace: Callable[[ScoreBatch], None] | None = None,
    ) -> None:
        self._reference, self._on_trace = reference, on_trace
        center_hz, tiling = receiver.frequency_hz or 0.0, reference.tiling
        self._tiles = [
            SurveyTile(reference, index, center_hz, settings.strict, is_loaded)
            for index in range(len(reference.models))
        ]
        for tile, mask in zip(self._tiles, tiling.find_bins(settings.protect), strict=True):
            tile.monitor.set_protected_bins(mask)
        self._assembler = EventAssembler(settings, 1, receiver.rate_hz)
        self._merger = TileMerger(self._assembler, tiling.bin_width_hz)
        self._step_spans: deque[tuple[int, int]] = deque(maxlen=MAX_STEP_HISTORY)
        self._step_count = self._sample_count = 0
        self._unscored_count, self._peak_score = 0.0, -np.inf
        self._problems: set[Problem] = set()

    def process_step(self, step: Step) -> list[Event]:
        self._step_spans.append((step.start_sample, step.stop_sample))
        self._step_count, self._sample_count = self._step_count + 1, step.stop_sample
        all_spectra = self._reference.iter_spectra(step.powers_db[np.newaxis])
        updates = [
            tile.track_step(each) for tile, each in zip(self._tiles, all_spectra, strict=True)
        ]
        self._record_score(step, max(tile.compute_score() for tile in self._tiles))
        events = self._check_health(step, updates) + self._share_gain_step(updates)
        return events + self._merge_parts(tile.decide_step() for tile in self._tiles)

    def finish(self) -> list[Event]:
        """End the open events."""
        return self._merge_parts(tile.finish() for tile in self._tiles)

    def get_statistics(
        self, reference: str, is_trusted: bool, trained_sample_count: int
    ) -> RunStatistics:
        expected_count = self._sample_count - trained_sample_count
        return RunStatistics(
            detector=SURVEY_DETECTOR,
            references=(reference,),
            sample_count=self._sample_count,
            trained_sample_count=trained_sample_count,
            expected_sample_count=expected_count,
            scored_sample_count=max(round(expected_count - self._unscored_count), 0),
            jamming_event_count=self._assembler.jamming_event_count,
            unfamiliar_event_count=self._assembler.unfamiliar_event_count,
            peak_score=self._peak_score,
            is_reference_trusted=is_trusted,
            has_persistent_fault=any(tile.monitor.has_persistent_fault for tile in self._tiles),
        )

    def _record_score(self, step: Step, score: float) -> None:
        self._peak_score = max(self._peak_score, score)
        if self._on_trace is not None:
            scores = np.full(min(self._reference.step_sweep_count, _count_samples(step)), score)
            self._on_trace(ScoreBatch(step.stop_sample - len(scores), 1, scores))

    def _check_health(self, step: Step, updates: Sequence[SiteUpdate]) -> list[Event]:
        """Count what was not scored, and report each problem once for all tiles."""
        lost_count = sum(sweep.lost_count or 0 for sweep in step.gaps)
        missing_fraction = float(np.isnan(step.powers_db).mean())
        self._unscored_count += lost_count + missing_fraction * self._reference.step_sweep_count
        problems = {problem for tile in self._tiles for problem in tile.monitor.problems}
        details = {
            problem: detail
            for update in updates
            for problem, detail, is_over in update.notices
            if not is_over
        }
        if missing_fraction > 1 - MIN_SCORED_FRACTION:
            problems.add("non_finite")
            details["non_finite"] = f"{missing_fraction:.0%} of the bins have no value"
        events = _report_gaps(step)
        for problem in sorted(problems ^ self._problems):
            detail = details.get(problem, "it has stopped")
            events.append(Health(problem, step.start_sample, detail, problem not in problems))
        self._problems = problems
        return events

    def _share_gain_step(self, updates: Sequence[SiteUpdate]) -> list[Event]:
        """Apply a gain step to the tiles that have no traffic to test it with."""
        pairs = list(zip(self._tiles, updates, strict=True))
        proven_db = [
            tile.rise_db for tile, update in pairs if update.has_gain_step and tile.rise_db
        ]
        if not proven_db:
            return []
        rise_db, tolerance_db = float(np.median(proven_db)), LEVEL_PARAMETERS.reference_tolerance_db
        alike = [
            (tile, update)
            for tile, update in pairs
            if tile.rise_db is not None and abs(tile.rise_db - rise_db) <= tolerance_db
        ]
        if len(alike) < MIN_GAIN_TILE_FRACTION * len(pairs):
            return []
        for tile, update in alike:
            if not update.has_gain_step:
                tile.accept_gain()
        detail = (
            f"the gain rose by {rise_db / self._reference.level_scale:.1f} dB, and is corrected"
        )
        return [Health("gain_step", self._step_spans[-1][0], detail)]

    def _merge_parts(self, parts_by_tile: Iterable[list[Part]]) -> list[Event]:
        def get_step_span(frame_index: int) -> tuple[int, int]:
            age = self._step_count - frame_index // STEP_FRAMES
            return self._step_spans[-min(max(age, 1), len(self._step_spans))]

        parts = [
            part._replace(
                start_sample=get_step_span(part.start_sample)[0],
                stop_sample=get_step_span(part.stop_sample - 1)[1],
            )
            for part in chain.from_iterable(parts_by_tile)
        ]
        return self._merger.process_parts(parts, self._sample_count)


def find_survey_events(
    survey: Survey,
    settings: Settings,
    profile: Profile | None = None,
    on_samples: Callable[[int], object] | None = None,
    on_trace: Callable[[ScoreBatch], None] | None = None,
) -> Iterator[Event]:
    """Yield the events of a survey as they are found, and last the summary."""
    tiling, identifier = Tiling(survey.edges_hz), SourceIdentifier()
    for event in _run_pipeline(survey, tiling, settings, profile, on_samples, on_trace):
        [event] = add_frequency([event], survey.receiver.frequency_hz)
        if isinstance(event, Update | End):
            event = identifier.identify_source(event, tiling.tile_width_hz)
        yield event


def learn_from_surveys(
    surveys: Sequence[Survey],
    settings: Settings,
    base: Profile | None = None,
    on_samples: Callable[[int], object] | None = None,
) -> Profile:
    """Return the profile of clean surveys with the same bins, added to `base` if it is given."""
    reference = None
    for survey in surveys:
        with prefix_errors(survey.name):
            if reference is None and base is not None:
                reference = SurveyReference.load_profile(base, survey)
            _check_settings(settings)
            tiling, rate_hz = Tiling(survey.edges_hz), survey.receiver.rate_hz
            steps = _read_steps(survey, tiling, reference, on_samples)
            if reference is None:
                reference = SurveyReference.fit(steps, tiling, rate_hz)
            else:
                reference.check_compatibility(survey)
                reference.learn_steps(steps)
    assert reference is not None
    return reference.make_profile()


class _TrainingSplit:
    """Passes on the steps of the training, and keeps what is needed of them afterward."""

    def __init__(self, steps: Iterator[Step], train_seconds: float | None, rate_hz: float) -> None:
        self.remaining_steps, self._rate_hz = steps, rate_hz
        self.gap_events: list[Event] = []
        self.sample_count = 0
        step_samples = count_step_sweeps(rate_hz)
        self.expected_count = PARAMETERS.self_training_steps * step_samples
        if train_seconds is not None:
            self.expected_count = round(train_seconds * rate_hz)
            if self.expected_count < (min_count := PARAMETERS.min_training_steps * step_samples):
                raise InputError(
                    f"train_seconds (--train) must be at least {min_count / rate_hz:.3g} for "
                    f"this survey, which is {min_count} sweeps, got {train_seconds:g}"
                )

    def iter_training_steps(self) -> Iterator[Step]:
        for step in self.remaining_steps:
            if step.stop_sample > self.expected_count:
                self.remaining_steps = chain([step], self.remaining_steps)
                return
            self.gap_events += _report_gaps(step)
            self.sample_count = step.stop_sample
            yield step
        duration, training = (
            format_seconds(count / self._rate_hz)
            for count in (self.sample_count, self.expected_count)
        )
        raise InputError(
            f"the input is too short: it lasts {duration}, and the training takes {training}"
        )


def _run_pipeline(
    survey: Survey,
    tiling: Tiling,
    settings: Settings,
    profile: Profile | None,
    on_samples: Callable[[int], object] | None,
    on_trace: Callable[[ScoreBatch], None] | None,
) -> Iterator[Event]:
    rate_hz = survey.receiver.rate_hz
    reference = None if profile is None else SurveyReference.load_profile(profile, survey)
    _check_settings(settings)
    steps = _read_steps(survey, tiling, reference, on_samples)
    description, trained_count = describe_profile(is_trusted=True), 0
    if reference is None:
        split = _TrainingSplit(steps, settings.train_seconds, rate_hz)
        reference = SurveyReference.fit(split.iter_training_steps(), tiling, rate_hz)
        steps, trained_count = split.remaining_steps, split.sample_count
        description = describe_training(trained_count, rate_hz)
        yield from split.gap_events
    pipeline = SurveyPipeline(reference, survey.receiver, settings, profile is not None, on_trace)
    for step in steps:
        yield from pipeline.process_step(step)
    yield from pipeline.finish()
    is_trusted = profile is not None or settings.train_seconds is not None
    yield make_summary(pipeline.get_statistics(description, is_trusted, trained_count))


def _read_steps(
    survey: Survey,
    tiling: Tiling,
    reference: SurveyReference | None,
    on_samples: Callable[[int], object] | None,
) -> Iterator[Step]:
    sweep_count = count_step_sweeps((reference or survey.receiver).rate_hz)
    for step in iter_steps(survey.iter_sweeps(), tiling, sweep_count):
        yield step
        if on_samples is not None:
            on_samples(sweep_count)


def _check_settings(settings: Settings) -> None:
    defaults = Settings()
    for name in (field.name for field in fields(Settings) if field.name not in SUPPORTED_SETTINGS):
        value = getattr(settings, name)
        if value != getattr(defaults, name) and (name, value) != ("detector", SURVEY_DETECTOR):
            raise InputError(f"the setting {name} needs IQ samples, which a power survey lacks")


def _count_samples(step: Step) -> int:
    return step.stop_sample - step.start_sample


def _report_gaps(step: Step) -> list[Event]:
    return [
        Health("gap", sweep.sample, "the clock went backward")
        if sweep.lost_count is None
        else Health("gap", sweep.sample, f"{format_count(sweep.lost_count, 'sweep')} missing")
        for sweep in step.gaps
    ]
