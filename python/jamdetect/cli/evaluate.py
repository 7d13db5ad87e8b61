"""`jamdetect evaluate`: score detectors against ground truth or injected jammers."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from jamdetect import console
from jamdetect.cli import options
from jamdetect.cli.options.parameter_types import DECIBEL_LIST, NAME_LIST
from jamdetect.cli.options.simulation import (
    INJECTED_KINDS_HELP,
    omit_unset,
    seed_option,
    waveform_option,
)
from jamdetect.cli.paths import check_run_paths
from jamdetect.detectors import DETECTORS, make_detector
from jamdetect.errors import InputError
from jamdetect.files import atomic_write, check_writable
from jamdetect.settings import Settings
from jamdetect.units import format_count

if TYPE_CHECKING:
    from jamdetect.evaluation import Evaluation, Trials
    from jamdetect.ground_truth import Episode
    from jamdetect.profile import Profile
    from jamdetect.recordings import Recording
    from jamdetect.simulate import CustomWaveform

NON_NEGATIVE_INT = click.IntRange(min=0)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--detector",
    "detectors",
    type=NAME_LIST,
    multiple=True,
    metavar="NAMES",
    help=f"{', '.join(DETECTORS)} or module:Class; a comma-separated list, or all.",
)
@options.add_settings_options(
    "detector_options", "train_seconds", "profile", "false_alarms_per_hour", "min_duration_seconds"
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    help="Annotation label that marks jamming.  [default: jammer, jamming]",
)
@click.option(
    "--jammer",
    "kinds",
    type=NAME_LIST,
    metavar="KINDS",
    help=f"Inject {INJECTED_KINDS_HELP}; a comma-separated list, all or none.  "
    "[default: the first five, if FILE has no ground truth]",
)
@waveform_option
@click.option(
    "--jnr",
    "levels_db",
    type=DECIBEL_LIST,
    metavar="DB",
    help="JNRs to inject.  [default: -15,-10,-5,0,5,10,20]",
)
@click.option("--repeats", type=int, metavar="N", help="Episodes per kind and JNR.  [default: 4]")
@click.option(
    "--duration", type=float, metavar="SECONDS", help="Episode duration.  [default: 0.15]"
)
@seed_option
@click.option(
    "--max-missed",
    type=NON_NEGATIVE_INT,
    metavar="N",
    help="Exit with status 1 if more than N episodes are not called jamming.",
)
@click.option(
    "--from-jnr",
    "min_jnr_db",
    type=float,
    default=-math.inf,
    metavar="DB",
    help="Minimum JNR of the episodes that --max-missed counts.",
)
@click.option(
    "--max-false-alarms",
    type=NON_NEGATIVE_INT,
    metavar="N",
    help="Exit with status 1 on more than N false alarms.",
)
@click.option(
    "--plot",
    "plot_path",
    type=options.PATH,
    metavar="FILE.png",
    help="Plot detection probability against JNR.",
)
@click.option(
    "--scores",
    "scores_path",
    type=options.PATH,
    metavar="FILE.csv",
    help="Write each frame's score.",
)
@options.json_option
@options.add_input_options
@options.force_option
def evaluate(
    files: tuple[Path, ...],
    detectors: tuple[tuple[str, ...], ...],
    settings: Settings,
    profile: "Profile | None",
    labels: tuple[str, ...],
    max_missed: int | None,
    min_jnr_db: float,
    max_false_alarms: int | None,
    plot_path: Path | None,
    scores_path: Path | None,
    as_json: bool,
    input_options: options.InputOptions,
    force: bool,
    **injection_options: Any,
) -> None:
    """Score detectors against the ground truth in FILE, or against jammers injected into it.

    Multiple files are the channels of one recording.
    """
    from jamdetect.evaluation import tables
    from jamdetect.recordings import open_recording

    if plot_path is not None and plot_path.suffix.lower() != ".png":
        raise InputError(f"--plot must end in .png, got {plot_path}")
    check_run_paths({"--plot": plot_path, "--scores": scores_path}, recordings=files)
    for path in filter(None, (plot_path, scores_path)):
        check_writable(path, force)
    recording = open_recording(files, **input_options)
    if recording.samples is None:
        raise InputError("a pipe cannot be evaluated: save it to a file")
    rate_hz = recording.receiver.rate_hz
    episodes = _read_ground_truth(recording, labels)
    trials = _make_trials(recording, episodes, **injection_options)
    names = _select_detectors([name for group in detectors for name in group], recording, settings)
    if not as_json:
        console.print_heading(recording.name, recording.receiver, recording.samples)
    results = {}
    with console.print_recording_notes(recording), _open_score_file(scores_path) as score_file:
        for name in names:
            detector_settings = replace(settings, detector=name)
            result = results[name] = _evaluate_detector(
                recording, detector_settings, profile, episodes, trials, score_file
            )
            if as_json:
                console.print_line(json.dumps(tables.to_json_object(result, rate_hz)))
            else:
                for line in ["", *tables.format_table(result, rate_hz)]:
                    console.print_line(line)
    if plot_path is not None:
        from jamdetect.evaluation.curves import draw_curves
        from jamdetect.report.figures import save_png

        save_png(
            draw_curves({name: result.card for name, result in results.items()}, rate_hz), plot_path
        )
    for path in filter(None, (plot_path, scores_path)):
        console.print_line(f"Wrote {path}", err=True)
    failures = [
        f"{name}: {failure}"
        for name, result in results.items()
        for failure in result.find_limit_violations(max_missed, max_false_alarms, min_jnr_db)
    ]
    for failure in failures:
        console.print_line(failure, err=True)
    click.get_current_context().exit(1 if failures else 0)


def _read_ground_truth(recording: "Recording", labels: tuple[str, ...]) -> "list[Episode]":
    from jamdetect.ground_truth import JAMMING_LABELS, read_episodes

    episodes = read_episodes(recording, labels or JAMMING_LABELS)
    if labels and len(episodes) == len(read_episodes(recording, ())):
        existing_labels = sorted(
            {annotation.label[:40] for annotation in recording.annotations if annotation.label}
        )
        raise InputError(
            f"{recording.name} has no annotation labeled {' or '.join(map(repr, labels))}: "
            + (
                f"its labels are {', '.join(map(repr, existing_labels[:8]))}"
                if existing_labels
                else "it has none"
            )
        )
    return episodes


def _make_trials(
    recording: "Recording",
    episodes: "list[Episode]",
    kinds: tuple[str, ...] | None,
    waveform: "CustomWaveform | None",
    levels_db: tuple[float, ...] | None,
    repeats: int | None,
    duration: float | None,
    seed: int,
) -> "Trials | None":
    from jamdetect.evaluation import Trials
    from jamdetect.evaluation.runs import INJECTED_KINDS

    if waveform and kinds is None:
        kinds = ("custom",)
    overrides = omit_unset(kinds=kinds, levels_db=levels_db, repeats=repeats, seconds=duration)
    if kinds == ("none",) or (episodes and not overrides):
        return None
    if kinds == ("all",):
        overrides["kinds"] = (*INJECTED_KINDS, "custom") if waveform else INJECTED_KINDS
    trials = Trials(**overrides, seed=seed, waveform=waveform)
    console.print_note(
        f"{recording.name} is assumed free of jamming; "
        f"injecting {format_count(trials.episode_count, 'episode')}"
    )
    return trials


def _select_detectors(
    requested_names: list[str], recording: "Recording", settings: Settings
) -> list[str]:
    """Return the names of the detectors to run. `all` skips those that reject the receiver."""
    names = []
    for name in dict.fromkeys(requested_names or [settings.detector]):
        for candidate in DETECTORS if name == "all" else [name]:
            try:
                make_detector(candidate, recording.receiver, settings.detector_options)
                names.append(candidate)
            except InputError as error:
                if name != "all":
                    raise
                console.print_note(f"skipped: {error}")
    if not names:
        raise InputError(f"no detector supports {recording.name}")
    return list(dict.fromkeys(names))


@contextmanager
def _open_score_file(path: Path | None) -> Iterator[TextIO | None]:
    from jamdetect.evaluation.tables import SCORES_HEADER

    if path is None:
        yield None
        return
    with atomic_write(path) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        file.write(SCORES_HEADER)
        yield file


def _evaluate_detector(
    recording: "Recording",
    settings: Settings,
    profile: "Profile | None",
    episodes: "list[Episode]",
    trials: "Trials | None",
    score_file: TextIO | None,
) -> "Evaluation":
    from jamdetect import evaluation
    from jamdetect.evaluation.tables import make_score_writer

    with console.track_progress(
        None if trials else recording.samples, label=settings.detector
    ) as update_progress:
        return evaluation.evaluate(
            recording,
            settings,
            profile,
            episodes=episodes,
            trials=trials,
            on_samples=update_progress,
            on_run=make_score_writer(score_file, settings.detector) if score_file else None,
        )
