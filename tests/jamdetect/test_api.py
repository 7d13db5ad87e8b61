import doctest
import subprocess
import sys
from pathlib import Path

import pytest

import jamdetect
from jamdetect import api, units
from jamdetect.errors import InputError, ProfileError
from jamdetect.profile import save_profile
from support.recording_files import RATE_HZ, make_jammed_samples, make_noise, write_sigmf

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("module", [api, units])
def test_docstrings_examples_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > failed == 0


def test_example_ci_test_passes(tmp_path):
    example = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", ROOT / "examples/ci"]
    run = subprocess.run([*example, "--basetemp", tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_array_and_its_file_give_the_same_events(tmp_path):
    samples = make_jammed_samples(channel_count=2)
    from_file = jamdetect.detect(write_sigmf(tmp_path / "a", samples), train_seconds=1)
    from_array = jamdetect.detect(samples.T, rate_hz=RATE_HZ, frequency_hz=868e6, train_seconds=1)
    assert from_array.events == from_file.events
    [event] = from_file.jamming
    assert (event.start_sample, event.sample) == pytest.approx((375_000, 400_000), abs=600)
    assert "JAMMING, noise" in str(from_file)


def test_saved_profile_is_valid_only_for_its_own_receiver(tmp_path):
    save_profile(jamdetect.learn(make_noise(2, RATE_HZ), rate_hz=RATE_HZ), tmp_path / "site")
    options = {"rate_hz": RATE_HZ, "profile": str(tmp_path / "site")}
    assert jamdetect.detect(make_noise(2, RATE_HZ, seed=1), **options).verdict == "clean"
    with pytest.raises(ProfileError, match=r"^array: "):
        jamdetect.detect(make_noise(1, RATE_HZ), **options)


def test_list_of_samples_is_refused_clearly():
    with pytest.raises(InputError, match="NumPy array"):
        jamdetect.detect([1j, 2j], rate_hz=RATE_HZ)


def test_unknown_setting_is_named():
    with pytest.raises(InputError, match=r"no setting 'train'.*train_seconds"):
        jamdetect.detect(make_noise(1, 1000), rate_hz=RATE_HZ, train=1)
