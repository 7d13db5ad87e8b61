"""The period of a feature, such as the envelope or the instantaneous frequency."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from jamdetect.characterization.baseband import compute_power, correlate

# Longer segments add cost, and no accuracy.
MAX_LENGTH = 6144
# A lag is tested if this fraction of the values has a partner at it.
MIN_OVERLAP_FRACTION = 0.25
# The period is the first peak that reaches this fraction of the highest; the others are multiples.
MIN_PEAK_FRACTION = 0.8


class Period(NamedTuple):
    """A period in steps of the feature, and the correlation (0 to 1) at that lag."""

    length: float
    similarity: float


def estimate_period(values: np.ndarray, valid_mask: np.ndarray) -> Period:
    """Return the period of real or complex `values` (segments, time); similarity 0 if none.

    The normalized square difference function of McLeod and Wyvill (2005) needs no more than one
    and a half periods.
    """
    weights = valid_mask[:, :MAX_LENGTH].astype(np.float32)
    values = values[:, :MAX_LENGTH]
    mean = (values * weights).sum() / max(weights.sum(), 1)
    values = (values - values.dtype.type(mean)) * weights
    powers, lag_count = compute_power(values), int(values.shape[1] * (1 - MIN_OVERLAP_FRACTION))
    fft_size = fft.next_fast_len(values.shape[1] + lag_count, real=True)
    power_spectra, weight_spectra = fft.rfft([powers, weights], fft_size)
    # At each lag, the energy of the values that have a partner, and the number of pairs.
    products = [2 * (power_spectra * weight_spectra.conj()).real, compute_power(weight_spectra)]
    energies, pair_counts = fft.irfft(np.sum(products, axis=1), fft_size)[:, :lag_count]
    similarity = 2 * correlate(values, lag_count).real / energies.clip(1e-30)
    is_tested = pair_counts > MIN_OVERLAP_FRACTION * weights.sum()
    is_tested &= energies > MIN_OVERLAP_FRACTION * powers.sum()
    is_tested &= np.maximum.accumulate(similarity < 0)
    left, center, right = similarity[:-2], similarity[1:-1], similarity[2:]
    is_peak = is_tested[2:] & is_tested[:-2] & (center > np.maximum(left, 0)) & (center >= right)
    if not is_peak.any():
        return Period(0.0, 0.0)
    # Noise splits a broad peak into many, so take the highest until the similarity has halved.
    first = int(np.argmax(is_peak & (center >= MIN_PEAK_FRACTION * center[is_peak].max())))
    in_lobe = np.logical_and.accumulate(center[first:] > center[first] / 2)
    index = first + int(np.argmax(center[first:] * (in_lobe & is_peak[first:])))
    # A true period also peaks at its double, which measures it more precisely.
    is_near = np.abs(np.arange(1, lag_count - 1) - 2 * (index + 1)) <= (index + 1) / 4
    multiple = 2 if is_near.any() and is_tested[2:][is_near].all() else 1
    if multiple == 2:
        index = int(np.argmax(center * (is_near & is_peak)))
        if not is_near[index]:
            return Period(0.0, 0.0)
    curvature = 2 * center[index] - left[index] - right[index]
    offset = (right[index] - left[index]) / (2 * curvature)
    return Period((index + 1 + float(offset)) / multiple, float(center[index]))
