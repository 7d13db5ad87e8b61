"""The OPDAD paper's experiments: misses, delay, convergence and run time."""

from collections.abc import Sequence

from benchmarks._experiments import (
    PanelFigure,
    format_estimate,
    format_required_level,
    parse_arguments,
    print_estimates,
    print_means,
    select_subset,
    stack_results,
)
from benchmarks._table import print_table
from benchmarks.opdad import detection, tracking
from benchmarks.opdad.detection import Placement

ANTENNA_COUNTS = (16, 64)
PER_JAMMER_JNR_DB = -3
DELAY_JNRS_DB = (3, 15)
RUN_LENGTHS_BLOCKS = (1_000, 1_000_000)


def main(arguments: list[str]) -> int:
    options = parse_arguments("opdad", __doc__, arguments)
    seeds = range(options.seed, options.seed + options.placements)
    figure = PanelFigure(2, 4)
    _report_miss_rates(figure, seeds)
    _report_cpu_time(figure, select_subset(seeds, 1 / 6))
    _report_delays(figure, select_subset(seeds, 1 / 3))
    _report_convergence(figure, seeds)
    figure.save_png(options.output_directory / "opdad.png")
    return 0


def _report_miss_rates(figure: PanelFigure, seeds: Sequence[int]) -> None:
    axes_options = {"ylabel": "Miss probability", "ylim": (-0.02, 1.02)}
    rates_by_jammer_count = []
    for antenna_count in ANTENNA_COUNTS:
        rates_by_level, rates_by_seed = [], []
        for seed in seeds:
            placement = Placement(seed, antenna_count)
            rates_by_level.append(placement.measure_detection_by_level())
            rates_by_seed.append(placement.measure_false_alarm_rates())
            if antenna_count == ANTENNA_COUNTS[0]:
                rates_by_jammer_count.append(
                    placement.measure_detection_by_jammer_count(PER_JAMMER_JNR_DB)
                )
        detection_rates = stack_results(rates_by_level)
        false_alarm_rates = stack_results(rates_by_seed)
        rows = {
            name: [
                format_required_level(detection.LEVELS_DB, detection_rates[name]),
                format_estimate(false_alarm_rates[name]),
            ]
            for name in detection_rates
        }
        rows["as printed, with ε = 0.13"] = ["", format_estimate(false_alarm_rates["at ε"])]
        print_table(f"M = {antenna_count}", ["JNR (dB) for detection 0.9", "False alarms"], rows)
        miss_rates = {name: 1 - values for name, values in detection_rates.items()}
        figure.plot_curves(
            detection.LEVELS_DB,
            miss_rates,
            title=f"M = {antenna_count}",
            xlabel="JNR (dB)",
            **axes_options,
        )
    miss_rates = {name: 1 - values for name, values in stack_results(rates_by_jammer_count).items()}
    title = f"M = {ANTENNA_COUNTS[0]}, each jammer at {PER_JAMMER_JNR_DB} dB"
    print_estimates(f"Misses by jammers, {title}", detection.JAMMER_COUNTS, miss_rates, 2)
    figure.plot_curves(
        detection.JAMMER_COUNTS, miss_rates, title=title, xlabel="Jammers", **axes_options
    )


def _report_cpu_time(figure: PanelFigure, seeds: Sequence[int]) -> None:
    times_us = stack_results([tracking.measure_cpu_microseconds(seed) for seed in seeds])
    print_means(
        "CPU µs per block", [f"M = {count}" for count in tracking.ANTENNA_COUNTS], times_us, ".3g"
    )
    speedups = times_us["batch SVD"] / times_us["tracker alone"]
    speedup = format_estimate(speedups[:, tracking.ANTENNA_COUNTS.index(64)], 0)
    print(f"At M = 64 the tracker is {speedup} times faster than an SVD per block.\n")
    axes_options = {
        "xlabel": "Antennas",
        "ylabel": "CPU µs per block",
        "xscale": "log",
        "yscale": "log",
    }
    axes = figure.plot_curves(tracking.ANTENNA_COUNTS, times_us, title="Run time", **axes_options)
    axes.set_xticks(tracking.ANTENNA_COUNTS, map(str, tracking.ANTENNA_COUNTS))


def _report_delays(figure: PanelFigure, seeds: Sequence[int]) -> None:
    placements = [Placement(seed, ANTENNA_COUNTS[0], is_sliding=True) for seed in seeds]
    axes_options = {"xlabel": "Bursts in 20 blocks", "ylabel": "Delay (blocks)", "ylim": (0, 20.5)}
    for jnr_db in DELAY_JNRS_DB:
        delays = stack_results(
            [placement.measure_delay_by_burst_count(jnr_db) for placement in placements]
        )
        print_estimates(f"Delay by bursts, at {jnr_db} dB", detection.BURST_COUNTS, delays, 1)
        title = f"M = {ANTENNA_COUNTS[0]}, JNR {jnr_db} dB"
        figure.plot_curves(detection.BURST_COUNTS, delays, title=title, **axes_options)
    delays_by_run_length = stack_results(
        [
            placement.measure_delay_by_run_length(DELAY_JNRS_DB[0], RUN_LENGTHS_BLOCKS)
            for placement in placements
        ]
    )
    print_estimates(
        "Delay",
        [f"after {block_count:,} clean blocks" for block_count in RUN_LENGTHS_BLOCKS],
        delays_by_run_length,
        2,
    )


def _report_convergence(figure: PanelFigure, seeds: Sequence[int]) -> None:
    gaps = stack_results([tracking.measure_gaps(seed) for seed in seeds])
    indices = [tracking.ITERATION_COUNTS.index(count) for count in (40, 1000, 10_000)]
    rows = {
        name: [format_estimate(values[:, index], 4) for index in indices]
        for name, values in gaps.items()
    }
    print_table(
        "Gap to the SVD",
        [f"{tracking.ITERATION_COUNTS[index]:,} iterations" for index in indices],
        rows,
    )
    axes_options = {"xlabel": "Iterations", "ylabel": "Gap", "xscale": "log", "yscale": "log"}
    axes = figure.plot_curves(
        tracking.ITERATION_COUNTS, gaps, title="Gap to the SVD's direction", **axes_options
    )
    axes.plot(40, 1e-3, "k*")
    axes.annotate(" the paper's claim", (40, 1e-3))
