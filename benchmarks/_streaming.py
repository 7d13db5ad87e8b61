"""Event logs of monitors that are fed a scene, and their comparison with the ground truth."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from jamdetect.events import Event, serialize_event
from jamdetect.ground_truth import Episode


@dataclass
class EventLog:
    """The jamming events of a run, as JSON objects, and the counts of all others.

    Each of `jamming_ends` gains `first_call_sample`: when the event was first called jamming.
    """

    jamming_ends: list[dict[str, Any]] = field(default_factory=list)
    other_event_count: int = 0
    health_counts: Counter[str] = field(default_factory=Counter)
    verdict: str | None = None
    _first_call_samples: dict[int, int] = field(default_factory=dict)

    def add_events(self, events: Iterable[Event]) -> None:
        for event in map(serialize_event, events):
            if event.get("jamming"):
                decision_sample = event.get("decision_sample", event["sample"])
                self._first_call_samples.setdefault(event["id"], decision_sample)
            if event["event"] == "end":
                first_call_sample = self._first_call_samples.pop(event["id"], None)
                if event["jamming"]:
                    self.jamming_ends.append({**event, "first_call_sample": first_call_sample})
                else:
                    self.other_event_count += 1
            elif event["event"] == "health" and not event["over"]:
                self.health_counts[event["problem"]] += 1
            elif event["event"] == "summary":
                self.verdict = event["verdict"]

    def find_jamming_ends(self, episode: Episode, margin_samples: float) -> list[dict[str, Any]]:
        """Return the events that overlap `episode` and start at most `margin_samples` early."""
        return [
            end
            for end in self.jamming_ends
            if episode.start_sample - margin_samples <= end["start_sample"] < episode.stop_sample
            and end["sample"] > episode.start_sample
        ]
