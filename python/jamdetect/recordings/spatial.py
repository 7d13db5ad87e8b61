"""SigMF's `spatial` extension: the antenna positions, and whether their phases are aligned.

Its x points to the front and its y to the left; ours are y and −x.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.recordings.recording import Recording
from jamdetect.recordings.sigmf_meta import convert_metadata
from jamdetect.settings import Settings

POSITIONS_KEY, PHASE_KEY = "spatial:element_geometry", "spatial:phase_offset"
# The extension has one phase for a file. This holds one for each channel of joined files.
PHASES_KEY = "jamdetect:phase_offsets_deg"
# Maximum height range of a planar array, as a fraction of its horizontal extent.
MAX_HEIGHT_FRACTION = 0.01


class _Point(msgspec.Struct):
    point: tuple[float, float, float] | None = None


class _Capture(msgspec.Struct):
    positions: list[_Point] = msgspec.field(name=POSITIONS_KEY, default=[])
    phase: float | None = msgspec.field(name=PHASE_KEY, default=None)
    phases: list[float] | None = msgspec.field(name=PHASES_KEY, default=None)


class _Global(msgspec.Struct):
    channel_index: int = msgspec.field(name="spatial:channel_index", default=0)


def make_spatial_global_fields(antennas: int) -> dict[str, int]:
    """Return the global fields that the extension requires, for a file with all the channels."""
    return {"spatial:num_elements": antennas, "spatial:channel_index": 0}


def add_array_metadata(
    metadata: Mapping[str, Any], geometry: Geometry, is_phase_aligned: bool
) -> dict[str, Any]:
    """Return `metadata` with the array in each capture.

    `is_phase_aligned` indicates that the channels have equal phases.
    """
    points = [{"point": [y_m, 0 - x_m, 0.0]} for x_m, y_m in geometry.positions_m]
    return _add_spatial_fields(metadata, points, {PHASE_KEY: 0.0} if is_phase_aligned else {})


def remove_phase_offsets(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return `metadata` without the phase offsets, for channels that have been mixed."""
    captures = [
        {key: value for key, value in capture.items() if key not in (PHASE_KEY, PHASES_KEY)}
        for capture in metadata.get("captures", ())
    ]
    return {**metadata, "captures": captures}


def apply_array_metadata(settings: Settings, recording: Recording) -> Settings:
    """Return `settings` with unset array fields filled from the recording's metadata."""
    try:
        points, phases = _read_spatial_fields(recording)
        geometry = None if settings.array else _make_planar_geometry(points)
    except InputError as error:
        if (note := f"its array is not used: {error}") not in recording.notes:
            recording.notes.append(note)
        return settings
    settings = replace(settings, array=settings.array or geometry)
    if phases is None or settings.array is None:
        return settings
    return replace(settings, calibrated=True, phase_offsets_deg=tuple(phases))


def merge_array_metadata(parts: Sequence[Recording], positions: Any = None) -> Mapping[str, Any]:
    """Return the first part's metadata, with the array of all. `positions` are a collection's."""
    metadata = parts[0].metadata
    if not positions and not any(
        {POSITIONS_KEY, PHASE_KEY} & set(_get_first_capture(part)) for part in parts
    ):
        return metadata
    try:
        points, phases = zip(
            *(_read_spatial_fields(part, positions) for part in parts), strict=True
        )
    except InputError:
        # The samples remain usable. The error is reported when the array is requested.
        return _add_spatial_fields(
            remove_phase_offsets(metadata), [{"unknown": True}] * len(parts), {PHASES_KEY: []}
        )
    phase_fields = {}
    # The first channel is the reference, so it may leave its phase out.
    if all(phases[1:]) and any(phases):
        reference = phases[0] or [0.0] * parts[0].receiver.antennas
        phase_fields[PHASES_KEY] = [
            phase for part_values in (reference, *phases[1:]) for phase in part_values
        ]
    point_entries = [
        {"point": item.point} if item.point else {"unknown": True}
        for part_values in points
        for item in part_values
    ]
    return _add_spatial_fields(remove_phase_offsets(metadata), point_entries, phase_fields)


def _add_spatial_fields(
    metadata: Mapping[str, Any], points: list, phases: Mapping[str, Any]
) -> dict[str, Any]:
    captures = metadata.get("captures") or [{"core:sample_start": 0}]
    return {
        **metadata,
        "global": {**metadata.get("global", {}), **make_spatial_global_fields(len(points))},
        "captures": [{**capture, POSITIONS_KEY: points, **phases} for capture in captures],
    }


def _get_first_capture(recording: Recording) -> Mapping[str, Any]:
    return (recording.metadata.get("captures") or [{}])[0]


def _read_spatial_fields(
    recording: Recording, positions: Any = None
) -> tuple[list[_Point], list[float] | None]:
    """Return a point for each channel, and each one's phase in degrees if that is stated."""
    antennas = recording.receiver.antennas
    capture = convert_metadata(
        {POSITIONS_KEY: positions or [], **_get_first_capture(recording)}, _Capture
    )
    points = capture.positions or [_Point()] * antennas
    if len(points) != antennas:
        channel_index = convert_metadata(
            recording.metadata.get("global", {}), _Global
        ).channel_index
        points = points[channel_index : channel_index + antennas]
    phases = capture.phases if capture.phase is None else [capture.phase] * antennas
    if any(len(item) != antennas for item in (points, phases) if item is not None):
        raise InputError(f"its spatial fields do not match its {antennas} channels")
    return points, phases


def _make_planar_geometry(points: Sequence[_Point]) -> Geometry | None:
    known = [item.point for item in points if item.point is not None]
    if len(known) < len(points) or len(set(known)) < 2:
        return None
    depth, width, height = (max(axis) - min(axis) for axis in zip(*known, strict=True))
    if height > MAX_HEIGHT_FRACTION * max(depth, width):
        raise InputError("its antennas are at different heights: give --array")
    return Geometry(tuple((0 - left, front) for front, left, _ in known))
