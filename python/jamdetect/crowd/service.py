"""A long-running fuser: it resumes from its state file, emits events and saves periodically."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median_low

from jamdetect.crowd.events import CrowdEvent, Debouncer, End, EventState, Verdict
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.reports.rounds import Round
from jamdetect.crowd.reports.schema import MAX_UNIX_SECONDS
from jamdetect.crowd.state import load_state, save_state
from jamdetect.files import check_writable

# Bounds the updates that a crash loses.
SAVE_INTERVAL_SECONDS = 30.0


class RoundClock:
    """Maps round numbers to Unix times, from the latest round whose reports had a time.

    With `is_live`, the rounds before any report are taken to be numbered by the wall clock.
    """

    def __init__(self, period_seconds: float, is_live: bool = False) -> None:
        self._period_seconds = period_seconds
        # The time of round 0.
        self._epoch_seconds = 0.0 if is_live else None

    def synchronize(self, closed_round: Round) -> None:
        times = [report.time for report in closed_round.reports if isinstance(report.time, float)]
        if times:
            # The median, so that one wrong clock has no effect.
            seconds = median_low(times)
            is_named_by_time = math.floor(seconds / self._period_seconds) == closed_round.number
            offset_seconds = seconds - closed_round.number * self._period_seconds
            self._epoch_seconds = 0.0 if is_named_by_time else offset_seconds

    def get_start_time(self, number: int) -> float | None:
        """Return None if no report had a time, or if the result is no date."""
        if self._epoch_seconds is None:
            return None
        seconds = self._epoch_seconds + number * self._period_seconds
        return seconds if 0 <= seconds < MAX_UNIX_SECONDS else None


class FusionService:
    """Passes rounds to a new `fuser`. A failed save goes to `warn`, and blocks no verdict."""

    def __init__(
        self, fuser: Fuser, clock: RoundClock, state_path: Path | None, warn: Callable[[str], None]
    ) -> None:
        self.fuser = fuser
        self._clock = clock
        self._state_path = state_path
        self._warn = warn
        self._saved_at = time.monotonic()
        self._next_round: int | None = None
        event_state = EventState()
        if state_path is not None:
            check_writable(state_path)
            if state_path.exists():
                event_state = load_state(fuser, state_path)
        self._debouncer = Debouncer(event_state)

    @property
    def event_state(self) -> EventState:
        return self._debouncer.state

    def close_interrupted_jam(self, logged_jam: End | None = None) -> list[CrowdEvent]:
        """Return the `end` of the jam in which the previous run was killed, if any.

        `logged_jam` is the open jam of the event log, which a run without a state file leaves.
        """
        state = self._debouncer.state
        jam, state.open_jam = state.open_jam or logged_jam, None
        if jam is None:
            return []
        state.event_count = max(state.event_count, jam.id)
        self._write_state_or_warn()
        return [replace(jam, interrupted=True)]

    def process_round(self, closed_round: Round) -> Iterator[tuple[Verdict, list[CrowdEvent]]]:
        """Yield the round's verdict and events, after those of any rounds that were skipped."""
        number, expected_number = closed_round.number, self._next_round
        self._next_round = number + 1
        if expected_number is not None and number > expected_number:
            yield self._debounce(self.fuser.skip_rounds(expected_number, number - expected_number))
        self._clock.synchronize(closed_round)
        yield self._debounce(self.fuser.fuse(*closed_round))

    def finish(self) -> list[CrowdEvent]:
        """End the open jam. The caller emits the result, and then calls `write_state`."""
        return self._debouncer.finish()

    def write_state(self) -> None:
        self._saved_at = time.monotonic()
        if self._state_path is not None:
            save_state(self.fuser, self._state_path, self._debouncer.state)

    def _debounce(self, verdict: Verdict) -> tuple[Verdict, list[CrowdEvent]]:
        verdict = replace(
            verdict,
            time=self._clock.get_start_time(verdict.round),
            end_time=self._clock.get_start_time(verdict.round + verdict.round_count),
        )
        events = self._debouncer.process_verdict(verdict)
        has_just_trained = verdict.training and not self.fuser.is_training
        if events or has_just_trained or time.monotonic() > self._saved_at + SAVE_INTERVAL_SECONDS:
            self._write_state_or_warn()
        return verdict, events

    def _write_state_or_warn(self) -> None:
        try:
            self.write_state()
        except OSError as error:
            self._warn(f"cannot save {self._state_path}: {error.strerror}")
