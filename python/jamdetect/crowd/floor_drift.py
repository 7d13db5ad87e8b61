"""The total drift of the noise floors since training, which bounds what tracking can absorb."""

import numpy as np
from scipy.spatial import cKDTree

from jamdetect.crowd.methods.base import Fields, Mask, Records, Values
from jamdetect.crowd.methods.local_jammers import RADIUS_RANK

# Drift from which the band is not clear. A tracked floor lags a ramp by up to 1 dB, so a power
# 10 dB over the trained floor always exceeds it.
MAX_DRIFT_DB = 9.0

SENSOR_FIELDS: Fields = [("trained_floor_db", "f8"), ("has_trained_floor", "?")]
# The medians over the trusted sensors, as of the last round that had enough of them.
CROWD_FIELDS: Fields = [("median_trained_floor_db", "f8"), ("median_drift_db", "f8")]


def normalize_power_db(power_db: Values, sensors: Records) -> Values:
    """Return `power_db` (sensors,) at a gain of 0 dB and per hertz, where those are reported."""
    _, bandwidth_hz, gain_db = sensors["tuning"].T
    return power_db - gain_db - 10 * np.log10(np.maximum(bandwidth_hz, 1))


def set_trained_floors(sensors: Records, crowd: Records, has_floor: Mask) -> None:
    """Take the current floors of the sensors in `has_floor` as the trained ones."""
    floor_db = normalize_power_db(sensors["floor_db"], sensors)[has_floor]
    sensors["trained_floor_db"][has_floor] = floor_db
    sensors["has_trained_floor"] |= has_floor
    if len(floor_db):
        crowd["median_trained_floor_db"] = np.median(floor_db)


def add_trained_floors(sensors: Records, crowd: Records, has_floor: Mask, has_quorum: bool) -> None:
    """Derive a trained floor for each sensor that joined after training, from its first floor.

    It inherits the crowd's drift, so that replacing sensors resets nothing. Without a quorum of
    other sensors to confirm the band, any excess over the crowd's trained level counts as drift.
    """
    is_new = has_floor & ~sensors["has_trained_floor"]
    if not is_new.any():
        return
    floor_db = normalize_power_db(sensors["floor_db"], sensors)[is_new]
    drift_db = float(crowd["median_drift_db"])
    if not has_quorum:
        drift_db = max(drift_db, np.median(floor_db) - crowd["median_trained_floor_db"])
    sensors["trained_floor_db"][is_new] = floor_db - drift_db
    sensors["has_trained_floor"] |= is_new


def find_drifted_sensors(sensors: Records, crowd: Records, trusted_mask: Mask) -> Mask:
    """Return the sensors beyond MAX_DRIFT_DB, if they are half of the crowd or include neighbors.

    `trusted_mask` (sensors,) marks the quorum of this round. The crowd's medians are updated.
    """
    drift_db = normalize_power_db(sensors["floor_db"], sensors) - sensors["trained_floor_db"]
    crowd["median_drift_db"] = np.median(drift_db[trusted_mask])
    is_drifted = trusted_mask & (drift_db >= MAX_DRIFT_DB)
    if 2 * is_drifted.sum() >= trusted_mask.sum():
        return is_drifted
    is_located = trusted_mask & ~np.isnan(sensors["position_m"][:, 0])
    if np.sum(is_drifted & is_located) >= 2:
        _, neighbors = cKDTree(sensors["position_m"][is_located]).query(
            sensors["position_m"][is_drifted & is_located], min(RADIUS_RANK + 1, is_located.sum())
        )
        # The neighbors of a sensor include itself.
        if is_drifted[is_located][neighbors].sum(axis=1).max() >= 2:
            return is_drifted
    return np.zeros_like(is_drifted)
