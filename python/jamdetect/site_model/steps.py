"""Steps of the spectrogram: STEP_FRAMES spectra in units of the floor, with their statistics."""

from typing import NamedTuple

import numpy as np

from jamdetect.kernels import site_steps as kernel
from jamdetect.measurement.frames import STRIDE

STEP_FRAMES = STRIDE
# The ring holds a learning block, the guard after it, and the window of the widest test.
RING_STEPS = 64
# Indices into a step's sorted floors: what three quarters, one quarter and one eighth exceed.
LOW_FLOOR_INDEX = 3
HIGH_FLOOR_INDICES = (12, 14)


class Steps(NamedTuple):
    """Consecutive steps. `kernels.site_steps` names the rows of `bins` and `frames`.

    Attributes:
        cells: (steps, STEP_FRAMES, bins) power over the floor.
        bins: (steps, BIN_ROW_COUNT, bins) statistics of each bin.
        frames: (steps, FRAME_ROW_COUNT, STEP_FRAMES) statistics of each spectrum.
    """

    cells: np.ndarray
    bins: np.ndarray
    frames: np.ndarray


class StepHistory:
    """Summarizes steps into a ring buffer.

    Attributes:
        step_count: The number of steps appended so far.
    """

    def __init__(self, bin_count: int, capacity: int = RING_STEPS) -> None:
        self.step_count = 0
        self._capacity = capacity
        self._cells = np.zeros((capacity, STEP_FRAMES, bin_count), np.float32)
        self.bins = np.zeros((capacity, kernel.BIN_ROW_COUNT, bin_count), np.float32)
        self.frames = np.zeros((capacity, kernel.FRAME_ROW_COUNT, STEP_FRAMES), np.float32)
        self._scratch = np.zeros((4, bin_count), np.float32)

    def append_step(
        self, spectra: np.ndarray, level: float, limits: np.ndarray, floor_groups: np.ndarray
    ) -> tuple[int, int]:
        """Summarize `spectra` (STEP_FRAMES, bins); return the counts of steady and overdue bins."""
        slot = self.step_count % self._capacity
        self.step_count += 1
        return kernel.summarize_step(
            spectra,
            level,
            limits,
            floor_groups,
            self.bins[slot - 1],
            self._scratch,
            self._cells[slot],
            self.bins[slot],
            self.frames[slot],
        )

    def get_step(self, age: int = 0) -> Steps:
        """Return views of the step that is `age` steps old, without the leading axis."""
        slot = (self.step_count - 1 - age) % self._capacity
        return Steps(self._cells[slot], self.bins[slot], self.frames[slot])

    def get_slots(self, count: int, age: int = 0) -> np.ndarray:
        """Return the indices into `bins` and `frames` of up to `count` steps, oldest first."""
        stop = max(self.step_count - age, 0)
        return np.arange(max(stop - count, 0), stop) % self._capacity

    def count_peak_frames(self, step_count: int) -> int:
        """Return the number of frames with a peak in the last `step_count` steps."""
        return kernel.count_peak_frames(self.frames, self.step_count, step_count)

    def get_cells(self, step_count: int) -> np.ndarray:
        """Return the cells (frames, bins) of the last `step_count` steps."""
        return self._cells[self.get_slots(step_count)].reshape(-1, self._cells.shape[2])
