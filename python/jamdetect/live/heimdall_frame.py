"""The frames of Heimdall, a KrakenSDR's acquisition server, and the gaps between them."""

import struct
from dataclasses import dataclass

from jamdetect.errors import SourceError

# Version 7 of the header, as a little-endian 64-bit host aligns it. Unused fields are skipped.
HEADER = struct.Struct("<II20xI8xQ8xQI4xQII12xII32IIIII768xI")
SYNC_WORD = 0x2BF7B95A
HEADER_VERSION = 7
DATA_FRAME_TYPE = 0
# The values of `sync_state` during a full calibration, as opposed to a periodic check.
CALIBRATION_STATES = range(1, 5)
# A control message has room for this many gains.
MAX_CHANNEL_COUNT = 31
MAX_PAYLOAD_BYTES = 256 << 20
# Interval between two frames' timestamps, in frame durations, above which one may be missing.
MAX_CONTIGUOUS_INTERVAL = 1.5


@dataclass(frozen=True)
class FrameHeader:
    """The fields of a header that a client needs.

    Attributes:
        sample_count: Samples per channel. The payload holds one channel after the other.
        timestamp_ms: Unix time on the server, near the frame's end.
        block_index: Counts the blocks that were read from the tuners, up to the frame's last.
        frame_index: Counts the frames of every type that were not dropped before decimation.
        gain_steps: Each channel's gain, in tenths of a dB.
        is_usable: The frame holds the antennas' signals, aligned in delay, amplitude and phase.
        is_calibrating: The channels' corrections are being replaced.
    """

    channel_count: int
    frequency_hz: int
    rate_hz: int
    sample_count: int
    timestamp_ms: int
    block_index: int
    frame_index: int
    clipped_channels: tuple[int, ...]
    gain_steps: tuple[int, ...]
    is_usable: bool
    is_calibrating: bool
    payload_bytes: int


def parse_header(data: bytes) -> FrameHeader:
    """Parse HEADER.size bytes. Raise SourceError if they are malformed or exceed a limit."""
    fields = HEADER.unpack(data)
    sync_word, frame_type, channel_count, frequency_hz, rate_hz, sample_count = fields[:6]
    timestamp_ms, block_index, frame_index, bit_depth, overdrive_flags, *gain_steps = fields[6:-5]
    has_delay_sync, has_iq_sync, sync_state, is_noise_source_on, version = fields[-5:]
    is_data, is_synchronized = frame_type == DATA_FRAME_TYPE, has_delay_sync and has_iq_sync
    is_usable = bool(is_data and is_synchronized and sample_count and not is_noise_source_on)
    payload_bytes = sample_count * channel_count * 2 * bit_depth // 8
    if sync_word != SYNC_WORD:
        raise SourceError(f"its sync word is {sync_word:#010x}, expected {SYNC_WORD:#010x}")
    if version != HEADER_VERSION:
        raise SourceError(f"its version is {version}, expected {HEADER_VERSION}")
    if payload_bytes > MAX_PAYLOAD_BYTES:
        raise SourceError(f"its payload has {payload_bytes} bytes, over {MAX_PAYLOAD_BYTES}")
    if is_usable and not 1 <= channel_count <= MAX_CHANNEL_COUNT:
        raise SourceError(f"it has {channel_count} channels, expected 1 to {MAX_CHANNEL_COUNT}")
    if is_usable and bit_depth != 32:
        raise SourceError(f"its sample bit depth is {bit_depth}, expected 32")
    channels = range(min(channel_count, MAX_CHANNEL_COUNT))
    return FrameHeader(
        channel_count=channel_count,
        frequency_hz=frequency_hz,
        rate_hz=rate_hz,
        sample_count=sample_count,
        timestamp_ms=timestamp_ms,
        block_index=block_index,
        frame_index=frame_index,
        clipped_channels=tuple(index for index in channels if overdrive_flags >> index & 1),
        gain_steps=tuple(gain_steps[: len(channels)]),
        is_usable=is_usable,
        is_calibrating=sync_state in CALIBRATION_STATES or (is_data and not is_synchronized),
        payload_bytes=payload_bytes,
    )


class GapCounter:
    """Counts the samples that are missing between the usable frames of one connection."""

    def __init__(self) -> None:
        self._previous: FrameHeader | None = None
        # Totals over contiguous frames, since the header does not state the size of a block.
        self._sample_count = self._block_count = 0

    def count_lost_samples(self, header: FrameHeader) -> int | None:
        """Return the samples lost before this frame, or None if some were but not how many."""
        previous, self._previous = self._previous, header
        if previous is None:
            return 0
        block_count = (header.block_index - previous.block_index) % 2**32
        elapsed_count = (header.timestamp_ms - previous.timestamp_ms) * header.rate_hz / 1000
        # Timestamps have jitter, and a frame need not be a whole number of blocks. So a frame
        # that was dropped before it got an index has to show in both.
        is_late = elapsed_count > MAX_CONTIGUOUS_INTERVAL * header.sample_count
        if self._block_count:
            elapsed_count = block_count * self._sample_count / self._block_count
            is_late &= elapsed_count > MAX_CONTIGUOUS_INTERVAL * header.sample_count
        if (header.frame_index - previous.frame_index) % 2**32 == 1 and not is_late:
            self._sample_count += header.sample_count
            self._block_count += block_count
            return 0
        lost_count = round(elapsed_count) - header.sample_count
        return lost_count if lost_count > 0 else None
