import numpy as np
import pytest

from support.crowds import fuse_powers, make_fuser, make_grid_reports, make_noise_powers


def make_drifted_fuser(powers, drift_db):
    """Return a trained fuser whose floors have since followed `drift_db` (sensors,)."""
    fuser = make_fuser()
    for number, row in enumerate(powers):
        fuser.fuse(number, make_grid_reports(number, row))
    fuser.sensor_table.sensors["trained_floor_db"] -= drift_db
    return fuser


def test_slow_ramp_is_not_clear_from_10_db_until_the_power_falls():
    rise_db = np.concatenate([np.zeros(50), np.arange(0, 11, 0.002), np.zeros(30)])
    verdicts = fuse_powers(make_noise_powers(len(rise_db), 5) + rise_db[:, None], method="median")
    states = np.array([verdict.state for verdict in verdicts])
    assert "clear" not in states[rise_db >= 10]
    assert np.mean(states[(rise_db > 0) & (rise_db < 8)] == "clear") > 0.9
    assert "clear" in states[-10:]


@pytest.mark.parametrize(
    ("drifted_indices", "expected_names"),
    [([14], None), ([0, 35], None), ([14, 15], ("s14", "s15"))],
)
def test_local_drift_needs_two_neighbors(drifted_indices, expected_names):
    powers = make_noise_powers(41, 36)
    indices = sorted(range(36), key=str)
    fuser = make_drifted_fuser(powers[:40], 10 * np.isin(indices, drifted_indices))
    outage = fuser.fuse(40, make_grid_reports(40, powers[40])).outage
    assert (outage and outage.affected) == expected_names


def test_new_sensors_inherit_the_drift():
    powers = make_noise_powers(70, 8)
    fuser = make_drifted_fuser(powers[:40], 12)
    for number in range(40, 70):
        reports = make_grid_reports(number, powers[number])
        for report in reports[: max(number - 45, 0)]:
            report.sensor = f"new-{report.sensor}"
        verdict = fuser.fuse(number, reports)
        assert verdict.state == "unknown"
    assert verdict.outage.problem == "floor_drift"
