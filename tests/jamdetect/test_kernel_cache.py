import os
import sys
import tempfile
from pathlib import Path

import pytest

from jamdetect.kernel_cache import CACHE_VARIABLE, compute_source_checksum, ensure_kernel_cache


@pytest.fixture
def unwritable_directory(tmp_path, monkeypatch):
    """A path below a file, which not even root can create. It is the home directory too."""
    (tmp_path / "file").touch()
    directory = tmp_path / "file/directory"
    monkeypatch.setattr(os, "environ", {"HOME": str(directory)})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delitem(sys.modules, "numba.core.config", raising=False)
    return directory


def select_cache(package_directory):
    os.environ.pop(CACHE_VARIABLE, None)
    ensure_kernel_cache(package_directory)
    return Path(os.environ[CACHE_VARIABLE])


@pytest.mark.usefixtures("unwritable_directory")
def test_writable_package_keeps_the_default_cache(tmp_path):
    ensure_kernel_cache(tmp_path)
    assert CACHE_VARIABLE not in os.environ


def test_read_only_install_reuses_one_private_directory(unwritable_directory):
    cache = select_cache(unwritable_directory)
    assert cache.stat().st_mode & 0o777 == 0o700
    assert select_cache(unwritable_directory) == cache


def test_directory_that_others_can_write_is_not_used(unwritable_directory):
    (cache := select_cache(unwritable_directory)).chmod(0o777)
    assert select_cache(unwritable_directory) != cache


def test_change_of_a_helper_file_changes_the_name_of_a_kernel_cache(tmp_path):
    from jamdetect.health.quantization import estimate_step
    from jamdetect.kernels import simd

    checksum = compute_source_checksum(Path(simd.__file__).parent)
    assert list(Path(estimate_step.stats.cache_path).glob(f"*estimate_step_{checksum}-*.nbi"))
    directories = [tmp_path / "old", tmp_path / "new"]
    for directory in directories:
        directory.mkdir()
        (directory / "simd.py").write_text(directory.name)
    assert len(set(map(compute_source_checksum, directories))) == 2
