"""Time-varying multipath: Rician fading with Doppler spread, and log-normal shadowing."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.simulate.kernels import compute_phasors, derive_key, draw_uniform
from jamdetect.simulate.waveforms import generate_real_noise

SCATTERED_PATH_COUNT = 16
# The gains are evaluated at knots, and interpolated linearly in between.
KNOTS_PER_DOPPLER_CYCLE = 64
MIN_KNOT_SPACING_SAMPLES, MAX_KNOT_SPACING_SAMPLES = 4, 1024
# Knots are computed and cached in pages, so that short bursts share the cost.
PAGE_KNOT_COUNT = 256
# Range of a walk's duration, as a fraction of `Fading.walk_interval_seconds`.
MIN_WALK_FRACTION, MAX_WALK_FRACTION = 0.15, 0.4


@dataclass(frozen=True)
class Fading:
    """Fading of a transmitter's direct path and its echo, independently and at each antenna.

    Attributes:
        k_factor_db: Power of the static component relative to the scattered one. -inf is Rayleigh
            fading.
        doppler_hz: Maximum Doppler shift of the scattered paths.
        shadowing_db: Standard deviation of a slow gain that is common to all antennas.
        shadowing_seconds: Correlation time of the shadowing.
        walk_interval_seconds: If given, the scatterers move only during one walk in each interval,
            which takes 15% to 40% of it. `doppler_hz` is then the mean over the walks.
        walk_seed: Seeds the times of the walks. Channels with equal values change together.
    """

    k_factor_db: float = 10.0
    doppler_hz: float = 1.0
    shadowing_db: float = 0.0
    shadowing_seconds: float = 5.0
    walk_interval_seconds: float | None = None
    walk_seed: int = 0

    def __post_init__(self) -> None:
        if not self.k_factor_db <= 100:
            raise InputError(f"k_factor_db must be in [-inf, 100], got {self.k_factor_db:g}")
        if not 0 <= self.doppler_hz < math.inf:
            raise InputError(f"doppler_hz must be in [0, inf), got {self.doppler_hz:g}")
        if not 0 <= self.shadowing_db <= 30:
            raise InputError(f"shadowing_db must be in [0, 30], got {self.shadowing_db:g}")
        for name in ("shadowing_seconds", "walk_interval_seconds"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{name} must be in (0, inf), got {value:g}")


class FadingProcess:
    """A sum of plane waves with random bearings and Doppler shifts, for each tap of a channel."""

    def __init__(
        self,
        fading: Fading,
        tap_amplitudes: np.ndarray,
        geometry: Geometry,
        frequency_hz: float,
        rate_hz: float,
        key: int,
    ) -> None:
        self._fading, self._rate_hz, self._key = fading, rate_hz, key
        knot_rate_hz = max(
            KNOTS_PER_DOPPLER_CYCLE * fading.doppler_hz, rate_hz / MAX_KNOT_SPACING_SAMPLES
        )
        self.knot_spacing = max(int(rate_hz / knot_rate_hz), MIN_KNOT_SPACING_SAMPLES)
        scattered_fraction = 1 / (1 + 10 ** (fading.k_factor_db / 10))
        self._static_amplitude = math.sqrt(1 - scattered_fraction)
        rng = np.random.default_rng(key)
        bearings_deg, doppler_angles_deg, phases_deg = rng.uniform(
            0, 360, (3, len(tap_amplitudes), 1, SCATTERED_PATH_COUNT)
        )
        self._doppler_factors = np.cos(np.radians(doppler_angles_deg))
        self._phase_cycles = phases_deg / 360
        path_amplitudes = tap_amplitudes * math.sqrt(scattered_fraction / SCATTERED_PATH_COUNT)
        steering_vectors = geometry.compute_steering_vectors(bearings_deg[:, 0], frequency_hz)
        self._path_responses = path_amplitudes[:, np.newaxis, np.newaxis] * steering_vectors
        self._get_page = lru_cache(maxsize=2)(self._compute_page)

    def compute_gains(
        self, static_responses: np.ndarray, first_knot_index: int, knot_count: int
    ) -> np.ndarray:
        """Return the gains (taps, knots, antennas), given those without fading (taps, antennas)."""
        first_page_index, offset = divmod(first_knot_index, PAGE_KNOT_COUNT)
        scattered_gains, static_gains = self._get_page(first_page_index)
        if (page_count := math.ceil((offset + knot_count) / PAGE_KNOT_COUNT)) > 1:
            pages = map(self._get_page, range(first_page_index, first_page_index + page_count))
            scattered_gains, static_gains = map(np.hstack, zip(*pages, strict=True))
        knots = slice(offset, offset + knot_count)
        return scattered_gains[:, knots] + static_gains[:, knots] * static_responses[:, np.newaxis]

    def _compute_page(self, page_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the scattered gains (taps, knots, antennas), and the static ones (1, knots, 1)."""
        fading, knot_seconds = self._fading, self.knot_spacing / self._rate_hz
        first_knot_index = page_index * PAGE_KNOT_COUNT
        seconds = (first_knot_index + np.arange(PAGE_KNOT_COUNT)) * knot_seconds
        displacements = self._compute_displacements(seconds)[:, np.newaxis]
        phase_cycles = self._phase_cycles + self._doppler_factors * displacements
        phasors = compute_phasors(phase_cycles.ravel()).reshape(phase_cycles.shape)
        shadowing_db = fading.shadowing_db * generate_real_noise(
            knot_seconds / fading.shadowing_seconds, self._key, first_knot_index, PAGE_KNOT_COUNT
        )
        shadowing = 10 ** (shadowing_db.reshape(1, -1, 1) / 20)
        return shadowing * (phasors @ self._path_responses), shadowing * self._static_amplitude

    def _compute_displacements(self, seconds: np.ndarray) -> np.ndarray:
        """Return the position of the scatterers in wavelengths, at each of the sorted `seconds`."""
        fading, interval_seconds = self._fading, self._fading.walk_interval_seconds
        if interval_seconds is None:
            return fading.doppler_hz * seconds
        # Each walk ends on the opposite side of the origin, so a seek needs no earlier walk.
        intervals = seconds / interval_seconds
        first_index = math.floor(intervals[0])
        indices = np.arange(first_index, math.floor(intervals[-1]) + 2)
        key = derive_key(fading.walk_seed, "walks")
        delays, durations, distances = (
            draw_uniform(key, 3 * first_index, 3 * indices.size).reshape(-1, 3).T
        )
        starts = indices + delays * (1 - MAX_WALK_FRACTION)
        stops = starts + MIN_WALK_FRACTION + durations * (MAX_WALK_FRACTION - MIN_WALK_FRACTION)
        mean_walk_seconds = interval_seconds * (MIN_WALK_FRACTION + MAX_WALK_FRACTION) / 2
        positions = (-1.0) ** indices * (0.25 + distances / 2) * fading.doppler_hz
        return mean_walk_seconds * np.interp(
            intervals,
            np.column_stack([starts, stops]).ravel()[:-1],
            np.repeat(positions, 2)[1:],
        )
