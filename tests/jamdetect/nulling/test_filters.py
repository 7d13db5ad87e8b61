import numpy as np
import pytest

from jamdetect.nulling.filters import BIN_COUNT, FILTER_HALF_LENGTH, GROUP_LENGTH, NullingFilter


@pytest.mark.parametrize("sample_count", [1, 700, GROUP_LENGTH, 2 * GROUP_LENGTH + 5])
def test_filter_equals_direct_convolution_without_delay(sample_count):
    rng = np.random.default_rng(1)
    projectors, samples = (
        (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)
        for shape in ((3, 3, BIN_COUNT), (3, sample_count + 2 * FILTER_HALF_LENGTH))
    )
    taps = np.fft.fftshift(np.fft.ifft(projectors), -1) * np.hanning(BIN_COUNT + 1)[:-1]
    expected = [
        channel_samples[FILTER_HALF_LENGTH:-FILTER_HALF_LENGTH]
        - sum(map(np.convolve, samples, channel_taps))[2 * FILTER_HALF_LENGTH :][:sample_count]
        for channel_samples, channel_taps in zip(samples, taps, strict=True)
    ]
    np.testing.assert_allclose(
        NullingFilter(projectors).filter_samples(samples), expected, atol=1e-4
    )
