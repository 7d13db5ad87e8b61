"""The JSTS paper's experiments: ROC, detection against each parameter, convergence, run time."""

from collections.abc import Sequence

import numpy as np

from benchmarks._experiments import (
    FALSE_ALARM_RATE,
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
from benchmarks.jsts import detection, fitting
from benchmarks.jsts.detection import Placement
from jamdetect.simulate.uplink import Uplink

POWERS_DBM = np.array([-5, 0, 4, 7, 10, 13, 16, 20, 24, 28])
ONE_DEVICE_POWERS_DBM = np.array([20, 28, 34, 39, 44, 49, 54])
ACCESS_PROBABILITIES = (0.1, 0.4, 0.7, 1.0)
JAMMER_COUNTS = (1, 2, 4, 8, 16)
MAX_DISTANCES_M = (200, 500, 800, 1200, 1600)
JAMMED_SLOT_COUNTS = (1, 2, 3, 5, 7)
ACTIVE_FRACTIONS = (0.03, 0.05, 0.06, 0.08, 0.1)
DETECTION_AXES_OPTIONS = {"ylabel": "Detection probability", "ylim": (-0.02, 1.02)}


def main(arguments: list[str]) -> int:
    options = parse_arguments("jsts", __doc__, arguments)
    seeds = range(options.seed, options.seed + options.placements)
    placements = [Placement(Uplink(seed)) for seed in seeds]
    subset = select_subset(placements, 1 / 5)
    figure = PanelFigure(3, 4)
    _report_paper_scenario(figure, placements)
    _report_other_jammers(figure, select_subset(placements, 2 / 5))
    _report_parameter_sweeps(figure, subset)
    _report_array_detection(figure, seeds)
    _report_fitting(figure, subset)
    figure.save_png(options.output_directory / "jsts.png")
    return 0


def _report_paper_scenario(figure: PanelFigure, placements: Sequence[Placement]) -> None:
    roc_curves = stack_results([placement.measure_roc() for placement in placements])
    false_alarm_rates = stack_results(
        [placement.measure_alarm_rates(placement.clean_frames) for placement in placements]
    )
    rates_by_power = stack_results(
        [placement.measure_detection_by_power(POWERS_DBM) for placement in placements]
    )
    rows = {
        name: [
            format_estimate(false_alarm_rates[name][:, 0]),
            format_estimate(
                roc_curves[name][:, detection.ROC_FALSE_ALARM_RATES.index(FALSE_ALARM_RATE)]
            ),
            format_required_level(POWERS_DBM, rates_by_power[name]),
        ]
        for name in roc_curves
    }
    sequential_rates = np.array([placement.measure_sequential_rule() for placement in placements])
    rows["as printed, with δ = 0.95"] = [*map(format_estimate, sequential_rates.T), ""]
    print_table("The paper's uplink", ["False alarms", "Detection at 20 dBm", "dBm for 0.9"], rows)
    axes_options = {"xlabel": "Designed false-alarm rate", "xscale": "log"}
    figure.plot_curves(
        detection.ROC_FALSE_ALARM_RATES,
        roc_curves,
        title="ROC",
        **axes_options,
        **DETECTION_AXES_OPTIONS,
    )
    figure.plot_curves(
        POWERS_DBM,
        rates_by_power,
        title="The paper's jammers",
        xlabel="dBm",
        **DETECTION_AXES_OPTIONS,
    )


def _report_other_jammers(figure: PanelFigure, placements: Sequence[Placement]) -> None:
    for signature, levels_dbm, title in (
        ("signed", POWERS_DBM[2:], "Weights of either sign"),
        ("one device", ONE_DEVICE_POWERS_DBM, "Scaled to one device's energy"),
    ):
        alarm_rates = stack_results(
            [
                placement.measure_detection_by_power(levels_dbm, signature=signature)
                for placement in placements
            ]
        )
        index_20_dbm = list(levels_dbm).index(20)
        rows = {
            name: [
                format_estimate(rates[:, index_20_dbm]),
                format_required_level(levels_dbm, rates),
            ]
            for name, rates in alarm_rates.items()
        }
        print_table(title, ["Detection at 20 dBm", "dBm for 0.9"], rows)
        figure.plot_curves(
            levels_dbm, alarm_rates, title=title, xlabel="dBm", **DETECTION_AXES_OPTIONS
        )


def _report_parameter_sweeps(figure: PanelFigure, placements: Sequence[Placement]) -> None:
    def measure_detection_by_access(seed: int) -> dict[str, np.ndarray]:
        retrained = (Placement(Uplink(seed, access=access)) for access in ACCESS_PROBABILITIES)
        return stack_results(
            [placement.measure_detection_by_parameter("jammers", [8]) for placement in retrained]
        )

    ranges_m = [(60, max_distance_m) for max_distance_m in MAX_DISTANCES_M]
    for label, x, measure_rates in (
        (
            "Access probability ρ",
            ACCESS_PROBABILITIES,
            lambda placement: measure_detection_by_access(placement.uplink.seed),
        ),
        (
            "Jammers",
            JAMMER_COUNTS,
            lambda placement: placement.measure_detection_by_parameter("jammers", JAMMER_COUNTS),
        ),
        (
            "Farthest jammer (m)",
            MAX_DISTANCES_M,
            lambda placement: placement.measure_detection_by_parameter("jammer_range_m", ranges_m),
        ),
        (
            "Jammed slots of 7",
            JAMMED_SLOT_COUNTS,
            lambda placement: placement.measure_detection_by_slot_count(JAMMED_SLOT_COUNTS),
        ),
    ):
        alarm_rates = stack_results([measure_rates(placement) for placement in placements])
        alarm_rates = {name: rates.reshape(len(rates), -1) for name, rates in alarm_rates.items()}
        print_estimates(label, x, alarm_rates, 2)
        figure.plot_curves(
            x, alarm_rates, title="At 20 dBm", xlabel=label, **DETECTION_AXES_OPTIONS
        )
    false_alarm_rates = stack_results(
        [placement.measure_false_alarms_by_load(ACTIVE_FRACTIONS) for placement in placements]
    )
    print_estimates("False alarms by μ, trained at 0.05", ACTIVE_FRACTIONS, false_alarm_rates, 2)
    axes_options = DETECTION_AXES_OPTIONS | {
        "ylabel": "False-alarm rate",
        "xlabel": "Active fraction μ",
    }
    figure.plot_curves(
        ACTIVE_FRACTIONS, false_alarm_rates, title="Trained at μ = 0.05", **axes_options
    )


def _report_array_detection(figure: PanelFigure, seeds: range) -> None:
    alarm_rates = dict(
        stack_results(
            [detection.measure_array_detection(seed, detection.SPARSE_ARRAY) for seed in seeds]
        )
    )
    subset = select_subset(seeds, 1 / 3)
    compact_array_rates = stack_results(
        [
            detection.measure_array_detection(seed, detection.HALF_WAVELENGTH_ARRAY)
            for seed in subset
        ]
    )
    gain_drift_rates = stack_results(
        [detection.measure_array_detection(seed, detection.SPARSE_ARRAY, 0.2) for seed in subset]
    )
    alarm_rates["repaired, half-wave circle"] = compact_array_rates["repaired"]
    alarm_rates["repaired, gain drifts ±0.2 dB"] = gain_drift_rates["repaired"]
    levels_db = detection.ARRAY_LEVELS_DB
    detection_rates = {name: rates[:, 1:] for name, rates in alarm_rates.items()}
    rows = {
        name: [
            format_estimate(alarm_rates[name][:, 0]),
            format_estimate(rates[:, list(levels_db).index(-5)]),
            format_required_level(levels_db, rates),
        ]
        for name, rates in detection_rates.items()
    }
    title = "Four antennas, two OFDM links"
    print_table(title, ["False alarms", "Detection at −5 dB", "JNR (dB) for 0.9"], rows)
    figure.plot_curves(
        levels_db, detection_rates, title=title, xlabel="JNR (dB)", **DETECTION_AXES_OPTIONS
    )


def _report_fitting(figure: PanelFigure, placements: Sequence[Placement]) -> None:
    excess_objectives = stack_results(
        [fitting.measure_convergence(placement) for placement in placements]
    )
    print_means(
        "Excess objective after iteration",
        list(map(str, fitting.ITERATION_COUNTS)),
        excess_objectives,
        ".2g",
    )
    axes_options = {
        "xlabel": "Iterations",
        "ylabel": "Excess objective (nats)",
        "xscale": "log",
        "yscale": "log",
    }
    figure.plot_curves(
        fitting.ITERATION_COUNTS, excess_objectives, title="Convergence", **axes_options
    )
    times_us = stack_results(
        [fitting.measure_cpu_microseconds(placement) for placement in placements]
    )
    print_table(
        "Cost",
        ["CPU µs per frame"],
        {name: [format_estimate(times_us[name], 1)] for name in times_us},
    )
    figure.plot_bars(times_us, title="Run time", ylabel="CPU µs per frame", yscale="log")
    seconds = np.array([fitting.measure_training_seconds(placement) for placement in placements])
    print(f"Training on 1,000 frames takes {format_estimate(seconds)} CPU seconds.\n")
