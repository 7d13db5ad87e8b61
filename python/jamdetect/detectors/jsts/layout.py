"""The channel layouts of JSTS: the chips of a spreading code, antennas, or FFT bins.

Each function maps `samples`, shaped (frames, antennas, time), to (frames, snapshots, channels).
"""

import numpy as np

from jamdetect.detectors.snapshots import remove_dc_offset

FFT_SIZE = 64
# Maximum number of values per frame; a longer frame is subsampled uniformly. A larger value detects
# weaker jammers, but needs more time, and more memory in training.
MAX_VALUES_PER_FRAME = 4096

_HANN_WINDOW = np.hanning(FFT_SIZE + 1)[:FFT_SIZE].astype(np.float32)


def make_chip_snapshots(samples: np.ndarray, chip_count: int) -> np.ndarray:
    """Return one snapshot per antenna and slot of `chip_count` samples."""
    frame_count, antenna_count, frame_length = samples.shape
    snapshot_count = antenna_count * frame_length // chip_count
    return np.array(samples, order="C").reshape(frame_count, snapshot_count, chip_count)


def make_antenna_snapshots(samples: np.ndarray) -> np.ndarray:
    """Return one snapshot per retained sample time, with the DC offset removed."""
    subsampled = _subsample_snapshots(samples.swapaxes(1, 2)).swapaxes(1, 2)
    return np.ascontiguousarray(remove_dc_offset(subsampled).swapaxes(1, 2))


def make_fft_snapshots(samples: np.ndarray) -> np.ndarray:
    """Return one spectrum per retained block of `FFT_SIZE` samples of the first antenna."""
    frame_count, _, frame_length = samples.shape
    block_count = frame_length // FFT_SIZE
    blocks = samples[:, 0, : block_count * FFT_SIZE].reshape(frame_count, block_count, FFT_SIZE)
    return np.fft.fft(_subsample_snapshots(blocks) * _HANN_WINDOW).astype(np.complex64)


def _subsample_snapshots(frames: np.ndarray) -> np.ndarray:
    """Keep every n-th snapshot, so that a frame has about `MAX_VALUES_PER_FRAME` values at most."""
    _, snapshot_count, channel_count = frames.shape
    stride = -(-snapshot_count * channel_count // MAX_VALUES_PER_FRAME)
    return frames[:, ::stride]
