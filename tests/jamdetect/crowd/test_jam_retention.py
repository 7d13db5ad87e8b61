import numpy as np
import pytest

from jamdetect.crowd.state import load_state, save_state
from support.crowds import make_fuser, make_grid_reports, make_noise_powers, make_reports

JAM_START, CHANGE_ROUND, JAM_STOP = 50, 70, 110


def change_gain(report, step_db):
    report.gain_db += step_db
    report.power_db += step_db


def rename(report, offset_db=0):
    report.sensor = f"new-{report.sensor}"
    report.power_db += offset_db


CHANGES = {
    "higher gain": lambda report: change_gain(report, 10),
    "lower gain": lambda report: change_gain(report, -20),
    "compensated gain": lambda report: setattr(report, "gain_db", 50),
    "frequency": lambda report: setattr(report, "frequency_hz", 434e6),
    "name": rename,
    "sensors with another calibration": lambda report: rename(report, -25),
}


def fuse_with_change(powers, change, get_change_round=lambda index: CHANGE_ROUND, **settings):
    fuser, verdicts = make_fuser(**settings), []
    for number, row in enumerate(powers):
        reports = make_reports(number, row, gain_db=30)
        for report in reports:
            if number >= get_change_round(int(report.sensor[1:])):
                change(report)
        verdicts.append(fuser.fuse(number, reports))
    return verdicts


def get_states(verdicts):
    return {verdict.state for verdict in verdicts}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("rise_db", [5, 20])
@pytest.mark.parametrize("stagger_rounds", [0, 3])
def test_jam_is_retained_through_a_change_until_the_power_falls(change, rise_db, stagger_rounds):
    powers = make_noise_powers(150)
    powers[JAM_START:JAM_STOP] += rise_db
    powers[145:] += rise_db
    verdicts = fuse_with_change(
        powers, CHANGES[change], lambda index: CHANGE_ROUND + stagger_rounds * index
    )
    assert "clear" not in get_states(verdicts[JAM_START:JAM_STOP])
    assert verdicts[JAM_STOP - 1].outage.problem == "unconfirmed_end"
    assert (verdicts[144].state, verdicts[-1].state) == ("clear", "jammed")
    assert not any(verdict.distrusted for verdict in verdicts)


@pytest.mark.parametrize("method", ["median", "reputation"])
def test_baseline_methods_retain_a_jam(method):
    powers = make_noise_powers(JAM_STOP)
    powers[JAM_START:] += 20
    verdicts = fuse_with_change(powers, rename, method=method)
    assert "clear" not in get_states(verdicts[JAM_START + 1 :])


def test_partial_fall_does_not_end_a_retained_jam():
    powers = make_noise_powers(140)
    powers[JAM_START:] += 20
    powers[90:] -= 12
    assert "clear" not in get_states(fuse_with_change(powers, rename)[JAM_START:])


def test_jam_that_stops_during_a_change_of_gain_ends():
    powers = make_noise_powers(90)
    powers[JAM_START:CHANGE_ROUND] += 20
    assert fuse_with_change(powers, CHANGES["lower gain"])[-1].state == "clear"


@pytest.mark.parametrize("change", ["higher gain", "lower gain", "frequency", "name"])
@pytest.mark.parametrize(("rise_db", "expected_state"), [(0, "clear"), (12, "unknown")])
def test_change_is_clear_unless_a_jam_begins_with_it(change, rise_db, expected_state):
    powers = make_noise_powers(90)
    powers[CHANGE_ROUND:] += rise_db
    verdicts = fuse_with_change(powers, CHANGES[change])
    assert get_states(verdicts[CHANGE_ROUND + 8 :]) == {expected_state}


def test_local_jam_is_retained_when_only_its_witnesses_restart_under_new_names():
    powers, witnesses = make_noise_powers(150, 36), [7, 8, 13, 14]
    powers[JAM_START:JAM_STOP, witnesses] += 15
    powers[CHANGE_ROUND : CHANGE_ROUND + 10, witnesses] = np.nan
    fuser, verdicts = make_fuser(), []
    for number, row in enumerate(powers):
        reports = make_grid_reports(number, row)
        for report in reports:
            if number >= CHANGE_ROUND and int(report.sensor[1:]) in witnesses:
                rename(report)
        verdicts.append(fuser.fuse(number, reports))
    assert "clear" not in get_states(verdicts[JAM_START:JAM_STOP])
    assert verdicts[100].outage.affected == ("new-s13", "new-s14", "new-s7", "new-s8")
    assert (verdicts[-1].state, verdicts[-1].sensors) == ("clear", 36)


def test_jam_is_retained_across_a_restart(tmp_path):
    powers = make_noise_powers(90)
    powers[JAM_START:] += 20
    first, second = make_fuser(), make_fuser()
    for number in range(CHANGE_ROUND):
        first.fuse(number, make_reports(number, powers[number]))
    save_state(first, tmp_path / "state")
    load_state(second, tmp_path / "state")
    verdicts = [second.fuse(n, make_reports(n, powers[n], gain_db=20)) for n in range(70, 90)]
    assert get_states(verdicts) == {"unknown"}
