"""Tracking of each sensor's noise floor, and of the variance of its reports."""

import numpy as np
from numpy.typing import NDArray

from jamdetect.crowd.methods.base import Fields, Mask, Records, Values

# Reports whose median initializes a sensor's floor. The sensor is ignored until then.
INITIAL_REPORT_COUNT = 5
# Fraction of a rise that is added to the floor per round, to track a sensor's own drift.
FLOOR_STEP_SIZE = 0.01
# Factor on the step size for a report that may be falsified. One that may be jammed gets 0.
UNTRUSTED_STEP_FACTOR = 0.01
VARIANCE_STEP_SIZE = 0.005
# Weight, in reports, of the crowd's median variance in a new sensor's variance.
PRIOR_REPORT_COUNT = 6
# Lower bound on a sensor's standard deviation, so that 0.1 dB never decides a round.
MIN_NOISE_DB = 0.35
# Rises are clipped at this multiple of the standard deviation, to limit the effect of bursts.
CLIP_SIGMAS = 3.0
# Consecutive reports far below the floor that reset it, since it must have included a signal.
RESET_REPORT_COUNT = 10
# Gains of the alpha-beta filter on the common drift. Higher gains track faster drift, and absorb
# more of a jammer that is too weak to be detected at once.
DRIFT_GAIN, SLOPE_GAIN = 0.03, 0.0005
# Largest drift per round that is assumed while jamming masks the floors.
MAX_MASKED_DRIFT_DB = 0.005
# End of masking: the fall of the common rise, its duration, and the fraction of sensors that must
# agree on the remaining rise.
MIN_FALL_DB, MIN_FALL_ROUNDS, MIN_UNIFORM_FRACTION = 1.0, 3, 0.75
# A common rise below WEAK_RISE_DB is indistinguishable from drift, and is tracked as drift after
# WEAK_RISE_ROUNDS.
WEAK_RISE_DB, WEAK_RISE_ROUNDS = 0.35, 25

SENSOR_FIELDS: Fields = [
    ("floor_db", "f8"),
    ("variance", "f8"),
    ("report_count", "i8"),
    ("initial_powers_db", "f8", (INITIAL_REPORT_COUNT,)),
    ("last_rise_db", "f8"),
    ("low_report_count", "i8"),
]
CROWD_FIELDS: Fields = [
    ("slope_db", "f8"),
    ("masked_round_count", "i8"),
    ("jam_rise_db", "f8"),
    ("fall_round_count", "i8"),
]


class NoiseFloorTracker:
    """Updates the noise floors in place, in the `sensors` records and the `crowd` record."""

    def __init__(self, sensors: Records, crowd: Records) -> None:
        self._sensors = sensors
        self._crowd = crowd

    def reset_sensors(self, rows: Mask | NDArray[np.intp]) -> None:
        self._sensors["report_count"][rows] = 0
        self._sensors["low_report_count"][rows] = 0

    @property
    def has_floor(self) -> Mask:
        return self._sensors["report_count"] >= INITIAL_REPORT_COUNT

    def compute_rise_db(self, power_db: Values) -> Values:
        """Return each report minus its floor, shaped (sensors,); NaN without either."""
        return np.where(self.has_floor, power_db - self._sensors["floor_db"], np.nan)

    def compute_noise_db(self) -> Values:
        """Return the standard deviation of each rise without a jammer, shaped (sensors,)."""
        floor_error = 2 / np.maximum(self._sensors["report_count"], 1)
        return np.maximum(np.sqrt(self._sensors["variance"] * (1 + floor_error)), MIN_NOISE_DB)

    def update_floors(self, power_db: Values, exposed_mask: Mask) -> None:
        """Update from `power_db` (sensors,). `exposed_mask` marks sensors that may be jammed."""
        sensors = self._sensors
        rise_db = self.compute_rise_db(power_db)
        has_report = ~np.isnan(rise_db)
        trusted = has_report & ~(sensors["suspected"] | sensors["distrusted"])
        noise_only = has_report & ~exposed_mask
        rise_db[~has_report] = 0
        noise_db = self.compute_noise_db()
        limit_db = CLIP_SIGMAS * noise_db
        step_db = rise_db.clip(-limit_db, limit_db)

        sensors["report_count"] += noise_only
        report_counts = np.maximum(sensors["report_count"], 1)
        trusted_step_size = np.maximum(FLOOR_STEP_SIZE, 1 / report_counts)
        step_size = np.where(trusted, trusted_step_size, FLOOR_STEP_SIZE * UNTRUSTED_STEP_FACTOR)
        sensors["floor_db"] += noise_only * step_size * step_db
        if trusted.any():
            drift_db = self._update_drift(rise_db[trusted], noise_db[trusted], noise_only[trusted])
            sensors["floor_db"] += drift_db

        # Untrusted sensors use first differences, so that a falsified offset does not inflate their
        # variance.
        deviation_db = np.where(trusted, rise_db, (rise_db - sensors["last_rise_db"]) / np.sqrt(2))
        square = np.minimum(deviation_db**2, limit_db**2)
        step_size = np.maximum(VARIANCE_STEP_SIZE, 1 / (report_counts + PRIOR_REPORT_COUNT))
        sensors["variance"] += noise_only * step_size * (square - sensors["variance"])
        sensors["last_rise_db"][has_report] = rise_db[has_report]

        low_report_counts = (sensors["low_report_count"] + 1) * (rise_db < -limit_db)
        sensors["low_report_count"][noise_only] = low_report_counts[noise_only]
        self.reset_sensors(sensors["low_report_count"] >= RESET_REPORT_COUNT)
        self._initialize_floors(power_db, ~np.isnan(power_db) & ~has_report & ~exposed_mask)

    def _update_drift(self, rise_db: Values, noise_db: Values, noise_only: Mask) -> float:
        """Return this round's common drift in dB, from the rises of the trusted sensors."""
        crowd = self._crowd
        is_masked = 2 * noise_only.sum() <= len(noise_only)
        common_db = _compute_interquartile_mean(rise_db if is_masked else rise_db[noise_only])
        masked_round_count = int(crowd["masked_round_count"]) + 1 if is_masked else 0
        crowd["masked_round_count"] = masked_round_count
        previous_rise_db = float(crowd["jam_rise_db"])
        step_size = max(DRIFT_GAIN, 1 / max(masked_round_count, 1))
        crowd["jam_rise_db"] += step_size * (common_db - previous_rise_db)
        is_weak = max(previous_rise_db, common_db / 2) < WEAK_RISE_DB
        if not is_masked or (is_weak and masked_round_count > WEAK_RISE_ROUNDS):
            crowd["slope_db"] += SLOPE_GAIN * common_db
            return float(DRIFT_GAIN * common_db + crowd["slope_db"])

        # Jamming masks the floors. If most of the common rise disappears at once and leaves the
        # same small rise at every sensor, the remainder is drift.
        has_fallen = previous_rise_db - common_db > max(common_db, MIN_FALL_DB)
        is_uniform = np.mean(np.abs(rise_db - common_db) < 2 * noise_db) >= MIN_UNIFORM_FRACTION
        max_drift_db = MAX_MASKED_DRIFT_DB * masked_round_count
        is_drift = has_fallen and is_uniform and 0 < common_db < max_drift_db
        crowd["fall_round_count"] = (crowd["fall_round_count"] + 1) * is_drift
        if crowd["fall_round_count"] == MIN_FALL_ROUNDS:
            crowd["jam_rise_db"] = 0
            return common_db
        crowd["slope_db"] *= 1 - FLOOR_STEP_SIZE
        return float(crowd["slope_db"])

    def _initialize_floors(self, power_db: Values, new_mask: Mask) -> None:
        if not new_mask.any():
            return
        sensors = self._sensors
        new_rows = np.flatnonzero(new_mask)
        columns = sensors["report_count"][new_rows]
        sensors["initial_powers_db"][new_rows, columns] = power_db[new_rows]
        sensors["report_count"][new_rows] += 1
        ready_rows = new_rows[sensors["report_count"][new_rows] == INITIAL_REPORT_COUNT]
        if len(ready_rows):
            initial_powers_db = sensors["initial_powers_db"][ready_rows]
            sensors["floor_db"][ready_rows] = np.median(initial_powers_db, axis=1)
            sensors["variance"][ready_rows] = variances = initial_powers_db.var(axis=1, ddof=1)
            median_variance = np.median(sensors["variance"][self.has_floor])
            variances = variances.clip(max=CLIP_SIGMAS**2 * median_variance)
            sensors["variance"][ready_rows] = (median_variance + variances) / 2


def _compute_interquartile_mean(values: Values) -> float:
    """Return the mean of the middle half: nearly as robust as the median, with less variance."""
    trim_count = (len(values) + 1) // 4
    return float(np.sort(values)[trim_count : len(values) - trim_count].mean())
