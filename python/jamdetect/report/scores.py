"""The peak scores of a run of any length, in constant memory."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from jamdetect.decision.normalizer import ScoreBatch

BIN_COUNT = 2048


class ScoreCollector:
    """A monitor's `on_trace`. It keeps the peak score per time bin, and doubles the bin width."""

    def __init__(self) -> None:
        self._peaks = np.full(BIN_COUNT, np.nan)
        self._bin_samples = self._sample_count = 0

    def __call__(self, batch: "ScoreBatch") -> None:
        starts = batch.first_sample + batch.frame_length * np.arange(len(batch.scores))
        self._bin_samples = self._bin_samples or batch.frame_length
        self._sample_count = batch.first_sample + batch.frame_length * len(starts)
        while self._sample_count > BIN_COUNT * self._bin_samples:
            merged = np.fmax(self._peaks[::2], self._peaks[1::2])
            self._peaks = np.concatenate([merged, np.full_like(merged, np.nan)])
            self._bin_samples *= 2
        with np.errstate(invalid="ignore"):
            np.fmax.at(self._peaks, starts // self._bin_samples, batch.scores)

    def get_bins(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the n + 1 bin edges in samples, and the n peaks: NaN where nothing was scored."""
        starts = np.arange(0, self._sample_count, self._bin_samples or 1)
        return np.append(starts, self._sample_count), self._peaks[: len(starts)]
