"""CPU time measurement in the current process."""

import time
import timeit
from collections.abc import Callable, Iterable


def measure_cpu_seconds(workload: Callable[[], object], repeat_count: int = 5) -> float:
    """Return the minimum CPU time over `repeat_count` calls, which excludes loading and JIT."""
    return min(timeit.repeat(workload, timer=time.process_time, repeat=repeat_count, number=1))


def consume_chunks(iter_chunks: Callable[[], Iterable[object]]) -> None:
    """Call `iter_chunks` and discard all that it yields."""
    for _ in iter_chunks():
        pass
