"""A server in a child process, so that neither its load nor its crash reaches the detector."""

import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import msgspec

import jamdetect
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.history.schema import SCHEMA
from jamdetect.history.store import check_limit
from jamdetect.transport.database import open_database
from jamdetect.web.settings import ServerSettings, bind_http_socket, format_url

OUTPUT_NAME = "--http"
# A server that has run for the longer time counts as working. Until then, each delay doubles.
MIN_RESTART_SECONDS, MAX_RESTART_SECONDS = 0.5, 30.0
EXIT_TIMEOUT_SECONDS = 10.0
POLL_INTERVAL_SECONDS = 0.2


class ServerProcess:
    """Runs a server until `close`, and restarts it when it exits. Bad settings raise at once.

    This process holds the HTTP socket, so the port stays reserved during a restart.

    Attributes:
        address: Where a station connects: a socket that only this user can open.
    """

    def __init__(self, settings: ServerSettings, output_errors: OutputErrorTracker) -> None:
        check_limit(settings.history_limit_bytes)
        self._output_errors = output_errors
        self._is_closing = threading.Event()
        with ExitStack() as stack:
            self._socket = stack.enter_context(bind_http_socket(settings.http))
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="jamdetect-"))
            # Even a temporary history must survive a restart of the server.
            history_path = settings.history_path or f"{directory}/history"
            open_database(Path(history_path), SCHEMA).close()
            self.address = f"ipc://{directory}/stations"
            self._settings = replace(settings, address=self.address, history_path=history_path)
            self.url = format_url(settings.http, self._socket)
            self.process = self._start_process()
            self._resources = stack.pop_all()
        self._thread = threading.Thread(target=self._supervise_process, name="http", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_closing.set()
        self._thread.join()
        self._stop_process()
        self._resources.close()

    def _start_process(self) -> "subprocess.Popen[bytes]":
        # A CMake install is on the path only through its launcher. The working directory is not.
        package_parent = str(Path(jamdetect.__file__).parents[1])
        search_path = os.pathsep.join(filter(None, [package_parent, os.getenv("PYTHONPATH")]))
        process = subprocess.Popen(
            [sys.executable, "-m", "jamdetect.web.server", str(self._socket.fileno())],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[self._socket.fileno()],
            cwd="/",
            env=os.environ | {"PYTHONPATH": search_path},
            # Ctrl-C must not end it before it has stored the run's last events.
            start_new_session=True,
        )
        assert process.stdin is not None
        # A pipe keeps the password out of the process list.
        with suppress(BrokenPipeError):
            process.stdin.write(msgspec.json.encode(self._settings) + b"\n")
        return process

    def _stop_process(self) -> None:
        try:
            self.process.communicate(timeout=EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def _supervise_process(self) -> None:
        delay_seconds, uptime_seconds = MIN_RESTART_SECONDS, 0.0
        while not self._is_closing.wait(POLL_INTERVAL_SECONDS):
            if (status := self.process.poll()) is None:
                uptime_seconds += POLL_INTERVAL_SECONDS
                if uptime_seconds > MAX_RESTART_SECONDS:
                    delay_seconds = MIN_RESTART_SECONDS
                    self._output_errors.clear_error(OUTPUT_NAME)
                continue
            reason = f"the web server exited with status {status}, and is restarted"
            self._output_errors.set_error(OUTPUT_NAME, reason)
            if self._is_closing.wait(delay_seconds):
                return
            delay_seconds, uptime_seconds = min(2 * delay_seconds, MAX_RESTART_SECONDS), 0.0
            with self._output_errors.catch_errors(OUTPUT_NAME):
                exited_process, self.process = self.process, self._start_process()
                exited_process.communicate()
