"""Each feature of the library in isolation, on samples in memory or a cached file."""

import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from benchmarks._table import print_header, print_row
from benchmarks._timing import consume_chunks, measure_cpu_seconds
from jamdetect.detectors import DETECTORS
from jamdetect.monitor import Monitor
from jamdetect.nulling import Canceller
from jamdetect.recordings import SigmfWriter, open_recording
from jamdetect.settings import Settings
from jamdetect.simulate import Jammer, Scene, render, site

RECEIVERS = ((1, 2.4e6), (4, 1e6), (4, 25e6))
# Duration of the looped samples: a whole number of frames at each rate except 2.4 MS/s, so that
# the loop wraps at a frame boundary. A loop of up to 2^18 samples would be a `repeated_buffer`.
LOOP_SECONDS = 0.278528
LOOP_COUNT = 4
CHUNK_SAMPLES = 1 << 17


def _feed_loops(monitor: Monitor, samples: np.ndarray) -> None:
    """Feed `samples` in chunks, `LOOP_COUNT` times."""
    for _ in range(LOOP_COUNT):
        for start in range(0, samples.shape[1], CHUNK_SAMPLES):
            monitor.feed(samples[:, start : start + CHUNK_SAMPLES])
            if isinstance(monitor, Canceller):
                monitor.take()


def _measure_peak_memory_mb(workload: Callable[[], object]) -> float:
    tracemalloc.start()
    workload()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes / 1e6


def _report_detector_costs(scene: Scene) -> None:
    """Print each detector's training cost, and its CPU load on clean and on jammed samples."""
    antenna_count, (clean, _) = scene.receiver.antennas, render(scene)
    jammed, _ = render(replace(scene, jammers=(Jammer("noise", 20),)))
    configurations = {name: (Monitor, name) for name in DETECTORS} | {
        "canceller": (Canceller, "map")
    }
    for name, (monitor_class, detector) in configurations.items():
        if antenna_count == 1 and name in ("direction", "canceller"):
            continue

        def train_monitor(
            monitor_class: type[Monitor] = monitor_class, detector: str = detector
        ) -> Monitor:
            monitor = monitor_class(scene.receiver, Settings(detector, train_seconds=1.0))
            _feed_loops(monitor, clean)
            return monitor

        cells = [
            f"{measure_cpu_seconds(train_monitor, 2):.2f} s",
            f"{_measure_peak_memory_mb(train_monitor):.0f} MB",
        ]
        monitor = train_monitor()
        for samples in clean, jammed:
            feed_loops = partial(_feed_loops, monitor, samples)
            cpu_time_seconds = measure_cpu_seconds(feed_loops, 3)
            cells.append(f"{cpu_time_seconds / (LOOP_COUNT * LOOP_SECONDS):.1%}")
        print_row([f"{antenna_count} × {scene.rate_hz / 1e6:g} MS/s", name, *cells])


def _report_reader_throughput(directory: Path) -> None:
    scene = site(antennas=1, seconds=1)
    samples = np.tile(render(scene)[0], 20)
    for sample_format in ("cf32", "ci16", "ci16_be", "cu8"):
        with SigmfWriter(directory / sample_format, scene.receiver, format=sample_format) as writer:
            writer.write(samples)
    stereo = samples.view(np.float32).reshape(-1, 2)
    for subtype in ("PCM_16", "PCM_24", "FLOAT"):
        soundfile.write(directory / f"{subtype}.wav", stereo, 1_000_000, subtype)
    np.save(directory / "rows.npy", samples.reshape(4, -1))
    print_header("File", "Million samples read per CPU second")
    for path in sorted(path for path in directory.iterdir() if path.suffix != ".sigmf-data"):
        recording = open_recording(path, rate_hz=1e6)
        cpu_time_seconds = measure_cpu_seconds(partial(consume_chunks, recording.chunks))
        print_row([path.name, f"{samples.size / cpu_time_seconds / 1e6:.0f}"])


def report_costs(directory: Path) -> None:
    load_columns = "CPU load, clean", "Jammed"
    print_header("Receiver", "Detector", "Training on 1 s", "Peak memory", *load_columns)
    for antenna_count, rate_hz in RECEIVERS:
        _report_detector_costs(site(antennas=antenna_count, rate_hz=rate_hz, seconds=LOOP_SECONDS))
    _report_reader_throughput(directory)
