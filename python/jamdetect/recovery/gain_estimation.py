"""Estimation of each channel's complex gain, with the signatures held fixed.

A jammer adds a source, whereas a receiver fault only changes each channel's response to the known
sources. A correction is therefore valid only if it explains the frames without a new source.
"""

from dataclasses import dataclass, replace

import numpy as np

from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.noise import estimate_noise_covariance
from jamdetect.emitter_model.residual_test import ResidualTest, compute_frame_statistic
from jamdetect.emitter_model.signatures import NormalizedFrames, Signatures
from jamdetect.health.clipping import find_clipped_frames
from jamdetect.linalg import get_diagonal

# Frames are explained if at most MAX_OUTLIER_FRACTION of them score above MAX_EXPLAINED_Z.
MAX_EXPLAINED_Z = 6.0
MAX_OUTLIER_FRACTION = 0.05
# Relative spread of the channels' floor ratios below which they are treated as one common gain.
MAX_COMMON_GAIN_SPREAD = 0.08
# Eigenvalue spread of the noise residual above which it contains a directional source.
MAX_ISOTROPIC_SPREAD = 0.2
# Fractions of its mean power from which an emitter counts as at nominal level, and as active.
MIN_NOMINAL_POWER = 0.35
MIN_BURST_POWER = 0.2
# Minimum cosine similarity of a clipped burst to its signature, and minimum idle fraction of
# traffic.
MIN_CLIPPED_COSINE = 0.92
MIN_CLIPPED_COSINE_ONE_ANTENNA = 0.7
MIN_IDLE_FRACTION = 0.1
# Ratio of the 10th percentiles of subframe and frame power: for noise, and the maximum for pulses.
NOISE_SUBFRAME_RATIO = 0.85
MAX_PULSED_SUBFRAME_RATIO = 0.6
# Frames, initial candidates and iterations of the phase fit.
MAX_ACTIVE_FRAME_COUNT = 96
PHASE_CANDIDATE_COUNT = 48
REFINEMENT_STEP_COUNT = 6
# Phase change below which an estimate is within the fit's own error.
MIN_PHASE_CHANGE_RAD = 0.05
# Phases that do not explain the frames must reduce the cost, or the traffic's fit error, to these
# ratios.
MAX_COST_RATIO, MAX_JAMMED_COST_RATIO, MAX_TRAFFIC_ERROR_RATIO = 0.5, 0.9, 0.4
# Relative floor offset above which a frame contains a source and is excluded from the gain
# estimate.
MAX_FLOOR_OFFSET = 0.4


@dataclass(frozen=True)
class GainEstimate:
    """Per-channel gains that match the frames to the training.

    Attributes:
        gains: (channels,) complex; all ones if no estimate was possible.
        cost: The mean fit cost of the corrected frames.
        is_explained: The signatures explain the corrected frames.
        has_phase_change: The gains change phases as well as magnitudes.
        burst_count: The number of separate traffic bursts that support the estimate.
        cost_reduction: The cost reduction due to the phase change.
    """

    gains: np.ndarray
    cost: float
    is_explained: bool
    has_phase_change: bool = False
    burst_count: int = 0
    cost_reduction: float = 0.0

    @property
    def level_changes_db(self) -> np.ndarray:
        """The level increase of each channel since training, shaped (channels,)."""
        return -20 * np.log10(np.abs(self.gains))

    @property
    def floor_change_db(self) -> float:
        """The mean increase of the noise floor since training."""
        return float(self.level_changes_db.mean())


def evaluate_unit_gains(emitter_model: EmitterModel, measured: np.ndarray) -> GainEstimate:
    """Return the fit of `measured` without any correction."""
    frames = emitter_model.normalize_frames(measured)
    return _evaluate_gains(
        emitter_model.signatures, frames, np.ones(frames.covariances.shape[-1], complex)
    )


def estimate_channel_gains(
    emitter_model: EmitterModel, measured: np.ndarray, is_clean: bool = False
) -> GainEstimate:
    """Return the best correction for `measured`. `clean` indicates that it contains no jammer.

    On one antenna any flat power increase is estimated as gain, so the caller must bound it.
    """
    signatures, frames = emitter_model.signatures, emitter_model.normalize_frames(measured)
    antenna_count = frames.covariances.shape[-1]
    noise_covariance = estimate_noise_covariance(frames.covariances, signatures.snapshot_count)
    magnitudes, idle_band_mask = _estimate_gain_magnitudes(
        noise_covariance, signatures.covariances[0]
    )
    magnitude_estimate = _evaluate_gains(
        signatures, frames, _normalize_gains(signatures, frames, magnitudes)
    )
    if antenna_count == 1:
        return _exclude_fast_pulses(magnitude_estimate, measured)
    noise_residual = (
        _scale_covariances(noise_covariance, magnitude_estimate.gains) - signatures.covariances[0]
    )
    sampling_error = 3 * np.sqrt(antenna_count / (signatures.snapshot_count * idle_band_mask.sum()))
    is_floor_isotropic = (
        is_clean
        or np.ptp(np.linalg.eigvalsh(noise_residual[idle_band_mask].mean(0)))
        < MAX_ISOTROPIC_SPREAD + sampling_error
    )
    if is_floor_isotropic and magnitude_estimate.is_explained:
        return magnitude_estimate
    if not is_floor_isotropic:
        # Continuous traffic masks the noise floor, but not in every direction.
        common_gains = _normalize_gains(
            signatures, frames, _estimate_common_gain(noise_covariance, signatures.covariances[0])
        )
        if (common_estimate := _evaluate_gains(signatures, frames, common_gains)).is_explained:
            return common_estimate
    baseline = (
        magnitude_estimate
        if is_floor_isotropic
        else _evaluate_gains(signatures, frames, np.ones(antenna_count, complex))
    )
    if baseline.is_explained or len(signatures.covariances) == 1:
        return baseline
    return _estimate_gains_with_phases(
        signatures, frames, noise_covariance, baseline, is_floor_isotropic
    )


def _exclude_fast_pulses(estimate: GainEstimate, measured: np.ndarray) -> GainEstimate:
    """Correct `estimate` for pulses in every frame, which raise frame but not subframe minima."""
    subframe_powers = measured["pieces"][:, 0]
    subframe_ratio = np.quantile(subframe_powers, 0.1) / np.quantile(subframe_powers.mean(1), 0.1)
    if subframe_ratio > MAX_PULSED_SUBFRAME_RATIO or estimate.floor_change_db <= 0:
        return estimate
    gains = estimate.gains / np.sqrt(subframe_ratio / NOISE_SUBFRAME_RATIO)
    return replace(estimate, gains=gains / np.maximum(np.abs(gains), 1), is_explained=False)


def _estimate_gains_with_phases(
    signatures: Signatures,
    frames: NormalizedFrames,
    noise_covariance: np.ndarray,
    baseline: GainEstimate,
    is_floor_isotropic: bool,
) -> GainEstimate:
    """Return an estimate that includes phases if it fits much better, and otherwise `baseline`."""
    # Under a continuous jammer, the phases are estimated from the traffic above it.
    traffic = _select_active_frames(
        signatures,
        NormalizedFrames(
            _scale_covariances(frames.covariances - noise_covariance, baseline.gains),
            frames.power_ranges,
        ),
    )
    if not len(traffic):
        return baseline
    phase_gains = _estimate_phase_gains(signatures, traffic, fit_magnitudes=is_floor_isotropic)
    gains = baseline.gains * phase_gains
    best = _evaluate_gains(
        signatures,
        frames,
        _normalize_gains(signatures, frames, gains) if is_floor_isotropic else gains,
    )
    is_cost_reduced = (
        best.cost
        < (MAX_COST_RATIO if is_floor_isotropic else MAX_JAMMED_COST_RATIO) * baseline.cost
    )
    # A continuous jammer dominates the cost, so the traffic's fit error is tested separately.
    error_before, error_after = (
        _compute_traffic_error(signatures, operand)
        for operand in (traffic, _correct_frames(traffic, phase_gains))
    )
    if not (
        best.is_explained or is_cost_reduced or error_after < MAX_TRAFFIC_ERROR_RATIO * error_before
    ):
        return baseline
    has_phase_change = bool(np.abs(np.angle(gains / gains[0])).max() > MIN_PHASE_CHANGE_RAD)
    burst_count = _count_bursts(signatures, _correct_frames(frames, best.gains))
    return replace(
        best,
        has_phase_change=has_phase_change,
        burst_count=burst_count,
        cost_reduction=baseline.cost - best.cost,
    )


def measure_known_traffic_fraction(
    emitter_model: EmitterModel, measured: np.ndarray, gains: np.ndarray | None = None
) -> float:
    """Return the fraction of the frames in which a known emitter is at its nominal level."""
    frames = emitter_model.normalize_frames(measured)
    powers, _ = emitter_model.signatures.fit_powers(
        frames if gains is None else _correct_frames(frames, gains)
    )
    return float((powers[:, 1:] > MIN_NOMINAL_POWER).any(1).mean())


def measure_peak_burst_power(emitter_model: EmitterModel, measured: np.ndarray) -> float:
    """Return the highest power of any known emitter in `measured`, relative to its mean."""
    powers, _ = emitter_model.signatures.fit_powers(emitter_model.normalize_frames(measured))
    return float(powers[:, 1:].max(initial=0))


def count_supporting_frames(
    emitter_model: EmitterModel, measured: np.ndarray, gains: np.ndarray, max_burst_power: float
) -> tuple[int, int]:
    """Return the numbers of frames that favor `gains`, and that oppose them.

    A frame favors the gains with which alone it holds known emitters at about their trained levels,
    and nothing else. It opposes `gains` that make it a known emitter above `max_burst_power`.
    """
    signatures, frames = emitter_model.signatures, emitter_model.normalize_frames(measured)

    def fit_known_powers(candidate: NormalizedFrames) -> np.ndarray:
        powers, _ = signatures.fit_powers(candidate)
        scores, _ = compute_frame_statistic(signatures, candidate, powers)
        return powers[:, 1:].max(1, initial=0) * (scores <= MAX_EXPLAINED_Z)

    powers = np.stack([fit_known_powers(_correct_frames(frames, gains)), fit_known_powers(frames)])
    is_too_strong = powers > max_burst_power
    fits_with, fits_without = (powers > MIN_BURST_POWER) & ~is_too_strong
    is_opposed = (fits_without & ~fits_with) | is_too_strong[0]
    return int(np.sum(fits_with & ~fits_without)), int(is_opposed.sum())


def is_clipped_traffic(emitter_model: EmitterModel, measured: np.ndarray) -> bool:
    """Return whether `measured` contains only clipped known bursts and explained frames."""
    clipped_mask = find_clipped_frames(measured)
    # With fewer than four antennas, a continuous jammer could be fitted as a known emitter.
    if not clipped_mask.any() or (
        measured["mean"].shape[1] < 4 and clipped_mask.mean() > 1 - MIN_IDLE_FRACTION
    ):
        return False
    signatures, frames = (
        emitter_model.signatures,
        emitter_model.normalize_frames(measured[clipped_mask]),
    )
    observed, model = (
        frames.covariances - signatures.covariances[0],
        signatures.compute_traffic_covariances(signatures.fit_powers(frames)[0]),
    )
    inner_products = np.einsum("fbij,fbij->f", observed, model.conj()).real
    similarity = np.quantile(
        inner_products / (_compute_norms(observed) * _compute_norms(model)).clip(1e-30), 0.25
    )
    is_similar = similarity > (
        MIN_CLIPPED_COSINE if observed.shape[-1] > 1 else MIN_CLIPPED_COSINE_ONE_ANTENNA
    )
    return bool(
        is_similar
        and (
            clipped_mask.all()
            or evaluate_unit_gains(emitter_model, measured[~clipped_mask]).is_explained
        )
    )


def _estimate_gain_magnitudes(
    noise_covariance: np.ndarray, trained: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gains (channels,) that restore the trained floor, and a mask of the bands used."""
    ratios = (get_diagonal(noise_covariance) / get_diagonal(trained)).real
    # Continuous traffic raises some bands, so use those near the lower quartile. Bands that fell
    # further than the rest contained a signal in training that is now absent.
    band_ratios = ratios.mean(1)
    typical_ratio = np.clip(1, *np.quantile(band_ratios, [0.25, 0.6]))
    idle_band_mask = np.abs(np.log(band_ratios.clip(1e-30) / typical_ratio)) <= np.log(1.25)
    idle_band_mask[np.argmin(np.abs(band_ratios - typical_ratio))] = True
    power_ratios = ratios[idle_band_mask].mean(0).clip(1e-30)
    if np.ptp(power_ratios) < MAX_COMMON_GAIN_SPREAD * power_ratios.mean():
        power_ratios[:] = power_ratios.mean()
    return power_ratios.astype(complex) ** -0.5, idle_band_mask


def _estimate_common_gain(noise_covariance: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Return one gain for all channels, from the lower half of each band's eigenvalues."""
    antenna_count = noise_covariance.shape[-1]
    current_power, trained_power = (
        np.linalg.eigvalsh(operand)[:, : antenna_count // 2].mean(1)
        for operand in (noise_covariance, trained)
    )
    return np.full(
        antenna_count, np.median(current_power / trained_power).clip(1e-30) ** -0.5, complex
    )


def _scale_covariances(covariances: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return covariances * np.outer(gains, gains.conj()).astype(np.complex64)


def _correct_frames(frames: NormalizedFrames, gains: np.ndarray) -> NormalizedFrames:
    return NormalizedFrames(
        _scale_covariances(frames.covariances, gains),
        frames.power_ranges * np.mean(np.abs(gains) ** 2),
    )


def _normalize_gains(
    signatures: Signatures, frames: NormalizedFrames, gains: np.ndarray
) -> np.ndarray:
    """Return `gains` with their common magnitude from the power fit, which excludes traffic."""
    floor_offsets = signatures.fit_powers(_correct_frames(frames, gains))[1]
    small_offsets = floor_offsets[np.abs(floor_offsets) < MAX_FLOOR_OFFSET]
    return (
        gains / np.sqrt(1 + np.median(small_offsets))
        if 2 * len(small_offsets) > len(floor_offsets)
        else gains
    )


def _evaluate_gains(
    signatures: Signatures, frames: NormalizedFrames, gains: np.ndarray
) -> GainEstimate:
    frames = _correct_frames(frames, gains)
    powers, _ = signatures.fit_powers(frames)
    scores, _ = ResidualTest(signatures).compute_statistic(
        signatures, frames, powers, MAX_EXPLAINED_Z
    )
    cost = float(np.mean(np.log(np.maximum(scores / MAX_EXPLAINED_Z, 1))))
    return GainEstimate(
        gains, cost, is_explained=bool(np.mean(scores > MAX_EXPLAINED_Z) <= MAX_OUTLIER_FRACTION)
    )


def _count_bursts(signatures: Signatures, frames: NormalizedFrames) -> int:
    """Return the number of separate bursts or of distinct active emitters, whichever is larger."""
    active_mask = signatures.fit_powers(frames)[0][:, 1:] > MIN_BURST_POWER
    run_count = np.count_nonzero(np.diff(active_mask.any(1).astype(int), prepend=0) > 0)
    return int(max(run_count, np.count_nonzero(active_mask.sum(0) > 1)))


def _select_active_frames(signatures: Signatures, traffic: NormalizedFrames) -> NormalizedFrames:
    """Return a subset of the noise-subtracted frames `traffic` that contain a signal."""
    norms = _compute_norms(traffic.covariances)
    active_indices = np.flatnonzero(
        norms > 0.1 * np.linalg.norm(signatures.covariances[0]) + 0.02 * norms.max()
    )
    return traffic[active_indices[:: len(active_indices) // MAX_ACTIVE_FRAME_COUNT + 1]]


def _fit_traffic(signatures: Signatures, traffic: NormalizedFrames) -> np.ndarray:
    """Return the weighted sum of emitters that best fits each noise-subtracted frame."""
    powers, _ = signatures.fit_powers(
        NormalizedFrames(traffic.covariances + signatures.covariances[0], traffic.power_ranges)
    )
    return signatures.compute_traffic_covariances(powers)


def _compute_traffic_error(signatures: Signatures, traffic: NormalizedFrames) -> float:
    observed = traffic.covariances
    return float(
        np.median(
            _compute_norms(observed - _fit_traffic(signatures, traffic)) / _compute_norms(observed)
        )
    )


def _estimate_phase_gains(
    signatures: Signatures, traffic: NormalizedFrames, fit_magnitudes: bool
) -> np.ndarray:
    """Return the gains (channels,) that best match noise-subtracted frames to the signatures."""
    gains = _estimate_initial_phases(signatures.covariances[1:], traffic.covariances)
    for _ in range(REFINEMENT_STEP_COUNT):
        error = _estimate_gain_errors(signatures, _correct_frames(traffic, gains))
        magnitudes = np.abs(error) / np.exp(np.mean(np.log(np.abs(error))))
        gains /= error / np.abs(error) * (magnitudes if fit_magnitudes else 1)
    return gains / np.exp(1j * np.angle(gains[0]))


def _estimate_initial_phases(emitters: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the phases, among those of each frame-emitter pair, that best fit all frames."""
    frames, emitters = (
        operand / _compute_norms(operand)[:, None, None, None] for operand in (frames, emitters)
    )
    products = np.einsum("fbij,kbij->fkij", frames, emitters.conj())
    pairings = products.reshape(-1, *products.shape[2:])
    best_pairings = pairings[np.argsort(-np.abs(pairings).sum((1, 2)))[:PHASE_CANDIDATE_COUNT]]
    candidates = np.exp(-1j * np.angle(np.linalg.eigh(best_pairings)[1][..., -1]))
    factors = (candidates[:, :, None] * candidates[:, None, :].conj()).reshape(len(candidates), -1)
    agreement = (products.reshape(*products.shape[:2], -1) @ factors.T).real.max(1)
    return candidates[np.argmax((agreement.clip(0) ** 8).sum(0))].astype(complex)


def _estimate_gain_errors(signatures: Signatures, traffic: NormalizedFrames) -> np.ndarray:
    """Return each channel's complex gain relative to the fitted emitters, by least squares."""
    observed, model = traffic.covariances, _fit_traffic(signatures, traffic)
    # Frames that the signatures do not fit contain an unknown source, and get a low weight.
    weights = 1 / (_compute_norms(observed - model) + 0.05 * _compute_norms(observed)) ** 2
    correlations = np.einsum("f,fbij,fbij->i", weights, observed, model.conj())
    errors = correlations / np.einsum("f,fbij->i", weights, np.abs(model) ** 2).clip(1e-30)
    return np.where(np.abs(errors) > 0.1, errors, 1)


def _compute_norms(arrays: np.ndarray) -> np.ndarray:
    return np.linalg.norm(arrays.reshape(len(arrays), -1), axis=1)
