"""A source that repeats a buffer, detected as the exact recurrence of receiver noise.

The last samples of every frame are hashed. In one frame per STRIDE, a rolling hash is looked up at
every sample, which finds any period (a baby-step giant-step search) without storing the samples.
"""

import numpy as np
from numba import njit

from jamdetect.health.quantization import estimate_step
from jamdetect.kernels.simd import compile_helper, compile_kernel
from jamdetect.measurement.frames import STRIDE, Frames

MAX_PERIOD_SAMPLES = 1 << 18
# Samples that a hash covers: each one shifts the 64-bit hash by one bit.
WINDOW_SAMPLES = 64
# Consecutive frames whose noise must recur at one period. Coarse samples also match by chance.
CONFIRMATION_FRAMES = 4
# Slots of the hash table per stored hash. A collision only delays detection by STRIDE frames.
SLOTS_PER_HASH = 4
# Fraction of second differences of the phase beyond 120° from which a window is noise. Noise has
# 0.25 to 0.33, and a tone or a sweep about 0, even at one bit.
MIN_PHASE_REVERSAL_FRACTION = 0.18
# Relative standard deviation of the envelope from which an unclipped window contains noise.
MIN_ENVELOPE_DEVIATION = 0.003

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class RepetitionDetector:
    """Finds the frames that repeat earlier samples of all channels."""

    def __init__(self, frame_length: int) -> None:
        hash_count = MAX_PERIOD_SAMPLES // frame_length + 2
        # The hash at the end of each recent frame, by frame index modulo `hash_count`.
        self._hashes = np.zeros(hash_count, np.uint64)
        # An index into `_hashes` for each value of a hash's low bits.
        self._table = np.zeros(1 << (SLOTS_PER_HASH * hash_count).bit_length(), np.uint16)
        self._min_index = self._period = self._match_count = 0

    def restart(self, frame_index: int) -> None:
        """Ignore the frames before `frame_index`: a file that is replayed after a gap is intact."""
        self._min_index = frame_index

    def find_repeated_frames(self, frames: Frames) -> np.ndarray | None:
        """Return the mask of repeated frames in the next batch, or None if there are none."""
        self._period, self._match_count, bits = _match_frames(
            frames.raw,
            frames.first_index,
            self._min_index,
            self._hashes,
            self._table,
            self._period,
            self._match_count,
        )
        return (bits >> np.arange(len(frames)) & 1).astype(bool) if bits else None


@njit(inline="always", no_cpython_wrapper=True)
def _roll_hash(value: np.uint64, frame: np.ndarray, offset: int) -> np.uint64:
    """Return the hash `value` extended by the sum over the channels of `frame[:, offset]`."""
    sample = frame[0, offset]
    for channel in range(1, len(frame)):
        sample += frame[channel, offset]
    real_bits = np.uint64(np.float32(sample.real).view(np.uint32))
    imag_bits = np.uint64(np.float32(sample.imag).view(np.uint32))
    # Quantized samples differ in their high bits only, so fold those down before and after mixing.
    bits = real_bits << np.uint64(32) | imag_bits
    bits = (bits ^ bits >> np.uint64(19)) * _HASH_MULTIPLIER
    return (value << np.uint64(1)) + (bits ^ bits >> np.uint64(32))


@compile_helper
def _roll_window(value: np.uint64, frame: np.ndarray, stop: int) -> np.uint64:
    """Return the hash of the samples before `frame[:, stop]`, from the last frame's `value`."""
    for offset in range(max(stop - WINDOW_SAMPLES, 0), stop):
        value = _roll_hash(value, frame, offset)
    return value


@compile_kernel("b1(Array(c8, 1, 'A', readonly=True))")
def _contains_noise(samples: np.ndarray) -> bool:
    """Return whether `samples` are more than a tone or a sweep, clipped and quantized or not.

    A jammer that saturates the receiver removes the noise, and can then be exactly periodic.
    """
    rail = 0.0
    for sample in samples:
        rail = max(rail, abs(sample.real), abs(sample.imag))
    reversal_count = unclipped_count = 0
    envelope_sum = power_sum = 0.0
    for index, sample in enumerate(samples):
        if index >= 2:
            previous = np.complex128(samples[index - 1])
            rotation = previous.conjugate() ** 2 * sample * samples[index - 2]
            reversal_count += rotation.real < -0.5 * abs(rotation)
        if max(abs(sample.real), abs(sample.imag)) < 0.98 * rail:
            envelope = float(abs(np.complex128(sample)))
            unclipped_count += 1
            envelope_sum, power_sum = envelope_sum + envelope, power_sum + envelope**2
    if reversal_count > MIN_PHASE_REVERSAL_FRACTION * len(samples):
        return True
    if 2 * unclipped_count < len(samples):
        return False
    mean = envelope_sum / unclipped_count
    min_deviation = max(MIN_ENVELOPE_DEVIATION * mean, estimate_step(samples) / 2)
    return power_sum / unclipped_count - mean**2 > min_deviation**2


@compile_kernel(
    "UniTuple(i8, 3)(Array(c8, 3, 'A', readonly=True), i8, i8, u8[::1], u2[::1], i8, i8)"
)
def _match_frames(
    samples: np.ndarray,
    first_index: int,
    min_index: int,
    hashes: np.ndarray,
    table: np.ndarray,
    period: int,
    match_count: int,
) -> tuple[int, int, int]:
    """Return the new `period` and `match_count`, and a bit for each repeated frame of `samples`.

    `period` is a multiple of the buffer's length, at which the last `match_count` frames matched.
    """
    length, slot_mask, repeated_bits = samples.shape[2], np.uint64(len(table) - 1), 0
    for row in range(len(samples)):
        frame, frame_index, is_match = samples[row], first_index + row, False
        value = previous_value = hashes[(frame_index - 1) % len(hashes)]
        match_offset = -1
        if match_count:
            # One period before this offset, an earlier frame ended.
            frame_lag, offset = divmod(period - 1, length)
            value = _roll_window(value, frame, offset + 1)
            if hashes[(frame_index - 1 - frame_lag) % len(hashes)] == value:
                match_offset = offset
        elif frame_index % STRIDE == 0:
            for offset in range(length):
                value = _roll_hash(value, frame, offset)
                if hashes[table[value & slot_mask]] == value:
                    frame_lag = (frame_index - 1 - table[value & slot_mask]) % len(hashes)
                    match_offset, period = offset, frame_lag * length + offset + 1
                    break
        if match_offset >= 0 and period <= min(
            MAX_PERIOD_SAMPLES, (frame_index - min_index) * length
        ):
            start = max(match_offset + 1 - WINDOW_SAMPLES, 0)
            window = frame[0, start : start + WINDOW_SAMPLES]
            is_match = match_count >= CONFIRMATION_FRAMES or _contains_noise(window)
        match_count = match_count + 1 if is_match else 0
        repeated_bits |= (match_count >= CONFIRMATION_FRAMES) << row
        value, position = _roll_window(previous_value, frame, length), frame_index % len(hashes)
        hashes[position], table[value & slot_mask] = value, position
    return period, match_count, repeated_bits
