"""`jamdetect null`: copy a recording with its jammers cancelled."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from jamdetect import console
from jamdetect.cli import options
from jamdetect.cli.paths import check_run_paths
from jamdetect.events import End, Health, Summary
from jamdetect.settings import Settings
from jamdetect.units import format_count, format_seconds

if TYPE_CHECKING:
    from jamdetect.profile import Profile

MAX_LISTED_EVENTS = 8


@click.command(short_help="Copy a recording with its jammers cancelled.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    "output_path",
    type=options.PATH,
    required=True,
    help="Output SigMF recording.",
)
@options.add_settings_options(
    "detector", "detector_options", "train_seconds", "profile", "false_alarms_per_hour", "strict"
)
@options.add_input_options
@options.force_option
def null(
    files: tuple[Path, ...],
    output_path: Path,
    settings: Settings,
    profile: Profile | None,
    input_options: options.InputOptions,
    force: bool,
) -> None:
    """Copy a recording of 2 to 16 coherent channels to cf32 SigMF, with its jammers cancelled.

    Length, channel count and timing are preserved, and samples outside jamming are unchanged.
    Multiple files are the channels of one recording. Specify the clean reference with --train or
    --profile.
    """
    from jamdetect.nulling.copying import NulledRecordingWriter
    from jamdetect.recordings import open_recording
    from jamdetect.recordings.sigmf_meta import list_sigmf_paths

    check_run_paths({"--output": list_sigmf_paths(output_path)}, recordings=files)
    recording = open_recording(files, **input_options)
    receiver = recording.receiver
    copy = NulledRecordingWriter(recording, output_path, settings, profile, force)
    console.print_heading(recording.name, receiver, recording.samples)
    end_events: list[End] = []
    with (
        console.print_recording_notes(recording),
        console.track_progress(recording.samples) as update_progress,
    ):
        for event in copy.write(update_progress):
            if isinstance(event, End | Health | Summary):
                console.print_event(event, receiver)
            if isinstance(event, End) and event.fault is None:
                end_events.append(event)
    filtered_duration = format_seconds(copy.filtered_sample_count / receiver.rate_hz)
    summary_text = (
        f"{filtered_duration} filtered, the rest" if copy.filtered_sample_count else "every sample"
    )
    console.print_line(f"Wrote {copy.path}: {summary_text} unchanged")
    unfiltered = [end for end in end_events if not copy.has_filtered(end)]
    if missed := [end for end in unfiltered if end.jamming]:
        console.print_note(
            f"not cancelled: {_format_event_ids(missed)}. A jammer must start after training,"
            " and exceed the noise and traffic in one direction"
        )
    if interfering := [end for end in end_events if not end.jamming and copy.has_filtered(end)]:
        console.print_note(
            f"cancelled for masking a known emitter: {_format_event_ids(interfering)}"
        )
    if not_jamming := [end for end in unfiltered if not end.jamming]:
        console.print_note(
            f"not jamming, so not cancelled: {_format_event_ids(not_jamming)}."
            " --strict cancels such events too"
        )


def _format_event_ids(end_events: list[End]) -> str:
    if len(end_events) > MAX_LISTED_EVENTS:
        return format_count(len(end_events), "event")
    return ", ".join(f"#{end.id}" for end in end_events)
