"""Printing for live commands, which a terminal or a pipe that is not read must not block."""

from collections.abc import Callable
from functools import partial
from typing import Any

from jamdetect.console import discard_blocked_output
from jamdetect.live.outputs import MAX_UNSHOWN_EVENTS, TERMINAL_TIMEOUT_SECONDS
from jamdetect.live.worker import Worker


class BackgroundPrinter:
    """Runs print calls in order. With `is_live` they run in a thread, and may be dropped."""

    def __init__(self, is_live: bool) -> None:
        self._worker = Worker("terminal") if is_live else None

    def submit_call(self, function: Callable[..., None], *arguments: Any, **options: Any) -> None:
        if self._worker is None:
            function(*arguments, **options)
        elif self._worker.pending_count < MAX_UNSHOWN_EVENTS:
            self._worker.submit_job(partial(function, *arguments, **options))

    def close(self) -> None:
        """Finish the queued calls. Their output is discarded if it stays blocked."""
        if self._worker is not None:
            while not self._worker.wait_for_jobs(TERMINAL_TIMEOUT_SECONDS):
                discard_blocked_output(self._worker.thread_id)
            self._worker.close()
