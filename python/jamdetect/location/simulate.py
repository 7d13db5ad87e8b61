"""Simulated arrays around a jammer, and the locator's accuracy on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from jamdetect.events import Bearing
from jamdetect.location.bearings import BearingObservation
from jamdetect.location.grid import Values
from jamdetect.location.locator import locate_jammer
from jamdetect.location.powers import PATH_LOSS_DB, SHADOW_DB, PowerObservations


@dataclass(frozen=True)
class ArrayScene:
    """Arrays with random, exactly known headings at the vertices of a regular polygon.

    Attributes:
        array_count: The number of vertices.
        side_m: The distance between adjacent vertices.
        deviation_deg: The standard deviation of a bearing.
        is_linear: Whether each bearing has a front-back alias.
        outlier_offset_deg: The range of an added error of the first bearing, of either sign.
        range_m: The jammer's distance from the center. None is uniform inside the polygon.
        has_powers: Whether the locator also gets the JNRs, which follow its own path loss model.
    """

    array_count: int = 3
    side_m: float = 1000.0
    deviation_deg: float = 2.0
    is_linear: bool = False
    outlier_offset_deg: tuple[float, float] = (0.0, 0.0)
    range_m: float | None = None
    has_powers: bool = False

    def draw_trial(
        self, seed: int
    ) -> tuple[Values, list[BearingObservation], PowerObservations | None]:
        """Return the jammer's position (2,) in meters, and the observations."""
        rng, count = np.random.default_rng(seed), self.array_count
        radius_m = self.side_m / (2 * math.sin(math.pi / count))
        arrays_m = radius_m * _compute_directions(math.tau * np.arange(count) / count)
        if self.range_m is None:
            sector_m = np.roll(arrays_m, rng.integers(count), axis=0)[:2]
            jammer_m = rng.dirichlet(np.ones(3))[:2] @ sector_m
        else:
            jammer_m = self.range_m * _compute_directions(rng.uniform(0, math.tau))
        east_m, north_m = (jammer_m - arrays_m).T
        azimuths_deg = rng.normal(np.degrees(np.arctan2(east_m, north_m)), self.deviation_deg)
        azimuths_deg[0] += rng.choice([-1, 1]) * rng.uniform(*self.outlier_offset_deg)
        headings_deg = rng.uniform(0, 360, count)
        bearings = [
            BearingObservation(x_m, y_m, self._make_bearing(azimuth - heading), heading, 0.0)
            for (x_m, y_m), azimuth, heading in zip(
                arrays_m, azimuths_deg, headings_deg, strict=True
            )
        ]
        path_loss_db = PATH_LOSS_DB * np.log10(np.hypot(east_m, north_m) / radius_m)
        powers = PowerObservations.from_jnrs(arrays_m, rng.normal(20 - path_loss_db, SHADOW_DB))
        return jammer_m, bearings, powers if self.has_powers else None

    def measure_accuracy(self, seeds: Iterable[int]) -> tuple[float, float]:
        """Return the median error in meters, and the fraction of 95% regions with the jammer.

        A trial without a position has an infinite error, and counts as outside the region.
        """
        errors_m, hit_count = [], 0
        for jammer_m, bearings, powers in map(self.draw_trial, seeds):
            location = locate_jammer(bearings, powers)
            if location is None:
                errors_m.append(math.inf)
                continue
            errors_m.append(math.dist(jammer_m, (location.x_m, location.y_m)))
            hit_count += location.contains_position(*jammer_m)
        return float(np.median(errors_m)), hit_count / len(errors_m)

    def _make_bearing(self, bearing_deg: float) -> Bearing:
        candidates_deg = [bearing_deg % 360]
        if self.is_linear:
            candidates_deg.append((180 - bearing_deg) % 360)
            candidates_deg.sort(key=lambda deg: min(deg, 360 - deg))
        return Bearing(candidates_deg[0], 1.96 * self.deviation_deg, tuple(candidates_deg[1:]))


def _compute_directions(azimuths: Values | float) -> Values:
    return np.stack([np.sin(azimuths), np.cos(azimuths)], axis=-1)
