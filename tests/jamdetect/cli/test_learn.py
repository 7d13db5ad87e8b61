import numpy as np
import pytest
from click.testing import CliRunner

from jamdetect.cli.main import main
from support.recording_files import RATE_HZ, make_jammed_samples, make_noise, write_sigmf


def run_cli(command):
    return CliRunner().invoke(main, command.split())


@pytest.fixture(autouse=True)
def clean_recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["monday", "tuesday", "noise_only"]):
        write_sigmf(tmp_path / name, make_noise(2, RATE_HZ, seed, sigma=0.03))


def test_profile_scores_other_recordings_from_first_sample(tmp_path):
    write_sigmf(tmp_path / "jammed", make_jammed_samples(2, seed=5)[:, 375_000:])
    learned = run_cli("learn monday tuesday -o site")
    assert learned.exit_code == 0
    assert "Reference: 2 s in 2 recordings" in learned.output
    assert run_cli("detect noise_only --profile site --expect clean").exit_code == 0
    assert run_cli("detect jammed --profile site --expect jammed").exit_code == 0
    assert "not both" in run_cli("detect noise_only --profile site --train 1").output


def test_existing_file_is_overwritten_only_with_force(tmp_path):
    (tmp_path / "site").write_text("notes")
    assert "--force" in run_cli("learn monday -o site").output
    assert run_cli("learn monday -o site --update").exit_code == 2
    assert (tmp_path / "site").read_text() == "notes"
    assert run_cli("learn monday -o site --force").exit_code == 0
    assert run_cli("detect noise_only --profile site --expect clean").exit_code == 0


def test_update_adds_emitter_and_retains_existing_emitters(tmp_path):
    def write_bursts(name, seed, cycles_per_sample, phase):
        sample_indices = np.arange(RATE_HZ)
        bursts = (
            0.3
            * np.exp(2j * np.pi * cycles_per_sample * sample_indices)
            * (sample_indices % 25_000 > 20_000)
        )
        steering = np.exp([[0], [1j * phase]])
        write_sigmf(tmp_path / name, make_noise(2, RATE_HZ, seed, sigma=0.03) + steering * bursts)

    for seed in (0, 1):
        write_bursts(f"old{seed}", seed, 0.1, 1.0)
        write_bursts(f"new{seed}", seed + 2, -0.3, -2.0)
    run_cli("learn old0 -o site")
    assert run_cli("detect new1 --profile site --strict --expect jammed").exit_code == 0
    assert run_cli("learn new0 -o site --update").exit_code == 0
    assert (
        run_cli("detect old1 new1 --profile site --strict --expect clean --jobs 1").exit_code == 0
    )


def test_profile_selects_its_detector():
    run_cli("learn monday -o site --detector energy")
    assert "energy detector" in run_cli("learn tuesday -o site --update").output
    assert "energy detector" in run_cli("detect noise_only --profile site").output
    assert run_cli("detect noise_only --profile site --detector map").exit_code == 2


@pytest.mark.parametrize(
    ("channels", "header", "captures", "expected_message"),
    [
        (1, {}, None, "not 1"),
        (2, {"core:sample_rate": 1e6}, None, "not 1000000 S/s"),
        (2, {}, [{"core:frequency": 915e6}], "915 MHz"),
        (2, {}, [{"core:frequency": 868e6}, {"core:sample_start": 9, "core:frequency": 1}], "chan"),
    ],
)
def test_recordings_with_different_receiver_parameters_are_rejected(
    tmp_path, channels, header, captures, expected_message
):
    write_sigmf(tmp_path / "other", make_noise(channels, 1000), header, captures)
    result = run_cli("learn monday other -o site")
    assert result.exit_code == 2
    assert expected_message in result.output
    assert not (tmp_path / "site").exists()


def test_public_recordings_of_one_sensor_are_clean_against_each_other(
    external_data_directory, tmp_path
):
    (tmp_path / "tfa").symlink_to(
        external_data_directory / "recordings/rtl_433_tests/TFA-Twin-Plus-30.3049/01"
    )

    def format_file_arguments(*file_indices):
        return " ".join(f"tfa/gfile{n:03}.data" for n in file_indices) + " --format cu8 --rate 250k"

    assert run_cli(f"learn {format_file_arguments(1, 2, 3)} -o site").exit_code == 0
    result = run_cli(
        f"detect {format_file_arguments(4, 5, 10, 20)} --profile site --expect clean --jobs 1"
    )
    assert result.exit_code == 0, result.output
