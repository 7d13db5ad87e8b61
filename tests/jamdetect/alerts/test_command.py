import json
import os
import shlex

import pytest

from jamdetect.alerts.command import UserCommand
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError


def make_description(event, event_id, jamming=True):
    return {"event": event, "id": event_id, "jamming": jamming}


def make_health(problem, detail="$(touch x); `y`"):
    return {"event": "health", "problem": problem, "detail": detail}


def deliver_events(tmp_path, events, hold_off_seconds):
    output_path = tmp_path / "seen here"
    command = UserCommand(
        shlex.join(["tee", "-a", str(output_path)]), hold_off_seconds, 60, OutputErrorTracker()
    )
    for event in events:
        command.write(event)
    command.close()
    return [json.loads(line) for line in output_path.read_text().splitlines()]


def test_only_the_edges_of_jamming_and_health_run_the_command(tmp_path):
    expected = [
        make_description("update", 2),
        make_description("end", 2),
        make_description("end", 3),
        make_health("gap"),
    ]
    ignored = [
        {"event": "start", "id": 2},
        make_description("update", 2),
        make_description("end", 1, jamming=False),
        {"event": "status"},
        make_health("output", "--command: false exited with status 1"),
    ]
    assert (
        deliver_events(tmp_path, [expected[0], *ignored, *expected[1:]], hold_off_seconds=0)
        == expected
    )


def test_hold_off_delivers_the_last_event_of_each_topic(tmp_path):
    bursts = [
        make_description(event, event_id) for event_id in range(50) for event in ("update", "end")
    ]
    assert deliver_events(tmp_path, [*bursts, make_health("gap")], hold_off_seconds=3600) == [
        bursts[0],
        make_health("gap"),
        {**bursts[-1], "skipped": 98},
    ]


def test_deferred_event_is_delivered_when_the_hold_off_expires(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with (tmp_path / "pipe").open("r+b", buffering=0) as pipe:
        command = UserCommand(
            shlex.join(["tee", str(tmp_path / "pipe")]), 0.05, 60, OutputErrorTracker()
        )
        command.write(make_description("update", 1))
        command.write(make_description("end", 1))
        assert [json.loads(pipe.readline())["event"] for _ in range(2)] == ["update", "end"]
    command.close()


def test_command_is_killed_with_its_children_at_the_timeout(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    output_errors = OutputErrorTracker()
    script = 'sleep 600 > "$0" & wait'
    command = UserCommand(
        shlex.join(["sh", "-c", script, str(tmp_path / "pipe")]), 0, 1, output_errors
    )
    command.write(make_health("gap"))
    assert (tmp_path / "pipe").read_bytes() == b""  # EOF comes only when the child has exited.
    command.close()
    assert "killed" in next(output_errors.drain_events(0)).detail


def test_a_failing_command_is_reported_once():
    output_errors = OutputErrorTracker()
    command = UserCommand("false", 0, 60, output_errors)
    for _ in range(3):
        command.write(make_health("gap"))
    command.close()
    assert [h.detail for h in output_errors.drain_events(0)] == [
        "--command: false exited with status 1"
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "no such"), ("no-such-x", "no such"), ("echo 'a", "quotation"), ("cat > x", "shell")],
)
def test_invalid_command_is_rejected_at_construction(text, message):
    with pytest.raises(InputError, match=message):
        UserCommand(text, 0, 1, OutputErrorTracker())


def test_end_is_delivered_only_when_no_overlapping_jamming_remains(tmp_path):
    first, second = make_description("update", 1), make_description("update", 2)
    events = [first, second, make_description("end", 2), last := make_description("end", 1)]
    assert deliver_events(tmp_path, events, hold_off_seconds=0) == [first, second, last]
