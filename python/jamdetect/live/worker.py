"""A background executor that keeps slow output off the detection thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait


class Worker:
    """Runs jobs in order on one thread, and keeps the first exception for the caller to raise."""

    def __init__(self, name: str) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix=name)
        self.thread_id = self._executor.submit(threading.get_ident).result()
        self._pending: set[Future[object]] = set()
        self._error: BaseException | None = None

    @property
    def pending_count(self) -> int:
        """The number of jobs that are queued or running."""
        return len(self._pending)

    def submit_job(self, job: Callable[[], object]) -> None:
        future = self._executor.submit(job)
        self._pending.add(future)
        future.add_done_callback(self._record_result)

    def raise_if_failed(self) -> None:
        if self._error is not None:
            raise self._error

    def wait_for_jobs(self, timeout_seconds: float | None = None) -> bool:
        """Block until the jobs submitted so far are done, and return False on timeout."""
        return not wait([self._executor.submit(lambda: None)], timeout_seconds).not_done

    def close(self) -> None:
        self._executor.shutdown()
        self.raise_if_failed()

    def _record_result(self, future: Future[object]) -> None:
        self._pending.remove(future)
        if (error := future.exception()) is not None and self._error is None:
            self._error = error
