"""Estimation of the noise covariance, which includes spurs and continuous carriers."""

import numpy as np

from jamdetect.emitter_model.signatures import compute_band_powers
from jamdetect.errors import InputError
from jamdetect.linalg import get_diagonal

# Quantile that initializes the floor estimate. A band must be idle for this fraction of the frames.
INITIAL_FLOOR_QUANTILE = 0.03
# Standard deviations above the floor up to which a power counts as noise only.
MAX_NOISE_DEVIATIONS = 2.5
# Fraction of a channel's power below which its independent noise is lost in float32 rounding.
MIN_INDEPENDENT_NOISE_FRACTION = 1e-5
# Longest start-up transient, in frames and as a fraction of the training.
MAX_STARTUP_FRAMES, MAX_STARTUP_FRACTION = 256, 0.25
# Factor on the later floor, either way, within which the receiver has settled.
MAX_SETTLED_FLOOR_RATIO = 2.0


def count_startup_frames(powers: np.ndarray) -> int:
    """Return the number of leading frames whose floor differs from that of the later frames.

    `powers` is shaped (frames, bands), or (frames, uncorrelated directions). A gain that has not
    settled changes all columns, and traffic only some.
    """
    max_count = min(MAX_STARTUP_FRAMES, int(MAX_STARTUP_FRACTION * len(powers)))
    floors = np.quantile(powers[max_count:], 0.25, axis=0).clip(1e-30)
    levels = np.quantile(powers / floors, 0.25, axis=1, method="lower")
    floor = np.quantile(levels[max_count:], 0.25)
    is_settled = (levels < MAX_SETTLED_FLOOR_RATIO * floor) & (
        levels > floor / MAX_SETTLED_FLOOR_RATIO
    )
    count = int(np.argmax(is_settled[: max_count + 1]))
    # The first settled frame may still hold the end of the transient.
    return count + 1 if count else 0


def find_noise_only_mask(powers: np.ndarray, snapshot_count: float) -> np.ndarray:
    """Return a mask of the lowest cluster in each column of `powers` (frames, ...)."""
    max_ratio = 1 + MAX_NOISE_DEVIATIONS / np.sqrt(snapshot_count) + 0.02
    floor = np.sort(powers, axis=0)[int(INITIAL_FLOOR_QUANTILE * len(powers))]
    for _ in range(6):
        noise_only_mask = powers <= floor * max_ratio
        floor = np.sum(powers * noise_only_mask, axis=0, dtype=float) / noise_only_mask.sum(0)
    return noise_only_mask


def estimate_noise_covariance(frames: np.ndarray, snapshot_count: float) -> np.ndarray:
    """Return the mean of each band's noise-only `frames` (frames, bands, antennas, antennas)."""
    noise_only_mask = find_noise_only_mask(compute_band_powers(frames), 1.9 * snapshot_count)
    return np.einsum("fb,fbij->bij", noise_only_mask / noise_only_mask.sum(0), frames).astype(
        np.complex64
    )


def check_channel_independence(noise_covariance: np.ndarray) -> None:
    """Raise InputError if a channel has no independent noise, as with a duplicated input."""
    amplitudes = np.sqrt(get_diagonal(noise_covariance).real.astype(float)).clip(1e-150)
    eigenvalues, eigenvectors = np.linalg.eigh(
        noise_covariance / (amplitudes[:, :, None] * amplitudes[:, None, :])
    )
    if np.median(eigenvalues[:, 0]) < MIN_INDEPENDENT_NOISE_FRACTION:
        first, second = sorted(np.argsort(-np.abs(eigenvectors[:, :, 0]).mean(0))[:2])
        raise InputError(
            f"channels {first} and {second} are duplicates or contain no noise: "
            "pass each antenna's samples only once"
        )


def compute_normalizer(noise_covariance: np.ndarray) -> np.ndarray:
    """Return the factors (bands, antennas, antennas) that scale the noise power to 1.

    Only channels and bands are scaled. Per-band whitening would rotate a jammer's direction
    differently in each band, and its residuals would no longer add coherently across bands.
    """
    amplitudes = np.sqrt(np.median(get_diagonal(noise_covariance).real.astype(float), axis=0))
    equalized = noise_covariance / np.outer(amplitudes, amplitudes)
    power = compute_band_powers(equalized)
    floors = np.maximum(np.linalg.eigvalsh(equalized)[:, 0], 1e-3 * power).clip(1e-7 * power.max())
    return 1 / (floors[:, None, None] * np.outer(amplitudes, amplitudes))
