"""Baseline methods, which reduce a round to one statistic and threshold it."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from jamdetect.crowd.methods.base import (
    Fields,
    FusionDecision,
    FusionMethod,
    Records,
    RoundObservations,
)

AVERAGED_ROUNDS = 3
# Threshold above the training mean, in standard deviations of the averaged statistic.
THRESHOLD_SIGMAS = 3.0
# Length of each sensor's history.
WINDOW_ROUNDS = 300
# Rise, in standard deviations, that votes "jammed". 5% of noise-only reports exceed it.
VOTE_SIGMAS = 1.645
# Fraction of the window in which a sensor may disagree with the majority and remain trusted.
MAX_DISAGREEMENT_FRACTION = 0.15


class ThresholdMethod(FusionMethod):
    """Decides "jammed" when the moving average of a statistic exceeds a trained threshold."""

    crowd_fields: ClassVar[Fields] = [
        ("round_count", "i8"),
        ("recent_statistics", "f8", (AVERAGED_ROUNDS,)),
        ("moments", "f8", (3,)),
    ]

    @abstractmethod
    def compute_statistic(
        self, observations: RoundObservations, sensors: Records, round_count: int
    ) -> float:
        """Reduce a round with at least one rise. `round_count` counts earlier such rounds."""

    def decide_round(
        self, observations: RoundObservations, sensors: Records, crowd: Records
    ) -> FusionDecision:
        jammed = False
        if not np.isnan(observations.rise_db).all():
            round_count = int(crowd["round_count"])
            value = self.compute_statistic(observations, sensors, round_count)
            crowd["round_count"] += 1
            crowd["recent_statistics"][round_count % AVERAGED_ROUNDS] = value
            if observations.training or not crowd["moments"][0]:
                crowd["moments"] += 1, value, value**2
            else:
                _, mean, mean_square = crowd["moments"] / crowd["moments"][0]
                deviation = np.sqrt(max(mean_square - mean**2, 0) / AVERAGED_ROUNDS)
                jammed = bool(
                    crowd["recent_statistics"].mean() > mean + THRESHOLD_SIGMAS * deviation
                )
        return FusionDecision(jammed, np.full(len(sensors), jammed))


class Median(ThresholdMethod):
    """The median rise. No sensor is distrusted."""

    def compute_statistic(
        self, observations: RoundObservations, sensors: Records, round_count: int
    ) -> float:
        return float(np.nanmedian(observations.rise_db))


class Reputation(ThresholdMethod):
    """The fraction of "jammed" votes, excluding sensors that often disagree with the majority."""

    sensor_fields: ClassVar[Fields] = [("disagreements", "?", (WINDOW_ROUNDS,))]

    def compute_statistic(
        self, observations: RoundObservations, sensors: Records, round_count: int
    ) -> float:
        disagreement = sensors["disagreements"].sum(axis=1) / np.clip(round_count, 1, WINDOW_ROUNDS)
        sensors["distrusted"] = (disagreement > MAX_DISAGREEMENT_FRACTION) & (
            not observations.training
        )
        has_report = ~np.isnan(observations.rise_db)
        votes = observations.rise_db > VOTE_SIGMAS * observations.noise_db
        voter_mask = has_report & ~sensors["distrusted"]
        vote_fraction = float(votes[voter_mask].mean()) if voter_mask.any() else 0.0
        sensors["disagreements"][:, round_count % WINDOW_ROUNDS] = has_report & (
            votes != (vote_fraction > 0.5)
        )
        return vote_fraction
