"""`detect` against the minimum cost of any Python program on the same workload."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks._table import Comparison
from benchmarks.speed.process import JAMDETECT_COMMAND, measure_process_cost
from jamdetect.recordings import SigmfWriter
from jamdetect.simulate import render, site, write_scene

RATE_HZ, ANTENNA_COUNT = 25e6, 4
MAX_MEMORY_MB = 400
BATCH_FILE_COUNT = 32
# The peer reads into one buffer that stays in the cache, and sums with BLAS.
POWER_SUM_SCRIPT = """
import sys, numpy as np
buffer, total = np.empty(1 << 17, sys.argv[2]), 0.0
with open(sys.argv[1], "rb", 0) as file:
    while size := file.readinto(buffer):
        values = buffer[: size // buffer.itemsize].astype(np.float32, copy=False)
        total += float(values @ values)
"""


def run_comparisons(directory: Path, file_size_gb: float) -> Iterator[Comparison]:
    yield from _compare_startup(directory)
    yield from _compare_large_file(directory, file_size_gb)
    yield _compare_job_counts(directory / "many")


def _compare_startup(directory: Path) -> Iterator[Comparison]:
    small_path = write_scene(directory / "small", site(antennas=1, rate_hz=250e3, seconds=2))
    for workload, arguments, module, max_ratio in (
        ("`jamdetect --help`", ["--help"], "numpy", 2),
        ("`detect`, 2 s of 250 kS/s", ["detect", small_path, "--train", 1], "numba", 3),
    ):
        detect_cost = measure_process_cost(*JAMDETECT_COMMAND, *arguments, repeat_count=5)
        peer_cost = measure_process_cost(sys.executable, "-c", f"import {module}", repeat_count=5)
        yield Comparison(
            workload,
            detect_cost.cpu_seconds,
            f"`import {module}`",
            peer_cost.cpu_seconds,
            "s",
            max_ratio,
        )


def _compare_large_file(directory: Path, file_size_gb: float) -> Iterator[Comparison]:
    scene = site(antennas=ANTENNA_COUNT, rate_hz=RATE_HZ, seconds=0.5)
    traffic = render(scene)[0]
    for sample_format, dtype in (("cf32", "<f4"), ("ci16", "<i2")):
        sample_count = int(file_size_gb * 1e9) // (2 * ANTENNA_COUNT * np.dtype(dtype).itemsize)
        with SigmfWriter(directory / "large", scene.receiver, True, sample_format) as writer:
            while writer.sample_count < sample_count:
                writer.write(traffic[:, : sample_count - writer.sample_count])
        train_seconds = min(1.0, sample_count / RATE_HZ / 2)
        detect_cost = measure_process_cost(
            *JAMDETECT_COMMAND, "detect", writer.meta_path, "--train", train_seconds
        )
        peer_cost = measure_process_cost(
            sys.executable, "-c", POWER_SUM_SCRIPT, writer.data_path, dtype
        )
        writer.data_path.unlink()
        workload = f"`detect`, {file_size_gb:g} GB of {sample_format}"
        yield Comparison(
            workload,
            detect_cost.cpu_seconds,
            "NumPy summing its power",
            peer_cost.cpu_seconds,
            "s",
            3,
        )
        yield Comparison("Peak memory", detect_cost.peak_mb, "Limit", MAX_MEMORY_MB, "MB", 1)


def _compare_job_counts(directory: Path) -> Comparison:
    directory.mkdir()
    write_scene(directory / "0", site(antennas=ANTENNA_COUNT, seconds=10))
    for copy_index in range(1, BATCH_FILE_COUNT):
        for suffix in (".sigmf-meta", ".sigmf-data"):
            os.link(directory / f"0{suffix}", directory / f"{copy_index}{suffix}")
    serial_seconds, parallel_seconds = (
        measure_process_cost(
            *JAMDETECT_COMMAND,
            "detect",
            directory,
            "--train",
            1,
            "--jobs",
            job_count,
            repeat_count=2,
        ).wall_seconds
        for job_count in (1, 2)
    )
    return Comparison(
        f"`detect`, {BATCH_FILE_COUNT} files, two cores",
        parallel_seconds,
        "One core",
        serial_seconds,
        "s",
        1 / 1.8,
    )
