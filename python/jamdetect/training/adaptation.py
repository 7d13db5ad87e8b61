"""Collecting the scored frames from which the models track slow change."""

import numpy as np

from jamdetect.kernels.levels import find_maximum
from jamdetect.measurement.frames import ADAPT_FRAMES, copy_rows

# Frames on each side of an alarm that are excluded from adaptation.
GUARD_FRAMES = 6


class AdaptationBuffer:
    """Holds the features and the scores of up to ADAPT_FRAMES valid frames."""

    def __init__(self) -> None:
        self.frame_count = 0
        self._features = np.empty(0)
        self._scores = np.empty(ADAPT_FRAMES)

    def append(self, features: np.ndarray, scores: np.ndarray) -> None:
        """Copy the features of a batch, with a normalized score for each row."""
        if not self.frame_count:
            self._features = np.empty((ADAPT_FRAMES, *features.shape[1:]), features.dtype)
        copy_rows(features, self._features, self.frame_count)
        copy_rows(scores, self._scores, self.frame_count)
        self.frame_count += len(features)

    def pop_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Empty the buffer. Return the features, and the mask of frames near an alarm or a NaN."""
        count, self.frame_count = self.frame_count, 0
        excluded_mask = np.zeros(count, bool)
        if not find_maximum(self._scores[:count]) <= 1:
            for index in np.flatnonzero(~(self._scores[:count] <= 1)).tolist():
                excluded_mask[max(index - GUARD_FRAMES, 0) : index + GUARD_FRAMES + 1] = True
        return self._features[:count], excluded_mask
