"""Each command on a small input and on one ten times as long: 4 antennas at 1 MS/s."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks._table import print_header, print_row
from benchmarks.speed.process import JAMDETECT_COMMAND, measure_process_cost
from jamdetect.simulate import Jammer, site, write_scene

DURATIONS_SECONDS = (4, 40)
# Burst duration and period: 20 bursts per second, with gaps that keep their events separate.
EVENT_SECONDS, EVENT_PERIOD_SECONDS = 0.01, 0.05
SENSOR_COUNT, ROUNDS_PER_SECOND = 100, 50

COMMANDS = {
    "`detect`, clean": "detect {clean} --train 1",
    "`detect`, jammed to the end": "detect {jammed} --train 1",
    "`detect`, 20 events per second": "detect {bursts} --train 1",
    "`detect --report`": "detect {jammed} --train 1 --report {out}.html --force",
    "`detect --annotate`": "detect {jammed} --train 1 --annotate {out}-marked --force",
    "`monitor file:`": "monitor file:{jammed} --train 1",
    "`learn`": "learn {clean} -o {out}.profile --force",
    "`evaluate`": "evaluate {jammed} --train 1",
    "`null`": "null {jammed} --train 1 -o {out} --force",
    "`simulate`": "simulate quad --jammer none --seconds {seconds} -o {out} --force",
    "`inject`": "inject {clean} --jammer noise --start 1.5 -o {out} --force",
    "`fuse`, 100 sensors": "fuse {reports} --json",
}


def _write_inputs(directory: Path, seconds: int) -> dict[str, object]:
    directory.mkdir()
    clean = site(seconds=seconds)
    onsets_seconds = np.arange(1.1, seconds, EVENT_PERIOD_SECONDS)
    scenes = {
        "clean": clean,
        "jammed": replace(clean, jammers=(Jammer("noise", 20, 1.1),)),
        "bursts": replace(
            clean,
            jammers=tuple(
                Jammer("noise", 20, onset_seconds, EVENT_SECONDS)
                for onset_seconds in onsets_seconds
            ),
        ),
    }
    levels_db = np.random.default_rng(1).normal(
        -95, 0.6, (seconds * ROUNDS_PER_SECOND, SENSOR_COUNT)
    )
    with (reports_path := directory / "reports.jsonl").open("w") as file:
        for (round_index, sensor_index), level_db in np.ndenumerate(levels_db):
            report = {"sensor": f"s{sensor_index}", "round": round_index, "power_db": level_db}
            print(json.dumps(report), file=file)
    paths = {name: write_scene(directory / name, scene) for name, scene in scenes.items()}
    return {**paths, "reports": reports_path, "out": directory / "out", "seconds": seconds}


def report_costs(directory: Path) -> None:
    inputs = [_write_inputs(directory / str(seconds), seconds) for seconds in DURATIONS_SECONDS]
    column_names = (
        f"{quantity}, {seconds} s"
        for quantity in ("CPU s", "Peak MB")
        for seconds in DURATIONS_SECONDS
    )
    print_header("Command", *column_names)
    for name, template in COMMANDS.items():
        costs = [
            measure_process_cost(
                *JAMDETECT_COMMAND,
                *(argument.format(**substitutions) for argument in template.split()),
                repeat_count=1,
            )
            for substitutions in inputs
        ]
        cpu_times = (f"{cost.cpu_seconds:.2f}" for cost in costs)
        print_row([name, *cpu_times, *(f"{cost.peak_mb:.0f}" for cost in costs)])
