"""From a command's web options to a server, the stations' destinations, and their files."""

import os
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import click
import msgspec

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.cli.options.web import ReportingOptions, ServerOptions
from jamdetect.console import print_line
from jamdetect.errors import InputError
from jamdetect.files import check_writable, create_state_directory, lock_file
from jamdetect.history.records import Position
from jamdetect.reporting.client import Destination
from jamdetect.web.process import OUTPUT_NAME, ServerProcess
from jamdetect.web.settings import (
    DEFAULT_HISTORY_LIMIT_BYTES,
    HttpSettings,
    ServerSettings,
    make_http_settings,
)

MAX_STATION_NAME_LENGTH = 64


@dataclass(frozen=True)
class StationFiles:
    """Where a station keeps its history and its outboxes, unless an option names a file.

    They are beside `state_path`, or else in the user's state directory. A simulated station has
    temporary ones there instead, so that its events never mix with those of a radio.
    """

    station: str
    state_path: Path | None = None
    is_simulated: bool = False

    def get_path(self, suffix: str, instance: str = "") -> Path | None:
        """Return a file's path. `instance` separates monitors of one name that have no state."""
        if self.state_path is not None:
            return self.state_path.with_name(f"{self.state_path.name}.{suffix}")
        if self.is_simulated:
            return None
        stem = "-".join(filter(None, [quote(self.station, safe="")[:150], instance]))
        return create_state_directory() / f"{stem}.{suffix}"


def lock_until_exit(path: Path, remedy: str) -> Path:
    """Reserve `path` for the current command, and return it as an absolute path."""
    check_writable(path)
    lock = lock_file(path, "owner", f"another process is using {path}: {remedy}")
    click.get_current_context().with_resource(lock)
    return path.absolute()


def read_http_settings(options: ServerOptions) -> HttpSettings:
    certificate_path = options.http_certificate and options.http_certificate.absolute()
    return make_http_settings(
        options.http or "", options.http_password_file, options.http_host, certificate_path
    )


def get_history_limit(options: ServerOptions) -> int:
    return DEFAULT_HISTORY_LIMIT_BYTES if options.history_limit is None else options.history_limit


def check_monitor_options(server_options: ServerOptions, options: ReportingOptions) -> None:
    """Reject the options that would have no effect."""
    if server_options.http is None and server_options != ServerOptions():
        raise InputError("--history and the --http- options need --http")
    if options.keys is not None and not options.servers:
        raise InputError("--keys needs --to")
    if server_options.http is None and not options.servers and options != ReportingOptions():
        raise InputError("--at, --at-metres and --heading need --http or --to")


def start_local_server(
    options: ServerOptions, files: StationFiles, output_errors: OutputErrorTracker
) -> Destination:
    """Serve one station's page until the current command ends."""
    http = read_http_settings(options)
    history_path = options.history or files.get_path("history", str(http.port))
    outbox_path = None
    if history_path is not None:
        history_path = lock_until_exit(history_path, "give each its own --history")
        outbox_path = history_path.with_name(f"{history_path.name}.outbox")
    settings = ServerSettings(
        http,
        history_path=(history_path and str(history_path)) or None,
        history_limit_bytes=get_history_limit(options),
    )
    server = ServerProcess(settings, output_errors)
    click.get_current_context().call_on_close(server.close)
    print_serving_line(server.url, history_path)
    return Destination(f"{OUTPUT_NAME} (link)", server.address, outbox_path)


def print_serving_line(url: str, history_path: Path | None) -> None:
    history = "a temporary history" if history_path is None else f"the history in {history_path}"
    print_line(f"Serving {url} with {history}", err=True)


def make_destinations(
    addresses: Iterable[str], key_directory: Path | None, files: StationFiles
) -> list[Destination]:
    """Return the servers of --to, each with an outbox of its own."""
    _check_station_name(files.station)
    destinations = []
    for address in dict.fromkeys(addresses):
        path = files.get_path(f"{zlib.crc32(os.fsencode(address)):08x}.outbox")
        if path is not None:
            path = lock_until_exit(path, "give each station its own name")
        destinations.append(Destination(f"--to {address}", address, path, key_directory))
    return destinations


def _check_station_name(name: str) -> None:
    if not (0 < len(name) <= MAX_STATION_NAME_LENGTH and name.isprintable()):
        raise InputError(
            f"a station's name must be 1 to {MAX_STATION_NAME_LENGTH} printable characters, "
            f"got {name!r}"
        )


def make_position(options: ReportingOptions) -> Position | None:
    if options.at and options.at_metres:
        raise InputError("give --at or --at-metres, not both")
    values = {
        **dict(zip(("lat", "lon"), options.at or (), strict=False)),
        **dict(zip(("x_m", "y_m"), options.at_metres or (), strict=False)),
        **({} if options.heading_deg is None else {"heading_deg": options.heading_deg}),
    }
    try:
        return msgspec.convert(values, Position) if values else None
    except msgspec.ValidationError as error:
        raise InputError(f"invalid --at, --at-metres or --heading: {error}, got {values}") from None
