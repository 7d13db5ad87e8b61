"""Conversion between Python values and PMTs, and lossless delivery of a run's final messages."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args

import msgspec
import numpy as np
import pmt
from gnuradio import gr

from jamdetect.errors import InputError
from jamdetect.events import Event

_EVENT_TYPES = {event_type.event: event_type for event_type in get_args(Event)}


def to_pmt(value: Any) -> Any:
    """Return JSON-like data as a PMT. Unlike `pmt.to_pmt`, it accepts NumPy scalars."""
    if isinstance(value, Mapping):
        message = pmt.make_dict()
        # PMT puts each new key first.
        for key, item in reversed(list(value.items())):
            message = pmt.dict_add(message, pmt.intern(key), to_pmt(item))
        return message
    if isinstance(value, list | tuple):
        # `pmt.make_tuple` takes at most ten items.
        vector = pmt.make_vector(len(value), pmt.PMT_NIL)
        for index, item in enumerate(value):
            pmt.vector_set(vector, index, to_pmt(item))
        return vector if isinstance(value, list) else pmt.to_tuple(vector)
    return pmt.to_pmt(value.item() if isinstance(value, np.generic) else value)


def from_pmt(message: Any) -> dict[str, Any]:
    """Return a PMT dictionary, or one (key . value) pair, as a Python dictionary."""
    if pmt.is_pair(message) and pmt.is_symbol(pmt.car(message)):
        message = pmt.dict_add(pmt.make_dict(), pmt.car(message), pmt.cdr(message))
    try:
        value = pmt.to_python(message)
    except (ValueError, TypeError, RuntimeError):
        value = None
    if not isinstance(value, dict):
        raise InputError(f"the message {pmt.write_string(message):.60} is not a PMT dictionary")
    return value


def parse_event(fields: Mapping[str, Any]) -> Event | None:
    """Invert `jamdetect.events.serialize_event`. Return None if `fields` is not a valid event."""
    try:
        return msgspec.convert(fields, _EVENT_TYPES[fields["event"]])
    except (KeyError, TypeError, msgspec.ValidationError):
        return None


def _iterate_list(items: Any) -> Iterator[Any]:
    while pmt.is_pair(items):
        yield pmt.car(items)
        items = pmt.cdr(items)


class MessagePublisher:
    """A block's output message ports.

    When a block's input ends, GNU Radio stops its receivers before it calls the block's `stop`, so
    messages sent from there are often lost. The publisher adopts the subscriptions, and notifies
    the receivers only after the final message.
    """

    def __init__(self, block: gr.basic_block, ports: Sequence[str]) -> None:
        self._ports = {port: pmt.intern(port) for port in ports}
        self._block_gateway = block.gateway
        self._sender = gr.basic_block("message_publisher", None, None)
        for port in self._ports.values():
            self._block_gateway.message_port_register_out(port)
            self._sender.message_port_register_out(port)

    def adopt_subscriptions(self) -> None:
        """Move the subscriptions that GNU Radio created at start from the block to the
        publisher."""
        for port in self._ports.values():
            for receiver in _iterate_list(self._sender.message_subscribers(port)):
                self._sender.message_port_unsub(port, receiver)
            for receiver in _iterate_list(self._block_gateway.message_subscribers(port)):
                self._block_gateway.message_port_unsub(port, receiver)
                self._sender.message_port_sub(port, receiver)

    def publish(self, port: str, value: Any) -> None:
        """Send `value` on `port`, converted to a PMT if necessary."""
        message = value if isinstance(value, pmt.pmt_base) else to_pmt(value)
        self._sender.message_port_pub(self._ports[port], message)

    def notify_receivers_done(self) -> None:
        """Notify the receivers that no more messages will be sent."""
        self._sender.notify_msg_neighbors()
