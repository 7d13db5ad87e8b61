import socket
from pathlib import Path

import pytest

from jamdetect import batch, detect
from jamdetect.batch import Failure, detect_many
from jamdetect.errors import SourceError
from support.recording_files import RATE_HZ, make_jammed_samples, make_noise, write_sigmf

# A detector that kills the process it runs in, as the kernel does when memory runs out.
CRASHING_DETECTOR_SOURCE = """
import os, pathlib, signal
from jamdetect.detectors.energy import EnergyDetector

class CrashingDetector(EnergyDetector):
    def __init__(self, receiver, pid_path=None):
        if receiver.frequency_hz == 666e6 and not (pid_path and os.path.exists(pid_path)):
            if pid_path:
                pathlib.Path(pid_path).write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        super().__init__(receiver)
"""


@pytest.fixture
def paths(tmp_path, monkeypatch):
    (tmp_path / "crashing.py").write_text(CRASHING_DETECTOR_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    write_sigmf(tmp_path / "jammed", make_jammed_samples())
    write_sigmf(tmp_path / "fatal", make_jammed_samples(), captures=[{"core:frequency": 666e6}])
    write_sigmf(tmp_path / "clean", make_noise(1, 2 * RATE_HZ))
    return [Path(f"{name}.sigmf-meta") for name in ("jammed", "fatal", "missing", "clean")]


def get_verdicts(outcomes):
    return ["failed" if isinstance(outcome, Failure) else outcome.verdict for outcome in outcomes]


def test_parallel_results_equal_serial_results(paths):
    outcomes = list(detect_many(paths, jobs=2, train_seconds=1))
    assert get_verdicts(outcomes) == ["jammed", "jammed", "failed", "clean"]
    assert outcomes[0] == detect(paths[0], train_seconds=1)


def test_process_crash_affects_only_its_file(paths):
    outcomes = list(
        detect_many(paths, jobs=2, train_seconds=1, detector="crashing:CrashingDetector")
    )
    assert get_verdicts(outcomes) == ["jammed", "failed", "failed", "clean"]
    assert "killed" in outcomes[1].message


def test_cluster_finishes_after_worker_is_killed(paths, tmp_path):
    distributed = pytest.importorskip("distributed")
    pid_path = tmp_path / "killed"
    options = {
        "detector": "crashing:CrashingDetector",
        "detector_options": {"pid_path": str(pid_path)},
    }
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=tmp_path,
    ) as cluster:
        worker_pids = {nanny.pid for nanny in cluster.workers.values()}
        address = cluster.scheduler_address
        outcomes = list(detect_many(paths, scheduler=address, train_seconds=1, **options))
    assert int(pid_path.read_text()) in worker_pids
    assert get_verdicts(outcomes) == ["jammed", "jammed", "failed", "clean"]
    assert outcomes[1] == detect(paths[1], train_seconds=1, **options)


def test_unreachable_scheduler_raises_source_error(paths, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(batch, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(SourceError, match="no Dask scheduler answers"):
            list(detect_many(paths, scheduler=f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"))
