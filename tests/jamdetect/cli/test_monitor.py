import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import zmq
from click.testing import CliRunner

from jamdetect.cli.main import main
from jamdetect.pipeline.offline import learn_profile
from jamdetect.profile import load_profile, save_profile
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap, SigmfWriter, open_recording
from jamdetect.settings import Settings
from support.monitor_runs import (
    RATE_HZ,
    TUNING_OPTIONS,
    filter_events,
    make_command,
    make_samples,
    read_events_until,
    run_command,
    write_raw_samples,
)
from support.mqtt_broker import Subscriber, read_retained_messages, run_broker

pytestmark = pytest.mark.gnuradio

RECEIVER = Receiver(2, RATE_HZ, 868e6)


def run_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def collect_events(*arguments):
    result = run_cli(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.output.splitlines() if line.startswith("{")]


def make_raw_source_options(samples, path):
    return [f"file:{write_raw_samples(samples, path)}", "--format", "cf32", *TUNING_OPTIONS]


@contextmanager
def start_zmq_monitor(samples, *options):
    """Yield a monitor process that has been sent `samples` and is waiting for more."""
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.linger = 0
        port = sender.bind_to_random_port("tcp://127.0.0.1")
        arguments = make_command(
            "monitor", f"zmq:{port}", *TUNING_OPTIONS, "--stall-timeout", 200, *options
        )
        with subprocess.Popen([*arguments, "--json"], stdout=subprocess.PIPE, text=True) as process:
            try:
                sender.send(samples.T.astype(np.complex64).tobytes())
                yield process
            finally:
                process.kill()


def test_file_source_matches_detect_and_writes_all_outputs(tmp_path):
    path = tmp_path / "capture.sigmf-meta"
    with SigmfWriter(path, RECEIVER, breaks=[Gap(400_000, 50)]) as writer:
        writer.write(make_samples((2.0, 2.1), (2.9, 3.0)))
    outputs = {"--log": "log", "--record": "clips", "--annotate": "out", "--report": "page.png"}
    options = [part for name, file in outputs.items() for part in (name, tmp_path / file)]
    events = collect_events("monitor", f"file:{path}", "--train", 1, *options)
    assert events == collect_events("detect", path, "--train", 1)
    assert len(filter_events(events, "end", jamming=True)) == 2
    logged = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert logged == [{**event, "version": 1} for event in events]
    annotated = open_recording(tmp_path / "out.sigmf-meta").annotations
    assert [annotation.start_sample for annotation in annotated] == [
        e["start_sample"] for e in filter_events(events, "end")
    ]
    assert (tmp_path / "page.png").stat().st_size
    clips = map(open_recording, tmp_path.glob("clips/*.sigmf-meta"))
    assert [annotation.label for clip in clips for annotation in clip.annotations].count(
        "noise jammer"
    ) == 2


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_open_event_and_flushes_all_files(tmp_path, signal_number):
    start_time = time.time()
    save_profile(
        learn_profile(RECEIVER, [[make_samples(seconds=1, emitters=0)]], Settings())[0],
        tmp_path / "site",
    )
    options = ["--station", "roof", "--log", tmp_path / "log", "--record", tmp_path / "clips"]
    jammed = make_samples((1.5, 2.0), seconds=2, emitters=0)
    with start_zmq_monitor(jammed, "--profile", tmp_path / "site", *options) as process:
        events = read_events_until(process, "update", jamming=True)
        process.send_signal(signal_number)
        events += read_events_until(process, "summary", verdict="jammed")
        assert process.wait() == 0
    assert filter_events(events, "end", jamming=True)
    assert filter_events(events, "status")
    assert {event["station"] for event in events} == {"roof"}
    for event in events:
        event_time = datetime.strptime(event["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()
        assert start_time - 2 < event_time <= time.time()
    assert len((tmp_path / "log").read_text().splitlines()) == len(events)
    assert len(list(tmp_path.glob("clips/*.sigmf-meta"))) == 1


def test_signal_stops_monitor_on_idle_pipe():
    arguments = make_command(
        "monitor", "file:-", "--format", "cf32", *TUNING_OPTIONS, "--train", 1, "--json"
    )
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(make_samples((1.5, 2.0), seconds=2, emitters=0).T.tobytes())
        process.stdin.flush()
        read_events_until(process, "update", jamming=True)
        process.send_signal(signal.SIGINT)
        read_events_until(process, "summary", verdict="jammed")
        assert process.wait() == 0


def test_restart_after_kill_closes_open_event_and_redetects_jammer(tmp_path):
    state, log = tmp_path / "state", tmp_path / "log"
    collect_events(
        "monitor",
        *make_raw_source_options(make_samples(seconds=1.5), tmp_path / "capture"),
        "--train",
        1,
        "--state",
        state,
    )
    with start_zmq_monitor(
        make_samples((1.5, 2.0), seconds=2), "--state", state, "--log", log
    ) as process:
        *_, update = read_events_until(process, "update", jamming=True)
    assert filter_events(map(json.loads, log.read_text().splitlines()), "start")

    new_phases = np.array([[1], [np.exp(2j)]])
    jammed = make_raw_source_options(
        make_samples((0, 1), seconds=1) * new_phases, tmp_path / "capture"
    )
    interrupted_end, *events = collect_events("monitor", *jammed, "--train", 0.5, "--state", state)
    expected_fields = {name: update[name] for name in ("id", "run", "start_time", "jamming")}
    assert filter_events([interrupted_end], "end", interrupted=True, **expected_fields)
    assert filter_events(events, "summary", verdict="jammed")

    clean = make_raw_source_options(make_samples(seconds=1) * new_phases, tmp_path / "capture")
    events = collect_events("monitor", *clean, "--state", state, "--expect", "clean")
    assert not filter_events(events, "end", interrupted=True)


def test_restart_keeps_verdict_unchanged_for_self_trained_state(tmp_path):
    options = [
        *make_raw_source_options(make_samples(seconds=2, emitters=0), tmp_path / "capture"),
        "--state",
        tmp_path / "state",
    ]
    assert [collect_events("monitor", *options)[-1]["verdict"] for _ in range(2)] == [
        "unchanged"
    ] * 2
    assert "self-trained" in run_cli("monitor", *options, "--expect", "clean").output
    assert load_profile(tmp_path / "state").receiver.frequency_hz == 868e6
    assert "delete it" in run_cli("monitor", *options, "--frequency", "433M").output


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_disk_does_not_stop_detection(tmp_path):
    source = make_raw_source_options(make_samples((1.5, 1.6), (2.5, 2.6)), tmp_path / "capture")
    events = collect_events("monitor", *source, "--train", 1, "--log", "/dev/full")
    [fault] = filter_events(events, "health", problem="output")
    assert "No space left" in fault["detail"]
    assert filter_events(events[-1:], "summary", jamming_events=2)


def test_loopback_prints_status_line_on_terminal_and_publishes_events(tmp_path):
    master_fd, slave_fd = pty.openpty()
    options = ["--rate", "100k", "--channels", 2, "--train", 1, "--duration", 3]
    arguments = make_command("monitor", "loopback", *options, "--expect", "jammed", "--json")
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.subscribe(b'{"event":"summary"')
        subscriber.connect(f"ipc://{tmp_path}/s")
        arguments += ["--publish", f"ipc://{tmp_path}/s"]
        process = subprocess.run(arguments, stdout=subprocess.PIPE, stderr=slave_fd)
        published = subscriber.recv_json()
    os.close(slave_fd)
    with os.fdopen(master_fd, "rb", buffering=0) as terminal:
        terminal_output = terminal.read(65536).decode()
    assert process.returncode == 0
    assert re.search(r"\| score \S+ \(alarm at 1\) \| [\d.]+ \w?S/s \| dropped 0", terminal_output)
    assert json.loads(process.stdout.splitlines()[-1]) == published


def test_mqtt_state_follows_the_jammer_and_a_kill_publishes_the_will(tmp_path):
    with run_broker(tmp_path) as broker, closing(Subscriber(broker.port)) as subscriber:
        arguments = ["loopback", *TUNING_OPTIONS, "--train", 1, "--station", "roof"]
        command = make_command("monitor", *arguments, "--status-every", 0.2, "--mqtt", broker.url)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as monitor:
            try:
                state = subscriber.wait_for_message("jamdetect/roof/state", jammed=True)
            finally:
                monitor.kill()
        assert state["state"] == "jammed"
        assert subscriber.wait_for_message("jamdetect/roof/availability") == "offline"
        assert read_retained_messages(broker.port)["jamdetect/roof/availability"] == "offline"


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("radio", "not a source"),
        ("loopback --expect clean", "needs a clean reference"),
        ("loopback --train 2 --duration 1", "longer than --train"),
        ("loopback --duration nan", "--duration"),
        ("loopback --annotate x", "--record"),
        ("loopback --record-limit lots", "must be a size"),
        ("loopback --state x --log x", "its own file"),
        ("loopback --setting biastee", "KEY=VALUE"),
    ],
)
def test_invalid_options_are_rejected_before_the_run(options, expected_message):
    result = run_cli("monitor", *options.split())
    assert (result.exit_code, expected_message in result.output) == (2, True), result.output


def test_missing_gnu_radio_is_reported_in_one_line():
    script = "import sys; sys.modules['gnuradio'] = None; import jamdetect.cli.main as m; m.main()"
    status, _, errors = run_command([sys.executable, "-c", script, "monitor", "loopback"])
    assert status == 2
    assert re.fullmatch(r"Error: this command needs GNU Radio.*\n", errors)


def test_state_overrides_neither_explicit_detector_nor_trusted_reference(tmp_path):
    options = [
        *make_raw_source_options(make_samples(seconds=1, emitters=0), tmp_path / "capture"),
        "--state",
        tmp_path / "state",
    ]
    assert run_cli("monitor", *options, "--detector", "energy").exit_code == 0
    assert "energy detector, not map" in run_cli("monitor", *options, "--detector", "map").output
    result = run_cli("monitor", *options, "--train", 0.3, "--expect", "clean")
    assert (result.exit_code, "replaces it" in result.output) == (0, True)
    assert load_profile(tmp_path / "state").is_reference_trusted
