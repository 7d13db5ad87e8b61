"""Conversion between geographic degrees and the locator's plane, in meters east and north."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

METERS_PER_DEGREE = 111_195.0


@dataclass(frozen=True)
class LocalProjection:
    """An equirectangular projection around an origin, for areas of up to tens of kilometers.

    >>> LocalProjection(60, 180).convert_to_meters([60.001, -179.998]).round().tolist()
    [111.0, 111.0]
    """

    origin_lat: float
    origin_lon: float

    @classmethod
    def from_positions(cls, positions_deg: ArrayLike) -> "LocalProjection":
        """Return the projection around the median of latitudes and longitudes (positions, 2)."""
        ordered_deg = np.sort(positions_deg, axis=0)
        return cls(*ordered_deg[len(ordered_deg) // 2].tolist())

    def convert_to_meters(self, positions_deg: ArrayLike) -> np.ndarray:
        """Convert latitude and longitude (..., 2) to meters east and north (..., 2)."""
        offsets_deg = np.subtract(positions_deg, (self.origin_lat, self.origin_lon))
        return (_wrap_degrees(offsets_deg) * self._meters_per_degree)[..., ::-1]

    def convert_to_degrees(self, positions_m: ArrayLike) -> np.ndarray:
        """Convert meters east and north (..., 2) to latitude and longitude (..., 2)."""
        offsets_deg = np.flip(positions_m, axis=-1) / self._meters_per_degree
        return _wrap_degrees(np.add(offsets_deg, (self.origin_lat, self.origin_lon)))

    @property
    def _meters_per_degree(self) -> np.ndarray:
        return METERS_PER_DEGREE * np.array([1, math.cos(math.radians(self.origin_lat))])


def _wrap_degrees(angles_deg: np.ndarray) -> np.ndarray:
    return (angles_deg + 180) % 360 - 180
