"""Per-bin tracking of the interference subspace, from the frames that alarmed."""

import numpy as np
from scipy import fft

from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.signatures import (
    NormalizedFrames,
    combine_matrices,
    compute_band_powers,
)
from jamdetect.kernels.bands import BandMeter
from jamdetect.linalg import conjugate_transpose, get_diagonal
from jamdetect.measurement.measurer import apply_gains
from jamdetect.nulling.filters import BIN_COUNT, WINDOW, NullingFilter
from jamdetect.nulling.projectors import (
    accumulate_outer_products,
    extract_windows,
    fill_gaps,
    find_projectors,
)

# Weight of the past per block. A higher value gives deeper nulls, a lower one faster tracking.
FORGETTING_FACTOR = 0.6
# Maximum number of FFT windows per frame. In a longer frame they are spread out.
MAX_WINDOW_COUNT = 24
# Factor on the fitted traffic power, which is underestimated in the presence of a jammer.
TRAFFIC_POWER_MARGIN = 2.0
# Allowed mismatch of the traffic, as a fraction of its power. More would miss a jammer near it.
TRAFFIC_LOADING = 0.02
# Multiple of an emitter's mean power above which the excess is a jammer from the same direction.
MAX_BURST_POWER = 2.0
# To save CPU time at long frame lengths, a filter is held for FILTER_HOLD_BLOCK_COUNT blocks if it
# nulls most bins and its rank changed in less than MAX_RANK_CHANGE_FRACTION of them.
MIN_FILTER_HOLD_FRAME_LENGTH = 4096
MAX_RANK_CHANGE_FRACTION = 0.05
FILTER_HOLD_BLOCK_COUNT = 2


class InterferenceSubspaceTracker:
    """Keeps running covariance sums, with frames weighted by 1 / (noise + traffic power)."""

    def __init__(self, emitter_model: EmitterModel, dc: np.ndarray) -> None:
        """`dc` is the receiver's DC offset. A jammed frame's mean would include the jammer."""
        self._emitter_model, self._dc = emitter_model, dc.astype(np.complex64)
        _, band_count, channel_count, _ = emitter_model.signatures.covariances.shape
        self._meter = BandMeter(channel_count, band_count)
        self._band_indices = (
            np.rint((fft.fftfreq(BIN_COUNT) + 0.5) * band_count).astype(np.int64) % band_count
        )
        self._window = WINDOW / np.linalg.norm(WINDOW)
        self._bin_sums = np.zeros((channel_count, channel_count, BIN_COUNT), np.complex64)
        self._band_sums = np.zeros((band_count, channel_count, channel_count), complex)
        self._model_sums = np.zeros_like(self._band_sums)
        self._weight_sums, self._squared_weight_sums = np.zeros((2, band_count))
        self._gains = np.ones(channel_count, np.complex64)
        self._filter: NullingFilter | None = None
        self._ranks = np.zeros(BIN_COUNT)
        self._is_filter_stale, self._hold_block_count = False, 0
        self._rng = np.random.default_rng(0)

    def add_frames(self, frames: np.ndarray, gains: np.ndarray | None) -> None:
        """Add jammed `frames` (frames, channels, length). `gains` match them to the training."""
        self._gains = self._gains if gains is None else gains
        if self._hold_block_count:
            self._hold_block_count -= 1
            return
        self._is_filter_stale = True
        measured = self._meter.measure_frames(frames)
        valid_mask = np.isfinite(measured["pieces"]).all((1, 2))
        if not valid_mask.all():
            frames, measured = frames[valid_mask], measured[valid_mask]
        if not len(frames):
            return
        normalized = self._emitter_model.normalize_frames(
            measured if gains is None else apply_gains(measured, gains)
        )
        model_covariances = self._estimate_model_covariances(normalized)
        weights = 1 / compute_band_powers(model_covariances)
        for sums, covariances in (
            (self._band_sums, normalized.covariances),
            (self._model_sums, model_covariances),
        ):
            sums *= FORGETTING_FACTOR
            sums += np.sum(weights[..., None, None] * covariances, axis=0)
        starts = self._choose_window_starts(*frames.shape[::2])
        windows = np.empty(
            (len(frames), len(self._gains), starts.shape[1], BIN_COUNT), np.complex64
        )
        extract_windows(frames, starts, self._dc, self._window, windows)
        self._bin_sums *= FORGETTING_FACTOR
        bin_weights = (weights[:, self._band_indices] / starts.shape[1]).astype(
            np.float32, order="C"
        )
        accumulate_outer_products(
            fft.fft(windows, overwrite_x=True).view(np.float32), bin_weights, self._bin_sums
        )
        self._weight_sums = FORGETTING_FACTOR * self._weight_sums + weights.sum(0)
        self._squared_weight_sums = (
            FORGETTING_FACTOR**2 * self._squared_weight_sums
            + np.sum(weights**2, axis=0) / starts.shape[1]
        )

    def _choose_window_starts(self, frame_count: int, frame_length: int) -> np.ndarray:
        """Return the start indices (frames, windows) of windows that overlap by at most half."""
        window_count = min(2 * frame_length // BIN_COUNT - 1, MAX_WINDOW_COUNT)
        hop_count = window_count - 1 if window_count < MAX_WINDOW_COUNT else window_count
        hop = (frame_length - BIN_COUNT) // hop_count
        # Sparse windows are jittered so that a periodic sweep cannot stay between them.
        slack = frame_length - BIN_COUNT - (window_count - 1) * hop
        jitter = self._rng.integers(slack + 1, size=(frame_count, window_count))
        return hop * np.arange(window_count) + jitter

    def _estimate_model_covariances(self, frames: NormalizedFrames) -> np.ndarray:
        """Return noise plus traffic in jammed frames, as (frames, bands, channels, channels)."""
        signatures = self._emitter_model.signatures
        # A second iteration would fit the jammer as traffic.
        powers, _ = signatures.fit_powers(frames, iteration_count=1, loading=TRAFFIC_LOADING)
        traffic = combine_matrices(
            powers[:, 1:].clip(max=MAX_BURST_POWER), signatures.loaded_covariances[1:]
        )
        return signatures.covariances[0] + TRAFFIC_POWER_MARGIN * traffic

    def get_filter(self) -> NullingFilter | None:
        """Return the filter that nulls the tracked subspace, or None if that subspace is empty."""
        if self._is_filter_stale:
            self._filter, self._is_filter_stale = self._design_filter(), False
        return self._filter

    def _hold_filter_if_stationary(self, projectors: np.ndarray) -> None:
        previous_ranks, self._ranks = self._ranks, np.trace(projectors).real.round()
        is_stationary = (
            np.mean(previous_ranks != self._ranks) < MAX_RANK_CHANGE_FRACTION
            and np.median(self._ranks) > 0
        )
        if is_stationary and self._emitter_model.frame_length >= MIN_FILTER_HOLD_FRAME_LENGTH:
            self._hold_block_count = FILTER_HOLD_BLOCK_COUNT

    def _design_filter(self) -> NullingFilter | None:
        if not self._weight_sums.all():
            return None
        channel_count = len(self._gains)
        identity, weights = np.eye(channel_count), self._weight_sums[:, None, None]
        model_covariances = self._model_sums / weights
        coloring_matrices = np.linalg.cholesky(
            model_covariances
            + 1e-5 * compute_band_powers(model_covariances)[:, None, None] * identity
        )
        whiteners = np.linalg.inv(coloring_matrices)
        band_covariances = whiteners @ (self._band_sums / weights) @ conjugate_transpose(whiteners)
        # Convert from sample units to units of the noise power, per band and channel.
        floors = get_diagonal(self._emitter_model.denormalize_covariances(identity)).real
        scales = self._gains / np.sqrt(floors)
        whiteners = (whiteners * scales[:, None] / np.sqrt(weights))[self._band_indices]
        lower = self._bin_sums.transpose(2, 0, 1)
        bin_covariances = lower + conjugate_transpose(lower * (1 - identity))
        bin_covariances = whiteners @ bin_covariances @ conjugate_transpose(whiteners)
        # The largest eigenvalue of noise alone at the effective window count.
        max_noise_eigenvalues = (
            1 + np.sqrt(channel_count * self._squared_weight_sums) / self._weight_sums
        ) ** 2
        # An isotropic power increase, as from clipping or a gain step, cannot be nulled.
        isotropic_power = np.linalg.eigvalsh(band_covariances)[:, 0].clip(1)
        band_covariances, max_noise_eigenvalues = (
            band_covariances / isotropic_power[:, None, None],
            max_noise_eigenvalues * isotropic_power,
        )
        projectors, dominant_directions = (
            np.zeros_like(self._bin_sums),
            np.empty((BIN_COUNT, channel_count), complex),
        )
        if not find_projectors(
            bin_covariances,
            band_covariances,
            coloring_matrices,
            max_noise_eigenvalues,
            self._band_indices,
            projectors,
            dominant_directions,
        ):
            return None
        fill_gaps(projectors, dominant_directions)
        self._hold_filter_if_stationary(projectors)
        return NullingFilter(
            projectors * np.outer(1 / scales[0], scales[0]).astype("c8")[..., None]
        )
