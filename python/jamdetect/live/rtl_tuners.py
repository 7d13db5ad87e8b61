"""The gain steps and frequency ranges of the tuners in RTL-SDRs and KrakenSDRs."""

import math
from dataclasses import dataclass

from jamdetect.errors import InputError
from jamdetect.units import format_hz

MAX_FREQUENCY_HZ = 2**32 - 1


@dataclass(frozen=True)
class Tuner:
    """A tuner's gain steps in tenths of a dB, and the frequencies that it may reach."""

    name: str
    gain_steps: tuple[int, ...] = (0,)
    min_frequency_hz: float = 0
    max_frequency_hz: float = MAX_FREQUENCY_HZ

    def check_frequency(self, frequency_hz: float, radio_name: str) -> None:
        """Raise InputError if `frequency_hz` is out of range. A server would only log that."""
        if not self.min_frequency_hz <= frequency_hz <= self.max_frequency_hz:
            raise InputError(
                f"{radio_name} cannot tune to {format_hz(frequency_hz)}: the range of its tuner "
                f"is {format_hz(self.min_frequency_hz)} to {format_hz(self.max_frequency_hz)}"
            )

    def select_gain_step(self, gain_db: float | None) -> int:
        """Return the step nearest to `gain_db`, or to the midpoint of the range for None."""
        min_db, max_db = self.gain_steps[0] / 10, self.gain_steps[-1] / 10
        if gain_db is None:
            gain_db = (min_db + max_db) / 2
        elif not math.floor(min_db) <= gain_db <= math.ceil(max_db):
            raise InputError(
                f"gain_db (--gain) must be in [{min_db:g}, {max_db:g}] dB "
                f"for the {self.name} tuner, got {gain_db:g}"
            )
        return min(self.gain_steps, key=lambda step: abs(step / 10 - gain_db))


# fmt: off
R82XX_GAIN_STEPS = (
    0, 9, 14, 27, 37, 77, 87, 125, 144, 157, 166, 197, 207, 229, 254, 280, 297, 328, 338, 364, 372,
    386, 402, 421, 434, 439, 445, 480, 496,
)
E4000_GAIN_STEPS = (-10, 15, 40, 65, 90, 115, 140, 165, 190, 215, 240, 290, 340, 420)
FC0013_GAIN_STEPS = (
    -99, -73, -65, -63, -60, -58, -54, 58, 61, 63, 65, 67, 68, 70, 71, 179, 181, 182, 184, 186, 188,
    191, 197,
)
# fmt: on
R820T = Tuner("R820T", R82XX_GAIN_STEPS, 24e6, 1766e6)
UNKNOWN_TUNER = Tuner("unknown", R82XX_GAIN_STEPS)
# By librtlsdr's tuner type. An R828D may be behind an upconverter, as in the RTL-SDR Blog V4.
TUNERS = {
    1: Tuner("E4000", E4000_GAIN_STEPS, 52e6, 2200e6),
    2: Tuner("FC0012", (-99, -40, 71, 179, 192), 22e6, 1100e6),
    3: Tuner("FC0013", FC0013_GAIN_STEPS, 22e6, 1100e6),
    4: Tuner("FC2580", (0,), 146e6, 924e6),
    5: R820T,
    6: Tuner("R828D", R82XX_GAIN_STEPS, 0, 1766e6),
}
