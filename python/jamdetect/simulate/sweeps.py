"""Sweeps after the anti-alias filter, which turns a wideband sweep into pulses."""

import math
from functools import lru_cache

import numpy as np

from jamdetect.errors import InputError
from jamdetect.simulate.kernels import compute_phasors, draw_uniform
from jamdetect.simulate.waveforms import Waveform, compute_sweep_phase, generate_real_noise

# Passband edge of the anti-alias filter, in cycles per sample. The stopband starts at 0.5.
PASSBAND_EDGE = 0.42
# Time-bandwidth product above which a sweep is filtered quasi-statically, as a moving tone.
MAX_FAST_SWEEP_CYCLES = 1 << 14
OVERSAMPLING = 16
# Points of the table that holds one period of a triangle sweep's frequency.
TRIANGLE_TABLE_SIZE = 4096
# A free-running oscillator's turns are rounded over TURN_FRACTION of its sweep's shorter slope.
TURN_FRACTION = 0.3
# Its phase noise has a correlation time of 4 periods. With an RMS of PHASE_NOISE_CYCLES, the
# waveform's autocorrelation at one period is about 0.2, as in recordings of GNSS jammers.
PHASE_NOISE_PERIODS, PHASE_NOISE_CYCLES = 4, 0.62
# Its period varies by ±PERIOD_JITTER, in a cycle of JITTER_PERIODS.
PERIOD_JITTER, JITTER_PERIODS = 0.002, 271.8


@lru_cache(maxsize=8)
def make_sawtooth_sweep(bandwidth: float, period_samples: float, center: float) -> Waveform:
    """Return a sweep around 0 Hz, filtered as if around `center`, with unit output power.

    `bandwidth` and `center` are fractions of the sample rate.
    """
    exceeds_passband = abs(center) + bandwidth / 2 > PASSBAND_EDGE
    is_fast = max(bandwidth, 1) * period_samples <= MAX_FAST_SWEEP_CYCLES
    return (_make_fast_sweep if exceeds_passband and is_fast else _make_slow_sweep)(
        bandwidth, period_samples, center
    )


def make_triangle_sweep(
    bandwidth: float,
    period_samples: float,
    center: float,
    rise_fraction: float,
    is_free_running: bool,
) -> Waveform:
    """As `make_sawtooth_sweep`, for a sweep that rises during `rise_fraction` of its period.

    A free-running sweep has rounded turns, and repeats in frequency and envelope but not in phase.
    The filter is applied quasi-statically.
    """
    table_size = TRIANGLE_TABLE_SIZE
    ramp = np.interp((np.arange(table_size) + 0.5) / table_size, [0, rise_fraction, 1], [0, 1, 0])
    if is_free_running:
        turn_periods = TURN_FRACTION * min(rise_fraction, 1 - rise_fraction)
        ramp = np.fft.irfft(
            np.fft.rfft(ramp) * np.sinc(turn_periods * np.arange(table_size // 2 + 1))
        )
    frequencies = bandwidth * ((ramp - ramp.min()) / np.ptp(ramp) - 0.5)
    gains = _compute_filter_gain(center + frequencies)
    if not gains.any():
        raise InputError("the sweep never enters the sampled band: reduce its offset_hz")
    gains = (gains / np.sqrt(np.mean(gains**2))).astype(np.float32)
    phase_steps = frequencies * period_samples / table_size
    phases = np.cumsum(phase_steps) - phase_steps
    phase_per_period = phase_steps.sum()

    def generate_sweep(key: int, start: int, count: int) -> np.ndarray:
        periods = np.arange(start, start + count) / period_samples
        phase_cycles = np.zeros(count)
        if is_free_running:
            jitter_radians = math.tau * (periods / JITTER_PERIODS + draw_uniform(key, -1, 1))
            periods += PERIOD_JITTER * JITTER_PERIODS / math.tau * np.sin(jitter_radians)
            noise_bandwidth = 1 / (PHASE_NOISE_PERIODS * period_samples)
            phase_cycles += PHASE_NOISE_CYCLES * generate_real_noise(
                noise_bandwidth, key, start, count
            )
        whole_periods = np.floor(periods)
        position = (periods - whole_periods) * table_size
        index = np.minimum(position.astype(np.intp), table_size - 1)
        phase_cycles += whole_periods * phase_per_period + phases[index]
        phase_cycles += (position - index) * phase_steps[index]
        return compute_phasors(phase_cycles) * gains[index]

    return generate_sweep


def _make_slow_sweep(bandwidth: float, period_samples: float, center: float) -> Waveform:
    frequencies = np.linspace(
        max(center - bandwidth / 2, -0.5), min(center + bandwidth / 2, 0.5), 1001
    )
    power = np.mean(_compute_filter_gain(frequencies) ** 2) * np.ptp(frequencies) / bandwidth
    gains = _compute_filter_gain(frequencies) / math.sqrt(power)

    def generate_sweep(key: int, start: int, count: int) -> np.ndarray:
        periods = np.arange(start, start + count) / period_samples
        samples = compute_phasors(bandwidth * period_samples * compute_sweep_phase(periods))
        if gains.min() < gains.max():
            samples *= np.interp(center + bandwidth * (periods % 1 - 0.5), frequencies, gains)
        return samples

    return generate_sweep


def _make_fast_sweep(bandwidth: float, period_samples: float, center: float) -> Waveform:
    """Filter the sweep's harmonics, so that the pulses have the filter's ringing."""
    table_size = OVERSAMPLING * math.ceil(max(bandwidth, 1) * period_samples)
    harmonics = np.fft.fft(
        compute_phasors(
            bandwidth * period_samples * compute_sweep_phase(np.arange(table_size) / table_size)
        )
    )
    harmonics *= _compute_filter_gain(
        center + np.fft.fftfreq(table_size, period_samples / table_size)
    )
    if not harmonics.any():
        raise InputError(
            f"no harmonic of a sweep with a period of {period_samples:g} samples lies in the band: "
            "increase period_seconds"
        )
    cycle = np.fft.ifft(harmonics * table_size / np.linalg.norm(harmonics)).astype(np.complex64)
    slopes = np.roll(cycle, -1) - cycle

    def generate_sweep(key: int, start: int, count: int) -> np.ndarray:
        periods = np.arange(start, start + count) / period_samples
        position = (periods - np.floor(periods)) * table_size
        index = position.astype(np.intp)
        return cycle[index] + slopes[index] * (position - index).astype(np.float32)

    return generate_sweep


def _compute_filter_gain(frequencies: np.ndarray) -> np.ndarray:
    transition_fraction = np.clip((0.5 - np.abs(frequencies)) / (0.5 - PASSBAND_EDGE), 0, 1)
    return np.sin(np.pi / 2 * transition_fraction) ** 2
