"""Console output: results on standard output, diagnostics on standard error."""

import errno
import json
import os
import select
import signal
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TextIO

import click

from jamdetect.events import (
    Description,
    Event,
    Summary,
    serialize_event,
)
from jamdetect.receiver import Receiver
from jamdetect.text import describe_receiver, format_event_line, format_summary_lines
from jamdetect.units import format_seconds

if TYPE_CHECKING:
    from jamdetect.recordings import Recording
    from jamdetect.recordings.survey import Survey

# Run time after which a progress bar appears.
PROGRESS_DELAY_SECONDS = 1.0

_VERDICT_COLORS = {"jammed": "red", "clean": "green"}

# Returns a context manager that hides the progress bar while a line is printed.
_suspend_progress_bar: Callable[[], Any] = nullcontext
_is_stdout_closed = False


def escape_control_characters(text: str) -> str:
    """Return `text` with control characters escaped, so that it cannot control the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def print_line(text: str, err: bool = False, color: str | None = None) -> None:
    """Print and flush one line, on standard error if `err`."""
    line = escape_control_characters(text)
    with _suspend_progress_bar():
        write_text(f"{click.style(line, fg=color) if color else line}\n", err)


def write_text(text: str, err: bool = False) -> None:
    """Write and flush `text`. It is discarded if the pipe's reader or the terminal has gone."""
    global _is_stdout_closed
    try:
        click.echo(text, err=err, nl=False)
    except OSError as error:
        stream = sys.stderr if err else sys.stdout
        is_hung_up = error.errno == errno.EIO and stat.S_ISCHR(os.fstat(stream.fileno()).st_mode)
        if not (isinstance(error, BrokenPipeError) or is_hung_up):
            raise
        _is_stdout_closed |= not err
        _redirect_to_null_device(stream)


def is_stdout_closed() -> bool:
    """Return whether standard output has lost its reader. A command with no other result ends."""
    return _is_stdout_closed


def discard_blocked_output(thread_id: int) -> None:
    """Discard the output to each standard stream that is full, and unblock a writing thread."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        if not select.select([], [stream], [], 0)[1]:
            _redirect_to_null_device(stream)
    # A signal interrupts the blocked call, which Python then retries on the new file.
    signal.signal(signal.SIGURG, lambda *_: None)
    signal.pthread_kill(thread_id, signal.SIGURG)


def _redirect_to_null_device(stream: TextIO) -> None:
    descriptor = os.open(os.devnull, os.O_WRONLY)
    os.dup2(descriptor, stream.fileno())
    os.close(descriptor)


def print_note(text: str) -> None:
    print_line(f"Note: {text}", err=True)


@contextmanager
def print_recording_notes(*recordings: "Recording | Survey") -> Iterator[None]:
    """Print the recordings' notes now, and after the block those that reading them added."""
    printed_counts = [0] * len(recordings)

    def print_new_notes() -> None:
        for index, recording in enumerate(recordings):
            for text in recording.notes[printed_counts[index] :]:
                print_note(f"{recording.name}: {text}")
            printed_counts[index] = len(recording.notes)

    print_new_notes()
    yield
    print_new_notes()


def print_heading(name: str, receiver: Receiver, sample_count: int | None = None) -> None:
    """Print the input's name and parameters, so that a wrong rate or channel count is noticed."""
    duration_text = (
        "" if sample_count is None else f", {format_seconds(sample_count / receiver.rate_hz)}"
    )
    print_line(f"{name}: {describe_receiver(receiver)}{duration_text}")


def print_event(event: Event, receiver: Receiver, as_json: bool = False, **extra: object) -> None:
    """Print an event as text, or as JSON with the `extra` fields."""
    if as_json:
        print_line(json.dumps({**serialize_event(event), **extra}))
    elif isinstance(event, Summary):
        verdict, *details = format_summary_lines(event, receiver.rate_hz)
        print_line(verdict, color=_VERDICT_COLORS.get(event.verdict, "yellow"))
        for line in details:
            print_line(f"  {line}")
    else:
        jamming = isinstance(event, Description) and event.jamming
        print_line(format_event_line(event, receiver.rate_hz), color="red" if jamming else None)


@contextmanager
def track_progress(
    total: int | None, unit: str = "S", label: str = ""
) -> Iterator[Callable[[int], Any]]:
    """Yield a function that adds to the progress count. A bar appears only on a terminal."""
    global _suspend_progress_bar
    if not sys.stderr.isatty():
        yield lambda count: None
        return
    from tqdm import tqdm

    with tqdm(
        total=total,
        desc=escape_control_characters(label),
        unit=unit,
        unit_scale=unit == "S",
        delay=PROGRESS_DELAY_SECONDS,
        leave=False,
    ) as bar:

        def suspend_bar() -> Any:
            is_visible = bar.format_dict["elapsed"] >= PROGRESS_DELAY_SECONDS
            return tqdm.external_write_mode() if is_visible else nullcontext()

        previous_suspend, _suspend_progress_bar = _suspend_progress_bar, suspend_bar
        try:
            yield bar.update
        finally:
            _suspend_progress_bar = previous_suspend
