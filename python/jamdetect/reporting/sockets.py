"""Two-way sockets, with the addresses and the keys of the crowd's transport."""

from collections.abc import Iterator
from contextlib import suppress

import zmq

from jamdetect.crowd.network.listener import MAX_FRAME_BYTES, Listener
from jamdetect.crowd.network.sender import Connection
from jamdetect.reporting.settings import SERVER_NAME

# Messages queued for a slow server. Further snapshots are dropped, and batches are repeated.
MAX_QUEUED_MESSAGES = 32


class StationListener(Listener):
    """A server's socket. A `route` identifies one connection."""

    socket_type = zmq.ROUTER

    def receive_routed_messages(
        self, timeout_seconds: float
    ) -> Iterator[tuple[bytes, bytes, str | None]]:
        """Wait for messages, and yield the route, the data and the authenticated name of each."""
        for frames, name in self._receive_frames(timeout_seconds):
            yield frames[0].bytes, frames[-1].bytes, name

    def send_message(self, route: bytes, data: bytes) -> None:
        """Queue `data`, or drop it if the connection is closed or full."""
        self._socket.send_multipart([route, data])


class ServerConnection(Connection):
    """A station's socket."""

    default_key_name = SERVER_NAME

    def _create_socket(self, context: zmq.Context) -> zmq.Socket:
        socket = context.socket(zmq.DEALER)
        socket.sndhwm, socket.maxmsgsize = MAX_QUEUED_MESSAGES, MAX_FRAME_BYTES
        # Queues nothing while disconnected, so that a server never gets an outdated snapshot.
        socket.immediate = True
        return socket

    def try_send_message(self, data: bytes) -> bool:
        """Queue `data`, and return False if the connection is closed or full."""
        with suppress(zmq.Again):
            self._socket.send(data, zmq.NOBLOCK)
            return True
        return False

    def receive_message(self, timeout_seconds: float) -> bytes | None:
        return self._socket.recv() if self._socket.poll(round(1000 * timeout_seconds)) else None
