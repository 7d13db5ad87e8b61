"""Recovery of the jam that a killed fuser left open in its event log."""

from datetime import datetime
from pathlib import Path

import msgspec

from jamdetect.crowd.events import End, Position

# The length of the log's tail that is searched. Only `health` events follow an open `start`.
MAX_TAIL_BYTES = 1 << 20


class _JamEvent(msgspec.Struct):
    """The fields that a fuser's `start` and `end` share. A monitor's events have no `round`."""

    event: str
    id: int
    round: int
    alarm_round: int = 0
    time: datetime | None = None
    x_m: float | None = None


def read_open_jam(log_path: Path, period_seconds: float) -> End | None:
    """Return the `end` of the log's last jam if it has none, as of that jam's `start`."""
    if not log_path.is_file():
        return None
    with log_path.open("rb") as log:
        log.seek(max(log_path.stat().st_size - MAX_TAIL_BYTES, 0))
        lines = log.read().splitlines()
    for line in reversed(lines):
        try:
            event = msgspec.json.decode(line, type=_JamEvent)
            position = None if event.x_m is None else msgspec.json.decode(line, type=Position)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            continue
        if event.event != "start":
            return None
        stop_round, start_time, end_time = event.alarm_round + 1, None, None
        if event.time is not None:
            start_time = event.time.timestamp()
            end_time = start_time + (stop_round - event.round) * period_seconds
        return End(event.id, event.round, stop_round, position, end_time, start_time)
    return None
