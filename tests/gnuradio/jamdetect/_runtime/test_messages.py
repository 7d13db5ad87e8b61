import numpy as np
import pmt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnuradio.jamdetect._runtime.messages import from_pmt, parse_event, to_pmt
from jamdetect.errors import InputError
from jamdetect.events import AffectedChannel, End, serialize_event

strings = st.text("abcé_ ", min_size=1)
scalars = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | strings


@given(st.dictionaries(strings, scalars, min_size=1))
def test_dictionary_round_trips_through_pmt(fields):
    decoded = from_pmt(to_pmt(fields))
    assert decoded == fields == pmt.to_python(to_pmt(fields))
    assert [type(value) for value in decoded.values()] == [type(value) for value in fields.values()]


def test_numpy_scalars_convert_to_python_numbers():
    assert from_pmt(to_pmt({"a": np.float32(0.5), "b": np.int64(3)})) == {"a": 0.5, "b": 3}


def test_pair_converts_to_single_entry_dictionary():
    assert from_pmt(pmt.cons(pmt.intern("save"), pmt.intern("a.npz"))) == {"save": "a.npz"}


@pytest.mark.parametrize(
    "message", [pmt.PMT_NIL, pmt.from_long(3), pmt.cons(pmt.make_dict(), pmt.make_u8vector(3, 0))]
)
def test_non_dictionary_message_is_rejected(message):
    with pytest.raises(InputError, match="not a PMT dictionary"):
        from_pmt(message)


def test_event_round_trips_through_pmt():
    event = End(1, 10, 20, kind="tone", jamming=True, jnr_db=3.5)
    assert parse_event(from_pmt(to_pmt(serialize_event(event)))) == event
    assert parse_event({"event": "end"}) is None
    assert parse_event({"round": 3}) is None


@pytest.mark.parametrize("channel_count", [0, 1, 32])
def test_affected_channels_round_trip_through_pmt(channel_count):
    affected = (AffectedChannel(-1e3, 2e3, 24.0, 0.9),) * channel_count
    event = End(1, 10, 20, kind="tone", jamming=True, affected=affected, frequency_hz=868e6)
    fields = from_pmt(to_pmt(serialize_event(event)))
    assert fields == serialize_event(event)
    assert parse_event(fields) == event
