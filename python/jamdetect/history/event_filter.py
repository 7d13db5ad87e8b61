"""The selection of events, which the API's parameters and the command's options share."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from jamdetect.errors import InputError, prefix_errors
from jamdetect.history.index import KINDS, SEVERITIES
from jamdetect.history.records import convert_to_unix_seconds
from jamdetect.units import format_hz, parse_hz

_AGE = re.compile(r"(\d{1,9}(?:\.\d+)?)([smhdw])")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_BOOLEANS = {"true": True, "false": False}
FILTER_NAMES = (
    "station", "since", "until", "band", "kind", "severity", "source", "jamming", "acknowledged",
)  # fmt: skip


@dataclass(frozen=True)
class EventFilter:
    """Selects the events that overlap [since, until) and `band_hz`. None or () selects all.

    Attributes:
        source: A `source_id`, or a name that was given to one or more sources.
    """

    station: str | None = None
    since: float | None = None
    until: float | None = None
    band_hz: tuple[float, float] | None = None
    kinds: tuple[str, ...] = ()
    severities: tuple[str, ...] = ()
    source: str | None = None
    jamming: bool | None = None
    acknowledged: bool | None = None

    def describe_conditions(self) -> list[str]:
        """Return a phrase for each condition other than the period."""
        values = {
            "station": self.station,
            "band": self.band_hz and " to ".join(map(format_hz, self.band_hz)),
            "kind": " or ".join(self.kinds),
            "severity": " or ".join(self.severities),
            "source": self.source,
            "jamming": None if self.jamming is None else str(self.jamming).lower(),
            "acknowledged": None if self.acknowledged is None else str(self.acknowledged).lower(),
        }
        return [f"{name}: {value}" for name, value in values.items() if value]


def parse_filter(parameters: Mapping[str, str | None]) -> EventFilter:
    """Return the filter for text values with FILTER_NAMES. An empty value selects all."""
    parsers = {
        "station": ("station", str),
        "since": ("since", parse_time),
        "until": ("until", parse_time),
        "band": ("band_hz", _parse_band),
        "kind": ("kinds", lambda text: _parse_choices(text, KINDS)),
        "severity": ("severities", lambda text: _parse_choices(text, SEVERITIES)),
        "source": ("source", str),
        "jamming": ("jamming", _parse_boolean),
        "acknowledged": ("acknowledged", _parse_boolean),
    }
    values = {}
    for name, (attribute, parse_value) in parsers.items():
        if text := parameters.get(name):
            with prefix_errors(name):
                values[attribute] = parse_value(text)  # type: ignore[operator]
    if values.get("since", -math.inf) >= values.get("until", math.inf):
        raise InputError(
            f"since must be before until, got {parameters['since']} and {parameters['until']}"
        )
    return EventFilter(**values)


def parse_time(text: str) -> float:
    """Return the Unix time of a date, of a time that is UTC if it has no zone, or of an age.

    >>> parse_time("1970-01-02"), parse_time("1970-01-01T02:00+01:00")
    (86400.0, 3600.0)
    """
    if match := _AGE.fullmatch(text):
        return max(time.time() - float(match[1]) * _UNIT_SECONDS[match[2]], 0)
    # RFC 3339 requires the time of day and its seconds.
    full_text = re.sub(r"^(.{10}[T ]\d\d:\d\d)(?!:)", r"\1:00", text)
    try:
        timestamp = msgspec.convert(full_text + "T00:00:00" * (len(text) == 10), datetime)
    except (msgspec.ValidationError, UnicodeError):
        raise InputError(
            f"expected a time such as 2030-01-31T12:00Z, a date, or an age such as 7d, got {text!r}"
        ) from None
    return convert_to_unix_seconds(timestamp)


def parse_timezone(name: str | None) -> tzinfo:
    if not name or name == "UTC":
        return timezone.utc
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"timezone: expected a name such as Europe/Paris, got {name!r}") from None


def _parse_band(text: str) -> tuple[float, float]:
    low_text, separator, high_text = text.partition(":")
    low_hz, high_hz = parse_hz(low_text), parse_hz(high_text if separator else low_text)
    if low_hz > high_hz:
        raise InputError(f"expected LOW:HIGH with LOW first, such as 868M:869M, got {text!r}")
    return low_hz, high_hz


def _parse_choices(text: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    values = tuple(dict.fromkeys(text.split(",")))
    if not set(values) <= set(choices):
        raise InputError(f"expected any of {', '.join(choices)}, got {text!r}")
    return values


def _parse_boolean(text: str) -> bool:
    if text not in _BOOLEANS:
        raise InputError(f"expected true or false, got {text!r}")
    return _BOOLEANS[text]
