"""Receiver fault models, applied to samples shaped (antennas, samples)."""

from collections.abc import Callable

import numpy as np

# Takes the samples from the fault's onset and the RMS noise amplitude; returns the faulty samples.
Fault = Callable[[np.ndarray, float], np.ndarray]

# Duration of a transient fault, and the number of samples that a gap drops.
TRANSIENT_SAMPLES = 20_011


def drop_samples(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Drop the first TRANSIENT_SAMPLES samples, as an overflow does."""
    return samples[:, TRANSIENT_SAMPLES:]


def randomize_phases(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Rotate each channel by a random phase, as a retune does."""
    phases = np.random.default_rng(len(samples)).uniform(1, 5, (len(samples), 1))
    return samples * np.exp(1j * phases.cumsum(0)).astype(np.complex64)


def increase_gain(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Raise the gain of all channels by 6 dB."""
    return samples * np.float32(2)


def decrease_gain(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Lower the gain of all channels by 6 dB."""
    return samples * np.float32(0.5)


def increase_channel_gain(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Raise the gain of the last channel by 6 dB."""
    return np.vstack([samples[:-1], 2 * samples[-1:]])


def decrease_channel_gain(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Lower the gain of the first channel by 6 dB."""
    return np.vstack([samples[:1] / 2, samples[1:]])


def add_dc_offset(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Add a DC offset 20 dB above the noise."""
    return samples + np.complex64((6 + 8j) * noise_amplitude)


def misalign_channel(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Advance the last channel by 37 samples."""
    return np.vstack([samples[:-1, :-37], samples[-1:, 37:]])


def disconnect_antenna(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Replace the last channel with receiver noise, as a disconnected antenna does."""
    iq_pairs = np.random.default_rng(0).normal(
        0, noise_amplitude / np.sqrt(2), (samples.shape[1], 2)
    )
    return _copy_and_assign(samples, np.s_[-1, :], iq_pairs @ [1, 1j])


def zero_channel(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Set the last channel to zero for TRANSIENT_SAMPLES samples."""
    return _copy_and_assign(samples, np.s_[-1, :TRANSIENT_SAMPLES], 0)


def zero_samples(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Set all channels to zero for TRANSIENT_SAMPLES samples."""
    return _copy_and_assign(samples, np.s_[:, :TRANSIENT_SAMPLES], 0)


def insert_nans(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Set every 997th of the first channel's first TRANSIENT_SAMPLES samples to NaN."""
    return _copy_and_assign(samples, np.s_[0, :TRANSIENT_SAMPLES:997], np.nan)


def insert_infinity(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Set the first sample of each channel to infinity."""
    return _copy_and_assign(samples, np.s_[:, :1], np.inf)


def clip_samples(samples: np.ndarray, noise_amplitude: float) -> np.ndarray:
    """Clip I and Q at 6 times the noise amplitude, which is below the peaks of normal bursts."""
    clip_level = np.float32(6 * noise_amplitude)
    region = np.s_[:, : 10 * TRANSIENT_SAMPLES]
    clipped = np.ascontiguousarray(samples[region]).view(np.float32).clip(-clip_level, clip_level)
    return _copy_and_assign(samples, region, clipped.view(np.complex64))


def _copy_and_assign(samples: np.ndarray, region: tuple, value: complex | np.ndarray) -> np.ndarray:
    result = samples.copy()
    result[region] = value
    return result
