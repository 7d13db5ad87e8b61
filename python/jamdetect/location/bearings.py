"""The likelihood of a jammer's position, given a bearing that may be an alias or an outlier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import i0e, logit

from jamdetect.errors import InputError
from jamdetect.events import Bearing
from jamdetect.location.grid import Grid, Values

# Prior probability that a bearing is unrelated to the jammer's direction, as from a reflection.
OUTLIER_PROBABILITY = 0.05
# Half-width of the 95% interval of a heading that was set with a hand compass.
COMPASS_ERROR_DEG = 3.0
# Events round a bearing to this step.
RESOLUTION_DEG = 0.1
_DEVIATIONS_PER_ERROR = 1.96


@dataclass(frozen=True)
class BearingObservation:
    """A `bearing` from an array at (`x_m`, `y_m`), east and north.

    The array's front points `heading_deg` clockwise from true north. `heading_error_deg` is half
    of that heading's 95% interval.
    """

    x_m: float
    y_m: float
    bearing: Bearing
    heading_deg: float = 0.0
    heading_error_deg: float = COMPASS_ERROR_DEG

    def __post_init__(self) -> None:
        if not np.isfinite([self.x_m, self.y_m, self.error_deg, *self.azimuths_deg]).all():
            raise InputError(f"a position, bearing or heading is not finite in {self}")

    @property
    def azimuths_deg(self) -> list[float]:
        """The bearing and its aliases, clockwise from true north."""
        bearings_deg = self.bearing.deg, *self.bearing.aliases_deg
        return [(self.heading_deg + bearing_deg) % 360 for bearing_deg in bearings_deg]

    @property
    def error_deg(self) -> float:
        """Half of an azimuth's 95% interval."""
        return math.hypot(self.bearing.error_deg, self.heading_error_deg, RESOLUTION_DEG)

    def compute_log_odds(self, grid: Grid) -> Values:
        """Return the log odds (cells,) that this points at a jammer in each cell, not at random.

        The error is a von Mises mixture with one component per alias. The angle that a cell
        subtends adds to its variance, so that a narrow beam cannot pass between coarse cells.
        """
        east_m, north_m = (grid.centers_m - (self.x_m, self.y_m)).T
        cell_variance_m2 = grid.widths_m**2 / 12
        squared_range_m2 = np.maximum(east_m**2 + north_m**2, cell_variance_m2 / 100)
        deviation = math.radians(self.error_deg) / _DEVIATIONS_PER_ERROR
        concentration = 1 / (deviation**2 + cell_variance_m2 / squared_range_m2)
        residuals = np.arctan2(east_m, north_m) - np.radians(self.azimuths_deg)[:, None]
        log_ratios = np.logaddexp.reduce(concentration * (np.cos(residuals) - 1))
        log_ratios -= np.log(len(residuals) * i0e(concentration))
        return log_ratios - logit(OUTLIER_PROBABILITY)


def sum_bearing_log_likelihoods(
    bearings: Sequence[BearingObservation], grid: Grid, min_inlier_count: int
) -> Values:
    """Return the log likelihood (cells,), up to a constant.

    It sums over every subset of at least `min_inlier_count` bearings as the correct ones.
    """
    # Row k sums the subsets of k bearings, and the last row also the larger ones.
    log_sums = np.full((min_inlier_count + 1, len(grid.widths_m)), -np.inf)
    log_sums[0] = 0
    for bearing in bearings:
        extended = log_sums + bearing.compute_log_odds(grid)
        log_sums[1:] = np.logaddexp(log_sums[1:], extended[:-1])
        log_sums[-1] = np.logaddexp(log_sums[-1], extended[-1])
    return log_sums[-1]
