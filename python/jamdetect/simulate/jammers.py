"""The description of a jammer, and the kinds that can be simulated."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from jamdetect.errors import InputError
from jamdetect.simulate.custom_waveform import CustomWaveform
from jamdetect.simulate.propagation import Place, check_level

BasicJammerKind = Literal["noise", "tone", "chirp", "pulsed", "reactive", "lookalike"]
ExtendedJammerKind = Literal[
    "multitone",
    "hopping",
    "modulated",
    "fm-noise",
    "triangle",
    "free-running",
    "random-pulsed",
    "repeater",
    "creeping",
]
JammerKind = Literal[BasicJammerKind, ExtendedJammerKind, "custom"]
# The kinds in the default scenes, and all that need no `Jammer.waveform`.
JAMMER_KINDS: tuple[JammerKind, ...] = get_args(BasicJammerKind)
ALL_JAMMER_KINDS: tuple[JammerKind, ...] = (*JAMMER_KINDS, *get_args(ExtendedJammerKind))
# The kind of an episode, for the jammers where it differs from the jammer's.
TRUTH_KINDS = {
    "fm-noise": "noise",
    "triangle": "chirp",
    "free-running": "chirp",
    "random-pulsed": "pulsed",
    "repeater": "reactive",
    "creeping": "noise",
    "custom": "jammer",
}
JAMMER_MODULATIONS = ("qpsk", "fsk", "ofdm")
MAX_TONE_COUNT = 256
# A creeping jammer rises by CREEP_DB to its JNR, over its duration or, if that is infinite, over
# DEFAULT_CREEP_SECONDS.
CREEP_DB, DEFAULT_CREEP_SECONDS = 30.0, 10.0


@dataclass(frozen=True)
class Jammer:
    """One activation of a jammer. A field that is None takes the default of the `kind`.

    Attributes:
        kind: One of `ALL_JAMMER_KINDS`, or `custom`.
        jnr_db: Power relative to the noise, per antenna and over the whole band, while on.
        start_seconds: Activation time.
        seconds: Duration.
        offset_hz: Offset from the center frequency.
        bandwidth_hz: Occupied bandwidth or sweep width. Only a sweep may exceed the band.
        period_seconds: Sweep period, mean pulse period, or dwell time of a hop.
        duty: Duty cycle of the pulses.
        levels_db: Breakpoints (seconds since the start, dB added to `jnr_db`), interpolated
            linearly.
        fading_hz: Doppler spread of fading that is common to all antennas, or 0 for none. See also
            `Place.fading`.
        modulation: One of `JAMMER_MODULATIONS`, for `modulated`. None draws it from the seed.
        tone_count: Number of carriers of `multitone`.
        rise_fraction: Fraction of the period in which `triangle` and `free-running` sweep upward.
        delay_seconds: Reaction time of `reactive` and `repeater`.
        waveform: The samples that `custom` repeats.
    """

    kind: JammerKind = "noise"
    jnr_db: float = 10.0
    start_seconds: float = 0.0
    seconds: float = math.inf
    place: Place = Place()  # noqa: RUF009 (frozen)
    offset_hz: float | None = None
    bandwidth_hz: float | None = None
    period_seconds: float | None = None
    duty: float = 0.25
    levels_db: tuple[tuple[float, float], ...] = ()
    fading_hz: float = 0.0
    modulation: str | None = None
    tone_count: int = 8
    rise_fraction: float = 0.5
    delay_seconds: float = 20e-6
    waveform: CustomWaveform | None = None

    def __post_init__(self) -> None:
        if self.kind not in get_args(JammerKind):
            raise InputError(
                f"no jammer {self.kind!r}: kind must be one of {', '.join(get_args(JammerKind))}"
            )
        if self.kind == "custom" and self.waveform is None:
            raise InputError("kind 'custom' needs a waveform (--waveform), got None")
        check_level("jnr_db", self.jnr_db)
        if not 0 <= self.start_seconds < math.inf:
            raise InputError(
                f"a jammer's start_seconds must be in [0, inf), got {self.start_seconds:g}"
            )
        if not self.seconds > 0:
            raise InputError(
                f"a jammer's duration (seconds) must be positive, got {self.seconds:g}"
            )
        for name in ("bandwidth_hz", "period_seconds"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"a jammer's {name} must be in (0, inf), got {value:g}")
        if not 0 < self.duty <= 1:
            raise InputError(f"duty must be in (0, 1], got {self.duty:g}")
        if list(self.levels_db) != sorted(self.levels_db):
            raise InputError(f"levels_db must be sorted by time, got {self.levels_db}")
        if self.modulation not in (None, *JAMMER_MODULATIONS):
            raise InputError(
                f"a jammer's modulation must be one of {', '.join(JAMMER_MODULATIONS)}, got "
                f"{self.modulation!r}"
            )
        if not 2 <= self.tone_count <= MAX_TONE_COUNT:
            raise InputError(f"tone_count must be in [2, {MAX_TONE_COUNT}], got {self.tone_count}")
        if not 0 < self.rise_fraction < 1:
            raise InputError(f"rise_fraction must be in (0, 1), got {self.rise_fraction:g}")
        if not 0 <= self.delay_seconds < math.inf:
            raise InputError(f"delay_seconds must be in [0, inf), got {self.delay_seconds:g}")

    def get_levels_db(self) -> tuple[tuple[float, float], ...]:
        """Return `levels_db`, or the ramp of a creeping jammer that has none."""
        if self.levels_db or self.kind != "creeping":
            return self.levels_db
        ramp_seconds = self.seconds if math.isfinite(self.seconds) else DEFAULT_CREEP_SECONDS
        return (0.0, -CREEP_DB), (ramp_seconds, 0.0)
