"""Unit-power waveforms in plain NumPy, one analysis window long. Frequencies are in Hz."""

import numpy as np
from scipy import signal

RATE_HZ, FRAME_LENGTH, FRAME_COUNT = 500e3, 512, 48
LENGTH = FRAME_LENGTH * FRAME_COUNT
SAMPLE_INDICES = np.arange(LENGTH)


def normalize(samples):
    return samples / np.sqrt(np.mean(np.abs(samples) ** 2))


def make_noise(rng, *shape):
    return rng.normal(0, 0.5**0.5, (*(shape or [LENGTH]), 2)).view(complex)[..., 0]


def make_band_noise(rng, bandwidth_hz):
    passband = np.abs(np.fft.fftfreq(LENGTH, 1 / RATE_HZ)) < bandwidth_hz / 2
    return normalize(np.fft.ifft(make_noise(rng) * passband))


def make_oscillator(frequency_hz):
    return np.exp(2j * np.pi * np.cumsum(np.broadcast_to(frequency_hz, LENGTH)) / RATE_HZ)


def make_noise_fm(rng, rms_deviation_hz, audio_hz):
    return make_oscillator(rms_deviation_hz * normalize(make_band_noise(rng, 2 * audio_hz).real))


def make_sweep(period_length, rise_fraction=1.0):
    phases = 2 * np.pi * (SAMPLE_INDICES % period_length) / period_length
    return make_oscillator(0.37 * RATE_HZ * signal.sawtooth(phases, rise_fraction))


def make_free_running_sweep(rng, period_length):
    """A sinusoidal sweep that leaves the band, with phase noise that ends all coherence."""
    frequencies = 1.1 * np.cos(2 * np.pi * SAMPLE_INDICES / period_length) - 0.7
    phase_noise = np.cumsum(rng.normal(0, 2 / period_length**0.5, LENGTH))
    gains = (1 + (frequencies / 0.45) ** 20) ** -0.5
    return normalize(gains * make_oscillator(frequencies * RATE_HZ) * np.exp(1j * phase_noise))


def make_tones(rng, frequencies_hz):
    return normalize(sum(np.exp(6j * rng.random()) * make_oscillator(f) for f in frequencies_hz))


def hold_symbols(rng, alphabet, symbol_length):
    return rng.choice(alphabet, LENGTH)[SAMPLE_INDICES // symbol_length]


def make_fsk(rng, symbol_length, levels=(-1, 1)):
    return make_oscillator(hold_symbols(rng, levels, symbol_length) * RATE_HZ / symbol_length / 2)


def make_psk(rng, symbol_length):
    symbols = 1j ** rng.integers(4, size=LENGTH // symbol_length + 1)
    return normalize(signal.resample_poly(symbols, symbol_length, 1)[:LENGTH])


def make_ofdm(rng, chip_length):
    """QPSK on 52 of 64 carriers, with a cyclic prefix of 16 chips."""
    grid = 1j ** rng.integers(4, size=(LENGTH // (80 * chip_length) + 1, 64))
    grid[:, 26:38] = 0
    bodies = np.fft.ifft(grid)
    chips = np.hstack([bodies[:, -16:], bodies]).ravel()
    return normalize(signal.resample_poly(chips, chip_length, 1)[:LENGTH])


def make_lora(rng, bandwidth_hz, spreading_factor, preamble_length=8):
    """Start at a random point of the preamble, which is followed by cyclically shifted sweeps."""
    symbols = SAMPLE_INDICES * bandwidth_hz / RATE_HZ / 2**spreading_factor
    symbols += rng.uniform(0, preamble_length)
    shifts = rng.random(LENGTH)[symbols.astype(int)] * (symbols >= preamble_length)
    return make_oscillator(bandwidth_hz * ((symbols + shifts) % 1 - 0.5))


def make_pulses(rng, period_length, duty_cycle):
    return make_noise(rng) * (SAMPLE_INDICES % period_length < duty_cycle * period_length)
