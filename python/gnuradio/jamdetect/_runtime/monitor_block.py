"""The adapter between GNU Radio's streams and the library's `Monitor`."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.stream_tags import RadioTagTracker, group_tags_by_sample
from gnuradio.jamdetect._runtime.top_block_hooks import filter_final_events
from jamdetect.errors import InputError
from jamdetect.events import Event, serialize_event
from jamdetect.measurement.frames import Samples
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap


class MonitorProtocol(Protocol):
    """The methods of `Monitor` that the block calls."""

    @property
    def receiver(self) -> Receiver: ...
    def feed(self, samples: Samples) -> list[Event]: ...
    def report_gap(self, lost_samples: int | None) -> list[Event]: ...
    def retune(self, receiver: Receiver) -> list[Event]: ...
    def finish(self) -> list[Event]: ...


MonitorT = TypeVar("MonitorT", bound=MonitorProtocol)


class MonitorBlock(Block, Generic[MonitorT]):
    """Passes samples, gaps and retunes to a monitor, and sends its events on the port `events`.

    It has one complex input for each antenna or, with `frame_length`, one input of vectors from
    `frame_collector`. `on_event` is called with each event in the block's thread. Hold
    `monitor_lock` to use `monitor` from another thread.
    """

    _fed_item_count: int

    def __init__(
        self,
        name: str,
        monitor: MonitorT,
        frame_length: int | None = None,
        on_event: Callable[[Event], None] | None = None,
        out_sig: Sequence[Any] = (),
    ) -> None:
        in_sig = self.get_input_types(monitor.receiver.antennas, frame_length)
        super().__init__(name, in_sig, out_sig, out_ports=["events"])
        self.monitor = monitor
        self.monitor_lock = threading.RLock()
        self.on_event = on_event
        self._frame_length = frame_length
        self._tag_tracker = RadioTagTracker(monitor.receiver)
        self._reset_counters()
        self.configure_batching(monitor.receiver.rate_hz, frame_length or 1)

    @staticmethod
    def get_input_types(antennas: int, frame_length: int | None) -> list[Any]:
        """Return the item type of each input."""
        if frame_length:
            return [(np.complex64, (antennas * frame_length,))]
        return [np.complex64] * antennas

    def begin_run(self) -> None:
        self._reset_counters()

    def resume_run(self) -> None:
        self._origin_item, self._processed_item_count = self._fed_item_count, 0
        with self.monitor_lock:
            if self._fed_item_count:
                # GNU Radio does not say how many samples were in the buffers.
                self.publish_events(self.monitor.report_gap(None))

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        item_count = min(map(len, inputs))
        self.process_items(inputs, 0, item_count)
        self.gateway.consume_each(item_count)
        return item_count

    def process_items(self, inputs: list[np.ndarray], first_item: int, stop_item: int) -> None:
        """Pass the input items [first_item, stop_item) and their tags to the monitor."""
        item_samples = self._frame_length or 1
        self._fed_item_count += stop_item - first_item
        buffer_start_sample = self.gateway.nitems_read(0) * item_samples
        next_sample = buffer_start_sample + first_item * item_samples
        tags = self.gateway.get_tags_in_window(0, first_item, stop_item)
        with self.monitor_lock:
            for sample_index, tag_values in group_tags_by_sample(tags, self._frame_length):
                self._feed_samples(
                    inputs, next_sample - buffer_start_sample, sample_index - buffer_start_sample
                )
                self.handle_tags(self._origin_item * item_samples + sample_index, tag_values)
                next_sample = sample_index
            self._feed_samples(inputs, next_sample - buffer_start_sample, stop_item * item_samples)

    def handle_tags(self, sample_index: int, tag_values: dict[str, Any]) -> None:
        """Pass the gap or retune that the tags on the next sample indicate to the monitor."""
        for change in self._tag_tracker.process_tags(sample_index, tag_values):
            if isinstance(change, Gap):
                self.publish_events(self.monitor.report_gap(change.lost_samples))
            else:
                self.publish_events(self.monitor.retune(change))

    def publish_events(self, events: Iterable[Event]) -> None:
        """Publish events as PMT dictionaries."""
        for event in events:
            self.publish_event(serialize_event(event))
            if self.on_event is not None:
                self.on_event(event)

    def finish_run(self) -> None:
        with self.monitor_lock:
            try:
                events = self.monitor.finish()
            except InputError:
                # Stopping the flowgraph during training is not an input error.
                if self.has_input_ended and (self.run is None or self.run.error is None):
                    raise
                return
            self.publish_events(filter_final_events(self.run, events))

    def _reset_counters(self) -> None:
        # Items given to the monitor in this run, and those of them that are not consumed yet.
        self._fed_item_count = self._processed_item_count = 0
        # The index in this run of the item from which GNU Radio's counters start.
        self._origin_item = 0

    def _feed_samples(self, inputs: list[np.ndarray], start_index: int, stop_index: int) -> None:
        if start_index == stop_index:
            return
        if frame_samples := self._frame_length:
            frames = inputs[0][start_index // frame_samples : -(-stop_index // frame_samples)]
            samples: Any = frames.reshape(len(frames), -1, frame_samples)
            if start_index % frame_samples or stop_index % frame_samples:
                offset = start_index % frame_samples
                samples = np.hstack(samples)[:, offset : offset + stop_index - start_index]
        else:
            samples = [stream[start_index:stop_index] for stream in inputs]
        self.publish_events(self.monitor.feed(samples))
