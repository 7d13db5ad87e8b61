"""The verdict of a run, from counts that add up over its segments."""

import math
from dataclasses import dataclass

from jamdetect.events import Summary, Verdict

# Fraction of the expected samples that must have been scored for a verdict other than `unknown`.
MIN_SCORED_FRACTION = 0.9


@dataclass(frozen=True, kw_only=True)
class RunStatistics:
    """The counts of one segment or, joined with `+`, of consecutive ones.

    Attributes:
        detector: The name of the last detector.
        references: Descriptions of the first and, if there are several, the last reference.
        sample_count: Samples received.
        trained_sample_count: Samples at the start that were used for training.
        expected_sample_count: Samples that should have been scored, including lost ones.
        scored_sample_count: Samples that were scored at full sensitivity.
        is_reference_trusted: The user declared every reference that was used for scoring clean.
        has_persistent_fault: A segment ended during a persistent fault.
        has_source_failed: The input ended with an error.
    """

    detector: str = ""
    references: tuple[str, ...] = ()
    sample_count: int = 0
    trained_sample_count: int = 0
    expected_sample_count: int = 0
    scored_sample_count: int = 0
    jamming_event_count: int = 0
    unfamiliar_event_count: int = 0
    peak_score: float = -math.inf
    is_reference_trusted: bool = True
    has_persistent_fault: bool = False
    has_source_failed: bool = False

    @property
    def is_training_only(self) -> bool:
        return self.sample_count <= self.trained_sample_count

    def __add__(self, later: "RunStatistics") -> "RunStatistics":
        # A receiver that is retuned within its first training has missed nothing.
        is_initial_training = self.is_training_only and not self.jamming_event_count
        if is_initial_training:
            references = later.references
        elif later.sample_count:
            references = (self.references[0], later.references[-1])
        else:
            references = self.references
        # Any other training that is cut short leaves its samples unchecked.
        is_abandoned = self.sample_count > 0 and later.is_training_only
        return RunStatistics(
            detector=later.detector,
            references=references,
            sample_count=self.sample_count + later.sample_count,
            trained_sample_count=self.trained_sample_count
            + is_initial_training * later.trained_sample_count,
            expected_sample_count=self.expected_sample_count
            + later.expected_sample_count
            + is_abandoned * later.sample_count,
            scored_sample_count=self.scored_sample_count + later.scored_sample_count,
            jamming_event_count=self.jamming_event_count + later.jamming_event_count,
            unfamiliar_event_count=self.unfamiliar_event_count + later.unfamiliar_event_count,
            peak_score=max(self.peak_score, later.peak_score),
            is_reference_trusted=all(
                part.is_reference_trusted for part in (self, later) if part.scored_sample_count
            ),
            has_persistent_fault=later.has_persistent_fault
            or (self.has_persistent_fault and not is_initial_training),
            has_source_failed=self.has_source_failed or later.has_source_failed,
        )


def compute_verdict(statistics: RunStatistics) -> Verdict:
    """Return the strongest claim that the statistics support."""
    if statistics.jamming_event_count:
        return "jammed"
    min_scored_count = max(MIN_SCORED_FRACTION * statistics.expected_sample_count, 1)
    has_failure = statistics.has_persistent_fault or statistics.has_source_failed
    if has_failure or statistics.scored_sample_count < min_scored_count:
        return "unknown"
    if statistics.unfamiliar_event_count:
        return "unfamiliar"
    return "clean" if statistics.is_reference_trusted else "unchanged"


def make_summary(statistics: RunStatistics) -> Summary:
    """Return the last event of a run."""
    return Summary(
        verdict=compute_verdict(statistics),
        reference=", then ".join(statistics.references) or "nothing",
        detector=statistics.detector,
        samples=statistics.sample_count,
        trained_samples=statistics.trained_sample_count,
        judged_samples=statistics.scored_sample_count,
        jamming_events=statistics.jamming_event_count,
        unfamiliar_events=statistics.unfamiliar_event_count,
        peak_score=round(statistics.peak_score, 2) if statistics.scored_sample_count else None,
    )
