"""The report schema, its validation, and the counters of dropped reports."""

import math
from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from jamdetect.errors import InputError
from jamdetect.units import format_count

MAX_REPORT_BYTES = 4096
MAX_NAME_LENGTH = 64
MAX_SENSORS = 20_000
# Unix seconds stay below this until the year 5138, and milliseconds do not.
MAX_UNIX_SECONDS = 1e11

DropReason = Literal[
    "malformed", "oversized", "repeated", "late", "early", "too_fast", "too_many", "not_enrolled",
    "other_band",
]  # fmt: skip

_Decibels = Annotated[float, Meta(ge=-500, le=500)]
_Meters = Annotated[float, Meta(ge=-1e8, le=1e8)]
_Hertz = Annotated[float, Meta(ge=0, le=1e13)]


class Report(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """One sensor's power in one round, identified by `round` or by a `time` within it.

    `power_db` may have any fixed dB reference. `time` is Unix seconds or ISO 8601.
    """

    sensor: str | int = ""
    round: Annotated[int, Meta(ge=-(2**53), le=2**53)] | None = None
    time: float | str | None = None
    power_db: _Decibels
    x_m: _Meters | None = None
    y_m: _Meters | None = None
    lat: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, Meta(ge=-180, le=360)] | None = None
    frequency_hz: _Hertz | None = None
    bandwidth_hz: _Hertz | None = None
    gain_db: _Decibels | None = None


class DropCounter:
    """Counts the reports that were dropped, and keeps the first example of each reason."""

    def __init__(self) -> None:
        self.counts: Counter[DropReason] = Counter()
        self.examples: dict[DropReason, str] = {}

    def add(self, reason: DropReason, example: str) -> None:
        self.counts[reason] += 1
        self.examples.setdefault(reason, example[:200])

    def format_reason(self, reason: DropReason) -> str:
        count = format_count(self.counts[reason], "report")
        return f"dropped {count} as {reason.replace('_', ' ')} (first: {self.examples[reason]})"


class ReportParser:
    """Parses JSON or a mapping to a report, or counts a drop.

    The result has a text `sensor`, a `round`, and a `time` that is Unix seconds or None.

    Args:
        period_seconds: The length of a round, for reports that give a time.
        frequency_hz: If given, reports from a band that does not contain it are dropped.
    """

    def __init__(
        self, drops: DropCounter, period_seconds: float = 1.0, frequency_hz: float | None = None
    ) -> None:
        check_period(period_seconds)
        self.drops = drops
        self.period_seconds = period_seconds
        self._frequency_hz = frequency_hz
        self._decoder = msgspec.json.Decoder(Report, strict=False)

    def parse_report(
        self, data: bytes | str | Mapping[str, Any], origin: str, sensor: str | None = None
    ) -> Report | None:
        """Return the report. `sensor` is the authenticated name, and overrides the report's."""
        if len(data) > MAX_REPORT_BYTES:
            self.drops.add("oversized", f"{origin}: longer than {MAX_REPORT_BYTES} bytes")
            return None
        try:
            if isinstance(data, bytes | str):
                report = self._decoder.decode(data)
            else:
                report = msgspec.convert(data, Report, strict=False)
            report.sensor = sensor or validate_sensor_name(str(report.sensor).strip())
            seconds = _parse_unix_seconds(report.time)
            if report.round is None:
                if seconds is None:
                    raise InputError(_describe_invalid_time(report.time))
                report.round = math.floor(seconds / self.period_seconds)
            report.time = seconds
            if (report.x_m is None) != (report.y_m is None):
                raise InputError("expected both of `x_m` and `y_m`, or neither")
            if (report.lat is None) != (report.lon is None):
                raise InputError("expected both of `lat` and `lon`, or neither")
        except (msgspec.DecodeError, InputError, UnicodeError, RecursionError) as error:
            self.drops.add("malformed", f"{origin}: {error}")
            return None
        if self._frequency_hz is not None and report.frequency_hz is not None:
            offset_hz = abs(report.frequency_hz - self._frequency_hz)
            if offset_hz > (report.bandwidth_hz or 0) / 2:
                self.drops.add("other_band", f"{origin}: tuned to {report.frequency_hz:.0f} Hz")
                return None
        return report


def validate_sensor_name(name: str) -> str:
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(
            f"expected `sensor`, a name of 1 to {MAX_NAME_LENGTH} printable characters"
        )
    return name


def check_period(period_seconds: float) -> None:
    if not 1e-3 <= period_seconds <= 3600:
        raise InputError(
            f"period_seconds (--period) must be in [0.001, 3600], got {period_seconds:g}"
        )


def _parse_unix_seconds(time: float | str | None) -> float | None:
    if time is None:
        return None
    try:
        seconds = float(time)
    except ValueError:
        try:
            timestamp = msgspec.convert(time, datetime)
        except msgspec.ValidationError:
            seconds = math.nan
        else:
            seconds = timestamp.replace(tzinfo=timestamp.tzinfo or timezone.utc).timestamp()
    return seconds if abs(seconds) < MAX_UNIX_SECONDS else None


def _describe_invalid_time(time: float | str | None) -> str:
    if time is None:
        return "expected `round` or `time`"
    return f"`time` must be Unix seconds or like 2030-01-31T12:00:00Z, got {time!r}"
