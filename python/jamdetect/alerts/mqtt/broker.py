"""The broker's address and credentials. No error message quotes the URL or the password."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from jamdetect.alerts.options import PASSWORD_VARIABLE
from jamdetect.errors import InputError

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
URL_SYNTAX = "mqtt://[USER@]HOST[:PORT][/TOPIC], or mqtts:// for TLS"
MAX_TOPIC_LENGTH, MAX_CREDENTIAL_BYTES = 200, 4096


@dataclass(frozen=True)
class Broker:
    """Where and how to connect. `topic` is the URL's path, and may be empty."""

    host: str
    port: int
    topic: str = ""
    username: str | None = None
    password: bytes | None = field(default=None, repr=False)
    tls_context: ssl.SSLContext | None = None


def parse_broker(
    url: str, password_path: Path | None = None, ca_path: Path | None = None
) -> Broker:
    """Return the broker at `url`. Without `password_path`, a password is in PASSWORD_VARIABLE."""
    try:
        parts = urlsplit(url)
        port, host = parts.port, (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise InputError(f"--mqtt has an invalid host or port: expected {URL_SYNTAX}") from None
    if parts.password is not None:
        raise InputError(
            "--mqtt contains a password, which the process list would show: "
            f"give --mqtt-password-file, or set {PASSWORD_VARIABLE}"
        )
    is_valid = parts.scheme in DEFAULT_PORTS and host and port != 0 and url.isprintable()
    if not is_valid or {"?", "#"} & set(url) or "@" in parts.path:
        raise InputError(f"--mqtt must have the form {URL_SYNTAX}")
    if ca_path is not None and parts.scheme != "mqtts":
        raise InputError("--mqtt-ca needs an mqtts:// URL")
    username = unquote(parts.username) if parts.username else None
    if username and not (username.isprintable() and len(username) <= MAX_CREDENTIAL_BYTES):
        raise InputError(
            f"the user of --mqtt must be at most {MAX_CREDENTIAL_BYTES} printable characters"
        )
    password = _read_password(password_path)
    if password is not None and username is None:
        raise InputError("an MQTT password needs a user, as in --mqtt mqtts://USER@HOST")
    return Broker(
        host,
        port or DEFAULT_PORTS[parts.scheme],
        validate_topic(unquote(parts.path).strip("/"), "the topic of --mqtt"),
        username,
        password,
        _make_tls_context(ca_path) if parts.scheme == "mqtts" else None,
    )


def validate_topic(topic: str, description: str) -> str:
    is_reserved = {"+", "#"} & set(topic) or topic.startswith("$")
    if is_reserved or not topic.isprintable() or len(topic) > MAX_TOPIC_LENGTH:
        raise InputError(
            f"{description} must be at most {MAX_TOPIC_LENGTH} printable characters, "
            "without +, # or a leading $"
        )
    return topic


def _read_password(path: Path | None) -> bytes | None:
    # It is removed so that no child process, such as --command, inherits it.
    password = os.fsencode(os.environ.pop(PASSWORD_VARIABLE, ""))
    if path is not None:
        try:
            with path.open("rb") as file:
                password = file.readline(MAX_CREDENTIAL_BYTES + 1).rstrip(b"\r\n")
        except OSError as error:
            # The argument may be the password itself, given by mistake.
            raise InputError(f"cannot read --mqtt-password-file: {error.strerror}") from None
        if not password:
            raise InputError("the first line of --mqtt-password-file is empty")
    if len(password) > MAX_CREDENTIAL_BYTES:
        raise InputError(f"the MQTT password must be at most {MAX_CREDENTIAL_BYTES} bytes")
    return password or None


def _make_tls_context(ca_path: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_path)
    except OSError as error:
        raise InputError(f"--mqtt-ca {ca_path} is no readable PEM certificate: {error}") from error
