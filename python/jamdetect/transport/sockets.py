"""Binding and closing ZeroMQ sockets."""

import weakref
from collections.abc import Callable

import zmq

from jamdetect.errors import InputError


def register_finalizer(
    owner: object, sockets: list[zmq.Socket], linger_ms: int
) -> Callable[[], object]:
    """Return a function that closes `sockets` and their shared context.

    It also runs when `owner` is garbage-collected, or at exit. It holds the sockets, because a
    context that is collected together with its open sockets hangs the process.
    """
    return weakref.finalize(owner, lambda: sockets[0].context.destroy(linger_ms))


def bind_socket(socket: zmq.Socket, address: str, purpose: str, close: Callable[[], object]) -> str:
    """Bind `socket` and return its resolved address. On failure, `close` and raise InputError."""
    try:
        socket.bind(address)
    except zmq.ZMQError as error:
        close()
        cause = zmq.strerror(error.errno or 0)
        raise InputError(f"cannot {purpose} on {address}: {cause}") from error
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)
