"""Measuring the channels from a recording of one source whose wavefront is known."""

from dataclasses import dataclass

import numpy as np

from jamdetect.bearing.calibration import Calibration, compute_band_centers
from jamdetect.bearing.estimator import verify_traffic_phases
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import estimate_residual_signal
from jamdetect.emitter_model.residual_test import compute_frame_statistic
from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.health.clipping import is_often_clipped
from jamdetect.measurement.measurer import FrameMeasurer
from jamdetect.profile import Profile, merge_profiles
from jamdetect.recordings import Recording, Retune
from jamdetect.settings import Settings
from jamdetect.training.reference import ReferenceModel

# Residual statistic above which a frame contains the source.
MIN_PRESENT_Z = 8.0
# Bounds of the number of such frames that are measured.
MIN_FRAMES, MAX_FRAMES = 16, 512
# Fraction of those frames, with the least traffic, from which the result is computed.
SELECTED_FRACTION = 0.25
# Lowest SNR of the source in its strongest band.
MIN_SNR_DB = 6.0
# Fraction of the source's power that one wavefront must explain, with a gain and delay per channel.
MIN_EXPLAINED_FRACTION = 0.9
# Lowest power of the source in a channel, relative to the strongest channel.
MIN_CHANNEL_POWER_DB = -20.0
# Search grid. A longer delay decorrelates the channels within a band, and is left to recovery.
DELAY_GRID_SAMPLES = np.linspace(-2, 2, 801)
# Lowest bandwidth of the source, as a fraction of the sample rate, for estimating delays.
MIN_BANDWIDTH_FRACTION = 0.4


@dataclass(frozen=True)
class CalibrationResult:
    """A profile with its new calibration, and the quality of the measurement.

    Attributes:
        duration_seconds: The duration of the measured frames.
        snr_db: Its power over the noise.
        is_wideband: It was wide enough to measure delays.
        is_phase_verified: Known emitters showed that the channels' phases are those of the profile.
    """

    profile: Profile
    calibration: Calibration
    duration_seconds: float
    snr_db: float
    is_wideband: bool
    is_phase_verified: bool


def calibrate_array(
    recording: Recording,
    profile: Profile,
    geometry: Geometry | None = None,
    bearing_deg: float | None = None,
) -> CalibrationResult:
    """Measure the channels on a source that `profile` does not know.

    It is at `bearing_deg`, or with None reaches every channel equally, through a splitter.
    """
    model = ReferenceModel.load_profile(profile, recording.receiver, Settings(profile.detector))
    wavefront = _compute_wavefront(model, geometry, bearing_deg)
    measured = _collect_source_frames(recording, model)
    source = estimate_residual_signal(model.emitter_model, measured, np.ones(len(measured), bool))
    confirmed = verify_traffic_phases(model.emitter_model, source, measured)
    if confirmed is False:
        raise InputError(
            "the profile does not explain what is received beside the source: there is a second"
            " source, or the channels' phases have changed since it was learned"
        )
    if source.spectrum.max() < 10 ** (MIN_SNR_DB / 10):
        raise InputError(f"the source is under {MIN_SNR_DB:g} dB over the noise: turn it up")
    wideband = source.equivalent_bandwidth_fraction >= MIN_BANDWIDTH_FRACTION
    gains, delays = _estimate_responses(
        _estimate_source_covariance(model.emitter_model, measured), wideband
    )
    model.calibration = Calibration(gains * wavefront[0] / wavefront, delays, geometry)
    seconds = len(measured) * model.frame_length / model.receiver.rate_hz
    snr_db = float(10 * np.log10(source.active_power))
    profile = merge_profiles([profile, model.make_profile()])
    return CalibrationResult(profile, model.calibration, seconds, snr_db, wideband, bool(confirmed))


def _compute_wavefront(
    model: ReferenceModel, geometry: Geometry | None, bearing_deg: float | None
) -> np.ndarray:
    """Return the steering vector that matched channels would receive."""
    channel_count = model.emitter_model.receiver.antennas
    if channel_count < 2:
        raise InputError("one channel needs no calibration: a bearing takes two or more")
    if bearing_deg is None:
        return np.ones(channel_count)
    if not np.isfinite(bearing_deg):
        raise InputError(f"a bearing of {bearing_deg}: expected degrees")
    if geometry is None:
        raise InputError("a bearing needs the antennas' positions: give --array")
    if not model.receiver.frequency_hz:
        raise InputError("a bearing needs the centre frequency: give --frequency")
    return geometry.compute_steering_vectors(bearing_deg, model.receiver.frequency_hz)[
        :channel_count
    ]


def _collect_source_frames(recording: Recording, model: ReferenceModel) -> np.ndarray:
    if any(isinstance(each, Retune) for each in recording.breaks):
        raise InputError("it changes frequency, which changes the channels' phases")
    measurer, signatures = (
        FrameMeasurer(model.receiver.antennas, model.frame_length),
        model.emitter_model.signatures,
    )
    source_rows: list[np.void] = []
    for frames in (
        frames for chunk in recording.chunks() for frames in measurer.iter_frames(chunk)
    ):
        rows = frames.measured[np.isfinite(frames.subframe_powers).all(1)]
        normalized = model.emitter_model.normalize_frames(rows)
        is_present = (
            compute_frame_statistic(signatures, normalized, signatures.fit_powers(normalized)[0])[0]
            > MIN_PRESENT_Z
        )
        source_rows.extend(rows[is_present])
        if len(source_rows) >= MAX_FRAMES:
            break
    if len(source_rows) < MIN_FRAMES:
        raise InputError(
            "found no source to calibrate on: it must be absent from the profile or the training,"
            f" well over the noise, and on for {MIN_FRAMES * model.frame_length:,} samples"
        )
    if is_often_clipped(measured := np.array(source_rows)):
        raise InputError("the source clips the receiver: turn it down")
    return measured


def _estimate_source_covariance(model: EmitterModel, measured: np.ndarray) -> np.ndarray:
    """Return the source's covariance in each band, from the frames with the least traffic.

    Subtracting fitted traffic would not do: a known emitter nearby absorbs part of the source.
    """
    excess = model.normalize_frames(measured).covariances - model.signatures.covariances[0]
    second_eigenvalues = np.linalg.eigvalsh(excess)[..., -2]
    is_selected = second_eigenvalues <= np.quantile(second_eigenvalues, SELECTED_FRACTION, axis=0)
    return model.denormalize_covariances(
        np.einsum("fb,fbij->bij", is_selected / is_selected.sum(0), excess)
    )


def _estimate_responses(signature: np.ndarray, wideband: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the complex gain and the delay of the source in each channel."""
    # The first band holds both edges of the spectrum, where a delay gives opposite phases.
    signature, offsets = signature[1:], compute_band_centers(len(signature))[1:]
    powers = np.einsum("bii->i", signature).real
    if powers.min() < 10 ** (MIN_CHANNEL_POWER_DB / 10) * powers.max():
        raise InputError(f"channel {powers.argmin()} hardly receives the source: check its cable")
    delay_grid = DELAY_GRID_SAMPLES if wideband else np.zeros(1)
    aligned = np.exp(2j * np.pi * np.outer(delay_grid, offsets)) @ signature[:, :, 0]
    delays = delay_grid[np.abs(aligned).argmax(0)]
    phasors = np.exp(2j * np.pi * np.outer(offsets, delays))
    values, vectors = np.linalg.eigh(np.einsum("bi,bij,bj->ij", phasors, signature, phasors.conj()))
    if (fraction := values[-1] / values.sum()) < MIN_EXPLAINED_FRACTION:
        raise InputError(
            f"one wavefront explains only {fraction:.0%} of the source: there are strong echoes or"
            " several sources, or the channels are not coherent"
        )
    return vectors[:, -1] / vectors[0, -1], delays
