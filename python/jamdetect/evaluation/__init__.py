"""Detector evaluation: events are matched against annotated or injected ground truth."""

from jamdetect.evaluation.runs import Evaluation, Trials, evaluate
from jamdetect.evaluation.scoring import (
    Alarm,
    DetectionStatistics,
    Outcome,
    Scorecard,
    score_events,
)

__all__ = [
    "Alarm",
    "DetectionStatistics",
    "Evaluation",
    "Outcome",
    "Scorecard",
    "Trials",
    "evaluate",
    "score_events",
]
