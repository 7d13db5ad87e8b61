"""How the I and Q of a sample are stored, and their scaling to a full scale of 1.0."""

import re
from dataclasses import dataclass

import numpy as np

from jamdetect.errors import InputError

_DATATYPE = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(?:_([lb])e)?")
# What UHD, SoapySDR, rtl_433, GNU Radio, URH and PortaPack call SigMF's datatypes.
# They are extensions too.
_SYNONYMS = {
    "fc32": "cf32",
    "cfile": "cf32",
    "complex": "cf32",
    "fc64": "cf64",
    "cs32": "ci32",
    "cs16": "ci16",
    "sc16": "ci16",
    "c16": "ci16",
    "complex32s": "ci16",
    "complex32u": "cu16",
    "cs8": "ci8",
    "sc8": "ci8",
    "c8": "ci8",
    "complex16s": "ci8",
    "complex16u": "cu8",
    "f32": "rf32",
    "f64": "rf64",
    "s16": "ri16",
    "s8": "ri8",
    "u8": "ru8",
}


@dataclass(frozen=True)
class Encoding:
    """Pairs of I and Q, each a `component`, or single values if it `is_real`."""

    component: np.dtype
    is_real: bool = False

    @property
    def datatype(self) -> str:
        """The name in SigMF, such as `ci16_le`."""
        order = {"<": "_le", ">": "_be", "|": ""}[self.component.str[0]]
        domain = "r" if self.is_real else "c"
        return f"{domain}{self.component.kind}{8 * self.component.itemsize}{order}"

    @property
    def sample_bytes(self) -> int:
        return self.component.itemsize * (1 if self.is_real else 2)

    @property
    def _zero_level(self) -> float:
        # An unsigned converter's zero lies between its two middle codes: 127.5 on an RTL-SDR.
        return np.iinfo(self.component).max / 2 if self.component.kind == "u" else 0.0

    @property
    def _full_scale(self) -> float:
        return np.iinfo(self.component).max - self._zero_level + (self.component.kind == "i")

    def has_name(self, name: str) -> bool:
        return is_format(name) and parse_any_encoding(name) == self

    def decode(self, stored: np.ndarray, scratch: np.ndarray) -> np.ndarray:
        """Return the bytes `stored` as complex64 or float32: a view, or else in `scratch`."""
        sample_type = np.float32 if self.is_real else np.complex64
        components = stored.view(self.component)
        if self.component == np.float32:
            return components.view(sample_type)
        values = scratch[: len(components)]
        # A value beyond the range of float32 becomes infinite, which the monitor reports.
        with np.errstate(over="ignore", invalid="ignore"):
            np.copyto(values, components, casting="unsafe")
        if self.component.kind == "u":
            values -= np.float32(self._zero_level)
        if self.component.kind != "f":
            values *= np.float32(1 / self._full_scale)
        return values.view(sample_type)

    def encode(self, samples: np.ndarray) -> np.ndarray:
        """Return (channels, time) samples interleaved for storing. Integers clip at full scale."""
        values = np.ascontiguousarray(samples.T, np.complex64).view(np.float32)
        if self.component.kind != "f":
            limits = np.iinfo(self.component)
            exact_dtype = np.result_type(self.component, np.float32)
            values = np.multiply(values, self._full_scale, dtype=exact_dtype)
            values += self._zero_level
            np.clip(np.rint(values, out=values), limits.min, limits.max, out=values)
        return values.astype(self.component, copy=False)


def _match_datatype(name: str) -> re.Match[str] | None:
    name = name.strip().lower()
    return _DATATYPE.fullmatch(_SYNONYMS.get(name, name))


def is_format(name: str) -> bool:
    """Return whether `name`, such as an extension, says how samples are stored."""
    return _match_datatype(name) is not None


def parse_encoding(name: str) -> Encoding:
    """Return the encoding of IQ that `name` names."""
    if (encoding := parse_any_encoding(name)).is_real:
        raise InputError(f"the format {name.strip()} is real-valued, not IQ")
    return encoding


def parse_any_encoding(name: str) -> Encoding:
    """Return the encoding that a SigMF datatype or a synonym names; little-endian by default."""
    match = _match_datatype(name)
    if match is None:
        raise InputError(
            f"unknown format {name[:40]!r}: expected cf32, ci16, ci8, cu8 or another SigMF datatype"
        )
    domain, component, order = match.groups()
    size = int(component[1:]) // 8
    return Encoding(np.dtype(f"{'>' if order == 'b' else '<'}{component[0]}{size}"), domain == "r")
