"""Antenna positions of an array, and their far-field steering vectors.

Seen from above, x points to the right and y to the array's front. A bearing is in degrees,
clockwise from the front.
"""

import csv
import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jamdetect.errors import InputError
from jamdetect.receiver import MAX_ANTENNAS

SPEED_OF_LIGHT_M_PER_S = 299_792_458.0
MAX_FILE_BYTES = 1 << 16
_METER_SUFFIX = re.compile(r"(_m| ?[(\[]m[)\]])$")


@dataclass(frozen=True)
class Geometry:
    """The (x, y) position of each channel's antenna, in meters."""

    positions_m: tuple[tuple[float, float], ...]

    def __post_init__(self) -> None:
        if not 1 <= self.antennas <= MAX_ANTENNAS:
            raise InputError(
                f"an array must have 1 to {MAX_ANTENNAS} antennas, got {self.antennas}"
            )
        if not np.isfinite(self.positions_m).all():
            raise InputError("an antenna position is not finite: expected meters")

    @property
    def antennas(self) -> int:
        return len(self.positions_m)

    @classmethod
    def linear(cls, antennas: int, spacing_m: float) -> "Geometry":
        """Return a line that runs from left to right, so that its front is its broadside."""
        center_index = (antennas - 1) / 2
        return cls(tuple(((index - center_index) * spacing_m, 0.0) for index in range(antennas)))

    @classmethod
    def circular(cls, antennas: int, radius_m: float) -> "Geometry":
        """Return a circle with the first antenna at the front and the others clockwise."""
        angles = (math.tau * index / antennas for index in range(antennas))
        return cls(
            tuple((radius_m * math.sin(angle), radius_m * math.cos(angle)) for angle in angles)
        )

    @classmethod
    def with_half_wavelength_spacing(cls, antennas: int, frequency_hz: float) -> "Geometry":
        """Return a circle, or a pair, with adjacent antennas half a wavelength apart."""
        spacing_m = SPEED_OF_LIGHT_M_PER_S / frequency_hz / 2
        if antennas <= 2:
            return cls.linear(antennas, spacing_m)
        return cls.circular(antennas, spacing_m / (2 * math.sin(math.pi / antennas)))

    def compute_steering_vectors(self, bearing_deg: ArrayLike, frequency_hz: float) -> np.ndarray:
        """Return unit phasors shaped (*bearings, antennas). Antennas nearer the source lead."""
        angle = np.radians(bearing_deg)[..., np.newaxis]
        x_m, y_m = np.transpose(self.positions_m)
        path_difference_m = x_m * np.sin(angle) + y_m * np.cos(angle)
        return np.exp(2j * np.pi * frequency_hz / SPEED_OF_LIGHT_M_PER_S * path_difference_m)


def parse_geometry(text: str, antennas: int) -> Geometry:
    """Return the array that `linear:SPACING`, `circular:RADIUS` or a file of positions describes.

    >>> parse_geometry("linear:0.5", 3).positions_m
    ((-0.5, 0.0), (0.0, 0.0), (0.5, 0.0))
    """
    shape, _, size = text.partition(":")
    constructor = {"linear": Geometry.linear, "circular": Geometry.circular}.get(
        shape.strip().lower()
    )
    if constructor:
        return constructor(antennas, _parse_size_m(size, text))
    path = Path(text)
    if not path.is_file():
        raise InputError(
            f"no array {text!r}: give linear:SPACING, circular:RADIUS or a file of positions"
        )
    geometry = read_positions(path)
    if geometry.antennas != antennas:
        raise InputError(
            f"{path} has positions for {geometry.antennas} antennas: expected {antennas}"
        )
    return geometry


def read_positions(path: Path) -> Geometry:
    """Read a line of x and y for each antenna. Under a header, other columns are ignored."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES >> 10} kB: expected antenna positions")
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text: convert it to UTF-8") from error
    header: list[str] = []
    positions: list[tuple[float, float]] = []
    for line_number, line in enumerate(lines, start=1):
        if not (cells := _parse_row(line)):
            continue
        names = [_METER_SUFFIX.sub("", cell.lower()) for cell in cells]
        if not (header or positions) and {"x", "y"} <= set(names):
            header = names
            continue
        try:
            x_m, y_m = (cells[header.index(axis)] for axis in "xy") if header else cells
            positions.append((float(x_m), float(y_m)))
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{path}, line {line_number}: found {line.strip()[:40]!r}, expected x and y in "
                "meters, such as 0.17 0; further columns need a header that names x and y"
            ) from error
    if not positions:
        raise InputError(f"{path} holds no positions: expected a line of x and y for each antenna")
    return Geometry(tuple(positions))


def _parse_row(line: str) -> list[str]:
    content = line.partition("#")[0].replace("−", "-").strip().rstrip(",; \t")
    if delimiter := next((candidate for candidate in ";\t," if candidate in content), None):
        cells = next(csv.reader([content], delimiter=delimiter, skipinitialspace=True))
        # With a semicolon delimiter, a comma is the decimal separator.
        return [(cell.replace(",", ".") if delimiter == ";" else cell).strip() for cell in cells]
    return content.split()


def _parse_size_m(size: str, text: str) -> float:
    try:
        size_m = float(size.strip().removesuffix("m"))
    except ValueError:
        size_m = math.nan
    if not 0 < size_m < math.inf:
        raise InputError(f"array size must be positive meters, as in linear:0.17, got {text!r}")
    return size_m
