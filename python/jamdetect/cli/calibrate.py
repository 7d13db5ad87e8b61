"""`jamdetect calibrate`: measure an array's channels, for bearings."""

from __future__ import annotations

import cmath
import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jamdetect import console
from jamdetect.cli import options
from jamdetect.cli.paths import check_run_paths
from jamdetect.errors import InputError, prefix_errors
from jamdetect.settings import Settings
from jamdetect.units import format_seconds

if TYPE_CHECKING:
    from jamdetect.pipeline.array_calibration import CalibrationResult


@click.command(short_help="Measure an array's channels, for bearings.")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option("--bearing", type=float, metavar="DEGREES", help="Bearing of the calibration source.")
@click.option("--splitter", is_flag=True, help="The source feeds all channels through a splitter.")
@click.option(
    "--profile", type=options.PATH, metavar="PROFILE", help="Add the calibration to this profile."
)
@click.option(
    "-o",
    "--output",
    "output_path",
    type=options.PATH,
    metavar="PROFILE",
    help="Output profile.  [default: the --profile file]",
)
@options.add_settings_options("train_seconds", "array")
@options.add_input_options
@options.force_option
def calibrate(
    files: tuple[Path, ...],
    bearing: float | None,
    splitter: bool,
    profile: Path | None,
    output_path: Path | None,
    settings: Settings,
    input_options: options.InputOptions,
    force: bool,
) -> None:
    """Measure each channel's gain, phase and delay, and store them in a profile.

    The recording must contain one source, at a known --bearing or through a --splitter. The profile
    comes from `learn`, or with --train from the start of the recording, before the source
    transmits. Multiple files are the channels of one recording.
    """
    profile_path = output_path or profile
    if splitter == (bearing is not None):
        raise InputError("specify exactly one of --bearing or --splitter")
    if (profile is None) == (settings.train_seconds is None) or profile_path is None:
        raise InputError(
            "a calibration is stored in a profile: specify --profile, or --train and -o"
        )
    from jamdetect.files import check_writable, lock_for_update
    from jamdetect.geometry import parse_geometry
    from jamdetect.pipeline import array_calibration
    from jamdetect.pipeline.offline import learn_profile
    from jamdetect.profile import load_profile, save_profile
    from jamdetect.recordings import open_recording
    from jamdetect.recordings.spatial import apply_array_metadata

    check_run_paths({"--output": profile_path}, recordings=files, updated_profile=profile_path)
    check_writable(profile_path, overwrite=force or profile_path == profile)
    click.get_current_context().with_resource(lock_for_update(profile_path))
    recording = open_recording(files, **input_options)
    receiver = recording.receiver
    with console.print_recording_notes(recording):
        array = apply_array_metadata(settings, recording).array
        geometry = parse_geometry(array, receiver.antennas) if isinstance(array, str) else array
        if profile is not None:
            reference = load_profile(profile)
        elif recording.samples is None:
            raise InputError("--train reads the input twice: specify a file, or --profile")
        else:
            training_chunks = recording.chunks(
                0, round((settings.train_seconds or 0) * receiver.rate_hz)
            )
            reference, warnings = learn_profile(receiver, [training_chunks], Settings())
            for detail in {warning.detail for warning in warnings if not warning.over}:
                console.print_line(f"Warning: {detail}", err=True)
        with prefix_errors(recording.name):
            measurement = array_calibration.calibrate_array(recording, reference, geometry, bearing)
    save_profile(measurement.profile, profile_path)
    _print_calibration(measurement, profile_path)
    if profile is not None and not measurement.is_phase_verified:
        console.print_note(
            "no known emitter was received to verify the channel phases against the profile;"
            " if the receiver was restarted or retuned since `learn`, repeat both commands"
        )


def _print_calibration(measurement: CalibrationResult, profile_path: Path) -> None:
    console.print_line(
        f"Calibrated {profile_path} on {format_seconds(measurement.duration_seconds)} of a source"
        f" {measurement.snr_db:.0f} dB over the noise"
    )
    console.print_line("  channel  gain (dB)  phase (°)  delay (samples)")
    calibration = measurement.calibration
    for channel, gain in enumerate(calibration.gains):
        gain_db, phase_deg = 20 * math.log10(abs(gain)), math.degrees(cmath.phase(gain))
        delay = f"{calibration.delays_samples[channel]:+.2f}" if measurement.is_wideband else "-"
        console.print_line(f"  {channel:7}  {gain_db:+9.2f}  {phase_deg:+9.1f}  {delay:>15}")
    if not measurement.is_wideband:
        console.print_note(
            "the source bandwidth is too low to measure delays; assuming equal delays"
        )
