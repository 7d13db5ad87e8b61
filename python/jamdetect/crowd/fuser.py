"""The fuser: one round of reports in, one verdict out."""

import pkgutil
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jamdetect.crowd import floor_drift, jam_retention, noise_floor
from jamdetect.crowd.events import Outage, Position, Problem, Verdict
from jamdetect.crowd.jam_retention import JamRetention
from jamdetect.crowd.methods.base import FusionMethod, Mask, RoundObservations
from jamdetect.crowd.noise_floor import NoiseFloorTracker
from jamdetect.crowd.reports.schema import DropCounter, Report
from jamdetect.crowd.sensor_table import SensorTable
from jamdetect.crowd.settings import METHODS, FuserSettings
from jamdetect.errors import InputError
from jamdetect.location.locator import PositionEstimate


class Fuser:
    """Tracks each sensor's noise floor, and runs a fusion method on the rises above the floors.

    The same rounds give the same verdicts, whatever the order of the reports within each.
    """

    def __init__(
        self, settings: FuserSettings | None = None, drops: DropCounter | None = None
    ) -> None:
        self.settings = settings or FuserSettings()
        self.drops = drops or DropCounter()
        if self.settings.train_rounds < noise_floor.INITIAL_REPORT_COUNT:
            raise InputError(
                f"train_rounds (--train) must be at least {noise_floor.INITIAL_REPORT_COUNT}, "
                f"got {self.settings.train_rounds}"
            )
        self._method: FusionMethod = pkgutil.resolve_name(METHODS[self.settings.method])()
        self.sensor_table = SensorTable(
            [
                *noise_floor.SENSOR_FIELDS,
                *self._method.sensor_fields,
                *floor_drift.SENSOR_FIELDS,
                *jam_retention.SENSOR_FIELDS,
            ],
            [
                ("trained_round_count", "i8"),
                *noise_floor.CROWD_FIELDS,
                *self._method.crowd_fields,
                *floor_drift.CROWD_FIELDS,
                *jam_retention.CROWD_FIELDS,
            ],
            self._method.max_sensors,
            self.drops,
        )

    @property
    def trained_round_count(self) -> int:
        """The number of training rounds so far that had at least `min_sensors` reports."""
        return int(self.sensor_table.crowd["trained_round_count"])

    @property
    def is_training(self) -> bool:
        return self.trained_round_count < self.settings.train_rounds

    def compute_median_floor_db(self) -> float | None:
        """Return the median noise floor of the trusted sensors of the last round, if any."""
        sensors = self.sensor_table.sensors
        mask = NoiseFloorTracker(sensors, self.sensor_table.crowd).has_floor
        mask &= (sensors["missed_round_count"] == 0) & ~sensors["distrusted"]
        return round(float(np.median(sensors["floor_db"][mask])), 1) if mask.any() else None

    def fuse(self, number: int, reports: Sequence[Report]) -> Verdict:
        """Decide round `number` from parsed reports, at most one per sensor."""
        power_db, retuned_rows = self.sensor_table.record_reports(reports)
        sensors, crowd = self.sensor_table.sensors, self.sensor_table.crowd
        has_report = ~np.isnan(power_db)
        if not has_report.any():
            return self._make_unknown_verdict(number)

        floors = NoiseFloorTracker(sensors, crowd)
        floors.reset_sensors(retuned_rows)
        JamRetention.reset_sensors(sensors, retuned_rows)
        has_floor, noise_db = floors.has_floor, floors.compute_noise_db()
        retention = JamRetention(sensors, crowd, power_db, has_floor)
        observations = RoundObservations(
            floors.compute_rise_db(power_db),
            noise_db,
            self.is_training,
            bool(crowd["is_jam_retained"]),
        )
        decision = self._method.decide_round(observations, sensors, crowd)
        held_mask = None
        if decision.jammed:
            retention.record_witnesses(decision.exposed_mask, noise_db)
        else:
            held_mask = retention.find_held_sensors()
        crowd["is_jam_retained"] = held_mask is not None
        exposed_mask = decision.exposed_mask
        if held_mask is not None:
            exposed_mask = exposed_mask | held_mask | (sensors["witnessed_rise_db"] > 0)
        floors.update_floors(power_db, exposed_mask)

        distrusted = self.sensor_table.get_distrusted_names()
        if self.is_training:
            floor_drift.set_trained_floors(sensors, crowd, floors.has_floor)
            report_count = int(has_report.sum())
            if report_count < self.settings.min_sensors:
                return self._make_unknown_verdict(number, report_count)
            crowd["trained_round_count"] += 1
            return Verdict(number, None, distrusted, report_count, training=True)

        trusted_mask = has_report & has_floor & ~sensors["distrusted"]
        trusted_count = int(trusted_mask.sum())
        has_quorum = trusted_count >= self.settings.min_sensors
        floor_drift.add_trained_floors(sensors, crowd, floors.has_floor, has_quorum)
        if held_mask is not None and (has_quorum or held_mask.any()):
            return self._make_unknown_verdict(number, trusted_count, "unconfirmed_end", held_mask)
        if not has_quorum:
            unusable_mask = has_report & ~trusted_mask
            return self._make_unknown_verdict(number, trusted_count, affected_mask=unusable_mask)
        drifted_mask = floor_drift.find_drifted_sensors(sensors, crowd, trusted_mask)
        if drifted_mask.any() and not decision.jammed:
            return self._make_unknown_verdict(number, trusted_count, "floor_drift", drifted_mask)
        position = self._make_position(decision.position) if decision.position else None
        return Verdict(number, decision.jammed, distrusted, trusted_count, position=position)

    def skip_rounds(self, first_number: int, round_count: int) -> Verdict:
        """Return one unknown verdict for `round_count` rounds without any report."""
        self.sensor_table.sensors["missed_round_count"] += round_count
        return replace(self._make_unknown_verdict(first_number), round_count=round_count)

    def _make_unknown_verdict(
        self,
        number: int,
        trusted_count: int = 0,
        problem: Problem = "too_few_sensors",
        affected_mask: Mask | None = None,
    ) -> Verdict:
        table = self.sensor_table
        missing = () if problem == "floor_drift" else table.get_missing_names()
        affected = () if affected_mask is None else table.get_names(affected_mask)
        outage = Outage(problem, missing, affected)
        return Verdict(number, None, table.get_distrusted_names(), trusted_count, outage=outage)

    def _make_position(self, position: PositionEstimate) -> Position:
        degrees = self.sensor_table.convert_to_degrees(position.x_m, position.y_m)
        return Position(
            round(position.x_m, 1), round(position.y_m, 1), round(position.error_m, 1), *degrees
        )
