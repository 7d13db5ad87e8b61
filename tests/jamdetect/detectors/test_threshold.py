import numpy as np
import pytest
from scipy import stats

from jamdetect.detectors.threshold import compute_threshold


@pytest.mark.parametrize("probability", [0.1, 1e-4, 1e-8])
def test_exponential_tail_is_extrapolated_beyond_the_data(probability):
    scores = np.random.default_rng(1).exponential(size=20_000)
    assert compute_threshold(scores, probability) == pytest.approx(-np.log(probability), rel=0.06)


def test_gaussian_tail_gives_a_conservative_threshold():
    scores = np.random.default_rng(1).normal(size=2000)
    assert stats.norm.sf(compute_threshold(scores, 1e-7)) < 1e-7


def test_scores_that_are_constant_get_a_margin_for_rounding():
    assert 5 < compute_threshold(np.array([5.0] * 100 + [np.nan]), 1e-6) < 5.001
