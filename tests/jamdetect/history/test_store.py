import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.history.event_filter import EventFilter
from jamdetect.history.queries import list_health
from jamdetect.history.records import parse_record
from jamdetect.history.store import History
from jamdetect.history.summary import compute_summary
from jamdetect.transport.utc import format_utc
from support.histories import (
    EPOCH,
    add_events,
    find_events,
    make_end,
    make_history,
    make_message,
    make_statuses,
)

MESSAGES = [
    make_message("start", 10, id=1),
    make_end(1, 10, 11, event="update", kind="transmitter", jamming=False),
    make_end(1, 10, 12, event="update"),
    make_end(1, 10, 20, jnr_db=30.0),
    make_message("health", 15, problem="gap", detail="samples were lost"),
]


@given(st.permutations(MESSAGES * 2))
def test_order_and_repetition_of_messages_change_nothing(messages):
    with closing(make_history(messages)) as history:
        (event,) = find_events(history)
        assert (event["event"], event["jnr_db"], event["duration_seconds"]) == ("end", 30, 10)
        assert not event["open"]
        assert len(list_health(history, EventFilter(), 10)) == 1


def test_status_extends_open_event_and_next_run_closes_it():
    history = make_history([*MESSAGES[:3], make_message("status", 40, state="jammed")])
    assert [(e["open"], e["duration_seconds"]) for e in find_events(history)] == [(True, 30)]
    add_events(history, [make_message("status", 99, state="clean", run=format_utc(EPOCH + 90))])
    (event,) = find_events(history)
    assert (event["open"], event["interrupted"], event["duration_seconds"]) == (False, True, 30)


def test_event_that_becomes_jamming_needs_new_acknowledgement():
    history = make_history(MESSAGES[:2])
    with history.transaction():
        history.annotate_event(1, True, "a note")
    assert len(find_events(history, acknowledged="true")) == 1
    (event,) = find_events(add_events(history, MESSAGES[2:]), acknowledged="false")
    assert event["note"] == "a note"


def test_history_survives_reopening(tmp_path):
    with closing(add_events(History(tmp_path / "history"), MESSAGES)) as history:
        expected_events = find_events(history, kind="noise")
    with closing(History(tmp_path / "history")) as history:
        assert find_events(history, kind="noise") == expected_events != []


def test_failed_transaction_leaves_nothing():
    history = History()
    with pytest.raises(InputError):
        add_events(history, [make_end(1, 0, 1), make_end("2", 0, 1)])
    assert (find_events(history), history.station_keys) == ([], {})


def test_size_is_bounded_and_remaining_period_is_complete(tmp_path):
    limit_bytes, event_count = 1_000_000, 3000
    with closing(History(tmp_path / "history", limit_bytes)) as history:
        add_events(history, make_statuses(0, 10 * event_count))
        for first_id in range(0, event_count, 100):
            ids = range(first_id, first_id + 100)
            add_events(history, [make_end(i, 10 * i, 10 * i + 1, source_id=str(i)) for i in ids])
        ids = [event["id"] for event in find_events(history)]
        assert 0 < ids[0] < event_count - 1000
        assert ids == list(range(ids[0], event_count))
        assert compute_summary(history, EventFilter())["availability"] == pytest.approx(0.9, 1e-3)
        assert history.query_rows("SELECT count() FROM sources") == [(len(ids),)]
    assert (tmp_path / "history").stat().st_size < 1.1 * limit_bytes


@pytest.mark.parametrize(
    ("sql", "message"),
    [("PRAGMA user_version = 2", "has version 2"), ("PRAGMA application_id = 1", "is not a")],
)
def test_other_database_is_refused_and_unchanged(tmp_path, sql, message):
    path = tmp_path / "history"
    History(path).close()
    with closing(sqlite3.connect(path)) as connection:
        connection.execute(sql)
    content = path.read_bytes()
    with pytest.raises(InputError, match=message):
        History(path)
    assert path.read_bytes() == content


def test_text_file_is_refused_and_unchanged(tmp_path):
    (path := tmp_path / "notes").write_text("not a database\n")
    with pytest.raises(InputError, match="cannot use"):
        History(path)
    assert path.read_text() == "not a database\n"


JSON_VALUES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.lists(st.integers())
)


@given(st.sampled_from(MESSAGES), st.sampled_from([*MESSAGES[3], "state", "round"]), JSON_VALUES)
def test_any_field_value_is_stored_or_refused(message, name, value):
    try:
        record = parse_record(message | {name: value})
    except InputError:
        return
    with closing(History()) as history:
        with history.transaction():
            history.add_record("roof", "run", record)
        assert compute_summary(history, EventFilter())["events"] == len(find_events(history))
