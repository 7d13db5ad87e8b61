"""What `monitor` prints: events, with a status line below them on a terminal."""

import errno
import shutil
import sys

from jamdetect import console
from jamdetect.events import BandStatus, Event, Status, Summary
from jamdetect.live.clock import EventMetadata
from jamdetect.live.heartbeat import StatusSnapshot
from jamdetect.live.scan import ScanPlan
from jamdetect.receiver import Receiver
from jamdetect.units import format_count, format_hz, format_seconds

ERASE_LINE = "\r\x1b[K"


def format_status_line(status: Status, rate_hz: float | None) -> str:
    """Return the state, the score against its threshold, the measured rate and the losses."""
    score = "-" if status.score is None else f"{status.score:.2f}"
    rate = "- S/s" if rate_hz is None else format_hz(rate_hz, "S/s", digits=3)
    dropped = f"dropped {status.dropped_samples:,}"
    if status.gaps:
        # A driver without timestamps reports a gap, but not its length.
        gaps = format_count(status.gaps, "gap")
        dropped = f"{dropped if status.dropped_samples else 'dropped ?'} in {gaps}"
    floor = [] if status.floor_dbfs is None else [f"floor {status.floor_dbfs:.1f} dBFS"]
    bands = [_format_band(band, status.frequency_hz) for band in status.bands or ()]
    return " | ".join([status.state, f"score {score} (alarm at 1)", *bands, rate, dropped, *floor])


def format_scan_plan(plan: ScanPlan) -> str:
    frequencies = ", ".join(map(format_hz, plan.frequencies_hz))
    return f"Scanning {frequencies}, for {format_seconds(plan.dwell_seconds)} each"


def _format_band(band: BandStatus, tuned_hz: float | None) -> str:
    """Return a band's state, and the UTC time of day at which it was last observed."""
    text = f"{format_hz(band.frequency_hz or 0)} {band.state}"
    if band.frequency_hz == tuned_hz:
        return f"{text} now"
    if band.last_observed_time is None:
        return text
    return f"{text} at {band.last_observed_time.partition('T')[2].partition('.')[0]}"


class Display:
    """Prints events. Without a terminal, each `status` event is a status line of its own."""

    def __init__(self, receiver: Receiver, as_json: bool, is_scanning: bool = False) -> None:
        self._receiver, self._as_json, self._is_scanning = receiver, as_json, is_scanning
        self._is_terminal = sys.stderr.isatty()
        self._status_line = ""

    def draw_status(self, snapshot: StatusSnapshot) -> None:
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            self._status_line = format_status_line(snapshot.status, snapshot.rate_hz)[:width]
            console.write_text(ERASE_LINE + self._status_line, err=True)

    def erase_status(self) -> None:
        if self._status_line:
            console.write_text(ERASE_LINE, err=True)

    def show_event(self, event: Event, metadata: EventMetadata) -> None:
        self.erase_status()
        if self._as_json or isinstance(event, Summary):
            console.print_event(event, self._receiver, self._as_json, **metadata)
        elif not isinstance(event, Status):
            console.write_text(f"{metadata['time']} " if "time" in metadata else "")
            if self._is_scanning:
                console.write_text(f"{format_hz(event.frequency_hz or 0):>12} ")
            console.print_event(event, self._receiver)
            if metadata.get("interrupted"):
                console.print_note(
                    "the previous run was killed during that event, which may be longer"
                )
        elif not sys.stdout.isatty():
            console.print_line(
                f"{metadata['time']}  {format_status_line(event, metadata.get('rate_hz'))}"
            )
        if isinstance(event, Summary):
            self._status_line = ""
        console.write_text(self._status_line, err=True)
        if console.is_stdout_closed():
            raise BrokenPipeError(errno.EPIPE, "it is closed")
