"""Associates this package's blocks with the top block that runs them.

GNU Radio gives a Python block no way to end a run with an error: an exception in `work` hangs
`run()`, and one in a message handler leaves the block dead and the exit status 0. Nor does it tell
a block when the run is over. So importing this module wraps `start`, `unlock` and `wait` of
`gr.top_block`. A flowgraph without these blocks is unaffected.
"""

import functools
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from gnuradio import gr

from jamdetect.events import Event, Summary

if TYPE_CHECKING:
    from gnuradio.jamdetect._runtime.block import Block


class FlowgraphRun:
    """One run of a top block, from `start` until `wait` returns."""

    def __init__(self, top_block: gr.top_block) -> None:
        self.error: BaseException | None = None
        self.is_awaited = False
        self._top_block = weakref.ref(top_block)
        self._blocks: list[Block] = []
        self._streaming_blocks: set[Block] = set()
        self._ended_blocks: list[Block] = []
        self._stop_thread: threading.Thread | None = None
        self._lock = threading.Lock()

    def register_block(self, block: "Block") -> None:
        """Register a starting block, and keep it alive as long as the top block."""
        with self._lock:
            if block not in self._blocks:
                self._blocks.append(block)
            if block.has_stream_input:
                self._streaming_blocks.add(block)
        unregistered_blocks.discard(block)

    def mark_input_ended(self, block: "Block") -> None:
        """Record that `block` is done; notify message receivers once all stream blocks are.

        A block without streams stops as soon as the first of its senders reports that it is done.
        """
        with self._lock:
            self._streaming_blocks.discard(block)
            self._ended_blocks.append(block)
            if self._streaming_blocks:
                return
            ended_blocks, self._ended_blocks = self._ended_blocks, []
        for sender in ended_blocks:
            sender.publisher.notify_receivers_done()

    def report_failure(self, error: BaseException) -> None:
        """Stop the flowgraph; `wait` will raise the first error."""
        with self._lock:
            if self.error is not None:
                return
            self.error = error
            if top_block := self._top_block():
                # Stop from another thread: while blocks start, `start` holds the lock of `stop`.
                self._stop_thread = threading.Thread(target=top_block.stop, daemon=True)
                self._stop_thread.start()

    def close(self) -> None:
        """Close all blocks, senders before receivers, and raise the run's first error."""
        for block in sorted(self._blocks, key=lambda block: block.close_order):
            block.close()
        if self._stop_thread is not None:
            self._stop_thread.join()
        if self.error is not None:
            raise self.error


# GNU Radio holds no reference to a Python block, and crashes if it has been garbage-collected.
unregistered_blocks: set["Block"] = set()
_starting_runs: list[FlowgraphRun] = []
_start_lock = threading.RLock()


def get_starting_run() -> FlowgraphRun | None:
    """Return the run whose blocks are being started. GNU Radio's `start` waits for them all."""
    return _starting_runs[-1] if _starting_runs else None


def _get_run(top_block: gr.top_block) -> FlowgraphRun:
    return vars(top_block).get("_jamdetect_run") or FlowgraphRun(top_block)


@contextmanager
def _register_blocks_with(run: FlowgraphRun) -> Iterator[None]:
    with _start_lock:
        _starting_runs.append(run)
        try:
            yield
        finally:
            _starting_runs.pop()


_original_start, _original_unlock, _original_wait = (
    gr.top_block.start,
    gr.top_block.unlock,
    gr.top_block.wait,
)


@functools.wraps(_original_start)
def _start_top_block(top_block: gr.top_block, *args: Any, **kwargs: Any) -> None:
    run = FlowgraphRun(top_block)
    with _register_blocks_with(run):
        _original_start(top_block, *args, **kwargs)
    top_block._jamdetect_run = run


@functools.wraps(_original_unlock)
def _unlock_top_block(top_block: gr.top_block) -> None:
    with _register_blocks_with(_get_run(top_block)):
        _original_unlock(top_block)


@functools.wraps(_original_wait)
def _wait_for_top_block(top_block: gr.top_block) -> None:
    run = _get_run(top_block)
    run.is_awaited = True
    _original_wait(top_block)
    run.close()


gr.top_block.start, gr.top_block.unlock, gr.top_block.wait = (
    _start_top_block,
    _unlock_top_block,
    _wait_for_top_block,
)


def filter_final_events(run: FlowgraphRun | None, events: list[Event]) -> list[Event]:
    """Return a block's final `events`, without the summary if an error aborted the run.

    The summary's verdict would be mistaken for a verdict on the whole input.
    """
    has_failed = run is not None and run.error is not None
    return [event for event in events if not (has_failed and isinstance(event, Summary))]
