"""Bearing estimation from an unknown signal's own covariance, so that traffic causes no bias."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jamdetect.bearing.calibration import compute_band_centers
from jamdetect.bearing.manifold import PlaneWaveFit, get_manifold
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import ResidualSignal
from jamdetect.emitter_model.signatures import compute_band_powers
from jamdetect.events import Bearing
from jamdetect.geometry import Geometry
from jamdetect.linalg import conjugate_transpose

# Minimum power of a second wave, relative to the first wave and to the standard error.
MIN_SECOND_POWER_RATIO = 0.01
MIN_SECOND_STANDARD_ERRORS = 2.0
# Squared coherence with the first wave, at any delay, below which the second is independent.
MAX_INDEPENDENT_COHERENCE = 0.25
# Two waves have more free parameters, so they must fit much better than one.
MAX_PAIR_RESIDUAL_RATIO = 0.25
MAX_PAIR_RESIDUAL_FRACTION = 0.03
# Relative echo power above which the echo is indistinguishable from channel mismatch.
MAX_ECHO_POWER_RATIO = 0.5
# Unexplained fraction of the power above which no bearing is reported.
MAX_RESIDUAL_FRACTION = 0.08
# Fraction of a known emitter's power that may leak into the signal's covariance.
TRAFFIC_LEAKAGE_FRACTION = 0.05
# Signal power, in standard errors, at which a band gets half of the full weight.
HALF_WEIGHT_STANDARD_ERRORS = 8.0
MAX_CORRELATION_FRAME_COUNT = 12


@dataclass(frozen=True)
class CalibratedArray:
    """An array whose channels have the complex `responses` (bands, antennas)."""

    geometry: Geometry
    frequency_hz: float
    responses: np.ndarray


def find_bearings(
    array: CalibratedArray,
    emitter_model: EmitterModel,
    source: ResidualSignal,
    frame_indices: np.ndarray,
    snippets: Mapping[int, np.ndarray],
) -> list[Bearing]:
    """Return up to two bearings in order of decreasing power; none if no plane wave fits."""
    spectrum, antenna_count = source.spectrum, array.geometry.antennas
    if not spectrum.any():
        return []
    standard_errors = _estimate_standard_errors(emitter_model, source)
    # The weights grow with the ratio of signal power to standard error, but saturate: multipath
    # bias averages out only over equally weighted bands.
    weights = 1 / (1 + (HALF_WEIGHT_STANDARD_ERRORS * standard_errors / spectrum.clip(1e-9)) ** 2)
    calibrated = _apply_calibration(array, emitter_model, source.signature)
    floors = compute_band_powers(_apply_calibration(array, emitter_model, np.eye(antenna_count)))
    covariance = np.einsum("b,bij->ij", weights / floors, calibrated) / weights.sum()
    offset = np.average(
        compute_band_centers(len(spectrum))[1:], weights=(weights * spectrum)[1:] + 1e-30
    )
    # Rounded so that a stationary signal reuses the cached manifold.
    frequency_hz = array.frequency_hz + round(offset, 2) * emitter_model.receiver.rate_hz
    manifold = get_manifold(array.geometry, frequency_hz)

    standard_error = float(np.average(standard_errors, weights=weights))
    fit, source_count = manifold.fit_plane_waves(covariance, 1), 1
    if antenna_count > 2:
        pair = manifold.fit_plane_waves(covariance, 2)
        first_power, second_power = pair.powers
        single_wave_residual = float(compute_band_powers(covariance)) - fit.powers[0]
        is_significant = second_power > max(
            MIN_SECOND_POWER_RATIO * first_power, MIN_SECOND_STANDARD_ERRORS * standard_error
        )
        if (
            is_significant
            and pair.residual_fraction < MAX_PAIR_RESIDUAL_FRACTION
            and pair.residual_power < MAX_PAIR_RESIDUAL_RATIO * single_wave_residual
        ):
            if _is_second_wave_independent(
                array, emitter_model, source, pair, frame_indices, snippets
            ):
                fit, source_count = pair, 2
            elif antenna_count > 3 and second_power < MAX_ECHO_POWER_RATIO * first_power:
                fit = pair
    is_mostly_planar = fit.powers.sum() > 0.5 * compute_band_powers(covariance)
    if fit.residual_fraction > MAX_RESIDUAL_FRACTION or not is_mostly_planar:
        return []
    # Adjacent bands overlap, so only half of them are independent.
    independent_band_count = max(weights.sum() ** 2 / np.sum(weights**2) / 2, 1)
    powers = fit.powers[:source_count]
    variances = (
        standard_error**2
        * (1 + 1 / (antenna_count * powers))
        / (2 * antenna_count * powers * independent_band_count)
    )
    return [
        manifold.estimate_bearing(fit, index, float(variance))
        for index, variance in enumerate(variances)
    ]


def _estimate_standard_errors(emitter_model: EmitterModel, source: ResidualSignal) -> np.ndarray:
    """Return the standard error (bands,) of the signal's covariance, relative to the noise."""
    interference = compute_band_powers(source.interference[source.active_mask]).clip(1)
    weights = 1 / (interference + source.active_power) ** 2
    weights /= weights.sum(0)
    sampling_variance = (
        np.sum(weights**2 * interference**2, axis=0) / emitter_model.signatures.snapshot_count
    )
    return np.sqrt(
        sampling_variance
        + (TRAFFIC_LEAKAGE_FRACTION * np.sum(weights * (interference - 1), axis=0)) ** 2
    )


def _apply_calibration(
    array: CalibratedArray, emitter_model: EmitterModel, normalized: np.ndarray
) -> np.ndarray:
    """Return `normalized` (..., bands, antennas, antennas) in calibrated sample units."""
    responses = array.responses
    return emitter_model.denormalize_covariances(normalized) / (
        responses[:, :, None] * responses[:, None].conj()
    )


def _is_second_wave_independent(
    array: CalibratedArray,
    emitter_model: EmitterModel,
    source: ResidualSignal,
    pair: PlaneWaveFit,
    frame_indices: np.ndarray,
    snippets: Mapping[int, np.ndarray],
) -> bool:
    """Return whether the weaker wave is a separate source, and neither multipath nor traffic."""
    indices = np.flatnonzero([frame_index in snippets for frame_index in frame_indices])
    if not len(indices):
        return False
    sinr = source.powers[indices] / (1 + source.traffic_powers[indices])
    indices = indices[np.argsort(-sinr)[:MAX_CORRELATION_FRAME_COUNT]]
    steering = array.responses[len(array.responses) // 2][:, None] * pair.steering
    interference = emitter_model.denormalize_covariances(source.interference[indices]).mean(1)
    # Per frame, one beam on each wave, with the other wave and the traffic nulled.
    filters = np.linalg.solve(
        interference, np.broadcast_to(steering, (len(interference), *steering.shape))
    )
    output_covariances = np.linalg.inv(steering.conj().T @ filters)
    beam_weights = output_covariances @ conjugate_transpose(filters)
    outputs = beam_weights @ np.stack(
        [snippets[frame_index] for frame_index in frame_indices[indices]]
    )
    weights = 1 / compute_band_powers(output_covariances)
    weights /= weights.sum()
    leakage = np.einsum("f,fij->ij", weights, output_covariances)
    powers = weights @ np.mean(np.abs(outputs) ** 2, axis=2) - leakage.diagonal().real
    spectra = np.fft.fft(outputs)
    correlation = np.fft.ifft(weights @ (spectra[:, 0] * spectra[:, 1].conj())) / outputs.shape[2]
    correlation[0] -= leakage[0, 1]
    expected = pair.powers[1] / pair.powers[0] * powers[0]
    is_confirmed = powers[0] > 0 and powers[1] > 0.4 * expected
    return bool(
        is_confirmed and np.abs(correlation).max() ** 2 < MAX_INDEPENDENT_COHERENCE * powers.prod()
    )
