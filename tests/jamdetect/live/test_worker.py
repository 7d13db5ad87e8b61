import threading
from functools import partial

import pytest

from jamdetect.live.worker import Worker


def test_jobs_queue_behind_a_blocked_job_and_run_in_order():
    worker, unblocked, results = Worker("test"), threading.Event(), []
    worker.submit_job(unblocked.wait)
    for index in range(3):
        worker.submit_job(partial(results.append, index))
    pending_count = worker.pending_count
    unblocked.set()
    worker.wait_for_jobs()
    assert (pending_count, worker.pending_count, results) == (4, 0, [0, 1, 2])
    worker.close()


def test_close_raises_the_first_exception_after_running_every_job():
    worker, results = Worker("test"), []
    for job in partial(int, "x"), [].pop, partial(results.append, "last"):
        worker.submit_job(job)
    with pytest.raises(ValueError, match="invalid literal"):
        worker.close()
    assert results == ["last"]
