"""The repaired method: count the large prediction errors of a factor model of clean traffic."""

from collections.abc import Callable, Mapping

import numpy as np

from jamdetect.detectors import snapshots
from jamdetect.detectors.adaptive_whitener import AdaptiveWhitener
from jamdetect.factor_analysis import FactorModel
from jamdetect.kernels.simd import (
    LANE_COUNT,
    allocate_packs,
    compile_kernel,
    conj,
    pack_bands,
    reduce_sum,
    splat,
    view_grid,
)

# Error power, relative to its clean mean, above which an entry is in the support. A lower value
# counts mostly noise; a higher one leaves too few entries to count.
SUPPORT_THRESHOLD = 3.0
# Lower bound on a frame's score, as a fraction of its mean error power: a short pulse has a small
# support at any power. Near 1, the power rather than the support would determine most scores.
POWER_SCORE_WEIGHT = 0.5
# Iteration limit of the fit. It converges slowly for hundreds more, with no gain in detection.
MAX_FIT_ITERATIONS = 100
# Iteration limit of a cross-validation fit, which is warm-started from the fit to all folds.
MAX_REFIT_ITERATIONS = 3
# Snapshots of a frame that adaptation measures. More give a steadier estimate, at a higher cost.
MAX_ADAPTATION_SNAPSHOTS = 64


def convert_support_to_score(support_sizes: np.ndarray, entry_count: int) -> np.ndarray:
    """Return the power at which `entry_count` Gaussian entries have the given `support_sizes`.

    The power is relative to the support threshold, and is monotonic in the support size. The size
    itself saturates at `entry_count`, so a threshold extrapolated from its tail could be
    unreachable for any jammer.
    """
    return -1 / np.log((support_sizes + 0.5) / (entry_count + 1))


class ErrorSupport:
    """Scores frames, shaped (frames, snapshots, channels), by the support of their error.

    With Σ the factor model of the training covariance, the error of a snapshot y is Σ⁻¹y: the
    residual of predicting each channel linearly from the other channels.
    """

    def __init__(
        self, channel_count: int, rank: int, fit_factor_model: Callable[..., FactorModel]
    ) -> None:
        self.channel_count = channel_count
        self.rank = rank
        self._fit_factor_model = fit_factor_model

    def fit(self, frames: np.ndarray) -> np.ndarray:
        """Fit the model; return the cross-validated score of each frame."""
        folds, scores = snapshots.split_into_folds(frames), []
        pooled_covariance, fold_covariances = snapshots.estimate_fold_covariances(folds)
        self.error_filter, noise = self._fit_error_filter(pooled_covariance, MAX_FIT_ITERATIONS)
        self.reset()
        for held_out_fold, covariance in zip(folds, fold_covariances, strict=True):
            fold_filter, _ = self._fit_error_filter(covariance, MAX_REFIT_ITERATIONS, noise)
            scores.append(_compute_scores(held_out_fold, _pack_filter(fold_filter)))
        return np.concatenate(scores)

    def score_frames(self, frames: np.ndarray, threshold: float) -> np.ndarray:
        return _compute_scores(frames, self._packed_filter)

    def adapt(self, frames: np.ndarray, alarmed: np.ndarray, frame_length: int) -> None:
        """Keep each channel's error at unit power in the frames that are not `alarmed`."""
        if self._whitener.adapt(frames[:, :MAX_ADAPTATION_SNAPSHOTS], alarmed, frame_length):
            self._packed_filter = _pack_filter(self._whitener.matrix)

    def reset(self) -> None:
        """Return to the trained filter."""
        self._whitener = AdaptiveWhitener(self.error_filter, is_diagonal=True)
        self._packed_filter = _pack_filter(self.error_filter)

    def get_state(self) -> dict[str, np.ndarray]:
        return {"filter": self.error_filter}

    def set_state(self, state: Mapping[str, np.ndarray]) -> None:
        self.error_filter = state["filter"].reshape(self.channel_count, self.channel_count)
        self.reset()

    def _fit_error_filter(
        self, covariance: np.ndarray, max_iterations: int, initial_noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return F such that `frames @ F` are errors of unit power, and the model's noise powers.

        F and `covariance` are shaped (channels, channels).
        """
        equivalent_snapshots = np.linalg.cholesky(covariance * self.channel_count).T
        model = self._fit_factor_model(
            equivalent_snapshots,
            self.rank,
            max_iterations=max_iterations,
            initial_noise=initial_noise,
        )
        precision = np.linalg.inv(model.covariance)
        error_powers = np.einsum("ij,ji->i", precision @ covariance, precision).real
        return (precision.T / np.sqrt(error_powers)).astype(np.complex64, order="C"), model.noise


def _pack_filter(error_filter: np.ndarray) -> np.ndarray:
    """Return `error_filter` as zero-padded SIMD packs, shaped (output groups, inputs)."""
    padded = np.pad(error_filter.T, ((0, -len(error_filter) % LANE_COUNT), (0, 0)))
    return pack_bands(padded[..., None]).squeeze(2)


def _compute_scores(frames: np.ndarray, packed_filter: np.ndarray) -> np.ndarray:
    """Return one score for each of `frames`, shaped (frames, snapshots, channels)."""
    _, snapshot_count, channel_count = frames.shape
    if channel_count != packed_filter.shape[1]:
        raise ValueError(
            f"frames must have {packed_filter.shape[1]} channels, got shape {frames.shape}"
        )
    scratch = allocate_packs(snapshot_count, len(packed_filter))
    support_sizes, energies = _measure_errors(
        np.ascontiguousarray(frames, np.complex64), packed_filter, scratch
    )
    entry_count = snapshot_count * channel_count
    powers = np.fmin(energies / (entry_count * SUPPORT_THRESHOLD), 1e30)
    support_scores = convert_support_to_score(support_sizes, entry_count)
    return np.maximum(support_scores, POWER_SCORE_WEIGHT * powers)


@compile_kernel("f8[:,::1](Array(c8, 3, 'C', readonly=True), f4[:,:,::1], f4[:,:,::1])")
def _measure_errors(
    frames: np.ndarray, packed_filter: np.ndarray, scratch: np.ndarray
) -> np.ndarray:
    """Return the support size and the energy of each frame's error, shaped (2, frames)."""
    # BLAS is unsuitable: one product per frame is slow, and the rounding of a single product for
    # all frames depends on the frame count.
    measurements = np.zeros((2, len(frames)))
    taps, errors = view_grid(packed_filter), view_grid(scratch)
    error_parts = scratch.reshape(-1, 2 * LANE_COUNT)
    for frame_index in range(len(frames)):
        energy = splat(np.complex64(0))
        for snapshot_index in range(frames.shape[1]):
            for group_index in range(len(packed_filter)):
                error = splat(np.complex64(0))
                for channel_index in range(frames.shape[2]):
                    sample = frames[frame_index, snapshot_index, channel_index]
                    error += splat(sample) * taps[group_index, channel_index]
                errors[snapshot_index, group_index] = error
                energy += error * conj(error)
        support_size = 0
        for pack_index in range(len(error_parts)):
            for lane_index in range(LANE_COUNT):
                real = error_parts[pack_index, lane_index]
                imaginary = error_parts[pack_index, LANE_COUNT + lane_index]
                support_size += real * real + imaginary * imaginary > np.float32(SUPPORT_THRESHOLD)
        measurements[0, frame_index] = support_size
        measurements[1, frame_index] = reduce_sum(energy).real
    return measurements
