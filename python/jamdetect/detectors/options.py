"""Validation of detector options, which come from a command line, a profile or a flowgraph."""

from typing import Annotated, Any, Literal

import msgspec
import msgspec.inspect
import numpy as np

from jamdetect.errors import InputError

MAX_FRAME_LENGTH = 2**22

# `printed` selects a paper's rules as published; `repaired` selects the corrected ones.
Method = Literal["repaired", "printed"]
FrameLength = Annotated[int, msgspec.Meta(ge=1, le=MAX_FRAME_LENGTH)]


def parse_option(name: str, value: object, option_type: object) -> Any:
    """Return `value` converted to `option_type`, or raise an `InputError` that gives its range.

    `option_type` is a `Literal`, an `int` annotated with `msgspec.Meta(ge=, le=)`, or a `float`
    annotated with `msgspec.Meta(gt=, lt=)`.
    """
    if isinstance(value, np.generic):
        value = value.item()
    try:
        return msgspec.convert(value, option_type)
    except msgspec.ValidationError as error:
        raise InputError(f"{name} must be {_format_range(option_type)}, got {value!r}") from error


def _format_range(option_type: object) -> str:
    """Return all valid values as text. msgspec's own message gives only the violated bound."""
    match msgspec.inspect.type_info(option_type):
        case msgspec.inspect.LiteralType(values=choices):
            return " or ".join(map(repr, choices))
        case msgspec.inspect.IntType(ge=minimum, le=maximum):
            return f"an integer in [{minimum}, {maximum}]"
        case msgspec.inspect.FloatType(gt=lower_bound, lt=upper_bound):
            return f"a number in ({lower_bound}, {upper_bound})"
    raise TypeError(f"option_type must be a Literal, an int or a float, got {option_type}")
