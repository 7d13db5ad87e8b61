import numpy as np
import pytest
from scipy import stats

from jamdetect.simulate import kernels


def test_noise_is_white_circular_and_gaussian():
    noise = kernels.generate_gaussian(kernels.derive_key(1), -1000, 200_000)
    independent_noise = kernels.generate_gaussian(kernels.derive_key(2), -1000, 200_000)
    tolerance = 4 / np.sqrt(noise.size)
    assert np.mean(np.abs(noise) ** 2) == pytest.approx(1, abs=tolerance)
    for reference in (
        noise.conj(),
        independent_noise,
        *(np.roll(noise, lag) for lag in (1, 2, 3, 64)),
    ):
        assert abs(np.vdot(reference, noise)) / noise.size < tolerance
    assert stats.kstest(np.abs(noise) ** 2, "expon").pvalue > 0.001


def test_random_stream_is_independent_of_start_index():
    assert np.array_equal(
        kernels.generate_gaussian(7, -5, 50)[20:], kernels.generate_gaussian(7, 15, 30)
    )
    alphabet = np.arange(5.0)
    symbols = kernels.draw_symbols(alphabet, 7, 0, 5000)
    assert np.array_equal(symbols[100:], kernels.draw_symbols(alphabet, 7, 100, 4900))
    assert stats.chisquare(np.bincount(symbols.astype(int))).pvalue > 0.001


def test_phasors_match_exponential_at_large_phase():
    phase_cycles = 1e9 + np.linspace(-3, 3, 1001)
    assert np.allclose(
        kernels.compute_phasors(phase_cycles), np.exp(2j * np.pi * (phase_cycles % 1)), atol=3e-6
    )


def test_interpolation_matches_its_formula():
    symbols = kernels.generate_gaussian(1, 0, 60)
    pulse = np.random.default_rng(1).random((kernels.PHASE_COUNT, kernels.TAP_COUNT), np.float32)
    expected = [
        symbols[int(position) :][: kernels.TAP_COUNT]
        @ pulse[int(position % 1 * kernels.PHASE_COUNT)]
        for position in 0.3 + 0.377 * np.arange(100)
    ]
    assert np.allclose(
        kernels.interpolate_symbols(symbols, pulse, 0.3, 0.377, 100), expected, atol=1e-5
    )


def test_filter_and_scale_equals_convolution_times_gain_ramp():
    samples, out = kernels.generate_gaussian(1, 0, 106), np.empty(100, np.complex64)
    taps = np.float32([1, 0.3, -0.2, 0.1])
    kernels.filter_and_scale(samples.view(np.float32), taps, 2.0, 1e-5, out.view(np.float32))
    expected = np.convolve(samples, [*taps[:0:-1], *taps], "valid") * (2 + 1e-5 * np.arange(100))
    assert np.allclose(out, expected, atol=1e-4)
