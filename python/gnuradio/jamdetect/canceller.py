"""Block that cancels jammers in the antenna streams."""

import time
from collections import deque
from typing import Any

import numpy as np

from gnuradio.jamdetect._runtime.block import WORK_CALLED_PRODUCE
from gnuradio.jamdetect._runtime.detector_block import MAX_HOLD_SECONDS, DetectorBlock
from gnuradio.jamdetect._runtime.detector_outputs import STALL_SECONDS
from jamdetect.nulling import Canceller, compute_max_hold_seconds
from jamdetect.receiver import Receiver


class canceller(DetectorBlock):
    """Output each antenna's stream, sample-aligned with the input, with jammers cancelled.

    It also detects, with the options, ports and tags of `jamming_detector`.
    """

    monitor: Canceller

    def __init__(
        self,
        antennas: int = 4,
        sample_rate: float = 1e6,
        train_seconds: float | None = None,
        detector: str | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            "canceller",
            detector,
            antennas,
            sample_rate,
            train_seconds,
            pass_through=True,
            hold_seconds=min(
                compute_max_hold_seconds(Receiver(antennas, sample_rate)), MAX_HOLD_SECONDS
            ),
            score_output=False,
            **options,
        )

    def begin_run(self) -> None:
        super().begin_run()
        self._output_chunks: deque[np.ndarray] = deque()
        self._last_progress_time = time.monotonic()

    def _process_buffers(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        """Consume input items only when their output is written, which keeps tag offsets valid."""
        assert self._pass_through_stream is not None
        available_count = min(map(len, inputs))
        if available_count > self._processed_item_count or self._output_chunks:
            self._last_progress_time = time.monotonic()
        self.process_items(inputs, self._processed_item_count, available_count)
        with self.monitor_lock:
            if time.monotonic() - self._last_progress_time > STALL_SECONDS:
                self.publish_events(self.monitor.flush())
            self.publish_events(self._get_due_status())
            self._output_chunks += self.monitor.take()
            written_count = self._write_outputs(outputs)
            self._pass_through_stream.copy_items(outputs, outputs, written_count)
        self._processed_item_count = available_count - written_count
        self.gateway.consume_each(written_count)
        return WORK_CALLED_PRODUCE

    def _pop_held_streams(self) -> list[np.ndarray]:
        self.publish_events(self.monitor.flush())
        chunks = [*self._output_chunks, *self.monitor.take()]
        self._output_chunks.clear()
        return list(np.concatenate(chunks, axis=1))

    def _write_outputs(self, outputs: list[np.ndarray]) -> int:
        """Write as many filtered samples as fit in `outputs`, and return the count."""
        written_count, capacity = 0, min(map(len, outputs))
        while self._output_chunks and written_count < capacity:
            chunk, remainder = np.hsplit(self._output_chunks.popleft(), [capacity - written_count])
            if remainder.size:
                self._output_chunks.appendleft(remainder)
            for output, stream in zip(outputs, chunk, strict=True):
                output[written_count : written_count + len(stream)] = stream
            written_count += chunk.shape[1]
        return written_count

    def _make_monitor(self, receiver: Receiver, total_samples: int | None = None) -> Canceller:
        return Canceller(
            receiver,
            self._select_settings(receiver),
            self._select_profile(receiver),
            self._on_trace,
            total_samples,
        )
