from jamdetect.alerts.mqtt.state import MonitorStateTracker


def make_description(event, event_id, jnr_db, jamming=True):
    return {"event": event, "id": event_id, "jnr_db": jnr_db, "jamming": jamming}


def test_state_is_that_of_the_strongest_open_jam():
    tracker = MonitorStateTracker(5)
    steps = [
        ({"event": "status", "state": "training"}, ("training", None, None)),
        ({"event": "status", "state": "clean"}, ("clean", False, None)),
        (make_description("update", 1, 5), ("jammed", True, 5)),
        (make_description("update", 2, 20), ("jammed", True, 20)),
        ({"event": "status", "state": "jammed"}, ("jammed", True, 20)),
        (make_description("end", 2, 20), ("jammed", True, 5)),
        (make_description("update", 1, 5, jamming=False), ("clean", False, None)),
        ({"event": "status", "state": "blind"}, ("blind", None, None)),
    ]
    for event, expected in steps:
        state = tracker.process_event(event)
        assert (state["state"], state["jammed"], state["jnr_db"]) == expected
    assert tracker.process_event(make_description("end", 3, 40, jamming=False)) is None
