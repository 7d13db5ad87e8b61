"""The site model's stage: spectra in; tracked sources, the floor's level and its health out."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from jamdetect.events import Problem
from jamdetect.kernels import site_steps as kernel
from jamdetect.site_model.channel_tracker import ChannelTracker
from jamdetect.site_model.harm import Channel, find_channels
from jamdetect.site_model.level import GainTest, LevelTracker
from jamdetect.site_model.model import BLOCK_STEPS, SiteModel, dilate_bins
from jamdetect.site_model.overlay import OverlayTest
from jamdetect.site_model.sources import Pattern, RiseCause, Source, compute_equivalent_width
from jamdetect.site_model.steps import LOW_FLOOR_INDEX, STEP_FRAMES, StepHistory
from jamdetect.site_model.wide_tests import WideSignal
from jamdetect.site_model.wide_tracker import WideTracker


@dataclass(frozen=True)
class MonitorParameters:
    """Tuning constants of the site monitor."""

    # Learning lags by this many steps, so that a source is known before its onset is learned.
    guard_steps: int = 8
    # A wide source that was present for this many steps is kept out of learning.
    min_excluded_steps: int = 3
    min_tested_rise_db: float = 0.7
    # A change of a flat rise by this much begins a new test for gain.
    plateau_change_db: float = 2.5
    # A rise that undoes an earlier drop is gain unless the traffic objects within this time.
    return_test_seconds: float = 0.3
    # The traffic may never decide a small rise, so that takes the likelier cause after a time.
    max_likely_gain_db: float = 4.5
    test_seconds: float = 1.5
    # Drift of the floor that is reported, and from which the input is no longer clean.
    reported_drift_db: float = 3.0
    max_drift_db: float = 10.0
    # A receiver is desensitized when its floor is this much lower, and traffic has paused for
    # `silence_factor` times the longest pause so far and for `min_silence_seconds`.
    desensitized_db: float = 5.0
    silence_factor: float = 4.0
    min_silence_seconds: float = 1.0


PARAMETERS = MonitorParameters()


@dataclass(frozen=True)
class SiteUpdate:
    """The result of one step.

    Attributes:
        active_counts: (bins,) the number of frames with traffic in each bin.
        notices: Each problem that began or ended, with its detail and whether it has ended.
        has_gain_step: A rise of the floor has been found to be gain.
    """

    sources: list[Source]
    active_counts: np.ndarray
    notices: list[tuple[Problem, str, bool]]
    has_gain_step: bool


@dataclass
class _Plateau:
    """A flat rise of constant size, under test."""

    source_index: int
    first_frame: int
    rise_db: float
    test: GainTest
    cause: RiseCause = RiseCause.UNKNOWN


class SiteMonitor:
    """Compares spectra with the site model, a step at a time, and keeps the model up to date.

    Attributes:
        level: The floor's level, in the receiver's own units.
        step_floor_db: The floor of the last step, in the units of `level`.
        problems: The problems that last at present.
    """

    def __init__(self, model: SiteModel, rate_hz: float, overlay_test: OverlayTest | None) -> None:
        self.model, self._overlay_test = model, overlay_test
        self.level = LevelTracker(model.step_seconds, model.statistics.levels_db)
        self.step_floor_db = self.level.level_db
        self.problems: set[Problem] = set()
        self._history = StepHistory(model.bin_count)
        source_indices = itertools.count(1)
        self._wide_tracker = WideTracker(rate_hz, source_indices)
        self._channel_tracker = ChannelTracker(source_indices)
        self._plateau: _Plateau | None = None
        self._creep_test: GainTest | None = None
        # What was tracked in each recent step: (step index, mask of bins, or None for all).
        self._exclusions: list[tuple[int, np.ndarray | None]] = []
        self._is_clipped = False
        self._desensitized_db = 0.0
        self._invalid_step_count = 0
        self._protected_mask = np.zeros(model.bin_count, bool)
        self._channels: list[Channel] | None = None

    @property
    def has_persistent_fault(self) -> bool:
        return "desensitized" in self.problems or self.level.drift_db >= PARAMETERS.max_drift_db

    @property
    def is_idle(self) -> bool:
        return self._wide_tracker.track is None and not self._channel_tracker.tracks

    @property
    def channels(self) -> list[Channel]:
        """The channels in use, and the protected ones."""
        if self._channels is None:
            self._channels = find_channels(self.model, self._protected_mask)
        return self._channels

    def set_protected_bins(self, mask: np.ndarray) -> None:
        self._protected_mask, self._channels = mask, None

    def process_step(
        self,
        spectra: np.ndarray,
        covariances: np.ndarray,
        covariance_level: float,
        stop_index: int,
        is_clipped: bool,
    ) -> SiteUpdate | None:
        """Take the valid frames of the step that ends at `stop_index`; None if they are too few.

        Args:
            spectra: (frames, bins) as received.
            covariances: (frames, bands, antennas, antennas) after the channel correction.
            covariance_level: The floor of `covariances` relative to training.
        """
        if len(spectra) < STEP_FRAMES // 2:
            self._invalid_step_count += 1
            if self._invalid_step_count * self.model.step_seconds < 1 or self.is_idle:
                return None
            # Nothing shows that the sources are still on.
            self._wide_tracker.track, self._channel_tracker.tracks = None, []
            return SiteUpdate([], np.zeros(self.model.bin_count), [], False)
        self._invalid_step_count = 0
        if len(spectra) < STEP_FRAMES:
            spectra = spectra[np.arange(STEP_FRAMES) * len(spectra) // STEP_FRAMES]
        self._is_clipped, overlay = is_clipped, None
        if self._overlay_test is not None:
            overlay = self._overlay_test.test_step(covariances, covariance_level, self.model)
        update = self._process_step(spectra, overlay, stop_index)
        # Clipping and any other source add a second direction too.
        if self._overlay_test is not None and (is_clipped or any(map(_is_unusual, update.sources))):
            self._overlay_test.reset(is_clipped)
        return update

    def exclude_step(self) -> None:
        """Keep the last step out of learning, since it is jammed."""
        self._exclusions.append((self._history.step_count - 1, None))

    def accept_source(self, source: Source) -> None:
        """Take a harmless channel source as a part of the site, and stop tracking it."""
        self._channel_tracker.drop_source(source.source_index)
        duty = float(source.duty.max())
        self.model.accept_signal(1 + source.spectrum, source.active_steps, duty)
        self._channels = None

    def accept_gain(self, level_db: float) -> None:
        """Take a floor at `level_db` as the receiver's gain, on evidence from elsewhere."""
        self.level.accept_rise(level_db - self.level.level_db)
        self._wide_tracker.track = None

    def _process_step(
        self, spectra: np.ndarray, overlay: WideSignal | None, stop_index: int
    ) -> SiteUpdate:
        model, history = self.model, self._history
        steady_count, overdue_count = history.append_step(
            spectra, self.level.level, model.limits, model.floor_groups
        )
        sources = self._track_sources(stop_index, steady_count >= 3, overdue_count > 0, overlay)
        step = history.get_step()
        floor = float(step.frames[kernel.SORTED_FLOOR, LOW_FLOOR_INDEX]) / model.usual_floor
        floor_db = 10 * math.log10(max(floor, 1e-10))
        self.step_floor_db = self.level.level_db + floor_db
        if sources:
            self._exclude_sources(sources)
        if sources and sources[0].pattern is not Pattern.CHANNEL and sources[0].on_mask.any():
            sources[0] = self._test_rise(sources[0], floor_db, stop_index)
        else:
            self._follow_floor(floor_db)
        has_gain_step = self._plateau is not None and self._plateau.cause is RiseCause.GAIN
        self._plateau = None if has_gain_step else self._plateau
        notices = []
        if history.step_count % BLOCK_STEPS == 0:
            self._learn_block()
            notices = self._check_health()
            self.level.store_levels()
            self._channels = None
        return SiteUpdate(sources, step.bins[kernel.ACTIVE_COUNT], notices, has_gain_step)

    def _track_sources(
        self,
        stop_index: int,
        has_steady_bins: bool,
        has_candidates: bool,
        overlay: WideSignal | None,
    ) -> list[Source]:
        """Return the sources after the last step, the wide one first."""
        model, history, channel_tracker = self.model, self._history, self._channel_tracker
        carrier_power = (
            channel_tracker.sum_carrier_power(model.bin_count) if has_steady_bins else None
        )
        previous_track = self._wide_tracker.track
        wide = self._wide_tracker.track_step(
            history,
            model,
            stop_index,
            carrier_power,
            overlay,
            self._is_clipped,
            not self.level.is_at_reference,
        )
        sources, track = [] if wide is None else [wide], self._wide_tracker.track
        if track is not None and track is not previous_track:
            channel_tracker.drop_parts(track)
        if has_candidates or channel_tracker.tracks:
            sources += channel_tracker.track_step(history, model, stop_index, has_candidates, track)
        return [source for source in sources if not self._drop_resumed(source)]

    def _drop_resumed(self, source: Source) -> bool:
        """Stop tracking `source` and return true if it is continuous traffic that has returned."""
        is_usual = source.is_familiar and source.is_within_traffic and not source.has_persisted
        if not (is_usual and source.on_mask.all() and self.model.resume_traffic(source.spectrum)):
            return False
        if source.pattern is Pattern.CHANNEL:
            self._channel_tracker.drop_source(source.source_index)
        else:
            self._wide_tracker.track = None
        return True

    def _follow_floor(self, floor_db: float) -> None:
        """Follow a clean step's floor, and test a level that has crept up for gain."""
        level = self.level
        level.follow_floor(floor_db)
        if level.is_at_reference or self._is_clipped:
            self._creep_test = None
            return
        test = self._creep_test = self._creep_test or GainTest(self.model)
        excess_db = level.level_db - level.reference_db
        cause = test.add_step(self._history.get_step().bins, 0.0, excess_db)
        if cause is not RiseCause.UNKNOWN:
            self._creep_test = None
        if cause is RiseCause.GAIN:
            level.accept_rise(0.0)

    def _test_rise(self, source: Source, rise_db: float, stop_index: int) -> Source:
        """Return a wide `source` with what is known of its cause, if it may be a change of gain."""
        # Dense pulses are flat and steady too, but leave the floor where it was in their pauses.
        if source.step_pattern is not Pattern.FLOOR or rise_db < PARAMETERS.min_tested_rise_db:
            return source
        plateau, level = self._plateau, self.level
        if (
            plateau is None
            or plateau.source_index != source.source_index
            or abs(rise_db - plateau.rise_db) > PARAMETERS.plateau_change_db
        ):
            first_frame = stop_index - STEP_FRAMES
            age = (stop_index - source.onset_frame) // STEP_FRAMES + 2
            is_recent = age <= min(PARAMETERS.guard_steps, self._history.step_count - 1)
            test = GainTest(self.model, self._history.get_step(age).bins if is_recent else None)
            plateau = _Plateau(source.source_index, first_frame, rise_db, test)
            self._plateau = plateau
        plateau.rise_db += 0.2 * (rise_db - plateau.rise_db)
        excess_db = level.level_db + plateau.rise_db - level.reference_db
        is_return = level.is_return(excess_db)
        if plateau.cause is RiseCause.UNKNOWN and not self._is_clipped:
            tested_db = plateau.rise_db if is_return else max(excess_db, 1)
            plateau.cause = plateau.test.add_step(
                self._history.get_step().bins, plateau.rise_db, tested_db
            )
        frame_seconds = self.model.step_seconds / STEP_FRAMES
        test_seconds = (stop_index - plateau.first_frame) * frame_seconds
        is_small = excess_db <= PARAMETERS.max_likely_gain_db
        if (
            plateau.cause is RiseCause.UNKNOWN
            and is_small
            and test_seconds > PARAMETERS.test_seconds
        ):
            plateau.cause = plateau.test.likelier_cause
        is_untested = plateau.cause is RiseCause.UNKNOWN and (
            not plateau.test.has_traffic_history or test_seconds > PARAMETERS.return_test_seconds
        )
        is_drift = level.is_drift(
            excess_db, (plateau.first_frame - source.onset_frame) * frame_seconds
        )
        if is_drift or level.is_initial_level(excess_db) or (is_return and is_untested):
            plateau.cause = RiseCause.GAIN
        source = replace(
            source,
            rise_cause=plateau.cause,
            rise_db=excess_db,
            can_test_gain=plateau.test.has_traffic_history,
        )
        if plateau.cause is not RiseCause.GAIN:
            return source
        level.accept_rise(plateau.rise_db, is_gain=not is_drift)
        self._wide_tracker.track = None
        if plateau.first_frame - source.onset_frame <= PARAMETERS.guard_steps * STEP_FRAMES:
            return replace(source, has_ended=True)
        # The source was real, and the gain changed while it was on.
        return replace(
            source, has_ended=True, stop_frame=plateau.first_frame, rise_cause=RiseCause.NOISE
        )

    def _exclude_sources(self, sources: list[Source]) -> None:
        step_index = self._history.step_count - 1
        for source in sources:
            if not source.on_mask.any():
                continue
            if source.pattern is not Pattern.CHANNEL:
                if source.active_steps >= PARAMETERS.min_excluded_steps:
                    self._exclusions.append((step_index, None))
            else:
                self._exclusions.append((step_index, source.spectrum > 0))

    def _learn_block(self) -> None:
        history, guard = self._history, PARAMETERS.guard_steps
        first_step = history.step_count - guard - BLOCK_STEPS
        self._exclusions = [each for each in self._exclusions if each[0] >= first_step - 2]
        slots = history.get_slots(BLOCK_STEPS, guard)
        masks = [mask for _, mask in self._exclusions if mask is not None]
        if len(masks) < len(self._exclusions) or not len(slots):
            return
        bins = history.bins[slots]
        if masks:
            mask = dilate_bins(np.any(masks, axis=0), 1)
            bins[:, :, mask] = 0
            bins[:, kernel.MEAN, mask] = 1
        self.model.adapt(bins, history.frames[slots], self.level.is_at_reference)

    def _check_health(self) -> list[tuple[Problem, str, bool]]:
        level, model = self.level, self.model
        drift_db, drop_db = level.reference_db - level.gain_db, level.reference_db - level.level_db
        limit_db = PARAMETERS.reported_drift_db / (2 if "floor_drift" in self.problems else 1)
        max_silence_steps = max(
            PARAMETERS.silence_factor * model.longest_silence_steps,
            PARAMETERS.min_silence_seconds / model.step_seconds,
        )
        is_lower = drop_db >= PARAMETERS.desensitized_db or (
            # The reference follows a lasting drop, which must not end the problem.
            "desensitized" in self.problems and level.level_db < self._desensitized_db + 3
        )
        is_desensitized = is_lower and model.silent_steps > max_silence_steps
        if "desensitized" not in self.problems:
            self._desensitized_db = level.level_db
        conditions: dict[Problem, tuple[bool, str]] = {
            "floor_drift": (
                drift_db >= limit_db,
                f"the floor has drifted to {drift_db:+.1f} dB from the trained one",
            ),
            "desensitized": (
                is_desensitized,
                f"the floor is {drop_db:.1f} dB lower, and the usual traffic has stopped",
            ),
        }
        notices = []
        for problem, (is_present, detail) in conditions.items():
            if is_present != (problem in self.problems):
                self.problems ^= {problem}
                notices.append(
                    (problem, detail if is_present else "it has stopped", not is_present)
                )
        return notices


def _is_unusual(source: Source) -> bool:
    """Return whether a source is on that is more than traffic, and not itself an overlay."""
    if source.pattern is Pattern.CHANNEL:
        is_narrow = compute_equivalent_width(source.spectrum) < len(source.spectrum) / 10
        return is_narrow and source.duty.max() > 0.9 and bool(source.on_mask.any())
    return source.step_pattern not in (Pattern.OVERLAY, Pattern.PULSES) and bool(
        source.on_mask.any()
    )
