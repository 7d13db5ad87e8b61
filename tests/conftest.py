import os
import signal
import site
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

TESTS_DIRECTORY = Path(__file__).parent
HAS_GNURADIO = find_spec("pmt") is not None
# The marker of every test at or below each path. pyproject.toml describes the markers.
PATH_MARKERS = {
    "gnuradio": "gnuradio",
    "jamdetect/kernels": "core",
    "jamdetect/test_monitor.py": "core",
}

collect_ignore = [] if HAS_GNURADIO else ["gnuradio"]


def pytest_configure(config):
    # This precedes collection, since Matplotlib and GNU Radio write to HOME on import.
    isolate_home_directory(config)
    # A background job inherits an ignored SIGINT, and would pass that on to the tested commands.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def isolate_home_directory(config):
    """Replace HOME for this session and its subprocesses, which share the caches in it."""
    directory = tempfile.TemporaryDirectory(prefix="jamdetect-home-")
    config.add_cleanup(directory.cleanup)
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    patch.setenv("PYTHONUSERBASE", site.getuserbase())
    patch.setenv("HOME", directory.name)
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        patch.delenv(name, raising=False)


def pytest_itemcollected(item):
    for path, marker in PATH_MARKERS.items():
        if item.path.is_relative_to(TESTS_DIRECTORY / path):
            item.add_marker(marker)
    if item.get_closest_marker("gnuradio") and not HAS_GNURADIO:
        item.add_marker(pytest.mark.skip(reason="needs GNU Radio"))


@pytest.fixture(autouse=True)
def isolate_state_directory(monkeypatch):
    """Keep a command's default state files from reaching the next test."""
    with tempfile.TemporaryDirectory() as directory:
        monkeypatch.setenv("XDG_STATE_HOME", directory)
        yield


@pytest.fixture(scope="session")
def external_data_directory():
    """The directory of public recordings and reference data, which are not in the repository."""
    directory = os.environ.get("JAMDETECT_TEST_DATA")
    if not directory or not Path(directory).is_dir():
        pytest.skip("JAMDETECT_TEST_DATA is not set to a directory")
    return Path(directory)
