"""Parsing and formatting of quantities with units."""

import math
import re

from jamdetect.errors import InputError

_EXPONENTS = {"": 0, "k": 3, "K": 3, "M": 6, "G": 9, "g": 9}
_HERTZ = re.compile(
    r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+))(?:[eE](?P<exponent>[+-]?\d{1,3}))?"
    r"\s*(?P<prefix>[kKMGg]?)(?i:hz|sps|s/s)?"
)


def parse_hz(text: str) -> float:
    """Return a frequency or a sample rate in hertz.

    >>> parse_hz("2.4M"), parse_hz("250 kS/s"), parse_hz("-1e3")
    (2400000.0, 250000.0, -1000.0)
    """
    if match := _HERTZ.fullmatch(text.strip()):
        # Scaling in decimal keeps 433.92M exact.
        exponent = int(match["exponent"] or 0) + _EXPONENTS[match["prefix"]]
        hertz = float(f"{match['number']}e{exponent}")
        if math.isfinite(hertz):
            return hertz
    raise InputError(f"{text!r} is not a frequency: write it as 2.4e6, 2.4M or 250k")


def format_hz(hertz: float, unit: str = "Hz", digits: int = 7) -> str:
    """Return a frequency with an SI prefix, to at most `digits` significant digits.

    >>> format_hz(433.92e6), format_hz(250e3, "S/s")
    ('433.92 MHz', '250 kS/s')
    """
    rounded = float(f"{hertz:.{digits}g}")
    for prefix in "GMk":
        if abs(rounded) >= (scale := 10 ** _EXPONENTS[prefix]):
            return f"{rounded / scale:.12g} {prefix}{unit}"
    return f"{rounded:.12g} {unit}"


def format_seconds(seconds: float) -> str:
    """Return a duration to three digits, or to the second if it is long.

    >>> format_seconds(0.0205), format_seconds(1.5), format_seconds(7200)
    ('20.5 ms', '1.5 s', '7200 s')
    """
    if 0 < seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 100 else f"{seconds:.0f} s"


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun: `1 antenna`, `4 antennas`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
