"""Base class of all blocks: error propagation, batching and delivery of the final messages."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from gnuradio.jamdetect._runtime import top_block_hooks
from gnuradio.jamdetect._runtime.messages import MessagePublisher
from jamdetect.console import print_line

WORK_DONE = int(gr.WORK_DONE)
WORK_CALLED_PRODUCE = int(gr.WORK_CALLED_PRODUCE)

# Time for which a block with less than one batch of input lets samples accumulate. A longer time
# reduces CPU load, since each call into Python has a fixed overhead, and delays alarms by half of
# that time on average.
BATCH_INTERVAL_SECONDS = 0.002
# A block without stream outputs waits up to this long, while it gets fewer than SHORT_BATCH_SAMPLES
# over all inputs in that time. The bound leaves room in the latency budget of 5 ms.
MAX_BATCH_INTERVAL_SECONDS = 0.003
SHORT_BATCH_SAMPLES = 1 << 15
# Minimum batch size that amortizes the overhead of a call.
MIN_BATCH_SAMPLES = 1 << 16
# Batch duration of a block with a backlog, unless the batch of all inputs would exceed
# CPU_CACHE_SAMPLES. Longer batches would make a throttled source's output bursty.
MAX_BATCH_SECONDS = 0.01
CPU_CACHE_SAMPLES = 1 << 19
# Maximum time for which a source's `work` blocks, so that the flowgraph can be stopped.
SOURCE_POLL_SECONDS = 0.1

_get_capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_AddressSpace: Any = ctypes.c_char * sys.maxsize


class CloseOrder(IntEnum):
    """Order in which blocks are closed: message senders before their receivers."""

    STREAM_CONSUMER = 0
    MESSAGE_SENDER = 1
    MESSAGE_SINK = 2


def _view_buffer(capsule: object, dtype: np.dtype, item_count: int) -> np.ndarray:
    """Return a zero-copy view of the first `item_count` items of a GNU Radio buffer."""
    # GNU Radio's own conversion defines a class on each call, and is ten times slower.
    return np.frombuffer(
        _AddressSpace.from_address(_get_capsule_address(capsule, None)), dtype, item_count
    )


class Block(gr.basic_block):
    """A block whose errors stop the flowgraph and are raised by its `run` or `wait`.

    Override `work` (one output item for each input item) or `general_work`, and as needed
    `begin_run` and `finish_run`. Receive messages with `add_message_handler`, and send them with
    `publisher.publish`.

    Attributes:
        instance_name: Identifies the block in its events if it has no alias. GRC sets it to the
            block's ID, which as an alias would have to be unique in the process.
    """

    def __init__(
        self,
        name: str,
        in_sig: Sequence[Any] = (),
        out_sig: Sequence[Any] = (),
        out_ports: Sequence[str] = (),
    ) -> None:
        super().__init__(name, list(in_sig), list(out_sig))
        self.publisher = MessagePublisher(self, out_ports)
        self.instance_name: str | None = None
        self.has_stream_input = bool(in_sig)
        if in_sig:
            self.close_order = CloseOrder.STREAM_CONSUMER
        else:
            self.close_order = CloseOrder.MESSAGE_SENDER if out_ports else CloseOrder.MESSAGE_SINK
        self.has_input_ended = False
        self.error: BaseException | None = None
        self.run: top_block_hooks.FlowgraphRun | None = None
        self._input_dtypes = [np.dtype(item) for item in in_sig]
        self._output_dtypes = [np.dtype(item) for item in out_sig]
        self._handlers: dict[str, Callable[[Any], None]] = {}
        self._buffer_items = self._batch_items = 0
        self._interval_seconds = BATCH_INTERVAL_SECONDS
        self._is_open = False
        self._close_lock = threading.Lock()
        top_block_hooks.unregistered_blocks.add(self)

    def begin_run(self) -> None:
        """Initialize the state for a run."""

    def finish_run(self) -> None:
        """Finalize a run after end of input or a stop. Messages sent here are still delivered."""

    def pause_run(self) -> None:
        """Save what is needed from the input buffers, after a stop or a `lock`."""

    def resume_run(self) -> None:
        """Continue after `unlock`, which has emptied all buffers and reset their item counters."""

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        """Process equally long inputs and outputs, and return the number of items processed."""
        raise NotImplementedError

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        item_count = min(map(len, inputs + outputs))
        processed_count = self.work(
            [buffer[:item_count] for buffer in inputs], [buffer[:item_count] for buffer in outputs]
        )
        self.gateway.consume_each(max(processed_count, 0))
        return processed_count

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [1] * ninputs

    def add_message_handler(self, port: str, handler: Callable[[Any], None]) -> None:
        """Add an input message port, whose PMTs go to `handler`."""

        def handle_message(message: Any) -> None:
            self._call_guarded(handler, message)

        # GNU Radio looks a handler up on the block, by name.
        handle_message.__name__ = f"_handle_{port}"
        setattr(self, handle_message.__name__, handle_message)
        self._handlers[port] = handle_message
        self.message_port_register_in(pmt.intern(port))
        self.set_msg_handler(pmt.intern(port), handle_message)

    def configure_batching(
        self, rate_hz: float, item_samples: int = 1, held_items: int = 0, decimation: int = 1
    ) -> None:
        """Request large buffers, and few large `work` calls instead of many small ones.

        `item_samples` is the number of samples per antenna in an input item, `held_items` the
        number of items that the block may leave unconsumed, and `decimation` the number of input
        items per output item.
        """
        stream_count = (
            sum(item.itemsize for item in self._input_dtypes) / gr.sizeof_gr_complex / item_samples
        )
        max_batch_samples = min(
            rate_hz * MAX_BATCH_SECONDS, CPU_CACHE_SAMPLES / max(stream_count, 1)
        )
        batch_samples = max(MIN_BATCH_SAMPLES, rate_hz * BATCH_INTERVAL_SECONDS, max_batch_samples)
        if not self._output_dtypes:
            seconds = SHORT_BATCH_SAMPLES / (rate_hz * max(stream_count, 1))
            self._interval_seconds = min(
                max(seconds, BATCH_INTERVAL_SECONDS), MAX_BATCH_INTERVAL_SECONDS
            )
        self._batch_items = max(1, round(batch_samples / item_samples))
        self._buffer_items = -(-(2 * self._batch_items + held_items) // decimation)
        # GNU Radio sizes the input and output buffers at twice the output multiple. `start` resets
        # it to 1, since it would delay alarms at low rates and drop the tail of a finite stream.
        self.set_output_multiple(self._buffer_items)

    def count_new_items(self, available_counts: list[int]) -> int:
        """Return the number of unprocessed items, given the item count on each input."""
        return min(available_counts)

    def report_failure(self, error: BaseException) -> None:
        """Stop the run with `error`. Thread-safe."""
        if self.error is None:
            self.error = error
            # A GUI program may not call `wait` for hours, so the error is printed immediately.
            if self.run is None or not (self.run.is_awaited or self.run.error):
                self.print_warning(str(error))
            if self.run is not None:
                self.run.report_failure(error)

    def publish_event(self, fields: Mapping[str, Any]) -> None:
        """Send `fields` on the port `events`, with the field `block` if this block is named."""
        name = self.alias() if self.gateway.alias_set() else self.instance_name
        self.publisher.publish("events", {**fields, "block": name} if name else fields)

    def print_warning(self, text: str) -> None:
        """Write a line to standard error. GNU Radio's own log goes to standard output."""
        print_line(f"{self.name()}: {text}", err=True)

    def handle_queued_messages(self) -> None:
        """Handle the messages that arrived after GNU Radio stopped the block."""
        for port, handler in self._handlers.items():
            while (message := self.delete_head_nowait(pmt.intern(port))) is not None:
                handler(message)

    def close(self) -> None:
        """Handle the messages still queued, then call `finish_run`, once in each run."""
        with self._close_lock:
            self.handle_queued_messages()
            if self._is_open:
                self._is_open = False
                self._call_guarded(self.finish_run)

    def start(self) -> bool:
        self.run = top_block_hooks.get_starting_run() or self.run
        if self.run is not None:
            self.run.register_block(self)
        self.publisher.adopt_subscriptions()
        self.has_input_ended = False
        if self._buffer_items:
            self.set_output_multiple(1)
        if not self._is_open:
            self._is_open, self.error = True, None
            self._call_guarded(self.begin_run)
        else:
            self._call_guarded(self.resume_run)
        return True

    def stop(self) -> bool:
        self.has_input_ended = self.detail().done() or self.finished()
        # Otherwise the flowgraph is only locked, or was stopped and `wait` will close the block.
        if self.has_input_ended:
            if self.close_order is not CloseOrder.MESSAGE_SINK:
                self.close()
            if self.run is not None:
                self.run.mark_input_ended(self)
        elif self._is_open:
            self._call_guarded(self.pause_run)
        if self._buffer_items:
            self.set_output_multiple(self._buffer_items)
        return True

    def handle_general_work(
        self, noutput_items: int, ninput_items: list[int], inputs: list[Any], outputs: list[Any]
    ) -> int:
        entry_time = time.monotonic()
        is_underfilled = bool(inputs) and self.count_new_items(ninput_items) < self._batch_items
        written_count = self.gateway.nitems_written(0) if is_underfilled and outputs else 0
        result = self._call_guarded(
            self.general_work,
            list(map(_view_buffer, inputs, self._input_dtypes, ninput_items)),
            [
                _view_buffer(*port, noutput_items)
                for port in zip(outputs, self._output_dtypes, strict=False)
            ],
        )
        if self.error is not None:
            return WORK_DONE
        if is_underfilled and outputs:
            # A full output buffer means that more work is pending, so do not sleep.
            is_underfilled = (
                max(result, self.gateway.nitems_written(0) - written_count) < noutput_items
            )
        if is_underfilled:
            time.sleep(max(0.0, entry_time + self._interval_seconds - time.monotonic()))
        return result

    def _call_guarded(self, function: Callable[..., Any], *args: Any) -> Any:
        if self.error is None:
            try:
                return function(*args)
            except BaseException as error:
                self.report_failure(error)
        return None
