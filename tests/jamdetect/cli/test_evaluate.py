import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from jamdetect.cli.main import main
from jamdetect.simulate import Jammer, Scene, write_scene

NOISE_ONLY_SCENE = Scene(rate_hz=250e3, seconds=1.5)


def run_cli(options):
    return CliRunner().invoke(main, f"evaluate --train 0.5 {options}".split())


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_scene("noise_only", NOISE_ONLY_SCENE)
    jammers = Jammer("noise", 10, 0.7, 0.05), Jammer("tone", -40, 1.0, 0.05)
    write_scene("jammed", replace(NOISE_ONLY_SCENE, jammers=jammers))


def parse_results(result):
    return [json.loads(line) for line in result.output.splitlines() if line.startswith("{")]


def test_table_counts_detections_by_kind_and_jnr():
    rows = [line.split() for line in run_cli("jammed").output.splitlines()]
    for row in (["JNR", "(dB)", "-40", "+10"], ["noise", "1/1", "(1)"], ["tone", "0/1", "(0)"]):
        assert row in rows


def test_limits_determine_exit_status():
    missed = run_cli("jammed --max-missed 0")
    assert (missed.exit_code, "map: missed 1 of 2" in missed.output) == (1, True)
    assert run_cli("jammed --max-missed 0 --from-jnr 0 --max-false-alarms 0").exit_code == 0
    assert run_cli("noise_only --jammer none --max-missed 0").exit_code == 1


def test_recording_without_ground_truth_is_evaluated_by_injection():
    result = run_cli(
        "noise_only --detector energy,floor --jnr -40,10 --repeats 1 --json --plot curve.png"
    )
    energy, floor = parse_results(result)
    assert (energy["detector"], floor["detector"]) == ("energy", "floor")
    # A reactive jammer does not transmit without traffic to trigger it.
    assert (energy["found"], energy["missed"], energy["lowest_reliable_jnr_db"]) == (4, 4, 10)
    assert Image.open("curve.png").width > 1000


def test_extended_kinds_and_waveform_file_are_injected():
    np.random.default_rng(1).normal(size=2000).astype(np.float32).tofile("own.cf32")
    options = "--jammer hopping,fm-noise,custom --waveform own.cf32 --jnr 10 --repeats 1"
    (result,) = parse_results(run_cli(f"noise_only --detector energy {options} --json"))
    truth = {(episode["kind"], episode.get("variant")) for episode in result["episodes"]}
    assert truth == {("hopping", None), ("noise", "fm-noise"), ("jammer", "custom")}
    assert result["alarmed"] == 3


def test_all_skips_detectors_that_need_more_antennas():
    result = run_cli("jammed --detector all --json")
    assert {"map", "energy", "floor"} <= {record["detector"] for record in parse_results(result)}
    assert "skipped: the direction detector" in result.output


def test_score_file_labels_jammed_frames(tmp_path):
    assert run_cli("jammed --detector energy --scores scores.csv").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    jammed = [row for row in rows if row["jammed"] == "1" and int(row["sample"]) < 200_000]
    frame_length = int(rows[0]["samples"])
    assert [int(row["sample"]) // frame_length for row in jammed] == [
        *range(175_000 // frame_length, 187_499 // frame_length + 1)
    ]
    assert all(float(row["score"]) > 1 for row in jammed[1:-1])
    assert float(rows[10]["score"]) < 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("jammed --detector nope", "no detector 'nope'"),
        ("jammed --jammer tone", "holds jamming already"),
        ("noise_only --label PPD", "no annotation labeled 'PPD'"),
        ("jammed --label PPD", "its labels are"),
        ("noise_only --plot curve.pdf", ".png"),
        ("noise_only --scores noise_only.sigmf-meta", "would overwrite"),
        ("noise_only --scores jammed.sigmf-meta", "--force"),
        ("noise_only --jammer custom", "--waveform"),
        ("noise_only --repeats 0", "0 episodes"),
    ],
)
def test_invalid_arguments_report_the_cause(options, expected_message):
    result = run_cli(options)
    assert (result.exit_code, expected_message in result.output) == (2, True)
