import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.recordings import open_recording
from support.recording_files import RATE_HZ, make_noise

SAMPLES = make_noise(3, 200)


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("array", [SAMPLES, SAMPLES.T], ids=["rows", "columns"])
def test_samples_do_not_depend_on_array_layout(tmp_path, array, order, dtype):
    array = np.array(array, dtype, order=order)
    np.save(tmp_path / "a.npy", array)
    for source in (tmp_path / "a.npy", array):
        np.testing.assert_array_equal(open_recording(source, rate_hz=RATE_HZ).read(), SAMPLES)


def test_one_dimensional_array_is_one_channel(tmp_path):
    np.save(tmp_path / "a.npy", SAMPLES[0])
    for source in (tmp_path / "a.npy", SAMPLES[0]):
        np.testing.assert_array_equal(open_recording(source, rate_hz=RATE_HZ).read(), SAMPLES[:1])


@pytest.mark.parametrize(
    ("array", "options", "expected_message"),
    [
        (SAMPLES.real, {}, "real-valued, not IQ"),
        (np.array([{}]), {}, "object values"),
        (SAMPLES[None], {}, "shape"),
        (SAMPLES[:, :0], {}, "no samples"),
        (SAMPLES, {"channels": 2}, "3 channels, not 2"),
        (SAMPLES, {"rate_hz": None}, "sample rate is not stated"),
    ],
)
def test_invalid_array_is_rejected(tmp_path, array, options, expected_message):
    np.save(tmp_path / "a.npy", array)
    for source in (tmp_path / "a.npy", array):
        with pytest.raises(InputError, match=expected_message):
            open_recording(source, **{"rate_hz": RATE_HZ, **options})


def test_truncated_file_is_read_to_shortest_channel(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, SAMPLES)
    path.write_bytes(path.read_bytes()[:-11])
    recording = open_recording(path, rate_hz=RATE_HZ)
    np.testing.assert_array_equal(recording.read(), SAMPLES[:, :-2])
    assert "198 of its 200" in recording.notes[0]


@pytest.mark.filterwarnings("ignore")
@given(st.lists(st.tuples(st.integers(0, 80), st.sampled_from(b"09-,()'\0\xff")), max_size=3))
def test_corrupt_header_is_read_or_rejected(tmp_path_factory, corruptions):
    path = tmp_path_factory.getbasetemp() / "damaged.npy"
    np.save(path, SAMPLES)
    content = bytearray(path.read_bytes())
    for position, byte in corruptions:
        content[position] = byte
    path.write_bytes(content)
    try:
        recording = open_recording(path, rate_hz=RATE_HZ)
    except InputError:
        return
    assert recording.read().shape == (recording.receiver.antennas, recording.samples)
