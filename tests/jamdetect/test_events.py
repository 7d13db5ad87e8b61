import json
import re
from dataclasses import fields
from pathlib import Path
from typing import get_args

from jamdetect.events import Event, Kind, Problem, State, Verdict, serialize_event
from jamdetect.simulate import Jammer, faults
from support.scenes import inject_fault, make_samples, run_monitor

DOCS = Path(__file__).parents[2] / "docs"


def test_events_serialize_to_json_without_null_fields():
    chunks = inject_fault(
        make_samples(2, 0.4, Jammer("noise", 10, 0.3)), faults.increase_channel_gain, 0.15
    )
    events = run_monitor(*chunks, lambda monitor: [monitor.get_status()])
    assert {type(event) for event in events} == set(get_args(Event))
    for event_dict in map(serialize_event, events):
        assert json.loads(json.dumps(event_dict, allow_nan=False)) == event_dict
        assert {type(value) for value in event_dict.values()} <= {str, int, float, bool, list}


def test_manual_documents_every_field_and_value():
    text = (DOCS / "events.md").read_text() + (DOCS / "health.md").read_text()
    names = {field.name for event in get_args(Event) for field in fields(event)}
    names |= {
        value
        for literal_type in (Kind, Problem, State, Verdict)
        for value in get_args(literal_type)
    }
    assert names <= set(re.findall(r"`(\w+)`", text))
