"""Count how often each receiver fault is reported as a fault, and detection continues.

./run bench faults [--seeds N] [--antennas 1 2 4 8]
"""

import argparse
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from benchmarks._table import print_header, print_row
from jamdetect.events import End, Event, Health
from jamdetect.monitor import Monitor
from jamdetect.pipeline.offline import learn_profile
from jamdetect.profile import Profile
from jamdetect.settings import Settings
from jamdetect.simulate import Jammer, Renderer, Scene, faults, site

# In samples at 1 MS/s. A run starts after the second on which its profile was trained.
TRAINING_SAMPLE_COUNT, RUN_SAMPLE_COUNT, FAULT_SAMPLE_INDEX = 1_000_000, 700_000, 150_300
CONCURRENT_JAMMER = Jammer("noise", 5.0, start_seconds=1.07, seconds=0.33)
SUBSEQUENT_JAMMER = Jammer("noise", 0.0, start_seconds=1.55, seconds=0.08)
NOISE_AMPLITUDE = 1e-3


@dataclass(frozen=True)
class FaultCase:
    """A fault, the stream tag that announces it, if any, and whether it needs several antennas."""

    fault: faults.Fault
    tag: Literal["gap", "retune"] | None = None
    needs_array: bool = False


CASES = {
    "Gap, tagged": FaultCase(faults.drop_samples, "gap"),
    "Gap, not tagged": FaultCase(faults.drop_samples),
    "Retune with new phases": FaultCase(faults.randomize_phases, "retune"),
    "New phases, not tagged": FaultCase(faults.randomize_phases, needs_array=True),
    "Gain +6 dB": FaultCase(faults.increase_gain, needs_array=True),
    "Gain −6 dB": FaultCase(faults.decrease_gain, needs_array=True),
    "One channel +6 dB": FaultCase(faults.increase_channel_gain, needs_array=True),
    "One channel −6 dB": FaultCase(faults.decrease_channel_gain, needs_array=True),
    "DC step of 20 dB": FaultCase(faults.add_dc_offset),
    "Slip of 37 samples": FaultCase(faults.misalign_channel, needs_array=True),
    "Dead channel for 20 ms": FaultCase(faults.zero_channel, needs_array=True),
    "Zeros for 20 ms": FaultCase(faults.zero_samples),
    "NaN for 20 ms": FaultCase(faults.insert_nans),
    "One infinite sample": FaultCase(faults.insert_infinity),
    "Traffic clips for 200 ms": FaultCase(faults.clip_samples),
}
COLUMNS = ("Runs", "Reported", "Not jamming", "Later jammer found", "Running jammer kept")


def run_monitor(
    scene: Scene, profile: Profile, samples: np.ndarray, case: FaultCase
) -> list[Event]:
    monitor = Monitor(scene.receiver, profile=profile)
    events = monitor.feed(samples[:, :FAULT_SAMPLE_INDEX])
    if case.tag:
        events += monitor.report_gap() if case.tag == "gap" else monitor.retune(scene.receiver)
    return (
        events
        + monitor.feed(case.fault(samples[:, FAULT_SAMPLE_INDEX:], NOISE_AMPLITUDE))
        + monitor.finish()
    )


def render_run(scene: Scene, jammer: Jammer) -> np.ndarray:
    renderer = Renderer(replace(scene, jammers=(jammer,)))
    renderer.position = TRAINING_SAMPLE_COUNT
    return renderer.read(RUN_SAMPLE_COUNT)


def evaluate_runs(subsequent_events: list[Event], concurrent_events: list[Event]) -> Counter[str]:
    """Return 1 for each of `COLUMNS` that holds for the two jammers' runs, and 0 otherwise."""
    onset_index = (
        round(SUBSEQUENT_JAMMER.start_seconds * 1e6)
        - TRAINING_SAMPLE_COUNT
        - faults.TRANSIENT_SAMPLES
    )
    ends = [event for event in subsequent_events if isinstance(event, End) and event.fault is None]
    jammed_sample_count = sum(
        event.sample - event.start_sample
        for event in concurrent_events
        if isinstance(event, End) and event.jamming
    )
    criteria = (
        True,
        any(isinstance(event, Health) for event in subsequent_events),
        not any(end.jamming and end.sample < onset_index for end in ends),
        any(end.jamming and end.start_sample >= onset_index - 2000 for end in ends),
        jammed_sample_count >= 0.9 * CONCURRENT_JAMMER.seconds * 1e6 - faults.TRANSIENT_SAMPLES,
    )
    return Counter(dict(zip(COLUMNS, map(int, criteria), strict=True)))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./run bench faults", description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--antennas", type=int, nargs="+", default=[1, 2, 4, 8])
    options = parser.parse_args(arguments)
    counts: dict[str, Counter[str]] = {name: Counter() for name in CASES}
    for antenna_count in options.antennas:
        for seed in range(1, options.seeds + 1):
            scene = site(seed, antennas=antenna_count, seconds=TRAINING_SAMPLE_COUNT / 1e6)
            profile, _ = learn_profile(scene.receiver, [scene.chunks()], Settings())
            renderings = [
                render_run(scene, jammer) for jammer in (SUBSEQUENT_JAMMER, CONCURRENT_JAMMER)
            ]
            for name, case in CASES.items():
                if antenna_count > 1 or not case.needs_array:
                    counts[name] += evaluate_runs(
                        *(run_monitor(scene, profile, samples, case) for samples in renderings)
                    )
    print_header("Fault", *COLUMNS)
    for name, count in counts.items():
        print_row([name, *(count[column] for column in COLUMNS)])
    return 0
