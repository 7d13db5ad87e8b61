"""Evaluation runs of a detector, on annotated ground truth or on injected jammers."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from jamdetect.api import find_events
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.errors import InputError
from jamdetect.evaluation.scoring import Scorecard, score_events
from jamdetect.events import End, Event, Start, Summary
from jamdetect.ground_truth import Episode, read_episodes
from jamdetect.profile import Profile
from jamdetect.recordings import Recording
from jamdetect.settings import Settings
from jamdetect.simulate import (
    ALL_JAMMER_KINDS,
    CustomWaveform,
    Jammer,
    inject,
    ladder,
    measure_noise_floor,
)
from jamdetect.simulate.jammers import JammerKind
from jamdetect.simulate.kernels import derive_key
from jamdetect.units import format_count

DEFAULT_KINDS: tuple[JammerKind, ...] = ("noise", "tone", "chirp", "pulsed", "reactive")
# A look-alike imitates a simulated emitter, which a recording does not have.
INJECTED_KINDS = tuple(kind for kind in ALL_JAMMER_KINDS if kind != "lookalike")
# Durations as (seconds, samples). The longer of the two applies, because frames last longer at low
# sample rates. The default is long enough to classify an episode, and to end its event in the
# following pause. Both are shortened as far as their minimum if the recording requires it.
DEFAULT_DURATION = (0.15, 38_400)
MIN_EPISODE_DURATION, MIN_PAUSE_DURATION = (0.02, 5120), (0.06, 15_360)
MAX_EPISODES = 100_000

# Called with a run's index and ground truth at its start; returns that run's `on_trace`.
OnRun = Callable[[int, Sequence[Episode]], Callable[[ScoreBatch], None]]


@dataclass(frozen=True)
class Trials:
    """The jammers to inject: `repeats` episodes of `seconds` for each kind and JNR.

    `waveform` is that of the kind `custom`.
    """

    kinds: Sequence[JammerKind] = DEFAULT_KINDS
    levels_db: Sequence[float] = (-15, -10, -5, 0, 5, 10, 20)
    repeats: int = 4
    seconds: float | None = None
    seed: int = 1
    waveform: CustomWaveform | None = None

    def __post_init__(self) -> None:
        for kind in set(self.kinds) - {*INJECTED_KINDS, "custom"}:
            raise InputError(
                f"cannot inject {kind!r}: kinds must be in {', '.join(INJECTED_KINDS)}, custom"
            )
        if not 1 <= self.episode_count <= MAX_EPISODES:
            raise InputError(
                f"kinds × levels_db × repeats must be in [1, {MAX_EPISODES:,}], got "
                f"{self.episode_count:,} episodes"
            )
        seconds = math.inf if self.seconds is None else self.seconds
        for kind, jnr_db in itertools.product(self.kinds, self.levels_db):
            # Constructing a Jammer validates its values before the first run.
            Jammer(kind, jnr_db, seconds=seconds, waveform=self.waveform)

    @property
    def episode_count(self) -> int:
        return len(self.kinds) * len(self.levels_db) * self.repeats

    def plan_runs(self, recording: Recording, trained_samples: int) -> list[tuple[Jammer, ...]]:
        """Return the jammers of each run, evenly spaced after sample `trained_samples`."""
        rate_hz = recording.receiver.rate_hz
        default_seconds, min_seconds, min_pause_seconds = (
            max(seconds, sample_count / rate_hz)
            for seconds, sample_count in (
                DEFAULT_DURATION,
                MIN_EPISODE_DURATION,
                MIN_PAUSE_DURATION,
            )
        )
        untrained_seconds = ((recording.samples or 0) - trained_samples) / rate_hz
        seconds = self.seconds or max(min(default_seconds, untrained_seconds / 6), min_seconds)
        pause_seconds = max(
            min(default_seconds, (untrained_seconds - seconds) / 2), min_pause_seconds
        )
        first_start_seconds = trained_samples / rate_hz + pause_seconds / 2
        available_seconds = untrained_seconds - pause_seconds / 2
        if available_seconds < seconds + pause_seconds:
            raise InputError(
                f"{recording.name} has {untrained_seconds:.3g} s after "
                f"training, and an episode needs {seconds + 1.5 * pause_seconds:.3g} s: "
                "shorten --train or give --profile"
            )
        run_count = math.ceil(
            self.episode_count / int(available_seconds / (seconds + pause_seconds))
        )
        slot_count = math.ceil(self.episode_count / run_count)
        slot_seconds = available_seconds / slot_count
        schedule = ladder(
            self.kinds,
            [*self.levels_db] * self.repeats,
            rate_hz,
            start_seconds=first_start_seconds,
            seconds=seconds,
            pause_seconds=slot_seconds - seconds,
            seed=self.seed,
            waveform=self.waveform,
        )
        return [
            tuple(
                replace(jammer, start_seconds=jammer.start_seconds - run_index * available_seconds)
                for jammer in schedule[run_index * slot_count : (run_index + 1) * slot_count]
            )
            for run_index in range(math.ceil(self.episode_count / slot_count))
        ]


@dataclass(frozen=True)
class Evaluation:
    """A detector's scorecard, and the summary of its run on the unmodified recording."""

    card: Scorecard
    summary: Summary

    def find_limit_violations(
        self, max_missed: int | None, max_false_alarms: int | None, from_jnr_db: float = -math.inf
    ) -> list[str]:
        """Return one message per violated limit. A limit that cannot be tested is violated."""
        violations = []
        if max_missed is not None:
            outcomes = self.card.select_outcomes(from_jnr_db)
            if not outcomes:
                violations.append("--max-missed cannot be tested: no episode qualifies")
            if (missed_count := len(self.card.get_missed_episodes(from_jnr_db))) > max_missed:
                violations.append(
                    f"missed {missed_count} of {len(outcomes)} episodes; "
                    f"--max-missed is {max_missed}"
                )
        if max_false_alarms is not None:
            if self.summary.verdict == "unknown":
                violations.append("--max-false-alarms cannot be tested: the verdict is unknown")
            if (false_alarm_count := len(self.card.false_alarms)) > max_false_alarms:
                violations.append(
                    f"{format_count(false_alarm_count, 'false alarm')}; "
                    f"--max-false-alarms is {max_false_alarms}"
                )
        return violations


def evaluate(
    recording: Recording,
    settings: Settings,
    profile: Profile | None = None,
    *,
    episodes: Sequence[Episode] | None = None,
    trials: Trials | None = None,
    on_samples: Callable[[int], object] | None = None,
    on_run: OnRun | None = None,
) -> Evaluation:
    """Score a detector against `episodes`, by default the recording's annotated ground truth.

    With `trials`, the recording must be free of jamming. One unmodified run gives the false alarms,
    and further runs follow until all jammers have been injected.
    """
    episodes = read_episodes(recording) if episodes is None else episodes
    rate_hz = recording.receiver.rate_hz
    if trials and any(episode.jamming for episode in episodes):
        raise InputError(f"{recording.name} holds jamming already: inject into a clean recording")
    floor = measure_noise_floor(recording) if trials else None

    def run_detector(
        run_index: int, run_recording: Recording, ground_truth: Sequence[Episode]
    ) -> list[Event]:
        on_trace = on_run(run_index, ground_truth) if on_run else None
        events = find_events(run_recording, settings, profile, on_samples, on_trace)
        return [event for event in events if isinstance(event, Start | End | Summary)]

    *events, summary = run_detector(0, recording, episodes)
    assert isinstance(summary, Summary)
    card = score_events(episodes, events, rate_hz)
    if trials is None:
        return Evaluation(card, summary)
    jammers_by_run = trials.plan_runs(recording, summary.trained_samples)
    # An alarm that also occurs in the unmodified run is not a detection of an injected jammer.
    baseline_alarm_samples = {event.alarm_sample for event in events if isinstance(event, Start)}
    for run_index, jammers in enumerate(jammers_by_run, start=1):
        seed = derive_key(trials.seed, "run", run_index)
        jammed = inject(replace(recording, annotations=()), jammers, seed, floor=floor)
        injected = read_episodes(jammed)
        run_events = run_detector(run_index, jammed, injected)
        new_events = [
            event
            for event in run_events
            if not (isinstance(event, Start) and event.alarm_sample in baseline_alarm_samples)
        ]
        card += Scorecard(score_events(injected, new_events, rate_hz).outcomes)
    return Evaluation(card, summary)
