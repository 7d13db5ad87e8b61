"""A web server on a thread of the test's process, and clients of it."""

import http.client
import json
import threading
import time
from collections import namedtuple
from contextlib import closing, contextmanager
from dataclasses import replace

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.reporting.client import Destination
from jamdetect.reporting.reporter import Reporter
from jamdetect.web.hub import Hub
from jamdetect.web.server import open_history, run_server
from jamdetect.web.settings import ServerSettings, bind_http_socket
from support.histories import RUN

TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.03
Response = namedtuple("Response", "status headers body")


def wait_until(get_result):
    """Poll `get_result` until it returns a true value, and return that."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := get_result()):
        assert time.monotonic() < deadline, "timeout"
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


class HttpClient:
    def __init__(self, port):
        self.port, self.url = port, f"http://127.0.0.1:{port}/"

    def send_request(self, path, body=None, headers=None):
        """Send a GET request, or a POST with `body` as JSON."""
        method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
        headers = {"Content-Type": "application/json"} | (headers or {})
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        with closing(connection):
            connection.request(method, path, data, headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get_json(self, path, body=None):
        response = self.send_request(path, body)
        assert response.status == 200, response.body
        return json.loads(response.body)

    def get_station(self, name="roof"):
        stations = self.get_json("/api/stations")["stations"]
        return next((station for station in stations if station["station"] == name), {})

    def wait_for_state(self, state, name="roof", poll=lambda: None):
        """Call `poll` until the station has `state`, and return the station."""

        def get_matching_station():
            poll()
            station = self.get_station(name)
            return station.get("state") == state and station

        return wait_until(get_matching_station)


@contextmanager
def start_server(settings=None):
    """Yield an HttpClient with the server's `hub`."""
    settings = settings or ServerSettings()
    if settings.address == ServerSettings.address:
        settings = replace(settings, address="tcp://127.0.0.1:*")
    is_stopped = threading.Event()
    with (
        bind_http_socket(settings.http) as http_socket,
        closing(open_history(settings)) as history,
        closing(Hub(history, settings, print)) as hub,
    ):
        client = HttpClient(http_socket.getsockname()[1])
        client.hub = hub
        arguments = hub, settings.http, http_socket, is_stopped.is_set
        thread = threading.Thread(target=run_server, args=arguments)
        thread.start()
        try:
            yield client
        finally:
            is_stopped.set()
            thread.join()


def open_reporter(address, name="roof", position=None, **destination_fields):
    destination = Destination("--to", address, **destination_fields)
    reporter = Reporter(name, [destination], OutputErrorTracker(), position)
    reporter.run = RUN
    return closing(reporter)
