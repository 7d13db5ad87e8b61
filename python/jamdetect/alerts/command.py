"""Running the user's command when jamming begins or ends, or health changes."""

import math
import os
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError

OPTION_NAME = "--command"
# With a full queue, events are deferred as during a hold-off.
MAX_QUEUED_EVENTS = 100
STDERR_FILENO = 2

Record = Mapping[str, Any]


class UserCommand:
    """Runs a program once per event, serially, with the event on standard input as a JSON line.

    Jamming is one topic, and each health problem is another. After a topic's event, later ones are
    deferred for `hold_off_seconds`. Only the last is then delivered, so the program always gets
    the current state. Its field `skipped` counts the events that it replaced. If jamming
    events overlap, only the `end` of the last one is delivered.
    """

    def __init__(
        self,
        command: str,
        hold_off_seconds: float,
        timeout_seconds: float,
        output_errors: OutputErrorTracker,
    ) -> None:
        self._arguments = _parse_command(command)
        self._hold_off_seconds, self._timeout_seconds = hold_off_seconds, timeout_seconds
        self._output_errors = output_errors
        self._jamming_ids: set[int] = set()
        self._queue: deque[Record] = deque()
        self._deferred: dict[object, Record] = {}
        self._deferred_until: dict[object, float] = {}
        self._deadline = math.inf
        self._condition = threading.Condition()
        self._thread = threading.Thread(target=self._deliver_events, name="command", daemon=True)
        self._thread.start()

    def write(self, event: Record) -> None:
        """Queue an event. This never blocks on the program."""
        if (topic := self._assign_topic(event)) is None:
            return
        with self._condition:
            if topic in self._deferred:
                self._deferred[topic] = {
                    **event,
                    "skipped": self._deferred[topic].get("skipped", 0) + 1,
                }
            else:
                self._deferred[topic] = event
            self._enqueue_deferred()
            self._condition.notify()

    def close(self) -> None:
        """Deliver the deferred events, within one `timeout_seconds` in total."""
        with self._condition:
            self._deadline = time.monotonic() + self._timeout_seconds
            self._queue.extend(self._deferred.values())
            self._deferred.clear()
            self._condition.notify()
        self._thread.join()

    def _assign_topic(self, event: Record) -> object:
        if event["event"] == "health" and not event["detail"].startswith(OPTION_NAME):
            return event["problem"], event.get("channel")
        # A monitor declares jamming in an `update`, and a fuser in its `start`.
        is_jamming = event["event"] in ("start", "update") and event.get("jamming")
        if is_jamming and event["id"] not in self._jamming_ids:
            self._jamming_ids.add(event["id"])
            return "jamming"
        if event["event"] == "end" and (event["jamming"] or event["id"] in self._jamming_ids):
            self._jamming_ids.discard(event["id"])
            return None if self._jamming_ids else "jamming"
        return None

    def _enqueue_deferred(self) -> None:
        now = time.monotonic()
        for topic in list(self._deferred):
            if self._deferred_until.get(topic, now) <= now and len(self._queue) < MAX_QUEUED_EVENTS:
                self._queue.append(self._deferred.pop(topic))
                self._deferred_until[topic] = now + self._hold_off_seconds

    def _wait_for_event(self) -> Record | None:
        with self._condition:
            while True:
                self._enqueue_deferred()
                if self._queue or self._deadline < math.inf:
                    return self._queue.popleft() if self._queue else None
                next_release_time = min(
                    (self._deferred_until[topic] for topic in self._deferred), default=None
                )
                self._condition.wait(
                    None if next_release_time is None else next_release_time - time.monotonic()
                )

    def _deliver_events(self) -> None:
        while event := self._wait_for_event():
            timeout_seconds = min(self._timeout_seconds, self._deadline - time.monotonic())
            with self._output_errors.track_result(OPTION_NAME):
                if timeout_seconds <= 0:
                    raise InputError("the run ended before the last events were delivered")
                self._run_command(event, timeout_seconds)

    def _run_command(self, event: Record, timeout_seconds: float) -> None:
        # In a new session, Ctrl-C does not reach it, and a timeout can kill its process group.
        with subprocess.Popen(
            self._arguments, stdin=subprocess.PIPE, stdout=STDERR_FILENO, start_new_session=True
        ) as process:
            try:
                process.communicate(msgspec.json.encode(event) + b"\n", timeout_seconds)
            except subprocess.TimeoutExpired:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise InputError(
                    f"{self._arguments[0]} was killed after {timeout_seconds:.3g} s"
                ) from None
        if process.returncode:
            raise InputError(f"{self._arguments[0]} exited with status {process.returncode}")


def _parse_command(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise InputError(f"{OPTION_NAME} {command!r}: {error}") from error
    if not arguments or not shutil.which(arguments[0]):
        raise InputError(f"{OPTION_NAME} {command!r}: no such program, or it is not executable")
    if operators := {"|", "||", "&&", ">", ">>", "<"}.intersection(arguments):
        raise InputError(
            f"{OPTION_NAME} runs without a shell, so {min(operators)} has no effect: use a script"
        )
    return arguments
