"""`serve`, and the options with which `monitor` and `fuse` reach a page."""

import json
import re
import subprocess
from contextlib import contextmanager

import pytest
import zmq
from click.testing import CliRunner

from jamdetect.cli.main import main
from support.histories import make_end
from support.monitor_runs import make_command
from support.web_server import HttpClient, start_server, wait_until


@contextmanager
def start_command(*arguments, last_pattern):
    """Yield the match of `last_pattern` in a command's standard error. It must exit cleanly."""
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(make_command(*arguments), **options) as process:
        try:
            yield next(filter(None, (re.search(last_pattern, line) for line in process.stderr)))
        finally:
            process.terminate()
        assert process.wait() == 0, process.stderr.read()


@pytest.mark.gnuradio
def test_monitor_serves_its_page_and_keeps_history_beside_state(tmp_path):
    arguments = ["loopback", "--rate", "250k", "--channels", 1, "--train", 1, "--station", "roof"]
    arguments += ["--state", tmp_path / "state", "--http", 0]
    with start_command("monitor", *arguments, last_pattern=r"http://127.0.0.1:(\d+)") as match:
        server = HttpClient(int(match[1]))
        assert b"<title>jamdetect" in server.send_request("/").body
        events = wait_until(lambda: server.get_json("/api/events?jamming=true")["events"])
        assert events[0]["station"] == "roof"
        assert b"jamdetect_jammed" in server.send_request("/metrics").body
    assert (tmp_path / "state.history").exists()
    with pytest.raises(ConnectionError):
        server.send_request("/")


def test_serve_imports_log_into_default_history(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    (tmp_path / "log").write_text(json.dumps(make_end(1, 0, 1)))
    arguments = ["serve", tmp_path / "log", "--http", 0, "--listen", "127.0.0.1:*"]
    with start_command(*arguments, last_pattern=r"http://127.0.0.1:(\d+)") as match:
        server = HttpClient(int(match[1]))
        assert (server.get_json("/api/events")["total"], server.get_station()["state"]) == (
            1,
            "silent",
        )
        result = CliRunner().invoke(main, ["serve", "--http", "0"])
        assert (result.exit_code, "another process is using" in result.stderr) == (2, True)
    assert (tmp_path / "jamdetect/server.history").exists()


def test_fuser_reports_its_jam_and_sensors(tmp_path):
    with start_server() as server, zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        arguments = ["fuse", "--listen", "127.0.0.1:*", "--train", 10, "--period", 5]
        arguments += ["--state", tmp_path / "state", "--to", server.hub.address]
        with start_command(*arguments, last_pattern=r"tcp://\S+") as match:
            sender.connect(match[0])
            for number in range(30):
                for index in range(3):
                    report = {"sensor": f"s{index}", "round": number, "x_m": 99 * index, "y_m": 0}
                    sender.send_json(report | {"power_db": -95 if number < 20 else -85})
            station = server.wait_for_state("jammed", "fuser")
            assert [(each["name"], each["position"]["x_m"]) for each in station["sensors"]] == [
                (f"s{index}", 99 * index) for index in range(3)
            ]
        (event,) = server.get_json("/api/events?station=fuser")["events"]
        assert (event["event"], event["jamming"], event["start_round"]) == ("end", True, 20)


@pytest.mark.gnuradio
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("file:x --http 0", "need a live source"),
        ("loopback --history x", "need --http"),
        ("loopback --heading 3", "need --http or --to"),
        ("loopback --http 0 --at 91,0", "invalid --at"),
        ("loopback --http 0 --log x --history x", "would overwrite"),
        ("loopback --http 0 --history-limit 5", "at least 1M"),
    ],
)
def test_monitor_refuses_unusable_web_options(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["monitor", *arguments.split()])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
