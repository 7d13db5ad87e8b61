"""Fuser output: one verdict per round, and debounced events for operators."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from jamdetect.transport.utc import format_utc
from jamdetect.units import format_count

# Consecutive jammed rounds that start an event, and consecutive clear rounds that end it.
START_ROUNDS, END_ROUNDS = 3, 3
# Consecutive unknown rounds that start an outage, and consecutive known rounds that end it.
OUTAGE_ROUNDS = 3
# Sensor names per list of an event or a message.
MAX_LISTED_SENSORS = 40

Problem = Literal["too_few_sensors", "unconfirmed_end", "floor_drift"]
# The message at the start of each problem, and at its end.
PROBLEM_MESSAGES: dict[Problem, tuple[str, str]] = {
    "too_few_sensors": ("too few sensors", "enough sensors report again"),
    "unconfirmed_end": (
        "the sensors that received the jam stopped or were retuned, and the power has not fallen",
        "the jam's state is known again",
    ),
    "floor_drift": ("the floors are far over the trained ones", "the floors' drift is over"),
}


@dataclass(frozen=True)
class Position:
    """A jammer's position, east and north. `error_m` is the rms radius of the posterior."""

    x_m: float
    y_m: float
    error_m: float
    lat: float | None = None
    lon: float | None = None

    def __str__(self) -> str:
        if self.lat is None:
            return f"({self.x_m:.0f} m, {self.y_m:.0f} m) ± {self.error_m:.0f} m"
        return f"({self.lat:.5f}°, {self.lon:.5f}°) ± {self.error_m:.0f} m"


@dataclass(frozen=True)
class Outage:
    """Why a round is unknown.

    Attributes:
        missing: The sensors that sent no report, the most recently active first.
        affected: The sensors that reported, but are distrusted, have no floor, or have drifted.
    """

    problem: Problem = "too_few_sensors"
    missing: tuple[str, ...] = ()
    affected: tuple[str, ...] = ()

    def __str__(self) -> str:
        lists = ("No report from", self.missing), ("Affected:", self.affected)
        details = "".join(f". {label} {format_names(names)}" for label, names in lists if names)
        return f"{PROBLEM_MESSAGES[self.problem][0]}: the band is unknown{details}"


@dataclass(frozen=True)
class Verdict:
    """`jammed` is None during training, and in an `outage`.

    Attributes:
        sensors: The number of trusted reports.
        round_count: Above 1, the verdict covers a run of rounds without any report.
        time, end_time: The Unix times at which its rounds begin and end, if they are known.
    """

    round: int
    jammed: bool | None
    distrusted: tuple[str, ...] = ()
    sensors: int = 0
    training: bool = False
    position: Position | None = None
    outage: Outage | None = None
    round_count: int = 1
    time: float | None = None
    end_time: float | None = None

    @property
    def state(self) -> str:
        if self.training:
            return "training"
        return {True: "jammed", False: "clear", None: "unknown"}[self.jammed]

    def as_dict(self) -> dict[str, Any]:
        return {
            "round": self.round,
            **({"rounds": self.round_count} if self.round_count > 1 else {}),
            **({} if self.time is None else {"time": format_utc(self.time)}),
            "jammed": self.jammed,
            "state": self.state,
            **({"problem": self.outage.problem} if self.outage else {}),
            "sensors": self.sensors,
            **(_get_set_fields(self.position) if self.position else {}),
            "distrusted": list(self.distrusted),
        }


class _Event:
    """`time` is the Unix time at which the event's `round` begins, if it is known."""

    event: ClassVar[str]

    def as_dict(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"event": self.event}
        for name, value in _get_set_fields(self).items():
            if isinstance(value, Position):
                fields |= _get_set_fields(value)
            elif isinstance(value, Outage):
                fields["problem"] = value.problem
                for label, names in ("missing", value.missing), ("affected", value.affected):
                    if names:
                        fields[label] = list(names[:MAX_LISTED_SENSORS])
                        fields[f"{label}_count"] = len(names)
            else:
                fields[name] = format_utc(value) if name.endswith("time") else value
        return fields


@dataclass(frozen=True)
class Start(_Event):
    """Jamming began in `round`, and was confirmed in `alarm_round`."""

    event: ClassVar[str] = "start"
    id: int
    round: int
    alarm_round: int
    position: Position | None
    time: float | None = None

    def __str__(self) -> str:
        return f"round {self.round}: jam {self.id} began{_format_position_suffix(self.position)}"


@dataclass(frozen=True)
class End(_Event):
    """Jamming lasted from `start_round` until just before `round`, or the input ended there.

    `interrupted` is set if the fuser was killed in the jam, whose true end is then unknown.
    """

    event: ClassVar[str] = "end"
    id: int
    start_round: int
    round: int
    position: Position | None
    time: float | None = None
    start_time: float | None = None
    interrupted: bool | None = None

    def __str__(self) -> str:
        rounds = format_count(self.round - self.start_round, "round")
        verb = "was open when the fuser was killed," if self.interrupted else "ended"
        suffix = _format_position_suffix(self.position)
        return f"round {self.round}: jam {self.id} {verb} after {rounds}{suffix}"


@dataclass(frozen=True)
class Health(_Event):
    """The rounds give no verdict, or that outage is `over`."""

    event: ClassVar[str] = "health"
    round: int
    over: bool
    outage: Outage = Outage()
    time: float | None = None

    @property
    def message(self) -> str:
        return PROBLEM_MESSAGES[self.outage.problem][1] if self.over else str(self.outage)

    def __str__(self) -> str:
        return f"round {self.round}: {self.message}"


CrowdEvent = Start | End | Health


@dataclass
class EventState:
    """What a restarted fuser needs to close the events of its previous run.

    Attributes:
        open_jam: The `end` that the open jam would get now.
        problem: That of the open outage.
    """

    event_count: int = 0
    open_jam: End | None = None
    problem: Problem | None = None


@dataclass
class Debouncer:
    """Converts verdicts to events. Unknown rounds neither start nor end a jam."""

    state: EventState = field(default_factory=EventState)
    # The extent of the jammed rounds that have not yet started an event.
    _candidate_jam: End | None = None
    # Consecutive rounds that contradict the open jam or its absence; the same for the outage.
    _jam_run_length: int = 0
    _outage_run_length: int = 0

    def process_verdict(self, verdict: Verdict) -> list[CrowdEvent]:
        events = self._update_outage(verdict)
        return events if verdict.jammed is None else events + self._update_jam(verdict)

    def finish(self) -> list[CrowdEvent]:
        """End the open jam, if any."""
        open_jam, self.state.open_jam = self.state.open_jam, None
        self._jam_run_length = 0
        return [open_jam] if open_jam else []

    def _update_outage(self, verdict: Verdict) -> list[CrowdEvent]:
        outage = (verdict.outage or Outage()) if verdict.state == "unknown" else None
        problem, open_problem = outage.problem if outage else None, self.state.problem
        run_length = (self._outage_run_length + verdict.round_count) * (problem != open_problem)
        self._outage_run_length = run_length if run_length < OUTAGE_ROUNDS else 0
        if run_length < OUTAGE_ROUNDS:
            return []
        self.state.problem = problem
        events: list[CrowdEvent] = []
        if open_problem:
            events.append(Health(verdict.round, True, Outage(open_problem), verdict.time))
        if outage:
            events.append(Health(verdict.round, False, outage, verdict.time))
        return events

    def _update_jam(self, verdict: Verdict) -> list[CrowdEvent]:
        state = self.state
        self._jam_run_length += 1
        if verdict.jammed == (state.open_jam is not None):
            self._jam_run_length = 0
        if not verdict.jammed:
            self._candidate_jam = None
            return self.finish() if self._jam_run_length == END_ROUNDS else []
        jam = state.open_jam or self._candidate_jam
        jam = jam or End(state.event_count + 1, verdict.round, 0, None, start_time=verdict.time)
        positions = filter(None, (jam.position, verdict.position))
        position = min(positions, key=lambda position: position.error_m, default=None)
        jam = replace(jam, round=verdict.round + 1, position=position, time=verdict.end_time)
        if state.open_jam:
            state.open_jam = jam
        elif self._jam_run_length < START_ROUNDS:
            self._candidate_jam = jam
        else:
            state.event_count, state.open_jam = jam.id, jam
            self._candidate_jam, self._jam_run_length = None, 0
            return [Start(jam.id, jam.start_round, verdict.round, position, jam.start_time)]
        return []


def format_names(names: tuple[str, ...]) -> str:
    """Return the first MAX_LISTED_SENSORS of `names`, and the count of the others."""
    other_count = len(names) - MAX_LISTED_SENSORS
    return ", ".join(names[:MAX_LISTED_SENSORS]) + f" and {other_count:,} more" * (other_count > 0)


def _format_position_suffix(position: Position | None) -> str:
    return f" near {position}" if position else ""


def _get_set_fields(value: object) -> dict[str, Any]:
    return {name: item for name, item in vars(value).items() if item is not None}
