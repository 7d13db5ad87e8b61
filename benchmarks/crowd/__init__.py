"""The Role-Changing paper's experiments, a fuser comparison, and 10,000 sensors on CURVE."""

import argparse
from pathlib import Path

from benchmarks.crowd import fusers, load, paper

PARTS = ("paper", "fusers", "load")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bench crowd", description=__doc__)
    parser.add_argument("output_directory", nargs="?", type=Path, default="out", help="for figures")
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--seeds", type=int, default=3, help="seeds for each crowd")
    parser.add_argument("--sensors", type=int, default=10_000, help="sensors in the load test")
    parser.add_argument("--seconds", type=int, default=60, help="duration of the load test")
    options = parser.parse_args(arguments)
    if options.seeds < 1 or options.sensors < 10 or options.seconds < 2 * load.TRAIN_ROUNDS:
        parser.error(
            f"--seeds, --sensors and --seconds must be at least 1, 10 and {2 * load.TRAIN_ROUNDS}, "
            f"got {options.seeds}, {options.sensors} and {options.seconds}"
        )
    options.output_directory.mkdir(parents=True, exist_ok=True)
    parts = [options.only] if options.only else PARTS
    if "paper" in parts:
        paper.run_experiments(options.output_directory / "crowd-paper.png")
    if "fusers" in parts:
        fusers.compare_methods(range(1, options.seeds + 1))
    if "load" in parts:
        return 0 if load.run_load_test(options.sensors, options.seconds) else 1
    return 0
