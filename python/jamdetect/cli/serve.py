"""`jamdetect serve`: the web page for many stations."""

import importlib
from contextlib import closing
from pathlib import Path

import click

from jamdetect.cli.history import import_logs
from jamdetect.cli.options import PATH
from jamdetect.cli.options.web import ServerOptions, add_server_options
from jamdetect.cli.paths import check_run_paths
from jamdetect.console import print_line, print_note
from jamdetect.files import create_state_directory
from jamdetect.reporting.settings import DEFAULT_ADDRESS, SERVER_NAME
from jamdetect.signals import catch_termination_signals


@click.command(short_help="Serve the web page for many stations.")
@click.argument("logs", metavar="[LOG]...", type=PATH, nargs=-1)
@add_server_options(default_port="8080")
@click.option(
    "--listen",
    metavar="ADDRESS",
    default=DEFAULT_ADDRESS,
    show_default=True,
    help="Where stations connect. Beyond loopback it needs --keys.",
)
@click.option("--keys", type=PATH, metavar="DIRECTORY", help="Accept only these stations' keys.")
@click.option(
    "--name", default=SERVER_NAME, show_default=True, help="The name of this server's key."
)
def serve(
    logs: tuple[Path, ...], server_options: ServerOptions, listen: str, keys: Path | None, name: str
) -> None:
    """Serve the web page of every monitor and fuser that reports with --to, until a signal.

    The events in each LOG are added to the history first. Those that it has are not repeated.

    \b
    Examples:
      jamdetect serve --listen 0.0.0.0:5600 --keys keys
      jamdetect monitor uhd: --frequency 868M --rate 2M --station roof --to hub:5600 --keys keys
    """
    from jamdetect.cli import web_setup
    from jamdetect.web.settings import ServerSettings, bind_http_socket, format_url

    http = web_setup.read_http_settings(server_options)
    # Otherwise the first view of the map would wait for this import.
    importlib.import_module("jamdetect.location.locator")
    from jamdetect.web.hub import Hub
    from jamdetect.web.server import open_history, run_server

    history_path = server_options.history or create_state_directory() / "server.history"
    check_run_paths({"--history": history_path}, {"LOG": logs, **server_options.input_paths})
    settings = ServerSettings(
        http,
        listen,
        None if keys is None else str(keys),
        name,
        str(web_setup.lock_until_exit(history_path, "give each its own --history")),
        web_setup.get_history_limit(server_options),
    )
    with bind_http_socket(http) as http_socket, closing(open_history(settings)) as history:
        import_logs(history, logs)
        with (
            closing(Hub(history, settings, print_note)) as hub,
            catch_termination_signals() as is_stopped,
        ):
            print_line(f"Listening for stations on {hub.address}", err=True)
            web_setup.print_serving_line(format_url(http, http_socket), history_path)
            run_server(hub, http, http_socket, is_stopped)
