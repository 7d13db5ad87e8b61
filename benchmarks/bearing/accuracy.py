"""The error of the bearings that `detect` gives for 20 ms jammers among three emitters."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.bearing.peers import compute_cramer_rao_bound_deg, find_music_peaks_deg
from jamdetect import detect
from jamdetect.events import Bearing
from jamdetect.geometry import SPEED_OF_LIGHT_M_PER_S, Geometry
from jamdetect.report.figures import (
    CLEAN_COLOR,
    FOREGROUND_COLOR,
    HEALTH_COLOR,
    JAMMING_COLOR,
    create_figure,
    save_png,
)
from jamdetect.simulate import FrontEnd, Jammer, ladder, render, site
from jamdetect.simulate.sites import FREQUENCY_HZ

RATE_HZ = 1e6
LEVELS_DB = (-10, -5, 0, 5, 10, 20, 30)
KINDS = ("noise", "noise", "chirp", "tone", "noise")
ECHO_DB = -10.0
# Name: (geometry, maximum |bearing| of a jammer, maximum |bearing| of the MUSIC search).
ARRAYS = {
    "line of 4": (Geometry.linear(4, SPEED_OF_LIGHT_M_PER_S / FREQUENCY_HZ / 2), 60, 90),
    "circle of 5": (Geometry.with_half_wavelength_spacing(5, FREQUENCY_HZ), 180, 180),
}
# The first four columns of a trial's row are errors in degrees.
CURVE_STYLES = {
    "jamdetect": {"color": JAMMING_COLOR, "marker": "o"},
    "MUSIC, highest peak": {"color": HEALTH_COLOR, "marker": "s"},
    "MUSIC, peak nearest the truth": {"color": CLEAN_COLOR, "marker": "^"},
    "Cramér–Rao bound": {"color": FOREGROUND_COLOR, "linestyle": "--"},
}
MIN_PAIR_SEPARATION_DEG, MAX_PAIR_ERROR_DEG = 30, 5


def compute_separation_deg(first_deg: float | np.ndarray, second_deg: float) -> np.ndarray:
    return np.abs((np.subtract(first_deg, second_deg) + 180) % 360 - 180)


def set_bearing(jammer: Jammer, bearing_deg: float) -> Jammer:
    return replace(jammer, place=replace(jammer.place, bearing_deg=bearing_deg))


def estimate_bearings(
    geometry: Geometry, jammers: Sequence[Jammer], seed: int
) -> Iterator[tuple[np.ndarray, list[Bearing]]]:
    """Yield for each jammer the samples while it was on, and the bearings of its event."""
    scene = replace(
        site(seed, seconds=max(jammer.start_seconds for jammer in jammers) + 0.1),
        geometry=geometry,
        jammers=tuple(jammers),
        front_end=FrontEnd(calibrated=True),
    )
    samples, _ = render(scene)
    tuning = {"rate_hz": RATE_HZ, "frequency_hz": FREQUENCY_HZ}
    ends = detect(samples, **tuning, train_seconds=1, array=geometry, calibrated=True).ends
    for jammer in jammers:
        start = round(jammer.start_seconds * RATE_HZ)
        stop = start + round(jammer.seconds * RATE_HZ)
        matching_bearings = (
            end.bearings for end in ends if end.start_sample < stop and end.sample > start
        )
        yield samples[:, start:stop], next(matching_bearings, [])


def run_trials(
    array_name: str, echo_db: float | None, seed: int
) -> Iterator[tuple[float, list[float]]]:
    """Yield each jammer's JNR with the errors of `CURVE_STYLES` and its event's `error_deg`."""
    geometry, max_bearing_deg, max_search_deg = ARRAYS[array_name]
    rng = np.random.default_rng(seed)
    jammer_ladder = ladder(KINDS, LEVELS_DB, RATE_HZ, echo_db=echo_db, seed=seed)
    true_bearings_deg = rng.uniform(-max_bearing_deg, max_bearing_deg, len(jammer_ladder))
    jammers = list(map(set_bearing, jammer_ladder, true_bearings_deg))
    observations = estimate_bearings(geometry, jammers, seed)
    for jammer, true_deg, (samples, bearings) in zip(
        jammers, true_bearings_deg, observations, strict=True
    ):
        peaks_deg = find_music_peaks_deg(
            samples, geometry, FREQUENCY_HZ, max_search_deg, geometry.antennas - 1
        )
        music_errors_deg = (
            compute_separation_deg(peaks_deg, true_deg) if len(peaks_deg) else np.array([np.inf])
        )
        crb_deg = compute_cramer_rao_bound_deg(
            geometry, FREQUENCY_HZ, true_deg, jammer.jnr_db, samples.shape[1]
        )
        error_deg = float(compute_separation_deg(bearings[0].deg, true_deg)) if bearings else np.inf
        yield (
            jammer.jnr_db,
            [
                error_deg,
                music_errors_deg[0],
                music_errors_deg.min(),
                crb_deg,
                bearings[0].error_deg if bearings else 0,
            ],
        )


def report_error_by_jnr(seeds: Sequence[int], plot_path: Path | None) -> None:
    """Print the median errors. A jammer without a bearing counts as an infinite error."""
    figure = create_figure(8, 6)
    panels = figure.subplots(2, 2, sharex=True, sharey=True)
    for array_name, row in zip(ARRAYS, panels, strict=True):
        for echo_db, axes in zip((None, ECHO_DB), row, strict=True):
            title = f"{array_name}, {'no echo' if echo_db is None else f'echo at {echo_db:g} dB'}"
            results = [trial for seed in seeds for trial in run_trials(array_name, echo_db, seed)]
            errors_by_level = np.array(
                [
                    [errors for jnr_db, errors in results if jnr_db == level_db]
                    for level_db in LEVELS_DB
                ]
            )
            medians = np.median(errors_by_level[..., : len(CURVE_STYLES)], axis=1)
            print(f"\n{title}: median error in degrees, {errors_by_level.shape[1]} jammers per row")
            print("JNR dB   detect   MUSIC  nearest   bound  with a bearing  within its error")
            for level_db, rows, errors in zip(LEVELS_DB, errors_by_level, medians, strict=True):
                bearing_count, covered_count = (
                    np.isfinite(rows[:, 0]).sum(),
                    (rows[:, 0] <= rows[:, -1]).sum(),
                )
                columns = "".join(f"{error:8.2f}" for error in errors)
                print(f"{level_db:6} {columns} {bearing_count:16} {covered_count:17}", flush=True)
            for (label, style), curve in zip(CURVE_STYLES.items(), medians.T, strict=True):
                axes.semilogy(LEVELS_DB, curve, label=label, markersize=4, **style)
            axes.set(title=title, xlabel="JNR (dB)", ylabel="median error (°)")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.grid(alpha=0.3)
            axes.label_outer()
    if plot_path is not None:
        panels[0, 1].legend(fontsize=7, loc="lower left", frameon=False, labelspacing=0.1)
        save_png(figure, plot_path)


def draw_bearing_pair_deg(rng: np.random.Generator, max_bearing_deg: float) -> np.ndarray:
    """Return two uniform bearings that are at least `MIN_PAIR_SEPARATION_DEG` apart."""
    while True:
        pair_deg = rng.uniform(-max_bearing_deg, max_bearing_deg, 2)
        if compute_separation_deg(*pair_deg) >= MIN_PAIR_SEPARATION_DEG:
            return pair_deg


def report_jammer_pairs(seeds: Sequence[int]) -> None:
    """Print how often two simultaneous jammers are resolved. The second is up to 6 dB weaker."""
    print(
        f"\nTwo jammers, {MIN_PAIR_SEPARATION_DEG}° or more apart: "
        f"both within {MAX_PAIR_ERROR_DEG}°"
    )
    for array_name, (geometry, max_bearing_deg, _) in ARRAYS.items():
        successes: dict[float, list[bool]] = {level_db: [] for level_db in (0, 10, 20)}
        for seed in seeds:
            rng, jammers = np.random.default_rng(seed), []
            for first in ladder(KINDS, list(successes), RATE_HZ, echo_db=None, seed=seed):
                pair_deg = draw_bearing_pair_deg(rng, max_bearing_deg)
                weaker_db = first.jnr_db - rng.uniform(0, 6)
                second = Jammer("noise", weaker_db, first.start_seconds, first.seconds)
                jammers += map(set_bearing, (first, second), pair_deg)
            observations = list(estimate_bearings(geometry, jammers, seed))[::2]
            for first, second, (_, bearings) in zip(
                jammers[::2], jammers[1::2], observations, strict=True
            ):
                bearings_deg = np.array([bearing.deg for bearing in bearings])
                errors = (
                    compute_separation_deg(bearings_deg, jammer.place.bearing_deg)
                    for jammer in (first, second)
                )
                successes[first.jnr_db].append(
                    all((error < MAX_PAIR_ERROR_DEG).any() for error in errors)
                )
        print(
            f"{array_name}: "
            + ", ".join(
                f"{sum(flags)}/{len(flags)} at {level_db} dB"
                for level_db, flags in successes.items()
            )
        )
