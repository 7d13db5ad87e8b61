import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.crowd.reports.schema import DropCounter, ReportParser

VALID_REPORT = {"sensor": "s07", "round": 12, "power_db": -93.2}


def encode_report(**changes):
    return json.dumps(VALID_REPORT | changes).encode()


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\xff\x00", "malformed"),
        (b"[1]", "malformed"),
        (b'{"a":' + b"[" * 4000, "malformed"),
        (encode_report(power_db=float("nan")), "malformed"),
        (encode_report(power_db="nan"), "malformed"),
        (encode_report(power_db=1e300), "malformed"),
        (encode_report(x_m="inf", y_m=0), "malformed"),
        (encode_report(x_m=1), "malformed"),
        (encode_report(lat=91, lon=0), "malformed"),
        (encode_report(round=1.5), "malformed"),
        (encode_report(round=None), "malformed"),
        (encode_report(round=None, time="nan"), "malformed"),
        (encode_report(round=None, time=1.9e12), "malformed"),
        (encode_report(sensor="\x1b[2J"), "malformed"),
        (encode_report(sensor="s" * 65), "malformed"),
        (encode_report(note="x" * 5000), "oversized"),
        (encode_report(frequency_hz=868e6, bandwidth_hz=1e6), "other_band"),
    ],
)
def test_invalid_report_is_counted_and_the_next_is_used(data, reason):
    parser = ReportParser(DropCounter(), frequency_hz=434e6)
    assert parser.parse_report(data, "here") is None
    assert (
        parser.parse_report(encode_report(frequency_hz=433.9e6, bandwidth_hz=1e6), "here").power_db
        == -93.2
    )
    assert parser.drops.counts == {reason: 1}


@pytest.mark.parametrize(
    "time", [86_405.5, "86405.5", "1970-01-02T01:00:05.5+01:00", "1970-01-02 00:00:05"]
)
def test_time_determines_the_round(time):
    assert (
        ReportParser(DropCounter(), 2.0)
        .parse_report(encode_report(round=None, time=time), "")
        .round
        == 43_202
    )


def test_authenticated_name_overrides_the_reported_one():
    assert (
        ReportParser(DropCounter()).parse_report(encode_report(), "", sensor="roof").sensor
        == "roof"
    )


VALUES = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
CHANGES = st.dictionaries(st.sampled_from([*VALID_REPORT, "time", "lat", "lon", "gain_db"]), VALUES)


@given(st.binary() | CHANGES.map(lambda changes: encode_report(**changes)))
def test_any_input_is_a_report_or_a_counted_drop(data):
    parser = ReportParser(DropCounter())
    assert (parser.parse_report(data, "") is None) == parser.drops.counts.total()
