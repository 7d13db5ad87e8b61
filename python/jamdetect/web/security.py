"""The checks that every request passes: its host, its password, its origin and its size."""

import base64
import hmac
import socket
import time
from collections import deque
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from jamdetect.web.settings import HttpSettings

MAX_BODY_BYTES = 16_384
# A client with this many wrong passwords in the window is refused, whatever it sends next.
MAX_FAILURE_COUNT, FAILURE_WINDOW_SECONDS = 10, 60.0
MAX_TRACKED_FAILURES = 10_000
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


def make_error_response(status_code: int, message: str) -> Response:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status_code)


class SecurityMiddleware:
    """Refuses a request that fails a check, and adds the security headers to each response."""

    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        self._app, self._password = app, settings.password
        names = {"localhost", "127.0.0.1", "::1", settings.host, *settings.host_names}
        if not settings.is_loopback:
            names |= {socket.gethostname(), f"{socket.gethostname()}.local"}
        self._host_names = {name.lower() for name in names}
        self._failures: deque[tuple[float, str]] = deque(maxlen=MAX_TRACKED_FAILURES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        refusal = (
            self._check_host(scope, headers)
            or self._check_password(scope, headers)
            or _check_action(scope, headers)
        )
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _check_host(self, scope: Scope, headers: Headers) -> Response | None:
        """Refuse another site's name, which DNS rebinding can point at this machine."""
        host = headers.get("host", "")
        if _parse_host_name(host) in {*self._host_names, scope["server"][0]}:
            return None
        return make_error_response(400, f"unknown Host {host!r}: allow its name with --http-host")

    def _check_password(self, scope: Scope, headers: Headers) -> Response | None:
        if self._password is None:
            return None
        now, client = time.monotonic(), scope["client"][0]
        while self._failures and self._failures[0][0] < now - FAILURE_WINDOW_SECONDS:
            self._failures.popleft()
        if sum(address == client for _, address in self._failures) >= MAX_FAILURE_COUNT:
            return make_error_response(429, "too many wrong passwords: try again in a minute")
        if "authorization" in headers:
            password = _parse_password(headers["authorization"])
            if hmac.compare_digest(password, self._password.encode()):
                return None
            self._failures.append((now, client))
        response = make_error_response(401, "give the password, or send it as a Bearer token")
        response.headers["WWW-Authenticate"] = 'Basic realm="jamdetect", charset="UTF-8"'
        return response


def _check_action(scope: Scope, headers: Headers) -> Response | None:
    """Refuse a cross-site action. A form cannot send JSON, and a script would need CORS."""
    if scope["method"] in ("GET", "HEAD"):
        return None
    origin, host = headers.get("origin"), headers["host"]
    is_same_origin = origin in (None, f"http://{host}", f"https://{host}")
    if not is_same_origin or headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return make_error_response(403, "an action must come from this server's own page")
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return make_error_response(415, "Content-Type must be application/json")
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return make_error_response(413, f"Content-Length must be at most {MAX_BODY_BYTES}")
    return None


def _parse_host_name(host: str) -> str | None:
    try:
        parts = urlsplit(f"//{host}")
    except ValueError:
        return None
    return parts.hostname if parts.netloc == host and "@" not in host else None


def _parse_password(authorization: str) -> bytes:
    """Return a Bearer token, or the password of Basic credentials with any user name."""
    scheme, _, credentials = authorization.encode("latin-1").partition(b" ")
    if scheme.lower() == b"bearer":
        return credentials
    try:
        return base64.b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
