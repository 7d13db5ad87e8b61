"""The configuration of a sample source."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver

_TUNER_OPTIONS = ("frequency_hz", "rate_hz", "channels", "gain_db", "agc", "antenna", "settings")

# The options of each kind of source. Any other is rejected, never ignored.
ACCEPTED_OPTIONS = {
    "uhd": (*_TUNER_OPTIONS, "clock_source", "time_source"),
    "soapy": (*_TUNER_OPTIONS, "clock_source", "time_source"),
    "rtl_tcp": ("frequency_hz", "rate_hz", "gain_db", "agc", "settings"),
    "kraken": ("frequency_hz", "rate_hz", "channels", "gain_db"),
    "zmq": ("frequency_hz", "rate_hz", "channels", "gain_db"),
    "file": ("frequency_hz", "rate_hz", "channels", "format", "intermediate_frequency_hz"),
    "loopback": ("frequency_hz", "rate_hz", "channels"),
}
REQUIRED_OPTIONS = {
    "uhd": ("frequency_hz", "rate_hz"),
    "soapy": ("frequency_hz", "rate_hz"),
    "rtl_tcp": ("frequency_hz", "rate_hz"),
    "zmq": ("rate_hz",),
}
UNTUNABLE_KINDS = ("zmq", "file")
SOURCE_SYNTAX = (
    "uhd:ARGS, soapy:ARGS, rtl_tcp:HOST:PORT, kraken:HOST, zmq:ADDRESS, file:PATH or loopback"
)


@dataclass(frozen=True)
class SourceConfig:
    """A source, as `kind:address`, and its options. None selects the source's default."""

    source: str
    frequency_hz: float | None = None
    rate_hz: float | None = None
    channels: int | None = None
    gain_db: float | None = None
    agc: bool = False
    antenna: str | None = None
    settings: Mapping[str, str] = field(default_factory=dict)
    clock_source: str | None = None
    time_source: str | None = None
    format: str | None = None
    intermediate_frequency_hz: float | None = None
    stall_timeout_seconds: float = 5.0

    def __post_init__(self) -> None:
        if self.kind not in ACCEPTED_OPTIONS or (self.kind == "loopback" and self.address):
            raise InputError(f"{self.source!r} is not a source: expected {SOURCE_SYNTAX}")
        if self.kind in ("rtl_tcp", "kraken", "zmq", "file") and not self.address:
            raise InputError(f"{self.source!r} has no address: expected {SOURCE_SYNTAX}")
        given = [name for name, value in vars(self).items() if _is_given(value)]
        accepted = ("source", "stall_timeout_seconds", *ACCEPTED_OPTIONS[self.kind])
        if unused := [name for name in given if name not in accepted]:
            raise InputError(f"a {self.kind} source does not accept {_format_options(unused)}")
        if missing := [name for name in REQUIRED_OPTIONS.get(self.kind, ()) if name not in given]:
            raise InputError(f"a {self.kind} source needs {_format_options(missing)}")
        # Validates the ranges of the three values.
        Receiver(self.antennas, 1e6 if self.rate_hz is None else self.rate_hz, self.frequency_hz)
        if self.gain_db is not None and not math.isfinite(self.gain_db):
            raise InputError(f"gain_db (--gain) must be finite, got {self.gain_db}")
        if self.agc and self.gain_db is not None:
            raise InputError("--gain and --agc are mutually exclusive: give one")

    @property
    def kind(self) -> str:
        return self.source.partition(":")[0]

    @property
    def address(self) -> str:
        return self.source.partition(":")[2]

    @property
    def antennas(self) -> int:
        return 1 if self.channels is None else self.channels


def _is_given(value: object) -> bool:
    return value is not None and value is not False and value != {}


def _format_options(names: list[str]) -> str:
    """Format field names as options: `rate_hz` is --rate, and `settings` is --setting."""
    words = (name.removesuffix("_hz").removesuffix("_db") for name in names)
    return " and ".join(
        "--" + word.replace("_", "-").replace("settings", "setting") for word in words
    )
