"""Matching of a monitor's events against the ground truth."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

from jamdetect.events import End, Event, Start
from jamdetect.ground_truth import Episode

# Tolerance for an alarm after its episode's end, about two frames. The longer of the two applies.
TOLERANCE_SECONDS, TOLERANCE_SAMPLES = 0.002, 512
# The correct event kinds, for the episode kinds that are not event kinds.
EXPECTED_KINDS = {"lookalike": ("transmitter", "modulated")}

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Alarm:
    """A `Start` event and its matching `End`, if there is one."""

    start: Start
    end: End | None

    @property
    def jamming(self) -> bool:
        return self.end is not None and self.end.jamming


@dataclass(frozen=True)
class Outcome:
    """The alarms raised during one episode. Exactly one is expected."""

    episode: Episode
    alarms: tuple[Alarm, ...]

    @property
    def has_alarm(self) -> bool:
        return bool(self.alarms)

    @property
    def is_detected(self) -> bool:
        """Whether an alarm was classified as jamming."""
        return any(alarm.jamming for alarm in self.alarms)

    @property
    def delay_samples(self) -> int | None:
        """The delay of the first alarm, however it was classified."""
        if not self.alarms:
            return None
        return self.alarms[0].start.alarm_sample - self.episode.start_sample

    @property
    def description(self) -> End | None:
        """The end of the first alarm that is jamming, or else of the first alarm."""
        if not self.alarms:
            return None
        return next((alarm for alarm in self.alarms if alarm.jamming), self.alarms[0]).end

    @property
    def is_kind_correct(self) -> bool:
        expected_kinds = EXPECTED_KINDS.get(self.episode.kind, (self.episode.kind,))
        return self.description is not None and self.description.kind in expected_kinds


@dataclass(frozen=True)
class DetectionStatistics:
    """The counts and the median alarm delay of a group of outcomes.

    Of the episodes, `alarmed_count` raised an alarm and `detected_count` were called jamming.
    """

    episode_count: int
    alarmed_count: int
    detected_count: int
    correct_kind_count: int
    median_delay_samples: float | None

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[Outcome]) -> "DetectionStatistics":
        delays = [delay for outcome in outcomes if (delay := outcome.delay_samples) is not None]
        return cls(
            len(outcomes),
            len(delays),
            sum(outcome.is_detected for outcome in outcomes),
            sum(outcome.is_kind_correct for outcome in outcomes),
            median(delays) if delays else None,
        )

    @property
    def share(self) -> float:
        return self.detected_count / self.episode_count

    @property
    def alarm_share(self) -> float:
        return self.alarmed_count / self.episode_count


@dataclass(frozen=True)
class Scorecard:
    """The outcome of each jamming episode, and the false alarms. `+` merges scorecards."""

    outcomes: tuple[Outcome, ...] = ()
    false_alarms: tuple[Alarm, ...] = ()

    def __add__(self, other: "Scorecard") -> "Scorecard":
        return Scorecard(self.outcomes + other.outcomes, self.false_alarms + other.false_alarms)

    def select_outcomes(self, from_jnr_db: float = -math.inf) -> list[Outcome]:
        """Return the outcomes whose JNR is unknown or at least `from_jnr_db`."""
        return [
            outcome
            for outcome in self.outcomes
            if outcome.episode.jnr_db is None or outcome.episode.jnr_db >= from_jnr_db
        ]

    def get_missed_episodes(self, from_jnr_db: float = -math.inf) -> list[Episode]:
        """Return the episodes not called jamming whose JNR is unknown or at least `from_jnr_db`."""
        return [
            outcome.episode
            for outcome in self.select_outcomes(from_jnr_db)
            if not outcome.is_detected
        ]

    def tally(self, key: Callable[[Episode], Key]) -> dict[Key, DetectionStatistics]:
        """Return statistics grouped by `key`, such as `lambda episode: episode.jnr_db`."""
        groups = defaultdict(list)
        for outcome in self.outcomes:
            groups[key(outcome.episode)].append(outcome)
        return {
            name: DetectionStatistics.from_outcomes(outcomes) for name, outcomes in groups.items()
        }


def score_events(episodes: Iterable[Episode], events: Iterable[Event], rate_hz: float) -> Scorecard:
    """Match each episode with the alarms raised during it. An earlier alarm is no detection.

    An alarm is false if it matches no episode. A legitimate emitter's episode matches an alarm only
    if the event was not classified as jamming.

    >>> card = score_events([Episode(1000, 9000, "tone")], [Start(1, 1000, 1500)], 1e6)
    >>> card.outcomes[0].delay_samples, len(card.false_alarms)
    (500, 0)
    """
    boundary_events = [event for event in events if isinstance(event, Start | End)]
    ends = {event.id: event for event in boundary_events if isinstance(event, End)}
    starts = sorted(
        (event for event in boundary_events if isinstance(event, Start)),
        key=lambda start: start.alarm_sample,
    )
    alarms = [Alarm(start, ends.get(start.id)) for start in starts]
    alarm_samples = [start.alarm_sample for start in starts]
    tolerance_samples = max(round(TOLERANCE_SECONDS * rate_hz), TOLERANCE_SAMPLES)
    outcomes, matched_starts = [], set()
    for episode in episodes:
        # An alarm decided at the episode's first sample used no sample of the episode.
        first_index = bisect_left(alarm_samples, episode.start_sample + 1)
        episode_alarms = alarms[
            first_index : bisect_right(alarm_samples, episode.stop_sample + tolerance_samples)
        ]
        matched_starts |= {
            alarm.start for alarm in episode_alarms if episode.jamming or not alarm.jamming
        }
        if episode.jamming:
            outcomes.append(Outcome(episode, tuple(episode_alarms)))
    return Scorecard(
        tuple(outcomes), tuple(alarm for alarm in alarms if alarm.start not in matched_starts)
    )
