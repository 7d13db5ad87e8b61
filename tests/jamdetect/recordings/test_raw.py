import io
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording
from jamdetect.recordings.directories import find_recordings
from jamdetect.recordings.file_names import parse_file_name
from support.public_recordings import list_public_recordings, open_public_recording
from support.recording_files import RATE_HZ, encode_samples, make_noise

SAMPLES = make_noise(2, 300)
EXTENSIONS = {
    "<f4": ["cf32", "fc32", "cfile", "complex", "CF32"],
    "<i2": ["cs16", "sc16", "ci16", "complex32s"],
    "<u2": ["complex32u"],
    "i1": ["cs8", "ci8", "complex16s"],
    "u1": ["cu8", "complex16u"],
}


@pytest.mark.parametrize(
    ("dtype", "extension"), [(dtype, end) for dtype, ends in EXTENSIONS.items() for end in ends]
)
def test_extension_determines_format(tmp_path, dtype, extension):
    path = tmp_path / f"a.{extension}"
    path.write_bytes(encode_samples(SAMPLES, dtype))
    samples = open_recording(path, rate_hz=RATE_HZ, channels=2).read()
    np.testing.assert_allclose(samples, SAMPLES, atol=2**-7)


@pytest.mark.parametrize(("format", "dtype"), [("cu8", "u1"), ("ci8", "i1"), ("ci16", "<i2")])
def test_integer_limits_map_to_full_scale(tmp_path, format, dtype):
    limits = np.iinfo(dtype)
    np.array([limits.min, limits.max], dtype).tofile(tmp_path / "a")
    [[sample]] = open_recording(tmp_path / "a", format, RATE_HZ).read()
    assert sample.real == pytest.approx(-1)
    assert sample.imag == pytest.approx(1, abs=1 / limits.max)


@pytest.mark.parametrize(
    ("name", "rate_hz", "frequency_hz"),
    [
        ("g001_433.92M_250k.cu8", 250e3, 433.92e6),
        ("g001_868M_1024k (1).cs16", 1024e3, 868e6),
        ("gqrx_20260101_120000_98901000_1800000_fc.raw", 1.8e6, 98.901e6),
        ("2026-01-01_12-00-00_250000SPS_868000000Hz.s16", 250e3, 868e6),
        ("2026-01-01_12-00-00-125_6000000SPS_1701300000Hz.f32", 6e6, 1701.3e6),
        ("name-f8.680000e+08-s2.500000e+05-t20260101120000.cfile", 250e3, 868e6),
        ("HackRF-20260101_120000-868MHz-250KSps-250KHz.complex32s", 250e3, 868e6),
        ("RTL-SDR-20260101_120000-433_920MHz-2_400MSps-1MHz.complex16s", 2.4e6, 433.92e6),
        ("garage-868MHz-250ksps.cs16", 250e3, 868e6),
        ("2.4msps_1.09ghz.cu8", 2.4e6, 1.09e9),
        ("868MHz_bw_200kHz_1Msps.cu8", 1e6, None),
    ],
)
def test_name_gives_rate_and_frequency(tmp_path, name, rate_hz, frequency_hz):
    (tmp_path / name).write_bytes(bytes(64))
    assert open_recording(tmp_path / name).receiver == Receiver(1, rate_hz, frequency_hz)
    assert open_recording(tmp_path / name, rate_hz=5e5).receiver.rate_hz == 5e5


@given(st.text("0123456789._-, kKMGHzSps", max_size=40))
def test_any_name_gives_finite_values_or_none(stem):
    _, *values = parse_file_name(Path(f"a-{stem}.cu8"))
    assert all(value is None or 0 <= value < math.inf for value in values)


def test_portapack_side_file_gives_rate_and_frequency(tmp_path):
    (tmp_path / "BBD_0001.C16").write_bytes(encode_samples(SAMPLES[:1], "<i2"))
    (tmp_path / "BBD_0001.TXT").write_bytes(b"center_frequency=868000000\r\nsample_rate=500000\r\n")
    [path] = find_recordings(sorted(tmp_path.iterdir()))
    recording = open_recording(path)
    assert recording.receiver == Receiver(1, 500e3, 868e6)
    np.testing.assert_allclose(recording.read(), SAMPLES[:1], atol=2**-15)


@pytest.mark.parametrize(
    ("name", "options", "expected_message"),
    [
        ("a.bin", {}, "no metadata: give --format and --rate"),
        ("a.data", {"rate_hz": RATE_HZ}, "give --format$"),
        ("noise_100k.cu8", {}, "give --rate$"),
        ("capture_2_4Msps.cu8", {}, "give --rate$"),
        ("a.f32", {"rate_hz": RATE_HZ}, "real-valued, not IQ"),
        ("a.cu8", {"rate_hz": RATE_HZ, "format": "mp3"}, "unknown format 'mp3'"),
        ("a.cu8", {"rate_hz": RATE_HZ, "channels": 0}, "must be 1 to 128, got 0"),
        ("a.cf32", {"rate_hz": RATE_HZ, "channels": 9}, "no samples"),
    ],
)
def test_missing_or_invalid_option_is_named_in_error(tmp_path, name, options, expected_message):
    (tmp_path / name).write_bytes(bytes(64))
    with pytest.raises(InputError, match=f"{name}: .*{expected_message}"):
        open_recording(tmp_path / name, **options)


def test_partial_last_sample_is_dropped_with_note(tmp_path):
    (tmp_path / "a.cf32").write_bytes(encode_samples(SAMPLES)[:-3])
    recording = open_recording(tmp_path / "a.cf32", rate_hz=RATE_HZ, channels=2)
    np.testing.assert_array_equal(recording.read(), SAMPLES[:, :-1])
    assert "13 bytes left unread" in recording.notes[0]


def test_file_that_shrinks_after_opening_raises_error(tmp_path):
    (tmp_path / "a.cf32").write_bytes(encode_samples(SAMPLES))
    recording = open_recording(tmp_path / "a.cf32", rate_hz=RATE_HZ)
    (tmp_path / "a.cf32").write_bytes(encode_samples(SAMPLES)[:80])
    with pytest.raises(InputError, match="became shorter"):
        recording.read()


def test_per_antenna_files_are_truncated_to_shortest(tmp_path):
    paths = [tmp_path / "rx.00.dat", tmp_path / "rx.01.dat"]
    paths[0].write_bytes(encode_samples(SAMPLES[:1]))
    paths[1].write_bytes(encode_samples(SAMPLES[1:, :250]))
    recording = open_recording(paths, "fc32", RATE_HZ)
    np.testing.assert_array_equal(recording.read(), SAMPLES[:, :250])
    assert "differ in length" in recording.notes[0]


class ShortReadPipe(io.RawIOBase):
    """A pipe that returns at most the next of `sizes` bytes from each read."""

    def __init__(self, content, sizes):
        self.content, self.sizes = io.BytesIO(content), iter(sizes)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.content.readinto(memoryview(buffer)[: next(self.sizes, len(buffer))])


@given(st.lists(st.integers(1, 100)), st.integers(0, 15))
def test_standard_input_does_not_depend_on_read_sizes(sizes, leftover_byte_count):
    pipe = io.BufferedReader(
        ShortReadPipe(encode_samples(SAMPLES) + bytes(leftover_byte_count), sizes)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(pipe))
        recording = open_recording("-", "cf32", RATE_HZ, 2)
        np.testing.assert_array_equal(recording.read(), SAMPLES)
    assert recording.samples is None
    assert len(recording.notes) == (leftover_byte_count > 0)
    with pytest.raises(InputError, match="only once"):
        recording.read()


def test_every_public_iq_recording_opens(external_data_directory):
    paths = list_public_recordings(external_data_directory)
    assert len(paths) > 30
    for path in paths:
        recording = open_public_recording(path)
        samples = recording.read()
        assert samples.shape == (1, recording.samples)
        assert 0 < np.abs(samples).max() < 1.5
    with pytest.raises(InputError, match="real-valued"):
        open_recording(external_data_directory / "recordings/sigmf-logo/sigmf_logo")
