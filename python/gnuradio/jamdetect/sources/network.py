"""`zmq:ADDRESS`: samples from the ZeroMQ PUB or PUSH sink of another flowgraph."""

import numpy as np
import pmt

from gnuradio.jamdetect._runtime.block import SOURCE_POLL_SECONDS, Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from gnuradio.jamdetect._runtime.stream_tags import FREQUENCY_TAG, GAP_TAG, RATE_TAG, TIME_TAG
from gnuradio.jamdetect.sources.base import Source
from jamdetect.live.source_config import SourceConfig
from jamdetect.live.zmq_message import Message
from jamdetect.live.zmq_stream import SampleStream
from jamdetect.receiver import Receiver

POLL_TIMEOUT_MS = round(1000 * SOURCE_POLL_SECONDS)


def open_source(config: SourceConfig) -> Source:
    assert config.rate_hz is not None
    receiver = Receiver(config.antennas, config.rate_hz, config.frequency_hz, config.gain_db)
    return Source(config, NetworkSource(SampleStream(config.address, config.antennas)), receiver)


class NetworkSource(Block):
    """Outputs a stream's channels, with the sender's radio tags and a gap tag at each loss."""

    def __init__(self, stream: SampleStream) -> None:
        super().__init__("zmq_source", out_sig=[np.complex64] * stream.channels)
        self._stream = stream
        self._pending = np.empty((stream.channels, 0), np.complex64)

    def work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        written_count = 0
        while written_count < len(outputs[0]):
            if not self._pending.size:
                if (
                    message := self._stream.receive_message(0 if written_count else POLL_TIMEOUT_MS)
                ) is None:
                    break
                self._add_tags(message, self.gateway.nitems_written(0) + written_count)
                self._pending = message.samples
            chunk, self._pending = np.split(
                self._pending, [len(outputs[0]) - written_count], axis=1
            )
            for output, channel in zip(outputs, chunk, strict=True):
                output[written_count : written_count + len(channel)] = channel
            written_count += chunk.shape[1]
        return written_count

    def finish_run(self) -> None:
        self._stream.close()

    def _add_tags(self, message: Message, first_sample: int) -> None:
        tags = [
            (index, key, value)
            for index, key, value in message.tags
            if _is_valid_radio_tag(key, value)
        ]
        if (lost_count := self._stream.count_lost_samples(message)) != 0:
            tags.append((0, GAP_TAG, lost_count))
        for index, key, value in tags:
            if 0 <= index < message.samples.shape[1]:
                self.gateway.add_item_tag(0, first_sample + index, pmt.intern(key), to_pmt(value))


def _is_valid_radio_tag(key: object, value: object) -> bool:
    match key, value:
        case str(), (int(seconds), float(fraction)) if key == TIME_TAG:
            return 0 <= seconds < 2**62 and 0 <= fraction <= 1
        case str(), float(value_hz) if key in (RATE_TAG, FREQUENCY_TAG):
            return bool(np.isfinite(value_hz))
    return False
