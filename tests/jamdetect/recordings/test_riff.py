import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap, open_recording
from support.recording_files import encode_samples, make_noise

RATE_HZ, CHUNK_SAMPLES = 12_000, 512
SAMPLES = make_noise(1, 4 * CHUNK_SAMPLES)
DATA_CHUNK = (b"data", encode_samples(SAMPLES, "<i2"))
KIWI_NAME = "20260101T120000Z_77500_station_iq.wav"
BINARY_AUXI = (bytes(32) + struct.pack("<I", 868_000_000)).ljust(164, b"\0")
XML_AUXI = '<?xml version="1.0"?><Definition RadioCenterFreq="868000000"/>'.encode("utf-16-le")


def encode_wav(*chunks):
    format_chunk = b"fmt ", struct.pack("<HHIIHH", 1, 2, RATE_HZ, 4 * RATE_HZ, 4, 16)
    body = b"".join(
        name + struct.pack("<I", len(payload)) + payload
        for name, payload in (format_chunk, *chunks)
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


def encode_kiwi(chunk_indices, fix_age=0):
    chunks = []
    for index, samples in zip(chunk_indices, np.split(SAMPLES, 4, axis=1), strict=True):
        seconds, nanoseconds = divmod(10**14 + index * CHUNK_SAMPLES * 10**9 // RATE_HZ, 10**9)
        chunks.append((b"kiwi", struct.pack("<BBII", fix_age, 0, seconds, nanoseconds)))
        chunks.append((b"data", encode_samples(samples, "<i2")))
    return encode_wav(*chunks)


@pytest.mark.parametrize(
    ("name", "chunks"),
    [
        ("baseband_1000Hz.wav", [(b"auxi", BINARY_AUXI), DATA_CHUNK]),
        ("a.wav", [DATA_CHUNK, (b"auxi", XML_AUXI)]),
        ("baseband_868000000Hz_12-00-00_01-01-2026.wav", [DATA_CHUNK]),
        ("SDRSharp_20260101_120000Z_868000000Hz_IQ.wav", [(b"auxi", bytes(164)), DATA_CHUNK]),
        ("HDSDR_20260101_120000Z_868000kHz_RF.wav", [DATA_CHUNK]),
    ],
)
def test_frequency_comes_from_auxi_chunk_or_else_name(tmp_path, name, chunks):
    (tmp_path / name).write_bytes(encode_wav(*chunks))
    assert open_recording(tmp_path / name).receiver == Receiver(1, RATE_HZ, 868e6)


@pytest.mark.parametrize(
    ("chunk_indices", "fix_age", "expected_gaps"),
    [
        ([0, 1, 2, 3], 0, ()),
        ([-900, 1, 2, 3], 0, ()),
        ([0, 1, 2, 5], 0, (Gap(3 * CHUNK_SAMPLES, 2 * CHUNK_SAMPLES),)),
        ([0, 1, 2, 5], 255, ()),
    ],
)
def test_kiwi_chunks_are_joined_with_timestamp_gaps(
    tmp_path, chunk_indices, fix_age, expected_gaps
):
    (tmp_path / KIWI_NAME).write_bytes(encode_kiwi(chunk_indices, fix_age))
    recording = open_recording(tmp_path / KIWI_NAME)
    assert recording.receiver == Receiver(1, RATE_HZ, 77_500)
    assert (recording.breaks, recording.notes) == (expected_gaps, [])
    np.testing.assert_allclose(recording.read(), SAMPLES, atol=2**-15)


def test_truncated_kiwi_file_has_gap_at_its_end(tmp_path):
    (tmp_path / KIWI_NAME).write_bytes(encode_kiwi(range(4))[:-400])
    assert open_recording(tmp_path / KIWI_NAME).truncation == Gap(SAMPLES.size - 100)


@given(st.lists(st.tuples(st.integers(0, 61), st.integers(0, 255)), max_size=3))
def test_corrupt_kiwi_file_is_read_or_rejected(tmp_path_factory, corruptions):
    content = bytearray(encode_kiwi(range(4)))
    for index, byte in corruptions:
        content[index] = byte
    (path := tmp_path_factory.getbasetemp() / KIWI_NAME).write_bytes(content)
    try:
        recording = open_recording(path)
    except InputError:
        return
    assert recording.read().shape == (1, recording.samples)


def test_public_kiwisdr_recordings_have_their_carrier_at_the_center(external_data_directory):
    paths = sorted((external_data_directory / "recordings/kiwisdr").glob("*.wav"))
    assert len(paths) == 2
    for recording in map(open_recording, paths):
        assert recording.receiver == Receiver(1, 12_001, 77_500)
        assert (recording.breaks, recording.notes) == ((), [])
        assert recording.samples / 12_001 == pytest.approx(29.5, abs=0.5)
        spectrum = np.abs(np.fft.fft(recording.read(0, 120_010)[0]))
        assert abs(np.fft.fftfreq(len(spectrum), 1 / 12_001)[spectrum.argmax()]) < 1
