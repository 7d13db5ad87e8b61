"""The options of a web server, and those of a station that reports to one."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from jamdetect.cli.options.common import add_position_options
from jamdetect.cli.options.decorators import Command, Decorator, add_options
from jamdetect.cli.options.parameter_types import PATH, ByteSize
from jamdetect.reporting.settings import SERVER_NAME


@dataclass(frozen=True)
class ServerOptions:
    http: str | None = None
    http_password_file: Path | None = None
    http_host: tuple[str, ...] = ()
    http_certificate: Path | None = None
    history: Path | None = None
    history_limit: int | None = None

    @property
    def input_paths(self) -> dict[str, Path | None]:
        return {
            "--http-password-file": self.http_password_file,
            "--http-certificate": self.http_certificate,
        }


@dataclass(frozen=True)
class ReportingOptions:
    servers: tuple[str, ...] = ()
    keys: Path | None = None
    at: tuple[float, float] | None = None
    at_metres: tuple[float, float] | None = None
    heading_deg: float | None = None


servers_option = click.option(
    "--to",
    "servers",
    metavar="[NAME@]ADDRESS",
    multiple=True,
    help=f"Report to `jamdetect serve`. NAME is its key, if not `{SERVER_NAME}`. May be repeated.",
)
_REPORTING_OPTIONS: list[Decorator] = [
    servers_option,
    click.option("--keys", type=PATH, metavar="DIRECTORY", help="The keys for --to."),
    add_position_options,
    click.option(
        "--heading",
        "heading_deg",
        type=float,
        metavar="DEGREES",
        help="Where the array's front points, clockwise from true north.",
    ),
]
_SERVER_OPTIONS = [
    click.option(
        "--http-password-file",
        type=PATH,
        metavar="FILE",
        help="The page's password is this file's first line, or else $JAMDETECT_HTTP_PASSWORD.",
    ),
    click.option(
        "--http-host",
        metavar="NAME",
        multiple=True,
        help="Also answer to this host name. May be repeated.",
    ),
    click.option(
        "--http-certificate",
        type=PATH,
        metavar="FILE",
        help="Serve HTTPS, with the certificate and the key in this PEM file.",
    ),
    click.option(
        "--history",
        type=PATH,
        metavar="FILE",
        help="The page's database.  [default: in ~/.local/state/jamdetect]",
    ),
    click.option(
        "--history-limit",
        type=ByteSize(),
        help="Its maximum size; the oldest events are deleted first.  [default: 2G]",
    ),
]


def add_server_options(default_port: str | None = None) -> Decorator:
    """Add --http and its options, passed as `server_options: ServerOptions`."""
    http_option = click.option(
        "--http",
        metavar="[HOST:]PORT",
        default=default_port,
        show_default=True,
        help="Serve the web page. A bare port binds to loopback; any other HOST needs a password.",
    )
    return _group_options("server_options", ServerOptions, [http_option, *_SERVER_OPTIONS])


def _group_options(name: str, group: Any, options: Sequence[Decorator]) -> Decorator:
    """Return a decorator that adds `options`, and passes them as one dataclass `group`."""

    def decorate_command(command: Command) -> Command:
        @functools.wraps(command)
        def invoke_command(**kwargs: Any) -> Any:
            values = group(**{field.name: kwargs.pop(field.name) for field in fields(group)})
            return command(**kwargs, **{name: values})

        return add_options(invoke_command, options)

    return decorate_command


add_reporting_options = _group_options("reporting_options", ReportingOptions, _REPORTING_OPTIONS)
