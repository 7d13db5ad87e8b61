"""The format, sample rate and frequency that recorders write into a file's name."""

import re
from pathlib import Path
from typing import NamedTuple

from jamdetect.recordings.encoding import is_format
from jamdetect.units import parse_hz

_NUMBER = r"\d+(?:\.\d+)?"
_GQRX = re.compile(r"gqrx_\d{8}_\d{6}_(?P<frequency>\d+)_(?P<rate>\d+)_fc\b")
_SATDUMP = re.compile(r"_(?P<rate>\d+)SPS_(?P<frequency>\d+)Hz")
_RECORDER_PATTERNS = (
    _GQRX,
    _SATDUMP,
    # rtl_433. Both fields are required: a lone `100k` could as well be a bandwidth.
    re.compile(rf"(?:^|_)(?P<frequency>{_NUMBER}M)_(?P<rate>{_NUMBER}k)(?![A-Za-z0-9])"),
    # osmocom_fft
    re.compile(r"-f(?P<frequency>\d\.\d+e\+\d\d)-s(?P<rate>\d\.\d+e\+\d\d)"),
    # URH, whose decimal separator is `_`. A bandwidth may follow.
    re.compile(r"[- ](?P<frequency>\d+(?:_\d+)?[KMG]?)Hz[- ](?P<rate>\d+(?:_\d+)?[KMG]?)Sps"),
    # SDR++; SDR#, HDSDR and SDRuno
    re.compile(r"(?:baseband|\d{8}_\d{6}Z)_(?P<frequency>\d+k?)Hz"),
    # kiwirecorder
    re.compile(r"\d{8}T\d{6}Z_(?P<frequency>\d+)_"),
)
# A number is not a field if it may be the fraction of another one, as in `2_4Msps`.
_FIELD_START = r"(?<![a-z0-9.])(?<![^a-z0-9]\d[_,])"
_RATE_FIELD = re.compile(rf"{_FIELD_START}({_NUMBER}[kmg]?)sps(?![a-z])", re.IGNORECASE)
_FREQUENCY_FIELD = re.compile(
    rf"{_FIELD_START}({_NUMBER}(?:[kmg]?(?=hz)|m(?![a-z0-9])))", re.IGNORECASE
)
# SatDump names IQ by the type of one component. Elsewhere these extensions are real-valued.
_SATDUMP_EXTENSIONS = ("f32", "s16", "s8", "i16", "i8", "u8")


class FileNameMetadata(NamedTuple):
    format: str | None
    rate_hz: float | None = None
    frequency_hz: float | None = None


def parse_file_name(path: Path) -> FileNameMetadata:
    """Return the format from the extension, and the tuning from the rest of the name.

    >>> parse_file_name(Path("garage-868MHz-250ksps.cs16"))
    FileNameMetadata(format='cs16', rate_hz=250000.0, frequency_hz=868000000.0)
    """
    extension = path.suffix[1:].lower()
    if extension == "raw" and _GQRX.search(path.name):
        extension = "cf32"
    elif extension in _SATDUMP_EXTENSIONS and _SATDUMP.search(path.name):
        extension = f"c{extension}"
    fields = _find_tuning_fields(path.name)
    rate_hz, frequency_hz = (
        parse_hz(fields[key].replace("_", ".").upper()) if key in fields else None
        for key in ("rate", "frequency")
    )
    return FileNameMetadata(extension if is_format(extension) else None, rate_hz, frequency_hz)


def _find_tuning_fields(name: str) -> dict[str, str]:
    for pattern in _RECORDER_PATTERNS:
        if match := pattern.search(name):
            return match.groupdict()
    # Fields with units, in any order. Without a rate, `4MHz` could be the rate itself.
    rates, frequencies = _RATE_FIELD.findall(name), _FREQUENCY_FIELD.findall(name)
    if len(rates) != 1:
        return {}
    return {"rate": rates[0]} | ({"frequency": frequencies[0]} if len(frequencies) == 1 else {})
