"""The noise floor under the traffic, in each bin."""

import numpy as np

from jamdetect.kernels.site_steps import GROUP_COUNT, QUARTER_FRAMES

# The search for a bin's floor starts at this quantile, and averages the readings below a ratio.
START_QUANTILE = 0.08
CLUSTER_RATIO = 1.7
# Automatic gain lowers the floor during bursts and wide traffic raises it, so the level of the
# whole floor is an inner quantile over time.
LEVEL_QUANTILE = 0.35
# Bins at the band's edges below STOPBAND_RATIO times the median floor lie in a filter's stopband.
STOPBAND_RATIO = 2e-4
MIN_FLOOR_GROUP_COUNT = 3
# The quantile over the live bins that is taken as thermal noise.
NOISE_QUANTILE = 0.2


def estimate_floor(spectra: np.ndarray) -> np.ndarray:
    """Return the floor (bins,) of `spectra` (frames, bins). A signal that never pauses is in it."""
    usable_count = len(spectra) // QUARTER_FRAMES * QUARTER_FRAMES
    readings = spectra[:usable_count].reshape(-1, QUARTER_FRAMES, spectra.shape[1]).mean(1)
    # A bin without any power would divide by zero: a digital filter's stopband, or a DC notch.
    readings = np.maximum(readings, max(1e-12 * readings.mean(), 1e-30))
    shape = _average_lowest_cluster(readings)
    live_mask = find_live_bins(shape)
    levels = np.quantile(readings[:, live_mask] / shape[live_mask], 0.3, axis=1)
    typical_level = np.quantile(levels, LEVEL_QUANTILE)
    # Only dips are compensated: a rise may be traffic, which the clustering already rejects.
    dips = np.where(levels < typical_level / 1.3, levels / typical_level, 1)
    return _average_lowest_cluster(readings / dips[:, None]).astype(np.float32)


def _average_lowest_cluster(readings: np.ndarray) -> np.ndarray:
    floor = np.sort(readings, axis=0)[int(START_QUANTILE * len(readings))]
    for _ in range(4):
        in_cluster = readings <= CLUSTER_RATIO * floor
        floor = np.sum(readings * in_cluster, axis=0) / in_cluster.sum(0)
    return floor


def find_live_bins(floor: np.ndarray) -> np.ndarray:
    """Return the mask of bins inside the receiver's passband."""
    passband = np.flatnonzero(floor > STOPBAND_RATIO * np.median(floor))
    indices = np.arange(len(floor))
    return (indices >= passband[0]) & (indices <= passband[-1])


def find_floor_groups(live_mask: np.ndarray, continuous_mask: np.ndarray) -> np.ndarray:
    """Return the indices of the groups of bins that show the floor: if possible, the free ones."""
    for mask in (live_mask & ~continuous_mask, live_mask):
        groups = np.flatnonzero(mask.reshape(GROUP_COUNT, -1).all(1))
        if len(groups) >= MIN_FLOOR_GROUP_COUNT:
            return groups
    return np.arange(GROUP_COUNT)


def estimate_noise_power(floor: np.ndarray) -> float:
    """Return the noise power per bin, without the carriers and spurs that the floor includes."""
    return float(np.quantile(floor[find_live_bins(floor)], NOISE_QUANTILE))
