import math

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.events import Bearing
from jamdetect.location.bearings import BearingObservation
from jamdetect.location.locator import locate_jammer
from jamdetect.location.powers import PATH_LOSS_DB, PowerObservations
from jamdetect.location.simulate import ArrayScene


def make_observation(x_m, y_m, bearing_deg, aliases_deg=(), heading_deg=0):
    return BearingObservation(x_m, y_m, Bearing(bearing_deg, 1.96, aliases_deg), heading_deg, 0)


def measure_error_m(location, x_m, y_m):
    return math.dist((location.x_m, location.y_m), (x_m, y_m))


@pytest.mark.parametrize("is_linear", [False, True])
def test_triangle_meets_error_and_coverage_targets(is_linear):
    error_m, coverage = ArrayScene(is_linear=is_linear).measure_accuracy(range(5000, 5030))
    assert error_m < 40
    assert coverage >= 0.9


def test_one_wrong_bearing_among_five_does_not_double_error():
    seeds = range(5000, 5020)
    reference_m, _ = ArrayScene(5).measure_accuracy(seeds)
    error_m, _ = ArrayScene(5, outlier_offset_deg=(20, 180)).measure_accuracy(seeds)
    assert error_m < 2 * reference_m


def test_perpendicular_bearings_give_gaussian_region():
    location = locate_jammer(
        [make_observation(-1000, 0, 60, heading_deg=30), make_observation(0, -1000, 0)]
    )
    radius_m = 1000 * math.radians(1) * math.sqrt(-2 * math.log(0.05))
    assert measure_error_m(location, 0, 0) < 2
    assert location.contains_position(0.95 * radius_m, 0)
    assert not location.contains_position(1.25 * radius_m, 0)


def test_wrong_bearing_is_identified():
    observations = [(-500, 0, 90), (0, -500, 0), (400, 400, 100), (500, -500, 315), (0, 700, 180)]
    location = locate_jammer([make_observation(*values) for values in observations])
    assert location.outlier_indexes == (2,)
    assert measure_error_m(location, 0, 0) < 3


def test_unresolved_aliases_give_two_region_parts():
    location = locate_jammer(
        [make_observation(-500, 0, 45, (135,)), make_observation(500, 0, 315, (225,))]
    )
    assert [part.probability for part in location.region] == pytest.approx([0.475] * 2, abs=0.01)
    assert location.contains_position(0, 500)
    assert location.contains_position(0, -500)
    assert (location.x_m, abs(location.y_m)) == pytest.approx((0, 500), abs=3)
    assert location.error_m > 500


def test_powers_give_range_along_one_bearing():
    sensors_m = np.array([(x_m, y_m) for x_m in (-300, 0, 300) for y_m in (-300, 0, 300)])
    jnrs_db = 20 - PATH_LOSS_DB * np.log10(np.hypot(*(sensors_m - (100, 100)).T) / 100)
    powers = PowerObservations.from_jnrs(sensors_m, jnrs_db)
    from_powers = locate_jammer(powers=powers)
    from_both = locate_jammer([make_observation(-900, 100, 90)], powers)
    assert from_powers.contains_position(100, 100)
    assert measure_error_m(from_both, 100, 100) < 40
    assert from_both.error_m < from_powers.error_m


@pytest.mark.parametrize(
    "observations",
    [[], [(0, 0, 10)], [(0, 0, 10), (0, 0, 12)], [(-500, 0, 300), (500, 0, 60)]],
    ids=["none", "one", "one site", "diverging"],
)
def test_bearings_without_intersection_give_no_position(observations):
    assert locate_jammer([make_observation(*values) for values in observations]) is None


def test_invalid_observations_are_rejected():
    with pytest.raises(InputError, match="not finite"):
        make_observation(0, 0, math.nan)
    with pytest.raises(InputError, match="must be finite"):
        PowerObservations.from_jnrs([(0, 0)], [math.inf])
    with pytest.raises(InputError, match="must be shaped"):
        PowerObservations.from_jnrs([(0, 0)], [1, 2])
