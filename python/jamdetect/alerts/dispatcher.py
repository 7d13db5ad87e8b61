"""Fan-out of events to the configured alert outputs."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from jamdetect.alerts.command import UserCommand
from jamdetect.alerts.mqtt.output import MqttOutput
from jamdetect.alerts.mqtt.state import StateTracker
from jamdetect.alerts.options import AlertOptions
from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.alerts.publisher import Publisher


class AlertDispatcher:
    """Opens the outputs that `options` names. No output blocks `write`, or fails it.

    `station` names the MQTT topic and device, and `state_tracker` derives its retained state.
    """

    def __init__(
        self,
        options: AlertOptions,
        station: str,
        state_tracker: StateTracker,
        output_errors: OutputErrorTracker,
    ) -> None:
        self._command: UserCommand | None = None
        self._publisher: Publisher | None = None
        self._mqtt: MqttOutput | None = None
        with ExitStack() as stack:
            if options.command is not None:
                self._command = UserCommand(
                    options.command,
                    options.hold_off_seconds,
                    options.command_timeout_seconds,
                    output_errors,
                )
                stack.callback(self._command.close)
            if options.publish is not None:
                self._publisher = Publisher(options.publish)
                stack.callback(self._publisher.close)
            if options.mqtt is not None:
                self._mqtt = MqttOutput(options, station, state_tracker, output_errors)
                stack.callback(self._mqtt.close)
            self._resources = stack.pop_all()

    def write(self, event: Mapping[str, Any]) -> None:
        for output in self._publisher, self._mqtt, self._command:
            if output is not None:
                output.write(event)

    def flush(self) -> None:
        """Finish the deliveries that can fail, and report them. The command gets no later event."""
        if self._command is not None:
            self._command.close()
            self._command = None
        if self._mqtt is not None:
            self._mqtt.flush()

    def close(self) -> None:
        self._resources.close()
