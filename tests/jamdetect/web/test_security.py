import base64
import socket

import pytest

from jamdetect.errors import InputError
from jamdetect.web.security import MAX_FAILURE_COUNT
from jamdetect.web.settings import (
    PASSWORD_VARIABLE,
    HttpSettings,
    ServerSettings,
    bind_http_socket,
    make_http_settings,
)
from support.histories import add_events, make_end
from support.web_server import start_server

PASSWORD = "correct hörse"


@pytest.fixture(scope="module")
def server():
    with start_server() as server:
        add_events(server.hub.history, [make_end(1, 0, 1)])
        yield server


@pytest.mark.parametrize("address", ["8080", "localhost:8080", "[::1]:8080"])
def test_loopback_needs_no_password(address, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    settings = make_http_settings(address)
    assert (settings.is_loopback, settings.port, settings.password) == (True, 8080, None)


@pytest.mark.parametrize(
    ("address", "options", "password", "message"),
    [
        ("0.0.0.0:8080", {}, "", "needs a password"),
        ("[::]:8080", {}, "", "needs a password"),
        ("8080", {"host_names": ("proxy.example",)}, "", "needs a password"),
        ("0.0.0.0:8080", {}, "short", "at least 8"),
        ("70000", {}, "", "port up to 65535"),
        ("roof", {}, "", "HOST:]PORT"),
        ("8080", {"certificate_path": __file__}, "", "PEM file"),
    ],
)
def test_unsafe_or_invalid_settings_are_refused(address, options, password, message, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, password)
    with pytest.raises(InputError, match=message):
        make_http_settings(address, **options)


def test_port_in_use_is_reported():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(InputError, match="in use"):
        bind_http_socket(HttpSettings(port=other.getsockname()[1]))


@pytest.mark.parametrize("path", ["/", "/api/stations", "/metrics"])
@pytest.mark.parametrize("host", ["other.example", "localhost.example", "a@localhost", "[", ""])
def test_foreign_host_is_refused(server, path, host):
    assert server.send_request(path, headers={"Host": host}).status == 400
    assert server.send_request(path, headers={"Host": "localhost:1"}).status == 200


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "1000000"}, 413),
    ],
)
def test_cross_site_or_oversized_action_changes_nothing(server, headers, expected_status):
    response = server.send_request("/api/events/1", {"acknowledged": True}, headers)
    assert response.status == expected_status
    assert not server.get_json("/api/events/1")["acknowledged"]


def test_page_may_load_only_from_its_server(server):
    policy = server.send_request("/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy


def test_password_is_required_and_guesses_are_limited():
    basic = f"Basic {base64.b64encode(f'anyone:{PASSWORD}'.encode()).decode()}"
    with start_server(ServerSettings(HttpSettings(password=PASSWORD))) as server:

        def get_status(authorization):
            return server.send_request("/metrics", headers={"Authorization": authorization}).status

        assert server.send_request("/").status == server.send_request("/metrics").status == 401
        assert get_status(basic) == get_status(f"Bearer {PASSWORD}".encode()) == 200
        assert {get_status("Basic ?") for _ in range(MAX_FAILURE_COUNT)} == {401}
        assert get_status(basic) == 429
