"""The jamming verdict at simulated sites with fading, varied traffic and receiver drift.

Each site runs once without jamming, and once with a 0.3 s episode of each kind at each JNR.
A jamming event is false unless it lies within an episode, with 150 ms of margin at each end.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from benchmarks._streaming import EventLog
from benchmarks._table import print_header, print_row
from jamdetect.detectors import make_detector
from jamdetect.errors import InputError
from jamdetect.evaluation.scoring import EXPECTED_KINDS
from jamdetect.ground_truth import Episode
from jamdetect.monitor import Monitor
from jamdetect.settings import Settings
from jamdetect.simulate import (
    ALL_JAMMER_KINDS,
    Fading,
    Renderer,
    Scene,
    compute_sinr_loss_db,
    ladder,
    preset,
)
from jamdetect.simulate.field_sites import FIELD_SITES

EPISODE_SECONDS, PAUSE_SECONDS = 0.3, 0.5
MAX_DELAY_SECONDS = MARGIN_SECONDS = 0.15
MIN_CLASSIFIED_JNR_DB = 10
MAX_LOSS_ERROR_DB, MAX_PERIOD_ERROR = 3.0, 0.02
JAMMER_FADING = Fading(k_factor_db=10, doppler_hz=2)
# MAX_DELAY_SECONDS does not apply to a bare carrier or a look-alike, which can be a call's start,
# nor to a jammer that starts below the noise.
DEFAULT_KINDS = [kind for kind in ALL_JAMMER_KINDS if kind not in ("tone", "lookalike", "creeping")]
KIND_COLUMN, LOSS_COLUMN, PERIOD_COLUMN = "Kind right", "SINR loss ±3 dB", "Sweep period ±2%"
FALSE_COLUMN, JAMMED_COLUMN = "False jamming events", "Clean runs jammed or unknown"
EVENTS_COLUMN = "Events per clean run"


@dataclass
class Results:
    """The observations for one table row, by column name."""

    values: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def format_cell(self, column: str) -> str:
        values = self.values[column]
        if not values:
            return ""
        if column in (FALSE_COLUMN, JAMMED_COLUMN):
            return str(sum(values))
        return format(np.mean(values), ".1f" if column == EVENTS_COLUMN else ".0%")


def run_monitors(scene: Scene, options: argparse.Namespace) -> dict[str, EventLog]:
    """Return the log of each detector that supports the receiver, all on the same samples."""
    monitors = {}
    for name in options.detectors:
        try:
            make_detector(name, scene.receiver, {})
        except InputError:
            if scene.receiver.antennas > 1:
                raise
            continue
        monitors[name] = Monitor(scene.receiver, Settings(name, train_seconds=options.train))
    logs = {name: EventLog() for name in monitors}
    for chunk in scene.chunks() if monitors else ():
        for name, monitor in monitors.items():
            logs[name].add_events(monitor.feed(chunk))
    for name, monitor in monitors.items():
        logs[name].add_events(monitor.finish())
    return logs


def add_jammers(scene: Scene, options: argparse.Namespace) -> Scene:
    jammers = ladder(
        options.kinds,
        options.levels,
        scene.rate_hz,
        start_seconds=options.train + PAUSE_SECONDS,
        seconds=EPISODE_SECONDS,
        pause_seconds=PAUSE_SECONDS,
        seed=scene.seed,
    )
    return replace(
        scene,
        # The true SINR loss is by transmitted frequency, which must equal the received one.
        front_end=replace(scene.front_end, crystal_offset_hz=0.0),
        seconds=jammers[-1].start_seconds + EPISODE_SECONDS + PAUSE_SECONDS,
        jammers=tuple(
            replace(jammer, place=replace(jammer.place, fading=JAMMER_FADING)) for jammer in jammers
        ),
    )


def score_description(
    scene: Scene, jammer_index: int, episode: Episode, end: dict[str, Any]
) -> Iterator[tuple[str, float]]:
    """Yield (column, whether it is correct) for the estimates of the event `end`."""
    if scene.jammers[jammer_index].jnr_db >= MIN_CLASSIFIED_JNR_DB:
        yield KIND_COLUMN, end["kind"] in EXPECTED_KINDS.get(episode.kind, (episode.kind,))
        if episode.sweep_rate_hz_per_second:
            period_error = end.get("period_seconds", 0) / episode.period_seconds - 1
            yield PERIOD_COLUMN, abs(period_error) <= MAX_PERIOD_ERROR
    if channels := end.get("affected"):
        lows_hz, highs_hz, losses_db = (
            np.array([channel[name] for channel in channels])
            for name in ("low_hz", "high_hz", "sinr_loss_db")
        )
        for error_db in losses_db - compute_sinr_loss_db(scene, jammer_index, lows_hz, highs_hz):
            yield LOSS_COLUMN, abs(error_db) <= MAX_LOSS_ERROR_DB


def score_jammed_run(scene: Scene, log: EventLog) -> Iterator[tuple[str | None, str, float]]:
    """Yield (jammer kind or None, column, value) for each observation."""
    margin_samples, matched_ids = MARGIN_SECONDS * scene.rate_hz, set()
    for index, generator in enumerate(Renderer(scene).jammer_generators):
        if (episode := generator.get_episode(scene.samples)) is None:
            continue
        ends = [
            end
            for end in log.find_jamming_ends(episode, margin_samples)
            if end["sample"] <= generator.stop + margin_samples
        ]
        matched_ids |= {end["id"] for end in ends}
        deadline_sample = episode.start_sample + MAX_DELAY_SECONDS * scene.rate_hz
        is_in_time = any(end["first_call_sample"] <= deadline_sample for end in ends)
        yield episode.name, get_level_column(scene.jammers[index].jnr_db), is_in_time
        if ends:
            longest_end = max(ends, key=lambda end: end["sample"] - end["start_sample"])
            for column, value in score_description(scene, index, episode, longest_end):
                yield episode.name, column, value
    yield None, FALSE_COLUMN, len(log.jamming_ends) - len(matched_ids)


def score_clean_run(log: EventLog) -> Iterator[tuple[None, str, float]]:
    yield None, FALSE_COLUMN, len(log.jamming_ends)
    yield None, JAMMED_COLUMN, log.verdict in ("jammed", "unknown")
    yield None, EVENTS_COLUMN, len(log.jamming_ends) + log.other_event_count


def evaluate_site(
    site_name: str, antenna_count: int, options: argparse.Namespace
) -> Iterator[tuple[str, str | None, str, float]]:
    """Yield (detector, jammer kind or None, column, value) for each observation of each seed."""
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        site = preset(site_name, seed, antennas=antenna_count)
        clean_scene = replace(site, seconds=options.train + options.clean_seconds)
        jammed_scene = add_jammers(site, options)
        clean_logs = run_monitors(clean_scene, options)
        for detector, log in run_monitors(jammed_scene, options).items():
            observations = (
                *score_clean_run(clean_logs[detector]),
                *score_jammed_run(jammed_scene, log),
            )
            yield from ((detector, *observation) for observation in observations)


def get_level_column(jnr_db: float) -> str:
    return f"{jnr_db:g} dB"


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser("./run bench sites", description=__doc__)
    parser.add_argument("--sites", nargs="+", choices=FIELD_SITES, default=list(FIELD_SITES))
    parser.add_argument("--antennas", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--detectors", nargs="+", default=["map"])
    parser.add_argument("--kinds", nargs="+", choices=ALL_JAMMER_KINDS, default=DEFAULT_KINDS)
    parser.add_argument("--levels", nargs="+", type=float, metavar="DB", default=[0, 10, 20])
    parser.add_argument("--seeds", type=int, default=1, help="number of seeds")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--train", type=float, metavar="SECONDS", default=5.0)
    parser.add_argument("--clean-seconds", type=float, default=15.0, help="after the training")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    kind_columns = [*map(get_level_column, options.levels), KIND_COLUMN, LOSS_COLUMN, PERIOD_COLUMN]
    site_columns = [*kind_columns, FALSE_COLUMN, JAMMED_COLUMN, EVENTS_COLUMN]
    totals, results_by_kind = defaultdict(Results), defaultdict(Results)
    print(f"The dB columns give the episodes called jamming within {MAX_DELAY_SECONDS:g} s.")
    print_header("Site", "Antennas", "Detector", *site_columns)
    for site_name, antenna_count in itertools.product(options.sites, options.antennas):
        site_results = defaultdict(Results)
        for detector, kind, column, value in evaluate_site(site_name, antenna_count, options):
            site_results[detector].values[column].append(value)
            totals[antenna_count, detector].values[column].append(value)
            if kind:
                results_by_kind[kind, detector].values[column].append(value)
        for detector, results in site_results.items():
            print_row([site_name, antenna_count, detector, *map(results.format_cell, site_columns)])
    for labels, results in totals.items():
        print_row(["all", *labels, *map(results.format_cell, site_columns)])
    print_header("Jammer", "Detector", *kind_columns)
    for labels in sorted(results_by_kind):
        print_row([*labels, *map(results_by_kind[labels].format_cell, kind_columns)])
    return 0
