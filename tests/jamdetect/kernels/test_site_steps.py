import numpy as np
import pytest

from jamdetect.kernels import site_steps as kernel
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.steps import STEP_FRAMES, StepHistory

LEVEL = 2.0
BUSY_LIMIT, PEAK_LIMIT, MAX_BUSY_AGE, MAX_STEADY_AGE, KNOWN_LIMIT = 1.8, 6, 2, 3, 100
FLOOR = np.linspace(1, 3, BIN_COUNT)
FLOOR_GROUPS = np.arange(1, kernel.GROUP_COUNT - 1)
GUARD_FRAMES = 3


def make_limits():
    limits = np.empty((kernel.LIMIT_ROW_COUNT, BIN_COUNT), np.float32)
    limits[kernel.INVERSE_FLOOR] = 1 / FLOOR
    limits[kernel.BUSY_LIMIT], limits[kernel.PEAK_LIMIT] = BUSY_LIMIT, PEAK_LIMIT
    limits[kernel.MAX_BUSY_AGE], limits[kernel.MAX_STEADY_AGE] = MAX_BUSY_AGE, MAX_STEADY_AGE
    limits[kernel.KNOWN_LIMIT] = KNOWN_LIMIT
    return limits


def make_spectra(cells):
    return (cells * FLOOR * LEVEL).astype(np.float32)


def summarize_cells(cells):
    """Return the last step of `cells` (frames, bins), and the kernel's counts for each step."""
    history = StepHistory(BIN_COUNT)
    steps = make_spectra(cells).reshape(-1, STEP_FRAMES, BIN_COUNT)
    counts = [history.append_step(step, LEVEL, make_limits(), FLOOR_GROUPS) for step in steps]
    return history.get_step(), counts


def find_traffic(cells, carrier_bins=()):
    masks = np.empty((len(cells) - GUARD_FRAMES, BIN_COUNT + 1), bool)
    carrier_mask = np.isin(np.arange(BIN_COUNT), carrier_bins)
    arguments = make_spectra(cells), LEVEL, make_limits(), FLOOR_GROUPS, carrier_mask
    kernel.find_traffic(*arguments, 2.0, 1.5, 3, masks)
    return masks


def test_step_statistics_match_numpy():
    rng = np.random.default_rng(1)
    cells = rng.gamma(8, 1 / 8, (2 * STEP_FRAMES, BIN_COUNT))
    cells[:, 40:50] += 30 * (rng.random((len(cells), 10)) < 0.1)
    cells[20] *= 4
    step, _ = summarize_cells(cells)

    group_means = cells.reshape(len(cells), kernel.GROUP_COUNT, -1).mean(2)[:, FLOOR_GROUPS]
    floors = np.sort(group_means)[:, 2]
    is_active = cells > kernel.ACTIVE_RATIO * np.maximum(floors, 1)[:, None]
    is_onset = (is_active[1:] & ~is_active[:-1])[-STEP_FRAMES:]
    cells, floors, is_active = (each[STEP_FRAMES:] for each in (cells, floors, is_active))
    expected_bins = {
        kernel.MEAN: cells.mean(0),
        kernel.MINIMUM: cells.reshape(-1, kernel.QUARTER_FRAMES, BIN_COUNT).mean(1).min(0),
        kernel.ACTIVE_COUNT: is_active.sum(0),
        kernel.ACTIVE_SUM: (cells * is_active).sum(0),
        kernel.ONSET_COUNT: is_onset.sum(0),
    }
    has_peak = cells.max(1) > PEAK_LIMIT
    expected_frames = {
        kernel.FLOOR: floors,
        kernel.SORTED_FLOOR: np.sort(floors),
        kernel.PEAK_BIN: np.where(has_peak, cells.argmax(1), -1),
        kernel.PEAK_LEVEL: has_peak * cells.max(1),
    }
    np.testing.assert_allclose(step.cells, cells, rtol=1e-5)
    for rows, expected_rows in ((step.bins, expected_bins), (step.frames, expected_frames)):
        for index, expected in expected_rows.items():
            np.testing.assert_allclose(rows[index], expected, rtol=1e-5, err_msg=f"row {index}")


@pytest.mark.parametrize(
    ("powers", "expected_counts"),
    [
        pytest.param([1], [(0, 0)] * 4, id="noise"),
        pytest.param([20], [(0, 0), (1, 0), (1, 1), (1, 1)], id="steady"),
        pytest.param([2 * KNOWN_LIMIT], [(0, 0), (1, 1), (1, 1), (1, 1)], id="steady and strong"),
        pytest.param([20] + [1] * 7, [(0, 0), (0, 0), (0, 1), (0, 1)], id="busy"),
    ],
)
def test_steady_and_overdue_bins_are_counted(powers, expected_counts):
    cells = np.ones((4 * STEP_FRAMES, BIN_COUNT))
    cells[:, 70] = np.resize(powers, len(cells))
    assert summarize_cells(cells)[1] == expected_counts


def test_floor_that_strong_peak_explains_is_discarded():
    cells = np.full((STEP_FRAMES, BIN_COUNT), 3.0)
    cells[0, 70] = 10 * BIN_COUNT / kernel.MAX_SPLATTER
    own_floors = summarize_cells(cells)[0].frames[kernel.OWN_FLOOR]
    np.testing.assert_allclose(own_floors, [0] + [3] * (STEP_FRAMES - 1), rtol=1e-5)


def test_traffic_mask_covers_burst_guard_frames_and_carriers():
    cells = np.ones((GUARD_FRAMES + 12, BIN_COUNT))
    cells[GUARD_FRAMES - 1, 10] = cells[GUARD_FRAMES + 5, 70] = 20
    expected = np.zeros((12, BIN_COUNT + 1), bool)
    expected[:GUARD_FRAMES, 10] = expected[5 : 6 + GUARD_FRAMES, 70] = expected[:, 90] = True
    np.testing.assert_array_equal(find_traffic(cells, carrier_bins=[90]), expected)


def test_wide_signal_is_traffic_only_while_brief():
    cells = np.ones((GUARD_FRAMES + 6, BIN_COUNT))
    cells[GUARD_FRAMES + 1 :] = 5
    masks = find_traffic(cells)
    assert masks[:, -1].tolist() == [False, True, True, False, False, False]
    assert not masks[:, :-1].any()
