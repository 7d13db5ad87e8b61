"""Options of `simulate`, `inject` and `evaluate`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from jamdetect.cli.options.decorators import Command, add_options
from jamdetect.cli.options.parameter_types import HERTZ, PATH
from jamdetect.cli.paths import register_recording
from jamdetect.errors import InputError

if TYPE_CHECKING:
    from jamdetect.simulate import CustomWaveform, Jammer

# The kinds that can be injected, for help texts, which must not import the simulator.
INJECTED_KINDS_HELP = (
    "noise, tone, chirp, pulsed, reactive, multitone, hopping, modulated, fm-noise, triangle, "
    "free-running, random-pulsed, repeater, creeping"
)


def _load_waveform(
    ctx: click.Context, param: click.Parameter, path: Path | None
) -> "CustomWaveform | None":
    if path is None:
        return None
    from jamdetect.simulate import load_waveform

    register_recording(ctx, path)
    try:
        return load_waveform(path)
    except InputError as error:
        raise click.BadParameter(
            f"{error} (a waveform file must state its format, in metadata or as a suffix such "
            "as .cf32; --format and --rate do not apply to it)"
        ) from error


waveform_option = click.option(
    "--waveform",
    type=PATH,
    metavar="FILE",
    callback=_load_waveform,
    help="A recording that the jammer `custom` repeats. It makes that kind the default.",
)
seed_option = click.option(
    "--seed", type=int, default=1, show_default=True, help="Random seed; it determines the samples."
)
array_option = click.option(
    "--array", metavar="GEOMETRY", help="linear:SPACING, circular:RADIUS or a file of positions."
)

_JAMMER_OPTIONS = [
    click.option(
        "--offset", "offset_hz", type=HERTZ, help="Jammer offset from the center frequency."
    ),
    click.option("--bandwidth", "bandwidth_hz", type=HERTZ, help="Occupied or swept bandwidth."),
    click.option(
        "--period",
        "period_seconds",
        type=float,
        metavar="SECONDS",
        help="Sweep or pulse period, or dwell time of a hop.",
    ),
    click.option(
        "--duty", type=float, metavar="FRACTION", help="Pulse duty cycle.  [default: 0.25]"
    ),
    click.option(
        "--modulation",
        metavar="NAME",
        help="qpsk, fsk or ofdm, for `modulated`.  [default: random]",
    ),
    click.option("--tones", "tone_count", type=int, metavar="N", help="Tone count of `multitone`."),
    click.option("--bearing", "bearing_deg", type=float, metavar="DEGREES", help="Jammer bearing."),
    click.option(
        "--echo",
        "echo_db",
        type=float,
        metavar="DB",
        help="Echo power relative to the direct path.",
    ),
]


def add_jammer_options(command: Command) -> Command:
    """Add the options for the fields of a Jammer and its Place; see `apply_jammer_options`."""
    return add_options(command, _JAMMER_OPTIONS)


def omit_unset(**values: Any) -> dict[str, Any]:
    """Return the `values` that are not None, so that the others keep the library's defaults."""
    return {name: value for name, value in values.items() if value is not None}


def apply_jammer_options(jammer: "Jammer", jammer_options: dict[str, Any]) -> "Jammer":
    """Return a copy of `jammer` with the `jammer_options` that are not None."""
    overrides = omit_unset(**jammer_options)
    place_overrides = {
        name: overrides.pop(name) for name in ("bearing_deg", "echo_db") if name in overrides
    }
    return replace(jammer, place=replace(jammer.place, **place_overrides), **overrides)
