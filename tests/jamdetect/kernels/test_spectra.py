import numpy as np
import pytest

from jamdetect.kernels.spectra import BIN_COUNT, SpectrumMeter

WINDOW_COUNT = 8


def make_noise(*shape):
    parts = np.random.default_rng(1).normal(scale=np.sqrt(0.5), size=(2, *shape))
    return (parts[0] + 1j * parts[1]).astype(np.complex64)


def measure_spectra(samples, measured_antenna_count=None):
    return SpectrumMeter().measure_frames(samples, samples[:, :measured_antenna_count].mean(2))


def compute_expected_spectra(samples):
    """Return the mean of periodograms that take the antennas in turn, at 8 offsets in a frame."""
    _, antenna_count, length = samples.shape
    centered = samples - samples.mean(2, keepdims=True)
    hop = (length - BIN_COUNT) // (WINDOW_COUNT - 1)
    segments = [
        centered[:, index % antenna_count, index % WINDOW_COUNT * hop :][:, :BIN_COUNT]
        for index in range(-(-antenna_count // WINDOW_COUNT) * WINDOW_COUNT)
    ]
    window = np.sin(np.pi * (np.arange(BIN_COUNT) + 0.5) / BIN_COUNT) ** 2
    powers = np.abs(np.fft.fft(np.array(segments) * window)) ** 2 / (window @ window)
    return np.fft.fftshift(powers.mean(0), axes=1)


@pytest.mark.parametrize("length", [BIN_COUNT, 256, 1024])
@pytest.mark.parametrize("antenna_count", [1, 3, 8, 18])
def test_spectra_match_numpy(antenna_count, length):
    samples = make_noise(3, antenna_count, length) + np.complex64(2 - 1j)
    spectra = measure_spectra(samples, measured_antenna_count=16)
    np.testing.assert_allclose(spectra, compute_expected_spectra(samples), rtol=1e-3, atol=1e-5)


def test_strided_input_gives_same_spectra():
    samples = make_noise(1, 4, 512)[:, :, ::2].transpose(1, 0, 2)
    np.testing.assert_allclose(measure_spectra(samples), measure_spectra(samples.copy()), rtol=1e-4)


def test_white_noise_reads_its_power_in_every_bin():
    spectra = measure_spectra(3 * make_noise(200, 1, 1024))
    np.testing.assert_allclose(spectra.mean(0), 9, rtol=0.15)


@pytest.mark.parametrize("offset_bins", [-64, -20, 33])
def test_lowest_frequency_is_first(offset_bins):
    tone = np.exp(2j * np.pi * offset_bins / BIN_COUNT * np.arange(256)).astype(np.complex64)
    assert np.argmax(measure_spectra(tone[None, None])) == BIN_COUNT // 2 + offset_bins
