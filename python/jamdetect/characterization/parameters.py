"""Estimation of an alarmed signal's power, carrier and band edges."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from jamdetect.characterization.baseband import (
    Baseband,
    compute_power,
    get_quantile,
    resample_spectrum,
    split_into_blocks,
)
from jamdetect.characterization.beam import Beam
from jamdetect.emitter_model.residual_signal import ResidualSignal

# Samples per envelope block. Blocks are longer for a weak signal.
MIN_BLOCK_LENGTH = 16
# Fraction of its typical power above which the signal is active.
MIN_ACTIVE_POWER_FRACTION = 0.25
# Ratio of the beamformed power to the peak frame power above which the beam contains traffic.
MAX_BEAM_POWER_RATIO = 2.0
# Lowest JNR that the frame powers can resolve.
MIN_FRAME_JNR = 0.005


class Envelope(NamedTuple):
    """A signal's power while active, that over the noise, and the fraction of time it is active."""

    active_power: float
    snr: float
    duty_cycle: float


def measure_envelope(baseband: Baseband, snippet_length: int) -> Envelope:
    """Return the envelope of `baseband`, in blocks long enough to show it over the noise."""
    noise_power = float(baseband.noise_spectrum.mean())
    mean_power = baseband.total_power * (1 - baseband.noise_fraction)
    min_length = max(12 * (noise_power / mean_power) ** 2 + 8, MIN_BLOCK_LENGTH)
    # A block must not span two snippets, since only one of them may be valid.
    block_length = min(1 << int(min_length - 1).bit_length(), snippet_length & -snippet_length)
    powers = split_into_blocks(baseband.sample_powers, block_length).mean(2, dtype=float)
    powers = powers[split_into_blocks(baseband.valid_mask, block_length)[..., 0]] - noise_power
    level = np.sum(powers.clip(0) ** 2) / max(powers.clip(0).sum(), 1e-30)
    active_mask = powers >= min(MIN_ACTIVE_POWER_FRACTION * level, powers.max())
    active_power = max(float(powers[active_mask].mean()), mean_power)
    # The signal may begin in the first snippet and end in the last.
    edge_count = snippet_length // block_length * (baseband.valid_count > 4 * snippet_length)
    duty_cycle = float(active_mask[edge_count : len(active_mask) - edge_count].mean())
    return Envelope(active_power, active_power / noise_power, duty_cycle)


def measure_pulse_power(pulses: Baseband) -> float:
    """Return the power of `pulses`, without their partly idle edges and stronger traffic."""
    powers = split_into_blocks(pulses.sample_powers[pulses.valid_mask], MIN_BLOCK_LENGTH).mean(1)
    return max(float(get_quantile(powers, 0.6) - pulses.noise_spectrum.mean()), MIN_FRAME_JNR)


def estimate_jnr(source: ResidualSignal, envelope: Envelope, is_weak: bool) -> float:
    """Return the linear JNR while active: from the samples if reliable, else from the frames."""
    has_traffic_leakage = (
        source.signature.shape[-1] > 1
        and envelope.active_power * envelope.duty_cycle > MAX_BEAM_POWER_RATIO * source.powers.max()
    )
    if not (is_weak or has_traffic_leakage):
        return envelope.active_power
    powers = source.powers[source.span]
    powers = powers.clip(max=2 * max(source.active_power, float(powers.mean()), 0))
    mean_power = float(powers.mean())
    if mean_power < MIN_FRAME_JNR:
        return float(np.clip(envelope.active_power, MIN_FRAME_JNR, 1))
    return float(np.mean(powers**2)) / mean_power if mean_power > 0.5 else mean_power


def find_carrier(beam: Beam) -> tuple[float, float]:
    """Return the fraction of the signal power in the strongest line, and its offset in Hz."""
    bin_count = beam.snippets.shape[1]
    window = np.hanning(bin_count).astype(np.float32)
    powers = compute_power(fft.fft(beam.snippets * window)).mean(0) / (window @ window)
    excess = fft.fftshift(powers) - resample_spectrum(beam.noise_spectrum, bin_count)
    index = int(np.argmax(excess))
    line_power = excess.take(range(index - 2, index + 3), mode="wrap").sum()
    fraction = line_power / max(excess.sum(), line_power, 1e-30)
    return float(fraction), (index / bin_count - 0.5) * beam.rate_hz


def estimate_band_edges_hz(spectrum: np.ndarray, rate_hz: float) -> tuple[float, float]:
    """Return the lowest and highest frequency from the band powers `spectrum` (bands,)."""
    bands = np.flatnonzero(spectrum >= 0.35 * spectrum.max())
    low, high = (np.array([bands[0] - 0.5, bands[-1] + 0.5]) / len(spectrum) - 0.5) * rate_hz
    nyquist_hz = rate_hz / 2
    return max(float(low), -nyquist_hz), nyquist_hz if len(bands) == len(spectrum) else float(high)
