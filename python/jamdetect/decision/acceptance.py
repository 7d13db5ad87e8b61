"""Withholding the harmless events of the sources that the operator has accepted."""

from collections.abc import Iterable

from jamdetect.events import End, Event, Start, Update


class AcceptanceFilter:
    """Passes events, except those of accepted sources that are no jamming.

    While any source is accepted, a `Start` waits for its event's first description, which names
    the source. The call of jamming comes with a description too, so it is not delayed.

    Attributes:
        accepted_ids: Can be replaced at any time. An event that has been passed gets its `End`.
        withheld_count: The number of unfamiliar events that have ended without being passed.
    """

    def __init__(self) -> None:
        self.accepted_ids: frozenset[str] = frozenset()
        self.withheld_count = 0
        self._withheld_starts: dict[int, Start] = {}
        self._latest_events: dict[int, Start | Update] = {}

    @property
    def ignored_event_ids(self) -> set[int]:
        """The open events that do not count for the monitor's state."""
        latest_events = self._latest_events.values()
        accepted_ids = {each.id for each in latest_events if self._is_accepted(each)}
        return accepted_ids | self._withheld_starts.keys()

    def get_open_events(self) -> list[Start | Update]:
        """Return the last event of each open one that has been passed."""
        return list(self._latest_events.values())

    def filter_events(self, events: Iterable[Event]) -> list[Event]:
        passed: list[Event] = []
        for event in events:
            if isinstance(event, Start) and self.accepted_ids:
                self._withheld_starts[event.id] = event
            elif isinstance(event, Update | End) and event.id in self._withheld_starts:
                passed += self._release_event(event)
            else:
                passed.append(event)
        for event in passed:
            if isinstance(event, End):
                self._latest_events.pop(event.id, None)
            elif isinstance(event, Start | Update):
                self._latest_events[event.id] = event
        return passed

    def _release_event(self, event: Update | End) -> list[Event]:
        if not self._is_accepted(event):
            return [self._withheld_starts.pop(event.id), event]
        if isinstance(event, End):
            del self._withheld_starts[event.id]
            self.withheld_count += 1
        return []

    def _is_accepted(self, event: Start | Update | End) -> bool:
        if isinstance(event, Start) or event.jamming or event.fault is not None:
            return False
        return event.source_id in self.accepted_ids
