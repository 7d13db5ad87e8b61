"""Whether the calibration is valid, and the bearing fields of an estimate."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from jamdetect.bearing.calibrated_array import CalibratedArray, find_bearings
from jamdetect.bearing.calibration import Calibration
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import ResidualSignal
from jamdetect.emitter_model.signatures import compute_band_powers
from jamdetect.errors import InputError
from jamdetect.events import EventEstimate
from jamdetect.geometry import Geometry, parse_geometry
from jamdetect.recovery.controller import PhaseStatus
from jamdetect.settings import Settings

# Traffic verifies the phases if at least MIN_TRAFFIC_FRAMES exceed the noise and the source by
# MIN_TRAFFIC_POWER_RATIO, and the known emitters reduce that to MAX_RESIDUAL_POWER_RATIO.
MIN_TRAFFIC_FRAMES = 4
MIN_TRAFFIC_POWER_RATIO = 3.0
MAX_RESIDUAL_POWER_RATIO = 1.4
# Smallest change of a bearing that is reported, if it also exceeds the bearing's error.
MIN_REPORTED_CHANGE_DEG = 5.0

NOTE_UNCALIBRATED = "the channels are not calibrated"
NOTE_NO_FREQUENCY = "the centre frequency is not known"
NOTE_PHASES_CHANGED = "the channels' phases have changed, so the calibration no longer holds"
NOTE_PHASES_UNVERIFIED = "no familiar emitter has shown yet that the calibration still holds"
NOTE_NO_PLANE_WAVE = (
    "no direction fits: strong echoes, a weak source, or a wrong array or calibration"
)
NOTE_PHASES_UNVERIFIABLE = (
    "the profile knows no emitter by which to check that the calibration still holds"
)

_BEARING_FIELDS = tuple(name for name in EventEstimate.__dataclass_fields__ if "bearing" in name)


class BearingEstimator:
    """Adds bearings to an estimate if the array is known, or else the reason for their absence.

    Args:
        model: The emitter model of the measured channels.
        antennas: The size of the whole array.
        calibration: The profile's calibration, which `settings.calibrated` overrides.
    """

    def __init__(
        self,
        model: EmitterModel,
        antennas: int,
        settings: Settings,
        calibration: Calibration | None,
    ) -> None:
        self._model, self._is_calibrated = model, settings.calibrated
        if (offset_count := len(settings.phase_offsets_deg)) not in (0, antennas):
            raise InputError(
                f"phase_offsets_deg must have one value for each of {antennas} antennas,"
                f" got {offset_count}"
            )
        channel_count = model.receiver.antennas
        self._geometry = _select_geometry(settings, calibration, antennas, channel_count)
        if settings.calibrated:
            offsets_deg = settings.phase_offsets_deg[:channel_count] or np.zeros(channel_count)
            calibration = Calibration.from_phases(np.array(offsets_deg))
        self._calibration = calibration

    @property
    def has_geometry(self) -> bool:
        return self._geometry is not None

    def estimate_bearings(
        self,
        estimate: EventEstimate,
        source: ResidualSignal,
        measured: np.ndarray,
        frame_indices: np.ndarray,
        snippets: Mapping[int, np.ndarray],
        phase_status: PhaseStatus,
    ) -> EventEstimate:
        """Return `estimate` with the bearings of `source` in the frames `frame_indices`."""
        if self._geometry is None:
            return estimate
        calibration, frequency_hz = self._calibration, self._model.receiver.frequency_hz
        if calibration is None or not frequency_hz:
            return replace(
                estimate, bearing_note=NOTE_NO_FREQUENCY if calibration else NOTE_UNCALIBRATED
            )
        if (warning := self._check_phases(source, measured, phase_status)) not in (
            None,
            NOTE_PHASES_UNVERIFIABLE,
        ):
            return replace(estimate, bearing_note=warning)
        array = CalibratedArray(
            self._geometry, frequency_hz, calibration.compute_responses(len(source.spectrum))
        )
        bearings = find_bearings(array, self._model, source, frame_indices, snippets)
        fields: dict[str, Any] = {"bearing_note": warning if bearings else NOTE_NO_PLANE_WAVE}
        for name, bearing in zip(("bearing", "second_bearing"), bearings, strict=False):
            fields[f"{name}_deg"], fields[f"{name}_error_deg"] = bearing.deg, bearing.error_deg
            fields[f"{name}_aliases_deg"] = bearing.aliases_deg or None
        return replace(estimate, **fields)

    def _check_phases(
        self, source: ResidualSignal, measured: np.ndarray, phase_status: PhaseStatus
    ) -> str | None:
        """Return a warning unless the calibration is known to be valid."""
        if phase_status is PhaseStatus.CHANGED:
            return NOTE_PHASES_CHANGED
        if self._is_calibrated or phase_status is PhaseStatus.VERIFIED:
            return None
        if len(self._model.signatures.covariances) == 1:
            return (
                NOTE_PHASES_UNVERIFIED
                if phase_status is PhaseStatus.RETUNED
                else NOTE_PHASES_UNVERIFIABLE
            )
        return (
            None if verify_traffic_phases(self._model, source, measured) else NOTE_PHASES_UNVERIFIED
        )


def verify_traffic_phases(
    model: EmitterModel, source: ResidualSignal, measured: np.ndarray
) -> bool | None:
    """Return whether the traffic beside `source` has its trained phases; None without traffic."""
    observed = model.normalize_frames(measured).covariances
    relative_powers = source.powers.clip(0) / max(source.spectrum.mean(), 1e-9)
    source_covariances = relative_powers[:, None, None, None] * source.signature
    ratios_without_traffic, ratios_with_traffic = (
        compute_band_powers(np.linalg.solve(interference + source_covariances, observed)).max(1)
        for interference in (model.signatures.covariances[0], source.interference)
    )
    has_traffic = ratios_without_traffic > MIN_TRAFFIC_POWER_RATIO
    if has_traffic.sum() < MIN_TRAFFIC_FRAMES:
        return None
    return bool(np.quantile(ratios_with_traffic[has_traffic], 0.75) < MAX_RESIDUAL_POWER_RATIO)


def copy_bearings(origin: EventEstimate, target: EventEstimate) -> EventEstimate:
    """Return `target` with the bearing fields of `origin`."""
    return replace(target, **{name: getattr(origin, name) for name in _BEARING_FIELDS})


def withdraw_stale_bearings(estimate: EventEstimate, phase_status: PhaseStatus) -> EventEstimate:
    """Return `estimate` without its bearings if the phases have turned out to have changed."""
    if estimate.bearing_deg is None or phase_status is not PhaseStatus.CHANGED:
        return estimate
    return copy_bearings(
        EventEstimate(kind="other", jamming=False, bearing_note=NOTE_PHASES_CHANGED), estimate
    )


def has_bearing_changed(new: EventEstimate, old: EventEstimate) -> bool:
    """Return whether a source has appeared, disappeared or moved between two estimates."""
    old_deg, new_deg = ([bearing.deg for bearing in each.bearings] for each in (old, new))
    if len(old_deg) != len(new_deg) or not new_deg:
        return len(old_deg) != len(new_deg)
    changes_deg = np.abs((np.subtract.outer(new_deg, old_deg) + 180) % 360 - 180).min(1)
    return bool(changes_deg.max() > max(MIN_REPORTED_CHANGE_DEG, new.bearing_error_deg or 0))


def _select_geometry(
    settings: Settings, calibration: Calibration | None, antennas: int, channel_count: int
) -> Geometry | None:
    """Return the first `channel_count` antennas of the settings' or the calibration's array."""
    geometry = settings.array
    if isinstance(geometry, str):
        geometry = parse_geometry(geometry, antennas)
    if geometry is None and calibration is not None:
        geometry = calibration.geometry
    if geometry is None:
        if settings.calibrated:
            raise InputError("--calibrated is for bearings, which need the array: give --array")
        return None
    if geometry.antennas != antennas:
        raise InputError(f"the array has {geometry.antennas} antennas: expected {antennas}")
    subarray = Geometry(geometry.positions_m[:channel_count])
    if len(set(subarray.positions_m)) < 2:
        raise InputError("a bearing needs at least two antennas in different places")
    return subarray
