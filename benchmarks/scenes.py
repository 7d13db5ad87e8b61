"""Time the simulator and the report, each against its peer in the same run.

./run bench scenes
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks._timing import consume_chunks, measure_cpu_seconds
from jamdetect.events import End, Summary
from jamdetect.recordings import open_recording
from jamdetect.report import StreamCollector, write_report
from jamdetect.simulate import Scene, as_recording, inject, preset, site, write_scene

SCENE_SECONDS = 10.0
REPEAT_COUNT = 2
SUMMARY = Summary("jammed", "the first second", "map", 0, 10**6, 0, 0, 0, None)


def generate_numpy_noise(scene: Scene) -> None:
    rng, chunk = np.random.default_rng(1), np.empty(1 << 16, np.float32)
    for _ in range(2 * scene.receiver.antennas * scene.samples // chunk.size):
        rng.standard_normal(dtype=np.float32, out=chunk)


def report_simulator_time() -> None:
    print("scene      CPU minutes per hour  against NumPy's noise alone")
    for name in ("single", "quad", "restless", "mixed", "octal", "lora", "drive-by"):
        scene = replace(preset(name), seconds=SCENE_SECONDS)
        measured_seconds = measure_cpu_seconds(partial(consume_chunks, scene.chunks), REPEAT_COUNT)
        peer_seconds = measure_cpu_seconds(partial(generate_numpy_noise, scene), REPEAT_COUNT)
        minutes_per_hour = 60 * measured_seconds / SCENE_SECONDS
        print(f"{name:<10} {minutes_per_hour:19.1f} {measured_seconds / peer_seconds:29.2f}")


def report_injection_time(directory: Path) -> None:
    scene = site(seconds=SCENE_SECONDS)
    clean = open_recording(write_scene(directory / "clean", scene))
    jammer = replace(preset("creeping").jammers[0], start_seconds=0, levels_db=())
    measured_seconds = measure_cpu_seconds(
        lambda: consume_chunks(inject(clean, [jammer]).chunks), REPEAT_COUNT
    )
    peer_seconds = measure_cpu_seconds(partial(generate_numpy_noise, scene), REPEAT_COUNT)
    print(
        f"\ninject, noise throughout: {measured_seconds:.2f} s, "
        f"{measured_seconds / peer_seconds:.2f} of NumPy's noise alone"
    )


def report_html_rendering_time(directory: Path) -> None:
    """The recordings are simulated as they are read, which is slower than reading a file."""
    print("\nreport of   events   CPU seconds   MB")
    for seconds, event_count in ((2, 6), (320, 6), (320, 150), (320, 1000)):
        recording = as_recording(site(seconds=seconds))
        sample_count = recording.samples or 0
        starts = np.linspace(10**6, sample_count, event_count, endpoint=False).astype(int).tolist()
        events = [
            End(event_id, start, start + 20_000, kind="noise", jamming=True, jnr_db=0.0)
            for event_id, start in enumerate(starts)
        ]
        page_path = directory / "page.html"
        write_page = partial(
            write_report, page_path, recording, [*events, replace(SUMMARY, samples=sample_count)]
        )
        measured_seconds = measure_cpu_seconds(write_page, REPEAT_COUNT)
        print(
            f"{sample_count * 32 / 1e9:6.2f} GB {event_count:8} {measured_seconds:13.1f} "
            f"{page_path.stat().st_size / 1e6:5.1f}"
        )


def report_stream_collector_time() -> None:
    chunk = next(site().chunks())
    collector, sample_count = StreamCollector("stream", site().receiver), 500_000_000

    def feed_collector() -> None:
        for _ in range(sample_count // chunk.shape[1]):
            collector.add_samples(chunk)

    measured_seconds = measure_cpu_seconds(feed_collector, REPEAT_COUNT)
    cost_ms = 1e9 * measured_seconds / sample_count
    print(f"\nstream collector: {cost_ms:.1f} CPU ms per million samples")


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser(description=__doc__).parse_args(arguments)
    with tempfile.TemporaryDirectory() as directory:
        report_simulator_time()
        report_injection_time(Path(directory))
        report_html_rendering_time(Path(directory))
        report_stream_collector_time()
    return 0
