"""Wishart-distributed band covariances from a known model, for the emitter model's tests."""

import numpy as np

from jamdetect.emitter_model.signatures import WINDOW_EFFICIENCY, NormalizedFrames, Signatures

BAND_COUNT, FRAME_LENGTH = 8, 1024
SNAPSHOT_COUNT = round(WINDOW_EFFICIENCY * FRAME_LENGTH / BAND_COUNT)


def draw_complex_gaussian(rng, *shape):
    return rng.normal(0, 0.5**0.5, (*shape, 2)).view(complex)[..., 0]


def make_emitter_covariance(rng, antenna_count, power):
    """Return a rank-1 covariance (bands, antennas, antennas) with a random spectrum."""
    direction, spectrum = (
        draw_complex_gaussian(rng, antenna_count),
        rng.uniform(0, 1, BAND_COUNT) ** 3,
    )
    direction *= np.sqrt(antenna_count) / np.linalg.norm(direction)
    outer = np.outer(direction, direction.conj())
    return power * (spectrum / spectrum.mean())[:, None, None] * outer


def make_signatures(rng, antenna_count, powers=(100, 30, 10), loading=6e-4):
    noise_covariance = np.eye(antenna_count)[None].repeat(BAND_COUNT, 0)
    covariances = np.stack(
        [
            noise_covariance,
            *(make_emitter_covariance(rng, antenna_count, power) for power in powers),
        ]
    )
    band_loading = np.full(covariances.shape[:2], loading, np.float32)
    return Signatures(covariances.astype(np.complex64), band_loading, FRAME_LENGTH)


def draw_bursty_powers(rng, frame_count, emitter_count):
    """Return powers (frames, 1 + emitters). Column 0 is the floor offset, as in `Signatures`."""
    powers = rng.uniform(0.5, 2, (frame_count, 1 + emitter_count)) * (
        rng.random((frame_count, 1 + emitter_count)) < 0.3
    )
    powers[:, 0] = 0
    return powers.astype(np.float32)


def draw_frames(rng, model, powers, extra_covariance=0):
    expected = (
        model.covariances[0]
        + model.compute_traffic_covariances(powers).astype(complex)
        + extra_covariance
    )
    samples = np.linalg.cholesky(expected) @ draw_complex_gaussian(
        rng, *expected.shape[:3], SNAPSHOT_COUNT
    )
    covariances = samples @ samples.conj().swapaxes(-1, -2) / SNAPSHOT_COUNT
    return NormalizedFrames(covariances.astype(np.complex64), np.zeros(len(powers)))
