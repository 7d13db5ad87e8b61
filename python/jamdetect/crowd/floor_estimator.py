"""A sensor's noise floor in one round, without bursts and without carriers that came later."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

BIN_COUNT = 128
# Blocks up to QUIET_SIGMAS over this percentile of the wideband power are averaged, so wideband
# traffic may fill most of the round.
QUIET_PERCENTILE, QUIET_SIGMAS = 10, 3.5
# Standard deviation of the mean log power over the bins of one periodogram of noise.
LOG_POWER_SIGMA = 0.13
# A bin holds a carrier from this many standard errors over its expected power, and this ratio.
CARRIER_SIGMAS, MIN_CARRIER_RATIO = 5.0, 1.2
# Lower bound on the weight of a round in the moving average of the floor's shape.
SHAPE_STEP_SIZE = 0.02

_WINDOW = np.hanning(BIN_COUNT + 1)[:-1].astype(np.float32)
_WINDOW /= np.sqrt(np.sum(_WINDOW**2))


class FloorEstimate(NamedTuple):
    """The floor's mean square, and the wideband power of the strongest blocks relative to it."""

    power: float
    peak_ratio: float


class FloorEstimator:
    """Estimates the power of each round's quietest blocks, with new carriers removed.

    A carrier that is present from the first round may be a jammer, so it counts until it first
    stops. So does any signal that covers most bins without a pause.
    """

    def __init__(self) -> None:
        # The floor's spectrum (BIN_COUNT,), relative to its level.
        self._shape: NDArray[np.float64] | None = None
        self._round_count = 0

    def estimate_floor(self, blocks: NDArray[np.complex64]) -> FloorEstimate | None:
        """Return a round's floor, or None if half of the blocks are zero or invalid.

        `blocks` is shaped (blocks, length), where the length is a multiple of BIN_COUNT.
        """
        is_valid = np.isfinite(blocks).all(axis=1) & blocks.any(axis=1)
        if 2 * is_valid.sum() < len(blocks):
            return None
        segments = blocks[is_valid].reshape(is_valid.sum(), -1, BIN_COUNT)
        magnitudes = np.abs(np.fft.fft(segments * _WINDOW))
        spectra = np.square(magnitudes, dtype=np.float64).mean(axis=1) + np.finfo(np.float32).tiny
        # The mean logarithm measures a block's wideband power, whatever a carrier does.
        log_powers = np.log(spectra).mean(axis=1)
        margin = QUIET_SIGMAS * LOG_POWER_SIGMA / math.sqrt(segments.shape[1])
        is_quiet = log_powers <= np.percentile(log_powers, QUIET_PERCENTILE) + margin
        if self._shape is None:
            # Narrow bursts are removed against the shape, so the first shape must not hold any.
            powers = spectra.mean(axis=1)
            is_quiet &= powers <= np.percentile(powers[is_quiet], QUIET_PERCENTILE) * math.exp(
                margin
            )
        average_count = int(is_quiet.sum()) * segments.shape[1]
        floor = self._remove_carriers(spectra[is_quiet].mean(axis=0), average_count)
        peak_ratio = math.exp(log_powers.max() - log_powers[is_quiet].mean())
        return FloorEstimate(float(floor.mean()), peak_ratio)

    def _remove_carriers(
        self, spectrum: NDArray[np.float64], average_count: int
    ) -> NDArray[np.float64]:
        """Return `spectrum`, a mean of `average_count` periodograms, and update the shape."""
        shape = spectrum if self._shape is None else self._shape
        ratios = spectrum / shape
        # The shape of the first rounds is as noisy as the spectrum.
        variance = (1 + 1 / max(self._round_count, 1)) / average_count
        max_ratio = max(math.exp(CARRIER_SIGMAS * math.sqrt(variance)), MIN_CARRIER_RATIO)
        is_free = ratios < max_ratio * np.median(ratios)
        level = np.median(ratios[is_free])
        floor = np.where(is_free, spectrum, level * shape)
        self._round_count += 1
        step_size = max(1 / self._round_count, SHAPE_STEP_SIZE)
        # A bin far below the shape has lost its carrier, or lies beside a wideband jammer. The
        # median bounds its fall, so that it is no carrier once that jammer stops.
        has_fallen = ratios * max_ratio < level
        fallen_shape = np.maximum(floor / level, np.minimum(shape, np.median(shape)))
        self._shape = np.where(
            has_fallen, fallen_shape, shape + step_size * (floor / level - shape)
        )
        return floor
