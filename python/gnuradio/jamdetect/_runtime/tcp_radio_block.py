"""Base class of the source blocks that receive from a radio server."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gnuradio.jamdetect._runtime.block import SOURCE_POLL_SECONDS
from gnuradio.jamdetect._runtime.source_block import SamplesOrTags, SourceBlock
from gnuradio.jamdetect._runtime.stream_tags import (
    CLIPPING_TAG,
    DISCARD_TAG,
    FREQUENCY_TAG,
    GAP_TAG,
    RETUNE_TAG,
)
from jamdetect.live.tcp_radio import TcpRadio


class TcpRadioBlock(SourceBlock):
    """Outputs a radio's samples with exact gap and retune tags. A stall fails the run."""

    def __init__(self, name: str, radio: TcpRadio) -> None:
        self.radio = radio
        super().__init__(name, radio.open(), total_samples=None, real_time=False)

    def set_frequency(self, frequency_hz: float) -> None:
        """Retune. Nothing is output until the radio has settled."""
        self.radio.set_frequency(frequency_hz)

    def iter_samples_and_tags(self) -> Iterator[SamplesOrTags]:
        self.radio.start()
        frequency_hz = self.receiver.frequency_hz
        clipped_channels: tuple[int, ...] = ()
        while True:
            if (chunk := self.radio.read_chunk(SOURCE_POLL_SECONDS)) is None:
                yield np.empty(0)
                continue
            tags: dict[str, Any] = {}
            if chunk.is_retuned or chunk.receiver.frequency_hz != frequency_hz:
                tags[RETUNE_TAG] = tags[FREQUENCY_TAG] = frequency_hz = chunk.receiver.frequency_hz
            if chunk.lost_count != 0:
                tags[GAP_TAG] = chunk.lost_count
            if chunk.discarded_count:
                tags[DISCARD_TAG] = chunk.discarded_count
            if chunk.clipped_channels != clipped_channels:
                tags[CLIPPING_TAG] = clipped_channels = chunk.clipped_channels
            yield tags
            yield chunk.samples

    def finish_run(self) -> None:
        self.radio.close()
