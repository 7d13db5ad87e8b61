import gzip
import io
import sys

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.recordings import open_recording
from jamdetect.recordings.encoding import parse_encoding
from support.recording_files import RATE_HZ, make_noise

SAMPLE_COUNT = 40_000


def open_samples(tmp_path, samples, stored_format, stated_format):
    parse_encoding(stored_format).encode(samples).tofile(path := tmp_path / "capture")
    return open_recording(path, stated_format, RATE_HZ)


@pytest.mark.parametrize("sigma", [0.01, 0.05, 0.25])
@pytest.mark.parametrize(
    ("stored", "stated"),
    [
        ("cu8", "ci8"),
        ("ci8", "cu8"),
        ("ci16", "cu16"),
        ("cu16", "ci16"),
        ("ci16", "ci16_be"),
        ("ci16", "ci8"),
        ("cf32", "ci16"),
    ],
)
def test_wrong_format_is_rejected_with_the_right_one(tmp_path, stored, stated, sigma):
    with pytest.raises(InputError, match=f"give --format {stored}"):
        open_samples(tmp_path, make_noise(1, SAMPLE_COUNT, sigma=sigma), stored, stated)


@pytest.mark.parametrize("format", ["cu8", "ci8", "ci16"])
@pytest.mark.parametrize("amplitude", [0, 0.002, 0.3, 0.8, 1.2, 3, 30])
def test_strong_or_clipped_signal_in_the_right_format_is_accepted(tmp_path, format, amplitude):
    noise = make_noise(1, SAMPLE_COUNT, sigma=1)
    tone = np.exp(0.1j * np.arange(SAMPLE_COUNT))
    qpsk = np.sign(noise.real) + 1j * np.sign(noise.imag)
    for signal in noise, tone, qpsk:
        samples = amplitude * signal + make_noise(1, SAMPLE_COUNT, seed=1, sigma=0.02)
        assert open_samples(tmp_path, samples, format, format).samples == SAMPLE_COUNT


def test_wrong_signedness_of_a_pipe_is_rejected(monkeypatch):
    stored = parse_encoding("cu8").encode(make_noise(1, SAMPLE_COUNT)).tobytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stored))))
    with pytest.raises(InputError, match="give --format cu8"):
        list(open_recording("-", "ci8", RATE_HZ).chunks(size=1000))


def test_compressed_file_without_its_suffix_is_not_read_as_samples(tmp_path):
    (path := tmp_path / "capture.cu8").write_bytes(gzip.compress(bytes(100)))
    with pytest.raises(InputError, match="its format is gzip"):
        open_recording(path, "cu8", RATE_HZ)


def test_clipped_bursts_do_not_hide_wrong_signedness(tmp_path):
    samples = make_noise(1, SAMPLE_COUNT)
    samples[:, : SAMPLE_COUNT // 2] *= 500
    with pytest.raises(InputError, match="give --format cu8"):
        open_samples(tmp_path, samples, "cu8", "ci8")
