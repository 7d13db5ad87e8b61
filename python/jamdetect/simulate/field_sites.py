"""Scenes without jamming whose propagation, traffic and receiver behave as at real sites."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from jamdetect.geometry import Geometry
from jamdetect.simulate.emitters import Emitter
from jamdetect.simulate.fading import Fading
from jamdetect.simulate.field_traffic import LONG_PACKET_SECONDS, TrafficSampler
from jamdetect.simulate.front_end import FrontEnd, RepeatedBuffer
from jamdetect.simulate.kernels import derive_key
from jamdetect.simulate.level_changes import LevelChange
from jamdetect.simulate.scene import Scene
from jamdetect.simulate.sites import FREQUENCY_HZ, site

DEFAULT_ANTENNA_COUNT, DEFAULT_RATE_HZ, DEFAULT_SECONDS = 4, 500e3, 10.0
FAULT_START_SECONDS = 1.5
DAY_SECONDS = 86_400.0
VISITOR_COUNT = 12


def _draw_indoor_fadings(sampler: TrafficSampler, count: int) -> list[Fading]:
    """Return `count` channels that the same walking people disturb."""
    walk_interval_seconds, walk_seed = sampler.draw_seconds(2, 12), sampler.draw_count(0, 2**62)
    return [
        Fading(
            sampler.rng.uniform(2, 16),
            sampler.draw_hz(1, 12),
            sampler.rng.uniform(0, 1.5),
            sampler.draw_seconds(3, 20),
            walk_interval_seconds,
            walk_seed,
        )
        for _ in range(count)
    ]


def _draw_indoor_traffic(sampler: TrafficSampler) -> list[Emitter]:
    fadings = _draw_indoor_fadings(sampler, sampler.draw_count(2, 6))
    return [sampler.draw_packet_link(fading) for fading in fadings]


def _draw_mobile_traffic(sampler: TrafficSampler) -> list[Emitter]:
    link_count = sampler.draw_count(2, 6)
    return [sampler.draw_packet_link(sampler.draw_mobile_fading()) for _ in range(link_count)]


def _draw_industrial_traffic(sampler: TrafficSampler) -> list[Emitter]:
    links = [sampler.draw_packet_link() for _ in range(sampler.draw_count(2, 5))]
    spurs = [sampler.draw_drifting_spur() for _ in range(sampler.draw_count(1, 3))]
    return [*links, *spurs, sampler.draw_mains_impulses()]


def _draw_ism_traffic(sampler: TrafficSampler) -> list[Emitter]:
    return [sampler.draw_rare_device() for _ in range(sampler.draw_count(100, 400))]


def _draw_cellular_traffic(sampler: TrafficSampler) -> list[Emitter]:
    return [sampler.draw_continuous_link("downlink", 0.3, 0.8)]


def _draw_link_traffic(sampler: TrafficSampler) -> list[Emitter]:
    return [sampler.draw_continuous_link(sampler.draw_choice("qpsk", "ofdm", "fsk"), 0.08, 0.6)]


FIELD_SITES: dict[str, Callable[[TrafficSampler], Sequence[Emitter]]] = {
    "indoor": _draw_indoor_traffic,
    "mobile": _draw_mobile_traffic,
    "hopping": TrafficSampler.draw_hopping_devices,
    "cellular": _draw_cellular_traffic,
    "industrial": _draw_industrial_traffic,
    "ism": _draw_ism_traffic,
    "voice": TrafficSampler.draw_voice_channels,
    "broadcast": TrafficSampler.draw_broadcast_stations,
    "link": _draw_link_traffic,
}


def make_field_site(
    name: str, seed: int, antennas: int = DEFAULT_ANTENNA_COUNT, rate_hz: float = DEFAULT_RATE_HZ
) -> Scene:
    """Return the site `name` of FIELD_SITES. `seed` draws its emitters and its receiver."""
    # Constructing the scene first validates `rate_hz`.
    geometry = Geometry.with_half_wavelength_spacing(antennas, FREQUENCY_HZ)
    scene = Scene(geometry, rate_hz, FREQUENCY_HZ, DEFAULT_SECONDS, seed=seed)
    sampler = TrafficSampler(np.random.default_rng(derive_key(seed, name)), rate_hz)
    emitters = tuple(FIELD_SITES[name](sampler))
    return replace(scene, emitters=emitters, front_end=_draw_front_end(sampler))


make_indoor_scene = partial(make_field_site, "indoor")
make_mobile_scene = partial(make_field_site, "mobile")
make_hopping_scene = partial(make_field_site, "hopping")
make_cellular_scene = partial(make_field_site, "cellular")
make_industrial_scene = partial(make_field_site, "industrial")
make_ism_scene = partial(make_field_site, "ism")
make_voice_scene = partial(make_field_site, "voice")
make_broadcast_scene = partial(make_field_site, "broadcast")
make_link_scene = partial(make_field_site, "link")


def make_changing_scene(
    seed: int,
    antennas: int = DEFAULT_ANTENNA_COUNT,
    rate_hz: float = DEFAULT_RATE_HZ,
    seconds: float = 30.0,
) -> Scene:
    """Return an indoor site with daily drift, rain, and devices that appear and disappear.

    The drift follows the time of day, so only a scene of hours shows it. The rain and the devices
    are spread over `seconds`.
    """
    scene = make_field_site("indoor", seed, antennas, rate_hz)
    sampler = TrafficSampler(np.random.default_rng(derive_key(seed, "changing")), rate_hz)
    rng, day_count = sampler.rng, int(seconds / DAY_SECONDS) + 1
    # The first day is already in progress, so that the drift has a slope at the start.
    first_day_seconds = -rng.uniform(0.05, 0.25) * DAY_SECONDS
    drift = [
        LevelChange(
            first_day_seconds + day_index * DAY_SECONDS,
            DAY_SECONDS / 2,
            0.0,
            gain_db=rng.uniform(-2, 2),
            noise_db=rng.uniform(1, 5),
        )
        for day_index in range(day_count + 1)
    ]
    rain = [
        LevelChange(
            rng.uniform(0.15, 0.85) * seconds,
            min(rng.uniform(120, 900), seconds / 6),
            min(rng.uniform(600, 10_000), seconds / 6),
            noise_db=rng.uniform(0.2, 1),
            signal_db=-rng.uniform(2, 8),
        )
        for _ in range(day_count // 2 + 1)
    ]
    links = [
        sampler.draw_packet_link(fading, LONG_PACKET_SECONDS)
        for fading in _draw_indoor_fadings(sampler, 3)
    ]
    visitors = [sampler.draw_visitor(seconds) for _ in range(VISITOR_COUNT)]
    rare_devices = [sampler.draw_rare_device() for _ in range(sampler.draw_count(10, 30))]
    return replace(
        scene,
        seconds=seconds,
        emitters=(*links, *visitors, *rare_devices),
        front_end=replace(scene.front_end, level_changes=(*drift, *rain)),
    )


def make_repeated_buffer_scene(seed: int, antennas: int = 4, rate_hz: float = 1e6) -> Scene:
    """Return a stable site whose source starts to repeat a buffer of 2¹⁰ to 2¹⁸ samples."""
    sample_count = 2 ** (10 + derive_key(seed, "buffer") % 9)
    front_end = FrontEnd(repeated_buffer=RepeatedBuffer(FAULT_START_SECONDS, sample_count))
    return _make_fault_scene(seed, antennas, rate_hz, front_end)


def make_desensitized_scene(seed: int, antennas: int = 4, rate_hz: float = 1e6) -> Scene:
    """Return a stable site where all signals fall by 45 dB, and the noise floor by 8 dB."""
    change = LevelChange(FAULT_START_SECONDS, signal_db=-45.0, noise_db=-8.0)
    front_end = FrontEnd(level_changes=(change,))
    return _make_fault_scene(seed, antennas, rate_hz, front_end)


def make_low_gain_scene(seed: int, antennas: int = 4, rate_hz: float = 1e6) -> Scene:
    """Return a stable site whose noise has an RMS of 0.3 LSB in I and in Q, at 8 bits."""
    return _make_fault_scene(seed, antennas, rate_hz, FrontEnd(noise_dbfs=-49.6, bits=8))


def _make_fault_scene(seed: int, antennas: int, rate_hz: float, front_end: FrontEnd) -> Scene:
    return replace(site(seed, antennas=antennas, rate_hz=rate_hz, seconds=4.0), front_end=front_end)


def _draw_front_end(sampler: TrafficSampler) -> FrontEnd:
    rng = sampler.rng
    # The periods of the gain drift are fixed, so a site with a longer time scale gets less of it.
    drift_db = rng.uniform(0.05, 0.5) / sampler.time_scale
    return FrontEnd(
        roll_off_db=rng.uniform(1, 9),
        mismatch_db=rng.uniform(0.5, 2.5),
        drift_db=drift_db,
        dc_db=rng.uniform(-15, 8),
        bits=16,
        crystal_offset_hz=rng.uniform(-3e3, 3e3) / sampler.time_scale,
        crystal_drift_hz=sampler.draw_hz(20, 500),
        startup_seconds=sampler.draw_choice(0.0, sampler.draw_seconds(0.001, 0.03)),
    )
