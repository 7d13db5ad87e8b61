import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import SourceError
from jamdetect.live.zmq_message import parse_message

SAMPLES = np.arange(6, dtype=np.complex64)


def make_header(tag_count, offset=100):
    return struct.pack("<HBQQ", 0x5FF0, 1, offset, tag_count)


def test_bare_samples_are_split_into_channels():
    message = parse_message(SAMPLES.tobytes(), 2)
    assert (message.samples.tolist(), message.offset) == ([[0, 2, 4], [1, 3, 5]], None)


@pytest.mark.gnuradio
def test_every_pmt_type_is_parsed_or_skipped():
    import pmt

    kinds = "uint8 int8 uint16 int16 uint32 int32 float32 float64 complex64 complex128"
    values = [True, None, -5, 2**40, 0.5, 1j, "é", (3, 0.25)]
    others = [{"a": 1, "b": [2, 3]}, *(np.ones(3, kind) for kind in kinds.split())]
    tags = [
        struct.pack("<Q", 101) + b"".join(map(pmt.serialize_str, map(pmt.to_pmt, ("k", v, False))))
        for v in values + others
    ]
    message = parse_message(make_header(len(tags)) + b"".join(tags) + SAMPLES.tobytes(), 1)
    assert message.tags[: len(values)] == [(1, "k", value) for value in values]
    assert (message.offset, message.samples.tolist()) == (100, [SAMPLES.tolist()])


def test_wrong_channel_count_error_names_the_option():
    with pytest.raises(SourceError, match="--channels"):
        parse_message(SAMPLES.tobytes(), 4)


@pytest.mark.parametrize(
    "value", [b"\x08\xff\xff\xff\xff", b"\x0a\x0b\xff\xff\xff\xff\x00", b"\x07" * 5000, b"\x3b"]
)
def test_malformed_tag_raises_source_error(value):
    with pytest.raises(SourceError):
        parse_message(make_header(1) + bytes(8) + value, 1)


@given(st.integers(0, 3), st.lists(st.integers(0, 14), max_size=80).map(bytes))
def test_no_message_raises_another_error(tags, body):
    with contextlib.suppress(SourceError):
        assert parse_message(make_header(tags) + body, 1).samples.nbytes <= len(body)
