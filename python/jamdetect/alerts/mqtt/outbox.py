"""The messages that the broker has not yet acknowledged."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

MAX_QUEUED_MESSAGES = 10_000


@dataclass(frozen=True, eq=False)
class Message:
    """A QoS 1 message. A broker deletes a retained one after `expiry_seconds`, if that is set."""

    topic: str
    payload: bytes
    is_retained: bool = False
    expiry_seconds: int | None = None


class Outbox:
    """A thread-safe queue of events, and the latest retained message of each topic.

    Retained messages are sent first, so the current state never waits behind a backlog.
    """

    def __init__(self, retained_messages: Iterable[Message] = ()) -> None:
        self._events: deque[Message] = deque(maxlen=MAX_QUEUED_MESSAGES)
        self._retained = {message.topic: message for message in retained_messages}
        self._unsent_retained = dict(self._retained)
        self._acknowledged_count = 0
        self._condition = threading.Condition()

    @property
    def event_count(self) -> int:
        return len(self._events)

    def add_message(self, message: Message) -> bool:
        """Queue `message`. Return False if the oldest event was dropped to make room."""
        with self._condition:
            self._condition.notify_all()
            if message.is_retained:
                self._retained[message.topic] = self._unsent_retained[message.topic] = message
                return True
            has_room = len(self._events) < MAX_QUEUED_MESSAGES
            self._events.append(message)
            return has_room

    def requeue_retained(self) -> None:
        """Queue every retained message again, since a restarted broker may have lost them."""
        with self._condition:
            self._unsent_retained = dict(self._retained)

    def wait_for_message(self, timeout_seconds: float) -> Message | None:
        """Return the next message, which stays queued until `acknowledge_message`."""
        with self._condition:
            return self._condition.wait_for(self._get_next_message, timeout_seconds)

    def acknowledge_message(self, message: Message) -> None:
        with self._condition:
            if self._unsent_retained.get(message.topic) is message:
                del self._unsent_retained[message.topic]
            elif self._events and self._events[0] is message:
                self._events.popleft()
            self._acknowledged_count += 1
            self._condition.notify_all()

    def wait_until_empty(self, timeout_seconds: float) -> bool:
        """Return False once `timeout_seconds` have passed without an acknowledgment."""
        with self._condition:
            while self._get_next_message():
                has_progress = partial(self._has_progressed, self._acknowledged_count)
                if not self._condition.wait_for(has_progress, timeout_seconds):
                    return False
            return True

    def _has_progressed(self, previous_count: int) -> bool:
        return self._acknowledged_count > previous_count

    def _get_next_message(self) -> Message | None:
        return next(iter(self._unsent_retained.values() or self._events), None)
