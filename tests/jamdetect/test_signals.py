import signal
import subprocess
import sys

import pytest

from jamdetect.signals import catch_termination_signals

WRITER_SCRIPT = """
import pathlib, signal, sys
from jamdetect.files import atomic_write
from jamdetect.signals import clean_up_on_termination

signal.signal(int(sys.argv[2]), signal.SIG_DFL)
with clean_up_on_termination(), atomic_write(pathlib.Path(sys.argv[1])) as path:
    path.write_text("half")
    signal.raise_signal(int(sys.argv[2]))
"""


@pytest.fixture
def set_hangup_handler():
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield lambda handler: signal.signal(signal.SIGHUP, handler)
    signal.signal(signal.SIGHUP, previous_handler)


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_fatal_signal_leaves_no_temporary_file(tmp_path, signal_number):
    arguments = [sys.executable, "-c", WRITER_SCRIPT, tmp_path / "out", str(int(signal_number))]
    assert subprocess.run(arguments).returncode == -signal_number
    assert not list(tmp_path.iterdir())


@pytest.mark.usefixtures("set_hangup_handler")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_caught_signal_requests_a_stop(signal_number):
    with catch_termination_signals() as is_stopped:
        assert not is_stopped()
        signal.raise_signal(signal_number)
        assert is_stopped()


def test_hangup_stays_ignored_under_nohup(set_hangup_handler):
    set_hangup_handler(signal.SIG_IGN)
    with catch_termination_signals() as is_stopped:
        signal.raise_signal(signal.SIGHUP)
        assert not is_stopped()
