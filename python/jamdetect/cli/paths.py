"""The check that no output of a command replaces one of its inputs or another output."""

from collections.abc import Iterable
from pathlib import Path

import click

from jamdetect.files import PathsByRole, check_distinct_paths

# Options of several commands that can name an input file.
_SHARED_INPUT_OPTIONS = ("profile", "array")
# Key in the click context's `meta` for the recordings that options have already read.
_RECORDINGS_KEY = "jamdetect.option_recordings"


def register_recording(ctx: click.Context, path: Path) -> None:
    """Make `check_run_paths` protect a recording that an option's callback reads."""
    ctx.meta.setdefault(_RECORDINGS_KEY, []).append(path)


def check_run_paths(
    outputs: PathsByRole,
    inputs: PathsByRole | None = None,
    recordings: Iterable[Path] = (),
    updated_profile: Path | None = None,
) -> None:
    """Raise `InputError` if an output of the current command is another of its files.

    Call it once with all paths, before `check_writable`, whose message suggests --force.

    Args:
        outputs: The files that the command writes, keyed by option.
        inputs: The files that it reads. Those of --profile and --array are added.
        recordings: The recordings that it reads, as the user named them.
        updated_profile: An output that may also be the --profile, since it is derived from it.
    """
    ctx = click.get_current_context()
    all_inputs = {f"--{name}": ctx.params.get(name) for name in _SHARED_INPUT_OPTIONS}
    profile_path = all_inputs["--profile"]
    if updated_profile and profile_path and updated_profile.resolve() == profile_path.resolve():
        del all_inputs["--profile"]
    if recordings := [*recordings, *ctx.meta.get(_RECORDINGS_KEY, ())]:
        from jamdetect.recordings.directories import list_recording_files

        all_inputs["the input"] = list_recording_files(recordings)
    check_distinct_paths(outputs, {**all_inputs, **(inputs or {})})
