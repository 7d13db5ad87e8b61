import numpy as np
import pytest

from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.interference import InterferenceMeter
from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.steps import STEP_FRAMES

FRAME_INDICES = np.arange(512)
LINK_BINS = slice(40, 50)
NO_POWER = np.zeros(BIN_COUNT)


def make_cells(seed):
    """Return noise with a link that is 30 dB over it."""
    cells = np.random.default_rng(seed).gamma(8, 1 / 8, (len(FRAME_INDICES), BIN_COUNT))
    cells[FRAME_INDICES % 29 < 8, LINK_BINS] *= 1000
    return cells


MODEL = SiteModel.fit(make_cells(1), step_seconds=0.016)


def fill_meter(cells, on_mask):
    meter = InterferenceMeter()
    for start in range(0, len(cells), STEP_FRAMES):
        meter.add_step(cells[start : start + STEP_FRAMES], on_mask[start : start + STEP_FRAMES])
    return meter


def test_pulses_are_measured_without_traffic_or_rare_burst():
    cells, on_mask = make_cells(2), FRAME_INDICES % 16 < 4
    cells[on_mask] += 40
    cells[100:105, 90:95] += 5000
    meter = fill_meter(cells, on_mask)
    assert meter.measure_gating() == (0.25, 4)
    spectrum = meter.measure_mean_spectrum(MODEL, NO_POWER)
    np.testing.assert_allclose(spectrum[LINK_BINS], 10, rtol=0.1)
    assert spectrum.max() < 25


def test_hopper_has_its_dwell_time_and_no_power_outside_its_band():
    cells = make_cells(2)
    cells[FRAME_INDICES, 80 + FRAME_INDICES // 4 * 7 % 32] += 320
    meter = fill_meter(cells, np.ones(len(cells), bool))
    assert meter.measure_dwell_frames(MODEL) == pytest.approx(4, abs=0.1)
    spectrum = meter.measure_mean_spectrum(MODEL, NO_POWER)
    assert spectrum[80:112].mean() == pytest.approx(10, rel=0.1)
    assert spectrum[LINK_BINS].max() < 0.3
