"""The adapter between GNU Radio's streams and the library's `LevelMeter`."""

import numpy as np

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.stream_tags import GAP_TAG, group_tags_by_sample
from jamdetect.doctor.levels import LevelMeter
from jamdetect.receiver import Receiver


class LevelSink(Block):
    """Passes one complex input for each antenna to `meter`, and counts the gap tags."""

    def __init__(self, receiver: Receiver) -> None:
        super().__init__("level_sink", [np.complex64] * receiver.antennas)
        self.meter = LevelMeter(receiver.antennas)
        self.gap_count = 0
        self.configure_batching(receiver.rate_hz)

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        tags = group_tags_by_sample(self.gateway.get_tags_in_window(0, 0, len(inputs[0])))
        self.gap_count += sum(GAP_TAG in tag_values for _, tag_values in tags)
        self.meter.add_samples(inputs)
        return len(inputs[0])
