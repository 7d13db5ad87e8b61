import os

import pytest

from jamdetect.errors import InputError
from jamdetect.files import atomic_write


@pytest.fixture
def existing_path(tmp_path):
    (path := tmp_path / "old").write_text("old")
    path.chmod(0o640)
    return path


def test_replaced_file_keeps_mode_and_symbolic_links(existing_path):
    (link := existing_path.with_name("link")).symlink_to(existing_path)
    with atomic_write(link) as temporary_path:
        temporary_path.write_text("new")
    assert (existing_path.read_text(), existing_path.stat().st_mode & 0o777, link.is_symlink()) == (
        "new",
        0o640,
        True,
    )


def test_hard_link_source_keeps_its_mode(existing_path):
    (source := existing_path.with_name("source")).touch(0o600)
    with atomic_write(existing_path) as temporary_path:
        temporary_path.hardlink_to(source)
    assert source.stat().st_mode & 0o777 == 0o600


def test_interruption_leaves_only_old_file(existing_path):
    def write_and_interrupt():
        with atomic_write(existing_path) as temporary_path:
            temporary_path.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_interrupt()
    assert [file.read_text() for file in existing_path.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("old", "exists"), (".", "is a directory"), ("none/new", "no directory")],
)
def test_unwritable_path_is_rejected_before_block_runs(existing_path, name, expected_message):
    with (
        pytest.raises(InputError, match=expected_message),
        atomic_write(existing_path.parent / name, overwrite=False),
    ):
        pytest.fail("the block was entered")


def test_pipe_is_not_replaced(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with pytest.raises(InputError, match="a device or a pipe"), atomic_write(path):
        pytest.fail("the block was entered")
