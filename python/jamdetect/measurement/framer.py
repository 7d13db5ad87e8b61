"""Cutting a stream of chunks into batches of frames."""

from collections.abc import Iterator

import numpy as np

from jamdetect.errors import InputError
from jamdetect.measurement.frames import STRIDE, Samples

# Capacity of the buffer into which separate channels are copied, in samples over all channels.
# A larger one overflows the last-level cache, and a smaller one gives more batches.
MAX_BUFFER_VALUES = 1 << 20
# Size of a chunk, in samples over all channels, up to which copying it takes less time than a
# separate batch for the frame that it completes.
MAX_JOINED_VALUES = 1 << 17


class Framer:
    """Cuts chunks of any size into batches of frames that never span a multiple of STRIDE.

    Attributes:
        frame_count: The number of frames cut so far.
        is_passthrough: No channel is delayed.
    """

    def __init__(self, channel_count: int, frame_length: int) -> None:
        self.channel_count = channel_count
        self.frame_length = frame_length
        self.frame_count = 0
        self.is_passthrough = True
        self._pending_count = 0
        self._delays = [0] * channel_count
        buffer_frames = max(1, min(STRIDE, MAX_BUFFER_VALUES // (channel_count * frame_length)))
        self._capacity = buffer_frames * frame_length
        self._buffer = np.zeros((channel_count, self._capacity), np.complex64)

    @property
    def sample_count(self) -> int:
        """The samples per channel received so far, including those of an incomplete frame."""
        return self.frame_count * self.frame_length + self._pending_count

    def add_delays(self, delays: np.ndarray) -> None:
        """Delay each channel by a further `delays` samples. Call it between two batches."""
        total_delays = delays + self._delays
        total_delays -= total_delays.min()
        max_delay = total_delays.max()
        self._buffer = np.zeros((self.channel_count, self._capacity + max_delay), np.complex64)
        # The frame with the splice is invalid anyway; it only has to be finite and not all zeros.
        self._buffer[:, :max_delay] = np.resize(self._last_frame, (max_delay, self.channel_count)).T
        self._delays, self.is_passthrough = total_delays.tolist(), not max_delay

    def iter_batches(self, samples: Samples) -> Iterator[np.ndarray]:
        """Yield batches (frames, channels, length) from a chunk (channels, time).

        A chunk may also hold consecutive blocks (blocks, channels, time).
        """
        if isinstance(samples, np.ndarray) and samples.ndim == 3:
            yield from self._iter_block_batches(samples)
            return
        if len(samples) != self.channel_count:
            raise InputError(f"samples for {len(samples)} channels: expected {self.channel_count}")
        length, size, offset = self.frame_length, len(samples[0]), 0
        if self.channel_count == 1:
            samples = np.asarray(samples[0])[None]
        is_one_array = isinstance(samples, np.ndarray) and samples.dtype == np.complex64
        while offset < size:
            max_count = (STRIDE - self.frame_count % STRIDE) * length
            is_zero_copy = is_one_array and self.is_passthrough
            if is_zero_copy and not self._pending_count and size - offset >= length:
                count = min(max_count, (size - offset) // length * length)
                view = np.asarray(samples)[:, offset : offset + count]
                yield self._count_batch(self._split_frames(view))
                offset += count
                continue
            is_large = is_zero_copy and (size - offset) * self.channel_count > MAX_JOINED_VALUES
            limit = length if is_large else min(max_count, self._capacity)
            count = min(size - offset, limit - self._pending_count)
            for index, delay in enumerate(self._delays):
                start = self._pending_count + delay
                self._buffer[index, start : start + count] = samples[index][offset : offset + count]
            offset += count
            self._pending_count += count
            if ready_count := self._pending_count // length * length:
                buffer, self._pending_count = self._buffer, self._pending_count - ready_count
                yield self._count_batch(self._split_frames(buffer[:, :ready_count]))
                kept_count = self._pending_count + buffer.shape[1] - self._capacity
                buffer[:, :kept_count] = buffer[:, ready_count : ready_count + kept_count]

    def _iter_block_batches(self, blocks: np.ndarray) -> Iterator[np.ndarray]:
        frame_shape = self.channel_count, self.frame_length
        is_framed = blocks.shape[1:] == frame_shape and not self._pending_count
        while len(blocks):
            if is_framed and blocks.dtype == np.complex64 and self.is_passthrough:
                count = STRIDE - self.frame_count % STRIDE
                yield self._count_batch(blocks[:count])
            else:
                count, is_framed = STRIDE, False
                yield from self.iter_batches(np.concatenate(blocks[:count], axis=1))
            blocks = blocks[count:]

    def _split_frames(self, samples: np.ndarray) -> np.ndarray:
        return samples.reshape(self.channel_count, -1, self.frame_length).transpose(1, 0, 2)

    def _count_batch(self, batch: np.ndarray) -> np.ndarray:
        self.frame_count += len(batch)
        self._last_frame = batch[-1].T
        return batch
