"""Maximum-likelihood fit of one or two plane waves to a covariance, with bearing errors."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from jamdetect.events import Bearing
from jamdetect.geometry import SPEED_OF_LIGHT_M_PER_S, Geometry

# Density of the bearing grid, and bounds on its size.
GRID_POINTS_PER_BEAMWIDTH = 16
MIN_GRID_SIZE, MAX_GRID_SIZE = 720, 14_400
# Maximum squared correlation of two steering vectors. Above it, the pair fits errors with large
# opposite amplitudes.
MAX_PAIR_SIMILARITY = 0.85
PAIR_ITERATION_COUNT = 8
# Phase error per channel that remains after calibration: coupling, cables, antenna position errors.
PHASE_ERROR_RAD = np.radians(1.5)
# Standard deviations in the reported error. The deviation is itself estimated from few values.
ERROR_DEVIATION_COUNT = 2.5
# Steering vector distance, beyond that due to the residual, below which a bearing is an alias.
MAX_ALIAS_DISTANCE = 0.01


@dataclass(frozen=True)
class PlaneWaveFit:
    """Fitted plane waves, in order of decreasing power.

    Attributes:
        bearings_deg: (waves,) the direction of each.
        steering: (antennas, waves) unit phasors.
        powers: (waves,) per antenna.
        residual_power: The unexplained power per antenna in the signal subspace.
    """

    bearings_deg: np.ndarray
    steering: np.ndarray
    powers: np.ndarray
    residual_power: float

    @property
    def residual_fraction(self) -> float:
        """The unexplained fraction of the power."""
        return self.residual_power / (self.residual_power + float(self.powers.sum()))


class ArrayManifold:
    """The steering vectors of an array at one frequency, on a grid of bearings."""

    def __init__(self, geometry: Geometry, frequency_hz: float) -> None:
        self._geometry, self._frequency_hz = geometry, frequency_hz
        aperture_m_hz = np.hypot(*np.ptp(geometry.positions_m, axis=0)) * frequency_hz
        beamwidth_count = 2 * np.pi * aperture_m_hz / SPEED_OF_LIGHT_M_PER_S
        grid_size = int(
            np.clip(GRID_POINTS_PER_BEAMWIDTH * beamwidth_count, MIN_GRID_SIZE, MAX_GRID_SIZE)
        )
        self._step_deg = 360 / grid_size
        self._grid = geometry.compute_steering_vectors(
            np.arange(grid_size) * self._step_deg, frequency_hz
        )

    def fit_plane_waves(self, covariance: np.ndarray, wave_count: int) -> PlaneWaveFit:
        """Return the maximum-likelihood fit of one or two waves to a spatial `covariance`."""
        bearings_deg = [self._find_best_bearing(covariance, None)]
        for _ in range(2 * PAIR_ITERATION_COUNT - 1 if wave_count == 2 else 0):
            bearings_deg = [bearings_deg[-1], self._find_best_bearing(covariance, bearings_deg[-1])]
        steering = self._geometry.compute_steering_vectors(bearings_deg, self._frequency_hz).T
        pseudoinverse = np.linalg.pinv(steering)
        powers = np.einsum("ki,ij,kj->k", pseudoinverse, covariance, pseudoinverse.conj()).real
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        signal_subspace = eigenvectors[:, -wave_count:] * np.sqrt(eigenvalues[-wave_count:].clip(0))
        residual_power = float(
            np.sum(np.abs(signal_subspace - steering @ pseudoinverse @ signal_subspace) ** 2)
        ) / len(signal_subspace)
        order = np.argsort(-powers)
        return PlaneWaveFit(
            np.array(bearings_deg)[order], steering[:, order], powers[order], residual_power
        )

    def estimate_bearing(self, fit: PlaneWaveFit, index: int, variance: float) -> Bearing:
        """Return the bearing of wave `index`. `variance` is the phase noise in rad²."""
        antenna_count, wave_count = fit.steering.shape
        steering, bearing_deg = fit.steering[:, index], float(fit.bearings_deg[index])
        # The distortion that caused the residual has an equal, unobservable component along the
        # manifold.
        relative_residual = fit.residual_power / fit.powers[index]
        variance += (
            relative_residual / max(2 * antenna_count - 4 * wave_count, 1)
            + PHASE_ERROR_RAD**2 / antenna_count
        )
        if wave_count == 2:
            variance /= 1 - abs(np.vdot(*fit.steering.T) / antenna_count) ** 2
        similarity = np.abs(self._grid @ steering.conj()) ** 2 / antenna_count**2
        peaks = np.flatnonzero(
            (similarity > np.roll(similarity, 1)) & (similarity >= np.roll(similarity, -1))
        )
        peaks = peaks[
            similarity[peaks]
            > 1
            - MAX_ALIAS_DISTANCE
            - max(2 * relative_residual, ERROR_DEVIATION_COUNT**2 * variance)
        ]
        peaks_deg = [self._interpolate_peak(similarity, peak) for peak in peaks]
        candidates_deg = [
            bearing_deg,
            *(
                peak_deg
                for peak_deg in peaks_deg
                if _compute_separation_deg(peak_deg, bearing_deg) > self._step_deg
            ),
        ]
        # Among equivalent bearings, the one nearest the front is reported.
        equivalent_deg = [
            candidate_deg
            for candidate_deg in candidates_deg
            if self._compute_steering_distance(candidate_deg, steering) < 1e-4
        ]
        bearing_deg = min(
            equivalent_deg, key=lambda candidate_deg: _compute_separation_deg(candidate_deg, 0)
        )
        error_deg = self._compute_error_deg(bearing_deg, ERROR_DEVIATION_COUNT**2 * variance)
        aliases = sorted(
            _round_bearing(candidate_deg)
            for candidate_deg in candidates_deg
            if _compute_separation_deg(candidate_deg, bearing_deg) > error_deg
        )
        return Bearing(_round_bearing(bearing_deg), error_deg, tuple(aliases))

    def _find_best_bearing(self, covariance: np.ndarray, excluded_deg: float | None) -> float:
        grid, antenna_count = self._grid, len(covariance)
        if excluded_deg is not None:
            other = self._geometry.compute_steering_vectors(excluded_deg, self._frequency_hz)
            grid = grid - np.outer(grid @ other.conj() / antenna_count, other)
        squared_norms = np.sum(np.abs(grid) ** 2, axis=1).clip(
            (1 - MAX_PAIR_SIMILARITY) * antenna_count
        )
        spatial_spectrum = np.sum(grid.conj() * (grid @ covariance.T), axis=1).real / squared_norms
        return self._interpolate_peak(spatial_spectrum, int(spatial_spectrum.argmax()))

    def _interpolate_peak(self, curve: np.ndarray, peak: int) -> float:
        before, center, after = curve[peak - 1], curve[peak], curve[(peak + 1) % len(curve)]
        curvature = 2 * center - before - after
        return (
            float(peak + ((after - before) / (2 * curvature) if curvature > 0 else 0))
            * self._step_deg
        )

    def _compute_steering_distance(
        self, bearing_deg: float | np.ndarray, steering: np.ndarray
    ) -> np.ndarray:
        trial_steering = self._geometry.compute_steering_vectors(bearing_deg, self._frequency_hz)
        return 1 - np.abs(trial_steering @ steering.conj() / len(steering)) ** 2

    def _compute_error_deg(self, bearing_deg: float, max_distance: float) -> float:
        """Return the bearing offset at which the steering vector distance exceeds `max_distance`.

        A linearization would fail, because the derivative is zero at a linear array's endfire.
        """
        offsets_deg = np.geomspace(0.1, 180, 150)
        steering = self._geometry.compute_steering_vectors(bearing_deg, self._frequency_hz)
        exceeded_mask = (
            self._compute_steering_distance(bearing_deg + np.outer([-1, 1], offsets_deg), steering)
            > max_distance
        )
        exceeded_mask[:, -1] = True
        return round(float(offsets_deg[exceeded_mask.argmax(1).max()]), 1)


get_manifold = lru_cache(maxsize=16)(ArrayManifold)


def _compute_separation_deg(first_deg: float, second_deg: float) -> float:
    return abs((first_deg - second_deg + 180) % 360 - 180)


def _round_bearing(bearing_deg: float) -> float:
    return round(bearing_deg % 360, 1) % 360
