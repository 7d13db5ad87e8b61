from typing import Annotated

import msgspec
import numpy as np
import pytest

from jamdetect.detectors.options import FrameLength, Method, parse_option
from jamdetect.errors import InputError

Fraction = Annotated[float, msgspec.Meta(gt=0, lt=1)]


@pytest.mark.parametrize(
    ("value", "option_type", "expected"),
    [
        (np.int64(32), FrameLength, 32),
        (np.float32(0.5), Fraction, 0.5),
        (np.str_("printed"), Method, "printed"),
    ],
)
def test_numpy_scalar_is_converted_to_a_builtin(value, option_type, expected):
    parsed = parse_option("option", value, option_type)
    assert (parsed, type(parsed)) == (expected, type(expected))


@pytest.mark.parametrize("value", [0, 1, np.nan, np.inf, "0.5", None, [0.5]])
def test_error_gives_name_range_and_value(value):
    with pytest.raises(InputError) as raised:
        parse_option("step", value, Fraction)
    assert str(raised.value) == f"step must be a number in (0, 1), got {value!r}"
