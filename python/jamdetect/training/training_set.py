"""The frames from which a reference model is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Smallest training set.
MIN_TRAINING_FRAMES = 8


@dataclass(frozen=True)
class TrainingSet:
    """Clean frames. The first two field names are keys in a profile.

    Attributes:
        measured: Rows of `Frames.measured`, for the emitter model.
        features: A row for each frame, for a detector other than `map`; else shaped (frames, 0).
        spectra: Rows of `Frames.spectra`, until the site model has learned them.
    """

    measured: np.ndarray
    features: np.ndarray
    spectra: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.measured)

    def __getitem__(self, rows: slice | np.ndarray) -> "TrainingSet":
        return TrainingSet(self.measured[rows], self.features[rows])

    @property
    def size_bytes(self) -> int:
        return self.measured.nbytes + self.features.nbytes


def concatenate_sets(training_sets: Sequence[TrainingSet]) -> TrainingSet:
    measured = np.concatenate([part.measured for part in training_sets])
    features = np.concatenate([part.features for part in training_sets])
    spectra = [part.spectra for part in training_sets if part.spectra is not None]
    has_spectra = len(spectra) == len(training_sets)
    return TrainingSet(measured, features, np.concatenate(spectra) if has_spectra else None)
