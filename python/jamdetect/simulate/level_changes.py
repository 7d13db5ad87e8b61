"""Changes of a receiver's gain, noise floor and sensitivity over time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jamdetect.errors import InputError
from jamdetect.simulate.propagation import check_level

KNOT_SPACING_SAMPLES = 128


@dataclass(frozen=True)
class LevelChange:
    """A change that ramps in, holds and ramps out. Simultaneous changes add in dB.

    A day's drift is `noise_db` or `gain_db` with `ramp_seconds=43_200, hold_seconds=0`. Rain is a
    negative `signal_db` with a small `noise_db`. A desensitized receiver has a large negative
    `signal_db`, and one with too little gain a large negative `gain_db` before its ADC.

    Attributes:
        start_seconds: Start of the first ramp.
        ramp_seconds: Duration of each raised-cosine ramp. A step (0) takes 128 samples.
        hold_seconds: Time between the ramps; inf never ramps out.
        gain_db: Change of the signals and the noise.
        noise_db: Change of the noise alone.
        signal_db: Change of all emitters and jammers alone.
    """

    start_seconds: float
    ramp_seconds: float = 0.0
    hold_seconds: float = math.inf
    gain_db: float = 0.0
    noise_db: float = 0.0
    signal_db: float = 0.0

    def __post_init__(self) -> None:
        for name in ("gain_db", "noise_db", "signal_db"):
            check_level(name, getattr(self, name))
        if not math.isfinite(self.start_seconds):
            raise InputError(f"start_seconds must be finite, got {self.start_seconds:g}")
        if not (0 <= self.ramp_seconds < math.inf and self.hold_seconds >= 0):
            raise InputError(
                "ramp_seconds must be in [0, inf) and hold_seconds at least 0, got "
                f"{self.ramp_seconds:g} and {self.hold_seconds:g}"
            )

    @property
    def stop_seconds(self) -> float:
        return self.start_seconds + 2 * self.ramp_seconds + self.hold_seconds

    def compute_weights(self, seconds: np.ndarray) -> np.ndarray:
        """Return the fraction of the change that is in effect at each of `seconds`."""
        margins_seconds = np.minimum(seconds - self.start_seconds, self.stop_seconds - seconds)
        if not self.ramp_seconds:
            return (margins_seconds > 0).astype(float)
        return np.sin(np.pi / 2 * np.clip(margins_seconds / self.ramp_seconds, 0, 1)) ** 2


class LevelGains(NamedTuple):
    """Amplitude gains at knots: of the noise, and of the signals."""

    noise: np.ndarray
    signals: np.ndarray


def compute_level_gains(
    changes: Sequence[LevelChange], rate_hz: float, start: int, sample_count: int
) -> LevelGains | None:
    """Return the gains of [start, start + sample_count), or None if no change is in effect."""
    knot_offsets = np.arange(0, sample_count + KNOT_SPACING_SAMPLES, KNOT_SPACING_SAMPLES)
    seconds = (start + knot_offsets) / rate_hz
    first_seconds, last_seconds = float(seconds[0]), float(seconds[-1])
    levels_db = [
        np.outer(
            [change.noise_db + change.gain_db, change.signal_db + change.gain_db],
            change.compute_weights(seconds),
        )
        for change in changes
        if change.start_seconds < last_seconds and change.stop_seconds > first_seconds
    ]
    return LevelGains(*10 ** (np.sum(levels_db, axis=0) / 20)) if levels_db else None
