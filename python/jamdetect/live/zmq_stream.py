"""Receiving samples from a ZeroMQ PUB or PUSH socket."""

import zmq

from jamdetect.errors import SourceError
from jamdetect.live.zmq_message import Message, parse_message
from jamdetect.transport.addresses import normalize_address
from jamdetect.transport.sockets import register_finalizer

# A KrakenSDR's frame of five channels is 40 MiB. ZeroMQ drops a sender that exceeds this.
MAX_MESSAGE_BYTES = 64 << 20
# Receive high-water mark. Further messages queue at the sender.
MAX_QUEUED_MESSAGES = 32


class SampleStream:
    """Connects to a sender of interleaved complex64 samples, and reconnects if it restarts."""

    def __init__(self, address: str, channels: int) -> None:
        self.channels = channels
        self._next_offset: int | None = None
        context = zmq.Context()
        context.setsockopt(zmq.MAXMSGSIZE, MAX_MESSAGE_BYTES)
        context.setsockopt(zmq.RCVHWM, MAX_QUEUED_MESSAGES)
        subscriber, puller = context.socket(zmq.SUB), context.socket(zmq.PULL)
        self.close = register_finalizer(self, [subscriber, puller], linger_ms=0)
        subscriber.subscribe(b"")
        self._poller = zmq.Poller()
        # The sender's handshake rejects the socket whose type does not match its own.
        for socket in (subscriber, puller):
            self._poller.register(socket, zmq.POLLIN)
            try:
                socket.connect(normalize_address(address))
            except zmq.ZMQError as error:
                self.close()
                raise SourceError(
                    f"{address!r} is not a ZeroMQ address: expected one like tcp://127.0.0.1:5555"
                ) from error

    def receive_message(self, timeout_ms: int) -> Message | None:
        """Return the next message, or None after `timeout_ms`."""
        for socket, _ in self._poller.poll(timeout_ms):
            # A PUB sink with a key sends that first.
            frame = socket.recv_multipart(copy=False)[-1]
            return parse_message(frame.buffer, self.channels)
        return None

    def count_lost_samples(self, message: Message) -> int | None:
        """Count the samples lost since the previous message; None if the sender restarted.

        Only a sender that passes tags numbers its messages. For any other this is 0.
        """
        if message.offset is None:
            return 0
        lost_count = 0 if self._next_offset is None else message.offset - self._next_offset
        self._next_offset = message.offset + message.samples.shape[1]
        return lost_count if 0 <= lost_count < 2**62 else None
