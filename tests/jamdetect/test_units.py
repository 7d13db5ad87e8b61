import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.units import format_hz, format_seconds, parse_hz


@pytest.mark.parametrize(
    "text", ["2.4e6", "2.4M", "2400k", "2400K", " 2.4 MHz", "2.4MS/s", "2.4Msps", ".0024G"]
)
def test_common_notations_parse_to_same_rate(text):
    assert parse_hz(text) == 2_400_000


@pytest.mark.parametrize("text", ["", "M", "2,4M", "2,400", "2.4m", "nan", "inf", "1e999", "1 2"])
def test_ambiguous_or_invalid_notations_are_rejected(text):
    with pytest.raises(InputError, match=r"2\.4M"):
        parse_hz(text)


@given(st.floats(-1e11, 1e11, allow_subnormal=False))
def test_formatted_frequency_round_trips(hertz):
    assert parse_hz(format_hz(hertz)) == pytest.approx(hertz, rel=1e-6)


def test_rounding_up_moves_to_the_next_unit():
    assert format_hz(999_999.99) == "1 MHz"
    assert format_seconds(0.9999) == "1 s"
