"""Pulses that cover the whole band, which show in the bins that traffic leaves free."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jamdetect.characterization.baseband import (
    Baseband,
    compute_power,
    get_quantile,
    split_into_blocks,
    transform_blocks,
)
from jamdetect.characterization.periodicity import estimate_period

BLOCK_LENGTH = 32
GROUP_COUNT = 4
# Blocks that are averaged: one for short pulses, then more for weak ones.
SMOOTHING_LENGTHS = (1, 3, 7)
# Three standard deviations of the logarithm of a block's floor.
SINGLE_BLOCK_MARGIN = 1.0
# The geometric mean of the lowest group sum, for white noise of unit power.
NOISE_GROUP_MINIMUM = 4.4


@dataclass(frozen=True)
class PulseThresholds:
    """Tuning constants of the pulse detector."""

    # Power in the pulses over that in the gaps, for one block. Noise alone shows 1.7.
    min_contrast: float = 3.0
    max_duty_cycle: float = 0.85
    # Power in the weakest quarter of the band over the mean, in the flattest pulses. White noise
    # has over 1.
    min_flatness: float = 0.6
    # Correlation of the on-off pattern at one period.
    min_similarity: float = 0.7
    # Fewer pulses may be regular by chance.
    min_period_count: int = 4


THRESHOLDS = PulseThresholds()


class PulseTrain(NamedTuple):
    """Wideband pulses.

    Attributes:
        pulses: The input, valid only inside the pulses.
        power: The pulses' power without the noise.
        gap_power: The power between the pulses without the noise.
        is_flat: The pulses are white, unlike the splatter of a keyed or hopping carrier.
        decay: The power in the first halves of the pulses over that in the second halves.
        period_seconds: None if the pulses are irregular.
    """

    pulses: Baseband
    power: float
    gap_power: float
    is_flat: bool
    decay: float
    duty_cycle: float
    pulse_seconds: float
    period_seconds: float | None

    @property
    def is_resolved(self) -> bool:
        """Whether the pulses are longer than the two blocks that an impulse may touch."""
        return self.pulse_seconds * self.pulses.rate_hz > 2.5 * BLOCK_LENGTH


def find_pulse_train(baseband: Baseband) -> PulseTrain | None:
    """Return the pulses in the unfiltered `baseband`, or None if its floor is steady."""
    valid_mask = split_into_blocks(baseband.valid_mask, BLOCK_LENGTH)[..., 0]
    spectra = compute_power(transform_blocks(baseband.samples, BLOCK_LENGTH))
    spectra /= baseband.noise_spectrum.reshape(BLOCK_LENGTH, -1).mean(1).astype(np.float32)
    # One group of bins lies across the band's edges, where traffic is rare.
    group_indices = (
        np.rint(np.arange(BLOCK_LENGTH) * GROUP_COUNT / BLOCK_LENGTH + 0.01) % GROUP_COUNT
    )
    membership = (np.arange(GROUP_COUNT)[:, None] == group_indices).astype(np.float32)
    floors = (membership @ spectra.reshape(-1, BLOCK_LENGTH).T).min(0).reshape(valid_mask.shape)
    levels = np.log(floors.clip(1e-30) / NOISE_GROUP_MINIMUM)
    on_mask = _find_pulse_blocks(levels, valid_mask)
    if not on_mask.any():
        return None
    flatness = floors / NOISE_GROUP_MINIMUM / spectra.mean(2).clip(1e-30)
    pulse_flatness = float(get_quantile(flatness[on_mask], 0.93))
    # The sidelobes of a strong burst also raise every group, and hide whether a pulse is on.
    valid_mask = valid_mask & ~(on_mask & (flatness < 0.025 * pulse_flatness))
    on_mask &= valid_mask
    duty_cycle = np.count_nonzero(on_mask) / np.count_nonzero(valid_mask)
    if duty_cycle > THRESHOLDS.max_duty_cycle:
        return None
    edges = np.flatnonzero(np.diff(on_mask.ravel(), prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    pulse_count = len(starts)
    interior_mask = ndimage.minimum_filter1d(on_mask, 3)
    if np.count_nonzero(interior_mask) < pulse_count:
        interior_mask = on_mask
    noise_power = float(baseband.noise_spectrum.mean())
    block_seconds = BLOCK_LENGTH / baseband.rate_hz
    pulse_level, gap_level = levels[interior_mask].mean(), levels[valid_mask & ~on_mask].mean()
    smoothed = ndimage.uniform_filter1d(np.where(valid_mask, levels, gap_level), 3)
    period = estimate_period(smoothed.clip(gap_level, pulse_level), valid_mask)
    period_count = min(pulse_count, on_mask.size / max(period.length, 1))
    return PulseTrain(
        baseband.select_samples(interior_mask.repeat(BLOCK_LENGTH, axis=1)),
        power=noise_power * float(np.expm1(pulse_level)),
        gap_power=noise_power * float(np.expm1(gap_level)),
        is_flat=pulse_flatness >= THRESHOLDS.min_flatness,
        decay=_measure_decay(floors.ravel(), starts, stops),
        duty_cycle=duty_cycle,
        pulse_seconds=np.count_nonzero(on_mask) / pulse_count * block_seconds,
        period_seconds=period.length * block_seconds
        if period.similarity >= THRESHOLDS.min_similarity
        and period_count >= THRESHOLDS.min_period_count
        else None,
    )


def _find_pulse_blocks(levels: np.ndarray, valid_mask: np.ndarray) -> np.ndarray:
    """Return the mask of high `levels` (segments, blocks), which is empty if they are steady."""
    weights = valid_mask.astype(np.float32)
    for length in SMOOTHING_LENGTHS:
        sums, counts = ndimage.uniform_filter1d([levels * weights, weights], length)
        smoothed = sums / counts.clip(1e-3)
        threshold, contrast = _split_levels(smoothed[valid_mask])
        if contrast * length**0.5 >= np.log(THRESHOLDS.min_contrast):
            # A single block counts only if noise cannot have raised it.
            on_mask = ndimage.median_filter(smoothed > threshold, (1, length + 2))
            return (on_mask | (smoothed > threshold + SINGLE_BLOCK_MARGIN)) & valid_mask
    return np.zeros_like(valid_mask)


def _measure_decay(powers: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> float:
    """Return the median ratio of `powers` (blocks,) in the two halves of the pulses."""
    cumulative = np.concatenate([[0], np.cumsum(powers, dtype=float)])
    middles = np.interp((starts + stops) / 2, np.arange(len(cumulative)), cumulative)
    ratios = (middles - cumulative[starts]) / (cumulative[stops] - middles).clip(1e-30)
    return float(get_quantile(ratios.repeat(stops - starts), 0.5))


def _split_levels(levels: np.ndarray) -> tuple[float, float]:
    """Return Otsu's threshold for `levels` (values,), and the difference of the two class means."""
    ordered = np.sort(levels).astype(float)
    counts, sums = np.arange(1, len(ordered)), np.cumsum(ordered)
    differences = (sums[-1] - sums[:-1]) / counts[::-1] - sums[:-1] / counts
    index = int(np.argmax(counts * counts[::-1] * differences**2))
    return float(ordered[index]), float(differences[index])
