"""Base class of the source blocks that output samples from the library."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pmt

from gnuradio.jamdetect._runtime.block import BATCH_INTERVAL_SECONDS, WORK_DONE, Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from gnuradio.jamdetect._runtime.stream_tags import FREQUENCY_TAG, RATE_TAG, TOTAL_SAMPLES_TAG
from jamdetect.receiver import Receiver

# Samples shaped (antennas, samples), or the tags for the next sample.
SamplesOrTags = np.ndarray | dict[str, Any]


class SourceBlock(Block):
    """Has one complex output per antenna, with a radio's stream tags. Each run restarts it.

    With `real_time` it paces all outputs together at the sample rate, so it needs no throttle.
    """

    def __init__(
        self, name: str, receiver: Receiver, total_samples: int | None, real_time: bool
    ) -> None:
        super().__init__(name, out_sig=[np.complex64] * receiver.antennas)
        self.receiver = receiver
        self._total_samples = total_samples
        self._real_time = real_time
        self.configure_batching(receiver.rate_hz)

    def iter_samples_and_tags(self) -> Iterator[SamplesOrTags]:
        """Yield sample chunks and tags. An array need only stay valid until the next yield.

        An empty array means that no samples are available yet, and lets the flowgraph be stopped.
        """
        raise NotImplementedError

    def begin_run(self) -> None:
        self._chunk_iterator = self.iter_samples_and_tags()
        self._pending_samples = np.empty((self.receiver.antennas, 0), np.complex64)
        self._output_count = 0
        self.start_time: float | None = None
        initial_tags = {
            RATE_TAG: float(self.receiver.rate_hz),
            FREQUENCY_TAG: self.receiver.frequency_hz,
            TOTAL_SAMPLES_TAG: self._total_samples,
        }
        self._pending_tags = {
            key: value for key, value in initial_tags.items() if value is not None
        }

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        while not self._pending_samples.size:
            chunk = next(self._chunk_iterator, None)
            if chunk is None:
                return WORK_DONE
            if isinstance(chunk, dict):
                self._pending_tags.update(chunk)
            elif chunk.size:
                self._pending_samples = chunk
            else:
                return 0
        sample_count = min(len(outputs[0]), self._pending_samples.shape[1])
        if self._real_time:
            sample_count = min(sample_count, self._wait_for_samples())
        for port, output in enumerate(outputs):
            output[:sample_count] = self._pending_samples[port, :sample_count]
            for key, value in self._pending_tags.items():
                self.add_item_tag(port, self.nitems_written(port), pmt.intern(key), to_pmt(value))
        self._pending_samples, self._pending_tags = self._pending_samples[:, sample_count:], {}
        self._output_count += sample_count
        return sample_count

    def _wait_for_samples(self) -> int:
        """Sleep until BATCH_INTERVAL_SECONDS or more of samples are due; return their count."""
        rate_hz = self.receiver.rate_hz
        if self.start_time is None:
            self.start_time = time.monotonic()
        output_end_time = self.start_time + self._output_count / rate_hz
        time.sleep(max(0.0, output_end_time + BATCH_INTERVAL_SECONDS - time.monotonic()))
        return max(1, int((time.monotonic() - output_end_time) * rate_hz))
