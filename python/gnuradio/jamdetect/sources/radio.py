"""A driver's source block, followed by a block that tags its gaps and retunes explicitly.

A driver's own tags are ambiguous or missing. gr-soapy repeats the same tags after an overflow and
after a retune, tags no retune in 3.10.5 and nothing before that, and some drivers report no
overflow. Both gr-soapy and gr-uhd tag the next sample that they read, whatever the backlog.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from gnuradio.jamdetect._runtime.stream_tags import (
    FREQUENCY_TAG,
    GAP_TAG,
    RETUNE_TAG,
    TIME_TAG,
    TimestampTracker,
    group_tags_by_sample,
)
from gnuradio.jamdetect.sources.arrival_clock import ArrivalClock
from gnuradio.jamdetect.sources.base import Source
from jamdetect.errors import SourceError
from jamdetect.live.source_config import SourceConfig
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap

# The part of the settling time that covers the tuning call. A longer call delays the retune's tag.
TUNING_SECONDS = 0.05
# The part that covers the PLL, DC offset correction and the transport's latency.
TRANSIENT_SECONDS = 0.05
TIMESTAMP_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class StreamTraits:
    """How a driver delivers samples.

    Attributes:
        transfer_samples: The largest number of samples that it delivers at once.
        may_count_bytes: Its timestamps may run at double speed; see TimestampTracker.
        request_timestamp: Makes it tag its next sample, if it has a clock but reports no overflow.
    """

    transfer_samples: int
    may_count_bytes: bool = False
    request_timestamp: Callable[[], None] | None = None


def make_radio_source(
    config: SourceConfig,
    driver_block: gr.basic_block,
    receiver: Receiver,
    tune_channels: Callable[[float], float],
    traits: StreamTraits,
    gain_table: Mapping[int, float],
) -> Source:
    """Return the Source of a tuned radio. `tune_channels` returns the effective frequency."""
    tagger = RadioTagger(driver_block, receiver, tune_channels, traits)
    transfer_seconds = traits.transfer_samples / receiver.rate_hz
    return Source(
        config,
        _TaggedRadio(driver_block, tagger, receiver.antennas),
        receiver,
        set_frequency=tagger.set_frequency,
        settling_seconds=transfer_seconds + TUNING_SECONDS + TRANSIENT_SECONDS,
        gain_table=gain_table,
    )


class RadioTagger(Block):
    """Copies the outputs of `driver_block`, with gap and retune tags in place of its own tags."""

    def __init__(
        self,
        driver_block: gr.basic_block,
        receiver: Receiver,
        tune_channels: Callable[[float], float],
        traits: StreamTraits,
    ) -> None:
        signature = [np.complex64] * receiver.antennas
        super().__init__("radio_tagger", signature, signature)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.configure_batching(receiver.rate_hz)
        self._driver_block, self._tune_channels, self._traits = driver_block, tune_channels, traits
        self._rate_hz = receiver.rate_hz
        self._timestamps = TimestampTracker(traits.may_count_bytes)
        self._arrival_clock = ArrivalClock(receiver.rate_hz, traits.transfer_samples)
        self._lock = threading.Lock()
        self._sample_count = self._next_poll_index = 0
        # Each is (sample index, frequency in Hz).
        self._pending_retunes: deque[tuple[int, float]] = deque()
        # The sample indexes at which a driver's tag is caused by a retune, not by an overflow.
        self._retune_ranges: deque[range] = deque()

    def set_frequency(self, frequency_hz: float) -> float:
        """Implement `Source.set_frequency`."""
        with self._lock:
            first_index = self._get_driver_sample_count()
            try:
                tuned_hz = self._tune_channels(frequency_hz)
            except (RuntimeError, ValueError) as error:
                raise SourceError(f"cannot retune to {frequency_hz:.0f} Hz: {error}") from error
            stop_index = self._get_driver_sample_count() + self._traits.transfer_samples + 1
            self._retune_ranges.append(range(first_index, stop_index))
            # This exceeds `first_index` if the driver has queued samples of the old frequency.
            live_index = self._arrival_clock.estimate_sample_index(
                time.monotonic() - TUNING_SECONDS
            )
            tag_index = max(first_index, live_index - self._traits.transfer_samples)
            self._pending_retunes.append((tag_index, tuned_hz))
        return tuned_hz

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        with self._lock:
            now, available_count = time.monotonic(), min(map(len, inputs))
            sample_count = super().general_work(inputs, outputs)
            # Backpressure delays the driver, so the arrival time would not be the radio's.
            if sample_count == available_count:
                self._tag_unreported_loss(sample_count, now)
            self._sample_count += sample_count
        return sample_count

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        sample_count = len(inputs[0])
        for samples, output in zip(inputs, outputs, strict=True):
            output[:] = samples
        driver_tags = self.gateway.get_tags_in_window(0, 0, sample_count)
        for sample_index, tag_values in group_tags_by_sample(driver_tags):
            if gap := self._detect_gap(sample_index, tag_values):
                self._add_tag(sample_index, GAP_TAG, gap.lost_samples)
                self._arrival_clock.reset()
        stop_index = self._sample_count + sample_count
        while self._pending_retunes and self._pending_retunes[0][0] < stop_index:
            sample_index, frequency_hz = self._pending_retunes.popleft()
            for key in (FREQUENCY_TAG, RETUNE_TAG):
                self._add_tag(max(sample_index, self._sample_count), key, frequency_hz)
        while self._retune_ranges and self._retune_ranges[0].stop <= stop_index:
            self._retune_ranges.popleft()
        if self._traits.request_timestamp and stop_index >= self._next_poll_index:
            self._traits.request_timestamp()
            self._next_poll_index = stop_index + round(TIMESTAMP_POLL_SECONDS * self._rate_hz)
        return sample_count

    def _detect_gap(self, sample_index: int, tag_values: dict[str, Any]) -> Gap | None:
        """Return the loss that the driver's tags on a sample indicate."""
        if sample_index and any(sample_index in indexes for indexes in self._retune_ranges):
            return None
        is_overflow = sample_index > 0 and self._traits.request_timestamp is None
        if TIME_TAG in tag_values:
            has_reference = self._timestamps.has_reference
            gap = self._timestamps.detect_gap(sample_index, tag_values[TIME_TAG], self._rate_hz)
            if has_reference:
                return gap
        return Gap(sample_index) if is_overflow else None

    def _tag_unreported_loss(self, sample_count: int, now: float) -> None:
        stop_index = self._sample_count + sample_count
        if lost_count := self._arrival_clock.record_arrival(stop_index, now):
            self._add_tag(stop_index - 1, GAP_TAG, lost_count)
            self._timestamps.reset()  # The next timestamp would count this loss again.

    def _get_driver_sample_count(self) -> int:
        # A block has no counters until its flowgraph runs.
        return self._driver_block.nitems_written(0) if self._sample_count else 0

    def _add_tag(self, sample_index: int, key: str, value: float | None) -> None:
        self.gateway.add_item_tag(0, sample_index, pmt.intern(key), to_pmt(value))


class _TaggedRadio(gr.hier_block2):
    """Connects a driver to its tagger, and has the methods of a block that `run_source` calls."""

    def __init__(self, driver_block: gr.basic_block, tagger: RadioTagger, antennas: int) -> None:
        outputs = gr.io_signature(antennas, antennas, gr.sizeof_gr_complex)
        super().__init__("radio", gr.io_signature(0, 0, 0), outputs)
        self._driver_block, self._tagger = driver_block, tagger
        for port in range(antennas):
            self.connect((driver_block, port), (tagger, port), (self, port))

    def nitems_written(self, port: int) -> int:
        return self._tagger.nitems_written(port)

    def set_min_output_buffer(self, sample_count: int) -> None:
        for block in (self._driver_block, self._tagger):
            block.set_min_output_buffer(sample_count)
