"""A survey's frequency axis, cut into tiles that each have the bins of one site model."""

from collections.abc import Sequence

import numpy as np

from jamdetect.kernels.spectra import BIN_COUNT

# Each tile takes about 1 MB. Adjacent bins of a larger survey are averaged.
MAX_TILE_COUNT = 128
# Narrower bins are averaged too, so that one voice channel cannot fill a tile.
MIN_BIN_WIDTH_HZ = 2e3


class Tiling:
    """Pools the bins of a survey, and spreads the pooled ones evenly over the tiles.

    A tile that gets fewer than BIN_COUNT of them repeats some.

    Attributes:
        edges_hz: (pooled bins, 2) the absolute edges.
        bin_indices: (tiles, BIN_COUNT) the pooled bin behind each bin of each tile.
    """

    def __init__(self, survey_edges_hz: np.ndarray) -> None:
        count = len(survey_edges_hz)
        width_hz = float(np.median(np.diff(survey_edges_hz)))
        pool_size = max(
            -(-count // (MAX_TILE_COUNT * BIN_COUNT)),
            min(int(MIN_BIN_WIDTH_HZ / width_hz), count // BIN_COUNT),
        )
        # No pool spans the space between two separate ranges.
        is_separate = survey_edges_hz[1:, 0] - survey_edges_hz[:-1, 1] > pool_size * width_hz
        range_starts = np.flatnonzero(is_separate) + 1
        self._pool_starts = np.union1d(np.arange(0, count, pool_size), range_starts)
        pool_stops = np.append(self._pool_starts[1:], count)
        self.edges_hz = np.column_stack(
            [survey_edges_hz[self._pool_starts, 0], survey_edges_hz[pool_stops - 1, 1]]
        )
        self.bin_width_hz = pool_size * width_hz
        pooled_count = len(self.edges_hz)
        slot_count = -(-pooled_count // BIN_COUNT) * BIN_COUNT
        indices = np.arange(slot_count) * pooled_count // slot_count
        self.bin_indices = indices.reshape(-1, BIN_COUNT)

    @property
    def tile_width_hz(self) -> float:
        return self.bin_width_hz * len(self.edges_hz) / len(self.bin_indices)

    def pool_bins(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of `values` (survey bins,) over each pooled bin."""
        return np.add.reduceat(values, self._pool_starts)

    def find_bins(self, ranges_hz: Sequence[tuple[float, float]]) -> np.ndarray:
        """Return the mask (tiles, BIN_COUNT) of the bins that overlap any of the ranges."""
        low_edges_hz, high_edges_hz = self.edges_hz.T
        mask = np.zeros(len(self.edges_hz), bool)
        for low_hz, high_hz in ranges_hz:
            mask |= (low_edges_hz < high_hz) & (high_edges_hz > low_hz)
        return mask[self.bin_indices]
