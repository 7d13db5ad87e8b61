"""Small crowds for the fusion tests."""

import msgspec
import numpy as np

from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.reports.schema import Report
from jamdetect.crowd.settings import FuserSettings

TRAIN_ROUNDS = 40


def make_noise_powers(round_count, sensor_count=8, seed=1):
    """Return powers (rounds, sensors) in a clear band."""
    rng = np.random.default_rng(seed)
    return rng.uniform(-100, -90, sensor_count) + rng.normal(0, 0.6, (round_count, sensor_count))


def make_reports(number, powers, **fields):
    """Return one round's reports. A sensor whose power is NaN sends none."""
    return [
        Report(sensor=f"s{index}", round=number, power_db=round(float(power), 1), **fields)
        for index, power in enumerate(powers)
        if not np.isnan(power)
    ]


def make_grid_reports(number, powers):
    """Return the reports of sensors in rows of 6, 100 m apart."""
    reports = make_reports(number, powers)
    for report in reports:
        report.y_m, report.x_m = (100.0 * index for index in divmod(int(report.sensor[1:]), 6))
    return reports


def make_fuser(**settings):
    return Fuser(FuserSettings(**{"train_rounds": TRAIN_ROUNDS, **settings}))


def fuse_powers(powers, **settings):
    fuser = make_fuser(**settings)
    return [fuser.fuse(number, make_reports(number, row)) for number, row in enumerate(powers)]


def get_jammed_rounds(verdicts):
    return {verdict.round for verdict in verdicts if verdict.jammed}


def encode_json_lines(powers):
    reports = (report for number, row in enumerate(powers) for report in make_reports(number, row))
    return "".join(msgspec.json.encode(report).decode() + "\n" for report in reports)
