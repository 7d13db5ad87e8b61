"""The fuser's end of the transport: a ZeroMQ PULL socket, with CURVE authentication."""

import resource
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import zmq
from zmq.auth.thread import ThreadAuthenticator

from jamdetect.crowd.network.keys import KeyRegistry, read_key_pair, require_keys_beyond_loopback
from jamdetect.crowd.reports.schema import MAX_SENSORS, DropCounter
from jamdetect.crowd.settings import FUSER_NAME
from jamdetect.transport.addresses import normalize_address
from jamdetect.transport.sockets import bind_socket

# ZeroMQ disconnects the sender of a longer frame, which is not counted. The sender reconnects.
MAX_FRAME_BYTES = 1 << 21
# Messages queued per connection. Beyond them, TCP flow control applies.
MAX_QUEUED_MESSAGES = 16
# Messages read per call, so that a flood cannot starve the caller's other work.
MAX_BATCH_SIZE = 2000


class _CredentialsProvider:
    """Accepts the enrolled keys. `callback` runs in the authenticator's thread."""

    def __init__(self, key_registry: KeyRegistry, rejected_keys: deque[str]) -> None:
        self._key_registry = key_registry
        self._rejected_keys = rejected_keys

    def callback(self, domain: str, key: bytes) -> bool:
        is_enrolled = key.decode() in self._key_registry.names_by_key
        if not is_enrolled:
            self._rejected_keys.append(key.decode())
        return is_enrolled


class Listener:
    """Receives reports. With a `key_directory` it accepts and identifies only enrolled sensors."""

    socket_type = zmq.PULL

    def __init__(
        self,
        address: str,
        drops: DropCounter,
        key_directory: Path | None = None,
        name: str = FUSER_NAME,
    ) -> None:
        address = normalize_address(address)
        require_keys_beyond_loopback(address, key_directory)
        secret_key = None if key_directory is None else read_key_pair(key_directory, name)[1]
        _raise_open_file_limit(MAX_SENSORS + 100)
        self.key_registry = None if key_directory is None else KeyRegistry(key_directory)
        for error in self.key_registry.reload_keys() if self.key_registry else ():
            drops.add("not_enrolled", error)
        self._drops = drops
        # Passes rejections from the authenticator's thread, since `drops` is not thread-safe.
        self._rejected_keys: deque[str] = deque(maxlen=MAX_SENSORS)
        self._context = zmq.Context()
        self._socket = self._context.socket(self.socket_type)
        self._socket.maxmsgsize, self._socket.rcvhwm = MAX_FRAME_BYTES, MAX_QUEUED_MESSAGES
        self._socket.backlog, self._socket.ipv6 = 4096, "[" in address
        # Frees the connections of sensors that lost power.
        self._socket.tcp_keepalive, self._socket.tcp_keepalive_idle = 1, 300
        self._authenticator: ThreadAuthenticator | None = None
        if self.key_registry is not None:
            self._socket.curve_secretkey, self._socket.curve_server = secret_key, True
            self._authenticator = ThreadAuthenticator(self._context)
            # pyzmq 24 can be configured only after it has started.
            self._authenticator.start()
            self._authenticator.configure_curve_callback(
                credentials_provider=_CredentialsProvider(self.key_registry, self._rejected_keys)
            )
        self.address = bind_socket(self._socket, address, "listen", self.close)

    def receive_messages(self, timeout_seconds: float) -> Iterator[tuple[bytes, str | None]]:
        """Wait for messages, and yield each with its sender's authenticated name, if any."""
        for frames, name in self._receive_frames(timeout_seconds):
            yield frames[-1].bytes, name

    def _receive_frames(
        self, timeout_seconds: float
    ) -> Iterator[tuple[list[zmq.Frame], str | None]]:
        self._socket.poll(round(1000 * timeout_seconds))
        for _ in range(len(self._rejected_keys)):
            self._drops.add("not_enrolled", f"the key {self._rejected_keys.popleft()}")
        with suppress(zmq.Again):
            for _ in range(MAX_BATCH_SIZE):
                frames = self._socket.recv_multipart(zmq.NOBLOCK, copy=False)
                if self.key_registry is None:
                    yield frames, None
                # Looked up per message, so that a revocation applies to open connections.
                elif name := self.key_registry.names_by_key.get(key := _get_sender_key(frames)):
                    yield frames, name
                else:
                    self._drops.add("not_enrolled", f"the key {key}")

    def close(self) -> None:
        # The socket closes first: without an authenticator, ZeroMQ accepts any key.
        self._socket.close(linger=0)
        if self._authenticator is not None:
            self._authenticator.stop()
        self._context.destroy(linger=0)


def _get_sender_key(frames: list[zmq.Frame]) -> str:
    """Return the sender's public key as Z85 text, which is the authenticator's user ID."""
    return str(frames[-1].get("User-Id"))  # type: ignore[arg-type]


def _raise_open_file_limit(required_count: int) -> None:
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft_limit < required_count:
        limit = required_count if hard_limit < 0 else min(required_count, hard_limit)
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard_limit))
