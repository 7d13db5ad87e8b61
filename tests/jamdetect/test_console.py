import io
import os
import sys
from contextlib import redirect_stdout

from jamdetect import console


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


def test_control_characters_are_escaped(capsys):
    console.print_line("Jörg\x1b[2J\n\u202e\udcff")
    assert capsys.readouterr().out == "Jörg\\x1b[2J\\n\\u202e\\udcff\n"


def test_progress_bar_appears_only_on_terminal_after_delay(monkeypatch):
    def capture_progress_output(stream, delay_seconds):
        monkeypatch.setattr(sys, "stderr", stream)
        monkeypatch.setattr(console, "PROGRESS_DELAY_SECONDS", delay_seconds)
        with console.track_progress(100) as advance:
            advance(50)
            console.print_line("a line")
        return stream.getvalue()

    assert "50%" in capture_progress_output(FakeTerminal(), 0)
    assert not capture_progress_output(FakeTerminal(), 1000)
    assert not capture_progress_output(io.StringIO(), 0)


def test_line_for_a_closed_pipe_is_discarded(monkeypatch):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    monkeypatch.setattr(console, "_is_stdout_closed", False)
    with os.fdopen(write_fd, "w") as pipe, redirect_stdout(pipe):
        console.print_line("result")
    assert console.is_stdout_closed()
