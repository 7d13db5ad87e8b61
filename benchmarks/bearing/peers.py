"""References for the bearing error: MUSIC from pyargus, and the Cramér–Rao bound."""

import warnings
from statistics import NormalDist

import numpy as np
from pyargus.directionEstimation import DOA_MUSIC

from jamdetect.geometry import Geometry

GRID_STEP_DEG = 0.5


def find_music_peaks_deg(
    samples: np.ndarray,
    geometry: Geometry,
    frequency_hz: float,
    max_bearing_deg: float,
    source_count: int,
) -> np.ndarray:
    """Return up to `source_count` peak bearings within ±`max_bearing_deg`, highest first."""
    grid_deg = np.arange(
        -max_bearing_deg - GRID_STEP_DEG, max_bearing_deg + 1.5 * GRID_STEP_DEG, GRID_STEP_DEG
    )
    with warnings.catch_warnings():
        # pyargus still uses numpy.matrix.
        warnings.simplefilter("ignore")
        spectrum = DOA_MUSIC(
            np.cov(samples),
            geometry.compute_steering_vectors(grid_deg, frequency_hz).T,
            source_count,
        )
    # The inverse spectrum is parabolic near each peak, which allows off-grid interpolation.
    left, center, right = np.lib.stride_tricks.sliding_window_view(1 / spectrum.real, 3).T
    peak_indices = np.flatnonzero((center < left) & (center <= right))
    peak_indices = peak_indices[np.argsort(center[peak_indices])[:source_count]]
    return (
        grid_deg[peak_indices + 1]
        + GRID_STEP_DEG * ((left - right) / (2 * (left + right - 2 * center)))[peak_indices]
    )


def compute_cramer_rao_bound_deg(
    geometry: Geometry, frequency_hz: float, bearing_deg: float, jnr_db: float, sample_count: int
) -> float:
    """Return the median error at the bound, for one Gaussian source alone in white noise."""
    delta_deg, jnr = 1e-3, 10 ** (jnr_db / 10)
    steering, shifted_steering = geometry.compute_steering_vectors(
        [bearing_deg, bearing_deg + delta_deg], frequency_hz
    )
    phase_slopes = np.angle(shifted_steering / steering) / delta_deg
    array_jnr = len(phase_slopes) * jnr
    fisher_information = 2 * sample_count * array_jnr * phase_slopes.var() / (1 + 1 / array_jnr)
    return NormalDist().inv_cdf(0.75) / np.sqrt(fisher_information)
