"""Random populations of emitters, for the kinds of traffic that real sites have."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from jamdetect.simulate.emitters import Emitter, Modulation
from jamdetect.simulate.fading import Fading
from jamdetect.simulate.propagation import Place

# Below MIN_REAL_TIME_RATE_HZ, durations grow and bandwidths shrink in proportion to the rate, so
# that a burst spans as many frames as it does at that rate.
MIN_REAL_TIME_RATE_HZ = 250e3
# Fraction of the sampled band that holds emitters.
USABLE_BAND_FRACTION = 0.86
# Minimum mean packet duration in scenes of hours, whose rendering time grows with the packet count.
LONG_PACKET_SECONDS = 0.008

Item = TypeVar("Item")


def get_time_scale(rate_hz: float) -> float:
    """Return the factor by which a site's durations are longer at `rate_hz`."""
    return max(MIN_REAL_TIME_RATE_HZ / rate_hz, 1)


class TrafficSampler:
    """Draws the emitters of one site. Durations and frequencies are scaled by `get_time_scale`."""

    def __init__(self, rng: np.random.Generator, rate_hz: float) -> None:
        self.rng, self.rate_hz, self.time_scale = rng, rate_hz, get_time_scale(rate_hz)

    def draw_log_uniform(self, low: float, high: float) -> float:
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def draw_seconds(self, low: float, high: float) -> float:
        return self.draw_log_uniform(low, high) * self.time_scale

    def draw_hz(self, low: float, high: float) -> float:
        return self.draw_log_uniform(low, high) / self.time_scale

    def draw_count(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def draw_choice(self, *items: Item) -> Item:
        return items[self.rng.integers(len(items))]

    def draw_offset_hz(self, bandwidth_hz: float) -> float:
        return self.rng.uniform(-0.5, 0.5) * (USABLE_BAND_FRACTION * self.rate_hz - bandwidth_hz)

    def draw_place(self, fading: Fading | None = None) -> Place:
        return Place(
            echo_db=self.rng.uniform(-25, -7),
            echo_delay_samples=self.draw_count(1, 5),
            fading=fading,
        )

    def draw_fixed_fading(self) -> Fading:
        """Return the channel of a fixed transmitter among slowly moving scatterers."""
        return Fading(
            self.rng.uniform(7, 25),
            self.draw_hz(0.1, 4),
            self.rng.uniform(0, 3),
            self.draw_seconds(2, 30),
        )

    def draw_mobile_fading(self) -> Fading:
        """Return the channel of a transmitter on a pedestrian or a vehicle."""
        return Fading(
            self.rng.uniform(-20, 4),
            self.draw_hz(4, 80),
            self.rng.uniform(2, 7),
            self.draw_seconds(1, 12),
        )

    def draw_packet_link(
        self, fading: Fading | None = None, min_mean_seconds: float = 0.0015
    ) -> Emitter:
        """Return a device that sends for 4% to 25% of the time, in packets of up to 20 ms."""
        modulation: Modulation = self.draw_choice("qpsk", "ofdm", "fsk", "ook")
        width_range = (0.02, 0.2) if modulation in ("fsk", "ook") else (0.08, 0.5)
        bandwidth_hz = self.draw_log_uniform(*width_range) * self.rate_hz
        burst_seconds = self.draw_seconds(min_mean_seconds, 0.012)
        return Emitter(
            modulation,
            self.rng.uniform(6, 28),
            bandwidth_hz,
            self.draw_offset_hz(bandwidth_hz),
            self.draw_place(fading),
            burst_seconds=(0.35 * burst_seconds, 1.65 * burst_seconds),
            pause_seconds=burst_seconds * self.draw_log_uniform(3, 24),
        )

    def draw_hopping_devices(self) -> list[Emitter]:
        """Return 3 to 14 devices that choose one of 10 to 50 common channels for each packet."""
        channel_count = self.draw_count(10, 50)
        spacing_hz = self.rng.uniform(0.5, USABLE_BAND_FRACTION) * self.rate_hz / channel_count
        channels_hz = (np.arange(channel_count) - (channel_count - 1) / 2) * spacing_hz
        burst_seconds = self.draw_seconds(0.002, 0.02)
        return [
            Emitter(
                self.draw_choice("fsk", "fsk", "qpsk"),
                self.rng.uniform(0, 28),
                self.rng.uniform(0.5, 1) * spacing_hz,
                place=self.draw_place(self.draw_fixed_fading()),
                burst_seconds=(0.5 * burst_seconds, 1.5 * burst_seconds),
                pause_seconds=burst_seconds * self.draw_log_uniform(8, 60),
                hop_offsets_hz=tuple(channels_hz.tolist()),
            )
            for _ in range(self.draw_count(3, 14))
        ]

    def draw_rare_device(self) -> Emitter:
        """Return a sensor or remote control that sends a packet every 15 s to 10 minutes."""
        bandwidth_hz, burst_seconds = self.draw_hz(2e3, 60e3), self.draw_seconds(0.008, 0.25)
        # The carrier of a low-cost oscillator differs from packet to packet.
        errors_hz = self.draw_hz(50, 2e3) * self.rng.uniform(-1, 1, 8)
        return Emitter(
            self.draw_choice("ook", "fsk"),
            self.rng.triangular(-10, 5, 36),
            bandwidth_hz,
            self.draw_offset_hz(bandwidth_hz),
            self.draw_place(),
            burst_seconds=(burst_seconds, burst_seconds),
            pause_seconds=self.draw_seconds(15, 600),
            hop_offsets_hz=tuple(errors_hz.tolist()),
            preamble_seconds=self.draw_choice(0.0, burst_seconds * self.rng.uniform(0.03, 0.3)),
        )

    def draw_voice_channels(self) -> list[Emitter]:
        """Return 2 to 8 channels of push-to-talk FM calls, on a 12.5 or 25 kHz raster."""
        spacing_hz = self.draw_choice(12.5e3, 25e3) / self.time_scale
        return [
            Emitter(
                "voice",
                self.rng.uniform(0, 26),
                0.8 * spacing_hz,
                offset_hz,
                self.draw_place(
                    self.draw_choice(self.draw_fixed_fading, self.draw_mobile_fading)()
                ),
                burst_seconds=(self.draw_seconds(0.6, 2), self.draw_seconds(3, 15)),
                pause_seconds=self.draw_seconds(4, 30),
                spread_db=self.rng.uniform(0, 8),
                preamble_seconds=self.draw_seconds(0.03, 0.4),
            )
            for offset_hz in self._draw_channels_hz(spacing_hz, self.draw_count(2, 8))
        ]

    def draw_broadcast_stations(self) -> list[Emitter]:
        """Return up to 4 continuous wideband FM stations, on a 200 kHz raster."""
        spacing_hz = 200e3 / self.time_scale
        return [
            self._draw_continuous_emitter("broadcast", 0.9 * spacing_hz, offset_hz)
            for offset_hz in self._draw_channels_hz(spacing_hz, self.draw_count(2, 4))
        ]

    def draw_continuous_link(self, modulation: Modulation, low: float, high: float) -> Emitter:
        """Return a transmitter without pauses, over a fraction `low` to `high` of the band."""
        bandwidth_hz = self.rng.uniform(low, high) * self.rate_hz
        offset_hz = self.draw_offset_hz(bandwidth_hz)
        return self._draw_continuous_emitter(modulation, bandwidth_hz, offset_hz)

    def draw_mains_impulses(self) -> Emitter:
        """Return decaying wideband impulses, one in each half cycle of 50 or 60 Hz mains."""
        period_seconds = self.time_scale / self.draw_choice(100, 120)
        return Emitter(
            "impulse",
            self.rng.uniform(10, 32),
            self.rate_hz,
            place=self.draw_place(),
            burst_seconds=(8 / self.rate_hz, self.draw_count(12, 60) / self.rate_hz),
            pause_seconds=period_seconds * self.draw_log_uniform(0.002, 0.1),
            spread_db=self.rng.uniform(3, 9),
            period_seconds=period_seconds,
        )

    def draw_drifting_spur(self) -> Emitter:
        """Return the harmonic of a switching converter, whose frequency drifts."""
        drift_hz = self.draw_log_uniform(0.002, 0.04) * self.rate_hz
        return Emitter(
            "carrier",
            self.rng.uniform(-12, 5),
            0.0,
            self.draw_offset_hz(2 * drift_hz),
            self.draw_place(),
            burst_seconds=None,
            drift_hz=drift_hz,
            drift_seconds=self.draw_seconds(20, 300),
        )

    def draw_visitor(self, scene_seconds: float) -> Emitter:
        """Return a packet link that is present for 2% to 30% of `scene_seconds`."""
        link = self.draw_packet_link(self.draw_fixed_fading(), LONG_PACKET_SECONDS)
        start_seconds = self.rng.uniform(0.1, 0.95) * scene_seconds
        return replace(
            link,
            pause_seconds=3 * link.pause_seconds,
            start_seconds=start_seconds,
            stop_seconds=start_seconds + self.draw_log_uniform(0.02, 0.3) * scene_seconds,
        )

    def _draw_continuous_emitter(
        self, modulation: Modulation, bandwidth_hz: float, offset_hz: float
    ) -> Emitter:
        place = self.draw_place(self.draw_fixed_fading())
        snr_db = self.rng.uniform(6, 25)
        return Emitter(modulation, snr_db, bandwidth_hz, offset_hz, place, burst_seconds=None)

    def _draw_channels_hz(self, spacing_hz: float, max_count: int) -> list[float]:
        """Return the centers of up to `max_count` distinct channels of a raster."""
        channel_count = int(USABLE_BAND_FRACTION * self.rate_hz / spacing_hz)
        indices = self.rng.choice(channel_count, min(max_count, channel_count), replace=False)
        raster_offset_hz = self.draw_offset_hz(channel_count * spacing_hz)
        return ((indices - (channel_count - 1) / 2) * spacing_hz + raster_offset_hz).tolist()
