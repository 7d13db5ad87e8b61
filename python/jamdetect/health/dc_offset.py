"""Steps in the receiver's DC offset."""

import numpy as np

from jamdetect.kernels.simd import compile_helper, compile_kernel
from jamdetect.measurement.frames import ADAPT_FRAMES
from jamdetect.measurement.history import FrameHistory

# Frames on each side of a step over which the offset must be constant.
STEP_SIDE_FRAMES = 5
# Smallest step, in standard deviations of the offset on its two sides.
MIN_STEP_SIGMAS = 5.0
# Smallest reported step, as a power relative to the noise floor.
MIN_STEP_POWER_RATIO = 0.25
# Frames without a step that must precede a reported one, doubled by each report. An offset that
# keeps stepping is a signal at the center frequency.
MIN_STEP_INTERVAL_FRAMES = 30_000


def find_dc_step(means: np.ndarray, noise_floors: np.ndarray) -> int | None:
    """Return the index of the frame in which `means` (frames, channels) steps, if there is one."""
    index = _find_step_index(np.asarray(means, np.complex64), np.asarray(noise_floors, float))
    return None if index < 0 else index


@compile_helper
def _compute_moments(values: np.ndarray, first_index: int) -> tuple[complex, float]:
    """Return the mean and the variance of STEP_SIDE_FRAMES values."""
    origin, total, energy = complex(values[first_index]), 0j, 0.0
    for index in range(first_index, first_index + STEP_SIDE_FRAMES):
        deviation = values[index] - origin
        total, energy = total + deviation, energy + deviation.real**2 + deviation.imag**2
    mean = total / STEP_SIDE_FRAMES
    return origin + mean, energy / STEP_SIDE_FRAMES - mean.real**2 - mean.imag**2


@compile_kernel("i8(Array(c8, 2, 'A', readonly=True), Array(f8, 1, 'A', readonly=True))")
def _find_step_index(means: np.ndarray, noise_floors: np.ndarray) -> int:
    """Return the first frame across which `means` jumps between two constant levels, or −1."""
    for index in range(STEP_SIDE_FRAMES, len(means) - STEP_SIDE_FRAMES):
        jump = step = variance = 0.0
        for channel, floor in enumerate(noise_floors):
            values = means[:, channel]
            before, variance_before = _compute_moments(values, index - STEP_SIDE_FRAMES)
            after, variance_after = _compute_moments(values, index + 1)
            jump = max(jump, abs(values[index + 1] - values[index - 1]) ** 2 / floor)
            step += abs(after - before) ** 2 / floor
            variance += (variance_before + variance_after) / (2 * floor)
        if jump > MIN_STEP_POWER_RATIO and step > MIN_STEP_SIGMAS**2 * variance:
            return index
    return -1


class DcStepDetector:
    """Searches the history for steps at each multiple of ADAPT_FRAMES, and finds each once."""

    def __init__(self, noise_floors: np.ndarray) -> None:
        self._noise_floors = noise_floors
        self._holdoff_index = self._min_report_index = 0
        self._min_interval_frames = MIN_STEP_INTERVAL_FRAMES

    def find_step(self, history: FrameHistory, min_index: int, stop_index: int) -> int | None:
        """Return the index of a recent frame with an isolated step, not before `min_index`."""
        first_index = stop_index - ADAPT_FRAMES - 2 * STEP_SIDE_FRAMES
        first_index = max(first_index, min_index, self._holdoff_index)
        change = history.get_dc_offsets(stop_index - 1) - history.get_dc_offsets(first_index)
        if (np.abs(change) ** 2 < MIN_STEP_POWER_RATIO * self._noise_floors).all():
            return None
        frame_indices, measured = history.get_range(first_index, stop_index)
        if (row_index := find_dc_step(measured["mean"], self._noise_floors)) is None:
            return None
        step_index = int(frame_indices[row_index])
        self._holdoff_index = step_index + 2 * ADAPT_FRAMES
        is_isolated = step_index >= self._min_report_index
        if is_isolated:
            self._min_interval_frames *= 2
        self._min_report_index = step_index + self._min_interval_frames
        return step_index if is_isolated else None
