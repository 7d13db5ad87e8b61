import gzip
import io
import tarfile
import tempfile

import numpy as np
import pytest
import sigmf
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.recordings import archive, compression, open_recording
from support.recording_files import make_noise, write_sigmf

SAMPLES = make_noise(2, 500)
ARCHIVE_SUFFIXES = [".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"]


@pytest.fixture(scope="module")
def archive_directory(tmp_path_factory):
    """A directory with the recording `a`, and its archives `b` from the `sigmf` package."""
    directory = tmp_path_factory.mktemp("packed")
    meta = write_sigmf(directory / "a", SAMPLES)
    for suffix in ARCHIVE_SUFFIXES:
        sigmf.fromfile(meta).tofile(directory / f"b{suffix}")
    return directory


def write_tar(path, members):
    with tarfile.open(path, "w") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
            else:
                entry.type, entry.linkname = tarfile.SYMTYPE, str(content)
                tar.addfile(entry)
    return path


def read_members(archive_directory, stem):
    return {
        stem + suffix: (archive_directory / f"a{suffix}").read_bytes()
        for suffix in (".sigmf-meta", ".sigmf-data")
    }


@pytest.mark.parametrize("suffix", ARCHIVE_SUFFIXES)
def test_archive_is_read_without_leaving_temporary_files(
    archive_directory, suffix, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    np.testing.assert_array_equal(open_recording(archive_directory / f"b{suffix}").read(), SAMPLES)
    assert not list(tmp_path.iterdir())


def test_archived_collection_is_read_as_array(archive_directory, tmp_path):
    collection = b'{"collection": {"core:streams": [{"name": "x"}, ["y", "hash"]]}}'
    members = (
        read_members(archive_directory, "x/x")
        | read_members(archive_directory, "y/y")
        | {"c.sigmf-collection": collection}
    )
    samples = open_recording(write_tar(tmp_path / "c.sigmf", members)).read()
    np.testing.assert_array_equal(samples, np.vstack([SAMPLES, SAMPLES]))


def test_absolute_member_name_writes_no_file(archive_directory, tmp_path):
    path = write_tar(
        tmp_path / "c.sigmf", read_members(archive_directory, str(tmp_path / "escaped"))
    )
    np.testing.assert_array_equal(open_recording(path).read(), SAMPLES)
    assert list(tmp_path.iterdir()) == [path]


def test_symbolic_link_is_not_followed(archive_directory, tmp_path):
    members = read_members(archive_directory, "c") | {
        "c.sigmf-data": archive_directory / "a.sigmf-data"
    }
    with pytest.raises(InputError, match=r"c\.sigmf-data is missing"):
        open_recording(write_tar(tmp_path / "c.sigmf", members))


def test_several_recordings_or_too_many_members_are_rejected(archive_directory, tmp_path):
    two_recordings = write_tar(
        tmp_path / "c.sigmf",
        read_members(archive_directory, "x") | read_members(archive_directory, "y"),
    )
    with pytest.raises(InputError, match="2 recordings"):
        open_recording(two_recordings)
    many_members = write_tar(
        tmp_path / "c.sigmf", {str(n): b"" for n in range(archive.MAX_MEMBER_COUNT + 1)}
    )
    with pytest.raises(InputError, match="limit of 1000 files"):
        open_recording(many_members)


def test_decompression_bomb_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(compression, "EXPANSION_ALLOWANCE_BYTES", 0)
    (tmp_path / "c.sigmf.gz").write_bytes(gzip.compress(bytes(4 << 20)))
    with pytest.raises(InputError, match="100 times its size"):
        open_recording(tmp_path / "c.sigmf.gz")


@pytest.mark.parametrize("suffix", ARCHIVE_SUFFIXES)
def test_truncated_archive_is_rejected(archive_directory, tmp_path, suffix):
    (tmp_path / f"c{suffix}").write_bytes((archive_directory / f"b{suffix}").read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        open_recording(tmp_path / f"c{suffix}")


@pytest.mark.parametrize("suffix", ARCHIVE_SUFFIXES)
@given(corruptions=st.lists(st.tuples(st.integers(-300, 2000), st.integers(0, 255)), max_size=4))
def test_corrupt_archive_is_read_or_rejected(archive_directory, suffix, corruptions):
    content = bytearray((archive_directory / f"b{suffix}").read_bytes())
    for position, byte in corruptions:
        content[position] = byte
    (archive_directory / f"damaged{suffix}").write_bytes(content)
    try:
        recording = open_recording(archive_directory / f"damaged{suffix}")
    except InputError:
        return
    assert recording.read().shape == SAMPLES.shape
