"""GNU Radio's real SoapySDR source on a fake driver, always in a namespace with no network."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from jamdetect.profile import load_profile
from jamdetect.simulate import Jammer, render, site
from support.companion import ROOT, compile_flowgraphs
from support.monitor_runs import (
    RATE_HZ,
    TUNING_OPTIONS,
    filter_events,
    get_network_isolation_prefix,
    make_command,
    make_samples,
    run_command,
    write_raw_samples,
)

pytest.importorskip("gnuradio.soapy")

APPS, EXAMPLES = ROOT / "apps", ROOT / "examples"
SYSTEMD_UNIT = APPS / "jamdetect.service"


@pytest.fixture(scope="module")
def isolation_prefix(tmp_path_factory):
    """The prefix of a command that can see the fake driver and no network."""
    directory, source_path = (
        tmp_path_factory.mktemp("driver"),
        Path(__file__).with_name("fake_soapy.cpp"),
    )
    if not shutil.which("g++") or not Path("/usr/include/SoapySDR").is_dir():
        pytest.skip("needs g++ and libsoapysdr-dev")
    build = [
        "g++",
        "-std=c++17",
        "-shared",
        "-fPIC",
        source_path,
        "-lSoapySDR",
        "-o",
        directory / "fake.so",
    ]
    subprocess.run(build, check=True)
    return [*get_network_isolation_prefix(), "env", f"SOAPY_SDR_PLUGIN_PATH={directory}"]


def make_fake_source(path, **arguments):
    pairs = {"driver": "fake", "file": path, "channels": 2, **arguments}
    return "soapy:" + ",".join(f"{key}={value}" for key, value in pairs.items())


def test_jamming_overflow_and_disconnect_are_reported(isolation_prefix, tmp_path):
    sample_path = write_raw_samples(make_samples((2.0, 2.2), (2.7, 3.0)), tmp_path / "capture")
    calls = tmp_path / "calls"
    source = make_fake_source(
        sample_path, overflow_at=400_000, lost_samples=25_000, timed=1, at_eof="error", calls=calls
    )
    radio = "--gain 20 --antenna RX2 --setting biastee=True --setting LNA=7 --clock-source external"
    options = [*TUNING_OPTIONS, *radio.split(), "--train", 1, "--stall-timeout", 0.5, "--json"]
    status, events, errors = run_command(
        [*isolation_prefix, *make_command("monitor", source, *options)]
    )

    assert status == 2
    assert re.fullmatch(
        r"sO\s*Error: soapy:.* stalled or disconnected: no samples for 0.5 s\n", errors
    )
    assert [gap["sample"] for gap in filter_events(events, "health", problem="gap")][:1] == [
        400_000
    ]
    seconds = [
        (end["start_sample"] / RATE_HZ, end["sample"] / RATE_HZ)
        for end in filter_events(events, "end", jamming=True)
    ]
    assert np.array(seconds) == pytest.approx(np.array([(1.9, 2.1), (2.6, 2.9)]), abs=0.01)
    assert filter_events(events, "health", problem="stall")
    assert filter_events(events[-1:], "summary", verdict="jammed", samples=725_000)
    channel_calls = ["agc {} 0", "LNA {} 20", "VGA {} 0", "LNA {} 7"]
    assert calls.read_text().splitlines() == [
        "clock all external",
        "biastee all true",
        "antenna 0 RX2",
        "antenna 1 RX2",
        *(call.format(channel) for channel in range(2) for call in channel_calls),
    ]


def test_untimed_overflow_in_training_and_driver_hang_are_reported(isolation_prefix, tmp_path):
    source = make_fake_source(
        write_raw_samples(make_samples(emitters=0), tmp_path / "capture"),
        overflow_at=100_000,
        lost_samples=999,
        at_eof="hang",
    )
    options = [
        *TUNING_OPTIONS,
        "--train",
        1,
        "--stall-timeout",
        0.5,
        "--json",
        "--log",
        tmp_path / "log",
    ]
    status, events, _ = run_command([*isolation_prefix, *make_command("monitor", source, *options)])
    assert status == 2
    assert not filter_events(events, "start")
    assert filter_events(events, "health", problem="gap", sample=100_000)
    assert filter_events(events[-1:], "summary", verdict="unknown")
    assert len((tmp_path / "log").read_text().splitlines()) == len(events)


def test_systemd_unit_command_runs(isolation_prefix, tmp_path):
    text = SYSTEMD_UNIT.read_text().replace("\\\n", "").replace("${STATE_DIRECTORY}", str(tmp_path))
    _, name, _, *options = shlex.split(re.search("^ExecStart=(.*)", text, re.MULTILINE)[1])
    short_run_options = [*TUNING_OPTIONS, "--train", 1, "--duration", 2.5, "--json"]
    source = make_fake_source(
        write_raw_samples(make_samples((2.0, 2.1), emitters=0), tmp_path / "capture")
    )
    status, events, errors = run_command(
        [*isolation_prefix, *make_command(name, source, *options, *short_run_options)]
    )
    assert (status, errors, len(filter_events(events, "end", jamming=True))) == (0, "", 1)
    assert load_profile(tmp_path / "state").receiver.gain_db == 30
    assert len(list(tmp_path.glob("recordings/*.sigmf-meta"))) == 1


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_unit_file(tmp_path):
    unit = tmp_path / SYSTEMD_UNIT.name
    unit.write_text(
        SYSTEMD_UNIT.read_text().replace("=jamdetect monitor", f"={sys.executable} monitor")
    )
    process = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (process.returncode, SYSTEMD_UNIT.name in process.stderr) == (0, False), process.stderr


RTL_TRANSFER_SAMPLES = 131_072


def make_case(model="", arguments="", **fields):
    source = f"soapy:driver=fake,real_time=1,model={model},{arguments}"
    rate_hz = 2.5e6 if model == "airspy" else 1e6
    return {"source": source, "frequency_hz": 868e6, "rate_hz": rate_hz, **fields}


def make_loss_case(model, overflow_at, lost_samples, seconds, arguments=""):
    arguments += f",overflow_at={overflow_at},lost_samples={lost_samples}"
    return make_case(model, arguments, seconds=seconds)


# By a part of the expected error message.
REJECTED_CASES = {
    "--gain must be in [0, 50]": make_case(gain_db=60),
    "the nearest is 1.766 GHz": make_case(frequency_hz=2.4e9),
    "2.44 GHz: the nearest is 1.8 GHz": make_case("airspy", frequency_hz=2.44e9),
    "3 GHz: the nearest is 1.8 GHz": make_case("airspy", retunes=[(0, 3e9)]),
    "8 GHz: the nearest is 7.25 GHz": make_case("hackrf", frequency_hz=8e9),
    "7 MHz: the nearest is 24 MHz": make_case("rtlsdr", frequency_hz=7e6),
    "--rate 2.4 MS/s: the nearest is 2 MS/s": make_case("hackrf", rate_hz=2.4e6),
    "Only 1 channels": make_case(channels=3),
    "RX1, RX2": make_case(antenna="TX"),
    "it has biastee, LNA, VGA, bandwidth": make_case(settings={"bias": "1"}),
    "true or false": make_case(settings={"biastee": "maybe"}),
    "LNA must be in [0, 30]": make_case(settings={"LNA": "31"}),
    "no SoapySDR driver 'absent' is installed": make_case(source="soapy:driver=absent"),
    "No devices found! (`jamdetect doctor`": make_case(source="soapy:driver=fake"),
}
# Each has the hardware's expected gain in dB.
GAIN_CASES = {
    "hackrf_default": (make_case("hackrf"), 32),
    "hackrf_midpoint": (make_case("hackrf", gain_db=58), 58),
    "hackrf_maximum": (make_case("hackrf", gain_db=116), 116),
    "hackrf_amp_on": (make_case("hackrf", gain_db=40, settings={"AMP": "14"}), 54),
    "hackrf_amp_off": (make_case("hackrf", gain_db=116, settings={"AMP": "0"}), 102),
    "airspy_default": (make_case("airspy"), 33.5 + 8.8),
    "airspy_high": (make_case("airspy", gain_db=40), 33.5 + 15.3 + 27.8),
}
RETUNES = [(1.4, 915e6), (2.0, 868e6)]
RETUNE_CASES = {
    "rtlsdr": make_case("rtlsdr", seconds=2.6, retunes=RETUNES),
    "lime": make_case("lime", "channels=2", channels=2, seconds=2.6, retunes=RETUNES),
    # It holds the GIL while it tunes, so it does that after the others.
    "slow_tuner": make_case("pluto", "tuning_ms=400", seconds=3.6, retunes=[(2.8, 915e6)]),
}
OTHER_CASES = {
    "sdrplay_20": make_case("sdrplay", gain_db=20),
    "sdrplay_35": make_case("sdrplay", gain_db=35),
    "sdrplay_lna_state": make_case("sdrplay", gain_db=35, settings={"rfgain_sel": "4"}),
    "direct_sampling": make_case("rtlsdr", frequency_hz=7e6, settings={"direct_samp": "2"}),
    "rtlsdr_0.3.3": make_loss_case("rtlsdr", 8 * RTL_TRANSFER_SAMPLES, RTL_TRANSFER_SAMPLES, 2.8),
    "rtlsdr_0.3.4": make_loss_case(
        "rtlsdr", 8 * RTL_TRANSFER_SAMPLES, RTL_TRANSFER_SAMPLES, 1.2, "ticks=1"
    ),
    "hackrf_loss": make_loss_case("hackrf", 8 * RTL_TRANSFER_SAMPLES, 262_144, 2.8),
    "lime_loss": make_loss_case("lime", 700_000, 4080, 2.5),
    "pluto_loss": make_loss_case("pluto", 1_200_000, 400_000, 4.5),
}


@pytest.fixture(scope="module")
def driver_results(isolation_prefix, tmp_path_factory):
    """The result of each case, by name. `bladerf_calls` is that driver's log of settings."""
    calls_path = tmp_path_factory.mktemp("calls") / "bladerf"
    cases = {
        **REJECTED_CASES,
        **{name: case for name, (case, _) in GAIN_CASES.items()},
        "bladerf": make_case("bladerf", f"calls={calls_path}", rate_hz=5e6),
        **OTHER_CASES,
        **RETUNE_CASES,
    }
    # SoapySDR returns one shared device for equal arguments.
    for index, case in enumerate(cases.values()):
        case["source"] += f",serial={index}"
    script = [sys.executable, ROOT / "tests/support/radio_capture.py", json.dumps(cases)]
    status, lines, errors = run_command([*isolation_prefix, *script])
    assert status == 0, errors
    return {**lines[0], "bladerf_calls": calls_path.read_text().splitlines()}


# One test, since each worker of a parallel run would repeat the fixture.
def test_each_driver_is_configured_and_tracked_correctly(driver_results, subtests):
    for check in DRIVER_CHECKS:
        with subtests.test(check.__name__):
            check(driver_results)


def check_unsupported_settings_are_rejected_in_one_line(results):
    for expected_message in REJECTED_CASES:
        assert expected_message in results[expected_message]
        assert "\n" not in results[expected_message]


def check_stated_gain_is_the_hardware_gain(results):
    for name, (_, expected_db) in GAIN_CASES.items():
        gains_db = [results[name]["gain_db"], results[name]["true_gain_db"]]
        assert gains_db == pytest.approx([expected_db] * 2, abs=0.01), name
    assert results["airspy_high"]["gain_table"]["40"] == results["airspy_high"]["gain_db"]


def check_sdrplay_gain_rises_with_the_option_and_keeps_the_lna_state(results):
    low, high, attenuated = (results[f"sdrplay_{name}"] for name in ("20", "35", "lna_state"))
    assert (low["gain_db"], high["gain_db"]) == (20, 35)
    assert high["true_gain_db"] - low["true_gain_db"] == 15
    assert high["true_gain_db"] - attenuated["true_gain_db"] == 4 * 6


def check_rtlsdr_tunes_below_its_stated_range_with_direct_sampling(results):
    assert results["direct_sampling"]["gaps"] == []


def check_bladerf_filter_follows_the_sample_rate(results):
    assert "bandwidth 0 5e+06" in results["bladerf_calls"]


def check_reported_overflow_is_one_gap_of_the_true_length(results):
    for name in ("rtlsdr_0.3.3", "rtlsdr_0.3.4"):
        assert results[name]["gaps"] == [[8 * RTL_TRANSFER_SAMPLES, RTL_TRANSFER_SAMPLES]]
    assert results["hackrf_loss"]["gaps"] == [[8 * RTL_TRANSFER_SAMPLES, None]]


def check_unreported_loss_is_one_gap(results):
    [(index, lost_count)] = results["lime_loss"]["gaps"]
    assert (index >= 700_000, lost_count) == (True, 4080)
    [(index, lost_count)] = results["pluto_loss"]["gaps"]
    assert (index >= 1_200_000, lost_count) == (True, pytest.approx(400_000, abs=50_000))


def check_retune_takes_effect_within_the_settling_time_after_its_tag(results):
    for name, case in RETUNE_CASES.items():
        result = results[name]
        assert result["gaps"] == [], name
        assert [hz for _, hz in result["retunes"]] == [hz for _, hz in case["retunes"]], name
        for (tag_index, _), index in zip(result["retunes"], result["true_retunes"], strict=True):
            assert 0 <= index - tag_index <= result["settling_samples"], name


DRIVER_CHECKS = [check for name, check in list(vars().items()) if name.startswith("check_")]


def test_missing_usrp_is_reported_in_one_line():
    pytest.importorskip("gnuradio.uhd")
    status, events, errors = run_command(
        [*get_network_isolation_prefix(), *make_command("monitor", "uhd:", *TUNING_OPTIONS)]
    )
    assert (status, events) == (2, [])
    assert re.fullmatch(r"Error: cannot open 'uhd:': no such device was found.*\n", errors)


@pytest.fixture
def single_channel_device(tmp_path):
    """The arguments of a one-channel radio that is jammed after a clean second, at 1 MS/s."""
    scene = replace(site(3, antennas=1, seconds=1.6), jammers=(Jammer("noise", 20, 1.3, 0.2),))
    source = make_fake_source(
        write_raw_samples(render(scene)[0], tmp_path / "capture"), channels=1, at_eof="timeout"
    )
    return source.removeprefix("soapy:")


def get_verdict_after_sigint(isolation_prefix, *script, cwd):
    arguments = [
        *isolation_prefix,
        "QT_QPA_PLATFORM=offscreen",
        f"XDG_CONFIG_HOME={cwd}",
        sys.executable,
    ]
    with subprocess.Popen([*arguments, "-u", *script], cwd=cwd, stdout=subprocess.PIPE) as process:
        try:
            assert any(b"JAMMING" in line for line in process.stdout)
            process.send_signal(signal.SIGINT)
            stdout = process.stdout.read().decode()
            assert process.wait() == 0
        finally:
            process.kill()
    return re.search(r"Verdict: (\w+)", stdout)[1]


def test_soapy_app_logs_jammer(isolation_prefix, single_channel_device, tmp_path):
    assert (
        get_verdict_after_sigint(
            isolation_prefix, APPS / "watch_soapy.py", single_channel_device, cwd=tmp_path
        )
        == "jammed"
    )
    assert '"jammed"' in (tmp_path / "events.jsonl").read_text().splitlines()[-1]


def test_soapy_example_runs_on_minimal_driver(isolation_prefix, single_channel_device, tmp_path):
    example = (EXAMPLES / "soapysdr.grc").read_text()
    for old_value, new_value in (
        ("rtlsdr", single_channel_device.removeprefix("driver=")),
        ("RX", "RX1"),
        ("2.4e6", "1e6"),
    ):
        example = re.sub(f"(: '?){old_value}('?\n)", rf"\g<1>{new_value}\2", example)
    (tmp_path / "soapysdr.grc").write_text(example)
    compile_flowgraphs(tmp_path, "soapysdr.grc")
    assert get_verdict_after_sigint(isolation_prefix, "soapysdr.py", cwd=tmp_path) == "jammed"
