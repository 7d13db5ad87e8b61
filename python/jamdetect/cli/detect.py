"""`jamdetect detect`: find jamming in recordings."""

from __future__ import annotations

import os
import signal
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jamdetect import console
from jamdetect.cli import options
from jamdetect.cli.expectation import check_expectation, report_expectation
from jamdetect.cli.paths import check_run_paths
from jamdetect.errors import InputError
from jamdetect.events import Event, Summary, Verdict
from jamdetect.settings import Settings
from jamdetect.units import format_count

if TYPE_CHECKING:
    from jamdetect.batch import Outcome
    from jamdetect.profile import Profile
    from jamdetect.recordings import Recording
    from jamdetect.recordings.annotate import Annotator
    from jamdetect.recordings.survey import Survey


@click.command(short_help="Find jamming in recordings.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@options.add_detection_options
@options.expect_option
@options.json_option
@click.option(
    "--report",
    "report_path",
    type=options.PATH,
    metavar="PAGE.html",
    help="Write a report, or a .png overview.",
)
@click.option(
    "--annotate",
    "annotation_path",
    type=options.PATH,
    metavar="OUT",
    help="Write the events as SigMF annotations.",
)
@options.force_option
@options.add_input_options
@options.per_antenna_option
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Number of files to process in parallel.  [default: one per core]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Process the files on this Dask cluster.")
def detect(
    files: tuple[Path, ...],
    settings: Settings,
    profile: Profile | None,
    expect: str | None,
    as_json: bool,
    report_path: Path | None,
    annotation_path: Path | None,
    force: bool,
    input_options: options.InputOptions,
    per_antenna: bool,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Find jamming in recordings: IQ files, power surveys, directories, or - for stdin.

    A power survey is the CSV of rtl_power, hackrf_sweep or soapy_power.

    Specify the clean reference with --train or --profile. With neither, the first second of each
    recording (16 sweeps of a survey) is the reference, and the verdict is at best `unchanged`.

    Exit status: 0 done, 1 --expect not met, 2 invalid input.
    """
    check_expectation(expect, settings, profile)
    from jamdetect.recordings.directories import find_recordings
    from jamdetect.recordings.inputs import open_input
    from jamdetect.recordings.raw import STANDARD_INPUT

    paths = find_recordings(files)
    if scheduler is None and (per_antenna or len(paths) == 1):
        recording = open_input(paths, **input_options)
        annotator = _prepare_outputs(recording, paths, report_path, annotation_path, force)
        # Events from a directory include the file name, even if it contains only one recording.
        extra_fields = {"file": recording.name} if files[0].is_dir() else {}
        with _close_stdin_on_interrupt() if paths == [STANDARD_INPUT] else nullcontext():
            verdict = _process_recording(
                recording,
                settings,
                profile,
                as_json,
                extra_fields,
                report_path,
                annotator,
                has_other_result=bool(expect or report_path or annotator),
            )
        sys.exit(report_expectation(verdict, expect))
    for name, is_specified in (
        ("--report", report_path),
        ("--annotate", annotation_path),
        ("--per-antenna", per_antenna),
        ("standard input", STANDARD_INPUT in paths),
    ):
        if is_specified:
            raise InputError(f"{name} requires exactly one recording and no --scheduler")
    from jamdetect.batch import detect_many

    outcomes = detect_many(
        paths, jobs=jobs, scheduler=scheduler, profile=profile, **input_options, **vars(settings)
    )
    sys.exit(_print_outcomes(outcomes, len(paths), expect, as_json))


def _prepare_outputs(
    recording: Recording | Survey,
    input_paths: list[Path],
    report_path: Path | None,
    annotation_path: Path | None,
    force: bool,
) -> Annotator | None:
    """Check the output paths, and return the writer of --annotate."""
    from jamdetect.recordings.annotate import Annotator
    from jamdetect.recordings.survey import Survey

    annotator = None
    if annotation_path is not None:
        if isinstance(recording, Survey):
            raise InputError("a power survey has no samples to annotate: use --json or --report")
        annotator = Annotator(recording, annotation_path)
    annotation_paths = annotator.replaced_paths if annotator else None
    check_run_paths(
        {"--report": report_path, "--annotate": annotation_paths}, recordings=input_paths
    )
    if annotator is not None:
        annotator.check_writable(force)
    if report_path is not None:
        from jamdetect.report import check_report_path

        check_report_path(report_path, force)
    return annotator


def _process_recording(
    recording: Recording | Survey,
    settings: Settings,
    profile: Profile | None,
    as_json: bool,
    extra_fields: dict[str, str],
    report_path: Path | None,
    annotator: Annotator | None,
    has_other_result: bool,
) -> Verdict:
    """Print one recording's events as they are detected, then write the requested files."""
    from jamdetect.api import find_events
    from jamdetect.recordings.survey import Survey

    score_collector = None
    stream_collector: StreamCollector | SurveyCollector | None = None
    if report_path is not None:
        from jamdetect.report import ScoreCollector, StreamCollector, SurveyCollector, write_report

        score_collector = ScoreCollector()
        if isinstance(recording, Survey):
            stream_collector = SurveyCollector(recording)
            recording = stream_collector.tap_survey(recording)
        elif recording.samples is None:
            stream_collector = StreamCollector(recording.name, recording.receiver)
            recording = stream_collector.tap_recording(recording)
    if not as_json:
        console.print_heading(recording.name, recording.receiver, recording.samples)
    events: list[Event] = []
    with (
        console.print_recording_notes(recording),
        console.track_progress(recording.samples) as update_progress,
    ):
        for event in find_events(recording, settings, profile, update_progress, score_collector):
            console.print_event(event, recording.receiver, as_json, **extra_fields)
            if console.is_stdout_closed() and not has_other_result:
                sys.exit(0)
            if stream_collector is not None:
                stream_collector.add_event(event)
            elif report_path or annotator:
                events.append(event)
    if report_path is not None:
        report_source = stream_collector or recording
        assert not isinstance(report_source, Survey)
        write_report(report_path, report_source, events, score_collector)
        console.print_line(f"Wrote {report_path}", err=True)
    if annotator is not None:
        annotator.write(events)
        console.print_line(f"Wrote {annotator.meta_path}", err=True)
    assert isinstance(event, Summary)
    return event.verdict


def _print_outcomes(
    outcomes: Iterable[Outcome], recording_count: int, expect: str | None, as_json: bool
) -> int:
    """Print each recording's events as a block, and return the highest exit status."""
    from jamdetect.batch import Failure

    exit_code = 0
    verdict_counts: Counter[str] = Counter()
    with console.track_progress(recording_count, unit="file") as update_progress:
        for outcome in outcomes:
            if isinstance(outcome, Failure):
                console.print_line(f"Error: {outcome.message}", err=True)
                verdict_counts["failed"] += 1
                exit_code = 2
            else:
                if not as_json:
                    console.print_heading(outcome.name, outcome.receiver, outcome.summary.samples)
                for text in outcome.notes:
                    console.print_note(f"{outcome.name}: {text}")
                for event in outcome.events:
                    console.print_event(event, outcome.receiver, as_json, file=outcome.name)
                verdict_counts[outcome.verdict] += 1
                exit_code = max(
                    exit_code, report_expectation(outcome.verdict, expect, outcome.name)
                )
            if not as_json:
                console.print_line("")
            update_progress(1)
            if console.is_stdout_closed() and expect is None:
                break
    if not as_json:
        counts = ", ".join(
            f"{count} {verdict}" for verdict, count in sorted(verdict_counts.items())
        )
        console.print_line(f"{format_count(recording_count, 'recording')}: {counts}")
    return exit_code


@contextmanager
def _close_stdin_on_interrupt() -> Iterator[None]:
    """Make the first SIGINT close standard input, so that an unbounded pipe yields a verdict."""

    def close_stdin(*_: object) -> None:
        signal.signal(signal.SIGINT, previous_handler)
        with Path(os.devnull).open("rb") as null_device:
            os.dup2(null_device.fileno(), sys.stdin.fileno())

    previous_handler = signal.signal(signal.SIGINT, close_stdin)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous_handler)
