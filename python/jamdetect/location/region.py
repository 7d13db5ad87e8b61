"""A highest-density region of a posterior, as convex polygons."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, cKDTree

from jamdetect.location.grid import Grid, Values

# Nearest cells that are tested for adjacency: a cell has 12 neighbors of half its width.
_NEIGHBOR_COUNT = 12
# Cells are adjacent across a gap of less than this fraction of their summed widths.
_MAX_GAP_FRACTION = 0.6


@dataclass(frozen=True, eq=False)
class RegionPart:
    """A connected part of a region, which contains the jammer with `probability`.

    `mean_m` (2,) is the posterior mean within it, and `spread_m` the rms distance from that.
    `polygon_m` (vertices, 2) is convex and counterclockwise, and its first vertex is not repeated.
    """

    probability: float
    mean_m: Values
    spread_m: float
    polygon_m: Values

    def contains_position(self, x_m: float, y_m: float) -> bool:
        east_m, north_m = (self.polygon_m - (x_m, y_m)).T
        return bool(np.all(east_m * np.roll(north_m, -1) >= north_m * np.roll(east_m, -1)))


def find_region(grid: Grid, probabilities: Values, coverage: float) -> list[RegionPart]:
    """Return the parts of the smallest region with `coverage`, the most probable first."""
    order = np.argsort(-probabilities / grid.widths_m**2, kind="stable")
    indexes = order[: np.searchsorted(probabilities[order].cumsum(), coverage) + 1]
    labels = _label_connected_cells(grid.select_cells(indexes))
    groups = (indexes[labels == label] for label in np.unique(labels))
    parts = (_make_part(grid.select_cells(group), probabilities[group]) for group in groups)
    return sorted(parts, key=lambda part: -part.probability)


def _label_connected_cells(grid: Grid) -> np.ndarray:
    cell_count = len(grid.widths_m)
    ranks = range(1, min(_NEIGHBOR_COUNT + 1, cell_count) + 1)
    distances_m, neighbors = cKDTree(grid.centers_m).query(grid.centers_m, ranks, p=np.inf)
    summed_widths_m = grid.widths_m[:, None] + grid.widths_m[neighbors]
    rows, columns = np.nonzero(distances_m < (0.5 + _MAX_GAP_FRACTION) * summed_widths_m)
    edges = rows, neighbors[rows, columns]
    graph = coo_matrix((np.ones(len(rows)), edges), shape=(cell_count, cell_count))
    return connected_components(graph, directed=False)[1]


def _make_part(grid: Grid, probabilities: Values) -> RegionPart:
    mean_m = np.average(grid.centers_m, axis=0, weights=probabilities)
    variance_m2 = np.average(grid.compute_squared_distances(mean_m), weights=probabilities)
    corners_m = grid.compute_corners_m()
    polygon_m = corners_m[ConvexHull(corners_m - mean_m).vertices]
    return RegionPart(float(probabilities.sum()), mean_m, float(np.sqrt(variance_m2)), polygon_m)
