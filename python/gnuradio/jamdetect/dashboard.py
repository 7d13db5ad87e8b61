"""A live view of a detector."""

import threading
from collections import deque
from typing import Any

import numpy as np
import pmt

from gnuradio.jamdetect._runtime.block import Block, CloseOrder
from gnuradio.jamdetect._runtime.dashboard_widget import DashboardSnapshot, DashboardWidget
from gnuradio.jamdetect._runtime.detector_outputs import SCORE_TAG
from gnuradio.jamdetect._runtime.messages import from_pmt, parse_event
from jamdetect.errors import InputError
from jamdetect.events import Description, Event, Start, Status, Summary
from jamdetect.receiver import Receiver
from jamdetect.report.waterfall import Waterfall

# Capacity of the event list and of the spectrogram's annotations; the oldest are discarded.
MAX_DISPLAYED_EVENTS = 200


class dashboard(Block):
    """Show the state, the score against its threshold, a spectrogram and the events.

    Its inputs are one antenna's samples, a detector's score output, and its `events`. Put `widget`
    in a Qt layout, or show it. `seconds` is the time span of the plots.
    """

    def __init__(self, sample_rate: float = 1e6, seconds: float = 10.0, parent: Any = None) -> None:
        if not seconds > 0:
            raise InputError(f"seconds must be positive, got {seconds:g}")
        self._waterfall_args = Receiver(1, sample_rate).rate_hz, seconds
        super().__init__("dashboard", [np.complex64, np.float32])
        # The detector's final events are sent when it closes.
        self.close_order = CloseOrder.MESSAGE_SINK
        self._lock = threading.Lock()
        self.begin_run()
        self.configure_batching(sample_rate)
        self.add_message_handler("events", self._handle_event)
        self.widget = DashboardWidget(self.get_snapshot, parent)

    def begin_run(self) -> None:
        with self._lock:
            self._waterfall = Waterfall(*self._waterfall_args)
            self._state = "waiting"
            self._frequency_hz: float | None = None
            self._next_frame_sample = self._frame_length = 0
            self._events: deque[Event] = deque(maxlen=MAX_DISPLAYED_EVENTS)
            self._annotations: dict[int, Start | Description] = {}

    def get_snapshot(self) -> DashboardSnapshot:
        """Return a copy of the state that the widget draws."""
        # After the input ends, GNU Radio no longer dispatches the queued final events.
        if self.has_input_ended:
            self.handle_queued_messages()
        error = self.run.error if self.run else None
        with self._lock:
            waterfall = self._waterfall
            return DashboardSnapshot(
                "failed" if error else self._state,
                str(error or ""),
                waterfall.rate_hz,
                waterfall.first_column_index * waterfall.column_samples,
                waterfall.column_samples,
                waterfall.sample_count,
                waterfall.get_power_db(),
                waterfall.get_scores(),
                tuple(self._annotations.values()),
                tuple(self._events),
                self._frequency_hz,
            )

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [0, 0]

    def count_new_items(self, available_counts: list[int]) -> int:
        return available_counts[0]

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        samples, scores = inputs
        with self._lock:
            self._waterfall.add_samples(samples[:-1])
            next_index = 0
            for tag in self.get_tags_in_window(1, 0, len(scores), pmt.intern(SCORE_TAG)):
                tag_index = tag.offset - self.nitems_read(1)
                self._add_scores(scores[next_index:tag_index])
                fields, next_index = from_pmt(tag.value), tag_index
                self._next_frame_sample = fields["sample"]
                self._frame_length = fields["frame_length"]
                self._state, self._frequency_hz = fields["state"], fields.get("frequency_hz")
            self._add_scores(scores[next_index:])
        # Keep one sample: GNU Radio stops a block once any input is finished and empty, and the
        # scores arrive later than the samples.
        self.consume(0, len(samples[:-1]))
        self.consume(1, len(scores))
        return 0

    def _add_scores(self, scores: np.ndarray) -> None:
        self._waterfall.add_scores(self._next_frame_sample, self._frame_length, scores)
        self._next_frame_sample += len(scores) * self._frame_length

    def _handle_event(self, message: Any) -> None:
        try:
            event = parse_event(from_pmt(message))
        except InputError as error:
            self.print_warning(f"ignored a message: {error}")
            return
        with self._lock:
            if isinstance(event, Start | Description):
                self._annotations[event.id] = event
                if len(self._annotations) > MAX_DISPLAYED_EVENTS:
                    del self._annotations[next(iter(self._annotations))]
            if isinstance(event, Summary):
                self._state = "ended"
            if event is not None and not isinstance(event, Status):
                self._events.append(event)
