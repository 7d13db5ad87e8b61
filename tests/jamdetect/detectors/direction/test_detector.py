import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from jamdetect.detectors import make_detector
from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.simulate.one_ring import OneRing
from support.snapshot_data import (
    compute_cosine_similarity,
    draw_gaussian,
    extract_features,
    score_in_batches,
)


def train_detector(scene, gain=1, **options):
    """Return the detector, and the threshold for a false alarm in 5% of 20-block windows."""
    detector = make_detector("direction", scene.receiver, {"frame_length": 1, **options})
    training = gain * scene.generate_traffic(np.random.default_rng(0), 2000)
    scores = detector.learn(extract_features(detector, training.T))
    return detector, np.quantile(sliding_window_view(scores, 20).max(axis=1), 0.95)


def simulate_trials(scene, trial_count, seed=1):
    """Return concatenated trials, each of 20 clean blocks and 20 blocks with bursts."""
    rng = np.random.default_rng(seed)
    jamming_mask = (
        scene.draw_bursts(rng, 40 * trial_count) & (np.arange(40 * trial_count) % 40 >= 20)[:, None]
    )
    return scene.generate_traffic(rng, 40 * trial_count) + scene.generate_jamming(rng, jamming_mask)


def compute_alarms(detector, threshold, blocks):
    scores = detector.score(extract_features(detector, blocks.T), threshold)
    return scores.reshape(-1, 40)[:, 20:] > threshold


@pytest.mark.parametrize("antenna_count", [16, 64])
def test_bursts_are_detected_15_db_below_the_energy_detectors_limit(antenna_count):
    detection_rates, false_alarm_rates, energy_detection_rates = [], [], []
    for seed in range(1, 7):
        scene = OneRing(seed, antenna_count, jnr_db=3)
        detector, threshold = train_detector(scene)
        clean = simulate_trials(replace(scene, jnr_db=-100), 200, seed=2)
        false_alarm_rates.append(compute_alarms(detector, threshold, clean).any(axis=1).mean())
        detection_rates.append(
            compute_alarms(detector, threshold, simulate_trials(scene, 50)).any(axis=1).mean()
        )
        clean_energies, jammed_energies = (
            np.sum(abs(blocks.reshape(-1, 40, antenna_count)[:, 20:]) ** 2, axis=(1, 2))
            for blocks in (clean, simulate_trials(replace(scene, jnr_db=18), 50))
        )
        energy_detection_rates.append(np.mean(jammed_energies > np.quantile(clean_energies, 0.95)))
    assert 0.02 < np.mean(false_alarm_rates) < 0.08
    assert np.mean(energy_detection_rates) < 0.9 < np.mean(detection_rates)


def test_delay_is_equal_after_a_thousand_and_a_million_clean_blocks():
    scene = OneRing(2, jnr_db=5)
    clean = scene.generate_traffic(np.random.default_rng(5), 50_000)

    def measure_delay(history):
        detector, threshold = train_detector(scene)
        for blocks in history:
            compute_alarms(detector, threshold, blocks)
        is_alarm = compute_alarms(detector, threshold, simulate_trials(scene, 100))
        return np.where(is_alarm.any(axis=1), is_alarm.argmax(axis=1), 20).mean()

    initial_delay, final_delay = measure_delay([clean[:1000]]), measure_delay([clean] * 20)
    assert initial_delay < 5
    assert final_delay == pytest.approx(initial_delay, abs=0.3)


@pytest.mark.parametrize("gain", [1e-5, 1e4j, np.exp(0.7j)])
def test_scores_are_invariant_to_a_common_complex_gain(gain):
    scene = OneRing(jnr_db=5)

    def compute_scores(gain):
        detector, threshold = train_detector(scene, gain)
        return detector.score(
            extract_features(detector, gain * simulate_trials(scene, 10).T), threshold
        )

    np.testing.assert_allclose(compute_scores(gain), compute_scores(1), rtol=2e-3)


@pytest.mark.parametrize("method", ["repaired", "printed"])
def test_scores_are_invariant_to_batching_and_state_restoration(method):
    scene = OneRing(antennas=5, users=2)
    detector, threshold = train_detector(scene, method=method)
    state, features = detector.state(), extract_features(detector, simulate_trials(scene, 5).T)
    expected = detector.score(features, threshold)

    @given(st.lists(st.integers(0, len(features)), max_size=6))
    def check_scores(split_indices):
        restored = make_detector("direction", scene.receiver, {"frame_length": 1, "method": method})
        restored.restore(state)
        scores = score_in_batches(restored, features, threshold, split_indices)
        np.testing.assert_array_equal(scores, expected)

    check_scores()


def test_printed_tracker_is_ojas_rule_on_the_real_embedding():
    observations = draw_gaussian(np.random.default_rng(4), 200, 3)
    detector = make_detector("direction", Receiver(3, 1e3), {"method": "printed"})
    features = detector.tracker.fit(observations[:, None])

    real_observations = np.hstack([observations.real, observations.imag]).astype(float)
    direction = real_observations[0] / np.linalg.norm(real_observations[0])
    for observation_count, observation in enumerate(real_observations[1:], 2):
        direction = direction + detector.tracker.kappa / observation_count * observation * (
            observation @ direction
        )
        direction /= np.linalg.norm(direction)
    assert compute_cosine_similarity(
        detector.tracker.direction, direction[:3] + 1j * direction[3:]
    ) == pytest.approx(1)
    np.testing.assert_allclose(features[-1], direction[:3] / direction[3:], rtol=1e-5)


def test_printed_threshold_is_0_13_regardless_of_training():
    detector = make_detector("direction", Receiver(2, 1e3), {"method": "printed"})
    clusterer, threshold = detector.clusterer, detector.threshold(np.arange(100.0), 0.05)
    for position, is_jammed in [(0.11, False), (0.12, True)]:
        clusterer.set_state({"centroids": np.array([[0, 0], [1, 0]]), "sizes": np.ones(2)})
        assert (
            clusterer.score_features(np.array([[position, 0]]), threshold)[0] > threshold
        ) == is_jammed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "paper"}, "method must be 'printed' or 'repaired', got 'paper'"),
        ({"step": 1}, "step must be a number in (0, 1), got 1"),
        ({"step": "fast"}, "step must be a number in (0, 1), got 'fast'"),
        ({"frame_length": 2.5}, "frame_length must be an integer in [1, 4194304], got 2.5"),
    ],
)
def test_invalid_option_error_names_option_range_and_value(options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_detector("direction", Receiver(4, 1e6), options)
