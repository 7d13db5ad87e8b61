import errno
import json
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError, ProfileError
from jamdetect.monitor import Monitor
from jamdetect.profile import load_profile, save_profile
from jamdetect.simulate import Jammer
from support.scenes import get_profile, make_receiver, make_samples, run_monitor


@pytest.fixture(scope="module")
def profile_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("profiles") / "site.profile"
    save_profile(get_profile(2), path)
    return path


def write_modified_profile(profile_path, path, header=(), **arrays):
    with np.load(profile_path) as old, path.open("wb") as file:
        fields = json.loads(old["header"].tobytes()) | dict(header)
        text = np.frombuffer(json.dumps(fields).encode(), np.uint8)
        np.savez(file, **{**old, "header": text, **arrays})
    return path


def test_saved_profile_gives_same_events(profile_path):
    samples = make_samples(2, 0.3, Jammer("noise", 10, 0.1, 0.08))
    assert run_monitor(samples, profile=load_profile(profile_path)) == run_monitor(samples)


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ({"antennas": 4}, "with 2 antennas"),
        ({"rate_hz": 1e6}, "rate of 250000 S/s, not 1000000"),
        ({"frequency_hz": 915e6}, "868 MHz, not 915 MHz"),
    ],
)
def test_mismatched_receiver_is_rejected_with_both_values(change, expected_message):
    with pytest.raises(ProfileError, match=expected_message):
        Monitor(replace(make_receiver(2), **change), profile=get_profile(2))


def test_unknown_version_is_rejected(profile_path, tmp_path):
    with pytest.raises(ProfileError, match="version 99"):
        load_profile(write_modified_profile(profile_path, tmp_path / "new", {"version": 99}))


def test_pickle_is_never_loaded(profile_path, tmp_path, monkeypatch):
    path = write_modified_profile(profile_path, tmp_path / "invalid", clean_scores=np.array([{}]))
    monkeypatch.setattr(pickle, "load", lambda *_, **__: pytest.fail("it was unpickled"))
    with pytest.raises(ProfileError, match="damaged"):
        load_profile(path)


@pytest.mark.parametrize(
    "arrays", [{"clean_scores": np.empty(0)}, {"map/atoms": np.zeros((2, 3, 1, 1), "c8")}]
)
def test_arrays_of_wrong_shape_are_rejected(profile_path, tmp_path, arrays):
    profile = load_profile(write_modified_profile(profile_path, tmp_path / "invalid", **arrays))
    with pytest.raises(ProfileError, match="does not fit"):
        Monitor(make_receiver(2), profile=profile)


@given(offset_fraction=st.floats(0, 1, exclude_max=True), is_truncated=st.booleans())
def test_corrupt_file_is_rejected_or_loads_unchanged(profile_path, offset_fraction, is_truncated):
    content = bytearray(profile_path.read_bytes())
    byte_index = int(offset_fraction * len(content))
    content[byte_index] ^= 0xFF
    path = profile_path.with_name("damaged")
    path.write_bytes(content[:byte_index] if is_truncated else content)
    try:
        profile = load_profile(path)
    except ProfileError:
        return
    assert profile == get_profile(2)
    assert np.array_equal(profile.arrays["map/atoms"], get_profile(2).arrays["map/atoms"])


def test_full_disk_raises_input_error_and_keeps_old_profile(tmp_path, monkeypatch):
    def raise_disk_full(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "site").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)
    with pytest.raises(InputError, match=r"cannot write .*site: No space left"):
        save_profile(get_profile(2), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
