"""Events as JSON on a ZeroMQ PUB socket."""

from collections.abc import Mapping
from typing import Any

import msgspec
import zmq

from jamdetect.transport.addresses import normalize_address
from jamdetect.transport.sockets import bind_socket, register_finalizer

# Time for which `close` waits for a slow subscriber to receive the last events.
LINGER_MS = 1000
# Subscribers send only subscriptions, so a longer message disconnects its sender.
MAX_INBOUND_BYTES = 1024


class Publisher:
    """Sends each event as one frame. A slow subscriber loses events and blocks nothing."""

    def __init__(self, address: str) -> None:
        address = normalize_address(address)
        context = zmq.Context()
        self._socket = context.socket(zmq.PUB)
        self.close = register_finalizer(self, [self._socket], LINGER_MS)
        self._socket.maxmsgsize = MAX_INBOUND_BYTES
        self.address = bind_socket(self._socket, address, "publish", self.close)

    def write(self, event: Mapping[str, Any]) -> None:
        self._socket.send(msgspec.json.encode(event))
