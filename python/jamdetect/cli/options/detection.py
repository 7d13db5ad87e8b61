"""Options that set the fields of `Settings` and select a profile."""

import functools
import json
from dataclasses import fields
from typing import TYPE_CHECKING, Any

import click

from jamdetect.cli.options.decorators import Command, Decorator, add_options
from jamdetect.cli.options.parameter_types import PATH, FrequencyRange
from jamdetect.detectors import DETECTORS
from jamdetect.settings import Settings

if TYPE_CHECKING:
    from jamdetect.profile import Profile

# Key in the click context's `meta` for the settings specified on the command line.
_OVERRIDES_KEY = "jamdetect.settings_overrides"


def _parse_detector_options(
    ctx: Any, param: Any, pairs: tuple[str, ...]
) -> dict[str, object] | None:
    values: dict[str, object] = {}
    for pair in pairs:
        name, separator, text = pair.partition("=")
        if not (name and separator):
            raise click.BadParameter(f"must be NAME=VALUE, got {pair!r}")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        values[name.replace("-", "_")] = value
    return values or None


# Keyed by field name in Settings. An option value of None selects the field's default.
_SETTINGS_OPTIONS = {
    "detector": click.option(
        "--detector",
        metavar="NAME",
        help=f"{', '.join(DETECTORS)} or module:Class.  "
        f"[default: the profile's, else {Settings.detector}]",
    ),
    "detector_options": click.option(
        "--detector-option",
        "detector_options",
        metavar="NAME=VALUE",
        multiple=True,
        callback=_parse_detector_options,
        help="Keyword argument of the detector. May be repeated.",
    ),
    "train_seconds": click.option(
        "--train",
        "train_seconds",
        type=float,
        metavar="SECONDS",
        help="Training duration. The start of the input must be clean for this duration.",
    ),
    "profile": click.option(
        "--profile", type=PATH, metavar="PROFILE", help="Clean reference saved by `learn`."
    ),
    "false_alarms_per_hour": click.option(
        "--false-alarms",
        "false_alarms_per_hour",
        type=float,
        metavar="PER_HOUR",
        help="Target false-alarm rate. A higher rate increases sensitivity.  "
        f"[default: {Settings.false_alarms_per_hour:g}]",
    ),
    "min_duration_seconds": click.option(
        "--min-duration",
        "min_duration_seconds",
        type=float,
        metavar="SECONDS",
        help="Discard shorter events.",
    ),
    "strict": click.option(
        "--strict", is_flag=True, help="Count unfamiliar transmitters as jamming."
    ),
    "hog_share": click.option(
        "--hog-share",
        type=float,
        metavar="FRACTION",
        help="Fraction of 10 s for which a transmitter may hold a packet or protected channel.  "
        f"[default: {Settings.hog_share:g}]",
    ),
    "protect": click.option(
        "--protect",
        type=FrequencyRange(),
        multiple=True,
        help="Absolute frequencies that count as a channel in use. May be repeated.",
    ),
    "array": click.option(
        "--array",
        metavar="GEOMETRY",
        help="For bearings: linear:SPACING or circular:RADIUS in meters, or a file of positions.",
    ),
    "calibrated": click.option(
        "--calibrated", is_flag=True, help="The receiver's channels are already phase-calibrated."
    ),
}


def resolve_command_settings(profile: "Profile", **changes: Any) -> Settings:
    """Return the current command's settings, resolved against `profile`, with `changes` applied."""
    from jamdetect.settings import make_settings

    values = click.get_current_context().meta[_OVERRIDES_KEY] | changes
    return make_settings(profile.detector if profile else None, **values)


def add_settings_options(*names: str) -> Decorator:
    """Add the options for the Settings fields in `names`, passed as `settings: Settings`.

    The name `profile` adds --profile, passed loaded as `profile: Profile | None`.
    """

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def invoke_command(*args: Any, **kwargs: Any) -> Any:
            overrides = {f.name: kwargs.pop(f.name) for f in fields(Settings) if f.name in names}
            overrides = {name: value for name, value in overrides.items() if value is not None}
            click.get_current_context().meta[_OVERRIDES_KEY] = overrides
            if "profile" in names and kwargs["profile"] is not None:
                from jamdetect.profile import load_profile

                kwargs["profile"] = load_profile(kwargs["profile"])
                return command(
                    *args, settings=resolve_command_settings(kwargs["profile"]), **kwargs
                )
            return command(*args, settings=Settings(**overrides), **kwargs)

        return add_options(invoke_command, [_SETTINGS_OPTIONS[name] for name in names])

    return decorate_command


add_detection_options = add_settings_options(*_SETTINGS_OPTIONS)
