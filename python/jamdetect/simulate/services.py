"""Scenes of particular radio services: a LoRa gateway, and GPS under swept jammers."""

from dataclasses import replace

import numpy as np

from jamdetect.geometry import SPEED_OF_LIGHT_M_PER_S, Geometry
from jamdetect.simulate.emitters import Emitter
from jamdetect.simulate.front_end import FrontEnd
from jamdetect.simulate.jammers import Jammer
from jamdetect.simulate.kernels import derive_key
from jamdetect.simulate.propagation import Place
from jamdetect.simulate.scene import Scene

LORA_CENTER_HZ, LORA_BANDWIDTH_HZ = 867.4e6, 125e3
LORA_CHANNELS_HZ = (-300e3, -100e3, 100e3, 300e3)
# Fraction of the nodes at each spreading factor. Most are near the gateway and use a low one.
LORA_NODE_FRACTIONS = {7: 0.35, 8: 0.2, 9: 0.15, 10: 0.12, 11: 0.1, 12: 0.08}

GPS_L1_HZ = 1575.42e6
# About 9 µs, and not an integer number of samples at common sample rates.
SWEEP_PERIOD_SECONDS = 9.04e-6
# A free-running jammer is not tuned to the receiver, so no line of its comb lies on DC.
SWEEP_OFFSET_HZ = 41e3


def make_lora_gateway_scene(seed: int, antennas: int = 1, rate_hz: float = 1e6) -> Scene:
    """Return 60 s without jamming: 100 nodes, all inactive during the first second."""
    rng = np.random.default_rng(derive_key(seed, "lora"))

    def make_emitter(spreading_factor: int, snr_db: float, pause_seconds: float) -> Emitter:
        symbol_seconds = 2**spreading_factor / LORA_BANDWIDTH_HZ
        return Emitter(
            "lora",
            snr_db,
            LORA_BANDWIDTH_HZ,
            float(rng.choice(LORA_CHANNELS_HZ)) + rng.uniform(-5e3, 5e3),
            Place(echo_db=-12.0),
            burst_seconds=(30 * symbol_seconds, 55 * symbol_seconds),
            pause_seconds=pause_seconds,
            start_seconds=1.1,
            spreading_factor=spreading_factor,
        )

    factors = [
        factor
        for factor, fraction in LORA_NODE_FRACTIONS.items()
        for _ in range(round(100 * fraction))
    ]
    # A higher spreading factor implies a more distant node, and so a lower SNR.
    nodes = [
        make_emitter(factor, rng.uniform(0, 30) - 4 * (factor - 7), 100.0) for factor in factors
    ]
    downlinks = [make_emitter(factor, 52.0, 15.0) for factor in (7, 9)]
    return Scene(
        Geometry.with_half_wavelength_spacing(antennas, LORA_CENTER_HZ),
        rate_hz,
        LORA_CENTER_HZ,
        60.0,
        (*nodes, *downlinks),
        front_end=FrontEnd(noise_dbfs=-45.0, bits=12),
        seed=seed,
    )


def make_gnss_sweep_scene(seed: int, antennas: int = 1, rate_hz: float = 10e6) -> Scene:
    """Return 50 ms under a jammer that sweeps 10 MHz, on from the first sample to the last."""
    return _make_gps_scene(seed, antennas, rate_hz, 0.05, _make_chirp_jammer(20.0, 10e6))


def make_gnss_wide_sweep_scene(seed: int, antennas: int = 1, rate_hz: float = 10e6) -> Scene:
    """Return 50 ms under a jammer that sweeps 35 MHz, which shows as clipped pulses."""
    return _make_gps_scene(seed, antennas, rate_hz, 0.05, _make_chirp_jammer(28.0, 35e6))


def make_gnss_free_sweep_scene(seed: int, antennas: int = 1, rate_hz: float = 10e6) -> Scene:
    """Return 50 ms under a free-running oscillator that sweeps 10 MHz in a rounded sawtooth."""
    jammer = replace(_make_chirp_jammer(20.0, 10e6), kind="free-running", rise_fraction=0.92)
    return _make_gps_scene(seed, antennas, rate_hz, 0.05, jammer)


def make_gnss_free_wide_sweep_scene(seed: int, antennas: int = 1, rate_hz: float = 10e6) -> Scene:
    """Return 50 ms under a free-running triangle over 35 MHz, which turns inside the band."""
    jammer = replace(_make_chirp_jammer(28.0, 35e6), kind="free-running", offset_hz=14e6)
    return _make_gps_scene(seed, antennas, rate_hz, 0.05, jammer)


def make_gnss_agc_scene(seed: int, antennas: int = 1, rate_hz: float = 4e6) -> Scene:
    """Return 2 s of 2-bit samples with automatic gain, and a free-running sweep from 1.2 s."""
    jammer = replace(
        _make_chirp_jammer(15.0, 10e6), kind="free-running", start_seconds=1.2, seconds=0.4
    )
    # At −3 dBFS the outer levels begin at one standard deviation, which is optimal for 2 bits.
    front_end = FrontEnd(
        noise_dbfs=-3.0, mismatch_db=0.3, dc_db=None, bits=2, mid_rise=True, agc_seconds=0.005
    )
    return replace(_make_gps_scene(seed, antennas, rate_hz, 2.0, jammer), front_end=front_end)


def make_drive_by_scene(seed: int, antennas: int = 1, rate_hz: float = 2.4e6) -> Scene:
    """Return 30 s in which a car with a swept jammer passes 10 m away at 25 m/s."""
    seconds, speed_m_per_s, min_distance_m, loss_exponent = 30.0, 25.0, 10.0, 3.0
    closest_approach_seconds = np.random.default_rng(derive_key(seed, "road")).uniform(14, 17)
    times_seconds = closest_approach_seconds + np.arange(-340, 341) / 20
    relative_distances = np.hypot(
        1, speed_m_per_s * (times_seconds - closest_approach_seconds) / min_distance_m
    )
    losses_db = 10 * loss_exponent * np.log10(relative_distances)
    jammer = replace(
        _make_chirp_jammer(25.0, 10e6),
        levels_db=tuple(zip(times_seconds.tolist(), (-losses_db).tolist(), strict=True)),
        fading_hz=speed_m_per_s * GPS_L1_HZ / SPEED_OF_LIGHT_M_PER_S,
    )
    return _make_gps_scene(seed, antennas, rate_hz, seconds, jammer)


def _make_chirp_jammer(jnr_db: float, sweep_hz: float) -> Jammer:
    return Jammer(
        "chirp",
        jnr_db,
        offset_hz=SWEEP_OFFSET_HZ,
        bandwidth_hz=sweep_hz,
        period_seconds=SWEEP_PERIOD_SECONDS,
    )


def _make_gps_scene(
    seed: int, antennas: int, rate_hz: float, seconds: float, jammer: Jammer
) -> Scene:
    """Return a scene of noise and `jammer`. GPS signals, far below the noise, are omitted."""
    return Scene(
        Geometry.with_half_wavelength_spacing(antennas, GPS_L1_HZ),
        rate_hz,
        GPS_L1_HZ,
        seconds,
        jammers=(jammer,),
        front_end=FrontEnd(noise_dbfs=-31.0, dc_db=-10.0, bits=8),
        seed=seed,
    )
