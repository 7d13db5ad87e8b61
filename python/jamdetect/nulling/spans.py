"""Which samples to filter: the frames above the threshold, in events that are to be canceled."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.events import Description, End, Event, EventEstimate, Start
from jamdetect.measurement.snippets import WINDOW_FRAMES

# Time after which an alarm frame passes unfiltered if no estimate has called for cancellation.
DECISION_TIMEOUT_FRAMES = 2 * WINDOW_FRAMES + 8


class JammedSpans:
    """Tracks a monitor's scores and events. An alarm frame is pending until it is characterized.

    Several events can be open. A frame is jammed if any of them is to be canceled.

    Attributes:
        scored_stop: The sample after the last frame with a score.
    """

    def __init__(self) -> None:
        self.scored_stop = 0
        self._pending: deque[tuple[int, int]] = deque()
        self._jammed: deque[tuple[int, int]] = deque()
        # Whether to cancel each open event, by id.
        self._open_events: dict[int, bool] = {}

    @property
    def decided_stop(self) -> int:
        """The sample up to which it is known which frames are jammed."""
        return self._pending[0][0] if self._pending else self.scored_stop

    def add_scores(self, batch: ScoreBatch) -> None:
        length = batch.frame_length
        self.scored_stop = batch.first_sample + len(batch.scores) * length
        starts = batch.first_sample + length * np.flatnonzero(batch.scores > 1)
        self._pending.extend((start, start + length) for start in starts.tolist())

    def add_events(
        self, events: Iterable[Event], should_cancel: Callable[[EventEstimate], bool]
    ) -> None:
        """Take the events that came with the last scores."""
        for event in events:
            if isinstance(event, Start):
                self._open_events[event.id] = False
            elif isinstance(event, Description):
                is_canceled = self._open_events[event.id] = should_cancel(event)
                if isinstance(event, End):
                    del self._open_events[event.id]
                # Otherwise an open event may yet claim these frames.
                if is_canceled or not self._open_events:
                    self._resolve_pending(event.sample, is_canceled)
        if any(self._open_events.values()):
            self.accept_pending()

    def _resolve_pending(self, stop: int, is_jammed: bool) -> None:
        """Decide the pending frames that start before the sample `stop`."""
        while self._pending and self._pending[0][0] < stop:
            frame = self._pending.popleft()
            if is_jammed:
                self._jammed.append(frame)

    def accept_pending(self) -> None:
        """Treat every pending frame as jammed."""
        self._jammed += self._pending
        self._pending.clear()

    def expire_pending(self) -> None:
        """Treat the frames that have been pending for DECISION_TIMEOUT_FRAMES as not jammed."""
        while self._pending:
            start, stop = self._pending[0]
            if self.scored_stop - start <= DECISION_TIMEOUT_FRAMES * (stop - start):
                break
            self._pending.popleft()

    def pop_jammed_mask(self, start: int, stop: int, frame_length: int) -> np.ndarray:
        """Return the mask of jammed frames in a range of samples, and discard up to its end."""
        mask = np.zeros(-(-(stop - start) // frame_length), bool)
        while self._jammed and self._jammed[0][0] < stop:
            first, last = (max(edge - start, 0) for edge in self._jammed[0])
            mask[first // frame_length : -(-last // frame_length)] = True
            if self._jammed[0][1] > stop:
                break
            self._jammed.popleft()
        return mask
