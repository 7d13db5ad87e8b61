"""Validation of the events that a log or a station delivers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from jamdetect.errors import InputError
from jamdetect.events import AffectedChannel

# The stored time of an event that has none, as from a `file:` source.
UNKNOWN_TIME = 0.0
MAX_TIME_YEAR = 3000
MAX_SPECTROGRAM_BYTES = 1 << 16
SIGNAL_EVENTS = ("start", "update", "end")

Name = Annotated[str, Meta(max_length=256)]
Count = Annotated[int, Meta(ge=-(2**53), le=2**53)]
Number = Annotated[float, Meta(ge=-1e18, le=1e18)]


class Position(msgspec.Struct, frozen=True, omit_defaults=True):
    """A position in degrees or in meters east and north. `heading_deg` is the array's front."""

    lat: Annotated[float, Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, Meta(ge=-180, le=360)] | None = None
    x_m: Annotated[float, Meta(ge=-1e8, le=1e8)] | None = None
    y_m: Annotated[float, Meta(ge=-1e8, le=1e8)] | None = None
    heading_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None

    def __post_init__(self) -> None:
        if (self.lat is None) != (self.lon is None) or (self.x_m is None) != (self.y_m is None):
            raise ValueError("expected both coordinates of a position, or neither")


class CloseUp(msgspec.Struct):
    """A spectrogram near the onset of event `id`.

    Attributes:
        offset_seconds: The time of the first row, relative to the onset.
        levels: One byte per bin, row by row, lowest frequency first. 0 to 255 span `range_db`.
    """

    run: Name
    id: Count
    offset_seconds: Number
    duration_seconds: Number
    rate_hz: Number
    range_db: Number
    bin_count: Annotated[int, Meta(gt=0)]
    levels: Annotated[bytes, Meta(min_length=1, max_length=MAX_SPECTROGRAM_BYTES)]

    def __post_init__(self) -> None:
        if len(self.levels) % self.bin_count:
            raise ValueError(f"levels must hold whole rows of {self.bin_count} bins")


class CommonFields(msgspec.Struct, kw_only=True):
    """The fields of any event that the history reads. `event_sink` gives the time as `logged`."""

    event: Name
    station: Name | None = None
    run: Name | None = None
    time: datetime | None = None
    logged: datetime | None = None
    sample: Count = 0
    round: Count | None = None
    frequency_hz: Number | None = None
    state: Name | None = None
    problem: Name | None = None
    detail: str = ""
    over: bool = False


class SignalFields(CommonFields, kw_only=True):
    """The further fields of a `start`, `update` or `end` that a view or an export reads."""

    id: Count
    start_time: datetime | None = None
    kind: Name | None = None
    jamming: bool | None = None
    severity: Name | None = None
    source_id: Name | None = None
    reason: str | None = None
    affected: list[AffectedChannel] | None = None
    low_hz: Number | None = None
    high_hz: Number | None = None
    jnr_db: Number | None = None
    peak_jnr_db: Number | None = None
    period_seconds: Number | None = None
    sweep_rate_hz_per_second: Number | None = None
    duty_cycle: Number | None = None
    bearing_deg: Number | None = None
    bearing_error_deg: Number | None = None
    bearing_aliases_deg: list[Number] | None = None
    station_position: Position | None = None
    # A fuser's estimate of the jammer's position.
    x_m: Number | None = None
    y_m: Number | None = None
    lat: Number | None = None
    lon: Number | None = None
    error_m: Number | None = None


@dataclass(frozen=True)
class Record:
    """An event as it was received, its validated `fields`, and its Unix times."""

    event: Mapping[str, Any]
    fields: CommonFields
    start_time: float
    time: float


def parse_record(event: Any) -> Record:
    """Validate a decoded JSON event of a monitor or a fuser, or raise `InputError`."""
    is_signal = isinstance(event, dict) and event.get("event") in SIGNAL_EVENTS
    try:
        fields = msgspec.convert(event, SignalFields if is_signal else CommonFields)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"not an event: {error}") from error
    time = convert_to_unix_seconds(fields.time or fields.logged)
    start_time = fields.start_time if isinstance(fields, SignalFields) else None
    if start_time is None or time == UNKNOWN_TIME:
        return Record(event, fields, time, time)
    return Record(event, fields, min(convert_to_unix_seconds(start_time), time), time)


def convert_to_unix_seconds(time: datetime | None) -> float:
    """Return `time`, which is UTC if it has no zone, or UNKNOWN_TIME for None."""
    if time is None:
        return UNKNOWN_TIME
    if not 1970 <= time.year < MAX_TIME_YEAR:
        raise InputError(f"the year must be in [1970, {MAX_TIME_YEAR}), got {time.year}")
    return max(time.replace(tzinfo=time.tzinfo or timezone.utc).timestamp(), UNKNOWN_TIME)
