import numpy as np
import pytest

from jamdetect.site_model.tiling import MAX_TILE_COUNT, Tiling


@pytest.mark.parametrize(
    ("bin_count", "width_hz", "expected_tile_count"),
    [(5, 1e6, 1), (129, 1e4, 2), (2560, 100, 1), (1_700_000, 1e3, MAX_TILE_COUNT)],
)
def test_tiles_cover_every_bin_in_order(bin_count, width_hz, expected_tile_count):
    edges_hz = (np.arange(bin_count)[:, None] + [0, 1]) * width_hz
    tiling = Tiling(edges_hz)
    assert tiling.bin_indices.shape == (expected_tile_count, 128)
    assert set(np.diff(tiling.bin_indices.ravel())) <= {0, 1}
    assert tiling.edges_hz[tiling.bin_indices[-1, -1], 1] == edges_hz[-1, 1]
    pooled_widths_hz = tiling.pool_bins(np.full(bin_count, width_hz))
    np.testing.assert_allclose(pooled_widths_hz, np.diff(tiling.edges_hz)[:, 0])
