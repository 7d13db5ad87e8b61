from dataclasses import replace

import numpy as np
import pytest

from jamdetect.emitter_model.residual_test import compute_frame_statistic
from jamdetect.emitter_model.tracking import (
    MAX_BAND_GAIN,
    MAX_FLOOR_INCREASE_DB,
    NoiseFloorTracker,
    SignatureTracker,
)
from support.wishart import draw_bursty_powers, draw_frames, make_signatures


def track_signatures(rng, trained, truth, batch_count=60):
    tracker, current = SignatureTracker(trained), trained
    for _ in range(batch_count):
        frames = draw_frames(rng, truth, draw_bursty_powers(rng, 32, len(truth.covariances) - 1))
        powers, _ = current.fit_powers(frames)
        current = tracker.update_signatures(
            current, compute_frame_statistic(current, frames, powers)[1], powers
        )
    return current


def test_signature_tracks_change_of_direction():
    rng = np.random.default_rng(1)
    trained = make_signatures(rng, 4, powers=(30, 10), loading=0.1)
    rotation = np.exp(0.1j * np.subtract.outer(np.arange(4), np.arange(4))).astype(np.complex64)
    truth = replace(trained, covariances=trained.covariances * rotation)
    initial_error = np.linalg.norm(trained.covariances - truth.covariances)
    assert (
        np.linalg.norm(track_signatures(rng, trained, truth).covariances - truth.covariances)
        < 0.2 * initial_error
    )


def test_tracked_band_powers_stay_within_bounds_of_training():
    rng = np.random.default_rng(2)
    trained = make_signatures(rng, 4, powers=[30], loading=0.1)
    covariances = trained.covariances.copy()
    covariances[:, trained.band_powers[1].argsort()[4]] *= 10
    current = track_signatures(rng, trained, replace(trained, covariances=covariances))
    assert np.all(current.band_powers < MAX_BAND_GAIN * trained.band_powers + 0.31)


def test_tracking_removes_skew_hermitian_part_of_noise_covariance():
    rng = np.random.default_rng(3)
    truth = make_signatures(rng, 4, powers=[30], loading=0.1)
    covariances = truth.covariances.copy()
    covariances[0, :, 0, 1] += 0.01
    noise_covariance = track_signatures(
        rng, replace(truth, covariances=covariances), truth
    ).covariances[0]
    assert np.abs(noise_covariance - noise_covariance.conj().swapaxes(1, 2)).max() < 1e-5


def track_floor_db(true_levels_db):
    floor_tracker = NoiseFloorTracker()
    for true_db in true_levels_db:
        floor_tracker.update_floor(
            np.full(32, 10 ** (true_db / 10) / floor_tracker.value - 1), 0.032
        )
    return 10 * np.log10(floor_tracker.value)


def test_floor_tracker_follows_ramp_without_lag():
    assert track_floor_db(np.linspace(0, 2, 60)) == pytest.approx(2, abs=0.05)


def test_floor_tracker_ignores_step_and_saturates_on_ramp():
    assert track_floor_db([2.0] * 100) == 0
    assert track_floor_db(np.linspace(0, 10, 1000)) == pytest.approx(MAX_FLOOR_INCREASE_DB)
