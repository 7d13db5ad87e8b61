"""The posterior of a jammer's position, given bearings and powers.

`locate_jammer` searches the whole plane. `search_neighborhood` evaluates the same likelihood on
one small grid, which is fast enough for several candidates in each round of a crowd.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp, softmax

from jamdetect.location.bearings import BearingObservation, sum_bearing_log_likelihoods
from jamdetect.location.grid import Grid, Values
from jamdetect.location.powers import LEVELS_DB, PATH_LOSS_DB, PowerObservations
from jamdetect.location.region import RegionPart, find_region

# Probabilities of the reported region, and of the core whose mean is the position.
REGION_COVERAGE, CORE_COVERAGE = 0.95, 0.5
# Half-width of the plane's search, over the rms distance of the stations from their centroid.
MAX_RANGE_FACTOR = 32
# Cells per side of its first grid. Each level splits a quarter of its cells, so all cost the same.
PLANE_GRID_SIZE = 32
# Refinement ends when no cell of a level is more probable than this, or at the last level.
MAX_CELL_PROBABILITY, MAX_LEVEL_COUNT = 0.004, 20
# Positions that round to the same multiple of this are one site, and give no baseline.
SITE_SIZE_M = 1.0
# Sites needed for a position. Powers need one more, since the jammer's own power is unknown.
MIN_BEARING_SITE_COUNT, MIN_POWER_SITE_COUNT = 2, 3
# Cells per side of a neighborhood's grid, and its prior's standard deviation over its radius.
NEIGHBORHOOD_GRID_SIZE, PRIOR_RADIUS_FRACTION = 15, 0.5


@dataclass(frozen=True)
class PositionEstimate:
    """A jammer's position, east and north. `error_m` is the rms radius of the posterior."""

    x_m: float
    y_m: float
    error_m: float


@dataclass(frozen=True)
class Location(PositionEstimate):
    """The center of the posterior's most probable peak, its 95% `region`, and the error in that.

    `outlier_indexes` are those of the bearings that do not point at this position.
    """

    region: tuple[RegionPart, ...]
    outlier_indexes: tuple[int, ...]

    def contains_position(self, x_m: float, y_m: float) -> bool:
        """Return whether a position is in the 95% region."""
        return any(part.contains_position(x_m, y_m) for part in self.region)


@dataclass(frozen=True)
class Jammer:
    """A transmitter that causes a JNR of `level_db` at a distance of `radius_m`.

    `log_ratio` is its log-likelihood ratio to no jammer, which one sensor alone cannot raise.
    """

    position: PositionEstimate
    level_db: float
    radius_m: float
    log_ratio: float

    def predict_jnr_db(self, positions_m: Values) -> Values:
        """Return the expected JNR (sensors,) at `positions_m` (sensors, 2)."""
        distance_m = np.hypot(
            positions_m[:, 0] - self.position.x_m, positions_m[:, 1] - self.position.y_m
        )
        distance_m = np.hypot(distance_m, self.position.error_m / 2 + 1)
        return self.level_db - PATH_LOSS_DB * np.log10(distance_m / self.radius_m)


def locate_jammer(
    bearings: Sequence[BearingObservation] = (), powers: PowerObservations | None = None
) -> Location | None:
    """Return the position of the one jammer that the observations describe.

    Returns None without bearings that intersect from two sites, or powers from three sites.
    """
    array_positions_m = np.reshape([(each.x_m, each.y_m) for each in bearings], (-1, 2))
    sensor_positions_m = np.empty((0, 2)) if powers is None else powers.positions_m
    has_power_fix = _count_sites(sensor_positions_m) >= MIN_POWER_SITE_COUNT
    min_inlier_count = 0 if has_power_fix else MIN_BEARING_SITE_COUNT
    if _count_sites(array_positions_m) < min_inlier_count:
        return None
    positions_m = np.concatenate([array_positions_m, sensor_positions_m])
    radius_m = max(math.sqrt(positions_m.var(axis=0).sum()), SITE_SIZE_M)

    def compute_log_likelihoods(grid: Grid) -> Values:
        log_likelihoods = sum_bearing_log_likelihoods(bearings, grid, min_inlier_count)
        if powers is not None:
            log_likelihoods += logsumexp(powers.compute_log_ratios(grid, radius_m)[0], axis=1)
        return log_likelihoods

    posterior = _refine_posterior(positions_m.mean(axis=0), radius_m, compute_log_likelihoods)
    best = find_region(*posterior, CORE_COVERAGE)[0]
    cell = Grid(best.mean_m[None], np.array([SITE_SIZE_M]))
    outlier_indexes = [
        index for index, bearing in enumerate(bearings) if bearing.compute_log_odds(cell)[0] < 0
    ]
    if _count_sites(np.delete(array_positions_m, outlier_indexes, axis=0)) < min_inlier_count:
        return None
    region = find_region(*posterior, REGION_COVERAGE)
    variance_m2 = np.average(
        [part.spread_m**2 + math.dist(part.mean_m, best.mean_m) ** 2 for part in region],
        weights=[part.probability for part in region],
    )
    x_m, y_m = best.mean_m.tolist()
    return Location(x_m, y_m, math.sqrt(variance_m2), tuple(region), tuple(outlier_indexes))


def search_neighborhood(center_m: Values, radius_m: float, powers: PowerObservations) -> Jammer:
    """Test each position and level within `radius_m` of `center_m` (2,) against no jammer."""
    grid = Grid.from_square(center_m, radius_m, NEIGHBORHOOD_GRID_SIZE)
    log_ratios, capped_log_ratios = powers.compute_log_ratios(grid, radius_m)
    prior_variance_m2 = (PRIOR_RADIUS_FRACTION * radius_m) ** 2
    prior = np.exp(-0.5 * grid.compute_squared_distances(center_m) / prior_variance_m2)
    posterior = np.exp(log_ratios - log_ratios.max()) * prior[:, None]
    posterior /= posterior.sum()
    probabilities = posterior.sum(axis=1)
    mean_m = probabilities @ grid.centers_m
    variance_m2 = probabilities @ grid.compute_squared_distances(mean_m)
    error_m = math.sqrt(variance_m2 + (radius_m / NEIGHBORHOOD_GRID_SIZE) ** 2)
    max_log_ratio = capped_log_ratios.max()
    return Jammer(
        PositionEstimate(float(mean_m[0]), float(mean_m[1]), error_m),
        level_db=float(posterior.sum(axis=0) @ LEVELS_DB),
        radius_m=float(radius_m),
        log_ratio=float(max_log_ratio + np.log(np.exp(capped_log_ratios - max_log_ratio).mean())),
    )


def _refine_posterior(
    center_m: Values, radius_m: float, compute_log_likelihoods: Callable[[Grid], Values]
) -> tuple[Grid, Values]:
    """Return the leaves of a quadtree, and the probability (cells,) of each.

    A coarse cell underestimates a sharp peak, so only cells of one level compete to be split.
    """
    grid = Grid.from_square(center_m, MAX_RANGE_FACTOR * radius_m, PLANE_GRID_SIZE)
    leaves: list[Grid] = []
    leaf_log_masses: Values = np.empty(0)
    for level_index in range(MAX_LEVEL_COUNT):
        # The prior is flat among the stations, and uniform in the logarithm of the range beyond.
        log_masses = np.log(
            grid.widths_m**2 / (radius_m**2 + grid.compute_squared_distances(center_m))
        )
        log_masses += compute_log_likelihoods(grid)
        probabilities = softmax(np.concatenate([leaf_log_masses, log_masses]))
        is_resolved = probabilities[len(leaf_log_masses) :].max() < MAX_CELL_PROBABILITY
        if is_resolved or level_index == MAX_LEVEL_COUNT - 1:
            break
        split_indexes, leaf_indexes = np.split(np.argsort(-log_masses), [len(log_masses) // 4])
        leaves.append(grid.select_cells(leaf_indexes))
        leaf_log_masses = np.concatenate([leaf_log_masses, log_masses[leaf_indexes]])
        grid = grid.select_cells(split_indexes).split_cells()
    return Grid.concatenate([*leaves, grid]), probabilities


def _count_sites(positions_m: Values) -> int:
    return len(np.unique(np.round(positions_m / SITE_SIZE_M), axis=0))
