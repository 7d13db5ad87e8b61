"""A ring buffer of the most recent measurements."""

import numpy as np

from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.measurement.frames import STRIDE, Frames, copy_rows

# Capacity in frames: a multiple of STRIDE, so that no batch wraps around the end of the buffer.
HISTORY_FRAMES = 16 * STRIDE


class FrameHistory:
    """Holds the last HISTORY_FRAMES rows of `Frames.measured`. Only the pipeline appends."""

    def __init__(self, dtype: np.dtype) -> None:
        self._measured = np.zeros(HISTORY_FRAMES, dtype)
        self._spectra = np.zeros((HISTORY_FRAMES, BIN_COUNT), np.float32)
        self._valid_mask = np.zeros(HISTORY_FRAMES, bool)

    def append(self, frames: Frames, valid_mask: np.ndarray | None) -> None:
        """Store a batch. A `valid_mask` of None marks every frame valid."""
        start = frames.first_index % HISTORY_FRAMES
        rows = slice(start, start + len(frames))
        copy_rows(frames.measured, self._measured, start)
        if frames.spectra is not None:
            self._spectra[rows] = frames.spectra
        self._valid_mask[rows] = True if valid_mask is None else valid_mask

    def get_dc_offsets(self, frame_index: int) -> np.ndarray:
        """Return the mean of each measured channel in a recent frame, shaped (channels,)."""
        return self._measured["mean"][frame_index % HISTORY_FRAMES]

    def get_stride(self, stop_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the spectra and measurements of the valid ones of the last STRIDE frames."""
        start = (stop_index - STRIDE) % HISTORY_FRAMES
        rows = slice(start, start + STRIDE)
        spectra, measured, mask = self._spectra[rows], self._measured[rows], self._valid_mask[rows]
        return (spectra, measured) if all(mask.tolist()) else (spectra[mask], measured[mask])

    def get_range(self, first_index: int, stop_index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and the measurements of the valid frames in a recent range."""
        indices = np.arange(max(first_index, 0), stop_index)
        indices = indices[self._valid_mask[indices % HISTORY_FRAMES]]
        return indices, self._measured.take(indices % HISTORY_FRAMES)
