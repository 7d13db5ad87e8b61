"""One MQTT 5 connection, with blocking calls, for use by one thread."""

import time
from collections.abc import Callable
from typing import Any

from paho.mqtt.client import MQTT_ERR_CONN_LOST, Client, error_string
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from jamdetect.alerts.mqtt.broker import Broker
from jamdetect.alerts.mqtt.outbox import Message

# A broker publishes the will after 1.5 times this without a packet.
KEEPALIVE_SECONDS = 20
RESPONSE_TIMEOUT_SECONDS = 20.0


class Connection:
    """Every failure of the connection raises OSError, after which it cannot be used.

    Paho's own reconnection is not used: it would send queued, outdated retained messages after the
    current ones, and it does not say why a connection failed.
    """

    def __init__(self, broker: Broker, client_id: str, will: Message) -> None:
        self._broker = broker
        self._response: ReasonCode | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            reconnect_on_failure=False,
        )
        client.on_connect = client.on_publish = self._store_response
        client.will_set(will.topic, will.payload, qos=1, retain=will.is_retained)
        client.username_pw_set(broker.username, broker.password)  # type: ignore[arg-type]
        if broker.tls_context is not None:
            client.tls_set_context(broker.tls_context)

    def open(self) -> None:
        host, port = self._broker.host, self._broker.port
        reason = self._run_request(lambda: self._client.connect(host, port, KEEPALIVE_SECONDS))
        if reason.is_failure:
            raise ConnectionRefusedError(f"the broker refused the connection: {reason}")

    def publish_message(self, message: Message) -> ReasonCode:
        """Send `message`, and return the broker's acknowledgment."""
        properties = Properties(PacketTypes.PUBLISH)
        if message.expiry_seconds is not None:
            properties.MessageExpiryInterval = message.expiry_seconds
        arguments = message.topic, message.payload, 1, message.is_retained, properties
        return self._run_request(lambda: self._client.publish(*arguments))

    def process_packets(self, timeout_seconds: float = 0.0) -> None:
        """Receive pending packets, and send a keepalive if it is due."""
        error_code = self._client.loop(timeout_seconds)
        if (error_code or self._client.socket() is None) and self._response is None:
            raise ConnectionError(
                error_string(error_code or MQTT_ERR_CONN_LOST).rstrip(".").lower()
            )

    def close(self) -> None:
        """Drop the connection, so that the broker publishes the will."""
        if (socket := self._client.socket()) is not None:
            socket.close()

    def _run_request(self, send_request: Callable[[], object]) -> ReasonCode:
        deadline = time.monotonic() + RESPONSE_TIMEOUT_SECONDS
        send_request()
        while self._response is None:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no response within {RESPONSE_TIMEOUT_SECONDS:g} s")
            self.process_packets(1.0)
        response, self._response = self._response, None
        return response

    def _store_response(self, _client: Any, _data: Any, _id: Any, reason: Any, _more: Any) -> None:
        self._response = reason
