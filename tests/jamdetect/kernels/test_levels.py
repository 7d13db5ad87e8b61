import numpy as np
import pytest

from jamdetect.kernels.levels import (
    count_dwell_times,
    count_occupied_frames,
    find_extrema,
    find_maximum,
    find_tail_amplitude,
    normalize_covariances,
)


def test_normalization_matches_formula():
    rng = np.random.default_rng(1)
    covariances = rng.uniform(1, 2, (5, 8, 3, 6)).astype(np.float32).view(np.complex64)
    subframe_powers, factors = (
        rng.uniform(1, 2, (5, 3, 8)).astype(np.float32),
        rng.uniform(1, 2, (8, 3, 3)),
    )
    out, power_ranges = np.empty_like(covariances), np.empty(5)
    normalize_covariances(covariances, subframe_powers, factors, 2.0, 0.1, out, power_ranges)
    np.testing.assert_allclose(out, covariances * factors / 2, rtol=1e-6)
    total_powers, power = subframe_powers.sum(1), np.einsum("fbii->f", out).real / 24
    np.testing.assert_allclose(
        power_ranges, np.ptp(total_powers, axis=1) * power / total_powers.mean(1) - 0.1, rtol=1e-4
    )


def test_occupied_run_ends_at_one_idle_subframe_or_many_idle_bands():
    subframe_powers, frames = (
        np.full((7, 1, 8), 2, np.float32),
        np.full((7, 8, 1, 1), 2, np.complex64),
    )
    subframe_powers[2, 0, 5] = frames[3, :2] = frames[5, :3] = 0
    run_lengths = np.empty(7, np.int64)
    assert count_occupied_frames(subframe_powers, frames, 1.0, np.ones(8), 10, run_lengths) == 12
    assert run_lengths.tolist() == [11, 12, 0, 1, 2, 0, 1]


def test_dwell_time_grows_in_counted_frames_and_resets_when_band_is_idle():
    frames = np.zeros((5, 2, 2, 2), np.complex64)
    frames[:3, 0], frames[1:, 1] = 2 * np.eye(2), 2 * np.eye(2)
    dwell_times, out = np.array([10, 0]), np.empty(5, np.int64)
    scores = np.array([0, 2, 1, 0, 0.0])
    assert count_dwell_times(frames, np.ones(2), scores, 1.0, dwell_times, out) == 12
    assert (out.tolist(), dwell_times.tolist()) == ([11, 11, 12, 2, 3], [0, 3])


@pytest.mark.parametrize(
    ("subframe_power", "expected_min"), [(0.25, 0.25), (np.nan, -1), (np.inf, -1)]
)
def test_extrema_flag_non_finite_subframe_power(subframe_power, expected_min):
    subframe_powers = np.ones((2, 2, 8), np.float32)
    subframe_powers[0, 1, 3] = subframe_power
    extrema = find_extrema(
        subframe_powers, np.float32([[1, 4], [2, 3]]), np.int32([[1, 1], [7, 2]])
    )
    assert extrema == (expected_min, 4, 7)


@pytest.mark.parametrize("value", [-7.0, 7.0, np.nan, np.inf])
def test_maxima_equal_those_of_numpy(value):
    values = np.array([9, 1, value, 2, 3, 4.0])
    np.testing.assert_equal(find_maximum(values[1:]), values[1:].max())
    samples = values.astype(np.complex64).reshape(1, 2, 3)
    np.testing.assert_equal(find_tail_amplitude(samples, 2), np.abs(values[1:]).max())
