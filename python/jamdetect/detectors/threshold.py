"""An empirical threshold from the scores of clean frames."""

import numpy as np

# The tail model is fitted to the top TAIL_FRACTION of the scores, and to at least MIN_TAIL_COUNT.
TAIL_FRACTION = 0.05
MIN_TAIL_COUNT = 20


def compute_threshold(clean_scores: np.ndarray, probability: float) -> float:
    """Return the score that a clean frame exceeds with `probability`.

    Within the range of the data it is a quantile. Beyond that the tail is extrapolated as
    exponential, which is conservative for the Gaussian and χ² scores of most detectors.
    """
    scores = np.sort(clean_scores[np.isfinite(clean_scores)])
    tail_count = min(len(scores) - 1, max(MIN_TAIL_COUNT, int(TAIL_FRACTION * len(scores))))
    if probability * len(scores) >= min(tail_count, MIN_TAIL_COUNT):
        return float(np.quantile(scores, 1 - probability))
    tail_start = scores[-tail_count - 1]
    # A score that was constant in training still needs a margin for rounding.
    min_scale = max(1e-6 * abs(float(tail_start)), 1e-30)
    scale = max(float(np.mean(scores[-tail_count:] - tail_start)), min_scale)
    return float(tail_start + scale * np.log(tail_count / len(scores) / probability))
