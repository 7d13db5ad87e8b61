"""The JSTS paper's scenario: a grant-free uplink of spread machine-type devices, and jammers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse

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

Signature = Literal["paper", "one device", "signed"]

PATH_LOSS_AT_1_M_DB = 45.0
PATH_LOSS_EXPONENT = 4
# The paper specifies no frame duration. 1 ms matches the frames of the other detectors.
FRAMES_PER_SECOND = 1000
# Frames generated per batch, which bounds memory use. The activity chains restart in each batch.
BATCH_FRAMES = 250


@dataclass(frozen=True)
class Uplink:
    """One placement of devices and their codes, with the paper's parameters as defaults.

    Frames are shaped (frames, slots, chips), with a noise power of 1. Fading is independent per
    slot, and the jammers' distances are redrawn per frame. The recording is one stream of chips:
    `clean_frames`, then `attacks` runs of jammed frames, each followed by `pause_frames`.

    Attributes:
        active_share: μ, the fraction of the devices that transmit in a slot.
        access: ρ. An active device becomes inactive with probability ρ (1 − μ).
        signature: How a jammer combines the codes. `paper` weights each by U(0, 1): about
            667 times a device's energy, most of it along the sum of all codes. `one device_indices`
            scales that to one device's energy. `signed` keeps the energy but gives each weight a
            random sign, so that no direction is preferred.
    """

    seed: int = 1
    devices: int = 2000
    chips: int = 50
    slots: int = 7
    active_share: float = 0.05
    access: float = 0.4
    device_dbm: float = 20.0
    device_range_m: tuple[float, float] = (40.0, 800.0)
    noise_dbm: float = -101.0
    jammers: int = 8
    jammer_dbm: float = 20.0
    jammer_range_m: tuple[float, float] = (60.0, 800.0)
    signature: Signature = "paper"
    clean_frames: int = 2200
    attacks: int = 3
    attack_frames: int = 20
    pause_frames: int = 80

    def __post_init__(self) -> None:
        if not (0 <= self.active_share <= 1 and 0 <= self.access <= 1):
            raise InputError(
                f"active_share and access must be in [0, 1], got {self.active_share:g} and "
                f"{self.access:g}"
            )
        for name in ("devices", "chips", "slots", "device_range_m", "jammer_range_m"):
            if np.min(value := getattr(self, name)) < 1:
                raise InputError(f"{name} must be at least 1, got {value}")
        if self.signature not in ("paper", "one device", "signed"):
            raise InputError(
                f"signature must be 'paper', 'one device' or 'signed', got {self.signature!r}"
            )

    @property
    def receiver(self) -> Receiver:
        return Receiver(1, self.frame_length * FRAMES_PER_SECOND)

    @property
    def frame_length(self) -> int:
        return self.chips * self.slots

    @property
    def samples(self) -> int:
        period = self.attack_frames + self.pause_frames
        return (self.clean_frames + self.attacks * period) * self.frame_length

    @cached_property
    def codebook(self) -> np.ndarray:
        """The spreading codes, shaped (chips, devices)."""
        return self._make_rng("codes").standard_normal((self.chips, self.devices), np.float32)

    @cached_property
    def amplitudes(self) -> np.ndarray:
        """Received amplitude per chip of each device, shaped (devices,)."""
        distances_m = self._make_rng("placement").uniform(*self.device_range_m, self.devices)
        return self._compute_amplitudes(self.device_dbm, distances_m)

    def generate_traffic(self, rng: np.random.Generator, frame_count: int) -> np.ndarray:
        """Return the devices' signals plus noise, shaped (frame_count, slots, chips)."""
        return np.concatenate(
            [
                self._generate_traffic_batch(rng, count)
                for count in split_into_batches(frame_count, BATCH_FRAMES)
            ]
        )

    def generate_jamming(self, rng: np.random.Generator, frame_count: int) -> np.ndarray:
        """Return the jammers' signal without noise, shaped (frame_count, slots, chips)."""
        return np.concatenate(
            [
                self._generate_jamming_batch(rng, count)
                for count in split_into_batches(frame_count, BATCH_FRAMES)
            ]
        )

    def chunks(self) -> Iterator[np.ndarray]:
        """Yield the recording, as arrays shaped (1, chips)."""
        rng = self._make_rng("air")
        for count in split_into_batches(self.clean_frames, BATCH_FRAMES):
            yield self.generate_traffic(rng, count).reshape(1, -1) * NOISE_AMPLITUDE
        for _ in range(self.attacks):
            samples = self.generate_traffic(rng, self.attack_frames + self.pause_frames)
            samples[: self.attack_frames] += self.generate_jamming(rng, self.attack_frames)
            yield samples.reshape(1, -1) * NOISE_AMPLITUDE

    def episodes(self) -> list[Episode]:
        """Return one episode per attack. `jnr_db` is None, since the jammers' distances vary."""
        period, length = self.attack_frames + self.pause_frames, self.frame_length
        starts = [self.clean_frames + attack_index * period for attack_index in range(self.attacks)]
        return [
            Episode(start * length, (start + self.attack_frames) * length, "noise")
            for start in starts
        ]

    def _generate_traffic_batch(self, rng: np.random.Generator, frame_count: int) -> np.ndarray:
        slot_count, stay_probability = (
            frame_count * self.slots,
            1 - self.access * (1 - self.active_share),
        )
        active = draw_markov_chains(
            rng, slot_count, self.devices, self.active_share, stay_probability
        )
        slot_indices, device_indices = np.divmod(np.flatnonzero(active), self.devices)
        # A QPSK symbol through Rayleigh fading is distributed as the fading alone.
        symbols = draw_gaussian(rng, len(slot_indices)) * self.amplitudes[device_indices]
        samples = (
            sparse.csr_array((symbols, (slot_indices, device_indices)), active.shape)
            @ self.codebook.T
        )
        return (samples + draw_gaussian(rng, slot_count, self.chips)).reshape(
            frame_count, self.slots, self.chips
        )

    def _generate_jamming_batch(self, rng: np.random.Generator, frame_count: int) -> np.ndarray:
        weights = rng.random((frame_count * self.jammers, self.devices), np.float32)
        if self.signature == "signed":
            weights += weights - 1
        signatures = (weights @ self.codebook.T).reshape(frame_count, self.jammers, self.chips)
        if self.signature == "one device":
            signatures /= np.sqrt(np.mean(signatures**2, axis=2, keepdims=True))
        distances_m = rng.uniform(*self.jammer_range_m, (frame_count, self.jammers, 1))
        shape = frame_count, self.slots, self.jammers
        faded = draw_gaussian(rng, *shape) * draw_gaussian(rng, *shape)
        return faded @ (signatures * self._compute_amplitudes(self.jammer_dbm, distances_m))

    def _compute_amplitudes(self, power_dbm: float, distances_m: np.ndarray) -> np.ndarray:
        amplitude_at_1_m = 10 ** ((power_dbm - PATH_LOSS_AT_1_M_DB - self.noise_dbm) / 20)
        return (amplitude_at_1_m * distances_m ** (-PATH_LOSS_EXPONENT / 2)).astype(np.float32)

    def _make_rng(self, stream_label: str) -> np.random.Generator:
        return np.random.default_rng(derive_key(self.seed, "uplink", stream_label))


def make_uplink_scenario(seed: int) -> Uplink:
    """Return the scenario as `jamdetect simulate` writes it."""
    return Uplink(seed)
