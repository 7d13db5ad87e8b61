import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.recordings.directories import find_recordings
from support.recording_files import make_noise, write_sigmf


def test_each_recording_in_directory_is_found_once(tmp_path):
    for directory in ("night", ".git"):
        (tmp_path / directory).mkdir()
    for stem in ("a", "rx0", "rx1"):
        write_sigmf(tmp_path / stem, make_noise(1, 10))
    write_sigmf(tmp_path / "b", make_noise(1, 10), {"core:dataset": "b.cf32"})
    collection = '{"collection": {"core:streams": [{"name": "rx0"}, {"name": "rx1"}]}}'
    (tmp_path / "c.sigmf-collection").write_text(collection)
    for name in ("README.md", "._a.cu8", ".git/x.cu8", "night/d.WAV", "night/e.dat"):
        (tmp_path / name).touch()
    paths = find_recordings([tmp_path, tmp_path / "a.sigmf-data"])
    assert [str(path.relative_to(tmp_path)) for path in paths] == [
        "a.sigmf-meta",
        "b.sigmf-meta",
        "c.sigmf-collection",
        "night/d.WAV",
        "night/e.dat",
    ]


def test_directory_without_recordings_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no recordings"):
        find_recordings([tmp_path])


def test_linked_directory_is_searched_once_and_broken_link_is_kept(tmp_path):
    for name in "root", "elsewhere":
        (tmp_path / name).mkdir()
    (tmp_path / "elsewhere/a.cu8").touch()
    for name, target in {"night": "../elsewhere", "loop": ".", "unmounted": "../none"}.items():
        (tmp_path / "root" / name).symlink_to(target)
    paths = find_recordings([tmp_path / "root"])
    assert paths == [tmp_path / "root/night/a.cu8", tmp_path / "root/unmounted"]


def test_binary_file_of_unknown_format_is_kept_and_side_files_are_skipped(tmp_path):
    expected = [tmp_path / name for name in ("a.mat", "b.cu8.gz", "capture")]
    for path in [*expected, tmp_path / "plot.png"]:
        path.write_bytes(make_noise(1, 100).tobytes())
    for encoding in "utf-8", "utf-16", "latin-1":
        (tmp_path / encoding).write_text("Notes on the café's roof\r\n", encoding)
    np.savez(tmp_path / "site.npz", header=[0])
    assert find_recordings([tmp_path]) == expected
