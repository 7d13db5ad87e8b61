import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from jamdetect.report.waterfall import BIN_COUNT, COLUMN_COUNT, Waterfall

RATE_HZ = 1e5


def test_tone_appears_at_its_frequency_and_time_after_scrolling():
    waterfall, time = Waterfall(RATE_HZ, 2.0), np.arange(300_000)
    waterfall.add_samples(np.exp(2j * np.pi * 0.25 * time) * (time >= 200_000))
    power = waterfall.get_power_db()
    assert waterfall.first_column_index == COLUMN_COUNT // 2
    assert (power[COLUMN_COUNT // 2 :].argmax(axis=1) == 0.75 * BIN_COUNT).all()
    assert power[: COLUMN_COUNT // 2].max() == pytest.approx(-300)


@given(st.lists(st.integers(0, 5000), max_size=8))
def test_power_is_independent_of_chunking(split_indices):
    samples = np.random.default_rng(1).normal(size=5000).astype(np.complex64)
    unchunked, chunked = Waterfall(RATE_HZ, 3.0), Waterfall(RATE_HZ, 3.0)
    unchunked.add_samples(samples)
    for chunk in np.split(samples, sorted(split_indices)):
        chunked.add_samples(chunk)
    np.testing.assert_array_equal(chunked.get_power_db(), unchunked.get_power_db())


def test_column_holds_maximum_score():
    waterfall = Waterfall(RATE_HZ, 2.0)
    waterfall.add_scores(0, 200, np.array([np.nan, np.nan, 3, 1, np.nan, 0.5]))
    np.testing.assert_array_equal(waterfall.get_scores()[:4], [np.nan, 3, 0.5, np.nan])


def test_column_equals_welch_estimate():
    samples = (np.random.default_rng(1).normal(size=(1024, 2)) @ [1, 1j]).astype(np.complex64)
    waterfall = Waterfall(rate_hz=1024 * COLUMN_COUNT, seconds=1.0)
    waterfall.add_samples(samples)
    window = signal.windows.hann(BIN_COUNT + 2)[1:-1]
    _, density = signal.welch(samples, 1, window, noverlap=0, detrend=False, return_onesided=False)
    expected_db = 10 * np.log10(np.fft.fftshift(density))
    np.testing.assert_allclose(waterfall.get_power_db()[0], expected_db, atol=1e-3)
