"""`jamdetect learn`: save a site's clean reference as a profile."""

from pathlib import Path

import click

from jamdetect import console
from jamdetect.cli import options
from jamdetect.cli.paths import check_run_paths
from jamdetect.settings import Settings
from jamdetect.text import describe_receiver
from jamdetect.units import format_count, format_seconds


@click.command(short_help="Train a site's profile on clean recordings.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "-o",
    "--output",
    "output_path",
    type=options.PATH,
    required=True,
    metavar="PROFILE",
    help="Output profile.",
)
@click.option("--update", is_flag=True, help="Add the recordings to the existing PROFILE.")
@options.force_option
@options.add_settings_options("detector", "detector_options")
@options.add_input_options
@options.per_antenna_option
def learn(
    files: tuple[Path, ...],
    output_path: Path,
    update: bool,
    force: bool,
    settings: Settings,
    input_options: options.InputOptions,
    per_antenna: bool,
) -> None:
    """Train a site's profile, for --profile. Every sample of the files is assumed clean.

    The files, or directories, must come from one receiver at one sample rate and frequency.
    Power surveys must have the same bins.
    """
    from jamdetect.api import learn_from_inputs
    from jamdetect.files import check_writable, lock_for_update
    from jamdetect.profile import SURVEY_DETECTOR, load_profile, save_profile
    from jamdetect.recordings.directories import find_recordings
    from jamdetect.recordings.inputs import open_input

    paths = find_recordings(files)
    check_run_paths({"--output": output_path}, recordings=paths)
    check_writable(output_path, overwrite=force or update)
    click.get_current_context().with_resource(lock_for_update(output_path))
    base_profile = load_profile(output_path) if update else None
    if base_profile is not None:
        settings = options.resolve_command_settings(base_profile)
    path_groups = [paths] if per_antenna else [[path] for path in paths]
    recordings = [open_input(path_group, **input_options) for path_group in path_groups]
    has_pipe = any(recording.samples is None for recording in recordings)
    sample_count = sum(recording.samples or 0 for recording in recordings)
    with (
        console.print_recording_notes(*recordings),
        console.track_progress(None if has_pipe else sample_count) as update_progress,
    ):
        profile, warnings = learn_from_inputs(recordings, settings, base_profile, update_progress)
    for warning in warnings:
        console.print_line(f"Warning: {warning.detail}", err=True)
    save_profile(profile, output_path)
    receiver = recordings[0].receiver
    if profile.detector != SURVEY_DETECTOR:
        receiver = (profile.find_band(receiver) or profile).receiver
    duration_text = "" if has_pipe else f"{format_seconds(sample_count / receiver.rate_hz)} in "
    console.print_line(
        f"{'Updated' if update else 'Saved'} {output_path}: {describe_receiver(receiver)}, "
        f"{profile.detector} detector"
    )
    console.print_line(f"  Reference: {duration_text}{format_count(len(recordings), 'recording')}")
