"""Events as a live monitor logs them, and histories that hold them."""

from jamdetect.history.event_filter import parse_filter
from jamdetect.history.queries import list_events
from jamdetect.history.records import parse_record
from jamdetect.history.store import History
from jamdetect.transport.utc import format_utc

# A Monday at 00:00 UTC.
EPOCH = 1_735_516_800
RUN = format_utc(EPOCH)
FREQUENCY_HZ = 868e6


def make_message(name, seconds, **fields):
    """Return an event `seconds` after EPOCH. A field that is None is left out."""
    message = {
        "event": name,
        "sample": round(1000 * seconds),
        "frequency_hz": FREQUENCY_HZ,
        "time": format_utc(EPOCH + seconds),
        "station": "roof",
        "run": RUN,
    }
    return {key: value for key, value in (message | fields).items() if value is not None}


def make_end(event_id, start_seconds, stop_seconds, **fields):
    defaults = {
        "id": event_id,
        "start_time": format_utc(EPOCH + start_seconds),
        "kind": "noise",
        "jamming": True,
        "jnr_db": 12.0,
        "low_hz": -1e5,
        "high_hz": 1e5,
    }
    return make_message(fields.pop("event", "end"), stop_seconds, **defaults | fields)


def make_statuses(start_seconds, stop_seconds, state="clean", **fields):
    seconds = [*range(start_seconds, stop_seconds, 300), stop_seconds]
    return [make_message("status", each, state=state, **fields) for each in seconds]


def add_events(history, events):
    with history.transaction():
        for event in events:
            history.add_record(event["station"], event["run"], parse_record(event))
    return history


def make_history(events):
    return add_events(History(), events)


def find_events(history, **parameters):
    """Return the matching events, oldest first."""
    return list_events(history, parse_filter(parameters), 10**6, 0)["events"][::-1]
