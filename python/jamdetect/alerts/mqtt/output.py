"""The topics that a monitor or a fuser publishes."""

import hashlib
import math
import re
import time

import msgspec

from jamdetect.alerts.mqtt.broker import parse_broker, validate_topic
from jamdetect.alerts.mqtt.discovery import make_discovery_configs
from jamdetect.alerts.mqtt.outbox import MAX_QUEUED_MESSAGES, Message, Outbox
from jamdetect.alerts.mqtt.sender import OPTION_NAME, Sender
from jamdetect.alerts.mqtt.state import Record, StateTracker
from jamdetect.alerts.options import AlertOptions
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.transport.utc import format_utc
from jamdetect.units import format_count

# A state expires after this many missed heartbeats, within these bounds.
EXPIRY_HEARTBEAT_COUNT, MIN_EXPIRY_SECONDS, MAX_EXPIRY_SECONDS = 3, 30, 86_400
# Time without an acknowledgment after which the broker no longer delays the exit.
FLUSH_TIMEOUT_SECONDS = 6.0


class MqttOutput:
    """Publishes `availability`, `state` and `events` under one topic, from a thread."""

    def __init__(
        self,
        options: AlertOptions,
        station: str,
        state_tracker: StateTracker,
        output_errors: OutputErrorTracker,
    ) -> None:
        broker = parse_broker(options.mqtt or "", options.mqtt_password_file, options.mqtt_ca)
        self._topic = broker.topic or validate_topic(
            f"jamdetect/{re.sub(r'[/+#]', '_', station)}", "the station's MQTT topic"
        )
        self._state_tracker, self._output_errors = state_tracker, output_errors
        self._expiry_seconds = min(
            max(
                math.ceil(EXPIRY_HEARTBEAT_COUNT * state_tracker.status_seconds), MIN_EXPIRY_SECONDS
            ),
            MAX_EXPIRY_SECONDS,
        )
        # With a stable client identifier, a restart takes over the previous connection. That
        # connection's will would otherwise arrive after the new `online`.
        client_id = f"jamdetect{hashlib.sha256(self._topic.encode()).hexdigest()[:12]}"
        prefix = validate_topic(options.mqtt_discovery.strip("/"), "--mqtt-discovery")
        # The state precedes `online`, so that no subscriber takes the last run's as current.
        self._outbox = Outbox(
            [
                self._make_state_message(self._make_empty_state("starting")),
                self._make_availability_message(b"online"),
                *(self._make_discovery_messages(prefix, client_id, station) if prefix else ()),
            ]
        )
        will = self._make_availability_message(b"offline")
        self._sender = Sender(broker, client_id, will, self._outbox, output_errors)

    def write(self, event: Record) -> None:
        if (state := self._state_tracker.process_event(event)) is not None:
            self._outbox.add_message(self._make_state_message(state))
        if event["event"] == "status":
            return
        if not self._outbox.add_message(
            Message(f"{self._topic}/events", msgspec.json.encode(event))
        ):
            reason = f"over {MAX_QUEUED_MESSAGES:,} events are queued, so the oldest are dropped"
            self._output_errors.set_error(f"{OPTION_NAME} (queue)", reason)
        elif self._outbox.event_count == 1:
            self._output_errors.clear_error(f"{OPTION_NAME} (queue)")

    def flush(self) -> None:
        """Wait for the queued events, and report those that remain undelivered."""
        if not self._outbox.wait_until_empty(FLUSH_TIMEOUT_SECONDS) and self._outbox.event_count:
            count = format_count(self._outbox.event_count, "event")
            self._output_errors.set_error(f"{OPTION_NAME} (exit)", f"{count} not delivered")

    def close(self) -> None:
        if self._sender.is_connected and self._outbox.wait_until_empty(FLUSH_TIMEOUT_SECONDS):
            state = msgspec.json.encode(self._make_empty_state("offline"))
            self._outbox.add_message(Message(f"{self._topic}/state", state, is_retained=True))
            self._outbox.add_message(self._make_availability_message(b"offline"))
            self._outbox.wait_until_empty(FLUSH_TIMEOUT_SECONDS)
        self._sender.stop()

    def _make_empty_state(self, state_name: str) -> Record:
        return self._state_tracker.make_state(state_name, {"time": format_utc(time.time())})

    def _make_state_message(self, state: Record) -> Message:
        return Message(
            f"{self._topic}/state", msgspec.json.encode(state), True, self._expiry_seconds
        )

    def _make_availability_message(self, payload: bytes) -> Message:
        return Message(f"{self._topic}/availability", payload, is_retained=True)

    def _make_discovery_messages(self, prefix: str, node_id: str, station: str) -> list[Message]:
        shared_options = {
            "state_topic": f"{self._topic}/state",
            "availability_topic": f"{self._topic}/availability",
            "expire_after": self._expiry_seconds,
            "device": {
                "identifiers": [node_id],
                "name": station,
                "manufacturer": "gr-jamdetect",
                "model": self._state_tracker.model_name,
            },
        }
        field_names = self._make_empty_state("starting").keys()
        configs = make_discovery_configs(prefix, node_id, field_names, shared_options)
        return [
            Message(topic, msgspec.json.encode(config), True) for topic, config in configs.items()
        ]
