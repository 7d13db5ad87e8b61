"""Options for the input format, the output format and the exit status."""

import functools
from typing import Any, TypedDict

import click

from jamdetect.cli.options.decorators import Command, Decorator, add_options
from jamdetect.cli.options.parameter_types import HERTZ


class InputOptions(TypedDict, total=False):
    """The keyword arguments of `open_recording`."""

    format: str | None
    rate_hz: float | None
    channels: int | None
    frequency_hz: float | None
    intermediate_frequency_hz: float | None


FREQUENCY_OPTION = click.option("--frequency", "frequency_hz", type=HERTZ, help="Center frequency.")
_INPUT_OPTIONS = [
    click.option(
        "--format",
        metavar="FORMAT",
        help="Raw sample format: cf32, ci16, ci8, cu8 or another SigMF datatype.",
    ),
    click.option("--rate", "rate_hz", type=HERTZ, help="Sample rate, such as 2.4M."),
    click.option(
        "--channels", type=int, metavar="N", help="Number of interleaved channels.  [default: 1]"
    ),
    click.option(
        "--intermediate-frequency",
        "intermediate_frequency_hz",
        type=HERTZ,
        help="The file holds real-valued samples, with the center frequency at this IF.",
    ),
]


def add_input_options(command: Command, frequency_option: Decorator = FREQUENCY_OPTION) -> Command:
    """Add the options of `open_recording`, passed as `input_options: InputOptions`."""

    @functools.wraps(command)
    def invoke_command(*args: Any, **kwargs: Any) -> Any:
        input_options = {name: kwargs.pop(name) for name in InputOptions.__annotations__}
        return command(*args, input_options=input_options, **kwargs)

    return add_options(invoke_command, [frequency_option, *_INPUT_OPTIONS])


def _parse_coordinates(ctx: Any, param: Any, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        first, second = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"expected two numbers and a comma, got {text!r}") from None
    return first, second


def add_position_options(command: Command) -> Command:
    """Add --at and --at-metres, each passed as a pair or None."""
    options = [
        click.option(name, metavar=metavar, callback=_parse_coordinates, help=help_text)
        for name, metavar, help_text in (
            ("--at", "LAT,LON", "Position in degrees."),
            ("--at-metres", "X,Y", "Or in meters east and north."),
        )
    ]
    return add_options(command, options)


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print only JSON, one object per line."
)
expect_option = click.option(
    "--expect",
    type=click.Choice(["clean", "jammed"]),
    help="Exit with status 1 if the verdict does not match.",
)
force_option = click.option("--force", is_flag=True, help="Overwrite existing output files.")
per_antenna_option = click.option(
    "--per-antenna", is_flag=True, help="Read the files as the channels of one recording, in order."
)
