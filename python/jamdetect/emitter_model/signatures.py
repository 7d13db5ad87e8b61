"""Space-frequency signatures, and the fit of frames as a weighted sum of them."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from jamdetect.kernels.powers import SCRATCH_MATRIX_COUNT, fit_powers
from jamdetect.kernels.simd import allocate_packs, pack_bands

# Independent samples from overlapping Hann windows, as a fraction of the frame length.
WINDOW_EFFICIENCY = 0.94
# Margin, as a factor, on the spectral leakage of a burst's abrupt edge.
EDGE_LEAKAGE_MARGIN = 4.0
# Additional factor for a frame that contains only the first few samples of a burst.
PARTIAL_BURST_MARGIN = 4.0
# Fraction of that margin that is spatially white, since the multipath has not yet arrived.
PARTIAL_BURST_MULTIPATH_FRACTION = 0.3
# Maximum diagonal loading in the power fit. More would make emitters indistinguishable.
MAX_FIT_LOADING = 0.1
# An emitter with a fixed direction needs no more diagonal loading than this.
MAX_STABLE_LOADING = 0.05


def compute_band_powers(covariances: np.ndarray) -> np.ndarray:
    """Return the mean power over antennas of (..., antennas, antennas)."""
    return np.einsum("...ii->...", covariances).real / covariances.shape[-1]


@cache
def _compute_edge_leakage(band_count: int, frame_length: int) -> np.ndarray:
    """Return the leakage (bands, bands) of a step at the center of one Hann window."""
    distance = np.abs(np.subtract.outer(np.arange(band_count), np.arange(band_count))).clip(1)
    return EDGE_LEAKAGE_MARGIN / (
        3 * band_count * frame_length * np.sin(np.pi * distance / band_count) ** 2
    )


@dataclass(frozen=True)
class NormalizedFrames:
    """Band covariances in units of the noise power.

    Attributes:
        covariances: (frames, bands, antennas, antennas) complex64 in C order.
        swings: (frames,) the range of the subframe powers, minus the range due to noise alone.
    """

    covariances: np.ndarray
    power_ranges: np.ndarray

    def __len__(self) -> int:
        return len(self.power_ranges)

    def __getitem__(self, index: slice | np.ndarray) -> "NormalizedFrames":
        return NormalizedFrames(
            np.ascontiguousarray(self.covariances[index]), self.power_ranges[index].copy()
        )


@dataclass(frozen=True)
class Signatures:
    """The covariance model of clean input, in units of the noise power. Index 0 is the noise.

    Attributes:
        covariances: (1 + emitters, bands, antennas, antennas) complex64. Each emitter's is
            scaled to its mean burst power, so a fitted power of 1 is a typical burst.
        diagonal_loading: (1 + emitters, bands) the margin for model mismatch, as a fraction of the
            signature's power, in units of a frame's sampling error.
        frame_length: Samples per frame.
    """

    covariances: np.ndarray
    diagonal_loading: np.ndarray
    frame_length: int

    @property
    def snapshot_count(self) -> float:
        """The number of independent samples in one band of one frame."""
        return WINDOW_EFFICIENCY * self.frame_length / self.covariances.shape[1]

    @cached_property
    def band_powers(self) -> np.ndarray:
        """The power of each signature in each band, shaped (1 + emitters, bands)."""
        return compute_band_powers(self.covariances)

    @cached_property
    def mean_powers(self) -> np.ndarray:
        """The power of each signature averaged over the bands, shaped (1 + emitters,)."""
        return self.band_powers.mean(1)

    @cached_property
    def unstable_mask(self) -> np.ndarray:
        """The signatures (1 + emitters,) that training found to fade or to move."""
        return np.asarray(self.diagonal_loading.max(1) > MAX_STABLE_LOADING)

    @cached_property
    def loaded_covariances(self) -> np.ndarray:
        """The diagonally loaded covariances, shaped (1 + emitters, bands, antennas, antennas)."""
        return self._add_diagonal_loading(self.diagonal_loading)

    def _add_diagonal_loading(self, diagonal_loading: np.ndarray) -> np.ndarray:
        identity = np.eye(self.covariances.shape[-1], dtype=np.float32)
        loading = (diagonal_loading * self.band_powers.clip(0))[..., None, None] * identity
        loading[0] = self.diagonal_loading[0, :, None, None] * self.covariances[0].real * identity
        return self.covariances + loading

    @cached_property
    def packed(self) -> np.ndarray:
        """The plain, loaded, edge-leakage and fit covariances, in the kernels' packed layout."""
        by_band = self.covariances.swapaxes(0, 1)
        edges = combine_matrices(
            _compute_edge_leakage(len(by_band), self.frame_length), by_band
        ).swapaxes(0, 1)
        # The noise has no edges. Its index holds the margin for a partial burst of any emitter.
        partial_burst = PARTIAL_BURST_MARGIN * edges[1:].sum(0)
        multipath = (
            PARTIAL_BURST_MULTIPATH_FRACTION
            * compute_band_powers(partial_burst)[:, None, None]
            * np.eye(partial_burst.shape[-1])
        )
        edges[0] = partial_burst + multipath
        fit_covariances = self._add_diagonal_loading(
            np.minimum(self.diagonal_loading, MAX_FIT_LOADING)
        )
        return pack_bands(
            np.stack([self.covariances, self.loaded_covariances, edges, fit_covariances])
        )

    @cached_property
    def _initial_loading(self) -> float:
        """Loading that keeps the first iteration's weights from rejecting a mismatched emitter."""
        return min(float(self.diagonal_loading[1:].max(initial=0)), MAX_FIT_LOADING)

    @cached_property
    def _scratch(self) -> np.ndarray:
        return allocate_packs(
            len(self.covariances) + SCRATCH_MATRIX_COUNT, *self.covariances.shape[-2:]
        )

    def fit_powers(
        self, frames: NormalizedFrames, iteration_count: int = 2, loading: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the powers (frames, 1 + emitters) and the relative noise floor offsets (frames,).

        Column 0 of the powers is the floor offset where it is significant, and 0 elsewhere. With
        one iteration no unknown source can inflate the powers, but they are far too low for a
        strong emitter whose mismatch exceeds the fraction `loading` of its power.
        """
        powers = np.empty((len(frames), len(self.covariances)), np.float32)
        floor_offsets = np.empty(len(frames), np.float32)
        fit_powers(
            frames.covariances,
            frames.power_ranges,
            self.packed,
            self.mean_powers,
            self.snapshot_count,
            max(self._initial_loading, loading),
            iteration_count,
            self._scratch,
            powers,
            floor_offsets,
        )
        return powers, floor_offsets

    def compute_traffic_covariances(self, powers: np.ndarray) -> np.ndarray:
        """Return the emitters' part of the model (frames, bands, antennas, antennas)."""
        return combine_matrices(powers[:, 1:], self.covariances[1:])

    def compute_traffic_powers(self, powers: np.ndarray) -> np.ndarray:
        """Return the emitters' total power, shaped (frames, bands)."""
        return powers[:, 1:] @ self.band_powers[1:]


def combine_matrices(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Return Σₖ weights[n, k] · matrices[k], for real weights and complex64 matrices."""
    shape = matrices.shape[1:]
    flat = (
        np.ascontiguousarray(matrices).view(np.float32).reshape(len(matrices), 2 * math.prod(shape))
    )
    return (weights.astype(np.float32, copy=False) @ flat).view(np.complex64).reshape(-1, *shape)
