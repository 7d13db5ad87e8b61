"""The likelihood of a jammer's position and level, given the rise of each sensor's power."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jamdetect.errors import InputError
from jamdetect.kernels.simd import compile_kernel
from jamdetect.location.grid import Grid, Values
from jamdetect.location.rise_density import (
    JNRS_DB,
    NO_JAMMER_DB,
    RiseDensities,
    compute_outlier_density,
    convert_jnr_to_rise,
)

# Path loss per decade of distance, and the shadowing's standard deviation: urban, near ground.
PATH_LOSS_DB, SHADOW_DB = 33.0, 7.0
# The candidate jammer-to-noise ratios (JNR) at the reference distance.
LEVELS_DB = np.arange(-27.0, 52.0, 3.0)
# Bounds the path gain next to a sensor. In units of the reference distance.
MIN_DISTANCE = 1 / 15
# Probability that a sensor in range receives nothing from the jammer.
MISS_PROBABILITY = 0.05
# The standard deviation and the outlier probability of a monitor's measurement.
MONITOR_NOISE_DB, MONITOR_OUTLIER_PROBABILITY = 0.5, 0.01

LogRatios = NDArray[np.float32]


@dataclass(frozen=True)
class PowerObservations:
    """The received powers, one entry per sensor.

    Attributes:
        positions_m: Meters east and north, shaped (sensors, 2).
        rise_db: The power above the sensor's noise floor.
        noise_db: The standard deviation of that rise.
        gain_db: The sensor's gain relative to the path loss model.
        outlier_probabilities: Of a rise that the jammer did not cause.
    """

    positions_m: Values
    rise_db: Values
    noise_db: Values
    gain_db: Values
    outlier_probabilities: Values

    @classmethod
    def from_jnrs(cls, positions_m: ArrayLike, jnrs_db: ArrayLike) -> "PowerObservations":
        """Return the observations of monitors at `positions_m` (monitors, 2), with equal gains."""
        positions_m, jnrs_db = np.array(positions_m, float), np.array(jnrs_db, float)
        if jnrs_db.ndim != 1 or positions_m.shape != (len(jnrs_db), 2):
            raise InputError(
                "positions_m and jnrs_db must be shaped (monitors, 2) and (monitors,), "
                f"got {positions_m.shape} and {jnrs_db.shape}"
            )
        if not (np.isfinite(positions_m).all() and np.isfinite(jnrs_db).all()):
            raise InputError("positions_m and jnrs_db must be finite")
        return cls(
            positions_m,
            convert_jnr_to_rise(np.minimum(jnrs_db, JNRS_DB[-1])),
            np.full_like(jnrs_db, MONITOR_NOISE_DB),
            np.zeros_like(jnrs_db),
            np.full_like(jnrs_db, MONITOR_OUTLIER_PROBABILITY),
        )

    def compute_log_ratios(self, grid: Grid, reference_m: float) -> tuple[LogRatios, LogRatios]:
        """Return the log-likelihood ratios (cells, levels) of a jammer to none.

        The jammer has the JNRs LEVELS_DB at the distance `reference_m`. In the second array the
        largest sensor's term is capped at the second largest, so that one sensor cannot trigger.
        """
        return _sum_log_ratios(
            self._log_ratio_table,
            self.positions_m / reference_m,
            self.gain_db,
            grid.centers_m / reference_m,
        )

    @cached_property
    def _log_ratio_table(self) -> LogRatios:
        """Shaped (sensors, expected JNRs)."""
        densities = RiseDensities(self.rise_db, self.noise_db, SHADOW_DB)
        honest_density = densities.get_density_matrix(JNRS_DB)
        outlier_density = self.outlier_probabilities * compute_outlier_density(self.rise_db)
        density = (
            (1 - MISS_PROBABILITY) * honest_density
            + MISS_PROBABILITY * honest_density[:, :1]
            + outlier_density[:, None]
        )
        return np.log(density / density[:, :1]).astype(np.float32, order="C")


@compile_kernel("UniTuple(f4[:,::1], 2)(f4[:,::1], f8[:,:], f8[:], f8[:,:])")
def _sum_log_ratios(
    log_ratios: LogRatios, sensors: Values, gain_db: Values, cells: Values
) -> tuple[LogRatios, LogRatios]:
    """Sum `log_ratios` (sensors, JNRs) over the sensors. Positions are in reference distances."""
    shape = len(cells), len(LEVELS_DB)
    total = np.zeros(shape, np.float32)
    best, second = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    last_column = log_ratios.shape[1] - 1
    for cell_index in range(len(cells)):
        for sensor_index in range(len(sensors)):
            east = cells[cell_index, 0] - sensors[sensor_index, 0]
            north = cells[cell_index, 1] - sensors[sensor_index, 1]
            squared_distance = east**2 + north**2 + MIN_DISTANCE**2
            path_db = gain_db[sensor_index] - PATH_LOSS_DB / 2 * np.log10(squared_distance)
            for level_index in range(len(LEVELS_DB)):
                column = int(LEVELS_DB[level_index] + path_db - NO_JAMMER_DB + 0.5)
                ratio = log_ratios[sensor_index, min(max(column, 0), last_column)]
                index = cell_index, level_index
                total[index] += ratio
                second[index] = max(second[index], min(best[index], ratio))
                best[index] = max(best[index], ratio)
    return total, total - best + second
