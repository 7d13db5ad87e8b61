"""Excerpts of frames for waveform analysis, of a size that is independent of the sample rate."""

from collections.abc import Mapping

import numpy as np

from jamdetect.kernels.bands import SUBFRAME_COUNT
from jamdetect.measurement.frames import Frames

# Length of the window from which a signal is characterized.
WINDOW_FRAMES = 48
# Length of a snippet. Of a longer frame, it is centered on the strongest subframe.
MAX_SNIPPET_SAMPLES = 4096
# Pause between two analyses of a lasting source, as a fraction of its age and at most in frames.
# It trades CPU time for the delay with which a change of its waveform is found.
LASTING_HOLDOFF_FRACTION = 1 / 16
MAX_LASTING_HOLDOFF_FRAMES = 2048


def extend_holdoff(holdoff_frames: int, age_frames: int) -> int:
    """Return the pause before the next analysis: `holdoff_frames`, or more for an old source."""
    lasting_frames = min(int(LASTING_HOLDOFF_FRACTION * age_frames), MAX_LASTING_HOLDOFF_FRAMES)
    return max(holdoff_frames, lasting_frames)


def extract_snippet(frames: Frames, row_index: int) -> np.ndarray:
    """Return a copy (measured channels, time) of one frame's samples, without their mean."""
    measured, raw = frames.measured[row_index], frames.raw[row_index]
    length, start = raw.shape[1], 0
    if length > MAX_SNIPPET_SAMPLES:
        center = (np.argmax(measured["pieces"].sum(0)) + 0.5) * length / SUBFRAME_COUNT
        start = int(min(max(center - MAX_SNIPPET_SAMPLES / 2, 0), length - MAX_SNIPPET_SAMPLES))
    samples = raw[: len(measured["mean"]), start : start + MAX_SNIPPET_SAMPLES]
    if frames.gains is not None:
        samples = samples * frames.gains[: len(samples), None]
    return np.subtract(samples, measured["mean"][:, None], order="C")


def remove_common_dc(
    snippets: Mapping[int, np.ndarray], frame_indices: np.ndarray, measured: np.ndarray
) -> dict[int, np.ndarray]:
    """Return the snippets of `frame_indices` with the median DC removed in place of their own.

    A strong pulse shifts its frame's mean, and removing that would leave a carrier in the pause.
    """
    means = measured["mean"]
    common = np.median(means.real, axis=0) + 1j * np.median(means.imag, axis=0)
    offsets = dict(zip(frame_indices.tolist(), (means - common).astype(np.complex64), strict=True))
    return {
        index: samples + offsets[index][:, None]
        for index, samples in snippets.items()
        if index in offsets
    }
