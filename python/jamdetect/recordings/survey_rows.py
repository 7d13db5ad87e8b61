"""The CSV rows of `rtl_power`, `hackrf_sweep` and `soapy_power`.

A row is one hop: date, time, lowest and highest frequency, bin width, sample count, and then the
power of each bin in dB.
"""

import io
import json
import math
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from jamdetect.errors import InputError
from jamdetect.units import format_count

MAX_LINE_LENGTH = 1 << 24
# Lines before the first row, such as a title or a program's messages.
MAX_LEADING_LINES = 100
# Consecutive rows that may be damaged, as by a program that was killed and then appended.
MAX_DAMAGED_ROWS = 2
MAX_FREQUENCY_HZ = 1e12
# rtl_power repeats its last bin, and with cropping writes up to two more than its edges state.
MAX_EXTRA_VALUES = 3

_EXPECTED_ROW = "YYYY-MM-DD, HH:MM:SS, low Hz, high Hz, step Hz, samples, dB, dB, ..."
# The date's order is checked later, so that a spreadsheet's local format gets its own message.
_ROW_START = re.compile(
    r'^[ "\ufeff]*\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ "]*(?P<delimiter>[,;\t|])[ "]*\d\d?:\d\d',
    re.MULTILINE,
)
_DATE = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_TIME = re.compile(r"(\d\d?):(\d\d):(\d\d)(?:\.(\d{1,6})\d*)?")
# What C libraries print for a power of zero or a failed read, and what spreadsheets make of that.
_MISSING_VALUE = re.compile(r"|[-+]?(nan\(\w*\)|1\.#\w+)|#\w+[?!]", re.IGNORECASE)


class NotSurveyError(InputError):
    """Input that does not begin with the rows of a power survey."""


class Hop(NamedTuple):
    """Bin i of a hop covers `step_hz` from `low_hz` + i · `step_hz`."""

    low_hz: float
    step_hz: float
    bin_count: int


class Row(NamedTuple):
    """`time` is local, as the programs write it. A missing power is not finite."""

    line_number: int
    time: datetime
    hop: Hop
    powers_db: list[float] | np.ndarray


def has_survey_rows(head: bytes) -> bool:
    """Return whether `head`, the start of a file, contains a line that begins like a row."""
    return _ROW_START.search(head.decode(json.detect_encoding(head), "replace")) is not None


def iter_rows(stream: io.BufferedReader, notes: list[str]) -> Iterator[Row]:
    """Yield the rows of a survey. At its end, `notes` gets one for the lines that were skipped."""
    delimiter = None
    skipped_count = damaged_count = 0
    first_problem = last_line = ""
    for line_number, line in enumerate(_iter_lines(stream), 1):
        if delimiter is None and (match := _ROW_START.match(line)):
            delimiter = match["delimiter"]
            # An error in the first row is one of the format, not of that row.
            damaged_count = MAX_DAMAGED_ROWS
        if delimiter is None:
            last_line = line.strip() or last_line
            if line_number > MAX_LEADING_LINES:
                break
        elif text := line.replace('"', "").strip().strip(f"\ufeff {delimiter}"):
            try:
                row = _parse_row(line_number, text, delimiter)
            except ValueError as error:
                problem = f"line {line_number}: {error}"
                damaged_count += text[0].isdigit()
                if damaged_count > MAX_DAMAGED_ROWS:
                    raise InputError(problem) from error
                skipped_count, first_problem = skipped_count + 1, first_problem or problem
            else:
                damaged_count = 0
                yield row
    if delimiter is None:
        raise NotSurveyError(
            f"it has no rows of a power survey: expected {_EXPECTED_ROW}, got {last_line[:60]!r}"
        )
    if skipped_count:
        notes.append(f"{format_count(skipped_count, 'line')} skipped, first {first_problem}")


def _iter_lines(stream: io.BufferedReader) -> Iterator[str]:
    # PowerShell's `>` writes UTF-16.
    file = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "replace")
    try:
        while line := file.readline(MAX_LINE_LENGTH):
            if len(line) == MAX_LINE_LENGTH:
                raise NotSurveyError(
                    f"a line is longer than the limit of {MAX_LINE_LENGTH >> 20} MiB"
                )
            yield line
    finally:
        if not stream.closed:
            file.detach()


def _parse_row(line_number: int, text: str, delimiter: str) -> Row:
    # With another delimiter, a comma is a decimal separator.
    cells = (text if delimiter == "," else text.replace(",", ".")).split(delimiter)
    if len(cells) < 7:
        raise ValueError(f"expected {_EXPECTED_ROW}, got {text[:60]!r}")
    time, hop, values = _parse_time(*cells[:2]), _parse_hop(*cells[2:5]), cells[6:]
    if not 0 <= len(values) - hop.bin_count <= MAX_EXTRA_VALUES:
        raise ValueError(
            f"it has {len(values)} powers, but its frequencies and step make {hop.bin_count} bins"
        )
    del values[hop.bin_count :]
    try:
        return Row(line_number, time, hop, list(map(float, values)))
    except ValueError:
        return Row(line_number, time, hop, list(map(_parse_power, values)))


def _parse_power(text: str) -> float:
    return math.nan if _MISSING_VALUE.fullmatch(text.strip()) else _parse_number(text, "power")


def _parse_number(text: str, name: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"the {name} {text.strip()[:40]!r} is not a plain number") from None


@lru_cache(maxsize=1)
def _parse_time(date_text: str, time_text: str) -> datetime:
    date, time = _DATE.fullmatch(date_text.strip()), _TIME.fullmatch(time_text.strip())
    if date is None or time is None:
        stamp = f"{date_text.strip()} {time_text.strip()}"[:60]
        raise ValueError(f"the time is {stamp!r}: write it as 2026-01-31, 23:59:59")
    year, month, day, hour, minute, second = map(int, (*date.groups(), *time.groups()[:3]))
    return datetime(year, month, day, hour, minute, second, int((time[4] or "").ljust(6, "0")))


@lru_cache(maxsize=1 << 13)
def _parse_hop(*cells: str) -> Hop:
    low_hz, high_hz, step_hz = (_parse_number(cell, "frequency") for cell in cells)
    # A hop of hackrf_sweep or soapy_power that is tuned near 0 Hz extends below it.
    if not (-MAX_FREQUENCY_HZ < low_hz < high_hz < MAX_FREQUENCY_HZ and 0.01 <= step_hz < math.inf):
        values = f"{low_hz:g}, {high_hz:g}, {step_hz:g}"
        raise ValueError(f"expected low Hz < high Hz and a positive step, got {values}")
    return Hop(low_hz, step_hz, max(round((high_hz - low_hz) / step_hz), 1))
