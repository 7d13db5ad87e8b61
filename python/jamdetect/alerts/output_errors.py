"""Output failures, reported as `health` events so that they do not stop detection."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from jamdetect.errors import JamdetectError
from jamdetect.events import Health


class OutputErrorTracker:
    """Emits one event when an output starts to fail, and one when it recovers. Thread-safe.

    With `on_transition`, that function gets each event's detail at once, and none is queued.
    """

    def __init__(self, on_transition: Callable[[str], None] | None = None) -> None:
        self._on_transition = on_transition
        self._failing_outputs: set[str] = set()
        self._transitions: deque[tuple[str, bool]] = deque()
        self._lock = threading.Lock()

    def set_error(self, output: str, reason: str) -> None:
        with self._lock:
            if output not in self._failing_outputs:
                self._failing_outputs.add(output)
                self._add_transition(f"{output}: {reason}", is_over=False)

    def clear_error(self, output: str) -> None:
        with self._lock:
            if output in self._failing_outputs:
                self._failing_outputs.remove(output)
                self._add_transition(f"{output}: works again", is_over=True)

    @contextmanager
    def catch_errors(self, output: str) -> Iterator[None]:
        """Record an OSError or JamdetectError of the block, as from a full or missing disk."""
        try:
            yield
        except (OSError, JamdetectError) as error:
            # A path can contain undecodable bytes, which JSON cannot represent.
            self.set_error(output, str(error).encode(errors="backslashreplace").decode())

    @contextmanager
    def track_result(self, output: str) -> Iterator[None]:
        """As `catch_errors`, and clear the error if the block succeeds."""
        with self.catch_errors(output):
            yield
            self.clear_error(output)

    def drain_events(self, sample_index: int) -> Iterator[Health]:
        """Yield an event for each transition since the last call."""
        while self._transitions:
            detail, is_over = self._transitions.popleft()
            yield Health("output", sample_index, detail, is_over)

    def _add_transition(self, detail: str, is_over: bool) -> None:
        if self._on_transition is None:
            self._transitions.append((detail, is_over))
        else:
            self._on_transition(detail)
