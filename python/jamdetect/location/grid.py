"""Square cells of the plane, on which a posterior is evaluated."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

_CORNER_OFFSETS = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


@dataclass(frozen=True)
class Grid:
    """Cells with `centers_m` (cells, 2), east and north, and `widths_m` (cells,)."""

    centers_m: Values
    widths_m: Values

    @classmethod
    def from_square(cls, center_m: Values, radius_m: float, size: int) -> "Grid":
        """Return `size` × `size` cells, whose outermost centers are `radius_m` from `center_m`."""
        axis_m, width_m = np.linspace(-radius_m, radius_m, size, retstep=True)
        offsets_m = np.stack([np.tile(axis_m, size), np.repeat(axis_m, size)], axis=-1)
        return cls(center_m + offsets_m, np.full(size**2, width_m))

    @classmethod
    def concatenate(cls, grids: list["Grid"]) -> "Grid":
        return cls(
            np.concatenate([grid.centers_m for grid in grids]),
            np.concatenate([grid.widths_m for grid in grids]),
        )

    def select_cells(self, indexes: np.ndarray) -> "Grid":
        return Grid(self.centers_m[indexes], self.widths_m[indexes])

    def split_cells(self) -> "Grid":
        """Return the four quadrants of each cell."""
        half_widths_m = self.widths_m / 2
        centers_m = Grid(self.centers_m, half_widths_m).compute_corners_m()
        return Grid(centers_m, np.repeat(half_widths_m, len(_CORNER_OFFSETS)))

    def compute_corners_m(self) -> Values:
        """Return (4 × cells, 2)."""
        offsets_m = self.widths_m[:, None, None] * _CORNER_OFFSETS
        return (self.centers_m[:, None] + offsets_m).reshape(-1, 2)

    def compute_squared_distances(self, position_m: Values) -> Values:
        """Return the squared distance (cells,) of each center from `position_m` (2,), in m²."""
        return ((self.centers_m - position_m) ** 2).sum(axis=1)
