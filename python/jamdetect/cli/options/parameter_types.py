"""Click parameter types for frequencies, durations, sizes and lists."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from jamdetect.errors import InputError
from jamdetect.units import parse_hz

# One year. A longer duration overflows a sample count or a timer.
MAX_DURATION_SECONDS = 366 * 86400


class Hertz(click.ParamType):
    """A frequency or a sample rate, written as 2.4e6, 2.4M or 250k."""

    name = "hz"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> float:
        try:
            return parse_hz(value) if isinstance(value, str) else float(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


class FrequencyRange(click.ParamType):
    """Two frequencies as `Hertz` takes them, with a colon between."""

    name = "LOW:HIGH"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[float, float]:
        low, separator, high = value.partition(":")
        if not separator:
            self.fail(f"expected LOW:HIGH, such as 868.1M:868.5M, got {value!r}", param, ctx)
        return Hertz().convert(low, param, ctx), Hertz().convert(high, param, ctx)


class Seconds(click.FloatRange):
    """A duration in (0, MAX_DURATION_SECONDS]; `allow_zero` includes the lower bound."""

    name = "seconds"

    def __init__(self, allow_zero: bool = False) -> None:
        super().__init__(0, MAX_DURATION_SECONDS, min_open=not allow_zero)

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> float:
        seconds = super().convert(value, param, ctx)
        # FloatRange accepts NaN, because every comparison with a bound is false.
        if math.isnan(seconds):
            self.fail(f"must be a number, got {value}", param, ctx)
        return seconds


class ByteSize(click.ParamType):
    """A byte count, written as 500M or 2G."""

    name = "bytes"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> int:
        try:
            return round(parse_hz(str(value).upper().removesuffix("B")))
        except InputError:
            self.fail(f"must be a size such as 500M or 2G, got {value!r}", param, ctx)


class CommaSeparated(click.ParamType):
    """A comma-separated list, converted to a tuple without duplicates."""

    name = "list"

    def __init__(self, parse_item: Callable[[str], Any], example: str) -> None:
        self._parse_item, self._example = parse_item, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> tuple[Any, ...]:
        if not isinstance(value, str):
            return value
        try:
            return tuple(dict.fromkeys(self._parse_item(item.strip()) for item in value.split(",")))
        except ValueError:
            self.fail(f"must be a list such as {self._example}, got {value!r}", param, ctx)


HERTZ = Hertz()
PATH = click.Path(path_type=Path, readable=False)
DECIBEL_LIST = CommaSeparated(float, "-10,0,10")
NAME_LIST = CommaSeparated(str, "noise,tone")
