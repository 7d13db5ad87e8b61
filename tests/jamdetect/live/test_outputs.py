import os
import sys
import threading

import pytest

from jamdetect import console
from jamdetect.cli.live_display import Display
from jamdetect.events import Health, Status
from jamdetect.live import outputs as outputs_module
from jamdetect.live.outputs import Outputs
from jamdetect.receiver import Receiver
from jamdetect.transport.event_log import EventLog

STATUS = Status(0, "clean", None, None, 0, 0)


@pytest.fixture
def pipe(monkeypatch):
    monkeypatch.setattr(console, "_is_stdout_closed", False)
    read_fd, write_fd = os.pipe()
    with os.fdopen(read_fd) as reader, os.fdopen(write_fd, "w") as writer:
        yield reader, writer


def make_outputs(**options):
    display = Display(Receiver(1, 1e6), as_json=True)
    return Outputs(display.show_event, unblock_terminal=console.discard_blocked_output, **options)


def test_blocked_terminal_does_not_stop_status_lines_in_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(outputs_module, "MAX_PENDING_JOBS", 3)
    unblocked = threading.Event()
    outputs = Outputs(lambda *_: unblocked.wait(), log=EventLog(tmp_path / "log"))
    for _ in range(10):
        outputs.send_event(STATUS, {})
        outputs.flush_pending()
    [error] = outputs.output_errors.drain_events(0)
    unblocked.set()
    outputs.close()
    assert len((tmp_path / "log").read_text().splitlines()) == 10
    assert error.detail.startswith("standard output")


def test_full_pipe_does_not_block_the_exit(pipe, monkeypatch):
    monkeypatch.setattr(outputs_module, "TERMINAL_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(sys, "stdout", pipe[1])
    outputs = make_outputs()
    for _ in range(100):
        outputs.send_event(Health("gap", 0, "x" * 20_000), {})
    outputs.close()
    assert 0 < len(pipe[0].read()) < 100 * 20_000


def test_closed_pipe_is_an_output_error_if_there_is_another_output(pipe, monkeypatch):
    monkeypatch.setattr(sys, "stdout", pipe[1])
    pipe[0].close()
    outputs = make_outputs()
    outputs.send_event(STATUS, {})
    outputs.close()
    assert "closed" in next(outputs.output_errors.drain_events(0)).detail
    outputs = make_outputs(is_terminal_essential=True)
    outputs.send_event(STATUS, {})
    with pytest.raises(BrokenPipeError):
        outputs.close()
