import numpy as np
import pytest

from jamdetect.detectors.jsts.activity import DeviceModel, decode_frames, estimate_device_powers
from support.snapshot_data import draw_gaussian


def draw_unit_norm_codes(rng, chip_count, device_count):
    codes = draw_gaussian(rng, chip_count, device_count)
    return codes / np.linalg.norm(codes, axis=0)


def test_decoding_finds_active_pairs_with_more_devices_than_chips():
    rng = np.random.default_rng(1)
    codes, is_active = draw_unit_norm_codes(rng, 50, 120), rng.random((20, 7, 120)) < 0.04
    symbols = (is_active * 10 * np.exp(7j * rng.random(is_active.shape))).astype(np.complex64)
    frames = symbols @ codes.T + draw_gaussian(rng, 20, 7, 50)

    decoded = decode_frames(frames, DeviceModel(codes, np.full(120, 100, np.float32), 0.04, 0.04))

    assert np.sum((decoded.activity > 0.5) != is_active) < 0.03 * is_active.sum()
    assert np.mean(abs(decoded.residual) ** 2) == pytest.approx(1, abs=0.2)


def test_device_powers_are_recovered_from_their_covariance():
    codes = draw_unit_norm_codes(np.random.default_rng(2), 12, 30)
    powers = np.zeros(30)
    powers[[3, 11, 20]] = 50, 20, 5
    covariance = (codes * powers) @ codes.conj().T + np.eye(12)
    np.testing.assert_allclose(estimate_device_powers(codes, covariance), powers, atol=0.3)
