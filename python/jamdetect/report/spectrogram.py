"""Spectrograms of the first antenna, at a cost independent of the input length."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from jamdetect.events import Description, End
from jamdetect.recordings import Recording

OVERVIEW_COLUMN_COUNT, OVERVIEW_BIN_COUNT = 1024, 256
# Maximum spectra averaged per column. More reduce the variance and cost more CPU time.
MAX_SPECTRA_PER_COLUMN = 32
CLOSE_UP_COLUMN_COUNT, CLOSE_UP_BIN_COUNT = 192, 96
MIN_CLOSE_UP_SAMPLES, MAX_CLOSE_UP_SAMPLES = 2048, 1 << 17
# The close-up of a periodic source covers this many periods.
CLOSE_UP_PERIOD_COUNT = 6
MIN_PERIODIC_SAMPLES, MIN_SWEEP_BIN_COUNT = 128, 8
# Fraction of a close-up that precedes the event.
PRE_EVENT_FRACTION = 0.2
# Bounds on the color scale's range, which keep noise uniform and a jammer visible.
MIN_COLOR_RANGE_DB, MAX_COLOR_RANGE_DB = 20.0, 70.0


@dataclass(frozen=True)
class Spectrogram:
    """Linear power of samples [start, stop), shaped (columns, bins), lowest frequency first.

    The expected value of each bin is the power of a white-noise input.
    """

    start: int
    stop: int
    power: np.ndarray


class CloseUpSpan(NamedTuple):
    """The samples [start, stop) of a close-up, and the length of its FFT."""

    start: int
    stop: int
    bin_count: int = CLOSE_UP_BIN_COUNT


def compute_periodograms(segments: np.ndarray) -> np.ndarray:
    """Return the Hann-windowed periodogram of each row of `segments` (segments, bins).

    The lowest frequency is first, and non-finite samples count as zeros.
    """
    # scipy.signal.periodogram is equivalent, but importing scipy.signal takes 0.4 s of CPU time.
    window = np.hanning(segments.shape[-1] + 2)[1:-1]
    finite = np.where(np.isfinite(segments), segments, 0)
    transformed = fft.fft(finite * (window / np.linalg.norm(window)), overwrite_x=True)
    return fft.fftshift(transformed.real**2 + transformed.imag**2, axes=-1)


def compute_spectrogram(
    samples: np.ndarray, start: int, column_count: int, bin_count: int
) -> Spectrogram:
    """Return the spectrogram of `samples`, whose first index is `start`.

    Segments overlap if there are fewer than `column_count` · `bin_count` samples.
    """
    padded = np.pad(samples, (0, max(bin_count - len(samples), 0)))
    spectra_per_column = -(-len(padded) // (column_count * bin_count))
    starts = np.linspace(0, len(padded) - bin_count, column_count * spectra_per_column).astype(int)
    segments = np.lib.stride_tricks.sliding_window_view(padded, bin_count)[starts]
    power = compute_periodograms(segments).reshape(column_count, -1, bin_count).mean(axis=1)
    return Spectrogram(start, start + len(samples), power)


def select_close_up_span(start: int, stop: int, peak: int | None = None) -> CloseUpSpan:
    """Return the sample range of a close-up: a whole short event, or else its peak or onset."""
    padded_length = round((stop - start) / (1 - 2 * PRE_EVENT_FRACTION))
    length = min(max(padded_length, MIN_CLOSE_UP_SAMPLES), MAX_CLOSE_UP_SAMPLES)
    if padded_length > length and peak is not None and start + length // 2 < peak:
        span_start = peak - length // 2
    else:
        span_start = max(start - round(PRE_EVENT_FRACTION * length), 0)
    return CloseUpSpan(span_start, span_start + length)


def select_periodic_span(event: Description, rate_hz: float) -> CloseUpSpan | None:
    """Return a span of a few periods inside `event`, or None if it has too few of them."""
    period_samples = (event.period_seconds or 0) * rate_hz
    length = max(round(CLOSE_UP_PERIOD_COUNT * period_samples), MIN_PERIODIC_SAMPLES)
    available_count = min(event.sample - event.start_sample, MAX_CLOSE_UP_SAMPLES)
    if not period_samples or length > available_count:
        return None
    # The onset is known only to a frame, which can be longer than the span.
    start = event.start_sample + (available_count - length) // 2
    # This window length makes the sweep cross about two bins, the width of the window's main lobe.
    sweep_rate = event.sweep_rate_hz_per_second
    window_length = rate_hz * (2 / sweep_rate) ** 0.5 if sweep_rate else period_samples / 4
    bin_count = min(max(2 * round(window_length / 2), MIN_SWEEP_BIN_COUNT), CLOSE_UP_BIN_COUNT)
    return CloseUpSpan(start, start + length, bin_count)


def merge_column_pairs(columns: np.ndarray) -> np.ndarray:
    """Return the sums of adjacent pairs along the first axis, padded with zeros to its length."""
    pairs = columns[::2] + columns[1::2]
    return np.concatenate([pairs, np.zeros_like(pairs)])


def to_decibels(power: np.ndarray) -> np.ndarray:
    """Return `power` in dB, with zeros mapped to −300 dB."""
    return 10 * np.log10(np.maximum(power, 1e-30))


def compute_color_range_db(power: np.ndarray) -> tuple[float, float]:
    """Return the limits in dB of a color scale for linear `power`. Zeros are ignored."""
    nonzero = power[power > 0]
    quantiles = np.quantile(nonzero, [0.05, 0.999]) if nonzero.size else np.full(2, 1e-10)
    low_db, high_db = to_decibels(quantiles)
    range_db = np.clip(high_db - low_db, MIN_COLOR_RANGE_DB, MAX_COLOR_RANGE_DB)
    return float(low_db), float(low_db + range_db)


class RecordingSpectrograms:
    """Computes the spectrograms of a seekable recording."""

    def __init__(self, recording: Recording, sample_count: int) -> None:
        self._recording, self._sample_count = recording, sample_count

    def compute_overview(self) -> Spectrogram:
        """Return the whole recording's spectrogram. A long column is sampled at its start."""
        max_column_samples = MAX_SPECTRA_PER_COLUMN * OVERVIEW_BIN_COUNT
        if self._sample_count <= OVERVIEW_COLUMN_COUNT * OVERVIEW_BIN_COUNT:
            samples = self._read_first_channel(0, self._sample_count)
            return compute_spectrogram(samples, 0, OVERVIEW_COLUMN_COUNT, OVERVIEW_BIN_COUNT)
        read_count = min(self._sample_count // OVERVIEW_COLUMN_COUNT, max_column_samples)
        column_powers = []
        for column_index in range(OVERVIEW_COLUMN_COUNT):
            start = column_index * self._sample_count // OVERVIEW_COLUMN_COUNT
            samples = self._read_first_channel(start, read_count)
            column_powers.append(compute_spectrogram(samples, start, 1, OVERVIEW_BIN_COUNT).power)
        return Spectrogram(0, self._sample_count, np.concatenate(column_powers))

    def compute_close_up(self, event: End) -> Spectrogram | None:
        # The peak is more informative than the onset only if the level varies.
        is_level_varying = (event.peak_jnr_db or 0) > (event.jnr_db or 0) + 3
        peak = event.peak_sample if is_level_varying else None
        periodic_span = select_periodic_span(event, self._recording.receiver.rate_hz)
        start, stop, bin_count = periodic_span or select_close_up_span(
            event.start_sample, event.sample, peak
        )
        samples = self._read_first_channel(start, stop - start)
        if not samples.size:
            return None
        return compute_spectrogram(samples, start, CLOSE_UP_COLUMN_COUNT, bin_count)

    def _read_first_channel(self, start: int, read_count: int) -> np.ndarray:
        chunks = self._recording.chunks(start, start + read_count)
        return np.concatenate([np.empty(0, np.complex64), *(chunk[0].copy() for chunk in chunks)])
