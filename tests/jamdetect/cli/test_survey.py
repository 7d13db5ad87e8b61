import json

import pytest
from click.testing import CliRunner
from numpy import s_

from jamdetect.cli.main import main
from support.survey_files import make_powers_db, write_survey


def run_cli(command):
    return CliRunner().invoke(main, command.split())


@pytest.fixture(autouse=True)
def survey_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_survey(tmp_path / "clean.csv", make_powers_db(30, 128, seed=1))
    write_survey(tmp_path / "jammed.csv", make_powers_db(40, 128, [(s_[25:35], s_[64:96], 15)]))


def test_text_and_report_show_absolute_band_and_seconds(tmp_path):
    result = run_cli("detect jammed.csv --train 20 --expect jammed --report page.html")
    assert result.exit_code == 0
    assert "power survey, 860 MHz to 864 MHz in 128 bins, every 1 s" in result.output
    assert "JAMMING, noise, 10 s" in result.output
    assert "862 MHz to 863 MHz" in result.output
    assert "862 MHz to 863 MHz" in (tmp_path / "page.html").read_text()


def test_learned_profile_applies_to_files_and_directories():
    assert "Saved site: power survey" in run_cli("learn clean.csv -o site").output
    assert run_cli("learn clean.csv -o site --update").exit_code == 0
    output = run_cli("detect . --profile site --json --jobs 1").output
    events = [json.loads(line) for line in output.splitlines()]
    verdicts = {event["file"]: event["verdict"] for event in events if "verdict" in event}
    assert verdicts == {"clean.csv": "clean", "jammed.csv": "jammed"}


def test_annotation_is_refused():
    result = run_cli("detect jammed.csv --annotate out")
    assert (result.exit_code, "no samples to annotate" in result.output) == (2, True)
