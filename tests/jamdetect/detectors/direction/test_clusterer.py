import numpy as np
import pytest

from jamdetect.detectors.direction import Clusterer
from support.snapshot_data import compute_cosine_similarity, draw_gaussian

CLEAN, JAMMER, OTHER = np.eye(3, dtype=np.complex64)
THRESHOLD = 4.0


@pytest.fixture
def clusterer():
    rng = np.random.default_rng(1)
    fitted = Clusterer(3)
    fitted.fit(CLEAN * np.exp(7j * rng.random((500, 1))) + 0.01 * draw_gaussian(rng, 500, 3))
    return fitted


def score_features(clusterer, *features):
    return clusterer.score_features(np.array(features), THRESHOLD)


def test_distance_is_invariant_to_a_common_phase(clusterer):
    scores = score_features(clusterer, 1j * CLEAN, -3 * CLEAN, 2 * OTHER)
    np.testing.assert_allclose(scores, [0, 2, np.sqrt(5)], atol=0.01)


def test_hysteresis_detects_a_returning_jammer_at_lower_power(clusterer):
    assert score_features(clusterer, 3.3 * JAMMER)[0] < THRESHOLD
    assert score_features(clusterer, 1000 * JAMMER)[0] > THRESHOLD
    clean_score, other_score, jammer_score = score_features(
        clusterer, CLEAN, 3.3 * OTHER, 3.3j * JAMMER
    )
    assert clean_score < other_score < THRESHOLD < jammer_score


def test_jammer_direction_at_clean_norm_gets_no_hysteresis(clusterer):
    _, score_after_jammer = clusterer.score_features(np.array([1000 * JAMMER, JAMMER]), 1.5)
    assert score_after_jammer == pytest.approx(np.sqrt(2), abs=0.01)


def test_clean_centroid_tracks_only_clean_features(clusterer):
    rotated = (CLEAN + OTHER) / np.sqrt(2)
    score_features(clusterer, *[rotated, 50 * JAMMER] * 5000)
    assert compute_cosine_similarity(clusterer.clean_centroid, rotated) > 0.999


def test_clean_centroid_does_not_track_a_slow_power_ramp(clusterer):
    scores = clusterer.score_features(np.linspace(1, 6, 200_000)[:, None] * CLEAN, THRESHOLD)
    assert scores[-1] > THRESHOLD


def test_nan_feature_scores_nan_and_updates_no_centroid(clusterer):
    scores = score_features(clusterer, np.nan * CLEAN, CLEAN)
    assert np.isnan(scores[0])
    assert scores[1] < 0.01
