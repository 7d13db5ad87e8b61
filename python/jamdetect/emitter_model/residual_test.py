"""Sequential test for a source that the signatures do not explain."""

import math
from functools import cache

import numpy as np

from jamdetect.emitter_model.signatures import NormalizedFrames, Signatures
from jamdetect.kernels.residual import SCRATCH_MATRIX_COUNT, compute_residual_statistics
from jamdetect.kernels.simd import LANE_COUNT, allocate_packs

# Decay per frame of windows of about 1, 6 and 24 frames. A longer one would mostly integrate model
# error.
DECAYS = (0.0, 0.7, 0.92)
# Model error that averaging does not reduce, as a fraction of the noise power. It is higher for one
# antenna, which cannot distinguish a flat power increase from a gain fluctuation.
MODEL_ERROR = 0.0025
MODEL_ERROR_ONE_ANTENNA = 0.015


@cache
def _make_band_groups(band_count: int, snapshot_count: float, model_error: float) -> np.ndarray:
    """Return the packed groups of 1, 2, 4, ... adjacent bands, and the central half."""
    widths = [1 << doubling for doubling in range(band_count.bit_length())]
    spans = [(start, width) for width in widths for start in range(0, band_count, width)]
    spans.append((band_count // 4, band_count // 2))
    table = np.zeros((len(spans), 2 + band_count))
    for row, (start, width) in zip(table, spans, strict=True):
        # The powers of adjacent Hann bins have a correlation of 4/9, and of 1/36 at a distance of
        # 2.
        correlation_factor = 1 + (8 / 9 * (width - 1) + max(width - 2, 0) / 18) / width
        row[:2] = snapshot_count * 1.9 / correlation_factor, model_error**2
        row[2 + start : 2 + start + width] = 1
    band_groups = allocate_packs(len(spans) // LANE_COUNT, 1, 2 + band_count)
    band_groups[:, 0, :, :LANE_COUNT] = table.reshape(-1, LANE_COUNT, 2 + band_count).swapaxes(1, 2)
    return band_groups


class ResidualTest:
    """Scores frames by z. On clean input each individual test has about a unit Gaussian tail."""

    def __init__(
        self,
        signatures: Signatures,
        decays: tuple[float, ...] = DECAYS,
        edge_suppression: bool = True,
    ) -> None:
        _, band_count, antenna_count, _ = signatures.covariances.shape
        model_error = MODEL_ERROR if antenna_count > 1 else MODEL_ERROR_ONE_ANTENNA
        self._band_groups = _make_band_groups(band_count, signatures.snapshot_count, model_error)
        self._decays = np.array(decays)
        self._sums = allocate_packs(
            len(decays), 3, len(self._band_groups), antenna_count, antenna_count
        )
        self._state = np.array([0 if edge_suppression else np.inf, np.inf])
        self._scratch = allocate_packs(SCRATCH_MATRIX_COUNT, antenna_count, antenna_count)

    def compute_threshold(self, probability: float) -> float:
        """Return the z that a frame exceeds with `probability` if the model is exact.

        Each test takes the largest eigenvalue x = z + 2 (√M − 1) of a Gaussian Hermitian matrix of
        size M, whose tail is x^(2M − 3) exp(−x²/2) / (√(2π) (M − 1)!).
        """
        antenna_count, test_count = (
            self._scratch.shape[1],
            len(self._decays) * len(self._band_groups) * LANE_COUNT,
        )
        log_tail_term = -math.log(
            probability / test_count * math.sqrt(2 * math.pi) * math.factorial(antenna_count - 1)
        )
        spectrum_edge = eigenvalue = 2 * math.sqrt(antenna_count)
        for _ in range(30):
            eigenvalue = math.sqrt(
                max(
                    2 * (log_tail_term + (2 * antenna_count - 3) * math.log(eigenvalue)),
                    spectrum_edge**2,
                )
            )
        return eigenvalue - spectrum_edge + 2

    def compute_statistic(
        self,
        signatures: Signatures,
        frames: NormalizedFrames,
        powers: np.ndarray,
        threshold: float = np.inf,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the next frames' scores (frames,) and their per-band gradients V⁻¹(R − S)V⁻¹."""
        scores, gradients = np.empty(len(frames)), np.empty_like(frames.covariances)
        compute_residual_statistics(
            frames.covariances,
            signatures.packed,
            powers,
            frames.power_ranges,
            signatures.mean_powers,
            self._band_groups,
            self._decays,
            threshold,
            self._sums,
            self._state,
            self._scratch,
            scores,
            gradients,
        )
        return scores, gradients


def compute_frame_statistic(
    signatures: Signatures, frames: NormalizedFrames, powers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores and gradients of `ResidualTest`, with each frame scored independently."""
    return ResidualTest(signatures, DECAYS[:1]).compute_statistic(signatures, frames, powers)
