"""Scaling a detector's scores so that the median of clean frames is 0 and the threshold is 1."""

import math
from dataclasses import dataclass

import numpy as np

from jamdetect.kernels.levels import rescale_scores


@dataclass(frozen=True)
class ScoreBatch:
    """The normalized scores of consecutive frames, with NaN for a frame that was not scored."""

    first_sample: int
    frame_length: int
    scores: np.ndarray


class ScoreNormalizer:
    """Normalizes scores, and keeps their count and their peak.

    Attributes:
        threshold: The alarm threshold, in the detector's units.
        scored_frame_count: The number of finite scores so far.
        peak_score: The highest normalized score so far.
    """

    def __init__(self) -> None:
        self.threshold = self._median = math.nan
        self.scored_frame_count = 0
        self.peak_score = self._recent_peak_score = -math.inf

    def set_threshold(self, threshold: float, clean_scores: np.ndarray) -> None:
        self.threshold = threshold
        self._median = min(float(np.median(clean_scores)), np.nextafter(threshold, -np.inf))

    def normalize_scores(self, raw_scores: np.ndarray, valid_mask: np.ndarray | None) -> np.ndarray:
        """Return a score for each frame, given one for each valid frame.

        The result is NaN for an invalid frame, and for a raw score that is not finite.
        """
        scores = np.empty(len(raw_scores))
        peak_score, finite_count = rescale_scores(
            np.asarray(raw_scores, float), self._median, self.threshold, scores
        )
        self.scored_frame_count += finite_count
        self.peak_score = max(self.peak_score, peak_score)
        self._recent_peak_score = max(self._recent_peak_score, peak_score)
        if valid_mask is None:
            return scores
        all_scores = np.full(len(valid_mask), np.nan)
        all_scores[valid_mask] = scores
        return all_scores

    def pop_recent_peak(self) -> float | None:
        """Return the highest score since the last call, or None if no frame was scored."""
        score, self._recent_peak_score = self._recent_peak_score, -math.inf
        return score if math.isfinite(score) else None
