"""The first stage of a detector that is built from separate blocks."""

import numpy as np
import pmt
from gnuradio import gr

from gnuradio.jamdetect._runtime.block import Block
from jamdetect.errors import InputError
from jamdetect.measurement.frames import compute_default_frame_length
from jamdetect.receiver import Receiver


def resolve_frame_length(receiver: Receiver, frame_length: int | None) -> int:
    """Return `frame_length` after validation, or the receiver's default if it is None."""
    if frame_length is None:
        return compute_default_frame_length(receiver)
    if frame_length < 1:
        raise InputError(f"frame_length must be at least 1, got {frame_length}")
    return int(frame_length)


class frame_collector(Block):
    """Gather the antennas' streams into frames: vectors shaped (antennas, frame_length).

    Tags on the first input move to their frame, with their index in the frame as `srcid`.
    """

    def __init__(
        self, antennas: int = 4, sample_rate: float = 1e6, frame_length: int | None = None
    ) -> None:
        self.frame_length = resolve_frame_length(Receiver(antennas, sample_rate), frame_length)
        frame_dtype = (np.complex64, (antennas * self.frame_length,))
        super().__init__("frame_collector", [np.complex64] * antennas, [frame_dtype])
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.set_relative_rate(1, self.frame_length)
        self.configure_batching(sample_rate, decimation=self.frame_length)

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        return [self.frame_length] * ninputs

    def general_work(self, inputs: list[np.ndarray], outputs: list[np.ndarray]) -> int:
        frame_length = self.frame_length
        frame_count = min(min(map(len, inputs)) // frame_length, len(outputs[0]))
        frames = outputs[0][:frame_count].reshape(frame_count, len(inputs), frame_length)
        for antenna_index, stream in enumerate(inputs):
            frames[:, antenna_index] = stream[: frame_count * frame_length].reshape(
                frame_count, frame_length
            )
        for tag in self.gateway.get_tags_in_window(0, 0, frame_count * frame_length):
            frame_index, index_in_frame = divmod(tag.offset, frame_length)
            self.add_item_tag(0, frame_index, tag.key, tag.value, pmt.from_long(index_in_frame))
        self.gateway.consume_each(frame_count * frame_length)
        return frame_count
