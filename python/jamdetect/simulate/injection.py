"""Injection of jammers into a recording, at a JNR relative to its measured noise floor."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.ground_truth import make_annotation
from jamdetect.recordings import Recording
from jamdetect.recordings.sources import Source
from jamdetect.simulate.jammer_generator import JammerGenerator
from jamdetect.simulate.jammers import Jammer
from jamdetect.simulate.kernels import BLOCK_SAMPLES, derive_key
from jamdetect.simulate.noise_floor import get_sample_count, measure_noise_floor
from jamdetect.simulate.propagation import MAX_ECHO_DELAY_SAMPLES, Aperture

# A reactive jammer's sensing window, and its trigger level as a multiple of the noise floor.
SENSING_SAMPLES, TRIGGER_RATIO = 32, 4.0


def inject(
    recording: Recording,
    jammers: Sequence[Jammer],
    seed: int = 1,
    geometry: Geometry | None = None,
    floor: np.ndarray | None = None,
) -> Recording:
    """Return `recording` with `jammers` added on read, and their episodes as annotations.

    With a `geometry`, the channels are assumed calibrated and a jammer arrives from its bearing.
    Without one, it has a random phase in each channel. `floor` is the noise power of each channel,
    and is measured if None.
    """
    receiver, sample_count = recording.receiver, get_sample_count(recording)
    for jammer in jammers:
        if jammer.start_seconds * receiver.rate_hz >= sample_count:
            raise InputError(
                f"start_seconds must be within the recording, got {jammer.start_seconds:g}: "
                f"{recording.name} lasts only {sample_count / receiver.rate_hz:g} s"
            )
    floor = measure_noise_floor(recording) if floor is None else floor
    gains = np.sqrt(floor).astype(np.complex64)
    if geometry is None:
        aperture = Aperture(
            Geometry.with_half_wavelength_spacing(receiver.antennas, 1e9), 1e9, receiver.rate_hz
        )
        phase_cycles = np.random.default_rng(derive_key(seed, "channels")).random(receiver.antennas)
        gains *= np.exp(2j * np.pi * phase_cycles)
    elif not receiver.frequency_hz:
        raise InputError(f"{recording.name} has no center frequency: pass --frequency")
    elif geometry.antennas != receiver.antennas:
        raise InputError(
            f"geometry must have the recording's {receiver.antennas} antennas, got "
            f"{geometry.antennas}"
        )
    else:
        aperture = Aperture(geometry, receiver.frequency_hz, receiver.rate_hz)
    traffic = _RecordedTraffic(recording, float(floor.sum()))
    generators = [
        JammerGenerator(jammer, aperture, derive_key(seed, "jammer", index), traffic, ())
        for index, jammer in enumerate(jammers)
    ]
    annotations = [
        make_annotation(episode if geometry else replace(episode, bearing_deg=None))
        for generator in generators
        if (episode := generator.get_episode(sample_count))
    ]
    return replace(
        recording,
        source=_JammedSource(recording.source, generators, gains),
        annotations=(*recording.annotations, *annotations),
    )


class _JammedSource(Source):
    def __init__(
        self, source: Source, generators: Sequence[JammerGenerator], gains: np.ndarray
    ) -> None:
        self.channel_count, self.sample_count = source.channel_count, source.sample_count
        self._source, self._generators, self._gains = source, generators, gains[:, np.newaxis]

    def iter_chunks(self, start: int, stop: int, size: int) -> Iterator[np.ndarray]:
        for chunk in self._source.iter_chunks(start, stop, min(size, BLOCK_SAMPLES)):
            buffer_start, chunk_stop = start - MAX_ECHO_DELAY_SAMPLES, start + chunk.shape[1]
            active = [
                generator
                for generator in self._generators
                if generator.start < chunk_stop and generator.stop > buffer_start
            ]
            if active:
                buffer = np.zeros((self.channel_count, chunk_stop - buffer_start), np.complex64)
                for generator in active:
                    generator.add_signal(buffer, buffer_start)
                chunk = buffer[:, MAX_ECHO_DELAY_SAMPLES:] * self._gains + chunk
            yield chunk
            start = chunk_stop


class _RecordedTraffic:
    """The bursts in a recording, as an energy detector with a delay of one window finds them."""

    def __init__(self, recording: Recording, noise_power: float) -> None:
        self._recording, self._noise_power = recording, noise_power

    def detect_traffic(self, start: int, sample_count: int) -> np.ndarray:
        windows, sample_indices = self._read_windows(start, sample_count)
        return self._find_triggered(windows)[sample_indices // SENSING_SAMPLES]

    def read_traffic(self, start: int, sample_count: int) -> np.ndarray:
        """Return the first channel without DC, normalized in each window."""
        windows, sample_indices = self._read_windows(start, sample_count)
        bursts = np.where(self._find_triggered(windows)[:, np.newaxis], windows[0], 0)
        bursts -= bursts.mean(axis=1, keepdims=True)
        amplitudes = bursts.std(axis=1, keepdims=True)
        return (bursts / np.where(amplitudes > 0, amplitudes, 1)).ravel()[sample_indices]

    def _read_windows(self, start: int, sample_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the windows that precede those of the range, and the range's indices in them.

        The windows are shaped (antennas, windows, SENSING_SAMPLES), and are 0 before sample 0.
        """
        first_index, offset = divmod(start - SENSING_SAMPLES, SENSING_SAMPLES)
        window_count = (offset + sample_count) // SENSING_SAMPLES + 1
        antenna_count, span_start = self._recording.receiver.antennas, first_index * SENSING_SAMPLES
        span = np.zeros((antenna_count, window_count * SENSING_SAMPLES), np.complex64)
        destination = span[:, max(-span_start, 0) :]
        recorded = self._recording.read(max(span_start, 0), destination.shape[1])
        destination[:, : recorded.shape[1]] = recorded
        windows = span.reshape(antenna_count, window_count, SENSING_SAMPLES)
        return windows, offset + np.arange(sample_count)

    def _find_triggered(self, windows: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore", over="ignore"):
            return windows.var(axis=2).sum(axis=0) > TRIGGER_RATIO * self._noise_power
