"""The fuser's sensor table: one record per sensor, in one structured array."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from jamdetect.crowd.methods.base import Fields, Mask, Records, Values
from jamdetect.crowd.reports.schema import DropCounter, Report
from jamdetect.location.projection import LocalProjection

# Rounds without a report after which a sensor is absent, and its row may be reused.
ABSENCE_TIMEOUT_ROUNDS = 600

SENSOR_FIELDS: Fields = [
    ("position_m", "f8", (2,)),
    ("tuning", "f8", (3,)),
    ("missed_round_count", "i8"),
    ("distrusted", "?"),
    ("suspected", "?"),
]
CROWD_FIELDS: Fields = [("origin_deg", "f8", (2,)), ("in_degrees", "?"), ("in_meters", "?")]


class SensorTable:
    """Sensor `names`, their `sensors` records in the same order, and the one `crowd` record."""

    def __init__(
        self, sensor_fields: Fields, crowd_fields: Fields, max_sensors: int, drops: DropCounter
    ) -> None:
        self.names: list[str] = []
        self.sensors: Records = np.zeros(0, np.dtype(SENSOR_FIELDS + sensor_fields, align=True))
        self.crowd: Records = np.zeros((), np.dtype(CROWD_FIELDS + crowd_fields, align=True))
        self._rows: dict[str | int, int] = {}
        self._max_sensors = max_sensors
        self._drops = drops

    def set_state(self, names: list[str], sensors: Records, crowd: Records) -> None:
        self.names, self.sensors, self.crowd = names, sensors, crowd
        self._rows = {name: row for row, name in enumerate(names)}

    def record_reports(self, reports: Sequence[Report]) -> tuple[Values, np.ndarray]:
        """Record one round. Return the powers (sensors,) in dB, and the new or retuned rows."""
        new_names = {report.sensor for report in reports} - self._rows.keys()
        if new_names:
            # Sorted by name, so that fusers agree whatever the arrival order of the reports.
            self._add_sensors(sorted(map(str, new_names)), {report.sensor for report in reports})
            reports = [report for report in reports if report.sensor in self._rows]
        sensors = self.sensors
        rows = np.array([self._rows[report.sensor] for report in reports], np.intp)
        power_db = np.full(len(sensors), np.nan)
        power_db[rows] = [report.power_db for report in reports]
        sensors["missed_round_count"] += 1
        sensors["missed_round_count"][rows] = 0
        sensors["position_m"][rows] = self._compute_positions_m(reports)

        tuning = np.zeros((len(rows), 3))
        tuning[:, 0] = [report.frequency_hz or 0 for report in reports]
        tuning[:, 1] = [report.bandwidth_hz or 0 for report in reports]
        tuning[:, 2] = [report.gain_db or 0 for report in reports]
        retuned_rows = rows[(tuning != sensors["tuning"][rows]).any(axis=1)]
        sensors["tuning"][rows] = tuning
        return power_db, retuned_rows

    def get_distrusted_names(self) -> tuple[str, ...]:
        present = self.sensors["missed_round_count"] < ABSENCE_TIMEOUT_ROUNDS
        return self.get_names(self.sensors["distrusted"] & present)

    def get_names(self, mask: Mask) -> tuple[str, ...]:
        return tuple(sorted(self.names[row] for row in np.flatnonzero(mask).tolist()))

    def get_missing_names(self) -> tuple[str, ...]:
        """Return the sensors without a report in the last round, the most recently active first.

        A sensor that was already absent when the latest of them last reported is left out.
        """
        missed_counts = self.sensors["missed_round_count"]
        rows = np.flatnonzero(missed_counts)
        ordered = sorted(
            zip(missed_counts[rows].tolist(), map(self.names.__getitem__, rows), strict=True)
        )
        return tuple(
            name for count, name in ordered if count < ordered[0][0] + ABSENCE_TIMEOUT_ROUNDS
        )

    def convert_to_degrees(self, x_m: float, y_m: float) -> tuple[float, float] | tuple[None, None]:
        """Return the latitude and longitude of a position, if the sensors report in degrees."""
        if not self.crowd["in_degrees"]:
            return None, None
        lat, lon = LocalProjection(*self.crowd["origin_deg"]).convert_to_degrees((x_m, y_m))
        return round(float(lat), 6), round(float(lon), 6)

    def _add_sensors(self, names: list[str], reporting_names: set[str | int]) -> None:
        free_count = self._max_sensors - len(self.names)
        for name in names[:free_count]:
            self._rows[name] = len(self.names)
            self.names.append(name)
        resized = np.zeros(len(self.names), self.sensors.dtype)
        # NaN equals no tuning, so a sensor's first report counts as a retune.
        resized["tuning"] = np.nan
        resized[: len(self.sensors)] = self.sensors
        self.sensors = resized
        absent_rows = np.flatnonzero(
            resized["missed_round_count"] >= ABSENCE_TIMEOUT_ROUNDS
        ).tolist()
        absent_rows = [row for row in absent_rows if self.names[row] not in reporting_names]
        for name in names[free_count:]:
            if not absent_rows:
                self._drops.add("too_many", f"{name}: over {self._max_sensors} sensors")
                continue
            row = absent_rows.pop()
            del self._rows[self.names[row]]
            self.names[row], self._rows[name] = name, row
            resized[row] = np.zeros((), resized.dtype)
            resized["tuning"][row] = np.nan

    def _compute_positions_m(self, reports: Sequence[Report]) -> Values:
        """Return (reports, 2), meters east and north, from the crowd's kind of coordinates."""
        crowd = self.crowd
        if not crowd["in_degrees"]:
            meters = _stack_columns([r.x_m for r in reports], [r.y_m for r in reports])
            if crowd["in_meters"]:
                return meters
        degrees = _stack_columns([r.lat for r in reports], [r.lon for r in reports])
        # A GNSS receiver without a fix reports 0, 0.
        degrees[degrees[:, 0] == 0] = np.nan
        if not crowd["in_degrees"]:
            valid_degrees = degrees[~np.isnan(degrees[:, 0])]
            meters_count = np.sum(~np.isnan(meters[:, 0]))
            if len(valid_degrees) < max(meters_count, 3):
                crowd["in_meters"] = meters_count >= 3
                return meters
            crowd["in_degrees"] = True
            crowd["origin_deg"] = astuple(LocalProjection.from_positions(valid_degrees))
        return LocalProjection(*crowd["origin_deg"]).convert_to_meters(degrees)


def _stack_columns(first: list[float | None], second: list[float | None]) -> Values:
    return np.array([first, second], np.float64).T
