import csv
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.history.csv_export import iter_csv_chunks
from jamdetect.history.event_filter import FILTER_NAMES, EventFilter, parse_filter, parse_timezone
from jamdetect.history.intervals import Intervals
from jamdetect.history.period_report import render_period_report
from jamdetect.history.queries import list_sources
from jamdetect.history.summary import compute_summary
from jamdetect.transport.utc import format_utc
from support.histories import EPOCH, find_events, make_end, make_history, make_statuses

HOUR_SECONDS = 3600


@pytest.fixture(scope="module")
def history():
    events = [
        *make_statuses(0, 2 * HOUR_SECONDS),
        *make_statuses(2 * HOUR_SECONDS + 1, 3 * HOUR_SECONDS, "blind"),
        make_end(3, 3500, 3700, source_id="a", severity="denied"),
        make_end(1, 100, 200, source_id="a", severity="degraded"),
        make_end(2, 150, 300, kind="chirp", source_id="b", frequency_hz=433e6),
        make_end(4, 5000, 6000, kind="transmitter", jamming=False, source_id="c"),
        make_end(5, 120, 130, station="gate", source_id="a"),
    ]
    with closing(make_history(events)) as history:
        yield history


@pytest.mark.parametrize(
    ("parameters", "expected_ids"),
    [
        ({}, [1, 5, 2, 3, 4]),
        ({"station": "gate"}, [5]),
        ({"station": "absent"}, []),
        ({"since": format_utc(EPOCH + 250), "until": "2024-12-30T01:00"}, [2, 3]),
        ({"band": "433.05M:434M"}, [2]),
        ({"band": "868.2M"}, []),
        ({"kind": "chirp,transmitter"}, [2, 4]),
        ({"severity": "denied"}, [3]),
        ({"source": "a", "station": "roof"}, [1, 3]),
        ({"jamming": "false"}, [4]),
    ],
)
def test_filter_selects_events_in_order_of_onset(history, parameters, expected_ids):
    assert [event["id"] for event in find_events(history, **parameters)] == expected_ids


@given(
    st.sampled_from(FILTER_NAMES),
    st.text() | st.from_regex(r"[-+:.,\dTZdkMe]{1,24}", fullmatch=True),
)
def test_any_filter_text_is_applied_or_refused(history, name, text):
    with suppress(InputError):
        assert 0 <= compute_summary(history, parse_filter({name: text}))["events"] <= 5


def test_availability_counts_overlaps_once_and_blind_time_not_at_all(history):
    summary = compute_summary(history, EventFilter("roof"))
    assert (summary["monitored_seconds"], summary["jammed_seconds"]) == (7201, 400)
    assert summary["availability"] == pytest.approx(1 - 400 / 7201)
    assert (summary["events"], summary["kinds"]) == (4, {"noise": 2, "chirp": 1})
    assert sum(summary["timeline"]["jammed_seconds"]) == pytest.approx(400)


def test_weekly_pattern_is_in_local_time(history):
    weekly = compute_summary(history, EventFilter("roof"), parse_timezone("America/Bogota"))[
        "weekly"
    ]
    # Monday 00:00 UTC is Sunday 19:00 there.
    assert weekly["jammed_seconds"][6][19:21] == [300, 100]
    assert np.sum(weekly["jamming_events"]) == weekly["jamming_events"][6][19] == 3


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 60), st.integers(0, 30)), max_size=12))
def test_binned_union_equals_count_of_covered_seconds(rows):
    stations, starts, durations = np.array(rows, int).reshape(-1, 3).T
    is_covered = np.zeros((3, 100))
    for station, start, duration in rows:
        is_covered[station, start : start + duration] = 1
    merged = Intervals(stations, 1.0 * starts, 1.0 * starts + durations).merge_overlaps(10, 70)
    expected_seconds = is_covered[:, 10:70].reshape(3, 6, 10)
    assert merged.sum_by_bin(10, 10, 6) == pytest.approx(expected_seconds.sum((0, 2)), abs=1e-9)
    assert merged.sum_by_station(3) == pytest.approx(expected_seconds.sum((1, 2)))


def test_visits_are_grouped_by_station_and_source(history):
    sources = list_sources(history, EventFilter(), 10, 0)["sources"]
    assert [(each["station"], each["source_id"], each["events"]) for each in sources] == [
        ("roof", "c", 1),
        ("roof", "a", 2),
        ("roof", "b", 1),
        ("gate", "a", 1),
    ]
    assert sources[1]["first_time"] == format_utc(EPOCH + 100)
    assert (sources[1]["duration_seconds"], sources[1]["last_event"]["id"]) == (300, 3)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r=1"])
def test_csv_text_is_no_formula_and_numbers_stay_numbers(text):
    event = {"station": text, "note": f'{text}\n"a", b', "low_hz": -5.0}
    (row,) = csv.DictReader("".join(iter_csv_chunks([event])).splitlines())
    assert (row["station"][0], row["note"][0], row["low_hz"]) == ("'", "'", "-5.0")
    assert row["note"].endswith('"a", b')


def test_report_escapes_text_and_loads_nothing():
    history = make_history([make_end(1, 0, 90, station="<i>roof", source_id="a", reason="<i>why")])
    with history.transaction():
        history.annotate_event(1, None, "<i>note")
        history.annotate_source("<i>roof", "a", "<i>van", None)
    page = render_period_report(history, EventFilter(), parse_timezone(None)).decode()
    assert all(f"&lt;i&gt;{text}" in page for text in ("roof", "why", "note", "van"))
    assert "1 jamming event, 1 min 30 s in all" in page
    assert not any(text in page for text in ("<i>", "<script", "http:", "https:"))
