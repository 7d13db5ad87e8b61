"""A user's own jammer waveform, which is repeated for as long as the jammer transmits."""

import os
from dataclasses import dataclass

import numpy as np

from jamdetect.errors import InputError, prefix_errors
from jamdetect.recordings import open_recording

MAX_WAVEFORM_SAMPLES = 1 << 24
# Fraction of the energy that lies outside the occupied band, on each side.
OUT_OF_BAND_FRACTION = 0.005


@dataclass(frozen=True, eq=False)
class CustomWaveform:
    """One period of a waveform, shaped (samples,), at any level. Samples of 0 are pauses.

    It is resampled from `rate_hz` to the receiver's rate, unless `rate_hz` is None.
    """

    samples: np.ndarray
    rate_hz: float | None = None

    def __post_init__(self) -> None:
        if self.samples.ndim != 1:
            raise InputError(f"a waveform must be shaped (samples,), got {self.samples.shape}")
        _check_length(self.samples.size)
        if not (np.isfinite(self.samples).all() and self.samples.any()):
            raise InputError("a waveform's samples must be finite and not all 0")

    @property
    def duty_cycle(self) -> float:
        return np.count_nonzero(self.samples) / self.samples.size

    def resample(self, rate_hz: float) -> np.ndarray:
        """Return one period at `rate_hz`, as complex64 with unit power outside the pauses."""
        samples = self.samples.astype(complex)
        length = round(samples.size * rate_hz / (self.rate_hz or rate_hz))
        _check_length(length)
        if length != samples.size:
            # Imported here because scipy.signal takes longer to load than the whole simulator.
            from scipy import signal

            samples = signal.resample(samples, length)
        if not (power := np.mean(np.abs(samples) ** 2) / self.duty_cycle):
            raise InputError(f"the waveform has no power within ±{rate_hz / 2:g} Hz")
        return (samples / np.sqrt(power)).astype(np.complex64)


def load_waveform(path: str | os.PathLike[str]) -> CustomWaveform:
    """Return the first channel of a recording. One without a sample rate is not resampled."""
    try:
        recording = open_recording(path)
        rate_hz: float | None = recording.receiver.rate_hz
    except InputError:
        # With any rate given, only the errors that have another cause remain.
        recording, rate_hz = open_recording(path, rate_hz=1e6), None
    with prefix_errors(recording.name):
        return CustomWaveform(recording.read(0, MAX_WAVEFORM_SAMPLES + 1)[0], rate_hz)


def measure_occupied_band(samples: np.ndarray) -> tuple[float, float]:
    """Return the edges, in cycles per sample, of the band that holds 99% of the energy."""
    energies = np.cumsum(np.abs(np.fft.fftshift(np.fft.fft(samples))) ** 2, dtype=float)
    quantiles = np.array([OUT_OF_BAND_FRACTION, 1 - OUT_OF_BAND_FRACTION])
    low, high = energies.searchsorted(quantiles * energies[-1]) - samples.size // 2
    return float(low / samples.size), float(high / samples.size)


def _check_length(sample_count: int) -> None:
    if not 1 <= sample_count <= MAX_WAVEFORM_SAMPLES:
        raise InputError(
            f"a waveform must have 1 to {MAX_WAVEFORM_SAMPLES:,} samples, before and after "
            f"resampling, got {sample_count:,}"
        )
