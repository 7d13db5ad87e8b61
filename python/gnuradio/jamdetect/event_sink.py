"""Block that prints and logs events."""

import json
import time
from collections import deque
from pathlib import Path
from typing import Any

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import from_pmt, parse_event
from jamdetect.console import escape_control_characters, print_event, print_line, write_text
from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.transport.event_log import EventLog
from jamdetect.transport.utc import format_utc

PRINT_STYLES = ("text", "json", "none")
MAX_STORED_EVENTS = 10_000


class event_sink(Block):
    """Print the dictionaries that arrive on the port `events`, and append them to a log.

    `sample_rate` converts sample indices to seconds in the text output. The log has one JSON
    object per line, with the UTC time at which it was `logged`. `events` holds the latest ones.
    """

    def __init__(
        self, path: str | Path = "", sample_rate: float = 1e6, print_as: str = "text"
    ) -> None:
        if print_as not in PRINT_STYLES:
            raise InputError(f"print_as must be one of {', '.join(PRINT_STYLES)}, got {print_as!r}")
        self._receiver = Receiver(1, sample_rate)
        self._log = EventLog(path) if path else None
        super().__init__("event_sink")
        self.events: deque[dict[str, Any]] = deque(maxlen=MAX_STORED_EVENTS)
        self._print_as = print_as
        self.add_message_handler("events", self._handle_event)

    def _handle_event(self, message: Any) -> None:
        try:
            fields = from_pmt(message)
            line = json.dumps(fields)
        except (InputError, TypeError) as error:
            self.print_warning(f"ignored a message: {error}")
            return
        self.events.append(fields)
        if self._log is not None:
            self._log.write_or_warn(
                {**fields, "logged": format_utc(time.time())}, self.print_warning
            )
        if self._print_as == "text" and (event := parse_event(fields)):
            if "block" in fields:
                write_text(escape_control_characters(f"[{fields['block']}] "))
            print_event(event, self._receiver)
        elif self._print_as != "none":
            print_line(line)
