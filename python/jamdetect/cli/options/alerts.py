"""The options that send events to the operator's own systems."""

import functools
from dataclasses import fields
from typing import Any

import click

from jamdetect.alerts.options import PASSWORD_VARIABLE, AlertOptions
from jamdetect.cli.options.decorators import Command
from jamdetect.cli.options.parameter_types import PATH, Seconds


def add_alert_options(command: Command) -> Command:
    """Add --publish, --command and --mqtt, and pass them as `alert_options`."""

    @click.option(
        "--publish",
        metavar="PORT|ADDRESS",
        help="Publish events as JSON on a ZeroMQ socket. A bare port binds to loopback.",
    )
    @click.option(
        "--command",
        metavar="COMMAND",
        help="Run COMMAND, without a shell, when jamming begins or ends or health changes. "
        "It receives the event on standard input.",
    )
    @click.option(
        "--hold-off",
        "hold_off_seconds",
        type=Seconds(allow_zero=True),
        default=AlertOptions.hold_off_seconds,
        show_default=True,
        help="Minimum interval between runs of --command per topic.",
    )
    @click.option(
        "--command-timeout",
        "command_timeout_seconds",
        type=Seconds(),
        default=AlertOptions.command_timeout_seconds,
        show_default=True,
        help="Time after which --command is killed.",
    )
    @click.option(
        "--mqtt",
        metavar="URL",
        help="Publish state and events to mqtt://[USER@]HOST[:PORT][/TOPIC]. mqtts:// uses TLS.",
    )
    @click.option(
        "--mqtt-password-file",
        type=PATH,
        metavar="FILE",
        help=f"Its first line is the password.  [default: ${PASSWORD_VARIABLE}]",
    )
    @click.option(
        "--mqtt-ca",
        type=PATH,
        metavar="FILE",
        help="PEM certificates that verify the broker.  [default: the system's]",
    )
    @click.option(
        "--mqtt-discovery",
        metavar="PREFIX",
        default=AlertOptions.mqtt_discovery,
        show_default=True,
        help="Home Assistant's discovery prefix. An empty one disables discovery.",
    )
    @functools.wraps(command)
    def invoke_command(*args: Any, **kwargs: Any) -> Any:
        values = {field.name: kwargs.pop(field.name) for field in fields(AlertOptions)}
        return command(*args, alert_options=AlertOptions(**values), **kwargs)

    return invoke_command
