"""A server's settings, and its listening socket. This module imports no optional library."""

import ipaddress
import os
import socket
import ssl
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from jamdetect.errors import InputError
from jamdetect.reporting.settings import DEFAULT_ADDRESS, SERVER_NAME
from jamdetect.transport.addresses import MAX_PORT

PASSWORD_VARIABLE = "JAMDETECT_HTTP_PASSWORD"
MIN_PASSWORD_LENGTH = 8
DEFAULT_HISTORY_LIMIT_BYTES = 2_000_000_000
_REQUIRED_MODULES = ("starlette", "uvicorn", "prometheus_client")


@dataclass(frozen=True)
class HttpSettings:
    """Where the page is served, and who may read it.

    Attributes:
        host_names: Values of the `Host` header to accept, besides this machine's own.
        certificate_path: A PEM file with a certificate chain and its key, for HTTPS.
    """

    host: str = "127.0.0.1"
    port: int = 0
    password: str | None = field(default=None, repr=False)
    host_names: tuple[str, ...] = ()
    certificate_path: str | None = None

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False


@dataclass(frozen=True)
class ServerSettings:
    """Paths are text, since a server process gets its settings as JSON.

    Attributes:
        address: Where stations connect.
        history_path: None for a temporary history.
    """

    http: HttpSettings = HttpSettings()
    address: str = DEFAULT_ADDRESS
    key_directory: str | None = None
    key_name: str = SERVER_NAME
    history_path: str | None = None
    history_limit_bytes: int = DEFAULT_HISTORY_LIMIT_BYTES


def make_http_settings(
    address: str,
    password_path: Path | None = None,
    host_names: tuple[str, ...] = (),
    certificate_path: Path | None = None,
) -> HttpSettings:
    """Validate the options of a server. `address` is `[HOST:]PORT`."""
    if missing_names := [name for name in _REQUIRED_MODULES if find_spec(name) is None]:
        raise InputError(
            f"the web page needs {', '.join(missing_names)}: in the project's directory, "
            "run pip install '.[web]'"
        )
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) <= MAX_PORT):
        raise InputError(
            f"--http must be [HOST:]PORT with a port up to {MAX_PORT}, got {address!r}"
        )
    if certificate_path is not None:
        _check_certificate(certificate_path)
    settings = HttpSettings(
        "127.0.0.1" if host in ("", "localhost") else host.strip("[]"),
        int(port),
        _read_password(password_path),
        host_names,
        (certificate_path and str(certificate_path)) or None,
    )
    # Another name means a proxy, through which other machines reach a loopback address.
    if settings.password is None and (host_names or not settings.is_loopback):
        option = "--http-host" if settings.is_loopback else f"--http {address}"
        raise InputError(
            f"{option} serves other machines, so it needs a password: "
            f"give --http-password-file, or set {PASSWORD_VARIABLE}"
        )
    return settings


def bind_http_socket(settings: HttpSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listening_socket = socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", 0) or 0) > 0 else error
        raise InputError(f"cannot serve on {settings.host}:{settings.port}: {cause}") from error
    # Inherited by each connection. Otherwise a small response waits 40 ms for a delayed ACK.
    listening_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening_socket


def format_url(settings: HttpSettings, listening_socket: socket.socket) -> str:
    host, port = listening_socket.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = socket.gethostname()
    scheme = "https" if settings.certificate_path else "http"
    return f"{scheme}://[{host}]:{port}/" if ":" in host else f"{scheme}://{host}:{port}/"


def _read_password(path: Path | None) -> str | None:
    if path is None:
        password = os.environ.get(PASSWORD_VARIABLE) or None
    else:
        with path.open("rb") as file:
            password = file.readline(1024).decode(errors="replace").strip()
    if password is not None and not (
        len(password) >= MIN_PASSWORD_LENGTH and password.isprintable()
    ):
        raise InputError(
            f"the password in {path or PASSWORD_VARIABLE} must be at least "
            f"{MIN_PASSWORD_LENGTH} printable characters"
        )
    return password


def _check_certificate(path: Path) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(path, password="")
    except OSError as error:
        raise InputError(
            f"--http-certificate must be a PEM file with a certificate and its unencrypted key, "
            f"got {path}: {error.strerror}"
        ) from error
