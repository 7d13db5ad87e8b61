"""The true loss of SINR that a simulated jammer causes."""

import numpy as np
from numpy.typing import ArrayLike

from jamdetect.errors import InputError
from jamdetect.simulate.kernels import BLOCK_SAMPLES, scale_channel
from jamdetect.simulate.level_changes import KNOT_SPACING_SAMPLES, compute_level_gains
from jamdetect.simulate.scene import Renderer, Scene

# A longer jammer is sampled in MAX_SPAN_COUNT evenly spaced spans of BLOCK_SAMPLES.
MAX_SPAN_COUNT = 16


def compute_sinr_loss_db(
    scene: Scene, jammer_index: int, low_hz: ArrayLike, high_hz: ArrayLike
) -> np.ndarray:
    """Return 10 log10(1 + I/N) of `scene.jammers[jammer_index]`, for each range of offsets.

    I and N are the powers of the jammer and the noise in [low_hz, high_hz], averaged over the
    antennas and over the samples in which the jammer transmits. Fading is included. The result has
    the broadcast shape of `low_hz` and `high_hz`.

    >>> from jamdetect.simulate import Jammer
    >>> scene = Scene(jammers=(Jammer("tone", 0.0, offset_hz=50e3),))
    >>> compute_sinr_loss_db(scene, 0, [0, 200e3], [100e3, 300e3]).round(1).tolist()
    [10.4, 0.0]
    """
    low, high = (np.clip(np.divide(hz, scene.rate_hz), -0.5, 0.5) for hz in (low_hz, high_hz))
    if not np.all(low < high):
        raise InputError(
            f"[low_hz, high_hz] must overlap ±{scene.rate_hz / 2:g} Hz, "
            f"got {low_hz!r} and {high_hz!r}"
        )
    cumulative_powers = np.cumsum(np.r_[0, _measure_spectrum(scene, jammer_index)])
    bin_edges = np.linspace(-0.5, 0.5, BLOCK_SAMPLES + 1) - 0.5 / BLOCK_SAMPLES
    low_power, high_power = (np.interp(edge, bin_edges, cumulative_powers) for edge in (low, high))
    return 10 * np.log10(1 + (high_power - low_power) / (high - low))


def _measure_spectrum(scene: Scene, jammer_index: int) -> np.ndarray:
    """Return the jammer's power in BLOCK_SAMPLES bins from −rate/2, relative to the total noise."""
    generator = Renderer(scene).jammer_generators[jammer_index]
    stop = min(generator.stop, scene.samples)
    stride = max(BLOCK_SAMPLES, (stop - generator.start) // MAX_SPAN_COUNT)
    energies, active_count = np.zeros(BLOCK_SAMPLES), 0
    for start in range(generator.start, stop, stride):
        sample_count = min(BLOCK_SAMPLES, stop - start)
        span = np.zeros((scene.geometry.antennas, sample_count), np.complex64)
        generator.add_signal(span, start)
        changes = scene.front_end.level_changes
        if level_gains := compute_level_gains(changes, scene.rate_hz, start, sample_count):
            for row in span:
                scale_channel(row, level_gains.signals / level_gains.noise, KNOT_SPACING_SAMPLES)
        # The spans have no taper, which would weight pulses unequally. They are long enough
        # for the leakage to be negligible.
        energies += np.mean(np.abs(np.fft.fft(span, BLOCK_SAMPLES)) ** 2, axis=0) / BLOCK_SAMPLES
        active_count += int(np.count_nonzero(generator.compute_gate(start, sample_count)))
    return np.fft.fftshift(energies) / max(active_count, 1)
