import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording
from support.recording_files import RATE_HZ, make_noise

SAMPLES = make_noise(1, 3000)


def encode_sdriq(bit_count):
    header = struct.pack("<IQQII", RATE_HZ, 5_800_000_000, 1_767_268_800, bit_count, 0)
    components = np.rint(SAMPLES.view(np.float32) * 2.0 ** (bit_count - 1))
    data = components.astype("<i2" if bit_count == 16 else "<i4").tobytes()
    return header + struct.pack("<I", zlib.crc32(header)) + data


@pytest.mark.parametrize("bit_count", [16, 24])
def test_header_gives_tuning_and_full_scale(tmp_path, bit_count):
    (tmp_path / "a.sdriq").write_bytes(encode_sdriq(bit_count))
    recording = open_recording(tmp_path / "a.sdriq")
    assert (recording.receiver, recording.notes) == (Receiver(1, RATE_HZ, 5.8e9), [])
    np.testing.assert_allclose(recording.read(), SAMPLES, atol=2.0 ** (1 - bit_count))


@given(st.integers(0, 31), st.integers(1, 255))
def test_any_corrupt_header_byte_is_rejected(tmp_path_factory, index, bit_mask):
    content = bytearray(encode_sdriq(16))
    content[index] ^= bit_mask
    (path := tmp_path_factory.getbasetemp() / "damaged.sdriq").write_bytes(content)
    with pytest.raises(InputError, match="header is damaged"):
        open_recording(path)
