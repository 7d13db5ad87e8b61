"""Runs a source into a block until end of input, a stall or a termination signal."""

import atexit
import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any

from gnuradio import blocks, gr

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.tcp_radio_block import TcpRadioBlock
from gnuradio.jamdetect.sources.base import Source
from jamdetect.errors import SourceError
from jamdetect.signals import catch_termination_signals

POLL_INTERVAL_SECONDS = 0.1
# Addition to the stall timeout before the first samples, for a timed start or a ZeroMQ connection.
STARTUP_GRACE_SECONDS = 3.0
# Time allowed for a driver to return after the flowgraph is stopped.
STOP_TIMEOUT_SECONDS = 3.0
# Output buffer duration of a live source. A longer backlog in the block drops samples.
BUFFER_SECONDS = 0.5
MAX_BUFFER_BYTES = 256 << 20
MIN_BUFFER_SAMPLES = 1 << 17


def run_source(
    source: Source,
    block: Block,
    duration_seconds: float | None = None,
    *,
    scanner: Block | None = None,
    messages: Iterable[tuple[gr.basic_block, str, gr.basic_block, str]] = (),
    on_poll: Callable[[], None] = lambda: None,
    should_stop: Callable[[], bool] | None = None,
) -> None:
    """Feed `block`, which has one input for each antenna. Must run in the main thread.

    It returns at the end of the input, after `duration_seconds` seconds of samples, or on a
    termination signal, and raises a block's error or a SourceError. In every case the block has
    finished.

    Args:
        scanner: Goes before `block`. The samples that it discards are no part of the duration.
        messages: Further connections, as the arguments of `msg_connect`.
        on_poll: Called every POLL_INTERVAL_SECONDS.
        should_stop: Ends the run, for a caller that catches the signals itself.
    """
    top_block = gr.top_block("jamdetect")
    sample_limit = (
        None if duration_seconds is None else round(duration_seconds * source.receiver.rate_hz)
    )
    _connect_source(top_block, source, scanner, block, sample_limit)
    for connection in messages:
        top_block.msg_connect(*connection)
    with nullcontext(should_stop) if should_stop else catch_termination_signals() as is_stopped:
        flowgraph_thread = _FlowgraphThread(top_block)
        watchdog = _StallWatchdog(source)
        try:
            while not flowgraph_thread.ended.wait(POLL_INTERVAL_SECONDS) and not is_stopped():
                on_poll()
                # Querying a block while GNU Radio is still connecting it would crash.
                if not flowgraph_thread.started.is_set():
                    written_count = read_count = 0
                elif block.nitems_read(0) == sample_limit:
                    break  # `head` ends only on the following sample.
                else:
                    written_count = source.block.nitems_written(0)
                    read_count = (scanner or block).nitems_read(0)
                # A server's client detects stalls itself: it outputs nothing during a calibration.
                if source.is_live and not isinstance(source.block, TcpRadioBlock):
                    watchdog.check_progress(written_count, read_count)
        finally:
            flowgraph_thread.stop(block)
    if error := flowgraph_thread.error or block.error:
        raise error


def _connect_source(
    top_block: gr.top_block,
    source: Source,
    scanner: Block | None,
    block: Block,
    sample_limit: int | None,
) -> None:
    receiver = source.receiver
    if source.is_live:
        source.block.set_min_output_buffer(_compute_buffer_samples(source))
    for port in range(receiver.antennas):
        endpoints: list[Any] = [(source.block, port)]
        if scanner is not None:
            endpoints.append((scanner, port))
        if sample_limit is not None:
            endpoints.append(blocks.head(gr.sizeof_gr_complex, sample_limit))
        top_block.connect(*endpoints, (block, port))


def _compute_buffer_samples(source: Source) -> int:
    max_samples = MAX_BUFFER_BYTES // (gr.sizeof_gr_complex * source.receiver.antennas)
    return max(
        MIN_BUFFER_SAMPLES, min(max_samples, round(BUFFER_SECONDS * source.receiver.rate_hz))
    )


class _FlowgraphThread:
    """Starts and awaits a flowgraph in a thread, since a driver can hang in either."""

    def __init__(self, top_block: gr.top_block) -> None:
        self.started, self.ended = threading.Event(), threading.Event()
        self.error: BaseException | None = None
        self._top_block = top_block
        threading.Thread(target=self._run_flowgraph, name="flowgraph", daemon=True).start()

    def _run_flowgraph(self) -> None:
        try:
            self._top_block.start()
            self.started.set()
            self._top_block.wait()
        except BaseException as error:
            self.error = error
        self.ended.set()

    def _stop_flowgraph(self) -> None:
        self.started.wait()
        self._top_block.stop()

    def stop(self, block: Block) -> None:
        threading.Thread(target=self._stop_flowgraph, daemon=True).start()
        if not self.ended.wait(STOP_TIMEOUT_SECONDS):
            block.close()
            if not self.ended.wait(STOP_TIMEOUT_SECONDS / 3):
                atexit.register(_exit_without_cleanup)


def _exit_without_cleanup() -> None:
    """Exit without GNU Radio's destructors, which would wait for the driver indefinitely."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(2)


class _StallWatchdog:
    """Distinguishes a stalled source from one that is blocked by backpressure."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._written_count = 0
        # Accumulated per poll, not from a clock, so that suspending the process is not a stall.
        self._idle_seconds = 0.0

    def check_progress(self, written_count: int, read_count: int) -> None:
        self._idle_seconds += POLL_INTERVAL_SECONDS
        if (
            written_count != self._written_count
            or written_count - read_count > _compute_buffer_samples(self._source) // 2
        ):
            self._written_count, self._idle_seconds = written_count, 0.0
        config = self._source.config
        timeout_seconds = config.stall_timeout_seconds + (
            0 if written_count else STARTUP_GRACE_SECONDS
        )
        if self._idle_seconds >= timeout_seconds:
            failure = "stalled or disconnected" if written_count else "did not start"
            raise SourceError(f"{config.source} {failure}: no samples for {timeout_seconds:g} s")
