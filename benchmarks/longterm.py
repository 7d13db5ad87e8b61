"""A changing site over a simulated week at 1 kS/s, and over an hour at 1 MS/s.

The site has walking people, daily drift, rain, devices that come and go, and a few jams. At 1 kS/s
a frame lasts 256 ms, so the training, the traffic and the jams last 250 times as long.
"""

import argparse
import itertools
import resource
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks._streaming import EventLog
from benchmarks._table import print_header, print_row
from jamdetect.monitor import Monitor
from jamdetect.settings import Settings
from jamdetect.simulate import Scene, ladder, preset
from jamdetect.simulate.field_traffic import get_time_scale

# Name: (sample rate in Hz, duration in seconds).
RUNS = {"week": (1e3, 7 * 86_400), "hour": (1e6, 3600)}
JAMMER_KINDS = ("noise", "chirp", "pulsed", "multitone", "hopping", "modulated", "free-running")
JNR_DB = 15.0
# These durations are multiplied by the site's time scale.
TRAIN_SECONDS, JAM_SECONDS, MARGIN_SECONDS = 5.0, 2.0, 0.15


def make_scene(run_name: str, antenna_count: int, seed: int, options: argparse.Namespace) -> Scene:
    rate_hz, full_seconds = RUNS[run_name]
    time_scale = get_time_scale(rate_hz)
    train_seconds, jam_seconds = TRAIN_SECONDS * time_scale, JAM_SECONDS * time_scale
    slot_seconds = max(options.fraction * full_seconds / options.jams, 2 * jam_seconds)
    jammers = ladder(
        np.resize(np.random.default_rng(seed).permutation(JAMMER_KINDS), options.jams).tolist(),
        [JNR_DB],
        rate_hz,
        start_seconds=train_seconds + slot_seconds / 4,
        seconds=jam_seconds,
        pause_seconds=slot_seconds - jam_seconds,
        seed=seed,
    )
    seconds = train_seconds + options.jams * slot_seconds
    scene = preset("changing", seed, antennas=antenna_count, rate_hz=rate_hz, seconds=seconds)
    return replace(scene, jammers=jammers)


def get_resident_memory_mb() -> int:
    resident_page_count = int(Path("/proc/self/statm").read_text().split()[1])
    return resident_page_count * resource.getpagesize() >> 20


def measure_run(scene: Scene, detector: str) -> list[object]:
    """Stream `scene` through a monitor, and return the cells of its table row."""
    time_scale, log = get_time_scale(scene.rate_hz), EventLog()
    monitor = Monitor(scene.receiver, Settings(detector, train_seconds=TRAIN_SECONDS * time_scale))
    train_samples = TRAIN_SECONDS * time_scale * scene.rate_hz
    early_sample = train_samples + (scene.samples - train_samples) / 10
    early_memory_mb, sample_count, detector_seconds = 0, 0, 0.0
    run_start_seconds = time.process_time()
    for chunk in scene.chunks():
        feed_start_seconds = time.process_time()
        log.add_events(monitor.feed(chunk))
        detector_seconds += time.process_time() - feed_start_seconds
        sample_count += chunk.shape[1]
        if not early_memory_mb and sample_count >= early_sample:
            early_memory_mb = get_resident_memory_mb()
    rendering_seconds = time.process_time() - run_start_seconds - detector_seconds
    final_memory_mb = get_resident_memory_mb()
    log.add_events(monitor.finish())
    # Without its emitters, the scene's ground truth holds only the jams.
    episodes, end_delays, matched_count = replace(scene, emitters=()).episodes(), [], 0
    for episode in episodes:
        if ends := log.find_jamming_ends(episode, MARGIN_SECONDS * time_scale * scene.rate_hz):
            delay_samples = max(end["sample"] for end in ends) - episode.stop_sample
            end_delays.append(f"{delay_samples / scene.rate_hz:+.3f}")
            matched_count += len(ends)
    return [
        f"{len(end_delays)} of {len(episodes)}",
        ", ".join(end_delays),
        len(log.jamming_ends) - matched_count,
        log.other_event_count,
        ", ".join(f"{count} {name}" for name, count in log.health_counts.items()) or 0,
        f"{early_memory_mb}, {final_memory_mb}",
        f"{detector_seconds:.0f}, {rendering_seconds:.0f}",
    ]


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("./run bench longterm", description=__doc__)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--antennas", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--detector", default="map")
    parser.add_argument("--jams", type=int, default=6, help="number of jams in each run")
    parser.add_argument("--fraction", type=float, default=1.0, help="of each run's duration")
    options = parser.parse_args(arguments)
    if options.jams < 1:
        parser.error(f"--jams must be at least 1, got {options.jams}")
    print_header(
        "Run",
        "Antennas",
        "Seed",
        "Jams found",
        "End delays (s)",
        "False jamming events",
        "Other events",
        "Health",
        "Memory at 10% and 100% (MB)",
        "CPU of detector and simulator (s)",
    )
    for run in itertools.product(options.runs, options.antennas, options.seeds):
        print_row([*run, *measure_run(make_scene(*run, options), options.detector)])
    return 0
