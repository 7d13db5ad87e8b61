"""Estimation of the signatures from clean frames, by greedy dictionary learning."""

from dataclasses import replace

import numpy as np

from jamdetect.emitter_model.residual_test import ResidualTest, compute_frame_statistic
from jamdetect.emitter_model.signatures import NormalizedFrames, Signatures, compute_band_powers
from jamdetect.emitter_model.tracking import update_emitter_covariances
from jamdetect.linalg import project_to_psd

MAX_EMITTER_COUNT = 24
# The z above which a frame is unexplained. About 1 clean frame in 10,000 exceeds it.
UNEXPLAINED_Z = 4.5
MIN_LOADING = 2e-4
LOADING_GRID = MIN_LOADING * np.array([1, 4, 16, 50, 150, 300, 600, 1200, 2200, 4000])
# Factor on the fitted loading, for bursts with more mismatch than any in training.
LOADING_MARGIN = 3.0
# (diagonal loading, fraction of the cost that a signature must remove) for each search. The first
# finds every emitter, however rare. The second resolves similar emitters if that reduces the cost.
STAGES = ((1.5, 0.0), (0.002, 0.2))
# Absolute cost that a signature must remove: about one frame at five times the acceptable score.
MIN_COST_REDUCTION = 1.5
# Consecutive rejected candidates that end a search.
MAX_REJECTED_CANDIDATES = 3
# SNR at which a direction has an occupancy of 0.5.
HALF_OCCUPANCY_SNR = 4
# Exponent on the cosine similarity of two frames.
SIMILARITY_EXPONENT = 50
# Cosine similarity above which two signatures may belong to one emitter.
MIN_DUPLICATE_COSINE = 0.85
# Minimum number of frames that update a signature, whatever their scores.
MIN_INLIER_COUNT = 8
# Fraction of a frame's traffic power that makes it a single-emitter frame, and the number of such
# frames from which a signature is refined on them only.
MIN_SINGLE_EMITTER_FRACTION = 0.99
MIN_SINGLE_EMITTER_FRAME_COUNT = 2.0


def fit_signatures(
    frames: NormalizedFrames, noise_covariance: np.ndarray, frame_length: int
) -> Signatures:
    """Return the signatures of clean `frames`, given the noise (bands, antennas, antennas)."""
    signatures = Signatures(
        noise_covariance[None].astype(np.complex64),
        np.zeros((1, len(noise_covariance))),
        frame_length,
    )
    for loading, min_cost_fraction in STAGES:
        signatures = _make_signatures(signatures, signatures.covariances, loading)
        signatures = _prune_signatures(
            _add_signatures(signatures, frames, loading, min_cost_fraction), frames, loading
        )
        for _ in range(3):
            signatures = _refine_signatures(signatures, frames)
    return _fit_diagonal_loading(
        _refine_signatures(
            _fit_diagonal_loading(signatures, frames), frames, single_emitter_only=False
        ),
        frames,
    )


def _make_signatures(template: Signatures, covariances: np.ndarray, loading: float) -> Signatures:
    band_loading = np.full(covariances.shape[:2], loading, np.float32)
    band_loading[0] = MIN_LOADING
    return Signatures(covariances.astype(np.complex64), band_loading, template.frame_length)


def _compute_costs(signatures: Signatures, frames: NormalizedFrames) -> np.ndarray:
    """Return each frame's cost (frames,): 0 if explained, then logarithmic to resist outliers."""
    return _evaluate_frames(signatures, frames)[0]


def _evaluate_frames(
    signatures: Signatures, frames: NormalizedFrames
) -> tuple[np.ndarray, np.ndarray]:
    """Return the costs (frames,), and the mask (frames, signatures) of the active signatures."""
    powers, _ = signatures.fit_powers(frames)
    scores, _ = compute_frame_statistic(signatures, frames, powers)
    return np.log(np.maximum(scores / (0.8 * UNEXPLAINED_Z), 1)), powers > 0


def _compute_embeddings(excess: np.ndarray, noise_covariance: np.ndarray) -> np.ndarray:
    """Return a unit vector per frame, similar for frames with the same active emitters.

    The first half is the normalized covariance, which the strongest emitter dominates. The second
    is the occupancy of each band and direction, which shows whether a weaker emitter is also
    active.
    """
    occupied = excess @ np.linalg.inv(excess + HALF_OCCUPANCY_SNR * noise_covariance)
    halves = np.stack([excess, occupied], axis=1).view(np.float32).reshape(len(excess), 2, -1)
    halves /= np.sqrt(2) * np.linalg.norm(halves, axis=2, keepdims=True).clip(1e-12)
    return halves.reshape(len(excess), -1)


def _add_signatures(
    signatures: Signatures, frames: NormalizedFrames, loading: float, min_cost_fraction: float
) -> Signatures:
    """Add the mean of the largest cluster of unexplained frames for as long as the cost falls."""
    excess = frames.covariances - signatures.covariances[0]
    embeddings = _compute_embeddings(excess, signatures.covariances[0])
    rejected_mask = np.zeros(len(frames), bool)
    costs, rejection_count = _compute_costs(signatures, frames), 0
    while (
        len(signatures.covariances) <= MAX_EMITTER_COUNT
        and rejection_count < MAX_REJECTED_CANDIDATES
    ):
        outlier_indices = np.flatnonzero((costs > np.log(1.25)) & ~rejected_mask)
        if not len(outlier_indices):
            break
        similarity = (
            embeddings[outlier_indices[:: -(-len(outlier_indices) // 200)]]
            @ embeddings[outlier_indices].T
        ).clip(0) ** SIMILARITY_EXPONENT
        best_index = np.argmax(similarity @ costs[outlier_indices].clip(max=1))
        cluster_indices = outlier_indices[similarity[best_index] > 0.4]
        covariance = project_to_psd(excess[cluster_indices].mean(0))
        trial = _make_signatures(
            signatures, np.concatenate([signatures.covariances, covariance[None]]), loading
        )
        trial = _refine_signatures(_refine_signatures(trial, frames), frames)
        trial_costs = _compute_costs(trial, frames)
        if costs.sum() - trial_costs.sum() > max(
            MIN_COST_REDUCTION, min_cost_fraction * costs.sum()
        ):
            signatures, costs, rejection_count = trial, trial_costs, 0
        else:
            rejected_mask[cluster_indices], rejection_count = True, rejection_count + 1
    return signatures


def _prune_signatures(
    signatures: Signatures, frames: NormalizedFrames, loading: float
) -> Signatures:
    """Remove signatures that later ones made redundant, such as a mixture of two emitters."""
    costs, active_mask = _evaluate_frames(signatures, frames)
    for k in reversed(range(1, len(signatures.covariances))):
        if k >= len(signatures.covariances):
            continue
        trial = _make_signatures(signatures, np.delete(signatures.covariances, k, axis=0), loading)
        # The frames that use the signature are usually few, and show that it is needed.
        rows = np.flatnonzero(active_mask[:, k])
        is_needed = (
            _compute_costs(trial, frames[rows]).sum() - costs[rows].sum() >= MIN_COST_REDUCTION
        )
        if is_needed:
            if not _has_duplicate(signatures.covariances, k):
                continue
            trial = _refine_signatures(_refine_signatures(trial, frames), frames)
        trial_costs, trial_mask = _evaluate_frames(trial, frames)
        if trial_costs.sum() - costs.sum() < MIN_COST_REDUCTION:
            signatures, costs, active_mask = trial, trial_costs, trial_mask
    return signatures


def _has_duplicate(covariances: np.ndarray, k: int) -> bool:
    """Return whether another signature is similar enough to signature k to be the same emitter."""
    shapes = covariances[1:].view(np.float32).reshape(len(covariances) - 1, -1)
    shapes = shapes / np.linalg.norm(shapes, axis=1, keepdims=True)
    return bool(np.count_nonzero(shapes @ shapes[k - 1] > MIN_DUPLICATE_COSINE) > 1)


def _refine_signatures(
    signatures: Signatures, frames: NormalizedFrames, single_emitter_only: bool = True
) -> Signatures:
    """Fit the powers, then update each signature from the frames in which it is active.

    A signature that contains part of another emitter fits well whenever both are active.
    `single_emitter_only` removes that part by using only frames with no other emitter.
    """
    powers, floor_offsets = signatures.fit_powers(frames)
    scores, gradients = compute_frame_statistic(signatures, frames, powers)
    # Frames that contain an emitter without a signature must not bias the other signatures.
    inlier_mask = scores < 2 * UNEXPLAINED_Z
    dominant_emitters = np.argmax(powers.clip(0) * signatures.mean_powers, axis=1)
    for k in range(1, len(signatures.covariances)):
        frame_indices = np.flatnonzero(dominant_emitters == k)
        inlier_mask[frame_indices[np.argsort(scores[frame_indices])[:MIN_INLIER_COUNT]]] = True
    inlier_powers = powers * inlier_mask[:, None]
    scales = np.sum(inlier_powers**2, axis=0) / inlier_powers.sum(0).clip(1e-30)
    if single_emitter_only:
        emitter_powers = powers[:, 1:] * signatures.mean_powers[1:]
        single_emitter_powers = inlier_powers[:, 1:] * (
            emitter_powers > MIN_SINGLE_EMITTER_FRACTION * emitter_powers.sum(1, keepdims=True)
        )
        has_enough_frames = (
            np.sum(single_emitter_powers.clip(max=1) ** 2, axis=0) >= MIN_SINGLE_EMITTER_FRAME_COUNT
        )
        inlier_powers[:, 1:] = np.where(
            has_enough_frames, single_emitter_powers, inlier_powers[:, 1:]
        )
    covariances = signatures.covariances.copy()
    covariances[1:] = update_emitter_covariances(
        signatures, gradients, inlier_powers, memory_frames=1e-3
    )
    covariances[1:] *= scales[1:, None, None, None]
    noise_only_mask = ~powers[:, 1:].any(1) & (np.abs(floor_offsets) < 0.2) & inlier_mask
    if noise_only_mask.sum() >= 16:
        covariances[0] = frames.covariances[noise_only_mask].mean(0)
    nonzero_mask = compute_band_powers(covariances).max(1) > 0
    return Signatures(
        covariances[nonzero_mask],
        signatures.diagonal_loading[nonzero_mask],
        signatures.frame_length,
    )


def _fit_diagonal_loading(signatures: Signatures, frames: NormalizedFrames) -> Signatures:
    """Give each signature the minimum loading that explains all frames that any loading can."""
    loading = signatures.diagonal_loading.copy()
    loading[0] = _estimate_noise_loading(signatures, frames)
    powers = signatures.fit_powers(frames)[0]
    dominant_emitters = np.argmax(powers.clip(0) * signatures.mean_powers, axis=1)
    # A frame adjacent to a burst may contain its edge, which must not increase the loading.
    adjacent_powers = np.maximum(np.roll(powers, 1, axis=0), np.roll(powers, -1, axis=0))
    dominant_emitters[
        np.any(
            (adjacent_powers > 0.05) & (powers < 0.2 * adjacent_powers) & (powers < 0.05), axis=1
        )
    ] = 0
    unexplained_counts = []
    for trial_loading in LOADING_GRID:
        loading[1:] = trial_loading
        trial = replace(signatures, diagonal_loading=loading)
        scores, _ = ResidualTest(trial, (0.0, 0.7), edge_suppression=False).compute_statistic(
            trial, frames, powers, UNEXPLAINED_Z
        )
        unexplained_counts.append(
            np.bincount(dominant_emitters[scores > UNEXPLAINED_Z], minlength=len(loading))
        )
        if not unexplained_counts[-1][1:].any():
            break
    loading[1:] = LOADING_MARGIN * LOADING_GRID[np.argmin(unexplained_counts, axis=0)][1:, None]
    return replace(signatures, diagonal_loading=loading)


def _estimate_noise_loading(signatures: Signatures, frames: NormalizedFrames) -> np.ndarray:
    """Return the excess variation of each band's noise over thermal noise, shaped (bands,)."""
    powers, floor_offsets = signatures.fit_powers(frames)
    noise_only_mask = ~powers[:, 1:].any(1) & (np.abs(floor_offsets) < 0.5)
    if noise_only_mask.sum() < 16:
        return signatures.diagonal_loading[0]
    relative = (
        compute_band_powers(frames.covariances[noise_only_mask]) / signatures.band_powers[0]
        - 1
        - floor_offsets[noise_only_mask, None]
    )
    relative_deviation = (
        np.quantile(np.abs(relative), 0.95, axis=0)
        / 1.96
        * np.sqrt(1.9 * signatures.snapshot_count)
    )
    confidence_factor = 1 + 3 / np.sqrt(2 * noise_only_mask.sum())
    return np.maximum(relative_deviation / confidence_factor - 1, MIN_LOADING) * 2
