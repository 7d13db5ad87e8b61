"""The SOURCE argument and its options, for the commands that receive through GNU Radio."""

import functools
from dataclasses import fields
from typing import Any

import click

from jamdetect.cli.options.common import FREQUENCY_OPTION, add_input_options
from jamdetect.cli.options.decorators import Command, Decorator
from jamdetect.cli.options.parameter_types import HERTZ, Seconds
from jamdetect.errors import InputError
from jamdetect.live.scan import DEFAULT_DWELL_SECONDS, ScanPlan
from jamdetect.live.source_config import UNTUNABLE_KINDS, SourceConfig


def _parse_frequencies(ctx: Any, param: Any, text: str | None) -> tuple[float, ...]:
    return () if text is None else tuple(HERTZ(part, param, ctx) for part in text.split(","))


_SCAN_FREQUENCY_OPTION = click.option(
    "--frequency",
    "frequencies_hz",
    metavar="HZ[,HZ...]",
    callback=_parse_frequencies,
    help="Center frequency, or several to scan, such as 433.92M,868M.",
)


def _parse_driver_settings(ctx: Any, param: Any, pairs: tuple[str, ...]) -> dict[str, str]:
    driver_settings = {}
    for pair in pairs:
        key, separator, value = pair.partition("=")
        if not (key and separator):
            raise click.BadParameter(f"must be KEY=VALUE, such as biastee=true, got {pair!r}")
        driver_settings[key.strip()] = value.strip()
    return driver_settings


def add_scan_options(command: Command) -> Command:
    """Add the source options, with a list in --frequency and --dwell passed as `scan_plan`."""

    @click.option(
        "--dwell",
        "dwell_seconds",
        type=Seconds(),
        help="Duration of each visit of a scan, after the retune has settled.  "
        f"[default: {DEFAULT_DWELL_SECONDS:g}]",
    )
    @functools.wraps(command)
    def add_plan(*args: Any, dwell_seconds: float | None, **kwargs: Any) -> Any:
        frequencies_hz = kwargs.pop("frequencies_hz")
        plan = _make_scan_plan(kwargs["source_config"], frequencies_hz, dwell_seconds)
        return command(*args, scan_plan=plan, **kwargs)

    source_command = add_source_options(add_plan, _SCAN_FREQUENCY_OPTION)

    @functools.wraps(source_command)
    def invoke_command(*args: Any, **kwargs: Any) -> Any:
        frequency_hz = kwargs["frequencies_hz"][0] if kwargs["frequencies_hz"] else None
        return source_command(*args, frequency_hz=frequency_hz, **kwargs)

    return invoke_command


def _make_scan_plan(
    config: SourceConfig, frequencies_hz: tuple[float, ...], dwell_seconds: float | None
) -> ScanPlan | None:
    if len(frequencies_hz) < 2:
        if dwell_seconds is not None:
            raise InputError("--dwell needs several frequencies, such as --frequency 433.92M,868M")
        return None
    if config.kind in UNTUNABLE_KINDS:
        raise InputError(f"a {config.kind} source cannot be tuned: give one --frequency")
    return ScanPlan(frequencies_hz, dwell_seconds or DEFAULT_DWELL_SECONDS)


def add_source_options(command: Command, frequency_option: Decorator = FREQUENCY_OPTION) -> Command:
    """Add SOURCE and its options, passed as `source_config` and `duration`."""

    @click.argument("source")
    @functools.partial(add_input_options, frequency_option=frequency_option)
    @click.option(
        "--gain",
        "gain_db",
        type=float,
        metavar="DB",
        help="Receiver gain.  [default: the midpoint of the gain range; 32 on a HackRF]",
    )
    @click.option("--agc", is_flag=True, help="Enable AGC, which masks a noise floor rise.")
    @click.option("--antenna", metavar="PORT", help="Antenna port, such as RX2.")
    @click.option(
        "--setting",
        "driver_settings",
        metavar="KEY=VALUE",
        multiple=True,
        callback=_parse_driver_settings,
        help="Driver setting, such as biastee=true. May be repeated.",
    )
    @click.option(
        "--clock-source", metavar="NAME", help="Clock reference, such as external or gpsdo."
    )
    @click.option("--time-source", metavar="NAME", help="PPS source.")
    @click.option("--duration", type=Seconds(), help="Stop after this many seconds of samples.")
    @click.option(
        "--stall-timeout",
        "stall_timeout_seconds",
        type=Seconds(),
        default=SourceConfig.stall_timeout_seconds,
        show_default=True,
        help="Fail if the source delivers no samples for this duration.",
    )
    @functools.wraps(command)
    def invoke_command(*args: Any, input_options: Any, driver_settings: Any, **kwargs: Any) -> Any:
        field_names = {field.name for field in fields(SourceConfig)} - {"settings", *input_options}
        source_fields = {name: kwargs.pop(name) for name in field_names}
        return command(
            *args,
            source_config=SourceConfig(settings=driver_settings, **input_options, **source_fields),
            **kwargs,
        )

    return invoke_command
