"""The OPDAD paper's scenario: users and burst jammers that reach an array by one-ring channels."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jamdetect.errors import InputError
from jamdetect.ground_truth import Episode
from jamdetect.receiver import Receiver
from jamdetect.simulate.kernels import derive_key
from jamdetect.simulate.random_processes import (
    NOISE_AMPLITUDE,
    draw_gaussian,
    draw_markov_chains,
    split_into_batches,
)

SECTOR_DEG = 60.0
# Minimum angle between a jammer and any user.
MIN_SEPARATION_DEG = 10.0
# Scatterers per ring: sufficient for a spread of ±5° at 128 antennas.
RAY_COUNT = 32
# The paper specifies no block duration. At 64 kHz, 1 s of training gives a monitor enough frames.
BLOCK_RATE_HZ = 64e3
# Blocks generated per batch, which bounds memory use.
BATCH_BLOCKS = 8192


@dataclass(frozen=True)
class OneRing:
    """One placement of users and jammers around a half-wavelength linear array.

    A block is one snapshot, with independent fading in every channel. Powers are per antenna, with
    a noise power of 1. The recording has one sample per block: `clean_blocks`, then `attacks`
    windows of bursts, each followed by `pause_blocks`.

    Attributes:
        snr_db: (minimum, maximum) of the users' uniformly distributed SNR.
        spread_deg: Angular half-width of a ring at the array.
        duty: Fraction of an attack's blocks in which a jammer is on.
        stay: A jammer's on-to-on transition probability. The chain is memoryless if it is `duty`.
    """

    seed: int = 1
    antennas: int = 16
    users: int = 4
    jammers: int = 1
    snr_db: tuple[float, float] = (5.0, 15.0)
    jnr_db: float = 15.0
    spread_deg: float = 5.0
    duty: float = 0.4
    stay: float = 0.4
    clean_blocks: int = 80_000
    attacks: int = 3
    attack_blocks: int = 1280
    pause_blocks: int = 11_520

    def __post_init__(self) -> None:
        if not 0 < self.duty <= 1 or not max(0, 2 - 1 / self.duty) <= self.stay <= 1:
            raise InputError(
                "duty must be in (0, 1] and stay in [max(0, 2 - 1 / duty), 1], got "
                f"{self.duty:g} and {self.stay:g}"
            )
        for name in ("users", "jammers", "attacks", "clean_blocks", "pause_blocks"):
            if (count := getattr(self, name)) < 0:
                raise InputError(f"{name} must be at least 0, got {count}")

    @property
    def receiver(self) -> Receiver:
        return Receiver(self.antennas, BLOCK_RATE_HZ)

    @property
    def samples(self) -> int:
        return self.clean_blocks + self.attacks * (self.attack_blocks + self.pause_blocks)

    @cached_property
    def rings(self) -> tuple[np.ndarray, np.ndarray]:
        """Ray responses (sources, rays, antennas) of the users, scaled by SNR, and the jammers."""
        rng = self._make_rng("placement")
        bearings = rng.uniform(-SECTOR_DEG, SECTOR_DEG, self.users)
        amplitudes = 10 ** (rng.uniform(*self.snr_db, (self.users, 1, 1)) / 20)
        grid = np.linspace(-SECTOR_DEG, SECTOR_DEG, 1201)
        allowed_bearings = grid[
            np.all(np.abs(grid[:, None] - bearings) > MIN_SEPARATION_DEG, axis=1)
        ]
        if self.jammers and not len(allowed_bearings):
            raise InputError(
                f"users={self.users} leaves no bearing {MIN_SEPARATION_DEG:g}° from every user "
                "for a jammer: reduce users"
            )
        users = (self._compute_ray_responses(bearings) * amplitudes).astype(np.complex64)
        return users, self._compute_ray_responses(rng.choice(allowed_bearings, self.jammers))

    def generate_traffic(self, rng: np.random.Generator, block_count: int) -> np.ndarray:
        """Return the users' signals plus noise, shaped (block_count, antennas)."""
        users = self.rings[0]
        return self._apply_channel(
            rng, users, np.ones((block_count, len(users)), bool)
        ) + draw_gaussian(rng, block_count, self.antennas)

    def draw_bursts(self, rng: np.random.Generator, block_count: int) -> np.ndarray:
        """Return the jammers' activity mask for one attack, shaped (block_count, jammers)."""
        return draw_markov_chains(rng, block_count, self.jammers, self.duty, self.stay)

    def generate_jamming(self, rng: np.random.Generator, is_on: np.ndarray) -> np.ndarray:
        """Return the jammers' signal (blocks, antennas) for the mask `is_on` (blocks, jammers)."""
        return self._apply_channel(rng, self.rings[1], is_on) * np.float32(10 ** (self.jnr_db / 20))

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield the recording, as arrays shaped (antennas, blocks)."""
        rng = self._make_rng("air")
        for count in split_into_batches(self.clean_blocks, BATCH_BLOCKS):
            yield self.generate_traffic(rng, count).T * NOISE_AMPLITUDE
        for _, is_on in self._iter_attacks():
            samples = self.generate_traffic(rng, self.attack_blocks + self.pause_blocks)
            samples[: len(is_on)] += self.generate_jamming(rng, is_on)
            yield samples.T * NOISE_AMPLITUDE

    def episodes(self) -> list[Episode]:
        """Return each attack, from its first burst to its last."""
        spans = [start + np.flatnonzero(is_on.any(axis=1)) for start, is_on in self._iter_attacks()]
        return [
            Episode(int(span[0]), int(span[-1]) + 1, "pulsed", self.jnr_db)
            for span in spans
            if len(span)
        ]

    def _iter_attacks(self) -> Iterator[tuple[int, np.ndarray]]:
        rng, period = self._make_rng("bursts"), self.attack_blocks + self.pause_blocks
        for attack_index in range(self.attacks):
            yield (
                self.clean_blocks + attack_index * period,
                self.draw_bursts(rng, self.attack_blocks),
            )

    def _compute_ray_responses(self, bearings_deg: np.ndarray) -> np.ndarray:
        offsets = self.spread_deg * ((2 * np.arange(RAY_COUNT) + 1) / RAY_COUNT - 1)
        sines = np.sin(np.radians(bearings_deg[:, None, None] + offsets[:, None]))
        rays = np.exp(-1j * np.pi * sines * np.arange(self.antennas)) / np.sqrt(RAY_COUNT)
        return rays.astype(np.complex64)

    def _apply_channel(
        self, rng: np.random.Generator, rings: np.ndarray, is_on: np.ndarray
    ) -> np.ndarray:
        block_count, source_count = is_on.shape
        symbols = draw_gaussian(rng, block_count, source_count, 1) * is_on[..., None]
        paths = draw_gaussian(rng, block_count, source_count, RAY_COUNT) * symbols
        return paths.reshape(block_count, source_count * RAY_COUNT) @ rings.reshape(
            -1, self.antennas
        )

    def _make_rng(self, stream_label: str) -> np.random.Generator:
        return np.random.default_rng(derive_key(self.seed, "one ring", stream_label))


def make_one_ring_scenario(seed: int, antennas: int = 16) -> OneRing:
    """Return the scenario as `jamdetect simulate` writes it."""
    return OneRing(seed, antennas)
