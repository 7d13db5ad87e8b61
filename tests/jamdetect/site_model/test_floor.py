import numpy as np
import pytest

from jamdetect.kernels.site_steps import GROUP_COUNT
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.floor import (
    estimate_floor,
    estimate_noise_power,
    find_floor_groups,
    find_live_bins,
)

FRAME_COUNT = 1000
FLOOR = 1e-6 * np.linspace(0.5, 2, BIN_COUNT)
ALL_BINS = np.ones(BIN_COUNT, bool)


def make_spectra():
    """Return noise with the distribution of a mean of 8 periodograms."""
    return FLOOR * np.random.default_rng(1).gamma(8, 1 / 8, (FRAME_COUNT, BIN_COUNT))


@pytest.mark.parametrize("duty", [0, 0.3, 0.8])
def test_floor_is_noise_power_under_bursts(duty):
    spectra = make_spectra()
    spectra[np.arange(FRAME_COUNT) % 100 < 100 * duty, 30:90] *= 50
    np.testing.assert_allclose(estimate_floor(spectra), FLOOR, rtol=0.12)


def test_automatic_gain_during_bursts_does_not_lower_floor():
    spectra = make_spectra()
    spectra[np.arange(FRAME_COUNT) % 100 < 20] /= 10
    np.testing.assert_allclose(estimate_floor(spectra), FLOOR, rtol=0.12)


def test_continuous_carrier_is_in_floor_but_not_in_noise_power():
    spectra = make_spectra() / FLOOR
    spectra[:, 30:90] *= 100
    floor = estimate_floor(spectra)
    np.testing.assert_allclose(floor[30:90], 100, rtol=0.12)
    assert estimate_noise_power(floor) == pytest.approx(1, rel=0.05)


def test_stopband_is_not_live_and_dc_notch_is():
    spectra = make_spectra()
    spectra[:, :10] = spectra[:, 64] = spectra[:, 120:] = 0
    floor = estimate_floor(spectra)
    assert (floor > 0).all()
    assert np.flatnonzero(find_live_bins(floor)).tolist() == list(range(10, 120))


def test_floor_groups_avoid_continuous_traffic():
    continuous_mask = np.arange(BIN_COUNT) >= 36
    assert find_floor_groups(ALL_BINS, continuous_mask).tolist() == [0, 1, 2, 3]


def test_floor_groups_are_all_groups_if_none_is_free():
    assert len(find_floor_groups(ALL_BINS, continuous_mask=ALL_BINS)) == GROUP_COUNT
