"""Receiver impairments: roll-off, mismatch, drift, DC, spurs, transients and quantization."""

import math
from dataclasses import dataclass

import numpy as np

from jamdetect.errors import InputError
from jamdetect.simulate.gain_control import STEP_SAMPLES
from jamdetect.simulate.kernels import (
    add_to_channels,
    apply_frequency_drift,
    compute_phasors,
    derive_key,
    digitize_channel,
    filter_and_scale,
    scale_channel,
    shift_frequency,
)
from jamdetect.simulate.level_changes import LevelChange
from jamdetect.simulate.propagation import check_level

# Input samples that the roll-off filter needs on each side of an output sample.
FILTER_HALF_LENGTH = 3
# Periods of the two sinusoids of the gain drift. Their ratio is irrational, so it never repeats.
DRIFT_PERIODS_SECONDS = (2.3 * math.pi, 41.0)
CRYSTAL_DRIFT_PERIOD_SECONDS = 900.0
# Initial values of the start-up transient: its gain, and its DC offset relative to the noise.
STARTUP_GAIN_DB, STARTUP_DC_DB = 15.0, 25.0
# Time constants after which the start-up transient is negligible.
STARTUP_TIME_CONSTANT_COUNT = 12
MAX_REPEATED_SAMPLES = 1 << 22


@dataclass(frozen=True)
class RepeatedBuffer:
    """A source fault: the `sample_count` samples from `start_seconds` on repeat for `seconds`."""

    start_seconds: float
    sample_count: int
    seconds: float = math.inf

    def __post_init__(self) -> None:
        if not 1 <= self.sample_count <= MAX_REPEATED_SAMPLES:
            raise InputError(
                f"sample_count must be in [1, {MAX_REPEATED_SAMPLES:,}], got {self.sample_count}"
            )
        if not (0 <= self.start_seconds < math.inf and self.seconds > 0):
            raise InputError(
                "start_seconds must be in [0, inf) and seconds positive, got "
                f"{self.start_seconds:g} and {self.seconds:g}"
            )


@dataclass(frozen=True)
class FrontEnd:
    """A receiver's impairments. Samples always clip at full scale.

    Attributes:
        noise_dbfs: The noise power in each channel.
        roll_off_db: Attenuation at the band edges.
        calibrated: Whether all channels have the same gain and phase.
        mismatch_db: Maximum gain error of an uncalibrated channel, whose phase is random.
        drift_db: Peak deviation of the gain drift, which is common to all channels.
        dc_db: DC offset power relative to the noise, or None for no offset.
        spurs: Constant tones, as (offset in Hz, power in dB relative to the noise).
        bits: ADC resolution, or None for floating point.
        mid_rise: Whether the ADC's levels are odd multiples of half a step, such as ±1 and ±3 at
            2 bits.
        agc_seconds: If given, automatic gain holds each channel's power at `noise_dbfs`, averaged
            over that time.
        crystal_offset_hz: Frequency shift of all received signals. The ground truth excludes it.
        crystal_drift_hz: Peak deviation of that shift, which drifts with a period of 15 minutes.
        startup_seconds: Time constant of an initial excess gain and DC offset, or 0 for none.
        level_changes: Slow drift, rain and faults that change the gain, the noise or the signals.
        repeated_buffer: A source fault, or None.
    """

    noise_dbfs: float = -60.0
    roll_off_db: float = 6.0
    calibrated: bool = False
    mismatch_db: float = 1.5
    drift_db: float = 0.2
    dc_db: float | None = 0.0
    spurs: tuple[tuple[float, float], ...] = ()
    bits: int | None = None
    mid_rise: bool = False
    agc_seconds: float | None = None
    crystal_offset_hz: float = 0.0
    crystal_drift_hz: float = 0.0
    startup_seconds: float = 0.0
    level_changes: tuple[LevelChange, ...] = ()
    repeated_buffer: RepeatedBuffer | None = None

    def __post_init__(self) -> None:
        check_level("noise_dbfs", self.noise_dbfs)
        if self.bits is not None and not 2 <= self.bits <= 24:
            raise InputError(f"bits must be in [2, 24] or None, got {self.bits}")
        if self.agc_seconds is not None and not self.agc_seconds > 0:
            raise InputError(f"agc_seconds must be positive or None, got {self.agc_seconds:g}")
        if not 0 <= self.startup_seconds < math.inf:
            raise InputError(f"startup_seconds must be in [0, inf), got {self.startup_seconds:g}")
        for name in ("crystal_offset_hz", "crystal_drift_hz"):
            if not math.isfinite(getattr(self, name)):
                raise InputError(f"{name} must be finite, got {getattr(self, name):g}")


class FrontEndModel:
    """Applies a `FrontEnd` in one scene. `gains` is the complex mismatch, shaped (antennas,)."""

    def __init__(self, front_end: FrontEnd, antenna_count: int, rate_hz: float, key: int) -> None:
        self._front_end, self._rate_hz = front_end, rate_hz
        rng = np.random.default_rng(derive_key(key, "front end"))
        self._drift_phases = rng.uniform(0, math.tau, 2).tolist()
        self._noise_amplitude = 10 ** (front_end.noise_dbfs / 20)

        def apply_random_phases(amplitude: float | np.ndarray) -> np.ndarray:
            return amplitude * np.exp(2j * np.pi * rng.random(antenna_count))

        gain_errors_db = front_end.mismatch_db * rng.uniform(-1, 1, antenna_count)
        mismatch = apply_random_phases(10 ** (gain_errors_db / 20))
        self.gains = np.ones(antenna_count, complex) if front_end.calibrated else mismatch
        dc = 0.0 if front_end.dc_db is None else 10 ** (front_end.dc_db / 20)
        self._dc = apply_random_phases(dc * self._noise_amplitude)
        self._spurs = [
            (offset_hz / rate_hz, apply_random_phases(10 ** (level_db / 20)))
            for offset_hz, level_db in front_end.spurs
        ]
        self._taps = _design_roll_off_filter(front_end.roll_off_db)

    def process_block(
        self,
        buffer: np.ndarray,
        buffer_start: int,
        start: int,
        sample_count: int,
        agc_gains: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the output samples [start, start + sample_count), shaped (antennas, sample_count).

        `buffer` (antennas, samples) is the input at a noise power of 1, from sample `buffer_start`.
        It must extend FILTER_HALF_LENGTH samples beyond the range on each side, and is modified.
        `agc_gains` is the automatic gain, shaped (antennas, knots), at knots STEP_SAMPLES apart.
        """
        self._apply_crystal_offset(buffer, buffer_start)
        for normalized_frequency, gains in self._spurs:
            sample_indices = np.arange(buffer_start, buffer_start + buffer.shape[1])
            phase_cycles = normalized_frequency * sample_indices
            add_to_channels(buffer, 0, compute_phasors(phase_cycles), gains)
        gain = self._compute_gain(start)
        slope = (self._compute_gain(start + sample_count) - gain) / sample_count
        output = np.empty((len(buffer), sample_count), np.complex64)
        for input_row, output_row in zip(buffer, output, strict=True):
            filter_input = input_row[start - buffer_start - FILTER_HALF_LENGTH :]
            filter_and_scale(
                filter_input.view(np.float32), self._taps, gain, slope, output_row.view(np.float32)
            )
        if agc_gains is not None:
            for output_row, gains in zip(output, agc_gains, strict=True):
                scale_channel(output_row, gains, STEP_SAMPLES)
        self._add_startup_transient(output, start)
        self._digitize_block(output)
        return output

    def _apply_crystal_offset(self, buffer: np.ndarray, buffer_start: int) -> None:
        front_end, rate_hz = self._front_end, self._rate_hz
        if not (front_end.crystal_offset_hz or front_end.crystal_drift_hz):
            return
        oscillator = np.ones(buffer.shape[1], np.complex64)
        frequency = front_end.crystal_offset_hz / rate_hz
        shift_frequency(oscillator, frequency * buffer_start, frequency)
        drift_samples = CRYSTAL_DRIFT_PERIOD_SECONDS * rate_hz
        peak_frequency = front_end.crystal_drift_hz / rate_hz
        apply_frequency_drift(oscillator, buffer_start, peak_frequency, drift_samples)
        buffer *= oscillator

    def _add_startup_transient(self, output: np.ndarray, start: int) -> None:
        time_constant_samples = self._front_end.startup_seconds * self._rate_hz
        if start < STARTUP_TIME_CONSTANT_COUNT * time_constant_samples:
            decay = np.exp(-np.arange(start, start + output.shape[1]) / time_constant_samples)
            output *= 10 ** (STARTUP_GAIN_DB / 20 * decay)
            output += self._noise_amplitude * 10 ** (STARTUP_DC_DB / 20) * decay

    def _digitize_block(self, output: np.ndarray) -> None:
        bits = self._front_end.bits
        step_count = 2.0 ** (bits - 1) if bits else 0.0
        half_step = (0.5 + 0.5j) / step_count if bits and self._front_end.mid_rise else 0
        for row, mismatch, dc in zip(output, self.gains, self._dc, strict=True):
            digitize_channel(row, mismatch, dc - half_step, step_count)
        if half_step:
            output += np.complex64(half_step)

    def _compute_gain(self, sample_index: int) -> float:
        normalized_drift = sum(
            math.sin(math.tau * sample_index / self._rate_hz / period + phase) / 2
            for period, phase in zip(DRIFT_PERIODS_SECONDS, self._drift_phases, strict=True)
        )
        return self._noise_amplitude * 10 ** (self._front_end.drift_db * normalized_drift / 20)


def _design_roll_off_filter(roll_off_db: float) -> np.ndarray:
    """Return the taps of 1 − d · sin⁶(πf), center tap first, with unit gain for white noise."""
    droop = 1 - 10 ** (-roll_off_db / 20)
    taps = np.array([1, 0, 0, 0]) - droop * np.array([20, -15, 6, -1]) / 64
    return (taps / math.sqrt(taps[0] ** 2 + 2 * np.sum(taps[1:] ** 2))).astype(np.float32)
