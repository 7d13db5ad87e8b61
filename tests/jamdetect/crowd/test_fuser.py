from dataclasses import replace

import numpy as np
import pytest

from jamdetect.crowd import sensor_table
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.methods.likelihood_fusion import LikelihoodFusion
from jamdetect.crowd.methods.trust import TrustParameters
from jamdetect.crowd.settings import METHODS, FuserSettings
from jamdetect.crowd.simulate import SCENES, Crowd
from jamdetect.errors import InputError
from support.crowds import (
    TRAIN_ROUNDS,
    fuse_powers,
    get_jammed_rounds,
    make_fuser,
    make_noise_powers,
    make_reports,
)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"roles-printed"}))
def test_each_method_detects_a_wide_area_jammer(method):
    powers = make_noise_powers(100)
    powers[70:80] += 6
    verdicts = fuse_powers(powers, method=method)
    assert [v.state for v in verdicts[:TRAIN_ROUNDS]] == ["training"] * TRAIN_ROUNDS
    assert set(range(71, 80)) <= get_jammed_rounds(verdicts)
    assert len(get_jammed_rounds(verdicts) - set(range(70, 82))) <= 3


def test_one_elevated_sensor_raises_no_alarm_and_is_distrusted():
    powers = make_noise_powers(80)
    powers[50:, 3] += 30
    verdicts = fuse_powers(powers)
    assert not get_jammed_rounds(verdicts)
    assert verdicts[-1].distrusted == ("s3",)


def test_sensor_that_conceals_jamming_is_distrusted():
    powers = make_noise_powers(90)
    powers[60:75, 1:] += 10
    assert fuse_powers(powers)[-1].distrusted == ("s0",)


def test_missing_reports_keep_trust_and_too_few_sensors_give_unknown():
    powers = make_noise_powers(110)
    powers[50:70] += 10
    powers[50:70, :3] = np.nan
    powers[80:90, 2:] = np.nan
    powers[90:95] = np.nan
    verdicts = fuse_powers(powers)
    assert not any(verdict.distrusted for verdict in verdicts)
    assert {verdict.state for verdict in verdicts[80:95]} == {"unknown"}
    assert verdicts[95].jammed is False


def test_rounds_with_too_few_sensors_do_not_count_as_training():
    powers = make_noise_powers(80)
    powers[:20, 1:] = np.nan
    assert [verdict.jammed for verdict in fuse_powers(powers)].index(False) == 20 + TRAIN_ROUNDS


def test_sensors_that_join_during_a_jam_exclude_it_from_their_floor():
    powers = make_noise_powers(180)
    powers[:60, 4:] = np.nan
    powers[50:120] += 8
    powers[150:, :4] = np.nan
    powers[160:170] += 8
    verdicts = fuse_powers(powers)
    assert set(range(50, 120)) | set(range(160, 170)) <= get_jammed_rounds(verdicts)
    assert verdicts[110].sensors == 4
    assert not verdicts[-1].distrusted


def test_floors_that_included_a_jammer_are_reset_when_it_stops():
    powers = make_noise_powers(110)
    powers[:50] += 8
    powers[95:105] += 3
    assert set(range(95, 105)) <= get_jammed_rounds(fuse_powers(powers))


@pytest.mark.parametrize(
    ("setting", "values", "step_db"),
    [
        ("frequency_hz", (433e6, 868e6), 8),
        ("bandwidth_hz", (1e5, 1e6), 10),
        ("gain_db", (20, 30), 10),
    ],
)
def test_change_of_a_setting_restarts_the_floor(setting, values, step_db):
    powers = make_noise_powers(90)
    powers[60:] += step_db
    fuser = make_fuser()
    verdicts = [
        fuser.fuse(number, make_reports(number, row, **{setting: values[number >= 60]}))
        for number, row in enumerate(powers)
    ]
    assert not get_jammed_rounds(verdicts)
    assert (verdicts[61].jammed, verdicts[-1].jammed) == (None, False)


@pytest.mark.parametrize("rise_db", [1.0, 10.0])
def test_jam_of_1600_rounds_stays_reported_and_then_ends(rise_db):
    powers = make_noise_powers(1750, 12)
    powers[100:1700] += rise_db
    jammed = get_jammed_rounds(fuse_powers(powers))
    assert len(jammed & set(range(100, 1700))) >= 1590
    assert not jammed & set(range(1705, 1750))


def test_minority_that_conceals_a_long_jam_gets_no_honest_sensor_distrusted():
    powers = make_noise_powers(500, 20)
    powers[60:, 9:] += np.linspace(0.9, 7, 11)
    verdicts = fuse_powers(powers)
    assert set(range(61, 500)) <= get_jammed_rounds(verdicts)
    assert set(verdicts[-1].distrusted) <= {f"s{index}" for index in range(9)}


def test_minority_that_sustains_a_fabricated_jam_is_distrusted():
    powers = make_noise_powers(200, 20)
    powers[60:, :8] += 3
    last = fuse_powers(powers)[-1]
    assert (last.jammed, last.distrusted) == (False, tuple(f"s{index}" for index in range(8)))


def test_trust_parameters_set_the_distrust_threshold(monkeypatch):
    parameters = TrustParameters(distrust_threshold_nats=np.inf)
    monkeypatch.setattr(LikelihoodFusion, "trust_parameters", parameters)
    powers = make_noise_powers(80)
    powers[50:, 3] += 30
    assert fuse_powers(powers)[-1].distrusted == ()


def test_drift_during_a_long_jam_does_not_keep_the_alarm_on():
    powers = make_noise_powers(800)
    powers[100:700] += 10
    powers += np.interp(np.arange(800), [200, 700], [0, 2])[:, None]
    jammed = get_jammed_rounds(fuse_powers(powers))
    assert set(range(100, 700)) <= jammed
    assert not jammed & set(range(705, 800))


def test_noisy_honest_sensors_are_not_distrusted():
    powers = make_noise_powers(600, 12)
    powers[:, :3] += np.random.default_rng(2).normal(0, 2.5, (600, 3))
    powers[np.arange(600) % 100 > 85] += 4
    assert not any(verdict.distrusted for verdict in fuse_powers(powers))


def test_order_of_reports_changes_no_verdict():
    crowd = Crowd(replace(SCENES["town"], round_count=150))
    forward, backward = Fuser(), Fuser()
    for number, reports in crowd:
        assert forward.fuse(number, reports) == backward.fuse(number, reports[::-1])


def test_full_sensor_table_drops_new_sensors_until_one_is_absent(monkeypatch):
    monkeypatch.setattr(LikelihoodFusion, "max_sensors", 4)
    monkeypatch.setattr(sensor_table, "ABSENCE_TIMEOUT_ROUNDS", 10)
    powers = make_noise_powers(30, 5)
    powers[5:, 0] = np.nan
    fuser = make_fuser()
    for number, row in enumerate(powers):
        fuser.fuse(number, make_reports(number, row))
    assert sorted(fuser.sensor_table.names) == ["s1", "s2", "s3", "s4"]
    assert fuser.drops.counts == {"too_many": 15}


@pytest.mark.parametrize(
    "invalid_settings", [{"method": "mean"}, {"min_sensors": 1}, {"train_rounds": 2}]
)
def test_invalid_settings_are_rejected(invalid_settings):
    with pytest.raises(InputError):
        Fuser(FuserSettings(**invalid_settings))
