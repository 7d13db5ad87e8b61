"""Options that several commands share. Each group is passed to its command as one object."""

from jamdetect.cli.options.alerts import add_alert_options
from jamdetect.cli.options.common import (
    InputOptions,
    add_input_options,
    add_position_options,
    expect_option,
    force_option,
    json_option,
    per_antenna_option,
)
from jamdetect.cli.options.decorators import Decorator
from jamdetect.cli.options.detection import (
    add_detection_options,
    add_settings_options,
    resolve_command_settings,
)
from jamdetect.cli.options.parameter_types import HERTZ, PATH, ByteSize, Seconds

__all__ = [
    "HERTZ",
    "PATH",
    "ByteSize",
    "Decorator",
    "InputOptions",
    "Seconds",
    "add_alert_options",
    "add_detection_options",
    "add_input_options",
    "add_position_options",
    "add_settings_options",
    "expect_option",
    "force_option",
    "json_option",
    "per_antenna_option",
    "resolve_command_settings",
]
