import json
import signal
import subprocess
import sys
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import sigmf
import soundfile
from click.testing import CliRunner

from jamdetect import learn
from jamdetect.cli.main import main
from jamdetect.profile import save_profile
from support.recording_files import (
    RATE_HZ,
    encode_samples,
    make_jammed_samples,
    make_noise,
    write_sigmf,
)

JAMMED_SAMPLES = make_jammed_samples(channel_count=1)
DETECT_COMMAND = [sys.executable, "-m", "jamdetect", "detect"]


def run_cli(*args, input=None):
    return CliRunner().invoke(main, ["detect", *map(str, args)], input=input)


def parse_events(result):
    return [json.loads(line) for line in result.output.splitlines() if line.startswith("{")]


@pytest.fixture(scope="module")
def recording_directory(tmp_path_factory):
    recording_directory = tmp_path_factory.mktemp("recordings")
    write_sigmf(recording_directory / "jammed", JAMMED_SAMPLES)
    write_sigmf(recording_directory / "noise_only", make_noise(1, 2 * RATE_HZ))
    return recording_directory


def test_text_output_has_one_line_per_event_and_a_verdict(recording_directory):
    result = run_cli(recording_directory / "jammed", "--train", 1)
    heading, *lines = result.output.splitlines()
    assert result.exit_code == 0
    assert heading.endswith("jammed.sigmf-meta: 1 antenna, 250 kS/s at 868 MHz, 2 s")
    [end] = [line for line in lines if " end " in line]
    assert float(end.split()[0]) == pytest.approx(1.6, abs=0.01)
    assert "JAMMING, noise" in end
    assert "Verdict: jammed (1 jamming event)" in lines
    assert any(line.startswith("  Reference: ") for line in lines)


@pytest.mark.parametrize(
    ("name", "options", "verdict", "status"),
    [
        ("jammed", "--train 1 --expect jammed", "jammed", 0),
        ("jammed", "--train 1 --expect clean", "jammed", 1),
        ("jammed", "--train 1 --expect clean --min-duration 0.3", "clean", 0),
        ("jammed", "--train 1 --detector energy --false-alarms 1", "jammed", 0),
        ("noise_only", "--train 1 --expect clean --strict --hog-share 0.2", "clean", 0),
        ("noise_only", "--train 1 --expect jammed", "clean", 1),
        ("noise_only", "", "unchanged", 0),
    ],
)
def test_verdict_and_expect_option_determine_exit_status(
    recording_directory, name, options, verdict, status
):
    result = run_cli(recording_directory / name, "--json", *options.split())
    assert (parse_events(result)[-1]["verdict"], result.exit_code) == (verdict, status)


def test_all_formats_yield_identical_events(recording_directory, tmp_path):
    expected = parse_events(run_cli(recording_directory / "jammed", "--train", 1, "--json"))
    np.save(tmp_path / "a_868M_250k.npy", JAMMED_SAMPLES.T)
    soundfile.write(
        tmp_path / "a.wav", JAMMED_SAMPLES.view(np.float32).reshape(-1, 2), RATE_HZ, "FLOAT"
    )
    (tmp_path / "gqrx_20260101_120000_868000000_250000_fc.raw").write_bytes(
        encode_samples(JAMMED_SAMPLES)
    )
    with tarfile.open(tmp_path / "a.sigmf", "w") as tar:
        for path in recording_directory.glob("jammed.*"):
            tar.add(path, path.name)
    for path in tmp_path.iterdir():
        tuning = ["--frequency", "868M"] if path.suffix == ".wav" else []
        assert parse_events(run_cli(path, "--train", 1, "--json", *tuning)) == expected
    options = ["--train", 1, "--json", "--frequency", "868M", "--rate", "250k", "--format"]
    assert (
        parse_events(run_cli("-", *options, "cf32", input=encode_samples(JAMMED_SAMPLES)))
        == expected
    )
    for format, dtype in [("ci16", "<i2"), ("ci8", "i1"), ("cu8", "u1")]:
        *_, end, summary = parse_events(
            run_cli("-", *options, format, input=encode_samples(JAMMED_SAMPLES, dtype))
        )
        assert (end["kind"], summary["jamming_events"]) == ("noise", 1)
        assert end["start_sample"] == pytest.approx(375_000, abs=300)


def test_per_antenna_files_match_interleaved_recording(tmp_path):
    samples = make_jammed_samples(channel_count=2)
    for antenna, row in enumerate(samples):
        row.tofile(tmp_path / f"rx{antenna}.fc32")
    per_antenna_result = run_cli(
        *sorted(tmp_path.iterdir()),
        "--per-antenna",
        "--rate",
        RATE_HZ,
        "--frequency",
        "868M",
        "--json",
    )
    assert parse_events(per_antenna_result) == parse_events(
        run_cli(write_sigmf(tmp_path / "a", samples), "--json")
    )
    assert parse_events(per_antenna_result)[-1]["verdict"] == "jammed"


def test_sigmf_captures_are_reported_as_gaps_and_retunes(tmp_path):
    captures = [
        {"core:sample_start": 0, "core:frequency": 1e8},
        {"core:sample_start": 300_000, "core:global_index": 310_000},
        {"core:sample_start": 400_000, "core:frequency": 2e8},
    ]
    meta = write_sigmf(tmp_path / "a", make_noise(1, 4 * RATE_HZ), captures=captures)
    events = parse_events(run_cli(meta, "--train", 1, "--json"))
    problems = [(e["problem"], e["sample"]) for e in events if "problem" in e and not e["over"]]
    assert problems == [("gap", 300_000), ("retune", 400_000)]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("missing.cu8", "missing.cu8: No such file"),
        ("\x1b[31mred\n.cu8", r"\x1b[31mred\n.cu8: No such file"),
        ("empty.cu8", "empty.cu8: it is empty"),
        ("short.cu8 --rate 250k --json", "short.cu8: "),
        ("short.cu8 --rate 250k --format mp3", "unknown format"),
        ("short.cu8 --rate 250k --channels 17 --json", "1 to 16 antennas"),
        ("short.cu8 --rate 250k --detector best --json", "no detector 'best'"),
        ("short.cu8 --rate 250k --detector-option size=3 --json", "size"),
        ("short.cu8 --rate 250k --expect clean", "specify --train or --profile"),
        ("short.cu8 --rate 250k --train -1", "must be in (0, "),
        ("short.cu8 --rate 250k --profile short.cu8", "short.cu8"),
        ("short.cu8 --rate 250k --report page.html", "--force"),
        ("short.cu8 empty.cu8 --annotate out", "one recording"),
        ("- --format cu8 --rate 250k --annotate out", "pipe"),
    ],
)
def test_invalid_input_prints_one_line_and_exits_with_status_2(
    tmp_path, monkeypatch, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.cu8").touch()
    (tmp_path / "page.html").touch()
    (tmp_path / "short.cu8").write_bytes(encode_samples(make_noise(1, 170), "u1"))
    result = run_cli(*arguments.split(" "))
    [line] = result.output.splitlines()
    assert result.exit_code == 2
    assert expected_message in line


def test_events_are_written_to_annotations_and_report(tmp_path):
    meta = write_sigmf(tmp_path / "a", JAMMED_SAMPLES)
    result = run_cli(meta, "--train", 1, "--annotate", meta, "--report", tmp_path / "a.html")
    assert result.exit_code == 0
    [annotation] = sigmf.fromfile(meta).get_annotations()
    assert annotation["core:label"] == "noise jammer"
    assert annotation["core:sample_count"] == pytest.approx(25_000, abs=600)
    assert "jammed" in (tmp_path / "a.html").read_text().lower()


def test_invalid_file_sets_exit_status_without_aborting_batch(recording_directory, tmp_path):
    (tmp_path / "bad.cu8").touch()
    result = run_cli(tmp_path, recording_directory, "--train", 1, "--json", "--jobs", 1)
    verdicts = {e["file"]: e["verdict"] for e in parse_events(result) if e["event"] == "summary"}
    assert verdicts == {
        str(recording_directory / "jammed.sigmf-meta"): "jammed",
        str(recording_directory / "noise_only.sigmf-meta"): "clean",
    }
    assert result.exit_code == 2
    assert "bad.cu8: it is empty" in result.output


def test_expect_option_applies_to_each_file(recording_directory):
    result = run_cli(recording_directory, "--train", 1, "--expect", "clean", "--jobs", 1)
    assert result.exit_code == 1
    assert "jammed.sigmf-meta: expected clean, but the verdict is jammed" in result.output
    assert result.output.endswith("2 recordings: 1 clean, 1 jammed\n")


def test_unbounded_pipe_streams_events_and_yields_verdict_on_sigint():
    options = ["-", "--format", "cu8", "--rate", "250k", "--train", "1", "--json"]
    with subprocess.Popen(
        DETECT_COMMAND + options, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as pipe:
        pipe.stdin.write(encode_samples(JAMMED_SAMPLES, "u1"))
        pipe.stdin.flush()
        assert json.loads(pipe.stdout.readline())["event"] == "start"
        pipe.send_signal(signal.SIGINT)
        *_, summary = map(json.loads, pipe.stdout)
    assert (summary["verdict"], pipe.returncode) == ("jammed", 0)


def test_help_imports_no_slow_modules():
    script = (
        "import sys; from jamdetect.cli.main import main; "
        "main(['--help'], standalone_mode=False); print(*sys.modules)"
    )
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "numba", "msgspec", "tqdm"} & set(loaded_modules)


@pytest.mark.parametrize("options", ["--train 1e308", "--rate abc", "--no-such-option"])
def test_invalid_option_prints_one_line(recording_directory, options):
    result = run_cli(recording_directory / "noise_only", *options.split())
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1)


def test_expect_clean_rejects_self_trained_profile(recording_directory, tmp_path):
    profile = learn(make_noise(1, RATE_HZ // 4), rate_hz=RATE_HZ)
    save_profile(replace(profile, is_reference_trusted=False), tmp_path / "state")
    result = run_cli(
        recording_directory / "noise_only", "--profile", tmp_path / "state", "--expect", "clean"
    )
    assert (result.exit_code, "self-trained" in result.output) == (2, True)


@pytest.mark.parametrize(("fraction", "verdict"), [(0.99, "clean"), (0.85, "unknown")])
def test_samples_beyond_the_shortest_antenna_file_count_as_not_scored(tmp_path, fraction, verdict):
    full, short = make_noise(2, RATE_HZ // 2)
    full.tofile(tmp_path / "rx0.cf32")
    short[: round(fraction * len(short))].tofile(tmp_path / "rx1.cf32")
    options = ["--per-antenna", "--rate", RATE_HZ, "--train", 0.2, "--json"]
    assert parse_events(run_cli(tmp_path, *options))[-1]["verdict"] == verdict


@pytest.mark.parametrize(
    "command", ["detect ", pytest.param("monitor file:", marks=pytest.mark.gnuradio)]
)
@pytest.mark.parametrize(("excess_count", "status"), [(1, 0), (1000, 1)])
def test_dataset_that_ends_before_an_annotation_is_not_clean(
    tmp_path, command, excess_count, status
):
    annotation = {"core:sample_start": 100_000, "core:sample_count": 25_000 + excess_count}
    meta = write_sigmf(tmp_path / "a", make_noise(1, 125_000), annotations=[annotation])
    result = CliRunner().invoke(main, f"{command}{meta} --train 0.2 --expect clean".split())
    assert (result.exit_code, "is truncated" in result.output) == (status, bool(status))
