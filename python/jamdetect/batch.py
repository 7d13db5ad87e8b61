"""Many recordings at once: on every core, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from jamdetect.api import Result, detect
from jamdetect.errors import InputError, JamdetectError, SourceError

CONNECT_TIMEOUT_SECONDS = 10
# Long enough for a cluster that starts its workers on demand.
WORKER_TIMEOUT_SECONDS = 300


@dataclass(frozen=True)
class Failure:
    """A recording that could not be processed. `message` names it and the cause."""

    name: str
    message: str


Outcome = Result | Failure
Task = Callable[[Path], Outcome]


def detect_many(
    paths: Sequence[Path], *, jobs: int | None = None, scheduler: str | None = None, **options: Any
) -> Iterator[Outcome]:
    """Yield the `Result` of `detect(path, **options)`, or a `Failure`, for each path in order.

    The work runs in `jobs` processes, by default one for each core, or on the Dask cluster whose
    `scheduler` has that address. Its workers must see the files at the same absolute paths.
    """
    task = partial(_try_detect, options)
    if scheduler is not None:
        return _run_on_cluster(task, paths, scheduler)
    jobs = min(jobs or _count_cores(), len(paths))
    return _run_in_processes(task, paths, jobs) if jobs > 1 else map(task, paths)


def _try_detect(options: dict[str, Any], path: Path) -> Outcome:
    try:
        return detect(path, **options)
    except JamdetectError as error:
        return Failure(str(path), str(error))
    except Exception as error:  # A bug in a detector must not stop the other files.
        return Failure(str(path), f"{path}: {type(error).__name__}: {error}")


def _count_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _run_in_processes(task: Task, paths: Sequence[Path], jobs: int) -> Iterator[Outcome]:
    pending_paths = deque(paths)
    while pending_paths:
        for outcome in _run_until_crash(task, list(pending_paths), jobs):
            pending_paths.popleft()
            yield outcome
        if pending_paths:
            # A crash breaks the whole pool. Rerun the next file alone to see if it is the cause.
            path = pending_paths.popleft()
            crash_failure = Failure(str(path), f"{path}: the process that read it was killed")
            yield from list(_run_until_crash(task, [path], 1)) or [crash_failure]


def _run_until_crash(task: Task, paths: Sequence[Path], jobs: int) -> Iterator[Outcome]:
    pool = ProcessPoolExecutor(jobs, initializer=_initialize_worker)
    try:
        yield from pool.map(task, paths)
    except BrokenProcessPool:
        return
    finally:
        pool.shutdown(cancel_futures=True)


def _initialize_worker() -> None:
    """Make a worker end at once, with no traceback, on Ctrl-C or when its parent is terminated."""

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_on_cluster(task: Task, paths: Sequence[Path], address: str) -> Iterator[Outcome]:
    try:
        import distributed
    except ImportError as error:
        raise InputError("a cluster needs Dask: install gnuradio-jamdetect[cluster]") from error
    if not address.strip():
        raise InputError("the scheduler address is empty: expected one like tcp://HOST:8786")
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SourceError(f"no Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            yield from _gather_outcomes(client, task, paths)
        except distributed.TimeoutError as error:
            raise SourceError(f"no worker of the cluster at {address} answers") from error
        except (CancelledError, OSError) as error:
            raise SourceError(f"lost the cluster at {address}: {error}") from error


def _gather_outcomes(client: Any, task: Task, paths: Sequence[Path]) -> Iterator[Outcome]:
    from distributed import KilledWorker

    absolute_paths = [path.absolute() for path in paths]
    futures = deque(client.map(task, absolute_paths, key="jamdetect", pure=False))
    client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    for path in paths:
        try:
            yield replace(futures.popleft().result(), name=str(path))
        except KilledWorker:
            yield Failure(str(path), f"{path}: every worker that read it died")
