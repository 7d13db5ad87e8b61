"""A monitor's outputs. No output can delay detection, or stop it by failing."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial

from jamdetect.alerts.dispatcher import AlertDispatcher
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.events import End, Event, Status, Summary, serialize_event
from jamdetect.live.clock import EventMetadata
from jamdetect.live.state import StateFile
from jamdetect.live.web_output import WebOutput
from jamdetect.live.worker import Worker
from jamdetect.profile import Profile
from jamdetect.transport.event_log import EventLog

# Job count of a blocked disk or terminal at which it gets no more `status` events.
MAX_PENDING_JOBS = 1000
# Job count of a blocked terminal at which a live run drops the other events too.
MAX_UNSHOWN_EVENTS = 10_000
# Time without progress after which a blocked terminal no longer delays the exit.
TERMINAL_TIMEOUT_SECONDS = 2.0
TERMINAL_NAME = "standard output"


@dataclass
class Outputs:
    """Sends each event, with its metadata, to every configured output.

    An event is shown only after it is on disk, so every event that was shown survives a kill.

    Attributes:
        is_terminal_essential: The run has no other result, so an error of `show_event` ends it.
        is_live: Whether a blocked terminal may lose events. Otherwise `close` waits for it, until
            `is_stopped` returns True.
        unblock_terminal: Makes the blocked writes of the thread with the given id return.
    """

    show_event: Callable[[Event, EventMetadata], None] = lambda event, metadata: None
    output_errors: OutputErrorTracker = field(default_factory=OutputErrorTracker)
    log: EventLog | None = None
    state: StateFile | None = None
    alerts: AlertDispatcher | None = None
    web: WebOutput | None = None
    is_terminal_essential: bool = False
    is_live: bool = True
    is_stopped: Callable[[], bool] = lambda: False
    unblock_terminal: Callable[[int], None] = lambda thread_id: None

    def __post_init__(self) -> None:
        self._disk, self._terminal = Worker("disk"), Worker("terminal")

    def send_event(self, event: Event, metadata: EventMetadata) -> None:
        for output in (self.alerts, self.web):
            if output is not None:
                output.write(serialize_event(event) | metadata)
        if not isinstance(event, Status) or self._disk.pending_count < MAX_PENDING_JOBS:
            self._disk.submit_job(partial(self._store_event, event, metadata))

    def save_state(self, profile: Profile, revision: int) -> None:
        self._disk.submit_job(partial(self._write_profile, profile, revision))

    def poll_state(self) -> None:
        """Look for an update of the state's file, unless the disk has pending jobs."""
        if self.state is not None and not self._disk.pending_count:
            self._disk.submit_job(partial(self._read_update, self.state))

    def submit_redraw(self, draw: Callable[[], None]) -> None:
        """Run `draw` between event lines, unless the terminal has pending jobs."""
        if not self._terminal.pending_count:
            self._terminal.submit_job(partial(self._write_to_terminal, draw))

    def raise_if_failed(self) -> None:
        """Raise an error that must end the run, such as that of an essential terminal."""
        self._disk.raise_if_failed()
        self._terminal.raise_if_failed()

    def flush_pending(self) -> None:
        """Finish the jobs that can still fail, so that their errors precede the summary."""
        if self.alerts is not None:
            self.alerts.flush()
        self._disk.wait_for_jobs()

    def close(self) -> None:
        self._disk.wait_for_jobs()
        for output in (self.alerts, self.web):
            if output is not None:
                output.close()
        if self.state is not None:
            self.state.close()
        self._drain_terminal()
        self._disk.close()
        self._terminal.close()

    def _drain_terminal(self) -> None:
        pending_count, progress_time = self._terminal.pending_count, time.monotonic()
        while not self._terminal.wait_for_jobs(TERMINAL_TIMEOUT_SECONDS / 10):
            may_drop = self.is_live or self.is_stopped()
            if self._terminal.pending_count < pending_count or not may_drop:
                pending_count, progress_time = self._terminal.pending_count, time.monotonic()
            elif time.monotonic() - progress_time > TERMINAL_TIMEOUT_SECONDS:
                self.unblock_terminal(self._terminal.thread_id)

    def _store_event(self, event: Event, metadata: EventMetadata) -> None:
        # In this order, a kill between the two steps can duplicate an `end` but never lose one.
        steps = (
            [self._append_to_log, self._update_open_events]
            if isinstance(event, End)
            else [self._update_open_events, self._append_to_log]
        )
        for step in steps:
            step(event, metadata)
        self._submit_to_terminal(event, metadata)

    def _submit_to_terminal(self, event: Event, metadata: EventMetadata) -> None:
        pending_count = self._terminal.pending_count
        limit = MAX_PENDING_JOBS if isinstance(event, Status) else MAX_UNSHOWN_EVENTS
        if self.is_live and pending_count >= limit and not isinstance(event, Summary):
            self.output_errors.set_error(TERMINAL_NAME, "it is not read, so events are dropped")
        else:
            show = partial(self.show_event, event, metadata)
            self._terminal.submit_job(partial(self._write_to_terminal, show, not pending_count))

    def _write_to_terminal(self, write: Callable[[], None], clears_error: bool = False) -> None:
        errors = self.output_errors
        with nullcontext() if self.is_terminal_essential else errors.catch_errors(TERMINAL_NAME):
            write()
            if clears_error:
                errors.clear_error(TERMINAL_NAME)

    def _append_to_log(self, event: Event, metadata: EventMetadata) -> None:
        if self.log is not None:
            with self.output_errors.track_result("--log"):
                self.log.write(serialize_event(event) | metadata)

    def _update_open_events(self, event: Event, metadata: EventMetadata) -> None:
        with self.output_errors.catch_errors("--state (open events)"):
            if self.state is not None and self.state.track_event(event, metadata):
                self.output_errors.clear_error("--state (open events)")

    def _write_profile(self, profile: Profile, revision: int) -> None:
        with self.output_errors.catch_errors("--state"):
            if self.state is not None and self.state.save_profile(profile, revision):
                self.output_errors.clear_error("--state")

    def _read_update(self, state: StateFile) -> None:
        with self.output_errors.catch_errors("--state"):
            state.check_for_update()
