"""Numbered `Start`, `Update` and `End` events, of which several can be open."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from jamdetect.events import End, Event, EventEstimate, Start, Update
from jamdetect.settings import Settings


class EventState(Enum):
    # Open, but still shorter than `min_duration_seconds`.
    PENDING = auto()
    REPORTED = auto()


@dataclass
class OpenEvent:
    """An event from its first frame to the frame after its last one so far.

    Attributes:
        estimate: The last estimate that was passed to the assembler.
    """

    onset_index: int
    stop_index: int
    estimate: EventEstimate | None = None
    state: EventState = EventState.PENDING
    id: int = 0


class EventAssembler:
    """Numbers and counts events, and applies `min_duration_seconds` and `strict`.

    `decision_index` is always the number of frames received so far.

    Args:
        settings: Can be replaced at any time.
        start_sample: The index of frame 0's first sample in the stream.
    """

    def __init__(
        self,
        settings: Settings,
        frame_length: int,
        rate_hz: float,
        start_sample: int = 0,
    ) -> None:
        self.settings = settings
        self.last_id = 0
        self.frame_seconds = frame_length / rate_hz
        self.jamming_event_count = self.unfamiliar_event_count = 0
        self._frame_length, self._start_sample = frame_length, start_sample

    def update_event(
        self, event: OpenEvent, decision_index: int, estimate: EventEstimate | None = None
    ) -> list[Event]:
        """Return the `Start` of `event` if that is due, and an `Update` for a new `estimate`."""
        event.estimate = estimate or event.estimate
        events: list[Event] = []
        if event.state is EventState.PENDING:
            duration_seconds = (event.stop_index - event.onset_index) * self.frame_seconds
            if duration_seconds < self.settings.min_duration_seconds:
                return []
            self.last_id += 1
            event.state, event.id, estimate = EventState.REPORTED, self.last_id, event.estimate
            samples = map(self.to_sample_index, (event.onset_index, decision_index))
            events.append(Start(event.id, *samples))
        if estimate is not None:
            events.append(Update(**self._make_fields(event, decision_index, estimate)))
        return events

    def close_event(
        self, event: OpenEvent, decision_index: int, estimate: EventEstimate
    ) -> list[Event]:
        """Return the `End` of `event`, unless it was too short to be reported."""
        if event.state is EventState.PENDING:
            return []
        end = End(**self._make_fields(event, decision_index, estimate))
        self.jamming_event_count += end.jamming
        self.unfamiliar_event_count += not end.jamming and end.fault is None
        return [end]

    def to_sample_index(self, frame_index: int) -> int:
        return self._start_sample + frame_index * self._frame_length

    def _make_fields(
        self, event: OpenEvent, decision_index: int, estimate: EventEstimate
    ) -> dict[str, Any]:
        if self.settings.strict and estimate.fault is None and not estimate.jamming:
            estimate = replace(estimate, jamming=True, reason="strict: every event is jamming")
        return {
            "id": event.id,
            "start_sample": self.to_sample_index(event.onset_index),
            "sample": self.to_sample_index(event.stop_index),
            "decision_sample": self.to_sample_index(decision_index),
            **vars(estimate),
        }
