import json
import signal
import subprocess
import sys
from contextlib import ExitStack, closing

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main
from jamdetect.crowd.network.sender import Sender
from jamdetect.crowd.simulate import Crowd, CrowdScene, Jam
from jamdetect.crowd.state import lock_state
from support.crowds import TRAIN_ROUNDS, encode_json_lines, make_noise_powers, make_reports
from support.mqtt_broker import Subscriber, run_broker


def invoke_cli(*arguments, **options):
    return CliRunner().invoke(main, list(map(str, arguments)), **options)


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture
def powers():
    powers = make_noise_powers(90)
    powers[50:, 3] += 20
    powers[70:80] += 6
    return powers


@pytest.fixture
def reports(tmp_path, powers):
    path = tmp_path / "reports.jsonl"
    path.write_text(encode_json_lines(powers))
    return path


def test_json_is_one_verdict_for_each_round(reports):
    verdicts = parse_json_lines(
        invoke_cli("fuse", reports, "--json", "--train", TRAIN_ROUNDS).output
    )
    assert [verdict["round"] for verdict in verdicts] == list(range(90))
    assert [verdicts[number]["jammed"] for number in (0, 60, 75, 85)] == [None, False, True, False]
    assert verdicts[-1]["distrusted"] == ["s3"]


def test_events_go_to_the_terminal_and_the_log(reports, tmp_path):
    log = tmp_path / "log"
    output = invoke_cli(
        "fuse", "-", "--train", TRAIN_ROUNDS, "--log", log, input=reports.read_text()
    ).output
    assert "round 70: jam 1 began" in output
    assert "Distrusted 1 of 8 sensors: s3" in output
    events = parse_json_lines(
        invoke_cli("fuse", reports, "--train", TRAIN_ROUNDS, "--json", "--events").output
    )
    assert [(event["event"], event["round"]) for event in events] == [("start", 70), ("end", 80)]
    assert parse_json_lines(log.read_text()) == [event | {"version": 1} for event in events]


@pytest.mark.parametrize("is_truncated", [False, True])
def test_jam_left_open_in_the_log_gets_its_end(reports, tmp_path, is_truncated):
    log = tmp_path / "log"
    invoke_cli("fuse", reports, "--train", TRAIN_ROUNDS, "--log", log)
    if is_truncated:
        log.write_text(log.read_text().splitlines(keepends=True)[0])
    invoke_cli("fuse", reports, "--train", TRAIN_ROUNDS, "--log", log, "--rounds", 50)
    start, end = parse_json_lines(log.read_text())
    assert (end["event"], end["id"], end["start_round"]) == ("end", start["id"], start["round"])
    assert end.get("interrupted", False) == is_truncated


def test_summary_and_page_count_a_long_gap_and_show_times_and_names(tmp_path, powers):
    path, page = tmp_path / "reports.csv", tmp_path / "page.html"
    rows = [
        f"s{index},{1_893_456_000 + number + 500 * (number >= 85)},{power}"
        for (number, index), power in np.ndenumerate(powers)
    ]
    path.write_text("\n".join(["sensor,time,power_db", *rows]))
    output = invoke_cli("fuse", path, "--train", TRAIN_ROUNDS, "--report", page).output
    assert "10 jammed, 500 unknown" in output
    assert "<td>2030-01-01 00:01:10 UTC</td><td>2030-01-01 00:01:20 UTC</td>" in page.read_text()
    assert "s0, s1, s2, s4" in page.read_text()


def test_second_fuser_on_one_state_is_refused(reports, tmp_path):
    with lock_state(tmp_path / "state"):
        result = invoke_cli("fuse", reports, "--state", tmp_path / "state")
    assert (result.exit_code, "another fuser" in result.output) == (2, True)


def test_no_output_replaces_the_reports(reports, tmp_path):
    (tmp_path / "page.html").hardlink_to(reports)
    result = invoke_cli("fuse", reports, "--report", tmp_path / "page.html", "--force")
    assert (result.exit_code, "its own file" in result.output) == (2, True)


def test_saved_state_skips_training_in_the_next_run(reports, tmp_path, powers):
    invoke_cli("fuse", reports, "--train", TRAIN_ROUNDS, "--state", tmp_path / "state")
    reports.write_text(encode_json_lines(powers[70:80]))
    first = parse_json_lines(
        invoke_cli("fuse", reports, "--json", "--state", tmp_path / "state").output
    )[0]
    assert (first["jammed"], first["distrusted"]) == (True, ["s3"])


def test_report_has_a_map_and_a_timeline_and_escapes_names(tmp_path):
    scene = CrowdScene(
        40, 80, TRAIN_ROUNDS, ("busy",), 45, side_m=500, jams=(Jam(60, 70, 5, 200, 200),)
    )
    crowd = Crowd(scene)
    crowd.names[0] = "<b>$x^$"
    path, page = tmp_path / "r.jsonl", tmp_path / "page.html"
    path.write_bytes(b"".join(msgspec.json.Encoder().encode_lines(r.reports) for r in crowd))
    assert invoke_cli("fuse", path, "--train", TRAIN_ROUNDS, "--report", page).exit_code == 0
    assert page.read_text().count("data:image/png") == 2
    assert "&lt;b&gt;$x^$" in page.read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "smaller --train"),
        (["--min-sensors", 9], "no round"),
        (["--listen", 5599], "give one of"),
        (["--period", "nan"], "got nan"),
        (["--report", "page.txt"], ".html"),
    ],
)
def test_options_that_give_no_verdict_exit_with_status_2(reports, options, cause):
    result = invoke_cli("fuse", reports, *options)
    assert result.exit_code == 2
    assert cause in result.output


def test_each_node_decides_independently_and_survives_the_loss_of_another(tmp_path, powers):
    keys, names = tmp_path / "keys", [f"s{index}" for index in range(8)]
    assert invoke_cli("keys", keys, *names).exit_code == 0
    with ExitStack() as stack:
        nodes = []
        for name in names[:3]:
            command = [
                sys.executable,
                "-m",
                "jamdetect",
                "fuse",
                "--json",
                "--train",
                str(TRAIN_ROUNDS),
            ]
            command += ["--listen", "127.0.0.1:*", "--keys", keys, "--name", name]
            command += ["--period", "60", "--state", tmp_path / name]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            nodes.append(stack.enter_context(subprocess.Popen(command, **pipes)))
            stack.callback(nodes[-1].kill)
        fusers = [f"s{i}@{node.stderr.readline().split()[-1]}" for i, node in enumerate(nodes)]
        senders = {n: stack.enter_context(closing(Sender(fusers, n, keys))) for n in names}

        def exchange_rounds(round_numbers, read_nodes):
            for number in round_numbers:
                for report in make_reports(number, powers[number]):
                    senders[report.sensor].send_report(report)
            return [
                [json.loads(node.stdout.readline()) for _ in round_numbers] for node in read_nodes
            ]

        # In short steps, so that no sensor runs rounds ahead of one that is still connecting.
        exchange_rounds(range(3), nodes)
        for number in range(3, 60):
            exchange_rounds([number], nodes)
        nodes[0].kill()
        powers[60:, 0] = np.nan
        exchange_rounds(range(60, 62), [])
        one, other = [], []
        for number in range(62, 90):
            exchange_rounds([number], [])
            for node, verdicts in (nodes[1], one), (nodes[2], other):
                verdicts.append(json.loads(node.stdout.readline()))
        for verdicts in one, other:
            assert [v["round"] for v in verdicts if v["jammed"]] == list(range(70, 80))
            assert verdicts[-1]["distrusted"] == ["s3"]
        (tmp_path / "s1").unlink()
        nodes[1].send_signal(signal.SIGTERM)
        assert nodes[1].wait() == 0
        assert (tmp_path / "s1").exists()


def test_command_and_mqtt_get_the_jam(tmp_path, reports):
    with run_broker(tmp_path) as broker, closing(Subscriber(broker.port)) as subscriber:
        options = ["--mqtt", f"{broker.url}/town", "--command", f"tee -a {tmp_path}/alerts"]
        result = invoke_cli("fuse", reports, "--train", TRAIN_ROUNDS, "--hold-off", 0, *options)
        assert result.exit_code == 0
        published = [subscriber.wait_for_message("town/events") for _ in range(2)]
        assert subscriber.wait_for_message("town/availability") == "offline"
    assert [(event["event"], event["round"]) for event in published] == [("start", 70), ("end", 80)]
    assert parse_json_lines((tmp_path / "alerts").read_text()) == published
