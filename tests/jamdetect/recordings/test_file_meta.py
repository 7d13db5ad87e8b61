"""The files under test are written by GNU Radio's own File Meta Sink."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap, Retune, open_recording
from jamdetect.recordings.directories import find_recordings
from support.recording_files import RATE_HZ, make_noise

pytestmark = pytest.mark.gnuradio

SAMPLES = make_noise(1, 2500)
SEGMENT_SAMPLES = 1000
INITIAL_TAGS = [(0, "rx_freq", 868e6), (0, "rx_time", (1_767_268_800, 0.25))]


def write_file_meta(path, tags=INITIAL_TAGS, is_detached=False, vector_length=1):
    import pmt
    from gnuradio import blocks, gr

    def make_tag(offset, key, value):
        if key == "rx_time":
            value = pmt.make_tuple(pmt.from_uint64(value[0]), pmt.from_double(value[1]))
        else:
            value = pmt.to_pmt(value)
        return gr.python_to_tag([offset, pmt.intern(key), value, pmt.PMT_F])

    source = blocks.vector_source_c(
        SAMPLES[0].tolist(), False, vector_length, [make_tag(*tag) for tag in tags]
    )
    sink = blocks.file_meta_sink(
        gr.sizeof_gr_complex * vector_length,
        str(path),
        RATE_HZ,
        max_segment_size=SEGMENT_SAMPLES,
        detached_header=is_detached,
    )
    top_block = gr.top_block()
    top_block.connect(source, sink)
    top_block.run()
    sink.close()
    return path


@pytest.fixture(scope="module")
def inline_content(tmp_path_factory):
    return write_file_meta(tmp_path_factory.mktemp("file_meta") / "a").read_bytes()


@pytest.mark.parametrize("is_detached", [False, True])
def test_headers_give_tuning_gaps_and_retunes(tmp_path, is_detached):
    later_tags = [
        (300, "burst", [1, "two"]),
        (1500, "rx_time", (1_767_268_800, 0.25 + (1500 + 77) / RATE_HZ)),
        (2200, "rx_freq", 915e6),
    ]
    write_file_meta(tmp_path / "a.dat", INITIAL_TAGS + later_tags, is_detached)
    [path] = find_recordings([tmp_path])
    recording = open_recording(path)
    assert (recording.receiver, recording.notes) == (Receiver(1, RATE_HZ, 868e6), [])
    assert recording.breaks == (Gap(1500, 77), Retune(2200, 915e6))
    np.testing.assert_array_equal(recording.read(), SAMPLES)


def test_vector_items_require_channels(tmp_path):
    path = write_file_meta(tmp_path / "a", tags=[], vector_length=2)
    with pytest.raises(InputError, match="give --channels 2"):
        open_recording(path)
    np.testing.assert_array_equal(open_recording(path, channels=2).read(), SAMPLES.reshape(-1, 2).T)


def test_change_of_rate_is_rejected(tmp_path):
    with pytest.raises(InputError, match="changes from 250 kS/s to 1 MS/s"):
        open_recording(write_file_meta(tmp_path / "a", [(700, "rx_rate", 1e6)]))


def test_last_segment_of_killed_sink_is_read(tmp_path, inline_content):
    index = inline_content.rindex(b"bytes\x0b") + 6
    (tmp_path / "a").write_bytes(inline_content[:index] + bytes(8) + inline_content[index + 8 :])
    np.testing.assert_array_equal(open_recording(tmp_path / "a").read(), SAMPLES)


def test_truncated_segment_is_a_gap(tmp_path, inline_content):
    (tmp_path / "a").write_bytes(inline_content[:-800])
    assert open_recording(tmp_path / "a").truncation == Gap(2400, 100)


@given(corruptions=st.lists(st.tuples(st.integers(0, 170), st.integers(0, 255)), max_size=4))
def test_corrupt_header_is_read_or_rejected(tmp_path_factory, inline_content, corruptions):
    content = bytearray(inline_content)
    for index, byte in corruptions:
        content[index] = byte
    (path := tmp_path_factory.getbasetemp() / "damaged_file_meta").write_bytes(content)
    try:
        recording = open_recording(path)
    except InputError:
        return
    assert recording.read().shape == (1, recording.samples)
