"""Legitimate emitters: their waveforms and burst schedules."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, NamedTuple, get_args

import numpy as np

from jamdetect.errors import InputError
from jamdetect.ground_truth import Episode
from jamdetect.simulate import waveforms
from jamdetect.simulate.kernels import apply_frequency_drift, derive_key, shift_frequency
from jamdetect.simulate.propagation import Aperture, Place, PropagationChannel, check_level

Modulation = Literal[
    "qpsk", "ofdm", "fsk", "ook", "lora", "voice", "broadcast", "downlink", "impulse", "carrier"
]
MODULATIONS: tuple[Modulation, ...] = get_args(Modulation)

# Mean burst count of an epoch. Epochs are seeded independently, so a seek needs no earlier epoch.
BURSTS_PER_EPOCH = 256


@dataclass(frozen=True)
class Emitter:
    """A legitimate transmitter. The default duty cycle is 25%.

    Attributes:
        modulation: One of `MODULATIONS`. `voice` and `broadcast` are narrowband and wideband FM,
            `downlink` is OFDM with pilots and a varying load, and `impulse` is decaying noise.
        snr_db: Power relative to the noise, per antenna and over the whole band, during a burst.
        bandwidth_hz: Occupied bandwidth; a quarter of the sample rate if None.
        offset_hz: Carrier offset from the center frequency.
        burst_seconds: (minimum, maximum) burst duration, or None for a continuous carrier.
        pause_seconds: Mean of the exponentially distributed interval between bursts.
        spread_db: Maximum deviation of a burst's SNR from `snr_db`.
        start_seconds: Activation time. If above 0, the bursts are part of the ground truth.
        spreading_factor: LoRa spreading factor.
        stop_seconds: Deactivation time.
        hop_offsets_hz: Each burst adds one of these to `offset_hz`, at random.
        preamble_seconds: Duration of the unmodulated carrier that starts each burst.
        period_seconds: If given, each period has one burst, which is delayed by up to
            `pause_seconds`.
        drift_hz: Peak deviation of a sinusoidal drift of the carrier.
        drift_seconds: Period of that drift.
    """

    modulation: Modulation = "qpsk"
    snr_db: float = 15.0
    bandwidth_hz: float | None = None
    offset_hz: float = 0.0
    place: Place = Place()  # noqa: RUF009 (frozen)
    burst_seconds: tuple[float, float] | None = (0.001, 0.005)
    pause_seconds: float = 0.009
    spread_db: float = 3.0
    start_seconds: float = 0.0
    spreading_factor: int = 7
    stop_seconds: float = math.inf
    hop_offsets_hz: tuple[float, ...] = (0.0,)
    preamble_seconds: float = 0.0
    period_seconds: float | None = None
    drift_hz: float = 0.0
    drift_seconds: float = 60.0

    def __post_init__(self) -> None:
        if self.modulation not in MODULATIONS:
            raise InputError(
                f"modulation must be one of {', '.join(MODULATIONS)}, got {self.modulation!r}"
            )
        check_level("snr_db", self.snr_db)
        if self.burst_seconds and not 0 < self.burst_seconds[0] <= self.burst_seconds[1] < math.inf:
            raise InputError(
                "burst_seconds must be (minimum, maximum), positive and finite, got "
                f"{self.burst_seconds}"
            )
        if not (0 <= self.pause_seconds < math.inf and self.start_seconds >= 0):
            raise InputError(
                "pause_seconds must be in [0, inf) and start_seconds at least 0, got "
                f"{self.pause_seconds:g} and {self.start_seconds:g}"
            )
        if not self.stop_seconds > self.start_seconds:
            raise InputError(
                f"stop_seconds must exceed start_seconds, {self.start_seconds:g}, got "
                f"{self.stop_seconds:g}"
            )
        if not self.hop_offsets_hz:
            raise InputError("hop_offsets_hz must have at least one offset, got none")
        if not (self.preamble_seconds >= 0 and 0 < self.drift_seconds < math.inf):
            raise InputError(
                "preamble_seconds must be at least 0 and drift_seconds in (0, inf), got "
                f"{self.preamble_seconds:g} and {self.drift_seconds:g}"
            )
        min_period_seconds = max(self.burst_seconds or [math.inf]) + self.pause_seconds
        if self.period_seconds is not None and not self.period_seconds > min_period_seconds:
            raise InputError(
                "period_seconds must exceed the longest burst plus pause_seconds, "
                f"{min_period_seconds:g}, got {self.period_seconds:g}"
            )

    def get_bandwidth_hz(self, rate_hz: float) -> float:
        """Return the occupied bandwidth. Raise `InputError` if it exceeds the sampled band."""
        default_hz = 0.0 if self.modulation == "carrier" else rate_hz / 4
        bandwidth_hz = default_hz if self.bandwidth_hz is None else self.bandwidth_hz
        for hop_hz in (min(self.hop_offsets_hz), max(self.hop_offsets_hz)):
            swept_hz = bandwidth_hz + 2 * abs(self.drift_hz)
            check_band("an emitter", self.offset_hz + hop_hz, swept_hz, rate_hz)
        return bandwidth_hz

    def make_waveform(self, rate_hz: float) -> waveforms.Waveform:
        """Return the baseband waveform generator, centered on 0 Hz."""
        normalized_bandwidth = self.get_bandwidth_hz(rate_hz) / rate_hz
        if self.modulation == "carrier":
            return waveforms.generate_tone
        if self.modulation == "lora":
            return partial(waveforms.generate_lora, normalized_bandwidth, self.spreading_factor)
        return partial(waveforms.MODULATORS[self.modulation], normalized_bandwidth)


def check_band(name: str, offset_hz: float, bandwidth_hz: float, rate_hz: float) -> None:
    """Raise `InputError` if the signal would alias. `name` identifies it in the message."""
    if not (bandwidth_hz >= 0 and abs(offset_hz) + bandwidth_hz / 2 <= rate_hz / 2):
        raise InputError(
            f"{name} with a bandwidth of {bandwidth_hz:g} Hz at an offset of {offset_hz:g} Hz "
            f"does not fit the sampled band of ±{rate_hz / 2:g} Hz: reduce the bandwidth or "
            "the offset"
        )


class Burst(NamedTuple):
    """One transmission. `key` seeds its data, and `phase_cycles` is the initial carrier phase."""

    start: int
    stop: int
    snr_db: float
    phase_cycles: float
    key: int


class EmitterGenerator:
    """Generates the bursts of one emitter in one scene."""

    def __init__(self, emitter: Emitter, aperture: Aperture, key: int) -> None:
        self.emitter, self._aperture, self._key = emitter, aperture, key
        self._channel = PropagationChannel(emitter.place, aperture, key)
        self._waveform = emitter.make_waveform(aperture.rate_hz)
        self._start_sample = aperture.to_sample_count(emitter.start_seconds)
        self._stop_sample = aperture.to_sample_count(emitter.stop_seconds)
        self._preamble_samples = aperture.to_sample_count(emitter.preamble_seconds)
        cycle_seconds = emitter.period_seconds or (
            sum(emitter.burst_seconds or [math.inf]) / 2 + emitter.pause_seconds
        )
        self._epoch_samples = max(aperture.to_sample_count(BURSTS_PER_EPOCH * cycle_seconds), 1)
        self._get_epoch = lru_cache(maxsize=2)(self._generate_epoch)
        # A range without bursts. It makes skipping each of hundreds of rare devices one comparison.
        self._idle_range = (0, 0)

    def find_bursts(self, start: int, stop: int) -> list[Burst]:
        """Return the bursts that overlap the sample range [start, stop)."""
        idle_start, idle_stop = self._idle_range
        start, stop = max(start, self._start_sample), min(stop, self._stop_sample)
        if start >= stop or (idle_start <= start and stop <= idle_stop):
            return []
        first_epoch_index, last_epoch_index = (
            (edge - self._start_sample) // self._epoch_samples for edge in (start, stop)
        )
        bursts: list[Burst] = []
        for epoch_index in range(first_epoch_index, last_epoch_index + 1):
            starts, stops, *_ = columns = self._get_epoch(epoch_index)
            stop_index = starts.searchsorted(stop)
            rows = slice(stops.searchsorted(start, "right"), stop_index)
            bursts += map(Burst, *(column[rows].tolist() for column in columns))
        if not bursts and stop_index < len(starts):
            self._idle_range = start, int(starts[stop_index])
        return bursts

    def generate_waveform(self, burst: Burst, start: int, stop: int) -> np.ndarray:
        """Return samples [start, stop) of `burst` at its carrier frequency, with unit power."""
        emitter, rate_hz = self.emitter, self._aperture.rate_hz
        elapsed_samples = start - burst.start
        waveform = self._waveform(burst.key, elapsed_samples, stop - start)
        waveform[: max(self._preamble_samples - elapsed_samples, 0)] = 1
        frequency = self._get_offset_hz(burst) / rate_hz
        shift_frequency(waveform, burst.phase_cycles + frequency * elapsed_samples, frequency)
        if emitter.drift_hz:
            drift_samples = emitter.drift_seconds * rate_hz
            apply_frequency_drift(waveform, start, emitter.drift_hz / rate_hz, drift_samples)
        return waveform

    def add_signal(self, buffer: np.ndarray, buffer_start: int) -> None:
        """Add the signal to `buffer` (antennas, samples), scaled for a noise power of 1."""
        buffer_stop = buffer_start + buffer.shape[1]
        for burst in self.find_bursts(buffer_start, buffer_stop):
            start, stop = max(burst.start, buffer_start), min(burst.stop, buffer_stop)
            waveform = self.generate_waveform(burst, start, stop)
            self._channel.add_waveform(
                buffer, buffer_start, waveform, start, 10 ** (burst.snr_db / 20), burst.key
            )

    def iter_episodes(self, sample_count: int) -> Iterator[Episode]:
        """Yield an episode per burst in [0, sample_count), if `start_seconds` is above 0."""
        if not self.emitter.start_seconds:
            return
        half_bandwidth_hz = self.emitter.get_bandwidth_hz(self._aperture.rate_hz) / 2
        for burst in self.find_bursts(0, sample_count):
            offset_hz = self._get_offset_hz(burst)
            yield Episode(
                burst.start,
                min(burst.stop, sample_count),
                "transmitter",
                round(burst.snr_db, 1),
                jamming=False,
                low_hz=offset_hz - half_bandwidth_hz,
                high_hz=offset_hz + half_bandwidth_hz,
                bearing_deg=self._channel.get_bearing_deg(burst.start),
            )

    def _get_offset_hz(self, burst: Burst) -> float:
        hop_offsets_hz = self.emitter.hop_offsets_hz
        return self.emitter.offset_hz + hop_offsets_hz[burst.key % len(hop_offsets_hz)]

    def _generate_epoch(self, epoch_index: int) -> list[np.ndarray]:
        """Return the epoch's bursts, as one array for each field of `Burst`."""
        emitter, rate_hz = self.emitter, self._aperture.rate_hz
        epoch_start = self._start_sample + epoch_index * self._epoch_samples
        if emitter.burst_seconds is None:
            burst = Burst(epoch_start, self._stop_sample, emitter.snr_db, 0.0, self._key)
            return [np.array([value]) for value in burst]
        rng = np.random.default_rng(derive_key(self._key, "epoch", epoch_index))
        candidate_count = 2 * BURSTS_PER_EPOCH
        durations_seconds = rng.uniform(*emitter.burst_seconds, candidate_count)
        lengths = np.ceil(durations_seconds * rate_hz).astype(int)
        if emitter.period_seconds is None:
            pauses = rng.exponential(emitter.pause_seconds * rate_hz, candidate_count).astype(int)
            stops = epoch_start + np.cumsum(pauses + lengths)
        else:
            starts_seconds = np.arange(candidate_count) * emitter.period_seconds
            starts_seconds += rng.uniform(0, emitter.pause_seconds, candidate_count)
            stops = epoch_start + (starts_seconds * rate_hz).astype(int) + lengths
        levels_db = emitter.snr_db + emitter.spread_db * rng.uniform(-1, 1, candidate_count)
        columns = (
            stops - lengths,
            stops,
            levels_db,
            rng.random(candidate_count),
            rng.integers(2**62, size=candidate_count),
        )
        epoch_stop = min(epoch_start + self._epoch_samples, self._stop_sample)
        burst_count = stops.searchsorted(epoch_stop, "right")
        return [column[:burst_count] for column in columns]


class SimulatedTraffic:
    """The bursts that a reactive jammer receives. Continuous carriers do not trigger it."""

    def __init__(self, generators: Sequence[EmitterGenerator]) -> None:
        self._generators = [
            generator for generator in generators if generator.emitter.burst_seconds
        ]

    def detect_traffic(self, start: int, sample_count: int) -> np.ndarray:
        has_traffic = np.zeros(sample_count, bool)
        for generator in self._generators:
            for burst in generator.find_bursts(start, start + sample_count):
                has_traffic[max(burst.start - start, 0) : burst.stop - start] = True
        return has_traffic

    def read_traffic(self, start: int, sample_count: int) -> np.ndarray:
        samples, stop = np.zeros(sample_count, np.complex64), start + sample_count
        burst_counts = np.zeros(sample_count, np.float32)
        for generator in self._generators:
            for burst in generator.find_bursts(start, stop):
                overlap_start, overlap_stop = max(burst.start, start), min(burst.stop, stop)
                overlap = slice(overlap_start - start, overlap_stop - start)
                samples[overlap] += generator.generate_waveform(burst, overlap_start, overlap_stop)
                burst_counts[overlap] += 1
        return samples / np.sqrt(np.maximum(burst_counts, 1))
