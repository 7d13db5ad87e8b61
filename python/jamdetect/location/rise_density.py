"""The distribution of an honest sensor's rise, given its expected jammer-to-noise ratio (JNR)."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from jamdetect.location.grid import Values

# The JNR axis of the density tables. Its lowest value represents no jammer.
JNRS_DB = np.arange(-35.0, 71.0)
NO_JAMMER_DB = float(JNRS_DB[0])
# Mean rise of bursts and falsified reports.
MEAN_OUTLIER_RISE_DB = 6.0
_STEP_DB = 0.2
_RISES_DB = np.arange(-8, 64, _STEP_DB)
_NOISE_RATIO = 1.15
_NOISES_DB = 0.15 * _NOISE_RATIO ** np.arange(26)


def convert_jnr_to_rise(jnr_db: Values) -> Values:
    """Return the rise above the noise floor, in dB, that each JNR causes."""
    return 10 * np.log10(1 + 10 ** (jnr_db / 10))


def convert_rise_to_jnr(rise_db: Values | float) -> Values:
    """Return the JNR that causes a rise, and NO_JAMMER_DB for none."""
    excess = 10 ** (np.minimum(rise_db, _RISES_DB[-1]) / 10) - 1
    return 10 * np.log10(np.maximum(excess, 10 ** (NO_JAMMER_DB / 10)))


def _compute_jnr_index(jnr_db: Values | float) -> NDArray[np.intp]:
    return _round_to_index(np.asarray(jnr_db - NO_JAMMER_DB), len(JNRS_DB))


def compute_outlier_density(rise_db: Values) -> Values:
    """Return the probability per dB of each rise, if it is a burst or a falsified report."""
    return np.exp(-np.abs(rise_db) / MEAN_OUTLIER_RISE_DB) / MEAN_OUTLIER_RISE_DB


class RiseDensities:
    """The probability per dB of finite rises (sensors,), as a function of the expected JNR.

    The JNR that reaches a sensor is normal around the expected one, with a deviation of
    `shadow_db`. The sensor then adds its own normal noise to the rise.
    """

    def __init__(self, rise_db: Values, noise_db: Values, shadow_db: float) -> None:
        noise_index = np.log(noise_db / _NOISES_DB[0]) / np.log(_NOISE_RATIO)
        rise_index = (rise_db - _RISES_DB[0]) / _STEP_DB
        self._table = _build_density_table(shadow_db)
        self._rows = _round_to_index(noise_index, len(_NOISES_DB)) * len(_RISES_DB)
        self._rows += _round_to_index(rise_index, len(_RISES_DB))

    def get_densities(self, jnr_db: Values | float) -> NDArray[np.float32]:
        """Return (sensors,) for one expected JNR, or for one at each sensor."""
        return self._table[self._rows, _compute_jnr_index(jnr_db)]

    def get_density_matrix(self, jnrs_db: Values) -> NDArray[np.float32]:
        """Return (sensors, JNRs)."""
        return self._table[self._rows[:, None], _compute_jnr_index(jnrs_db)]


def _round_to_index(position: Values, length: int) -> NDArray[np.intp]:
    return np.minimum(np.maximum(position + 0.5, 0), length - 1).astype(np.intp)


@cache
def _build_density_table(shadow_db: float) -> NDArray[np.float32]:
    """Return densities shaped (noises × rises, JNRs)."""
    actual_db = np.arange(-70, 100, 0.25)
    shadowing = np.exp(-0.5 * ((actual_db[:, None] - JNRS_DB) / shadow_db) ** 2)
    shadowing[:, 0] = actual_db == actual_db[0]
    offset_db = _RISES_DB[:, None] - np.minimum(convert_jnr_to_rise(actual_db), _RISES_DB[-1])
    # The cap on the exponent keeps subnormal numbers, which are slow, out of the table.
    table = np.stack(
        [
            np.exp(-0.5 * np.minimum((offset_db / noise_db) ** 2, 80)) @ shadowing
            for noise_db in _NOISES_DB
        ]
    )
    table /= table.sum(axis=1, keepdims=True) * _STEP_DB
    return table.reshape(-1, len(JNRS_DB)).astype(np.float32)
