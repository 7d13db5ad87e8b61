"""The fuser state file: noise floors and trust, so that a restart needs no training."""

import zipfile
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import msgspec
import numpy as np

from jamdetect.crowd import floor_drift, jam_retention
from jamdetect.crowd.events import EventState
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.methods.base import Records
from jamdetect.crowd.noise_floor import NoiseFloorTracker
from jamdetect.errors import InputError
from jamdetect.files import atomic_write, check_writable, lock_file

VERSION = 2
# The fields that version 2 appended to the sensors' records and to the crowd's.
VERSION_2_FIELDS = frozenset(
    name
    for name, *_ in (
        *floor_drift.SENSOR_FIELDS,
        *floor_drift.CROWD_FIELDS,
        *jam_retention.SENSOR_FIELDS,
        *jam_retention.CROWD_FIELDS,
        ("duty_cycle",),
    )
)

# The record fields whose name in the file differs from their name in the code.
STORED_FIELD_NAMES = {
    "position_m": "place_m",
    "missed_round_count": "silent_rounds",
    "in_meters": "in_metres",
    "trained_round_count": "trained_rounds",
    "report_count": "learned",
    "initial_powers_db": "first_db",
    "low_report_count": "low_reports",
    "masked_round_count": "hidden_rounds",
    "fall_round_count": "fallen_rounds",
    "log_likelihood_ratio": "doubt",
    "recent_rise_db": "recent_db",
    "expected_jnr_db": "due_db",
    "jammed_round_count": "jammed_rounds",
    "level_report_count": "level_reports",
    "gain_update_count": "gain_jammers",
    "level_posterior": "belief",
    "jammer_position_m": "jammer_m",
    "located_round_count": "located_rounds",
    "round_count": "rounds",
    "recent_statistics": "latest",
    "disagreements": "dissent",
    "is_center": "centre",
}


def lock_state(path: Path | None) -> AbstractContextManager[None]:
    """Exclude other fusers from the state at `path`, if there is one."""
    if path is None:
        return nullcontext()
    check_writable(path)
    return lock_file(path, "fuser", f"another fuser is using {path}: give each its own --state")


def save_state(fuser: Fuser, path: Path, event_state: EventState | None = None) -> None:
    """Write a NumPy archive atomically: an interruption leaves the old file intact."""
    sensor_table = fuser.sensor_table
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(
            file,
            fuser_state_version=VERSION,
            method=fuser.settings.method,
            trained=not fuser.is_training,
            names=np.array(sensor_table.names, str),
            sensors=_view_as_stored(sensor_table.sensors),
            crowd=_view_as_stored(sensor_table.crowd),
            events=msgspec.json.encode(event_state or EventState()).decode(),
        )


def load_state(fuser: Fuser, path: Path) -> EventState:
    """Restore the state saved at `path` into a new `fuser`, and return that of its events."""
    sensor_table = fuser.sensor_table
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as saved:  # type: ignore[arg-type]
            if (version := saved["fuser_state_version"]) not in range(1, VERSION + 1):
                raise InputError(
                    f"{path} has version {version}, not 1 to {VERSION}: remove it to retrain"
                )
            if (method := str(saved["method"])) != fuser.settings.method:
                raise InputError(
                    f"{path} was saved with --method {method}: use that, or another file"
                )
            names, sensors, crowd = saved["names"].tolist(), saved["sensors"], saved["crowd"]
            is_trained = bool(saved["trained"])
            events = str(saved["events"]) if version > 1 else "{}"
        event_state = msgspec.json.decode(events, type=EventState)
        absent_fields = VERSION_2_FIELDS if version == 1 else frozenset()
        sensors = _convert_records(
            sensors, np.zeros(len(names), sensor_table.sensors.dtype), absent_fields
        )
        crowd = _convert_records(crowd, np.zeros_like(sensor_table.crowd), absent_fields)
    except (
        zipfile.BadZipFile,
        KeyError,
        ValueError,
        EOFError,
        NotImplementedError,
        msgspec.DecodeError,
    ) as error:
        raise InputError(f"{path} is damaged or is not a fuser state: name another file") from error
    if version == 1:
        # Version 1 kept no trained floors, so drift counts from the floors that it saved.
        floor_drift.set_trained_floors(sensors, crowd, NoiseFloorTracker(sensors, crowd).has_floor)
        jam_retention.JamRetention.reset_sensors(sensors, np.arange(len(sensors)))
    if is_trained:
        # The rounds after a restart are not known to be clear, whatever `train_rounds` is.
        crowd["trained_round_count"] = max(
            crowd["trained_round_count"], fuser.settings.train_rounds
        )
    sensor_table.set_state(names, sensors, crowd)
    return event_state


def _convert_records(stored: Records, records: Records, absent_fields: frozenset[str]) -> Records:
    """Copy `stored` into `records`, and return those. It must have all but `absent_fields`."""
    view = _view_as_stored(records)
    names = [name for name in view.dtype.names or () if name not in absent_fields]
    expected_dtype = np.dtype([(name, view.dtype[name]) for name in names], align=True)
    if (stored.dtype, stored.shape) != (expected_dtype, records.shape):
        raise ValueError("the record layout does not match the method's")
    view[names] = stored
    return records


def _view_as_stored(records: Records) -> Records:
    """Return a view of `records` with the field names of the file format."""
    fields = [
        (STORED_FIELD_NAMES.get(name, name), records.dtype[name])
        for name in records.dtype.names or ()
    ]
    return records.view(np.dtype(fields, align=True))
