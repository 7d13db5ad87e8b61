"""CPU time, wall time and peak memory of a child process."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np

JAMDETECT_COMMAND = (sys.executable, "-m", "jamdetect")
# A small process forks the command, since a child's peak memory starts from its parent's.
LAUNCHER_SCRIPT = """
import resource, subprocess, sys
child = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
if child.returncode:
    sys.exit(child.stderr)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class ProcessCost(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_mb: float


def measure_process_cost(*command: object, repeat_count: int = 3) -> ProcessCost:
    """Return the minimum of each cost of `command` over `repeat_count` runs."""
    costs = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        output = subprocess.check_output(
            [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, *map(str, command)],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        cpu_seconds, peak_kb = map(float, output.split())
        costs.append((cpu_seconds, time.perf_counter() - start_time, peak_kb / 1024))
    return ProcessCost(*np.min(costs, axis=0))
