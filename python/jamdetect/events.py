"""The events that a monitor emits. Sample indexes count per channel from the start of the input."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, ClassVar, Literal

Kind = Literal[
    "noise",
    "tone",
    "multitone",
    "chirp",
    "hopping",
    "pulsed",
    "reactive",
    "modulated",
    "transmitter",
    "other",
]
# Waveforms that carry no message.
JAMMER_KINDS: frozenset[Kind] = frozenset(
    {"noise", "tone", "multitone", "chirp", "hopping", "pulsed", "reactive"}
)
Severity = Literal["none", "degraded", "denied"]
Verdict = Literal["jammed", "unfamiliar", "clean", "unchanged", "unknown"]
State = Literal["training", "clean", "unchanged", "alarm", "unfamiliar", "jammed", "blind"]
Problem = Literal[
    "gap",
    "retune",
    "clipping",
    "dead_channel",
    "zeros",
    "non_finite",
    "gain_step",
    "dc_step",
    "lost_coherence",
    "low_floor",
    "low_gain",
    "repeated_buffer",
    "desensitized",
    "floor_drift",
    "doubtful_training",
    "stall",
    "slow",
    "output",
]


@dataclass(frozen=True, kw_only=True)
class _TunedEvent:
    """The base of all events. `frequency_hz` is the receiver's center frequency, if known."""

    frequency_hz: float | None = None


@dataclass(frozen=True)
class Start(_TunedEvent):
    """A signal that the reference does not explain began near `sample`."""

    event: ClassVar[str] = "start"
    id: int
    sample: int
    alarm_sample: int


@dataclass(frozen=True)
class Bearing:
    """A bearing, the half-width of its 95% interval, and other bearings that fit as well."""

    deg: float
    error_deg: float
    aliases_deg: tuple[float, ...]


@dataclass(frozen=True)
class AffectedChannel:
    """A channel that loses `sinr_loss_db` for `time_fraction` of the time. Edges are offsets."""

    low_hz: float
    high_hz: float
    sinr_loss_db: float
    time_fraction: float


@dataclass(frozen=True, kw_only=True)
class EventEstimate:
    """The estimated class, power, band and bearing of an event.

    `low_hz` and `high_hz` are offsets from the centre frequency. `jnr_db` is per antenna, over
    the whole band, while the source transmits. `fault` names the receiver fault that turned out
    to be the cause. `bearing_error_deg` is half a 95% interval, and `bearing_aliases_deg` are
    bearings that the array cannot tell from `bearing_deg`. `second_bearing_deg` is a weaker source
    that is on at the same time. `bearing_note` says why a bearing is missing, or unreliable.
    """

    kind: Kind
    jamming: bool
    jnr_db: float | None = None
    low_hz: float | None = None
    high_hz: float | None = None
    peak_sample: int | None = None
    peak_jnr_db: float | None = None
    fault: Problem | None = None
    reason: str | None = None
    severity: Severity | None = None
    affected: tuple[AffectedChannel, ...] | None = None
    period_seconds: float | None = None
    sweep_rate_hz_per_second: float | None = None
    duty_cycle: float | None = None
    bearing_deg: float | None = None
    bearing_error_deg: float | None = None
    bearing_aliases_deg: tuple[float, ...] | None = None
    second_bearing_deg: float | None = None
    second_bearing_error_deg: float | None = None
    second_bearing_aliases_deg: tuple[float, ...] | None = None
    bearing_note: str | None = None

    @property
    def bearings(self) -> list[Bearing]:
        """The bearing of each source, the stronger first."""
        candidates = (
            (self.bearing_deg, self.bearing_error_deg, self.bearing_aliases_deg),
            (
                self.second_bearing_deg,
                self.second_bearing_error_deg,
                self.second_bearing_aliases_deg,
            ),
        )
        return [
            Bearing(deg, error_deg or 0, aliases_deg or ())
            for deg, error_deg, aliases_deg in candidates
            if deg is not None
        ]


@dataclass(frozen=True)
class Description(_TunedEvent, EventEstimate):
    """The estimates for an event that began at `start_sample` and lasted until `sample`.

    `source_id` is equal for events that appear to come from one device.
    """

    id: int
    start_sample: int
    sample: int
    decision_sample: int | None = None
    source_id: str | None = None


@dataclass(frozen=True)
class Update(Description):
    """An open event has been described, or its description changed."""

    event: ClassVar[str] = "update"


@dataclass(frozen=True)
class End(Description):
    """An event stopped, or the input did."""

    event: ClassVar[str] = "end"


@dataclass(frozen=True)
class Health(_TunedEvent):
    """A problem of the receiver or the training began, or is `over`.

    A problem that is handled immediately, such as a gap or a step in gain, has only one event.
    """

    event: ClassVar[str] = "health"
    problem: Problem
    sample: int
    detail: str
    over: bool = False
    channel: int | None = None


@dataclass(frozen=True)
class BandStatus(_TunedEvent):
    """One of several bands. The `last_observed` fields are None until its first visit.

    `last_observed_time` is the UTC time of `last_observed_sample`, for a live source.
    """

    state: State
    floor_dbfs: float | None = None
    last_observed_sample: int | None = None
    last_observed_time: str | None = None


@dataclass(frozen=True)
class OpenEventStatus(_TunedEvent):
    """The main fields of an open event's last `update`. Before that, it has only its `id`."""

    id: int
    kind: Kind | None = None
    jamming: bool | None = None
    jnr_db: float | None = None
    severity: Severity | None = None
    bearing_deg: float | None = None
    source_id: str | None = None

    @classmethod
    def from_event(cls, event: Start | Update) -> "OpenEventStatus":
        names = {field.name for field in fields(cls)}
        return cls(**{name: value for name, value in vars(event).items() if name in names})


@dataclass(frozen=True)
class Status(_TunedEvent):
    """A heartbeat. `score` is the maximum since the last status, with the threshold at 1.

    `bands` is set if the receiver has been, or will be, tuned to several. `state` and `score` then
    cover all that it still visits, and `frequency_hz` and `floor_dbfs` are the current band's.
    """

    event: ClassVar[str] = "status"
    sample: int
    state: State
    floor_dbfs: float | None
    score: float | None
    gaps: int
    dropped_samples: int
    bands: tuple[BandStatus, ...] | None = None
    open_events: tuple[OpenEventStatus, ...] | None = None


@dataclass(frozen=True)
class Summary(_TunedEvent):
    """The final event of a run. `peak_score` has the threshold at 1.

    `reference` describes the data that was assumed clean. `trained_samples` is the number of
    leading samples used for training, and 0 with a profile.
    """

    event: ClassVar[str] = "summary"
    verdict: Verdict
    reference: str
    detector: str
    samples: int
    trained_samples: int
    judged_samples: int
    jamming_events: int
    unfamiliar_events: int
    peak_score: float | None


Event = Start | Update | End | Health | Status | Summary


_LEADING_FIELDS = ("id", "start_sample", "sample")


def add_frequency(events: Iterable[Event], frequency_hz: float | None) -> list[Event]:
    """Return `events` with the center frequency `frequency_hz`, unless they have one."""
    return [
        replace(event, frequency_hz=frequency_hz) if event.frequency_hz is None else event
        for event in events
    ]


def _omit_none(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in items if value is not None}


def serialize_event(event: Event) -> dict[str, Any]:
    """Return the event for JSON and PMT: built-in types, without the fields that are None."""
    values = asdict(event, dict_factory=_omit_none)
    for name in values.keys() & {"affected", "bands", "open_events"}:
        values[name] = list(values[name])
    leading_values: dict[str, Any] = {
        name: values[name] for name in _LEADING_FIELDS if name in values
    }
    return {"event": event.event, **leading_values, **values}
