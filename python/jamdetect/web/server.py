"""A server: the history, the hub and HTTP. As a program, it is the child of a `ServerProcess`."""

import os
import select
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import msgspec
import uvicorn

from jamdetect.console import print_note
from jamdetect.errors import JamdetectError
from jamdetect.history.store import History
from jamdetect.web.app import create_app
from jamdetect.web.hub import Hub
from jamdetect.web.settings import HttpSettings, ServerSettings

# Further connections get status 503.
MAX_CONNECTION_COUNT = 500
SHUTDOWN_TIMEOUT_SECONDS = 1
# Gives the detector priority over its server.
NICE_INCREMENT = 3


def open_history(settings: ServerSettings) -> History:
    path = Path(settings.history_path) if settings.history_path else None
    return History(path, settings.history_limit_bytes)


def run_server(
    hub: Hub, settings: HttpSettings, http_socket: socket.socket, should_stop: Callable[[], bool]
) -> None:
    """Serve HTTP on another thread, and poll `hub` on this one until `should_stop`."""
    config = uvicorn.Config(
        create_app(hub, settings),
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        limit_concurrency=MAX_CONNECTION_COUNT,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
        ssl_certfile=settings.certificate_path,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([http_socket],), name="http", daemon=True)
    thread.start()
    try:
        while not should_stop():
            if not thread.is_alive():
                raise JamdetectError("the HTTP server has stopped")
            hub.poll()
    finally:
        server.should_exit = True
        thread.join(2 * SHUTDOWN_TIMEOUT_SECONDS)


def main() -> None:
    """Read the settings from standard input, and serve until the parent closes it or dies."""
    os.nice(NICE_INCREMENT)
    settings = msgspec.json.decode(sys.stdin.buffer.readline(), type=ServerSettings)
    http_socket = socket.socket(fileno=int(sys.argv[1]))
    try:
        with (
            closing(open_history(settings)) as history,
            closing(Hub(history, settings, print_note)) as hub,
        ):
            run_server(hub, settings.http, http_socket, _is_stdin_closed)
    except JamdetectError as error:
        sys.exit(f"Error: the web server: {error}")


def _is_stdin_closed() -> bool:
    return bool(select.select([sys.stdin], [], [], 0)[0])


if __name__ == "__main__":
    main()
