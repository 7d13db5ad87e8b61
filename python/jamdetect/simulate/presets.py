"""The table of named scenes. To add one, write a factory function and list it in `PRESETS`."""

import inspect
import pkgutil
from typing import Any

from jamdetect.errors import InputError
from jamdetect.simulate.scene import Scenario, Scene

# Name: (`module:function` in this package, summary). The function takes the seed, and
# `antennas` and `rate_hz` if they are configurable, and returns a `Scenario`.
PRESETS = {
    "single": (
        "sites:make_single_scene",
        "1 antenna, 3 QPSK emitters; after 1 s each jammer at 10 dB",
    ),
    "dual": ("sites:make_dual_scene", "The same on 2 antennas"),
    "quad": ("sites:make_quad_scene", "The same on 4 antennas"),
    "octal": ("sites:make_octal_scene", "The same on 8 antennas, with 5 emitters"),
    "crowded": ("sites:make_crowded_scene", "As quad, with 6 emitters"),
    "restless": (
        "sites:make_restless_scene",
        "As quad; the emitters turn and scatter, the gain drifts",
    ),
    "mixed": ("sites:make_mixed_scene", "As quad, with OFDM, FSK, on-off keying and QPSK"),
    "carrier": ("sites:make_carrier_scene", "As quad, with an always-on carrier and spurs"),
    "newcomer": ("sites:make_newcomer_scene", "No jammer; a new FSK device appears after 1.2 s"),
    "creeping": ("sites:make_creeping_scene", "After 2 s, noise creeps from -20 to +20 dB in 10 s"),
    "indoor": (
        "field_sites:make_indoor_scene",
        "No jammer; packet links whose channels change when someone walks",
    ),
    "mobile": (
        "field_sites:make_mobile_scene",
        "No jammer; packet links with Rayleigh-like fading and shadowing",
    ),
    "hopping": ("field_sites:make_hopping_scene", "No jammer; up to 14 frequency hopping devices"),
    "cellular": (
        "field_sites:make_cellular_scene",
        "No jammer; an OFDM downlink with pilots and a varying load",
    ),
    "industrial": (
        "field_sites:make_industrial_scene",
        "No jammer; packet links, mains impulses and drifting spurs",
    ),
    "ism": ("field_sites:make_ism_scene", "No jammer; hundreds of rare OOK and FSK devices"),
    "voice": ("field_sites:make_voice_scene", "No jammer; push-to-talk FM calls"),
    "broadcast": (
        "field_sites:make_broadcast_scene",
        "No jammer; continuous FM broadcast stations",
    ),
    "link": ("field_sites:make_link_scene", "No jammer; one continuous digital link"),
    "changing": (
        "field_sites:make_changing_scene",
        "No jammer; as indoor, with rain and visiting devices; 30 s",
    ),
    "repeated-buffer": (
        "field_sites:make_repeated_buffer_scene",
        "No jammer; after 1.5 s the source repeats a buffer",
    ),
    "desensitized": (
        "field_sites:make_desensitized_scene",
        "No jammer; after 1.5 s all signals fall by 45 dB",
    ),
    "low-gain": (
        "field_sites:make_low_gain_scene",
        "No jammer; the noise is below one step of an 8-bit ADC",
    ),
    "lora": (
        "services:make_lora_gateway_scene",
        "No jammer; 100 new LoRa nodes, downlinks that clip; 60 s",
    ),
    "gnss-sweep": (
        "services:make_gnss_sweep_scene",
        "A 10 MHz sweep every 9 us, on throughout; 50 ms",
    ),
    "gnss-wide-sweep": (
        "services:make_gnss_wide_sweep_scene",
        "The same over 35 MHz: clipped pulses",
    ),
    "gnss-free-sweep": (
        "services:make_gnss_free_sweep_scene",
        "As gnss-sweep, from a free-running oscillator",
    ),
    "gnss-free-wide-sweep": (
        "services:make_gnss_free_wide_sweep_scene",
        "A free-running 35 MHz triangle that turns inside the band",
    ),
    "gnss-agc": (
        "services:make_gnss_agc_scene",
        "2-bit samples with automatic gain; a sweep after 1.2 s",
    ),
    "drive-by": (
        "services:make_drive_by_scene",
        "A car with a swept jammer passes a GPS monitor; 30 s",
    ),
    "one-ring": (
        "one_ring:make_one_ring_scenario",
        "The OPDAD paper: 16 antennas, 4 users; bursts after 1.25 s",
    ),
    "uplink": (
        "uplink:make_uplink_scenario",
        "The JSTS paper: 2000 spread devices; 8 jammers after 2.2 s",
    ),
}


def make_scenario(name: str, seed: int = 1, **options: Any) -> Scenario:
    """Return the named scenario for `seed`."""
    if name not in PRESETS:
        raise InputError(f"no scene {name!r}: choose {', '.join(PRESETS)}")
    factory = pkgutil.resolve_name(f"jamdetect.simulate.{PRESETS[name][0]}")
    try:
        inspect.signature(factory).bind(seed, **options)
    except TypeError as error:
        raise InputError(f"invalid options for the scene {name}: {error}") from error
    return factory(seed, **options)


def preset(name: str, seed: int = 1, **options: Any) -> Scene:
    """Return the named `Scene` for `seed`, to render or to modify with `dataclasses.replace`.

    >>> preset("quad", seed=2, antennas=5, rate_hz=2.4e6).receiver.antennas
    5
    """
    scene = make_scenario(name, seed, **options)
    if not isinstance(scene, Scene):
        raise InputError(
            f"the scene {name} has a model of its own, and is not a configurable Scene"
        )
    return scene
