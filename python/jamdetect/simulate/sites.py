"""Scenes of a shared band with bursty traffic, drawn from a seed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jamdetect.geometry import Geometry
from jamdetect.simulate.emitters import Emitter, Modulation
from jamdetect.simulate.front_end import FrontEnd
from jamdetect.simulate.jammers import JAMMER_KINDS, Jammer
from jamdetect.simulate.kernels import derive_key
from jamdetect.simulate.propagation import Place
from jamdetect.simulate.scene import Scene
from jamdetect.simulate.schedules import ladder

FREQUENCY_HZ = 868e6
MIXED_MODULATIONS: tuple[Modulation, ...] = ("ofdm", "fsk", "ook", "qpsk")


def site(
    seed: int = 1,
    *,
    antennas: int = 4,
    rate_hz: float = 1e6,
    emitters: int = 3,
    modulations: Sequence[Modulation] = ("qpsk",),
    restless: bool = False,
    seconds: float = 2.0,
) -> Scene:
    """Return a scene without jamming: emitters at 10 to 25 dB SNR, each with an echo.

    With `restless`, their bearings rotate, they have diffuse scattering, and the receiver's gain
    drift is larger.
    """
    rng = np.random.default_rng(derive_key(seed, "site"))
    # Narrowband devices transmit longer bursts.
    time_scale = max(250e3 / rate_hz, 1)

    def draw_emitter(modulation: Modulation) -> Emitter:
        normalized_bandwidth = rng.uniform(
            *((0.03, 0.15) if modulation in ("fsk", "ook") else (0.12, 0.6))
        )
        place = Place(
            echo_db=rng.uniform(-20, -10),
            echo_delay_samples=int(rng.integers(1, 4)),
            turn_deg_per_second=restless * rng.uniform(-3, 3),
            scatter=restless * 0.1,
        )
        return Emitter(
            modulation,
            rng.uniform(10, 25),
            normalized_bandwidth * rate_hz,
            rng.uniform(-1, 1) * (0.42 - normalized_bandwidth / 2) * rate_hz,
            place,
            burst_seconds=(0.001 * time_scale, 0.005 * time_scale),
            pause_seconds=0.009 * time_scale,
        )

    return Scene(
        Geometry.with_half_wavelength_spacing(antennas, FREQUENCY_HZ),
        rate_hz,
        FREQUENCY_HZ,
        seconds,
        tuple(draw_emitter(modulations[index % len(modulations)]) for index in range(emitters)),
        front_end=FrontEnd(drift_db=1.0 if restless else 0.2),
        seed=seed,
    )


def add_jammer_of_each_kind(scene: Scene) -> Scene:
    """Return `scene` with 80 ms of each kind of jammer at 10 dB, after one clean second."""
    # One antenna cannot distinguish a look-alike from the emitter that it imitates.
    kinds = [kind for kind in JAMMER_KINDS if kind != "lookalike" or scene.geometry.antennas > 1]
    jammers = ladder(kinds, [10], scene.rate_hz, seconds=0.08, pause_seconds=0.07, seed=scene.seed)
    return replace(scene, jammers=jammers)


def _make_jammed_site(seed: int, antennas: int = 4, rate_hz: float = 1e6, **options: Any) -> Scene:
    return add_jammer_of_each_kind(site(seed, antennas=antennas, rate_hz=rate_hz, **options))


make_single_scene = partial(_make_jammed_site, antennas=1)
make_dual_scene = partial(_make_jammed_site, antennas=2)
make_quad_scene = partial(_make_jammed_site, antennas=4)
make_octal_scene = partial(_make_jammed_site, antennas=8, emitters=5)
make_crowded_scene = partial(_make_jammed_site, emitters=6)
make_restless_scene = partial(_make_jammed_site, restless=True)
make_mixed_scene = partial(_make_jammed_site, emitters=4, modulations=MIXED_MODULATIONS)


def make_carrier_scene(seed: int, antennas: int = 4, rate_hz: float = 1e6) -> Scene:
    """Return a site with a continuous modulated carrier, and two spurs."""
    scene = _make_jammed_site(seed, antennas, rate_hz)
    continuous_carrier = Emitter("qpsk", 12.0, 0.06 * rate_hz, -0.31 * rate_hz, burst_seconds=None)
    spurs = ((0.125 * rate_hz, -5.0), (-0.2173 * rate_hz, -12.0))
    return replace(
        scene, emitters=(*scene.emitters, continuous_carrier), front_end=FrontEnd(spurs=spurs)
    )


def make_newcomer_scene(seed: int, antennas: int = 4, rate_hz: float = 1e6) -> Scene:
    """Return a site without jamming, where an FSK device starts transmitting at 1.2 s."""
    scene = site(seed, antennas=antennas, rate_hz=rate_hz, seconds=3.0)
    device = Emitter(
        "fsk",
        18.0,
        0.08 * rate_hz,
        0.27 * rate_hz,
        Place(echo_db=-15.0),
        burst_seconds=(0.008, 0.02),
        pause_seconds=0.25,
        start_seconds=1.2,
    )
    return replace(scene, emitters=(*scene.emitters, device))


def make_creeping_scene(seed: int, antennas: int = 4, rate_hz: float = 1e6) -> Scene:
    """Return a site where, from 2 s, a noise jammer ramps from −20 to +20 dB JNR in 10 s."""
    jammer = Jammer("noise", 20.0, 2.0, place=Place(echo_db=-15.0), levels_db=((0, -40), (10, 0)))
    return replace(site(seed, antennas=antennas, rate_hz=rate_hz, seconds=12.5), jammers=(jammer,))
