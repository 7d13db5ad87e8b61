import json

import numpy as np
import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main


def run_doctor(*arguments):
    return CliRunner().invoke(main, ["doctor", *map(str, arguments)])


def test_installation_is_listed_with_a_remedy_for_each_missing_driver():
    result = run_doctor("--json")
    findings = {
        finding["subject"]: finding for finding in map(json.loads, result.stdout.splitlines())
    }
    assert (result.exit_code, findings["Python"]["status"]) == (0, "ok")
    assert "GNU Radio" in findings
    for subject, finding in findings.items():
        assert finding["status"] == "ok" or finding["remedy"] or "driver" not in subject


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [("--gain 30", "--gain needs a SOURCE"), ("soapy: --frequency 1G --rate 1M --agc", "--agc")],
)
def test_unusable_option_is_rejected(arguments, expected_message):
    result = run_doctor(*arguments.split())
    assert (result.exit_code, expected_message in result.output) == (2, True)


@pytest.mark.gnuradio
def test_source_with_coarse_noise_needs_more_gain(tmp_path):
    values = np.random.default_rng(1).normal(127.5, 1, 1 << 16).round().astype(np.uint8)
    values.tofile(path := tmp_path / "capture.cu8")
    output = run_doctor(f"file:{path}", "--rate", "250k").stdout
    assert "floor -38.8 dBFS" in output
    assert "raise it by 9 dB" in output
