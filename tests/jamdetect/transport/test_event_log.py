import json
import resource
import signal

import pytest

from jamdetect.errors import InputError
from jamdetect.transport.event_log import EventLog


def test_a_second_run_appends_versioned_lines(tmp_path):
    for event_id in (1, 2):
        EventLog(tmp_path / "log").write({"event": "start", "id": event_id, "station": "a\nb"})
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert lines == [{"event": "start", "id": n, "station": "a\nb", "version": 1} for n in (1, 2)]


def test_truncated_line_does_not_corrupt_the_next(tmp_path):
    (tmp_path / "log").write_text('{"event":"sta')
    EventLog(tmp_path / "log").write({"event": "end"})
    truncated, complete = (tmp_path / "log").read_text().splitlines()
    assert (truncated, json.loads(complete)["event"]) == ('{"event":"sta', "end")


def test_disk_full_in_mid_line_leaves_only_complete_lines(tmp_path):
    log = EventLog(tmp_path / "log")
    log.write({"event": "start"})
    before = log.path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 5, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            log.write({"event": "end"})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert log.path.read_bytes() == before


def test_rotated_log_is_recreated(tmp_path):
    log = EventLog(tmp_path / "log")
    log.path.rename(tmp_path / "log.1")
    log.write({"event": "end"})
    assert json.loads(log.path.read_text())["event"] == "end"


def test_binary_file_is_rejected(tmp_path):
    (tmp_path / "capture").write_bytes(b"\x80\x7f")
    with pytest.raises(InputError, match="not an event log"):
        EventLog(tmp_path / "capture")


@pytest.mark.parametrize("text", ['{"gain":30}', '{"version":1}\n', '{"event":"party"}\n'])
def test_unrelated_json_file_is_rejected(tmp_path, text):
    (tmp_path / "cfg.json").write_text(text)
    with pytest.raises(InputError, match="not an event log"):
        EventLog(tmp_path / "cfg.json")
