"""Command line, statistics and plots for the benchmarks that reproduce a paper's experiments."""

import argparse
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from benchmarks._table import print_table
from jamdetect.measurement.frames import Frames

FALSE_ALARM_RATE = 0.05
TARGET_DETECTION_RATE = 0.9
# Minimum size of a subset of placements. A confidence interval over fewer is uninformative.
MIN_PLACEMENT_COUNT = 4

# Maps a method's name to an array with one row per placement.
Results = Mapping[str, np.ndarray]
Item = TypeVar("Item")


def parse_arguments(name: str, description: str | None, arguments: list[str]) -> argparse.Namespace:
    """Return the options `placements`, `seed` and `output_directory`, and create the directory."""
    parser = argparse.ArgumentParser(f"bench {name}", description=description)
    parser.add_argument("output_directory", nargs="?", type=Path, default="out", help="for figures")
    parser.add_argument("--placements", type=int, default=10, help="number of placements")
    parser.add_argument("--seed", type=int, default=1, help="seed of the first placement")
    options = parser.parse_args(arguments)
    if options.placements < 2:
        parser.error(f"--placements must be at least 2 for an interval, got {options.placements}")
    options.output_directory.mkdir(parents=True, exist_ok=True)
    return options


def select_subset(placements: Sequence[Item], fraction: float) -> Sequence[Item]:
    """Return the first `fraction` of `placements`, for an experiment that is too slow for all."""
    return placements[: max(MIN_PLACEMENT_COUNT, round(fraction * len(placements)))]


def make_frames(snapshots: np.ndarray) -> Frames:
    """Wrap (frames, snapshots, channels) for a detector that reads only the samples."""
    return Frames(snapshots.swapaxes(1, 2), 0, np.empty(len(snapshots)))


def stack_results(results: Sequence[Mapping[str, object]]) -> Results:
    """Convert one mapping per placement to one array per method."""
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def compute_confidence_interval(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over the first axis, and the half-width of its 95% confidence interval."""
    standard_error = values.std(axis=0, ddof=1) / np.sqrt(len(values))
    return values.mean(axis=0), standard_error * stats.t.ppf(0.975, len(values) - 1)


def format_estimate(values: np.ndarray, precision: int = 3) -> str:
    """Return the mean of `values` and its confidence interval as text."""
    mean, half_width = compute_confidence_interval(values)
    return f"{mean:.{precision}f} ± {half_width:.{precision}f}"


def format_required_level(levels_db: np.ndarray, detection_rates: np.ndarray) -> str:
    """Return the level that reaches `TARGET_DETECTION_RATE`, with a bootstrap interval.

    `detection_rates` is shaped (placements, levels).
    """

    def interpolate_level(rates: np.ndarray) -> float:
        curve = np.maximum.accumulate(rates.mean(axis=0))
        return float(np.interp(TARGET_DETECTION_RATE, curve, levels_db, left=-np.inf, right=np.inf))

    level_db = interpolate_level(detection_rates)
    if not np.isfinite(level_db):
        return f"over {levels_db[-1]:g}" if level_db > 0 else f"under {levels_db[0]:g}"
    resamples = np.random.default_rng(0).choice(detection_rates, (400, len(detection_rates)))
    resampled_levels_db = list(map(interpolate_level, resamples))
    low_db, high_db = np.quantile(resampled_levels_db, [0.025, 0.975], method="nearest")
    return f"{level_db:.1f} ({low_db:.1f} to {high_db:.1f})"


def print_estimates(
    title: str, column_names: Iterable[object], results: Results, precision: int
) -> None:
    """Print the mean and confidence interval of each column of each method's results."""
    rows = {
        name: [format_estimate(column, precision) for column in values.T]
        for name, values in results.items()
    }
    print_table(title, list(map(str, column_names)), rows)


def print_means(title: str, column_names: Sequence[str], results: Results, spec: str) -> None:
    """Print the mean of each column of each method's results, in the format `spec`."""
    rows = {
        name: [format(mean, spec) for mean in values.mean(axis=0)]
        for name, values in results.items()
    }
    print_table(title, column_names, rows)


class PanelFigure:
    """A grid of panels, in which each method has the same color throughout."""

    def __init__(self, row_count: int, column_count: int) -> None:
        size_inches = (4.2 * column_count, 3.4 * row_count + 0.5)
        self._figure = Figure(figsize=size_inches, layout="constrained")
        self._panels = iter(self._figure.subplots(row_count, column_count).flat)
        self._lines: dict[str, object] = {}

    def plot_curves(
        self, x: Sequence[float] | np.ndarray, results: Results, **axes_options: object
    ) -> Axes:
        """Fill the next panel with each method's mean and 95% confidence interval."""
        axes = next(self._panels)
        for name, values in results.items():
            color = self._get_color(name)
            mean, half_width = compute_confidence_interval(values)
            (self._lines[name],) = axes.plot(x, mean, ".-", color=color, markersize=4)
            lower, upper = mean - half_width, mean + half_width
            axes.fill_between(x, lower, upper, color=color, alpha=0.2, linewidth=0)
        axes.set(**axes_options)
        axes.grid(alpha=0.3)
        return axes

    def plot_bars(self, results: Results, **axes_options: object) -> None:
        """Fill the next panel with one bar per method. Each must already have a curve."""
        axes = next(self._panels)
        for name, values in results.items():
            mean, half_width = compute_confidence_interval(values)
            axes.bar(name, mean, yerr=half_width, color=self._get_color(name))
        axes.set(xticks=[], **axes_options)

    def save_png(self, path: Path) -> None:
        for unused_axes in self._panels:
            unused_axes.remove()
        self._figure.legend(
            self._lines.values(), self._lines, loc="outside lower center", ncols=5, frameon=False
        )
        self._figure.savefig(path, dpi=80)
        print(f"Wrote {path}")

    def _get_color(self, name: str) -> str:
        return f"C{[*self._lines, name].index(name)}"
