"""Retunes a source through the frequencies of a scan, and passes on only the settled samples."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
import pmt
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from gnuradio.jamdetect._runtime.stream_tags import (
    DISCARD_TAG,
    FREQUENCY_TAG,
    GAP_TAG,
    RETUNE_TAG,
    group_tags_by_sample,
)
from gnuradio.jamdetect._runtime.tcp_radio_block import TcpRadioBlock
from gnuradio.jamdetect.sources.base import Source
from jamdetect.live.scan import ScanPlan


class BandScanner(Block):
    """Outputs `plan.dwell_seconds` of each band in turn, with a retune tag on each first sample.

    `source` must be tuned to the plan's first frequency. A frequency outside its range raises
    InputError here, not during the run.

    Attributes:
        plan: With the frequencies that the radio rounds the requested ones to.
    """

    def __init__(self, source: Source, plan: ScanPlan) -> None:
        signature = [np.complex64] * source.receiver.antennas
        super().__init__("band_scanner", signature, signature)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        rate_hz = source.receiver.rate_hz
        self.configure_batching(rate_hz)
        # The frequency of the input; None until the tag of the last retune below.
        self._input_hz: float | None = None
        if isinstance(source.block, TcpRadioBlock):
            # A server is streaming already, so a retune would cost samples or a calibration.
            frequencies_hz = [source.block.radio.round_frequency(hz) for hz in plan.frequencies_hz]
            self._input_hz = frequencies_hz[0]
        else:
            frequencies_hz = [source.set_frequency(hz) for hz in plan.frequencies_hz[::-1]][::-1]
        self.plan = replace(plan, frequencies_hz=tuple(frequencies_hz))
        self._set_frequency = source.set_frequency
        self._frequencies_hz = itertools.cycle(plan.frequencies_hz[1:] + plan.frequencies_hz[:1])
        self._dwell_samples = round(plan.dwell_seconds * rate_hz)
        self._settling_samples = round(source.settling_seconds * rate_hz)
        self._expected_hz = frequencies_hz[0]
        # The samples of the current visit that are still to be discarded, and then to be output.
        self._unsettled_count, self._remaining_count = self._settling_samples, self._dwell_samples
        self._pending_tags: dict[str, Any] = {}

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        sample_count = self._read_tags(min(map(len, inputs)))
        if self._input_hz != self._expected_hz:
            return self._discard_samples(sample_count)
        if self._unsettled_count:
            sample_count = min(sample_count, self._unsettled_count)
            self._unsettled_count -= sample_count
            return self._discard_samples(sample_count)
        sample_count = min(sample_count, len(outputs[0]), self._remaining_count)
        for samples, output in zip(inputs, outputs, strict=True):
            output[:sample_count] = samples[:sample_count]
        for key, value in self._pending_tags.items():
            self.add_item_tag(0, self.nitems_written(0), pmt.intern(key), to_pmt(value))
        self._pending_tags = {}
        self.gateway.consume_each(sample_count)
        self._remaining_count -= sample_count
        if not self._remaining_count:
            self._expected_hz = self._set_frequency(next(self._frequencies_hz))
            self._remaining_count = self._dwell_samples
        return sample_count

    def _read_tags(self, available_count: int) -> int:
        """Take the first sample's tags, and return the number of samples before the next tags."""
        first_index = self.gateway.nitems_read(0)
        tags = self.gateway.get_tags_in_window(0, 0, available_count)
        for sample_index, values in group_tags_by_sample(tags):
            if sample_index > first_index:
                return sample_index - first_index
            if RETUNE_TAG in values:
                self._input_hz = values[FREQUENCY_TAG] = values[RETUNE_TAG]
                self._unsettled_count = self._settling_samples
            self._add_discarded(values.pop(DISCARD_TAG, 0))
            self._pending_tags |= values
        return available_count

    def _discard_samples(self, sample_count: int) -> int:
        # Samples that were lost between two visits are missing from neither.
        self._add_discarded(sample_count + (self._pending_tags.pop(GAP_TAG, None) or 0))
        self.gateway.consume_each(sample_count)
        return 0

    def _add_discarded(self, sample_count: int) -> None:
        if sample_count:
            self._pending_tags[DISCARD_TAG] = self._pending_tags.get(DISCARD_TAG, 0) + sample_count
