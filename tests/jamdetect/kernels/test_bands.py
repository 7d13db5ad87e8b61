import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from jamdetect.kernels.bands import BandMeter, choose_band_count


def make_noise(seed, *shape):
    pairs = np.random.default_rng(seed).normal(0, 0.5**0.5, (*shape, 2))
    return pairs.view(complex)[..., 0].astype(np.complex64)


def compute_reference_spectra(frame, bands):
    """Return spectra (antennas, subframes, windows, bands), lowest frequency first."""
    hop, length = bands // 2, frame.shape[1]
    span = (length // (8 * hop) + 1) * hop
    subframes = sliding_window_view(frame, span, axis=1)[:, :: (length - span) // 7][:, :8]
    window = np.sin(np.pi * (np.arange(bands) + 0.5) / bands) ** 2
    segments = sliding_window_view(subframes, bands, axis=2)[:, :, ::hop]
    return np.fft.fftshift(np.fft.fft(segments * window / np.linalg.norm(window)), axes=-1)


@pytest.mark.parametrize("antenna_count", [1, 2, 3, 5, 16])
@pytest.mark.parametrize("length", [256, 2304, 25600])
def test_covariances_and_subframe_powers_match_formula(antenna_count, length):
    bands = choose_band_count(antenna_count, length)
    frames = (
        make_noise(antenna_count, 2, antenna_count, length) + make_noise(1, 2, 1, length) + (3 - 2j)
    )
    measured = BandMeter(antenna_count, bands).measure_frames(frames)
    for frame, row in zip(frames, measured, strict=True):
        spectra = compute_reference_spectra(frame.astype(complex), bands)
        without_dc = spectra.copy()
        near_dc = slice(bands // 2 - 1, bands // 2 + 2)
        without_dc[..., near_dc] -= spectra[..., near_dc].mean((1, 2), keepdims=True)
        covariance = (
            np.einsum("ipwb,jpwb->bij", without_dc, without_dc.conj()) / without_dc[0, ..., 0].size
        )
        np.testing.assert_allclose(row["covariance"], covariance, atol=2e-4)
        spectra[..., near_dc] -= spectra[..., near_dc].mean(2, keepdims=True)
        np.testing.assert_allclose(row["pieces"], np.mean(abs(spectra) ** 2, (2, 3)), rtol=1e-3)
        np.testing.assert_allclose(row["mean"], frame.mean(1), atol=0.1)


def test_white_noise_gives_its_power_in_every_band():
    measured = BandMeter(2, 16).measure_frames(3 * make_noise(2, 200, 2, 1024))
    np.testing.assert_allclose(
        measured["covariance"].mean(0), 9 * np.eye(2)[None].repeat(16, 0), atol=0.4
    )


def test_tone_peaks_in_band_of_its_frequency():
    tone = np.exp(2j * np.pi * 0.25 * np.arange(1024)).astype(np.complex64)
    assert BandMeter(1, 32).measure_frames(tone[None, None])["covariance"].real.argmax() == 16 + 8


def test_large_dc_offset_does_not_reduce_accuracy():
    frames, meter = make_noise(3, 4, 2, 1024), BandMeter(2, 16)
    shifted = meter.measure_frames(frames + np.complex64(1000))["covariance"]
    np.testing.assert_allclose(shifted, meter.measure_frames(frames)["covariance"], atol=2e-3)


def test_clipped_frame_reaches_peak_in_every_stream():
    frames = make_noise(4, 1, 1, 1024)
    clipped = frames.view(np.float32).clip(-0.5, 0.5).view(np.complex64)
    measured = BandMeter(1, 32).measure_frames(np.concatenate([frames, clipped]))
    assert measured["ties"].ravel().tolist() == [1, 16]
    assert measured["peak"][1] == 0.5


@given(st.permutations([0, 1, 2]), st.integers(1, 5))
def test_measurements_are_independent_of_memory_layout_and_batch_size(order, split_index):
    frames, meter = make_noise(5, 6, 3, 512), BandMeter(3, 8)
    strided = np.ascontiguousarray(frames.transpose(order)).transpose(np.argsort(order))
    parts = np.concatenate(
        [meter.measure_frames(strided[:split_index]), meter.measure_frames(strided[split_index:])]
    )
    assert np.array_equal(parts, meter.measure_frames(frames))
