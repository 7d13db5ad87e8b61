"""The locator's position error and the coverage of its 95% region, on simulated bearings."""

import argparse
import time

from benchmarks._table import print_header, print_row
from jamdetect.location.simulate import ArrayScene

MAX_TRIANGLE_ERROR_M, MIN_COVERAGE, MAX_OUTLIER_ERROR_RATIO = 40.0, 0.9, 2.0
TRIANGLE, PENTAGON = ArrayScene(), ArrayScene(5)
OUTLIER_SCENES = {
    "5 arrays, one wrong by 20° to 180°": ArrayScene(5, outlier_offset_deg=(20, 180)),
    "5 arrays, one wrong by 6° to 20°": ArrayScene(5, outlier_offset_deg=(6, 20)),
}
SCENES = {
    "3 arrays": TRIANGLE,
    "3 arrays, with powers": ArrayScene(has_powers=True),
    "3 linear arrays": ArrayScene(is_linear=True),
    "3 arrays, jammer 3 km from their center": ArrayScene(range_m=3000),
    "3 arrays, one wrong by 20° to 180°": ArrayScene(outlier_offset_deg=(20, 180)),
    "5 arrays": PENTAGON,
    **OUTLIER_SCENES,
    "5 linear arrays, one wrong by 20° to 180°": ArrayScene(
        5, is_linear=True, outlier_offset_deg=(20, 180)
    ),
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser("bench locator", description=__doc__)
    parser.add_argument("--seed", type=int, default=10_000, help="seed of the first trial")
    parser.add_argument("--trials", type=int, default=500, help="trials for each scene")
    options = parser.parse_args(arguments)
    if options.trials < 1 or options.seed < 0:
        parser.error(
            f"--trials and --seed must be at least 1 and 0, got {options.trials} and {options.seed}"
        )
    seeds = range(options.seed, options.seed + options.trials)
    errors_m, coverages = {}, {}
    print_header("Scene", "Median error", "In the 95% region", "CPU time")
    for name, scene in SCENES.items():
        start_seconds = time.process_time()
        errors_m[scene], coverages[scene] = scene.measure_accuracy(seeds)
        trial_ms = 1e3 * (time.process_time() - start_seconds) / len(seeds)
        print_row(
            [name, f"{errors_m[scene]:.1f} m", f"{coverages[scene]:.1%}", f"{trial_ms:.0f} ms"]
        )
    error_ratio = max(errors_m[scene] for scene in OUTLIER_SCENES.values()) / errors_m[PENTAGON]
    targets = {
        f"3 arrays: under {MAX_TRIANGLE_ERROR_M:g} m": errors_m[TRIANGLE] < MAX_TRIANGLE_ERROR_M,
        f"3 arrays: {MIN_COVERAGE:.0%} in the region": coverages[TRIANGLE] >= MIN_COVERAGE,
        f"One wrong of 5: error ratio {error_ratio:.2f}, under {MAX_OUTLIER_ERROR_RATIO:g}": (
            error_ratio < MAX_OUTLIER_ERROR_RATIO
        ),
    }
    print_header("Target", "Result")
    for description, is_met in targets.items():
        print_row([description, "met" if is_met else "MISSED"])
    return 0 if all(targets.values()) else 1
