import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording
from support.recording_files import RATE_HZ, make_noise

SAMPLES = make_noise(1, 20_000)
STEREO = np.stack([SAMPLES[0].real, SAMPLES[0].imag], axis=1)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize(
    ("subtype", "bits"), [("PCM_U8", 8), ("PCM_16", 16), ("PCM_24", 24), ("FLOAT", 32)]
)
def test_left_is_i_and_right_is_q(tmp_path, container, subtype, bits):
    soundfile.write(tmp_path / "a.WAV", STEREO, RATE_HZ, subtype, format=container)
    recording = open_recording(tmp_path / "a.WAV")
    assert (recording.receiver, recording.notes) == (Receiver(1, RATE_HZ), [])
    np.testing.assert_allclose(recording.read(), SAMPLES, atol=2.0 ** (2 - bits))
    np.testing.assert_allclose(recording.read(70, 9), SAMPLES[:, 70:79], atol=2.0 ** (2 - bits))


def test_big_endian_samples_are_read(tmp_path):
    soundfile.write(tmp_path / "a.wav", STEREO, RATE_HZ, "FLOAT", endian="BIG")
    np.testing.assert_array_equal(open_recording(tmp_path / "a.wav").read(), SAMPLES)


def test_rate_option_overrides_header(tmp_path):
    soundfile.write(tmp_path / "a.wav", STEREO, 44_100)
    recording = open_recording(tmp_path / "a.wav", rate_hz=1.05e6)
    assert recording.receiver.rate_hz == 1.05e6
    assert "the file says 44.1 kS/s" in recording.notes[0]


def test_mono_is_rejected_and_multitrack_requires_channels(tmp_path):
    soundfile.write(tmp_path / "a.wav", STEREO[:, 0], RATE_HZ)
    with pytest.raises(InputError, match="real-valued, not IQ"):
        open_recording(tmp_path / "a.wav")
    soundfile.write(tmp_path / "a.wav", np.hstack([STEREO, -STEREO]), RATE_HZ, "FLOAT")
    with pytest.raises(InputError, match="give --channels 2"):
        open_recording(tmp_path / "a.wav")
    samples = open_recording(tmp_path / "a.wav", channels=2).read()
    np.testing.assert_array_equal(samples, np.vstack([SAMPLES, -SAMPLES]))


@pytest.mark.parametrize("container", ["WAV", "RF64"])
def test_truncated_file_is_read_with_note(tmp_path, container):
    path = tmp_path / "a.wav"
    soundfile.write(path, STEREO, RATE_HZ, "FLOAT", format=container)
    path.write_bytes(path.read_bytes()[:-83])
    recording = open_recording(path)
    np.testing.assert_array_equal(recording.read(), SAMPLES[:, :-11])
    assert "truncated" in recording.notes[0]


@pytest.mark.parametrize("stated_bytes", [0, 400])
def test_samples_beyond_declared_length_are_not_ignored(tmp_path, stated_bytes):
    path = tmp_path / "a.wav"
    soundfile.write(path, STEREO, RATE_HZ, "PCM_16")
    content = path.read_bytes()
    path.write_bytes(content[:40] + stated_bytes.to_bytes(4, "little") + content[44:])
    with pytest.raises(InputError, match="give --format ci16"):
        open_recording(path)
    np.testing.assert_allclose(open_recording(path, "ci16").read(), SAMPLES, atol=2**-14)


@given(st.lists(st.tuples(st.integers(0, 43), st.integers(0, 255)), max_size=3))
def test_corrupt_header_is_read_or_rejected(tmp_path_factory, corruptions):
    path = tmp_path_factory.getbasetemp() / "damaged.wav"
    soundfile.write(path, STEREO[:100], RATE_HZ)
    content = bytearray(path.read_bytes())
    for position, byte in corruptions:
        content[position] = byte
    path.write_bytes(content)
    try:
        recording = open_recording(path)
    except InputError:
        return
    assert recording.read().shape == (1, recording.samples)
