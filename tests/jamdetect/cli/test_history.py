import csv
import gzip
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main
from support.histories import make_end, make_message, make_statuses

RELEASED_LOG = Path(__file__).parents[2] / "project/released/events.jsonl"
EVENTS = [*make_statuses(0, 1000), make_end(1, 10, 20), make_end(2, 30, 120, kind="chirp")]


def write_log(path, events):
    path.write_text("".join(json.dumps({**event, "version": 1}) + "\n" for event in events))
    return path


def run_history(*arguments):
    return CliRunner().invoke(main, ["history", *map(str, arguments)], catch_exceptions=False)


def read_json(*arguments):
    *events, summary = map(json.loads, run_history(*arguments, "--json").stdout.splitlines())
    return events, summary


def test_text_lists_events_and_availability(tmp_path):
    output = run_history(write_log(tmp_path / "log", EVENTS)).stdout
    assert "2024-12-30 00:00:30  roof  #2 JAMMING, chirp, 1 min 30 s, JNR +12.0 dB" in output
    assert "roof: monitored 16 min 40 s, jammed 1 min 40 s, availability 90%" in output


def test_released_log_is_read():
    (event,), summary = read_json(RELEASED_LOG)
    assert (event["kind"], event["jnr_db"], event["station"]) == ("noise", 25.2, "roof")
    assert summary["jamming_events"] == 1


def test_overlapping_and_gzipped_logs_repeat_no_event(tmp_path):
    log = write_log(tmp_path / "log", EVENTS)
    (tmp_path / "log.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    assert read_json(log, tmp_path / "log.1.gz") == read_json(log)


def test_runs_without_names_or_times_stay_apart(tmp_path):
    bare = {"station": None, "run": None, "time": None}
    run = [make_message("start", 1, id=1, **bare), make_end(1, 1, 2, start_time=None, **bare)]
    events, _ = read_json(write_log(tmp_path / "replay.jsonl", run * 2))
    assert [(each["station"], "start_time" in each) for each in events] == [("replay", False)] * 2


def test_fuser_log_is_read(tmp_path):
    end = {"event": "end", "id": 1, "start_round": 5, "round": 9, "x_m": 1.0, "y_m": 2.0}
    outage = {"event": "health", "round": 12, "problem": "too_few_sensors", "affected": ["a"]}
    assert read_json(write_log(tmp_path / "log", [end, outage]))[1]["jamming_events"] == 1


def test_filters_apply_to_csv_and_report(tmp_path):
    log, report = write_log(tmp_path / "log", EVENTS), tmp_path / "report.html"
    output = run_history(log, "--kind", "chirp", "--csv", "--report", report).stdout
    assert [row["id"] for row in csv.DictReader(output.splitlines())] == ["2"]
    assert "1 jamming event, 1 min 30 s in all" in report.read_text()
    assert "--force" in run_history(log, "--report", report).stderr


def test_truncated_line_is_skipped_with_note(tmp_path):
    log = write_log(tmp_path / "log", EVENTS)
    log.write_bytes(log.read_bytes()[:-20])
    result = run_history(log)
    assert "skipped 1 invalid line" in result.stderr
    assert "1 event, 1 jamming" in result.stdout


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        (b"sensor,round\n", [], "is not an event log"),
        (b"\x1f\x8b\x08\x00", [], "damaged gzip"),
        (b'{"event": "status", "version": 2}', [], "has version 2"),
        (b"", ["--since", "yesterday"], "since: expected a time"),
        (b"", ["--kind", "loud"], "kind: expected any of"),
        (b"", ["--timezone", "../x"], "timezone: expected"),
        (b"", ["--json", "--csv"], "not both"),
    ],
)
def test_bad_input_is_refused(tmp_path, content, arguments, message):
    (tmp_path / "log").write_bytes(content)
    result = run_history(tmp_path / "log", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr
