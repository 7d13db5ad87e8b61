import json
import math
from dataclasses import replace

import numpy as np
import pytest

from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.reports.schema import DropCounter, ReportParser
from jamdetect.crowd.simulate import SCENES, Crowd, CrowdScene, Jam
from support.crowds import make_fuser, make_grid_reports, make_noise_powers


def score_scene(scene, seed=1):
    crowd, fuser = Crowd(scene, seed), Fuser()
    return crowd.score(fuser.fuse(*closed_round) for closed_round in crowd)


def test_colluding_minority_is_distrusted_and_its_fabricated_jams_are_ignored():
    score = score_scene(replace(SCENES["colluders"], round_count=800))
    assert score.detection > 0.85
    assert score.false_alarms < 0.06
    assert score.malicious_distrusted > 0.75
    assert score.honest_distrusted < 0.05


def test_jammers_are_located_among_mobile_noisy_drifting_and_malicious_sensors():
    score = score_scene(replace(SCENES["restless"], round_count=600))
    assert score.detection > 0.8
    assert score.false_alarms < 0.03
    # The sensor spacing is 73 m.
    assert score.position_error_m < 45
    assert score.malicious_distrusted > 10 * score.honest_distrusted


def test_two_long_distant_jams_stay_detected_and_honest_sensors_stay_trusted():
    jams = Jam(110, 400, 5, 200, 200), Jam(150, 400, 5, 1600, 1600)
    score = score_scene(CrowdScene(500, 420, side_m=1800, jams=jams, shadow_db=6))
    assert score.detection > 0.99
    assert score.honest_distrusted < 0.01
    assert score.position_error_m < 60


def test_persistent_jammer_stays_located_with_one_strong_and_several_weak_rises():
    powers = make_noise_powers(300, 36)
    powers[50:280, 14] += 10
    powers[50:280, [8, 13, 15, 20]] += 1
    powers[50:100, [8, 15]] += 3
    fuser, verdicts = make_fuser(), []
    for number, row in enumerate(powers):
        verdicts.append(fuser.fuse(number, make_grid_reports(number, row)))
    assert sum(verdict.position is not None for verdict in verdicts[100:280]) >= 170
    assert not any(verdict.jammed or verdict.distrusted for verdict in verdicts[283:])


@pytest.mark.parametrize(("jam_start", "expected_fraction"), [(50, 0), (170, 1)])
def test_weak_cluster_is_a_jam_unless_it_resembles_the_distrusted(jam_start, expected_fraction):
    powers = make_noise_powers(190, 120)
    powers[50:, [0, 5, 20, 35, 72, 77, 92, 102, 107, 116]] += 4
    powers[jam_start:, [50, 51, 56, 57]] += 4
    fuser = make_fuser()
    verdicts = [fuser.fuse(n, make_grid_reports(n, row)) for n, row in enumerate(powers)]
    assert np.mean([v.jammed for v in verdicts[172:]]) == pytest.approx(expected_fraction, abs=0.1)


def test_degrees_give_the_position_across_the_date_line_despite_a_sensor_without_a_fix():
    crowd = Crowd(CrowdScene(60, 60, 40, side_m=600, jams=(Jam(50, 60, 10, 400, 250),)))
    meters_per_degree = 2 * math.pi * 6371e3 / 360

    def convert_to_degrees(x_m, y_m):
        lon = 179.996 + x_m / meters_per_degree / math.cos(math.radians(60))
        return 60 + y_m / meters_per_degree, (lon + 180) % 360 - 180

    fuser = make_fuser()
    for number, reports in crowd:
        for index, report in enumerate(reports):
            report.lat, report.lon = convert_to_degrees(report.x_m, report.y_m) if index else (0, 0)
            report.x_m = report.y_m = None
        position = fuser.fuse(number, reports).position
    assert (position.lat, position.lon) == pytest.approx(
        convert_to_degrees(400, 250), abs=30 / meters_per_degree
    )


def test_real_sensors_detect_and_locate_a_handheld_transmitter(external_data_directory):
    directory = external_data_directory / "recordings" / "powder-rss"
    idle, busy = (
        list(json.loads((directory / f"{name}.json").read_text()).values())
        for name in ("no_tx", "random_test")
    )
    training, held_out = idle[::2], idle[1::2]
    fuser, parser = make_fuser(train_rounds=len(training)), ReportParser(DropCounter())
    verdicts = []
    for number, snapshot in enumerate(training + held_out + busy):
        rows = (
            dict(zip(("power_db", "lat", "lon", "sensor"), row, strict=True))
            for row in snapshot["rx_data"]
        )
        reports = (parser.parse_report({"round": number, **row}, "") for row in rows)
        verdicts.append(fuser.fuse(number, [report for report in reports if report]))
    assert {verdict.state for verdict in verdicts[len(training) : len(idle)]} == {"clear"}
    assert np.mean([verdict.jammed is True for verdict in verdicts[len(idle) :]]) >= 0.95
    errors_m = [
        math.hypot((position.lat - lat) * 111_200, (position.lon - lon) * 84_200)
        if position
        else math.inf
        for verdict, snapshot in zip(verdicts[len(idle) :], busy, strict=True)
        for position, (lat, lon) in [(verdict.position, snapshot["tx_coords"][0])]
    ]
    assert np.median(errors_m) < 200
