import json

import numpy as np
import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main
from jamdetect.profile import save_profile
from jamdetect.recordings import open_recording
from jamdetect.simulate import write_scene
from support.array_scenes import (
    JAMMER_START_SAMPLE,
    JAMMER_STOP_SAMPLE,
    get_profile,
    make_jammer,
    make_samples,
    make_scene,
    measure_power_over_floor_db,
)


def run_cli(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene("capture", make_scene(make_jammer(), calibrated=False))
    save_profile(get_profile(calibrated=False), "site")


def test_null_changes_only_the_jammed_samples():
    assert run_cli("null capture --profile site -o out").exit_code == 0
    original, nulled = open_recording("capture"), open_recording("out")
    assert (nulled.receiver, nulled.samples) == (original.receiver, original.samples)
    [span] = [item for item in nulled.annotations if item.label == "nulled"]
    filtered = np.s_[span.start_sample : span.start_sample + span.sample_count]
    assert np.array_equal(*(np.delete(item.read(), filtered, 1) for item in (original, nulled)))
    clean = make_samples(calibrated=False)[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE]
    assert (
        measure_power_over_floor_db(
            nulled.read(JAMMER_START_SAMPLE, JAMMER_STOP_SAMPLE - JAMMER_START_SAMPLE)
        )
        < measure_power_over_floor_db(clean) + 1
    )


def test_calibration_enables_bearings_and_polar_plot(tmp_path):
    assert run_cli("calibrate capture --bearing 40 --profile site").exit_code == 0
    write_scene("later", make_scene(make_jammer("chirp", 10, 325), calibrated=False))
    output_lines = run_cli(
        "detect later --profile site --json --report page.html"
    ).output.splitlines()
    [end] = [json.loads(line) for line in output_lines if '"end"' in line]
    assert end["bearing_deg"] == pytest.approx(325, abs=1)
    assert "Bearings" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("null capture --profile site -o capture --force", "would overwrite the input"),
        ("null capture --train 5 -o out", "too short"),
        ("calibrate capture --profile site", "--bearing or --splitter"),
        ("calibrate capture --splitter", "specify --profile, or --train and -o"),
        ("calibrate capture --splitter --train 0.1 -o site", "exists"),
        ("calibrate capture --bearing nan --profile site", "expected degrees"),
    ],
)
def test_invalid_arguments_report_the_cause_and_modify_no_file(command, expected_message, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    result = run_cli(command)
    assert result.exit_code == 2
    assert expected_message in result.output
    assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == before
