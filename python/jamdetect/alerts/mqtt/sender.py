"""A thread that delivers an outbox to a broker, and reconnects for as long as it takes."""

import threading
import time
from contextlib import closing

from jamdetect.alerts.mqtt.broker import Broker
from jamdetect.alerts.mqtt.connection import Connection
from jamdetect.alerts.mqtt.outbox import Message, Outbox
from jamdetect.alerts.output_errors import OutputErrorTracker

OPTION_NAME = "--mqtt"
# The delay before a reconnection doubles between these bounds.
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.5, 5.0
# Interval at which an idle connection is checked.
POLL_SECONDS = 0.2


class Sender:
    """Delivers each message at least once, and reports failures to `output_errors`."""

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        will: Message,
        outbox: Outbox,
        output_errors: OutputErrorTracker,
    ) -> None:
        self._broker, self._client_id, self._will = broker, client_id, will
        self._outbox, self._output_errors = outbox, output_errors
        self.is_connected = False
        self._is_stopping = threading.Event()
        self._thread = threading.Thread(target=self._deliver_forever, name="mqtt", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Drop the connection. A thread that waits for an unresponsive broker is abandoned."""
        self._is_stopping.set()
        self._thread.join(5 * POLL_SECONDS)

    def _deliver_forever(self) -> None:
        delay_seconds = 0.0
        while not self._is_stopping.wait(delay_seconds):
            start_time = time.monotonic()
            try:
                with closing(Connection(self._broker, self._client_id, self._will)) as connection:
                    self._deliver_messages(connection)
            except OSError as error:
                address = f"{self._broker.host}:{self._broker.port}"
                self._output_errors.set_error(OPTION_NAME, f"{address}: {error.strerror or error}")
            self.is_connected = False
            if time.monotonic() - start_time > MAX_RETRY_SECONDS:
                delay_seconds = 0.0
            delay_seconds = min(max(2 * delay_seconds, MIN_RETRY_SECONDS), MAX_RETRY_SECONDS)

    def _deliver_messages(self, connection: Connection) -> None:
        connection.open()
        self._outbox.requeue_retained()
        self.is_connected = True
        self._output_errors.clear_error(OPTION_NAME)
        while not self._is_stopping.is_set():
            if (message := self._outbox.wait_for_message(POLL_SECONDS)) is None:
                connection.process_packets()
                continue
            # A rejection, as by an access control list, is permanent, so it is not retried.
            output = f"{OPTION_NAME} {message.topic}"
            if (reason := connection.publish_message(message)).is_failure:
                self._output_errors.set_error(output, f"the broker rejected it: {reason}")
            else:
                self._output_errors.clear_error(output)
            self._outbox.acknowledge_message(message)
