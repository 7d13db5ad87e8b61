import numpy as np
import pytest
import sigmf
from click.testing import CliRunner

from jamdetect.cli.main import main
from jamdetect.cli.options.simulation import INJECTED_KINDS_HELP
from jamdetect.ground_truth import read_episodes
from jamdetect.receiver import Receiver
from jamdetect.recordings import Annotation, Gap, SigmfWriter, open_recording
from jamdetect.simulate import ALL_JAMMER_KINDS, PRESETS, make_scenario, preset, render, site


def run_cli(command):
    return CliRunner().invoke(main, command.split())


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "datatype"), [("single", "cf32_le"), ("gnss-sweep", "ci8")])
def test_output_is_valid_sigmf_and_matches_rendered_scene(name, datatype):
    assert run_cli(f"simulate {name} --seed 4").exit_code == 0
    sigmf.fromfile(name).validate()
    recording, (samples, episodes) = open_recording(name), render(preset(name, 4))
    assert recording.metadata["global"]["core:datatype"] == datatype
    assert np.array_equal(recording.read(), samples)
    assert [
        (e.start_sample, e.stop_sample, e.kind, e.jnr_db) for e in read_episodes(recording)
    ] == [(e.start_sample, e.stop_sample, e.kind, e.jnr_db) for e in episodes]


def test_options_replace_jammers_and_extend_scene():
    options = "--rate 48k --antennas 3 --jammer tone,noise --jnr -5,5 --start 2 --duration 0.5"
    assert run_cli(f"simulate -o capture {options} --bearing 30 --array linear:0.17").exit_code == 0
    recording = open_recording("capture")
    episodes = read_episodes(recording)
    assert (recording.receiver.antennas, episodes[0].start_sample) == (3, 96_000)
    assert len({(episode.kind, episode.jnr_db) for episode in episodes}) == 4
    assert {(e.stop_sample - e.start_sample, e.bearing_deg) for e in episodes} == {(24_000, 30)}


def test_infinite_duration_jams_until_end_of_recording():
    run_cli("simulate single --rate 48k --jammer chirp --start 3 --duration inf")
    recording = open_recording("single")
    assert [episode.stop_sample for episode in read_episodes(recording)] == [recording.samples]


def test_codebook_is_written_next_to_recording():
    assert "up.link.codebook.npy" in run_cli("simulate uplink -o up.link").output
    assert np.array_equal(np.load("up.link.codebook.npy"), make_scenario("uplink").codebook)


def test_list_names_every_scene():
    assert [line.split()[0] for line in run_cli("simulate --list").output.splitlines()] == [
        *PRESETS
    ]


@pytest.fixture
def original():
    scene = site(antennas=2, rate_hz=48e3)
    fields, annotation = {"core:author": "A. Operator"}, Annotation(5, 10, "my burst")
    with SigmfWriter(
        "original", scene.receiver, False, "cf32", fields, [annotation], [Gap(700, 9)]
    ) as writer:
        writer.write(render(scene)[0])
    return open_recording("original")


def test_inject_changes_only_its_episode_and_preserves_metadata(original):
    assert run_cli("inject original -o jammed --jammer tone --jnr 20 --offset -6k").exit_code == 0
    jammed = open_recording("jammed")
    (episode,) = read_episodes(jammed)
    changed = np.flatnonzero(jammed.read()[1] != original.read()[1])
    assert (changed[0], changed[-1] + 1) == (episode.start_sample, episode.stop_sample)
    assert (episode.start_sample, episode.stop_sample, episode.low_hz) == (48_000, 72_000, -6000)
    assert jammed.metadata["global"]["core:author"] == "A. Operator"
    assert (jammed.annotations[0], jammed.breaks) == (original.annotations[0], original.breaks)


def test_help_lists_every_kind():
    assert {*INJECTED_KINDS_HELP.split(", "), "lookalike"} == set(ALL_JAMMER_KINDS)


def test_field_site_takes_jammer_options_and_stores_true_parameters():
    options = "--rate 48k --antennas 2 --seconds 2 --jammer triangle --period 0.01 --bandwidth 5k"
    assert run_cli(f"simulate mobile {options}").exit_code == 0
    (episode,) = read_episodes(open_recording("mobile"))
    assert (episode.kind, episode.variant) == ("chirp", "triangle")
    assert (episode.period_seconds, episode.sweep_rate_hz_per_second) == pytest.approx((0.01, 1e6))


@pytest.mark.parametrize(("path", "expected_hz"), [("tone.cf32", 12_000), ("tone", 3000)])
def test_waveform_file_is_resampled_only_if_it_states_its_rate(original, path, expected_hz):
    tone = (1j ** np.arange(64)).astype(np.complex64)
    tone.tofile("tone.cf32")
    with SigmfWriter("tone", Receiver(1, 12e3)) as writer:
        writer.write(tone[np.newaxis])
    assert run_cli(f"inject original -o jammed --waveform {path}").exit_code == 0
    added = (open_recording("jammed").read() - original.read())[0, 48_000:72_000]
    assert np.abs(np.fft.fft(added)).argmax() * 2 == expected_hz


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("simulate quod", "choose single"),
        ("simulate -o original", "--force"),
        ("simulate --jammer laser", "no jammer 'laser'"),
        ("simulate --jnr 5dB", "such as -10,0,10"),
        ("simulate --format cu8", "too few bits for the noise"),
        ("simulate --seconds 1e9 --jammer none", "GB are free"),
        ("simulate --duration inf", "cannot be scheduled consecutively"),
        ("simulate --antennas 0", "antennas, got 0"),
        ("inject original -o out --jammer custom", "--waveform"),
        ("inject original -o out --waveform missing.cf32", "missing.cf32"),
        ("inject original -o original", "would overwrite"),
        ("inject original -o out --start 9", "lasts only 2 s"),
        ("inject original -o out --bearing 9", "--array"),
        ("inject original -o out --bandwidth 1M", "does not fit"),
        ("inject original -o out --duration 1e-9", "never transmit"),
    ],
)
def test_invalid_arguments_report_the_cause_and_write_no_file(
    original, tmp_path, command, expected_message
):
    result = run_cli(command)
    assert (result.exit_code, expected_message in result.output) == (2, True)
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["original", "original"]
