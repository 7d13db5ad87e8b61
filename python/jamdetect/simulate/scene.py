"""Scene descriptions, and the renderer that generates their samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.ground_truth import Episode
from jamdetect.receiver import Receiver
from jamdetect.simulate.emitters import Emitter, EmitterGenerator, SimulatedTraffic
from jamdetect.simulate.front_end import FILTER_HALF_LENGTH, FrontEnd, FrontEndModel
from jamdetect.simulate.gain_control import AutomaticGainControl
from jamdetect.simulate.jammer_generator import JammerGenerator
from jamdetect.simulate.jammers import Jammer
from jamdetect.simulate.kernels import BLOCK_SAMPLES, derive_key, generate_gaussian, scale_channel
from jamdetect.simulate.level_changes import KNOT_SPACING_SAMPLES, compute_level_gains
from jamdetect.simulate.propagation import MAX_ECHO_DELAY_SAMPLES, Aperture

# Samples before a block that its echoes and the roll-off filter need.
HISTORY_SAMPLES = MAX_ECHO_DELAY_SAMPLES + FILTER_HALF_LENGTH


class Scenario(Protocol):
    """The interface that `jamdetect simulate` writes. `Scene` implements it."""

    @property
    def receiver(self) -> Receiver: ...

    @property
    def samples(self) -> int: ...

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield all the samples, as complex64 arrays shaped (antennas, samples)."""

    def episodes(self) -> list[Episode]:
        """Return the ground truth, sorted by start."""


@dataclass(frozen=True)
class Scene:
    """The emitters, the jammers and the receiver of a simulation.

    `seed` derives independent random streams for the noise, each emitter and each jammer, so adding
    or changing a jammer changes no other signal. `dataclasses.replace` makes a variant.
    """

    geometry: Geometry = Geometry(((0.0, 0.0),))  # noqa: RUF009 (frozen)
    rate_hz: float = 1e6
    frequency_hz: float = 868e6
    seconds: float = 2.0
    emitters: tuple[Emitter, ...] = ()
    jammers: tuple[Jammer, ...] = ()
    front_end: FrontEnd = FrontEnd()  # noqa: RUF009 (frozen)
    seed: int = 1

    def __post_init__(self) -> None:
        if not 1 <= self.seconds * self.receiver.rate_hz < math.inf:
            raise InputError(
                f"a scene's seconds must be finite and span at least 1 sample, got {self.seconds:g}"
            )

    @property
    def receiver(self) -> Receiver:
        return Receiver(self.geometry.antennas, self.rate_hz, self.frequency_hz)

    @property
    def samples(self) -> int:
        return round(self.seconds * self.rate_hz)

    def chunks(self, length: int = BLOCK_SAMPLES) -> Iterator[np.ndarray]:
        """Yield all the samples, as complex64 arrays shaped (antennas, up to `length`)."""
        renderer = Renderer(self)
        for start in range(0, self.samples, length):
            yield renderer.read(min(length, self.samples - start))

    def episodes(self) -> list[Episode]:
        """Return the ground truth, sorted by start. No samples are rendered."""
        return Renderer(self).episodes()


class Renderer:
    """Streams a scene in constant memory, also beyond `scene.seconds`.

    `position` is the index of the next sample; set it to seek.
    """

    def __init__(self, scene: Scene) -> None:
        self.scene, self.position = scene, 0
        self._aperture = Aperture(scene.geometry, scene.frequency_hz, scene.rate_hz)
        antenna_count = scene.geometry.antennas
        self._noise_keys = [
            derive_key(scene.seed, "noise", index) for index in range(antenna_count)
        ]
        self._front_end = FrontEndModel(scene.front_end, antenna_count, scene.rate_hz, scene.seed)
        self._emitter_generators = [
            EmitterGenerator(emitter, self._aperture, derive_key(scene.seed, "emitter", index))
            for index, emitter in enumerate(scene.emitters)
        ]
        self._traffic = SimulatedTraffic(self._emitter_generators)
        agc_seconds = scene.front_end.agc_seconds
        self._gain_control = (
            AutomaticGainControl(agc_seconds * scene.rate_hz, self._render_earlier_input)
            if agc_seconds
            else None
        )
        self._repeated_range = range(0)
        if fault := scene.front_end.repeated_buffer:
            start = self._aperture.to_sample_count(fault.start_seconds)
            self._repeated_range = range(
                start, start + self._aperture.to_sample_count(fault.seconds)
            )
        self._buffer = np.empty(
            (antenna_count, HISTORY_SAMPLES + BLOCK_SAMPLES + FILTER_HALF_LENGTH), np.complex64
        )
        self._block = np.empty((antenna_count, 0), np.complex64)
        self._block_cache_key: tuple[int, list[JammerGenerator]] | None = None
        self.set_jammers(scene.jammers)

    @property
    def channel_gains(self) -> np.ndarray:
        """Complex channel gains, shaped (antennas,): the ground truth of a calibration."""
        return self._front_end.gains

    def set_jammers(self, jammers: Sequence[Jammer]) -> None:
        """Replace the jammers from the next sample on. Another thread may be reading."""
        seed, emitters = self.scene.seed, self.scene.emitters
        self.jammer_generators = [
            JammerGenerator(
                jammer,
                self._aperture,
                derive_key(seed, "jammer", index),
                self._traffic,
                emitters,
            )
            for index, jammer in enumerate(jammers)
        ]

    def read(self, count: int) -> np.ndarray:
        """Return the next `count` samples, as a new complex64 array shaped (antennas, count)."""
        start, stop = self.position, self.position + count
        out = self._read_range(start, count)
        repeated = self._repeated_range
        indices = np.arange(max(start, repeated.start), min(stop, repeated.stop))
        if indices.size:
            buffer = self._repeated_samples
            out[:, indices - start] = buffer[:, (indices - repeated.start) % buffer.shape[1]]
        self.position = stop
        return out

    def episodes(self) -> list[Episode]:
        """Return the ground truth within `scene.seconds` for the current jammers, by start."""
        sample_count = self.scene.samples
        episodes = [
            episode
            for generator in self.jammer_generators
            if (episode := generator.get_episode(sample_count))
        ]
        episodes += [
            episode
            for generator in self._emitter_generators
            for episode in generator.iter_episodes(sample_count)
        ]
        return sorted(episodes, key=lambda episode: episode.start_sample)

    @cached_property
    def _repeated_samples(self) -> np.ndarray:
        fault = self.scene.front_end.repeated_buffer
        assert fault is not None
        return self._read_range(self._repeated_range.start, fault.sample_count)

    def _read_range(self, start: int, count: int) -> np.ndarray:
        out = np.empty((len(self._buffer), count), np.complex64)
        filled_count = 0
        while filled_count < count:
            block_index, offset = divmod(start + filled_count, BLOCK_SAMPLES)
            chunk = self._render_block(block_index)[:, offset : offset + count - filled_count]
            out[:, filled_count : filled_count + chunk.shape[1]] = chunk
            filled_count += chunk.shape[1]
        return out

    def _render_block(self, block_index: int) -> np.ndarray:
        cache_key = block_index, self.jammer_generators
        if self._block_cache_key != cache_key:
            block_input = self._render_input(block_index, self._buffer)
            gain_control, start = self._gain_control, block_index * BLOCK_SAMPLES
            agc_gains = (
                gain_control.compute_gains(block_index, block_input) if gain_control else None
            )
            self._block = self._front_end.process_block(
                self._buffer, start - HISTORY_SAMPLES, start, BLOCK_SAMPLES, agc_gains
            )
            self._block_cache_key = cache_key
        return self._block

    def _render_earlier_input(self, block_index: int) -> np.ndarray:
        return self._render_input(block_index, np.empty_like(self._buffer))

    def _render_input(self, block_index: int, buffer: np.ndarray) -> np.ndarray:
        """Fill `buffer` with the front end's input, and return its view without the margins."""
        scene, buffer_start = self.scene, block_index * BLOCK_SAMPLES - HISTORY_SAMPLES
        level_gains = compute_level_gains(
            scene.front_end.level_changes, scene.rate_hz, buffer_start, buffer.shape[1]
        )
        for key, row in zip(self._noise_keys, buffer, strict=True):
            generate_gaussian(key, buffer_start, row.size, out=row)
            if level_gains:
                scale_channel(row, level_gains.noise, KNOT_SPACING_SAMPLES)
        signals = np.zeros_like(buffer) if level_gains else buffer
        for emitter in self._emitter_generators:
            emitter.add_signal(signals, buffer_start)
        for jammer in self.jammer_generators:
            jammer.add_signal(signals, buffer_start)
        if level_gains:
            for row in signals:
                scale_channel(row, level_gains.signals, KNOT_SPACING_SAMPLES)
            buffer += signals
        return buffer[:, HISTORY_SAMPLES:-FILTER_HALF_LENGTH]


def render(scenario: Scenario) -> tuple[np.ndarray, list[Episode]]:
    """Return all of a scene's samples, shaped (antennas, samples), and its ground truth."""
    return np.concatenate(list(scenario.chunks()), axis=1), scenario.episodes()
