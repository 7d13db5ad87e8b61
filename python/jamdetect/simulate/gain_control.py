"""Automatic gain control that supports seeking."""

import math
from collections.abc import Callable

import numpy as np

from jamdetect.errors import InputError
from jamdetect.simulate.kernels import BLOCK_SAMPLES

# Interval between gain updates.
STEP_SAMPLES = 128
STEPS_PER_BLOCK = BLOCK_SAMPLES // STEP_SAMPLES
# Bound on the averaging window, and so on the samples that a seek renders.
MAX_WINDOW_SAMPLES = 1 << 24


class AutomaticGainControl:
    """Normalizes each channel by its mean power over the preceding `window_samples`.

    The window is finite, so that a seek can rebuild the state. `render_input(block_index)` returns
    an earlier block of the input for that, shaped (antennas, BLOCK_SAMPLES).
    """

    def __init__(self, window_samples: float, render_input: Callable[[int], np.ndarray]) -> None:
        if window_samples > MAX_WINDOW_SAMPLES:
            raise InputError(
                f"agc_seconds must span at most {MAX_WINDOW_SAMPLES:,} samples, got "
                f"{window_samples:,.0f}"
            )
        self._window_steps = math.ceil(window_samples / STEP_SAMPLES)
        self._render_input = render_input
        self._next_block_index: int | None = None
        self._step_powers = np.empty((0, 0))

    def compute_gains(self, block_index: int, block: np.ndarray) -> np.ndarray:
        """Return the amplitude gains for the input `block`, as (antennas, STEPS_PER_BLOCK + 1)."""
        window_steps = self._window_steps
        if block_index != self._next_block_index:
            first_index = block_index - math.ceil(window_steps / STEPS_PER_BLOCK)
            earlier_blocks = map(self._render_input, range(first_index, block_index))
            self._step_powers = np.hstack(list(map(_measure_step_powers, earlier_blocks)))
        self._step_powers = np.hstack(
            [self._step_powers[:, -window_steps:], _measure_step_powers(block)]
        )
        self._next_block_index = block_index + 1
        sums = np.cumsum(np.pad(self._step_powers, ((0, 0), (1, 0))), axis=1)
        mean_powers = (sums[:, window_steps:] - sums[:, :-window_steps]) / window_steps
        return mean_powers**-0.5


def _measure_step_powers(block: np.ndarray) -> np.ndarray:
    """Return the mean power of each step, shaped (antennas, STEPS_PER_BLOCK)."""
    components = (
        np.ascontiguousarray(block).view(np.float32).reshape(len(block), STEPS_PER_BLOCK, -1)
    )
    return np.einsum("asn,asn->as", components, components).astype(float) / STEP_SAMPLES
