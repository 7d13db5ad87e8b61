"""The options of the alert outputs. This module imports none of their libraries."""

from dataclasses import dataclass
from pathlib import Path

from jamdetect.errors import InputError

PASSWORD_VARIABLE = "JAMDETECT_MQTT_PASSWORD"


@dataclass(frozen=True)
class AlertOptions:
    """The values of --publish, --command, --mqtt and the options that modify them."""

    publish: str | None = None
    command: str | None = None
    hold_off_seconds: float = 10
    command_timeout_seconds: float = 10
    mqtt: str | None = None
    mqtt_password_file: Path | None = None
    mqtt_ca: Path | None = None
    mqtt_discovery: str = "homeassistant"

    def __post_init__(self) -> None:
        for option, path in self.input_paths.items():
            if path is not None and self.mqtt is None:
                raise InputError(f"{option} needs --mqtt")

    @property
    def has_output(self) -> bool:
        return (self.publish, self.command, self.mqtt) != (None, None, None)

    @property
    def input_paths(self) -> dict[str, Path | None]:
        return {"--mqtt-password-file": self.mqtt_password_file, "--mqtt-ca": self.mqtt_ca}
