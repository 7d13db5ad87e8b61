"""Small inputs for the tests of the direction, JSTS and baseline detectors."""

import numpy as np

from jamdetect.measurement.frames import Frames


def draw_gaussian(rng, *shape):
    """Return circular complex Gaussian values of unit power."""
    return (rng.standard_normal((*shape, 2)) @ [1, 1j] / np.sqrt(2)).astype(np.complex64)


def extract_features(detector, samples):
    """Return the features of `samples`, shaped (antennas, time)."""
    frames = samples.reshape(len(samples), -1, detector.frame_length).swapaxes(0, 1)
    return detector.features(Frames(frames, 0, np.empty(len(frames))))


def compute_cosine_similarity(first, second):
    """Return |cos| of the angle between two complex vectors."""
    return abs(np.vdot(first, second)) / np.linalg.norm(first) / np.linalg.norm(second)


def score_in_batches(detector, features, threshold, split_indices):
    """Return the scores of `features`, passed to `detector` in batches split at `split_indices`."""
    batches = np.split(features, sorted(split_indices))
    return np.concatenate([detector.score(batch, threshold) for batch in batches])
