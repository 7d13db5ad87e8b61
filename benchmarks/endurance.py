"""False alarms and memory over a long run of clean samples, after one second of training."""

import argparse
import resource
from collections import Counter
from collections.abc import Sequence

from benchmarks._sites import SITES
from benchmarks._table import print_header, print_row
from jamdetect.events import End, Event, Health, Start
from jamdetect.monitor import Monitor
from jamdetect.settings import Settings


def _get_peak_memory_mb() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def _count_events(events: list[Event], counts: Counter[str]) -> None:
    counts["start"] += sum(isinstance(event, Start) for event in events)
    counts["jamming"] += sum(isinstance(event, End) and event.jamming for event in events)
    counts["health"] += sum(isinstance(event, Health) for event in events)


def run_endurance_test(
    site_name: str, seed: int, minutes: float, false_alarm_rates: Sequence[float]
) -> None:
    """Print a row for each of `false_alarm_rates`, per hour. All monitors get the same samples."""
    scene = SITES[site_name](seed, seconds=60 * minutes)
    monitors = {
        rate: Monitor(scene.receiver, Settings(train_seconds=1.0, false_alarms_per_hour=rate))
        for rate in false_alarm_rates
    }
    counts = {rate: Counter[str]() for rate in false_alarm_rates}
    early_memory_mb = 0
    for chunk in scene.chunks():
        for rate, monitor in monitors.items():
            _count_events(monitor.feed(chunk), counts[rate])
        if not early_memory_mb and monitor.sample_count > scene.samples / 10:
            early_memory_mb = _get_peak_memory_mb()
    for rate, monitor in monitors.items():
        _count_events(monitor.finish(), counts[rate])
        event_counts = (counts[rate][event] for event in ("start", "jamming", "health"))
        print_row(
            [
                site_name,
                seed,
                f"{rate:g}",
                *event_counts,
                f"{early_memory_mb}, {_get_peak_memory_mb()} MB",
            ]
        )


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("./run bench endurance", description=__doc__)
    parser.add_argument("--sites", nargs="+", choices=SITES, default=["restless"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--minutes", type=float, default=60)
    default_rates = [Settings().false_alarms_per_hour]
    parser.add_argument(
        "--false-alarms", nargs="+", type=float, metavar="PER_HOUR", default=default_rates
    )
    options = parser.parse_args(arguments)
    memory_column = "Peak memory at 10% and 100%"
    print_header("Site", "Seed", "Setting", "`start` events", "Jamming", "Health", memory_column)
    for site_name in options.sites:
        for seed in options.seeds:
            run_endurance_test(site_name, seed, options.minutes, options.false_alarms)
    return 0
