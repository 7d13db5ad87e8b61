import gzip
import lzma
import tracemalloc

import numpy as np
import pytest
import soundfile

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording
from support.recording_files import RATE_HZ, encode_samples, make_noise

SAMPLES = make_noise(1, 3000)
COMPRESSORS = pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("XZ", lzma)])


@COMPRESSORS
def test_compressed_raw_file_is_seekable_and_keeps_its_name_metadata(tmp_path, suffix, module):
    path = tmp_path / f"g001_868M_250k.cf32.{suffix}"
    path.write_bytes(module.compress(encode_samples(SAMPLES)))
    recording = open_recording(path)
    assert (recording.name, recording.receiver) == (str(path), Receiver(1, 250e3, 868e6))
    np.testing.assert_array_equal(recording.read(2000), SAMPLES[:, 2000:])
    np.testing.assert_array_equal(recording.read(), SAMPLES)


def test_compressed_wav_is_read_as_wav(tmp_path):
    soundfile.write(tmp_path / "a.wav", SAMPLES.view(np.float32).reshape(-1, 2), RATE_HZ, "PCM_24")
    (tmp_path / "a.wav.gz").write_bytes(gzip.compress((tmp_path / "a.wav").read_bytes()))
    np.testing.assert_allclose(open_recording(tmp_path / "a.wav.gz").read(), SAMPLES, atol=1e-6)


@COMPRESSORS
def test_truncated_stream_is_rejected(tmp_path, suffix, module):
    (path := tmp_path / f"a.cf32.{suffix}").write_bytes(module.compress(SAMPLES.tobytes())[:-99])
    with pytest.raises(InputError, match="compressed data is damaged"):
        open_recording(path, rate_hz=RATE_HZ)


def test_memory_does_not_grow_with_unpacked_size(tmp_path):
    (tmp_path / "a.cf32.gz").write_bytes(gzip.compress(bytes(1 << 20)) * 32)
    tracemalloc.start()
    try:
        chunks = open_recording(tmp_path / "a.cf32.gz", rate_hz=RATE_HZ).chunks()
        assert sum(chunk.nbytes for chunk in chunks) == 32 << 20
        assert tracemalloc.get_traced_memory()[1] < 8 << 20
    finally:
        tracemalloc.stop()
