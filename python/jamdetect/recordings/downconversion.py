"""Conversion of real-valued samples at an intermediate frequency (IF) to IQ."""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import signal

from jamdetect.errors import InputError
from jamdetect.recordings.recording import Break, Gap, Recording
from jamdetect.recordings.sources import Source
from jamdetect.units import format_hz

MAX_DECIMATION = 64
# The filter's length in output samples. Its transition takes a tenth of the output's band.
FILTER_SPAN = 40
# A Kaiser window with 65 dB of stopband attenuation.
FILTER_WINDOW = ("kaiser", 6.2)


class _DownconvertedSource(Source):
    """Output n is the filtered input from n · `decimation` on, with the IF shifted to 0 Hz.

    `frequency` is the IF and `cutoff` the half-width of the passband, in cycles per input sample.
    """

    def __init__(self, source: Source, frequency: float, cutoff: float, decimation: int) -> None:
        self._source, self._frequency, self._decimation = source, frequency, decimation
        self._overlap = FILTER_SPAN * decimation
        low_pass = signal.firwin(self._overlap + 1, cutoff, window=FILTER_WINDOW, fs=1)
        band_pass = low_pass * np.exp(2j * np.pi * frequency * np.arange(len(low_pass)))
        self._taps = np.array([band_pass.real, band_pass.imag], np.float32)
        self.files, self.channel_count = source.files, source.channel_count
        self.sample_count = (
            None if source.sample_count is None else self._count_outputs(source.sample_count)
        )

    def _count_outputs(self, input_count: int) -> int:
        return max(-(-(input_count - self._overlap) // self._decimation), 0)

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        decimation = self._decimation
        input_stop = min((stop - 1) * decimation + self._overlap + 1, sys.maxsize)
        pending = np.empty((self.channel_count, 0), np.float32)
        for chunk in self._source.iter_chunks(start * decimation, input_stop, size * decimation):
            pending = np.concatenate([pending, chunk.real], axis=1)
            if count := self._count_outputs(pending.shape[1]):
                # Two real filters take half the time of a complex one.
                real, imaginary = (
                    signal.upfirdn(taps, pending, down=decimation)[:, FILTER_SPAN:][:, :count]
                    for taps in self._taps
                )
                cycles = np.arange(start, start + count) * (self._frequency * decimation) % 1
                phases = (-2 * np.pi * cycles).astype(np.float32)
                yield (real + 1j * imaginary) * (np.cos(phases) + 1j * np.sin(phases))
                pending, start = pending[:, count * decimation :], start + count


def downconvert_recording(recording: Recording, intermediate_frequency_hz: float) -> Recording:
    """Return as IQ the widest band around the IF that is free of its own mirror image.

    The IF may lie in any Nyquist zone. A negative one reverses the spectrum.
    """
    rate_hz = recording.receiver.rate_hz
    frequency = intermediate_frequency_hz / rate_hz
    half_width = min(frequency % 0.5, -frequency % 0.5)
    if not half_width >= 0.5 / MAX_DECIMATION:
        raise InputError(
            "intermediate_frequency_hz (--intermediate-frequency) must be at least "
            f"{format_hz(rate_hz / 2 / MAX_DECIMATION)} from every multiple of half the sample "
            f"rate, got {format_hz(intermediate_frequency_hz)}"
        )
    decimation = round(0.5 / half_width)
    cutoff = min(half_width, 0.5 / decimation)
    source = _DownconvertedSource(recording.source, frequency, cutoff, decimation)

    def convert_gap(gap: Gap) -> Gap:
        lost_count = gap.lost_samples and -(-gap.lost_samples // decimation)
        return Gap(gap.sample // decimation, lost_count)

    def convert_break(item: Break) -> Break:
        if isinstance(item, Gap):
            return convert_gap(item)
        return replace(item, sample=item.sample // decimation)

    # The metadata and the annotations describe the real-valued samples, so they are dropped.
    return Recording(
        recording.name,
        replace(recording.receiver, rate_hz=rate_hz / decimation),
        source,
        tuple(map(convert_break, recording.breaks)),
        notes=recording.notes,
        truncation=recording.truncation and convert_gap(recording.truncation),
    )
