"""The fraction of episodes with an alarm, by JNR, for the default detector and its baselines.

Each run has one clean second for training, then a 20 ms episode of each kind at each JNR.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks._sites import SITES
from benchmarks._table import print_header, print_row
from jamdetect.evaluation import DetectionStatistics, Scorecard, score_events
from jamdetect.evaluation.curves import draw_curves
from jamdetect.monitor import Monitor
from jamdetect.report.figures import save_png
from jamdetect.settings import Settings
from jamdetect.simulate import JAMMER_KINDS, Scene, ladder, render

LEVELS_DB = (-20, -15, -10, -5, 0, 5, 10, 20, 30)
MIN_STRONG_JNR_DB = 10
RATE_HZ = 1e6


def make_jammed_site(name: str, seed: int) -> Scene:
    scene = SITES[name](seed)
    # One antenna cannot distinguish a look-alike from the emitter that it imitates.
    kinds = [kind for kind in JAMMER_KINDS if kind != "lookalike" or scene.geometry.antennas > 1]
    jammers = ladder(kinds, LEVELS_DB, RATE_HZ, seed=seed)
    return replace(scene, jammers=jammers, seconds=jammers[-1].start_seconds + 0.1)


def evaluate_configurations(
    name: str, seed_count: int, configurations: dict[str, Settings]
) -> dict[str, Scorecard]:
    """Return each configuration's results on the same samples."""
    scorecards = dict.fromkeys(configurations, Scorecard())
    for seed in range(1, seed_count + 1):
        scene = make_jammed_site(name, seed)
        samples, episodes = render(scene)
        for label, settings in configurations.items():
            monitor = Monitor(scene.receiver, settings)
            scorecards[label] += score_events(
                episodes, monitor.feed(samples) + monitor.finish(), RATE_HZ
            )
    return scorecards


def _format_cells(scorecard: Scorecard) -> list[str]:
    by_level = scorecard.tally(lambda episode: round(episode.jnr_db or 0))
    strong_outcomes = [
        outcome for outcome in scorecard.select_outcomes(MIN_STRONG_JNR_DB) if outcome.has_alarm
    ]
    cells = [f"{by_level[level_db].alarm_share:.0%}" for level_db in LEVELS_DB] + [
        len(scorecard.false_alarms)
    ]
    if not strong_outcomes:
        return [*map(str, cells), "", "", ""]
    statistics = DetectionStatistics.from_outcomes(strong_outcomes)
    errors_db = [
        abs(end.jnr_db - outcome.episode.jnr_db)
        for outcome in strong_outcomes
        if (end := outcome.description) and end.jnr_db is not None
    ]
    return [
        *map(str, cells),
        f"{1e3 * statistics.median_delay_samples / RATE_HZ:.2f} ms",
        f"{statistics.correct_kind_count / statistics.alarmed_count:.0%}",
        f"{sum(error_db <= 2 for error_db in errors_db) / statistics.alarmed_count:.0%}",
    ]


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("./run bench detection", description=__doc__)
    parser.add_argument("--sites", nargs="+", choices=SITES, default=list(SITES))
    parser.add_argument("--detectors", nargs="+", default=["map", "floor", "energy"])
    parser.add_argument("--false-alarms", nargs="+", type=float, metavar="PER_HOUR", default=[])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--plots", type=Path, metavar="DIRECTORY", help="plot each site's curves")
    options = parser.parse_args(arguments)
    base_settings = Settings(train_seconds=1.0)
    configurations = {name: replace(base_settings, detector=name) for name in options.detectors}
    for false_alarms_per_hour in options.false_alarms:
        configurations[f"map, {false_alarms_per_hour:g}/h"] = replace(
            base_settings, false_alarms_per_hour=false_alarms_per_hour
        )
    level_columns = [f"{level_db} dB".replace("-", "−") for level_db in LEVELS_DB]
    print_header(
        "Site", "Detector", *level_columns, "False alarms", "Delay", "Kind right", "JNR ±2 dB"
    )
    for name in options.sites:
        scorecards = evaluate_configurations(name, options.seeds, configurations)
        for label, scorecard in scorecards.items():
            print_row([name, label, *_format_cells(scorecard)])
        if options.plots:
            options.plots.mkdir(parents=True, exist_ok=True)
            (path := options.plots / f"detection_{name}.png").unlink(missing_ok=True)
            save_png(draw_curves(scorecards, RATE_HZ), path)
    return 0
