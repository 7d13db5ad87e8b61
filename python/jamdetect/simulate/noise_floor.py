"""Estimation of a recording's noise power, under bursts and under continuous carriers."""

import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings import Recording

# The noise floor is measured in windows, within spans evenly spaced over the recording.
WINDOW_SAMPLES, SPAN_SAMPLES, SPAN_COUNT = 256, 1 << 14, 128
# Maximum power of an idle window, relative to the 10th percentile of all windows.
MAX_IDLE_RATIO = 1.35
# Continuous carriers are found in a spectrum of BAND_COUNT bands, if there are enough windows.
BAND_COUNT, MIN_IDLE_WINDOW_COUNT = 64, 16
# Bands at each edge that the receiver's filter may attenuate by any amount.
EDGE_BAND_COUNT = 5
# Maximum density of a noise-only band: relative to the 10th percentile of the inner bands, which
# allows for roll-off, and then relative to the median of the bands that pass that test.
MAX_ROLL_OFF_RATIO, MAX_NOISE_RATIO = 4.0, 2.0
# A spectrum whose density changes by less than MAX_SLOPE_RATIO per band is the receiver's response.
MAX_SLOPE_RATIO = 1.26
# Bands that are MIN_STOPBAND_RATIO below the median are the stopband of a channel filter.
MIN_STOPBAND_RATIO = 1e4


def measure_noise_floor(recording: Recording) -> np.ndarray:
    """Return the noise power without DC, shaped (antennas,). A dead channel's is 0.

    Bursts do not bias it if at least 10% of the windows are idle. Continuous carriers do not if at
    least 10% of the band, apart from its edges, is free.
    """
    sample_count, channel_count = get_sample_count(recording), recording.receiver.antennas
    window_length = min(WINDOW_SAMPLES, sample_count)
    powers, spectra = [], []
    for start in range(0, sample_count, max(SPAN_SAMPLES, sample_count // SPAN_COUNT)):
        span = recording.read(start, SPAN_SAMPLES)
        window_count = span.shape[1] // window_length
        windows = span[:, : window_count * window_length].reshape(
            channel_count, window_count, window_length
        )
        with np.errstate(invalid="ignore", over="ignore"):
            powers.append(windows.var(axis=2))
            spectra.append(_compute_band_powers(windows))
    floor = np.array(
        list(map(_estimate_noise_power, np.concatenate(powers, 1), np.concatenate(spectra, 1)))
    )
    if not floor.any():
        raise InputError(
            f"{recording.name} has no noise to set the JNR against: every window is "
            "constant or non-finite"
        )
    return floor


def get_sample_count(recording: Recording) -> int:
    """Return the length of `recording`. Raise `InputError` for a pipe."""
    if recording.samples is None:
        raise InputError(
            "injection reads the recording twice, first for its noise floor, and a pipe is "
            "not seekable: save it to a file"
        )
    return recording.samples


def _compute_band_powers(windows: np.ndarray) -> np.ndarray:
    """Return the spectra (antennas, windows, BAND_COUNT) without DC, from −rate/2, in any unit."""
    tapered = (windows - windows.mean(axis=2, keepdims=True)) * np.hanning(windows.shape[2])
    powers = np.abs(np.fft.fftshift(np.fft.fft(tapered, WINDOW_SAMPLES), axes=2)) ** 2
    return powers.reshape(*windows.shape[:2], BAND_COUNT, WINDOW_SAMPLES // BAND_COUNT).sum(axis=3)


def _estimate_noise_power(powers: np.ndarray, spectra: np.ndarray) -> float:
    """Return one channel's noise power, from `powers` (windows,) and `spectra` (windows, bands)."""
    # Runs of zeros are missing samples, so they are excluded.
    valid_mask = np.isfinite(powers) & (powers > 0)
    if not valid_mask.any():
        return 0.0
    idle_mask = valid_mask & (powers <= MAX_IDLE_RATIO * np.quantile(powers[valid_mask], 0.1))
    idle_power = float(np.median(powers[idle_mask]))
    if np.count_nonzero(idle_mask) < MIN_IDLE_WINDOW_COUNT:
        return idle_power
    spectrum = spectra[idle_mask].mean(axis=0)
    inner = spectrum[EDGE_BAND_COUNT:-EDGE_BAND_COUNT]
    if not _has_steep_edge(inner):
        return idle_power
    if (median := np.median(spectrum)) > MIN_STOPBAND_RATIO * np.quantile(inner, 0.1):
        inner = inner[inner >= median]
    noise_density = np.median(inner[inner <= MAX_ROLL_OFF_RATIO * np.quantile(inner, 0.1)])
    noise_spectrum = np.where(spectrum > MAX_NOISE_RATIO * noise_density, noise_density, spectrum)
    return idle_power * float(noise_spectrum.sum() / spectrum.sum())


def _has_steep_edge(spectrum: np.ndarray) -> bool:
    """Return whether a band exceeds what MAX_SLOPE_RATIO allows from another, beyond the noise."""
    indices = np.arange(spectrum.size)
    limits = spectrum * MAX_SLOPE_RATIO ** np.abs(indices[:, np.newaxis] - indices)
    return bool(np.any(spectrum > MAX_NOISE_RATIO * limits.min(axis=1)))
