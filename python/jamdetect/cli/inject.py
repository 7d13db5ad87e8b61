"""`jamdetect inject`: add a jammer to an existing recording."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jamdetect.cli.episode_summary import print_episode_summary
from jamdetect.cli.options import PATH, InputOptions, add_input_options, force_option
from jamdetect.cli.options.simulation import (
    INJECTED_KINDS_HELP,
    add_jammer_options,
    apply_jammer_options,
    array_option,
    seed_option,
    waveform_option,
)
from jamdetect.cli.paths import check_run_paths
from jamdetect.console import print_line, print_note, track_progress
from jamdetect.errors import InputError

if TYPE_CHECKING:
    from jamdetect.simulate import CustomWaveform


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option(
    "-o", "--output", "output_path", type=PATH, required=True, help="Output SigMF recording."
)
@click.option(
    "--jammer",
    "kind",
    metavar="KIND",
    help=f"{INJECTED_KINDS_HELP}.  [default: noise]",
)
@click.option(
    "--jnr",
    "jnr_db",
    type=float,
    default=10.0,
    metavar="DB",
    show_default=True,
    help="Jammer power relative to the recording's noise floor.",
)
@click.option(
    "--start",
    "start_seconds",
    type=float,
    metavar="SECONDS",
    help="Jammer start time.  [default: the midpoint of the recording]",
)
@click.option(
    "--duration",
    "duration_seconds",
    type=float,
    metavar="SECONDS",
    help="Jammer duration.  [default: half of the time after --start]",
)
@waveform_option
@add_jammer_options
@array_option
@seed_option
@add_input_options
@force_option
def inject(
    files: tuple[Path, ...],
    output_path: Path,
    kind: Any,
    jnr_db: float,
    start_seconds: float | None,
    duration_seconds: float | None,
    waveform: "CustomWaveform | None",
    array: str | None,
    seed: int,
    input_options: InputOptions,
    force: bool,
    **jammer_options: Any,
) -> None:
    """Copy a recording to cf32 SigMF, with a jammer added and annotated.

    Multiple files are the channels of one recording.
    """
    from jamdetect import simulate
    from jamdetect.geometry import parse_geometry
    from jamdetect.ground_truth import read_episodes
    from jamdetect.recordings import SigmfWriter, open_recording
    from jamdetect.recordings.sigmf_meta import list_sigmf_paths

    check_run_paths({"--output": list_sigmf_paths(output_path)}, recordings=files)
    if jammer_options["bearing_deg"] is not None and array is None:
        raise InputError("--bearing requires the antenna positions: specify --array")
    clean = open_recording(files, **input_options)
    receiver, noise_powers = clean.receiver, simulate.measure_noise_floor(clean)
    recording_seconds = (clean.samples or 0) / receiver.rate_hz
    start_seconds = recording_seconds / 2 if start_seconds is None else start_seconds
    if duration_seconds is None:
        duration_seconds = (
            (recording_seconds - start_seconds) / 2
            if start_seconds < recording_seconds
            else math.inf
        )
    kind = kind or ("custom" if waveform else "noise")
    jammer = apply_jammer_options(
        simulate.Jammer(kind, jnr_db, start_seconds, duration_seconds, waveform=waveform),
        jammer_options,
    )
    geometry = None if array is None else parse_geometry(array, receiver.antennas)
    jammed = simulate.inject(clean, [jammer], seed, geometry, noise_powers)
    if jammed.annotations == clean.annotations:
        raise InputError(
            f"the {kind} jammer would never transmit between {start_seconds:g} s and "
            f"{min(start_seconds + duration_seconds, recording_seconds):g} s: "
            "change --start or --duration"
        )
    writer = SigmfWriter(
        output_path,
        receiver,
        force,
        annotations=jammed.annotations,
        breaks=clean.breaks,
        original=clean.metadata,
    )
    with writer, track_progress(jammed.samples) as update_progress:
        for chunk in jammed.chunks():
            writer.write(chunk)
            update_progress(chunk.shape[1])
    for text in clean.notes:
        print_note(text)
    noise_levels_dbfs = (
        f"{10 * math.log10(power):.1f}" if power else "dead" for power in noise_powers
    )
    print_line(f"Noise floor of {clean.name}: {', '.join(noise_levels_dbfs)} dBFS")
    print_episode_summary(writer.meta_path, receiver, writer.sample_count, read_episodes(jammed))
