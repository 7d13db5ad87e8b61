"""The parameters of the source of a stream of samples."""

import math
from dataclasses import dataclass

from jamdetect.errors import InputError

MAX_ANTENNAS = 128
MIN_RATE_HZ = 1e3
MAX_RATE_HZ = 1e9


@dataclass(frozen=True)
class Receiver:
    """A receiver's settings. Its samples are complex64, with 1.0 as a converter's full scale."""

    antennas: int
    rate_hz: float
    frequency_hz: float | None = None
    gain_db: float | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.antennas <= MAX_ANTENNAS:
            raise InputError(f"channel count must be 1 to {MAX_ANTENNAS}, got {self.antennas}")
        if not MIN_RATE_HZ <= self.rate_hz <= MAX_RATE_HZ:
            raise InputError(f"sample rate must be 1 kS/s to 1 GS/s, got {self.rate_hz:g} S/s")
        if self.frequency_hz is not None and not math.isfinite(self.frequency_hz):
            raise InputError(f"frequency must be finite, got {self.frequency_hz} Hz")

    @property
    def bandwidth_hz(self) -> float:
        """The width of the band around `frequency_hz` that is observed."""
        return self.rate_hz


@dataclass(frozen=True, kw_only=True)
class SweepReceiver(Receiver):
    """The source of a power survey. A sample is one sweep, so `rate_hz` is the sweep rate."""

    span_hz: float
    bin_count: int

    def __post_init__(self) -> None:
        if not 0 < self.rate_hz < math.inf:
            raise InputError(f"sweep rate must be positive and finite, got {self.rate_hz:g} Hz")

    @property
    def bandwidth_hz(self) -> float:
        return self.span_hz
