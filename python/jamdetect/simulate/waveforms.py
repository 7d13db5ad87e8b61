"""Baseband waveform generators, centered on 0 Hz and with unit mean power.

Each generator returns samples [start, start + count) of the signal seeded by `key`, as complex64.
`bandwidth` is the occupied fraction of the sample rate.
"""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from jamdetect.simulate.kernels import (
    PHASE_COUNT,
    TAP_COUNT,
    compute_phasors,
    derive_key,
    draw_symbols,
    draw_uniform,
    generate_gaussian,
    interpolate_symbols,
    shift_frequency,
)

Waveform = Callable[[int, int, int], np.ndarray]

QPSK_ROLL_OFF = 0.35
OFDM_CARRIER_COUNT, OFDM_USED_CARRIER_COUNT, OFDM_PREFIX_LENGTH = 64, 52, 16
LORA_UPCHIRP_COUNT, LORA_DOWNCHIRP_COUNT = 10, 2.25
# The downlink has the resource grid of a 3 MHz LTE cell, at any bandwidth.
DOWNLINK_CARRIER_COUNT, DOWNLINK_PREFIX_LENGTH = 256, 18
DOWNLINK_BLOCK_COUNT, CARRIERS_PER_BLOCK, SYMBOLS_PER_SLOT, SLOTS_PER_FRAME = 15, 12, 7, 20
PILOT_SPACING = 6
# First pilot carrier of each symbol of a slot that has pilots.
PILOT_OFFSETS = {0: 0, 4: 3}
# Correlation time of the downlink's load, in slots.
LOAD_CORRELATION_SLOTS = 400
# Time constant of an impulse's amplitude, in units of 1 / bandwidth.
IMPULSE_DECAY = 8
HOP_FREQUENCY_COUNT = 256

_QPSK = np.exp(0.5j * np.pi * (np.arange(4) + 0.5)).astype(np.complex64)
_ON_OFF = np.array([0, 2**0.5], np.complex64)
_OFDM_CARRIERS = np.r_[1 : OFDM_USED_CARRIER_COUNT // 2 + 1, -OFDM_USED_CARRIER_COUNT // 2 : 0]
_SIGNS = np.array([-1.0, 1.0])
# Offset in symbols of each tap from the pulse center, shaped (PHASE_COUNT, TAP_COUNT).
_LAGS = (
    np.arange(TAP_COUNT)
    - (TAP_COUNT // 2 - 1)
    - (np.arange(PHASE_COUNT)[:, np.newaxis] + 0.5) / PHASE_COUNT
)


def generate_qpsk(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """Root-raised-cosine QPSK."""
    return _shape_pulses(
        partial(draw_symbols, _QPSK, key),
        _design_root_raised_cosine(QPSK_ROLL_OFF),
        bandwidth / (1 + QPSK_ROLL_OFF),
        start,
        count,
    )


def generate_ofdm(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """QPSK on 52 of 64 carriers with a cyclic prefix, as in 802.11a."""
    used_count = OFDM_USED_CARRIER_COUNT

    def draw_grid(first_index: int, symbol_count: int) -> np.ndarray:
        data = draw_symbols(_QPSK, key, first_index * used_count, symbol_count * used_count)
        return data.reshape(symbol_count, used_count)

    return _modulate_ofdm(
        draw_grid, _OFDM_CARRIERS, OFDM_CARRIER_COUNT, OFDM_PREFIX_LENGTH, bandwidth, start, count
    )


def generate_downlink(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """OFDM with periodic pilots, and data blocks whose load varies. Full load has unit power."""
    used_count = DOWNLINK_BLOCK_COUNT * CARRIERS_PER_BLOCK
    load_key, schedule_key, pilot_key = (
        derive_key(key, label) for label in ("load", "schedule", "pilots")
    )
    pilots = draw_symbols(_QPSK, pilot_key, 0, SLOTS_PER_FRAME * used_count).reshape(-1, used_count)

    def draw_grid(first_index: int, symbol_count: int) -> np.ndarray:
        first_slot_index, offset = divmod(first_index, SYMBOLS_PER_SLOT)
        slot_count = (offset + symbol_count) // SYMBOLS_PER_SLOT + 1
        loads = 0.45 + 0.35 * generate_real_noise(
            1 / LOAD_CORRELATION_SLOTS, load_key, first_slot_index, slot_count
        )
        priorities = draw_uniform(
            schedule_key, first_slot_index * DOWNLINK_BLOCK_COUNT, slot_count * DOWNLINK_BLOCK_COUNT
        )
        is_scheduled = priorities.reshape(slot_count, -1) < loads[:, np.newaxis]
        slot_size = SYMBOLS_PER_SLOT * used_count
        data = draw_symbols(_QPSK, key, first_slot_index * slot_size, slot_count * slot_size)
        grid = data.reshape(slot_count, SYMBOLS_PER_SLOT, used_count)
        grid *= np.repeat(is_scheduled, CARRIERS_PER_BLOCK, axis=1)[:, np.newaxis]
        slot_pilots = pilots[(first_slot_index + np.arange(slot_count)) % SLOTS_PER_FRAME]
        for symbol_index, first_carrier in PILOT_OFFSETS.items():
            carriers = slice(first_carrier, None, PILOT_SPACING)
            grid[:, symbol_index, carriers] = slot_pilots[:, carriers]
        return grid.reshape(-1, used_count)[offset : offset + symbol_count]

    used_carriers = np.r_[-used_count // 2 : 0, 1 : used_count // 2 + 1]
    return _modulate_ofdm(
        draw_grid,
        used_carriers,
        DOWNLINK_CARRIER_COUNT,
        DOWNLINK_PREFIX_LENGTH,
        bandwidth,
        start,
        count,
    )


def generate_fsk(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """Binary FSK of index 1: each symbol advances the phase by ±π."""
    time = np.arange(start, start + count) * (bandwidth / 2)
    symbol_indices = np.floor(time)
    return compute_phasors(
        (symbol_indices + _hold_symbols(_SIGNS, key, symbol_indices) * (time - symbol_indices)) / 2
    )


def generate_ook(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """On-off keying with rounded edges."""
    return _shape_pulses(
        partial(draw_symbols, _ON_OFF, key),
        _design_rounded_rectangle(),
        bandwidth / 2,
        start,
        count,
    )


def generate_lora(
    bandwidth: float, spreading_factor: int, key: int, start: int, count: int
) -> np.ndarray:
    """A LoRa packet: the preamble's upchirps and downchirps, then cyclically shifted upchirps."""
    chip_count = 2**spreading_factor
    time = np.arange(start, start + count) * (bandwidth / chip_count)
    in_payload = time >= LORA_UPCHIRP_COUNT + LORA_DOWNCHIRP_COUNT
    direction = np.where((time >= LORA_UPCHIRP_COUNT) & ~in_payload, -1, 1)
    time -= in_payload * (LORA_DOWNCHIRP_COUNT % 1)
    value = _hold_symbols(np.arange(chip_count) / chip_count, key, np.floor(time)) * in_payload
    return compute_phasors(
        direction * chip_count * (compute_sweep_phase(time + value) - compute_sweep_phase(value))
    )


def generate_noise(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """Gaussian noise, flat across `bandwidth`."""
    if bandwidth >= 1:
        return generate_gaussian(key, start, count)
    return _shape_pulses(
        partial(generate_gaussian, key),
        _design_root_raised_cosine(0.0),
        bandwidth,
        start,
        count,
    )


def generate_tone(key: int, start: int, count: int) -> np.ndarray:
    """An unmodulated carrier."""
    return np.ones(count, np.complex64)


def generate_real_noise(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """Real Gaussian noise of unit variance, flat within ±`bandwidth` / 2, as float32."""
    return generate_noise(bandwidth, key, start, count).real * np.float32(2**0.5)


def generate_impulse(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """Noise that decays exponentially from unit power."""
    decay = np.exp(np.arange(start, start + count) * (-bandwidth / IMPULSE_DECAY))
    return generate_noise(bandwidth, key, start, count) * decay.astype(np.float32)


def generate_multitone(
    tone_count: int, bandwidth: float, key: int, start: int, count: int
) -> np.ndarray:
    """Equally spaced carriers with random phases. The outer two are `bandwidth` apart."""
    samples = np.zeros(count, np.complex64)
    frequencies = np.linspace(-bandwidth / 2, bandwidth / 2, tone_count)
    for frequency, phase_cycles in zip(frequencies, draw_uniform(key, 0, tone_count), strict=True):
        tone = np.full(count, tone_count**-0.5, np.complex64)
        shift_frequency(tone, phase_cycles + frequency * start, frequency)
        samples += tone
    return samples


def generate_hops(
    dwell_samples: float, bandwidth: float, key: int, start: int, count: int
) -> np.ndarray:
    """A carrier that moves to a random frequency every `dwell_samples`."""
    sample_indices = np.arange(start, start + count)
    alphabet = np.linspace(-bandwidth / 2, bandwidth / 2, HOP_FREQUENCY_COUNT)
    frequencies = _hold_symbols(alphabet, key, np.floor(sample_indices / dwell_samples))
    return compute_phasors(frequencies * sample_indices)


def generate_fm_noise(bandwidth: float, key: int, start: int, count: int) -> np.ndarray:
    """A carrier that is frequency modulated by noise, with an RMS deviation of `bandwidth` / 5."""
    return compute_phasors(_generate_fm_phase(bandwidth / 5, bandwidth / 16, key, start, count))


def generate_program_fm(
    deviation_ratio: float,
    audio_ratio: float,
    syllable_length: float,
    bandwidth: float,
    key: int,
    start: int,
    count: int,
) -> np.ndarray:
    """FM by audio whose level varies. In the audio's pauses, only the carrier remains.

    The RMS deviation at full level and the highest audio frequency are given as ratios to
    `bandwidth`. `syllable_length` is the level's correlation time, in units of 1 / `bandwidth`.
    """
    levels = generate_real_noise(
        bandwidth / syllable_length, derive_key(key, "level"), start, count
    )
    phase_cycles = _generate_fm_phase(
        deviation_ratio * bandwidth, audio_ratio * bandwidth, key, start, count
    )
    return compute_phasors(phase_cycles * np.clip(0.55 + 0.5 * levels, 0, 1))


# The generators whose only parameter is the bandwidth, by modulation.
MODULATORS: dict[str, Callable[[float, int, int, int], np.ndarray]] = {
    "qpsk": generate_qpsk,
    "ofdm": generate_ofdm,
    "fsk": generate_fsk,
    "ook": generate_ook,
    # At 10 kHz: audio up to 3 kHz, with syllables of 0.2 s.
    "voice": partial(generate_program_fm, 0.12, 0.3, 2e3),
    # At 180 kHz: audio up to 15 kHz, whose level changes in about 0.5 s.
    "broadcast": partial(generate_program_fm, 0.18, 0.083, 9e4),
    "downlink": generate_downlink,
    "impulse": generate_impulse,
}


def compute_sweep_phase(periods: np.ndarray) -> np.ndarray:
    """Return the phase in cycles of a sawtooth sweep from −1/2 to 1/2 cycles per period."""
    fraction = periods - np.floor(periods)
    return fraction * (fraction - 1) / 2


def _generate_fm_phase(
    rms_deviation: float, max_audio_frequency: float, key: int, start: int, count: int
) -> np.ndarray:
    """Return a low-pass phase in cycles. Integrating a frequency instead would prevent seeking."""
    rms_phase_cycles = rms_deviation * math.sqrt(3) / (math.tau * max_audio_frequency)
    return rms_phase_cycles * generate_real_noise(2 * max_audio_frequency, key, start, count)


def _modulate_ofdm(
    draw_grid: Callable[[int, int], np.ndarray],
    used_carriers: np.ndarray,
    carrier_count: int,
    prefix_length: int,
    bandwidth: float,
    start: int,
    count: int,
) -> np.ndarray:
    """Modulate `draw_grid(first_symbol_index, symbol_count)`, shaped (symbols, used carriers)."""
    symbol_length, used_count = carrier_count + prefix_length, len(used_carriers)

    def generate_chips(first_index: int, value_count: int) -> np.ndarray:
        first_symbol_index, offset = divmod(first_index, symbol_length)
        symbol_count = (offset + value_count) // symbol_length + 1
        grid = np.zeros((symbol_count, carrier_count), np.complex64)
        scale = carrier_count / used_count**0.5
        grid[:, used_carriers] = draw_grid(first_symbol_index, symbol_count) * scale
        bodies = np.fft.ifft(grid).astype(np.complex64)
        return np.hstack([bodies[:, -prefix_length:], bodies]).ravel()[offset:]

    chip_rate = bandwidth * carrier_count / (used_count + 1)
    return _shape_pulses(generate_chips, _design_low_pass(), chip_rate, start, count)


def _shape_pulses(
    get_symbols: Callable[[int, int], np.ndarray],
    pulse: np.ndarray,
    symbol_rate: float,
    start: int,
    count: int,
) -> np.ndarray:
    """Pulse-shape `get_symbols(first_index, value_count)` at `symbol_rate` symbols per sample."""
    first_index = math.floor(start * symbol_rate)
    stream = get_symbols(first_index, math.ceil(count * symbol_rate) + TAP_COUNT + 1)
    return interpolate_symbols(stream, pulse, start * symbol_rate - first_index, symbol_rate, count)


def _hold_symbols(alphabet: np.ndarray, key: int, symbol_indices: np.ndarray) -> np.ndarray:
    """Return the random symbol at each of the nondecreasing `symbol_indices`."""
    first_index = int(symbol_indices[0])
    symbols = draw_symbols(alphabet, key, first_index, int(symbol_indices[-1]) - first_index + 1)
    return symbols[symbol_indices.astype(int) - first_index]


@cache
def _design_low_pass() -> np.ndarray:
    return (np.sinc(_LAGS) * _compute_hann_window()).astype(np.float32)


@cache
def _design_root_raised_cosine(roll_off: float) -> np.ndarray:
    pulse = (1 - roll_off) * np.sinc((1 - roll_off) * _LAGS)
    for side in (-0.25, 0.25):
        pulse += roll_off * np.sinc(roll_off * _LAGS + side) * np.cos(np.pi * (_LAGS + side))
    pulse *= _compute_hann_window()
    return (pulse / np.sqrt(np.sum(pulse**2) / PHASE_COUNT)).astype(np.float32)


@cache
def _design_rounded_rectangle() -> np.ndarray:
    pulse = 0.5 + 0.5 * np.sin(np.pi * np.clip((0.5 - np.abs(_LAGS)) / 0.4, -0.5, 0.5))
    # Half of the power of on-off keying is in the carrier, which pulses that sum to 1 preserve.
    power = (1 + np.sum(pulse**2) / PHASE_COUNT) / 2
    return (pulse / np.sqrt(power)).astype(np.float32)


def _compute_hann_window() -> np.ndarray:
    return np.cos(np.pi * _LAGS / TAP_COUNT) ** 2
