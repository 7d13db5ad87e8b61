from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jamdetect.crowd import state
from jamdetect.crowd.settings import METHODS
from jamdetect.crowd.simulate import SCENES, Crowd
from jamdetect.crowd.state import load_state, save_state
from jamdetect.errors import InputError
from support.crowds import make_fuser


@pytest.mark.parametrize("method", METHODS)
def test_restart_changes_no_verdict(method, tmp_path):
    scene = replace(
        SCENES["town"], sensor_count=40, side_m=400, round_count=130, clear_round_count=40
    )
    rounds = list(Crowd(replace(scene, attacks=("busy", "flip"), attack_start_round=50)))
    first, second = make_fuser(method=method), make_fuser(method=method, train_rounds=500)
    for closed_round in rounds[:70]:
        first.fuse(*closed_round)
    save_state(first, tmp_path / "state")
    load_state(second, tmp_path / "state")
    assert [second.fuse(*r) for r in rounds[70:]] == [first.fuse(*r) for r in rounds[70:]]


COMMON_SENSOR_FIELDS = (
    "place_m tuning silent_rounds distrusted suspected "
    "floor_db variance learned first_db last_rise_db low_reports"
)
COMMON_CROWD_FIELDS = (
    "origin_deg in_degrees in_metres trained_rounds "
    "slope_db hidden_rounds jam_rise_db fallen_rounds"
)
VERSION_2_SENSOR_FIELDS = (
    "trained_floor_db has_trained_floor previous_power_db witnessed_rise_db "
    "mean_power_db peak_power_db"
)
VERSION_2_CROWD_FIELDS = "median_trained_floor_db median_drift_db is_jam_retained"
RELEASED_DIRECTORY = Path(__file__).parents[2] / "project" / "released"


@pytest.mark.parametrize(
    ("method", "sensor_fields", "crowd_fields"),
    [
        (
            "witness",
            "doubt recent_db due_db jammed_rounds level_db level_reports gain_db gain_jammers "
            "duty_cycle",
            "belief jammer_m located_rounds",
        ),
        ("roles", "history_db centre", "rounds latest moments"),
        ("reputation", "dissent", "rounds latest moments"),
    ],
)
def test_file_has_the_field_names_of_version_2(method, sensor_fields, crowd_fields, tmp_path):
    save_state(make_fuser(method=method), tmp_path / "state")
    with np.load(tmp_path / "state") as saved:
        sensor_names, crowd_names = (
            " ".join(saved[key].dtype.names) for key in ("sensors", "crowd")
        )
    assert sensor_names == f"{COMMON_SENSOR_FIELDS} {sensor_fields} {VERSION_2_SENSOR_FIELDS}"
    assert crowd_names == f"{COMMON_CROWD_FIELDS} {crowd_fields} {VERSION_2_CROWD_FIELDS}"


@pytest.mark.parametrize("method", METHODS)
def test_version_1_keeps_every_field_and_its_floors_become_the_trained_ones(method, tmp_path):
    old_path, fuser = (
        RELEASED_DIRECTORY / f"{method}.state",
        make_fuser(method=method, train_rounds=30),
    )
    load_state(fuser, old_path)
    save_state(fuser, tmp_path / "state")
    with np.load(old_path) as old, np.load(tmp_path / "state") as new:
        assert (old["fuser_state_version"], new["fuser_state_version"]) == (1, 2)
        np.testing.assert_array_equal(new["names"], old["names"])
        for key in ("sensors", "crowd"):
            for name in old[key].dtype.names:
                np.testing.assert_array_equal(new[key][name], old[key][name])
        np.testing.assert_array_equal(
            new["sensors"]["trained_floor_db"], old["sensors"]["floor_db"]
        )


def test_invalid_state_error_names_the_cause(tmp_path, monkeypatch):
    path = tmp_path / "state"
    save_state(make_fuser(), path)
    with pytest.raises(InputError, match="--method witness"):
        load_state(make_fuser(method="median"), path)
    monkeypatch.setattr(state, "VERSION", 1)
    with pytest.raises(InputError, match="version 2"):
        load_state(make_fuser(), path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="damaged"):
        load_state(make_fuser(), path)


def test_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def raise_disk_full(file, **arrays):
        file.write(b"half")
        raise OSError("no space")

    path = tmp_path / "state"
    path.write_bytes(b"old")
    monkeypatch.setattr("numpy.savez", raise_disk_full)
    with pytest.raises(OSError, match="no space"):
        save_state(make_fuser(), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
