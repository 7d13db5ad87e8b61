"""The cost of busy sites and of jamming, against that of a clean site with three packet links."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks._table import Comparison
from jamdetect.monitor import Monitor
from jamdetect.settings import Settings
from jamdetect.simulate import Jammer, Scene, preset, render, site

BUSY_SITES = ("indoor", "mobile", "hopping", "cellular", "industrial", "ism", "voice", "broadcast")
SITE_RATE_HZ, SITE_TRAIN_SECONDS, SITE_SECONDS = 500e3, 5.0, 10.0
# Antennas, rate and duration of the loops that are jammed. Each loop is a whole number of frames.
JAMMED_LOOPS = ((1, 2.4e6, 0.96), (4, 1e6, 1.024), (4, 25e6, 0.4096))
# The jammer's ages at which the cost is measured, and the duration of each measurement.
JAMMER_AGES_SECONDS, TIMED_SECONDS = (0, 32), 4.0
# Bursts of 10 ms, with gaps that keep their events separate.
BURST_SECONDS, BURST_PERIOD_SECONDS = 0.01, 0.05
CHUNK_SECONDS = 0.016
MAX_RATIO = 2


class LoopedRun:
    """A monitor that is trained on the start of `samples`, and then fed `samples` in a loop."""

    def __init__(self, scene: Scene, train_seconds: float) -> None:
        self.samples = render(scene)[0]
        self._monitor = Monitor(scene.receiver, Settings(train_seconds=train_seconds))
        self._chunk_length = round(CHUNK_SECONDS * scene.rate_hz)
        self.feed_samples(train_seconds + 2 * CHUNK_SECONDS)

    def feed_samples(self, seconds: float) -> float:
        """Feed the next `seconds` of samples, and return the CPU time that it took."""
        start_time = time.process_time()
        for _ in range(round(seconds / CHUNK_SECONDS)):
            start = self._monitor.sample_count % self.samples.shape[1]
            self._monitor.feed(self.samples[:, start : start + self._chunk_length])
        return time.process_time() - start_time


def run_comparisons() -> Iterator[Comparison]:
    yield from _compare_busy_sites()
    for antenna_count, rate_hz, seconds in JAMMED_LOOPS:
        yield from _compare_jammers(site(antennas=antenna_count, rate_hz=rate_hz, seconds=seconds))


def _compare_busy_sites() -> Iterator[Comparison]:
    clean_runs: dict[int, LoopedRun] = {}
    for name in BUSY_SITES:
        scene = replace(preset(name, rate_hz=SITE_RATE_HZ), seconds=SITE_SECONDS)
        if (antenna_count := scene.receiver.antennas) not in clean_runs:
            clean = site(antennas=antenna_count, rate_hz=SITE_RATE_HZ, seconds=SITE_SECONDS)
            clean_runs[antenna_count] = LoopedRun(clean, SITE_TRAIN_SECONDS)
        run = LoopedRun(scene, SITE_TRAIN_SECONDS)
        yield _compare_runs(f"The scene `{name}`", scene, run, clean_runs[antenna_count])


def _compare_jammers(scene: Scene) -> Iterator[Comparison]:
    clean_run, run = LoopedRun(scene, scene.seconds), LoopedRun(scene, scene.seconds)
    run.samples, age_seconds = render(replace(scene, jammers=(Jammer("noise", 20),)))[0], 0.0
    for next_age_seconds in JAMMER_AGES_SECONDS:
        run.feed_samples(next_age_seconds - age_seconds)
        age_seconds = next_age_seconds + TIMED_SECONDS
        workload = f"Noise jammer, {next_age_seconds} to {age_seconds:g} s after its onset"
        yield _compare_runs(workload, scene, run, clean_run)
    onsets_seconds = np.arange(0, scene.seconds - BURST_PERIOD_SECONDS, BURST_PERIOD_SECONDS)
    bursts = tuple(Jammer("noise", 20, onset, BURST_SECONDS) for onset in onsets_seconds)
    run = LoopedRun(scene, scene.seconds)
    run.samples = render(replace(scene, jammers=bursts))[0]
    yield _compare_runs("20 jamming bursts per second", scene, run, clean_run)


def _compare_runs(workload: str, scene: Scene, run: LoopedRun, clean_run: LoopedRun) -> Comparison:
    """Time both runs in turns, so that a load spike on the machine does not bias one."""
    turn_seconds = 10 * CHUNK_SECONDS
    cpu_seconds = [
        (run.feed_samples(turn_seconds), clean_run.feed_samples(turn_seconds))
        for _ in range(round(TIMED_SECONDS / turn_seconds))
    ]
    load, clean_load = 100 * np.mean(cpu_seconds, axis=0) / turn_seconds
    workload += f", {scene.receiver.antennas} × {scene.rate_hz / 1e6:g} MS/s"
    return Comparison(workload, load, "Clean site", clean_load, "% CPU", MAX_RATIO)
