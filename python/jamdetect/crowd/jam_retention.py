"""Retention of a jam whose end no sensor has measured.

A sensor that measured a jam's rise is a *witness*. If the witnesses stop reporting, or lose their
floors in a retune, the jam vanishes from the rises although the power never fell. It is then
retained: the band is not clear, and no sensor in its range may initialize a floor.
"""

from statistics import median_low

import numpy as np
from scipy.spatial import cKDTree

from jamdetect.crowd.floor_drift import normalize_power_db
from jamdetect.crowd.methods.base import Fields, Mask, Records, Values
from jamdetect.crowd.sensor_table import ABSENCE_TIMEOUT_ROUNDS

# The rise that makes a sensor a witness, in dB and in standard deviations. The fall of a smaller
# one is indistinguishable from noise.
MIN_RISE_DB, MIN_RISE_SIGMAS = 2.0, 3.5
# Residual rise at which a jam counts as ended, for a sensor without a floor.
MAX_RESIDUAL_DB = 3.0
# Weight of a new report in the moving averages of a rise and of a power.
LEVEL_STEP_SIZE = 0.2

SENSOR_FIELDS: Fields = [
    # The previous report at the current tuning, or NaN.
    ("previous_power_db", "f8"),
    # The moving average of a witness's rise in the current jam; 0 for any other sensor.
    ("witnessed_rise_db", "f8"),
    # The moving average of the power since the floor was lost, and its maximum; otherwise NaN.
    ("mean_power_db", "f8"),
    ("peak_power_db", "f8"),
]
CROWD_FIELDS: Fields = [("is_jam_retained", "?")]


class JamRetention:
    """One round's update of the fields in SENSOR_FIELDS. All arrays are shaped (sensors,)."""

    def __init__(self, sensors: Records, crowd: Records, power_db: Values, has_floor: Mask) -> None:
        self._sensors, self._crowd, self._has_floor = sensors, crowd, has_floor
        self._power_db = power_db
        self._has_report = ~np.isnan(power_db)
        # The lower of two consecutive reports, which a burst does not raise.
        self._sustained_db = np.minimum(power_db, sensors["previous_power_db"])
        np.copyto(sensors["previous_power_db"], power_db, where=self._has_report)
        mean_db = sensors["mean_power_db"]
        np.copyto(mean_db, self._sustained_db, where=np.isnan(mean_db))
        mean_db += LEVEL_STEP_SIZE * np.nan_to_num(self._sustained_db - mean_db)
        sensors["peak_power_db"] = np.fmax(sensors["peak_power_db"], mean_db)
        mean_db[has_floor] = sensors["peak_power_db"][has_floor] = np.nan

    @staticmethod
    def reset_sensors(sensors: Records, rows: np.ndarray) -> None:
        """Discard the powers of new or retuned sensors, so that a lower gain is not a fall."""
        for name in ("previous_power_db", "mean_power_db", "peak_power_db"):
            sensors[name][rows] = np.nan

    def record_witnesses(self, exposed_mask: Mask, noise_db: Values) -> None:
        """Record the rises of a round that is jammed."""
        sensors = self._sensors
        rise_db = self._sustained_db - sensors["floor_db"]
        is_elevated = rise_db >= np.maximum(MIN_RISE_DB, MIN_RISE_SIGMAS * noise_db)
        is_witness = exposed_mask & self._has_floor & is_elevated
        witnessed_db = sensors["witnessed_rise_db"]
        step_size = np.where(witnessed_db > 0, LEVEL_STEP_SIZE, 1)
        witnessed_db[is_witness] += (step_size * (rise_db - witnessed_db))[is_witness]

    def find_held_sensors(self) -> Mask | None:
        """In a round without a detection, return the sensors that must not initialize a floor.

        Returns None if no jam is retained, and then forgets the witnesses.
        """
        sensors = self._sensors
        is_witness = (sensors["witnessed_rise_db"] > 0) & ~sensors["distrusted"]
        if is_witness.sum() >= 2 and not self._have_witnesses_measured_end(is_witness):
            is_held = self._has_report & ~self._has_floor & self._find_in_range(is_witness)
            is_present = sensors["missed_round_count"] < ABSENCE_TIMEOUT_ROUNDS
            if is_held.any() and not self._has_power_fallen(is_witness, is_held):
                return is_held
            if not is_held.any() and np.any(is_witness & is_present):
                return is_held
        sensors["witnessed_rise_db"] = 0
        return None

    def _have_witnesses_measured_end(self, is_witness: Mask) -> bool:
        """Return whether no witness is lost, or half of those that remain measure the fall."""
        sensors = self._sensors
        witnessed_db, rise_db = sensors["witnessed_rise_db"], self._power_db - sensors["floor_db"]
        is_reporting = is_witness & self._has_report
        if np.array_equal(is_witness, is_reporting & self._has_floor):
            return True
        # Reports may or may not be compensated for the gain, so a retuned witness must have
        # fallen both in its own unit and after normalization.
        residual_db = normalize_power_db(self._power_db, sensors) - sensors["trained_floor_db"]
        residual_db -= self._crowd["median_drift_db"]
        tolerance_db = np.minimum(witnessed_db / 2, MAX_RESIDUAL_DB)
        has_fallen = is_reporting & np.where(
            self._has_floor,
            rise_db < witnessed_db / 2,
            (residual_db < tolerance_db) & (rise_db < witnessed_db - 2 * tolerance_db),
        )
        return bool(has_fallen.any() and 2 * has_fallen.sum() >= is_reporting.sum())

    def _find_in_range(self, is_witness: Mask) -> Mask:
        """Return a mask that excludes the sensors whose nearest known sensor is not a witness."""
        positions_m = self._sensors["position_m"]
        is_located = ~np.isnan(positions_m[:, 0])
        is_known = is_located & (self._has_floor | is_witness)
        is_in_range = np.ones(len(positions_m), bool)
        if np.any(is_known & is_witness):
            _, nearest = cKDTree(positions_m[is_known]).query(positions_m[is_located])
            is_in_range[is_located] = is_witness[is_known][nearest]
        return is_in_range

    def _has_power_fallen(self, is_witness: Mask, is_held: Mask) -> bool:
        """Return whether the held sensors' power has fallen by about the witnessed rise."""
        sensors = self._sensors
        is_lost = is_witness & ~(self._has_report & self._has_floor)
        rise_db = np.median(sensors["witnessed_rise_db"][is_lost])
        falls_db = np.nan_to_num(sensors["peak_power_db"] - sensors["mean_power_db"])[is_held]
        # Held sensors may outnumber the witnesses, and the others need not receive the jammer.
        fall_db = median_low(np.sort(falls_db)[-is_lost.sum() :])
        return bool(fall_db >= max(rise_db / 2, rise_db - MAX_RESIDUAL_DB))
