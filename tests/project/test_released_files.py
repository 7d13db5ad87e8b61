"""Files that release 0.1.0 wrote still work, through documented interfaces alone.

The files in `released/` were written by the commands of commit f22ddf3, and must never be
regenerated with later code. SITE is `make_samples(seed=0, seconds=TRAIN_SECONDS)`, BEACON is
`make_beacon_samples()`, and REPORTS is `make_reports(range(120), falsifying=True)`.

    DETECTOR.profile    learn SITE --detector DETECTOR
    jsts.profile        the same, on the first 8,192 samples only: its features are the samples
    map.profile         learn SITE, then calibrate BEACON --array linear:0.17 --bearing 20
    monitor.state       monitor zmq:PORT --train 0.25 --station roof --state --log, which was sent
                        SITE, more clean input and a jammer, and got SIGKILL after the `update`
    monitor.state.json  the open event of that run
    events.jsonl        the log of that run
    METHOD.state        fuse REPORTS --train 30 --method METHOD --state
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import jamdetect
from jamdetect.cli.main import main

RELEASED_DIRECTORY = Path(__file__).parent / "released"
DETECTORS = ("map", "direction", "jsts", "floor", "energy")
FUSION_METHODS = ("witness", "roles", "roles-printed", "reputation", "median")
RATE_HZ = 250e3
FREQUENCY_HZ = 868e6
RECEIVER_OPTIONS = ("--channels", 2, "--rate", RATE_HZ, "--frequency", FREQUENCY_HZ)
RAW_OPTIONS = ("--format", "cf32", *RECEIVER_OPTIONS)
TRAIN_SECONDS = 0.25
NOISE_RMS = 0.005
SPACING_WAVELENGTHS = 0.17 * FREQUENCY_HZ / 299_792_458
# Complex gain of each receiver channel, which the calibration must remove.
CHANNEL_GAINS = np.array([1, 0.9 * np.exp(0.7j)])
JAMMER_SPAN = slice(40_000, 65_000)
JAMMER_BEARING_DEG = 40
SENSOR_NAMES = [f"sensor{index}" for index in range(9)]
MALICIOUS_SENSOR = SENSOR_NAMES[4]


def make_noise(rng, *shape):
    """Return circular Gaussian noise of unit power."""
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def make_plane_wave(rng, sample_count, snr_db, bearing_deg, band=(-0.5, 0.5)):
    """Return Gaussian noise from one bearing, shaped (2, samples). `band` is in cycles/sample."""
    frequencies = np.fft.fftfreq(sample_count)
    passband = (band[0] <= frequencies) & (frequencies < band[1])
    waveform = np.fft.ifft(np.fft.fft(make_noise(rng, sample_count)) * passband)
    amplitude = NOISE_RMS * 10 ** (snr_db / 20) / np.sqrt(passband.mean())
    phase = 2 * np.pi * SPACING_WAVELENGTHS * np.sin(np.radians(bearing_deg))
    steering_vector = CHANNEL_GAINS * np.exp(1j * phase * np.arange(2))
    return np.outer(steering_vector, amplitude * waveform)


def make_bursts(rng, sample_count, bearing_deg, band, period_samples):
    """Return a transmitter at 10 dB SNR with a duty cycle of 1/3, shaped (2, samples)."""
    is_on = np.arange(sample_count) % period_samples >= period_samples * 2 // 3
    return is_on * make_plane_wave(rng, sample_count, 10, bearing_deg, band)


def make_samples(seed, seconds=0.35):
    """Return clean input, shaped (2, samples): receiver noise and one known emitter."""
    rng, sample_count = np.random.default_rng(seed), round(seconds * RATE_HZ)
    noise = NOISE_RMS * CHANNEL_GAINS[:, None] * make_noise(rng, 2, sample_count)
    return noise + make_bursts(rng, sample_count, -30, (0.1, 0.3), period_samples=5300)


def make_jammed_samples(seed, bearing_deg=JAMMER_BEARING_DEG):
    samples = make_samples(seed)
    jammer = make_plane_wave(np.random.default_rng([seed, 1]), samples.shape[1], 25, bearing_deg)
    samples[:, JAMMER_SPAN] += jammer[:, JAMMER_SPAN]
    return samples


def make_beacon_samples():
    return make_jammed_samples(seed=100, bearing_deg=20)


def make_samples_with_new_emitter(seed):
    samples, rng = make_samples(seed), np.random.default_rng([seed, 2])
    return samples + make_bursts(rng, samples.shape[1], 25, (-0.35, -0.15), period_samples=7100)


def make_reports(round_indices, falsifying=False, jammed_rounds=()):
    """Return JSON lines. If `falsifying`, MALICIOUS_SENSOR adds 15 dB from round 40 on."""
    lines = []
    for round_index in round_indices:
        rng = np.random.default_rng(round_index)
        for sensor_index, name in enumerate(SENSOR_NAMES):
            is_falsified = falsifying and name == MALICIOUS_SENSOR and round_index >= 40
            rise_db = 15 * (is_falsified or round_index in jammed_rounds)
            power_db = -100 + 2 * sensor_index + rng.normal(0, 0.3) + rise_db
            lines.append(json.dumps({"sensor": name, "round": round_index, "power_db": power_db}))
    return "\n".join(lines)


def write_samples(samples, path):
    samples.T.astype(np.complex64).tofile(path)
    return path


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def run_command(*arguments):
    """Run a command that must succeed, and return the JSON objects that it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return parse_json_lines(result.stdout)


def run_detection(samples, profile, **settings):
    return jamdetect.detect(
        samples, rate_hz=RATE_HZ, frequency_hz=FREQUENCY_HZ, profile=profile, **settings
    )


def run_monitor(samples, directory, *options):
    path = write_samples(samples, directory / "input.cf32")
    return run_command("monitor", f"file:{path}", *RAW_OPTIONS, "--json", *options)


def run_fuser(reports, directory, method):
    path = directory / "reports.jsonl"
    path.write_text(reports)
    state = directory / f"{method}.state"
    return run_command("fuse", path, "--method", method, "--state", state, "--json")


def update_profile(profile, samples):
    path = write_samples(samples, profile.with_name("update.cf32"))
    run_command("learn", path, *RAW_OPTIONS, "-o", profile, "--update")


def count_training_frames(profile):
    with np.load(profile) as arrays:
        return len(arrays["training/measured"])


def assert_separates_jammer_from_clean_input(profile):
    assert run_detection(make_samples(seed=1), profile).verdict == "clean"
    [event] = run_detection(make_jammed_samples(seed=2), profile).jamming
    # The floor detector's window of 18 frames delays its onset.
    assert event.start_sample == pytest.approx(JAMMER_SPAN.start, abs=20 * 256)


@pytest.fixture
def released(tmp_path):
    """A writable copy of the released files."""
    return shutil.copytree(RELEASED_DIRECTORY, tmp_path / "released")


@pytest.mark.parametrize("detector", DETECTORS)
def test_profile_separates_jammer_from_clean_input(released, detector):
    profile = released / f"{detector}.profile"
    assert run_detection(make_samples(seed=1), profile).summary.detector == detector
    assert_separates_jammer_from_clean_input(profile)


@pytest.mark.parametrize("detector", DETECTORS)
def test_update_extends_profile(released, detector):
    profile = released / f"{detector}.profile"
    frame_count = count_training_frames(profile)
    update_profile(profile, make_samples(seed=3, seconds=0.1))
    assert count_training_frames(profile) > frame_count
    assert_separates_jammer_from_clean_input(profile)


def test_update_adds_new_emitter_to_profile(released):
    profile, samples = released / "map.profile", make_samples_with_new_emitter(seed=4)
    assert run_detection(samples, profile, strict=True).verdict == "jammed"
    update_profile(profile, make_samples_with_new_emitter(seed=5))
    assert run_detection(samples, profile, strict=True).verdict == "clean"


@pytest.mark.parametrize("is_updated", [False, True])
def test_calibration_in_profile_gives_bearing(released, is_updated):
    profile = released / "map.profile"
    if is_updated:
        update_profile(profile, make_samples(seed=3, seconds=0.1))
    [event] = run_detection(make_jammed_samples(seed=6), profile).jamming
    assert event.bearing_deg == pytest.approx(JAMMER_BEARING_DEG, abs=2)


@pytest.mark.gnuradio
def test_monitor_resumes_from_state_and_ends_interrupted_event(released):
    options = ("--state", released / "monitor.state")
    events = run_monitor(make_samples(seed=7), released, *options)
    [end] = [event for event in events if event["event"] == "end"]
    assert (end["interrupted"], end["jamming"], end["station"]) == (True, True, "roof")
    assert (events[-1]["verdict"], events[-1]["trained_samples"]) == ("clean", 0)

    events = run_monitor(make_jammed_samples(seed=8), released, *options)
    assert not any(event.get("interrupted") for event in events)
    assert (events[-1]["verdict"], events[-1]["trained_samples"]) == ("jammed", 0)


@pytest.mark.gnuradio
def test_monitor_appends_to_event_log(released):
    log = released / "events.jsonl"
    original_text = log.read_text()
    options = ("--profile", released / "map.profile", "--log", log)
    events = run_monitor(make_jammed_samples(seed=9), released, *options)
    text = log.read_text()
    assert text.startswith(original_text)
    appended = parse_json_lines(text.removeprefix(original_text))
    assert [event["event"] for event in appended] == [event["event"] for event in events]
    assert appended[-1]["verdict"] == "jammed"


@pytest.mark.parametrize("method", FUSION_METHODS)
def test_fuser_state_keeps_noise_floors(released, method):
    reports = make_reports(range(120, 140), jammed_rounds=range(130, 140))
    states = [verdict["state"] for verdict in run_fuser(reports, released, method)]
    assert states == ["clear"] * 10 + ["jammed"] * 10


@pytest.mark.parametrize("method", [name for name in FUSION_METHODS if name != "median"])
def test_fuser_state_keeps_trust(released, method):
    [verdict] = run_fuser(make_reports([120]), released, method)
    assert MALICIOUS_SENSOR in verdict["distrusted"]
    # The printed method distrusts every sensor outside its largest cluster.
    assert len(verdict["distrusted"]) == 1 or method == "roles-printed"
