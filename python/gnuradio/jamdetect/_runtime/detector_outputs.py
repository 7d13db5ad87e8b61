"""A detector block's optional output streams."""

import time
from collections import deque
from typing import Any

import numpy as np
import pmt

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from gnuradio.jamdetect._runtime.stream_tags import GAP_TAG
from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.events import End, Event, Start, State, serialize_event

START_TAG, END_TAG = "jamming_start", "jamming_end"
SCORE_TAG = "jamdetect_score"

# GNU Radio does not tell a block that its input has ended while items remain. So delayed samples
# are released after STALL_SECONDS without new ones.
STALL_SECONDS = 0.25


class PassThrough:
    """Copies the inputs to the outputs, delayed so that the onset of an event can be tagged."""

    def __init__(self, block: Block, item_samples: int, held_items: int, port_count: int) -> None:
        self._block = block
        self._item_samples = item_samples
        self._held_items = held_items
        # For each port, the tags to send: the item's index in the run, the key, value and source.
        self._tags: list[list[tuple[int, Any, Any, Any]]] = [[] for _ in range(port_count)]
        self._sent_count = 0
        # The held items that were saved from the input buffers before `unlock` emptied them.
        self._saved_streams: list[np.ndarray] = []
        self._last_progress = time.monotonic()

    @property
    def saved_count(self) -> int:
        return len(self._saved_streams[0]) if self._saved_streams else 0

    def add_event(self, event: Event) -> None:
        """Tag the sample where this event starts or ends."""
        if isinstance(event, Start | End):
            key = START_TAG if isinstance(event, Start) else END_TAG
            self._add_tag(event.sample // self._item_samples, key, serialize_event(event))

    def save_items(self, streams: list[np.ndarray]) -> None:
        """Copy `streams`, the output for the unconsumed input items, and those items' tags."""
        self._read_tags(len(streams[0]))
        older_streams = self._saved_streams or [stream[:0] for stream in streams]
        self._saved_streams = [
            np.concatenate(pair) for pair in zip(older_streams, streams, strict=True)
        ]

    def add_gap(self) -> None:
        """Tag a gap of unknown length after the saved items."""
        self._add_tag(self._sent_count + self.saved_count, GAP_TAG, None)

    def count_ready_items(self, processed_count: int, new_count: int) -> int:
        """Return how many of the items that the monitor has processed can be output."""
        if new_count or processed_count > self._held_items:
            self._last_progress = time.monotonic()
        is_stalled = time.monotonic() - self._last_progress > STALL_SECONDS
        return processed_count if is_stalled else max(0, processed_count - self._held_items)

    def copy_items(self, inputs: list[np.ndarray], outputs: list[np.ndarray], count: int) -> None:
        """Send `count` items on each stream, with their own tags and the events'."""
        self._read_tags(count)
        self._send_items(inputs, outputs, count)

    def send_saved_items(self, outputs: list[np.ndarray]) -> None:
        """Send as many of the saved items as fit."""
        count = min(self.saved_count, *map(len, outputs))
        self._send_items(self._saved_streams, outputs, count)
        self._saved_streams = [stream[count:] for stream in self._saved_streams]
        self._last_progress = time.monotonic()

    def _add_tag(self, item_index: int, key: str, value: Any) -> None:
        for tags in self._tags:
            tags.append((item_index, pmt.intern(key), to_pmt(value), pmt.PMT_F))

    def _read_tags(self, count: int) -> None:
        """Queue the tags of the next `count` input items."""
        block = self._block.gateway
        for port, tags in enumerate(self._tags if count else ()):
            shift = self._sent_count + self.saved_count - block.nitems_read(port)
            tags += [
                (tag.offset + shift, tag.key, tag.value, tag.srcid)
                for tag in block.get_tags_in_window(port, 0, count)
            ]

    def _send_items(self, streams: list[np.ndarray], outputs: list[np.ndarray], count: int) -> None:
        block, stop_index = self._block.gateway, self._sent_count + count
        for port, stream in enumerate(streams if count else ()):
            outputs[port][:count] = stream[:count]
            for item_index, *fields in self._tags[port]:
                if item_index < stop_index:
                    offset = block.nitems_written(port) + max(item_index - self._sent_count, 0)
                    block.add_item_tag(port, offset, *fields)
            self._tags[port] = [tag for tag in self._tags[port] if tag[0] >= stop_index]
            block.produce(port, count)
        self._sent_count = stop_index


class ScoreStream:
    """Sends one score for each frame, with the threshold at 1 and NaN where nothing was scored.

    Whenever the monitor's state changes, or the frames' spacing, a tag gives the state, the first
    sample of the tagged frame, the frame length and the center frequency, if that is known.
    """

    def __init__(self, block: Block, port: int) -> None:
        self._block = block
        self._port = port
        self._queue: deque[ScoreBatch] = deque()
        self._expected: tuple[Any, ...] = ()

    @property
    def has_queue(self) -> bool:
        """Whether scores are queued for space in the output."""
        return bool(self._queue)

    def add_scores(self, batch: ScoreBatch) -> None:
        """Queue the monitor's newest scores."""
        self._queue.append(ScoreBatch(batch.first_sample, batch.frame_length, batch.scores.copy()))

    def write(self, output: np.ndarray, state: State, frequency_hz: float | None) -> None:
        """Send as many scores as fit."""
        block, written_count = self._block.gateway, 0
        while self._queue and written_count < len(output):
            batch = self._queue.popleft()
            first, length = batch.first_sample, batch.frame_length
            count = min(len(batch.scores), len(output) - written_count)
            if count and (first, length, state, frequency_hz) != self._expected:
                tuning = {} if frequency_hz is None else {"frequency_hz": frequency_hz}
                value = to_pmt({"state": state, "sample": first, "frame_length": length, **tuning})
                offset = block.nitems_written(self._port) + written_count
                block.add_item_tag(self._port, offset, pmt.intern(SCORE_TAG), value)
            if count:
                self._expected = (first + count * length, length, state, frequency_hz)
            output[written_count : written_count + count] = batch.scores[:count]
            written_count += count
            if count < len(batch.scores):
                self._queue.appendleft(ScoreBatch(self._expected[0], length, batch.scores[count:]))
        block.produce(self._port, written_count)
