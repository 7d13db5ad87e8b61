"""A bounded selection of a run's events, for the report."""

import heapq
from collections.abc import Iterable

from jamdetect.events import End, Event, Health, Summary

MAX_EVENTS = 1000
MAX_HEALTH_EVENTS = 200


class EventSelection:
    """Keeps the MAX_EVENTS highest-priority events and the first MAX_HEALTH_EVENTS problems.

    `event_count` and `health_count` include the discarded ones.
    """

    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.summary: Summary | None = None
        self.health: list[Health] = []
        self.event_count = self.health_count = 0
        self.has_retune = False
        self._heap: list[tuple[bool, int, int, End]] = []
        for event in events:
            self.add_event(event)

    def add_event(self, event: Event) -> None:
        if isinstance(event, End):
            self.event_count += 1
            # Priority: jamming first, then the longest, then the earliest.
            entry = event.jamming, event.sample - event.start_sample, -self.event_count, event
            push = heapq.heappush if len(self._heap) < MAX_EVENTS else heapq.heappushpop
            push(self._heap, entry)
        elif isinstance(event, Health):
            self.health_count += 1
            self.has_retune |= event.problem == "retune"
            if len(self.health) < MAX_HEALTH_EVENTS:
                self.health.append(event)
        elif isinstance(event, Summary):
            self.summary = event

    @property
    def ends(self) -> list[End]:
        """The retained events, sorted by `start_sample`."""
        return sorted((end for *_, end in self._heap), key=lambda end: end.start_sample)
