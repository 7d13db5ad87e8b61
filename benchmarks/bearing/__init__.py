"""Bearings against MUSIC and the Cramér–Rao bound; the canceller's depth, SNR loss and speed."""

import argparse
from pathlib import Path

from benchmarks.bearing import accuracy, null_depth, speed

PARTS = ("accuracy", "pairs", "depth", "speed")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("./run bench bearing", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--scenes", type=int, default=6, help="scenes for each case")
    parser.add_argument("--seed", type=int, default=1, help="seed of the first scene")
    parser.add_argument("--plot", type=Path, metavar="PNG", help="plot the error against JNR")
    options = parser.parse_args(arguments)
    if unknown_parts := set(options.parts) - set(PARTS):
        parser.error(f"PART must be one of {list(PARTS)}, got {unknown_parts.pop()!r}")
    parts, seeds = options.parts or PARTS, range(options.seed, options.seed + options.scenes)
    if "accuracy" in parts:
        accuracy.report_error_by_jnr(seeds, options.plot)
    if "pairs" in parts:
        accuracy.report_jammer_pairs(seeds)
    if "depth" in parts:
        null_depth.report_null_depth(seeds)
    if "speed" in parts:
        speed.report_cpu_load()
    return 0
