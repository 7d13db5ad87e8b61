"""Device activity detection per slot, by approximate message passing (AMP) on the codebook."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jamdetect.detectors.snapshots import MIN_POWER, compute_power
from jamdetect.linalg import conjugate_transpose

# Number of AMP iterations. More iterations gain little.
AMP_ITERATION_COUNT = 6
# Weight of the previous AMP iterate. Less damping gains little and can oscillate with short codes.
AMP_DAMPING = 0.25
# Number of iterations of the covariance fit that estimates each device's mean power.
POWER_FIT_ITERATION_COUNT = 80


@dataclass(frozen=True)
class DeviceModel:
    """The prior for the devices that are strong enough to be resolved.

    Attributes:
        codes: Unit-norm spreading codes, shaped (chips, devices).
        powers: Received symbol power of each device while it is active, shaped (devices,).
        activity_probability: Probability that a device is active in a slot.
        persistence_probability: Probability that an active device is active in the next slot.
    """

    codes: np.ndarray
    powers: np.ndarray
    activity_probability: float
    persistence_probability: float


class DecodingResult(NamedTuple):
    """The posterior after AMP decoding.

    Attributes:
        activity: Probability that each device is active, shaped (frames, slots, devices).
        symbols: Posterior mean of the symbols, shaped (frames, slots, devices).
        residual: The frames minus the spread `symbols`, shaped (frames, slots, chips).
    """

    activity: np.ndarray
    symbols: np.ndarray
    residual: np.ndarray


def estimate_device_powers(codes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the p ≥ 0, shaped (devices,), for which Σ pₖ sₖ sₖᴴ + σ²I best fits `covariance`.

    The sₖ are the columns of `codes`, shaped (chips, devices). `covariance` is (chips, chips).
    """
    chip_count, device_count = codes.shape
    # A real codebook has a real model, which needs a quarter of the arithmetic.
    if not codes.imag.any():
        codes, covariance = codes.real, covariance.real
    codes = codes.astype(covariance.dtype)
    noise_power = np.linalg.eigvalsh(covariance)[0]
    powers = np.full(device_count, np.trace(covariance).real / device_count)
    for _ in range(POWER_FIT_ITERATION_COUNT):
        signal_covariance = (codes * powers) @ conjugate_transpose(codes)
        precision = np.linalg.inv(signal_covariance + noise_power * np.eye(chip_count))
        filtered_covariance = precision @ covariance @ precision
        powers *= np.einsum("ik,ik->k", codes.conj(), filtered_covariance @ codes).real
        powers /= np.einsum("ik,ik->k", codes.conj(), precision @ codes).real
        noise_power = noise_power * np.trace(filtered_covariance).real / np.trace(precision).real
        noise_power = max(noise_power, 1e-9 * powers.max())
    return powers


def decode_frames(frames: np.ndarray, devices: DeviceModel) -> DecodingResult:
    """Estimate the activity and the symbols in `frames`, shaped (frames, slots, chips)."""
    chip_count = frames.shape[-1]
    matched_filter, spreading_matrix = devices.codes.conj(), devices.codes.T.copy()
    damped_symbols = np.zeros((*frames.shape[:2], len(devices.powers)), np.complex64)
    message = frames
    for _ in range(AMP_ITERATION_COUNT):
        # Each symbol is observed in Gaussian noise with the power of the message.
        noise_power = compute_power(message).mean(axis=-1, keepdims=True) + np.float32(MIN_POWER)
        observed = damped_symbols + message @ matched_filter
        noise_fraction = noise_power / (devices.powers + noise_power)
        exponent = np.minimum((1 - noise_fraction) * compute_power(observed) / noise_power, 30)
        likelihood_ratios = np.exp(exponent) * noise_fraction + np.float32(1e-12)
        activity = _compute_activity_posterior(likelihood_ratios, devices)
        gain = activity * (1 - noise_fraction)
        symbols = gain * observed
        residual = frames - symbols @ spreading_matrix
        # The Onsager term removes a device's own estimate from its next observation.
        divergence = np.sum(gain * (1 + (1 - activity) * exponent), axis=-1, keepdims=True)
        new_message = residual + np.minimum(divergence / chip_count, 0.9) * message
        damped_symbols = symbols + AMP_DAMPING * (damped_symbols - symbols)
        message = new_message + AMP_DAMPING * (message - new_message)
    return DecodingResult(activity, symbols, residual)


def _compute_activity_posterior(likelihood_ratios: np.ndarray, devices: DeviceModel) -> np.ndarray:
    """Return activity probabilities by the forward-backward algorithm on the Markov prior.

    `likelihood_ratios` and the result are shaped (frames, slots, devices).
    """
    # Transition probabilities into the active state, from the active and the inactive state.
    persistence = devices.persistence_probability
    stationary = devices.activity_probability
    activation = (1 - persistence) * stationary / (1 - stationary)
    ratios = np.ascontiguousarray(likelihood_ratios.swapaxes(0, 1))
    forward, backward = np.full_like(ratios, stationary), np.ones_like(ratios)
    for slot_index in range(1, len(ratios)):
        prior = forward[slot_index - 1]
        odds = prior * ratios[slot_index - 1]
        forward[slot_index] = activation + (persistence - activation) * odds / (odds + (1 - prior))
        odds = backward[-slot_index] * ratios[-slot_index]
        backward[-slot_index - 1] = (persistence * odds + (1 - persistence)) / (
            activation * odds + (1 - activation)
        )
    odds = forward * ratios * backward
    return (odds / (odds + (1 - forward))).swapaxes(0, 1)
