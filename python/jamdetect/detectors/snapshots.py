"""Second-order statistics of snapshots, for the direction, JSTS and baseline detectors.

A snapshot is one value per channel. `frames` is shaped (frames, snapshots, channels) throughout,
and `samples` is shaped (frames, antennas, time).
"""

import numpy as np

from jamdetect.emitter_model.noise import MAX_STARTUP_FRAMES, count_startup_frames
from jamdetect.errors import InputError
from jamdetect.kernels.scatter import compute_scatter_matrices
from jamdetect.linalg import conjugate_transpose

# Diagonal loading as a fraction of the mean channel power. It bounds the gain that whitening gives
# a dead or duplicated channel, and limits the dynamic range from the strongest emitter to noise.
DIAGONAL_LOADING = 1e-6
# Power substituted for an all-zero input. Its inverse is representable in single precision.
MIN_POWER = 1e-24
# Minimum frame length for DC removal. The mean of a shorter frame is mostly signal.
MIN_DC_REMOVAL_SAMPLES = 128
# Number of cross-validation folds. More folds fit each model on more data, but take longer.
FOLD_COUNT = 5
# Number of values per block of a double-precision sum, which bounds its temporary memory.
BLOCK_VALUE_COUNT = 2**18


def compute_power(values: np.ndarray) -> np.ndarray:
    """Return |values|² elementwise, avoiding the square root in `abs`."""
    return values.real**2 + values.imag**2


def split_into_blocks(frames: np.ndarray) -> list[np.ndarray]:
    """Split `frames` along the first axis into views that fit in the CPU cache."""
    frames_per_block = max(1, BLOCK_VALUE_COUNT // max(1, int(np.prod(frames.shape[1:]))))
    starts = range(0, max(len(frames), 1), frames_per_block)
    return [frames[start : start + frames_per_block] for start in starts]


def remove_dc_offset(samples: np.ndarray) -> np.ndarray:
    """Return a copy of `samples` with each frame's mean subtracted, unless the frames are short.

    A receiver's DC offset would occupy one of the few spatial dimensions of a small array.
    """
    centered = np.array(samples, np.complex64, order="C")
    if centered.shape[2] >= MIN_DC_REMOVAL_SAMPLES:
        with np.errstate(invalid="ignore", over="ignore"):
            centered -= centered.mean(axis=2, keepdims=True)
    return centered


def compress_frames(samples: np.ndarray) -> np.ndarray:
    """Reduce each frame of `samples` to at most one snapshot per antenna, keeping its covariance.

    The result is shaped (frames, min(time, antennas), antennas). A frame with no more samples
    than antennas is only transposed. A frame that is not finite gives NaN.
    """
    _, antenna_count, frame_length = samples.shape
    if frame_length <= antenna_count:
        return np.array(samples.swapaxes(1, 2), np.complex64, order="C")
    removes_mean = frame_length >= MIN_DC_REMOVAL_SAMPLES
    scatter = compute_scatter_matrices(np.asarray(samples, np.complex64), removes_mean)
    with np.errstate(invalid="ignore"):
        scatter *= antenna_count / frame_length
    traces = np.einsum("fii->f", scatter).real
    is_non_finite = ~np.isfinite(traces)
    scatter[is_non_finite] = traces[is_non_finite] = 0
    # The loading is far below single precision, but makes a rank-deficient frame positive definite.
    scatter += (1e-12 * traces + MIN_POWER**2)[:, None, None] * np.eye(antenna_count)
    factors = np.linalg.cholesky(scatter).swapaxes(1, 2).astype(np.complex64, order="C")
    factors[is_non_finite] = np.nan
    return factors


def estimate_covariance(frames: np.ndarray) -> np.ndarray:
    """Return the mean of y yᴴ over all snapshots y, shaped (channels, channels).

    Diagonal loading makes the result invertible.
    """
    channel_count = frames.shape[-1]
    covariance = np.zeros((channel_count, channel_count), np.complex128)
    for block in split_into_blocks(frames):
        snapshots = block.reshape(-1, channel_count).astype(np.complex128)
        covariance += snapshots.T @ snapshots.conj()
    covariance *= channel_count / frames.size
    loading = DIAGONAL_LOADING * compute_mean_power(covariance) + MIN_POWER
    return covariance + loading * np.eye(channel_count)


def compute_mean_power(covariance: np.ndarray) -> float:
    """Return the mean of the diagonal of `covariance`."""
    return float(np.trace(covariance).real) / len(covariance)


def compose_whitener(eigenvectors: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Return W such that `snapshots @ W` divides the power along each eigenvector by `powers`.

    `eigenvectors` has orthonormal columns, and W has the same shape, (channels, channels). W is
    Hermitian (ZCA whitening): it applies no rotation, so its outputs still correspond to the
    channels, and the outputs of two whiteners fitted to similar data are comparable.
    """
    whitener = (eigenvectors / np.sqrt(powers)) @ conjugate_transpose(eigenvectors)
    return whitener.T.astype(np.complex64, order="C")


def compute_whitener(covariance: np.ndarray) -> np.ndarray:
    """Return W, shaped (channels, channels), such that `snapshots @ W` whitens `covariance`."""
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    return compose_whitener(eigenvectors, eigenvalues)


def remove_startup_transient(frames: np.ndarray, frame_length: int) -> np.ndarray:
    """Return training `frames` without the leading ones in which the gain had not settled."""
    # The power of a shorter frame varies too much to show the floor.
    if frame_length < MIN_DC_REMOVAL_SAMPLES or len(frames) < 2 * FOLD_COUNT:
        return frames
    head = frames[: 4 * MAX_STARTUP_FRAMES]
    eigenvectors = np.linalg.eigh(estimate_covariance(head[len(head) // 4 :]))[1]
    powers = compute_power(head @ eigenvectors.conj().astype(np.complex64)).mean(axis=1)
    return frames[count_startup_frames(powers) :]


def split_into_folds(frames: np.ndarray) -> list[np.ndarray]:
    """Split training `frames` into `FOLD_COUNT` contiguous cross-validation folds."""
    if len(frames) < FOLD_COUNT:
        raise InputError(
            f"training needs at least {FOLD_COUNT} frames, got {len(frames)}: train for longer"
        )
    return np.array_split(frames, FOLD_COUNT)


def estimate_fold_covariances(folds: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the pooled covariance of all `folds`, and for each fold that of the other folds."""
    covariances = np.array(list(map(estimate_covariance, folds)))
    frame_counts = np.array(list(map(len, folds)))
    leave_one_out_covariances = [
        np.average(covariances, 0, frame_counts * mask) for mask in 1 - np.eye(len(folds))
    ]
    return np.average(covariances, 0, frame_counts), leave_one_out_covariances
