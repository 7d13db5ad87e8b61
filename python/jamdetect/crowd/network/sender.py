"""The sensor's end of the transport: one ZeroMQ PUSH socket per fuser."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import zmq
from zmq.utils.monitor import recv_monitor_message

from jamdetect.crowd.network.keys import (
    read_key_pair,
    read_public_key,
    require_keys_beyond_loopback,
)
from jamdetect.crowd.reports.schema import MAX_REPORT_BYTES, Report
from jamdetect.crowd.settings import FUSER_NAME
from jamdetect.errors import InputError
from jamdetect.transport.addresses import normalize_address

# Reports queued per fuser. Further ones are dropped.
MAX_QUEUED_REPORTS = 256
LINGER_MS = 1000
POLL_INTERVAL_SECONDS = 0.1
MAX_RECONNECT_INTERVAL_MS = 1000
# Bounds the time to detect that a fuser's host is down, and to reconnect.
HEARTBEAT_INTERVAL_MS = 30_000

_HANDSHAKE_FAILED = "closed the connection: check its key, and that both sides use keys"
_REJECTION_MESSAGES: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "has not enrolled this sensor's key",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: _HANDSHAKE_FAILED,
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: _HANDSHAKE_FAILED,
}
_STATUS_MESSAGES: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_SUCCEEDED: "is connected",
    zmq.EVENT_CLOSED: "is not listening",
    **_REJECTION_MESSAGES,
}


class Sender:
    """Sends each report to every fuser. A slow or absent fuser blocks nothing.

    Args:
        fusers: Addresses, each as `NAME@ADDRESS` if its key's name is not `fuser`.
        key_directory: Holds the secret key of `name` and the fusers' public keys.
    """

    def __init__(
        self, fusers: Sequence[str], name: str = "", key_directory: Path | None = None
    ) -> None:
        self._context = zmq.Context()
        try:
            self._connections = [
                Connection(self._context, fuser, name, key_directory) for fuser in fusers
            ]
        except BaseException:
            self.close()
            raise

    def send_report(self, report: Report) -> list[str]:
        """Queue `report` for each fuser, and return a message per changed connection status."""
        data = msgspec.json.encode(report)
        return [message for peer in self._connections if (message := peer.send_message(data))]

    def wait_for_connections(self, timeout_seconds: float) -> list[str]:
        """Wait until each fuser has accepted this sensor. Return the changes of status."""
        deadline = time.monotonic() + timeout_seconds
        messages: list[str] = []
        while not all(peer.has_connected for peer in self._connections):
            messages += filter(None, (peer.poll_status() for peer in self._connections))
            if time.monotonic() >= deadline:
                break
            # A fixed interval, since each poll reconnects at once after a rejection.
            time.sleep(POLL_INTERVAL_SECONDS)
        return messages

    def require_connection(self) -> None:
        """Raise `InputError` if there are fusers, and none has ever accepted this sensor."""
        if self._connections and not any(peer.has_connected for peer in self._connections):
            statuses = "; ".join(f"{peer.address} {peer.status}" for peer in self._connections)
            raise InputError(f"no report was sent: {statuses}")

    def close(self) -> None:
        self._context.destroy(linger=LINGER_MS)


class Connection:
    """A connection to one `Listener`. `fuser` is its address, with `NAME@` for another key."""

    default_key_name = FUSER_NAME

    def __init__(
        self, context: zmq.Context, fuser: str, name: str, key_directory: Path | None
    ) -> None:
        fuser_name, _, address = fuser.rpartition("@")
        self.address = address = normalize_address(address)
        self.status = "has not answered"
        self.has_connected = False
        require_keys_beyond_loopback(address, key_directory)
        self._socket = socket = self._create_socket(context)
        socket.heartbeat_ivl, socket.ipv6 = HEARTBEAT_INTERVAL_MS, "[" in address
        socket.reconnect_ivl_max = MAX_RECONNECT_INTERVAL_MS
        if key_directory is not None:
            socket.curve_publickey, socket.curve_secretkey = read_key_pair(key_directory, name)
            socket.curve_serverkey = read_public_key(
                key_directory, fuser_name or self.default_key_name
            )
        self._monitor = socket.get_monitor_socket(sum(_STATUS_MESSAGES))
        try:
            socket.connect(address)
        except zmq.ZMQError as error:
            cause = zmq.strerror(error.errno or 0)
            raise InputError(f"cannot send to {address}: {cause}") from error

    def _create_socket(self, context: zmq.Context) -> zmq.Socket:
        socket = context.socket(zmq.PUSH)
        socket.sndhwm, socket.maxmsgsize = MAX_QUEUED_REPORTS, MAX_REPORT_BYTES
        return socket

    def send_message(self, data: bytes) -> str | None:
        """Queue `data`, and return the connection's status if it has changed."""
        message = self.poll_status()
        with suppress(zmq.Again):
            self._socket.send(data, zmq.NOBLOCK)
        return message

    def poll_status(self) -> str | None:
        """Process the socket's events, and return the connection's status if it has changed."""
        event, previous_status = None, self.status
        while self._monitor.poll(0):
            event = recv_monitor_message(self._monitor)["event"]
            self.status = _STATUS_MESSAGES[event]
            self.has_connected |= event == zmq.EVENT_HANDSHAKE_SUCCEEDED
        if event in _REJECTION_MESSAGES:
            # ZeroMQ never reconnects after a rejection, but the key may be enrolled at any time.
            with suppress(zmq.ZMQError):
                self._socket.disconnect(self.address)
            self._socket.connect(self.address)
        return None if self.status == previous_status else f"{self.address} {self.status}"
