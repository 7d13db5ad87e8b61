import math

import pytest

from jamdetect.errors import InputError
from jamdetect.settings import Settings


@pytest.mark.parametrize("value", [-1, math.nan, math.inf])
@pytest.mark.parametrize(
    "name", ["train_seconds", "false_alarms_per_hour", "min_duration_seconds", "hog_share"]
)
def test_out_of_range_value_is_rejected_with_parameter_name(name, value):
    with pytest.raises(InputError, match=f"{name} .* must be .*, got {value:g}"):
        Settings(**{name: value})
