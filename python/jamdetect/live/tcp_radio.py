"""The base of the clients of radio servers: a reader thread, timeouts and reconnection."""

import queue
import socket
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

import numpy as np

from jamdetect.errors import InputError, SourceError
from jamdetect.receiver import Receiver

# Longest time for which the reader thread blocks, so that it notices a retune or `close`.
POLL_SECONDS = 0.05
RETRY_INTERVAL_SECONDS = 0.1
# Limit of the retries of the first connection. A server stops listening between two clients.
FIRST_CONNECTION_SECONDS = 2.0
MAX_QUEUED_CHUNKS = 4


@dataclass(frozen=True)
class Chunk:
    """Contiguous samples (channels, time), and what happened just before them.

    Attributes:
        receiver: The settings with which the samples were received.
        is_retuned: The frequency or the channels' phases have changed.
        lost_count: Samples that are missing before these, or None if that number is unknown.
        discarded_count: Samples that were discarded while a requested retune settled.
        clipped_channels: The channels that the server reports as clipped.
    """

    samples: np.ndarray
    receiver: Receiver
    is_retuned: bool = False
    lost_count: int | None = 0
    discarded_count: int = 0
    clipped_channels: tuple[int, ...] = ()


class _ClosedError(Exception):
    """Ends the reader thread after `close`."""


def parse_host_and_port(address: str, default_port: int) -> tuple[str, int]:
    """Split HOST[:PORT]. An IPv6 address needs brackets.

    >>> parse_host_and_port("pi.local", 1234), parse_host_and_port("[::1]:7373", 1234)
    (('pi.local', 1234), ('::1', 7373))
    """
    with suppress(ValueError):
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.netloc == address and "@" not in address and parts.port != 0:
            parts.hostname.encode("idna")
            return parts.hostname, parts.port or default_port
    raise InputError(f"address must be HOST or HOST:PORT with a port up to 65535, got {address!r}")


class TcpRadio(ABC):
    """Receives chunks from a server in a thread, and reconnects if the connection is lost.

    Args:
        timeout_seconds: Time without data, or without a connection, after which the radio fails.
    """

    # The prefix of the address in a command's SOURCE.
    kind: str
    default_port: int

    def __init__(self, address: str, timeout_seconds: float) -> None:
        if not 0 < timeout_seconds <= threading.TIMEOUT_MAX:
            raise InputError(f"timeout_seconds must be positive, got {timeout_seconds:g}")
        self.name = f"{self.kind}:{address}"
        self._host, self._port = parse_host_and_port(address, self.default_port)
        self._timeout_seconds = timeout_seconds
        self._requested_hz: float | None = None
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        self._first_chunk: Chunk | None = None

    def open(self) -> Receiver:
        """Connect, wait for the first samples and return their settings, or raise SourceError."""
        self.start()
        try:
            while self._first_chunk is None:
                self._first_chunk = self.read_chunk(POLL_SECONDS)
        except BaseException:
            self.close()
            raise
        return self._first_chunk.receiver

    def start(self) -> None:
        """Start receiving, unless that has begun already."""
        if self._thread is None:
            self._queue: queue.Queue[Chunk | Exception] = queue.Queue(MAX_QUEUED_CHUNKS)
            self._closed.clear()
            self._thread = threading.Thread(target=self._run_reader, name=self.kind, daemon=True)
            self._thread.start()

    def read_chunk(self, timeout_seconds: float) -> Chunk | None:
        """Return the next chunk, or None after `timeout_seconds`. Raise the reader's error."""
        if (chunk := self._first_chunk) is not None:
            self._first_chunk = None
            return chunk
        try:
            item = self._queue.get(timeout=timeout_seconds)
        except queue.Empty:
            return None
        if isinstance(item, Exception):
            raise item
        return item

    def round_frequency(self, frequency_hz: float) -> float:
        """Return what the server tunes to for `frequency_hz`, or raise InputError."""
        self._check_frequency(frequency_hz)
        return float(round(frequency_hz))

    def set_frequency(self, frequency_hz: float) -> float:
        """Request a retune from any thread. The first settled chunk has `is_retuned` set."""
        self._requested_hz = rounded_hz = self.round_frequency(frequency_hz)
        return rounded_hz

    def close(self) -> None:
        """Disconnect. `start` connects again."""
        self._closed.set()
        if self._thread is not None:
            self._thread.join()
        self._thread = self._first_chunk = None

    @abstractmethod
    def _check_frequency(self, frequency_hz: float) -> None:
        """Raise InputError if the radio cannot tune to `frequency_hz`."""

    @abstractmethod
    def _iter_chunks(self, connection: socket.socket) -> Iterator[Chunk]:
        """Yield the chunks of one connection. Raise OSError when it is lost."""

    def _connect(self, port: int) -> socket.socket:
        connection = socket.create_connection((self._host, port), self._timeout_seconds)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(POLL_SECONDS)
        return connection

    def _receive_into(
        self, connection: socket.socket, buffer: memoryview, min_timeout_seconds: float = 0
    ) -> int:
        """Wait for data, and return the number of bytes that were written to `buffer`."""
        timeout_seconds = max(self._timeout_seconds, min_timeout_seconds)
        # Counted in polls, so that suspending the process is not a stall.
        for _ in range(max(1, round(timeout_seconds / POLL_SECONDS))):
            self._raise_if_closed()
            self._send_pending_commands(connection)
            with suppress(TimeoutError):
                if byte_count := connection.recv_into(buffer):
                    return byte_count
                raise ConnectionError("the server closed the connection")
        raise SourceError(
            f"{self.name} sent nothing for {timeout_seconds:g} s: "
            "it has stalled, or serves another client"
        )

    def _receive_exactly(
        self, connection: socket.socket, byte_count: int, min_timeout_seconds: float = 0
    ) -> np.ndarray:
        data = np.empty(byte_count, np.uint8)
        remainder = data.data
        while remainder:
            remainder = remainder[self._receive_into(connection, remainder, min_timeout_seconds) :]
        return data

    def _send_pending_commands(self, connection: socket.socket) -> None:  # noqa: B027
        """Send what cannot wait for the next data. Called at least every POLL_SECONDS."""

    def _raise_if_closed(self) -> None:
        if self._closed.is_set():
            raise _ClosedError

    def _run_reader(self) -> None:
        with suppress(_ClosedError):
            try:
                self._read_connections()
            except _ClosedError:
                raise
            except Exception as error:
                self._enqueue(error)

    def _read_connections(self) -> None:
        previous: Chunk | None = None
        arrival_time, failure_time = 0.0, None
        while True:
            try:
                with self._connect(self._port) as connection:
                    for chunk in self._iter_chunks(connection):
                        now = time.monotonic()
                        if previous is not None and failure_time is not None:
                            chunk = _mark_reconnection(chunk, previous, now - arrival_time)
                        previous, arrival_time, failure_time = chunk, now, None
                        self._enqueue(chunk)
            except OSError as error:
                failure_time = failure_time or time.monotonic()
                self._wait_for_retry(error, failure_time, has_received=previous is not None)

    def _wait_for_retry(self, error: OSError, failure_time: float, has_received: bool) -> None:
        limit_seconds = self._timeout_seconds
        if not has_received:
            limit_seconds = min(limit_seconds, FIRST_CONNECTION_SECONDS)
        if time.monotonic() - failure_time >= limit_seconds:
            failure = f"disconnected for {limit_seconds:g} s" if has_received else "did not start"
            raise SourceError(f"{self.name} {failure}: {error.strerror or error}") from error
        self._closed.wait(RETRY_INTERVAL_SECONDS)
        self._raise_if_closed()

    def _enqueue(self, item: Chunk | Exception) -> None:
        while True:
            self._raise_if_closed()
            with suppress(queue.Full):
                return self._queue.put(item, timeout=POLL_SECONDS)


def _mark_reconnection(chunk: Chunk, previous: Chunk, elapsed_seconds: float) -> Chunk:
    """Return the first chunk of a new connection, with the loss that the clock indicates."""
    lost_count = round(elapsed_seconds * chunk.receiver.rate_hz) - chunk.samples.shape[1]
    # A server that has restarted has calibrated its channels again.
    is_retuned = chunk.receiver != previous.receiver or chunk.receiver.antennas > 1
    return replace(chunk, lost_count=lost_count if lost_count > 0 else None, is_retuned=is_retuned)
