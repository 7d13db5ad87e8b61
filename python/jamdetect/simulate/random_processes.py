"""Random processes of the two papers' scenarios: Markov chains and Gaussian variates."""

import numpy as np
from numba import njit

from jamdetect.simulate.kernels import generate_gaussian

# RMS noise amplitude of a recording. −60 dBFS leaves headroom for every jammer.
NOISE_AMPLITUDE = np.float32(1e-3)


def draw_gaussian(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Return unit-power circular Gaussian variates, as complex64 of the given `shape`."""
    return generate_gaussian(int(rng.integers(2**62)), 0, int(np.prod(shape))).reshape(shape)


def split_into_batches(total_count: int, max_batch_size: int) -> list[int]:
    """Return the batch sizes, each at most `max_batch_size`, that sum to `total_count`."""
    return [
        min(max_batch_size, total_count - start) for start in range(0, total_count, max_batch_size)
    ]


def draw_markov_chains(
    rng: np.random.Generator,
    step_count: int,
    chain_count: int,
    duty_cycle: float,
    stay_probability: float,
) -> np.ndarray:
    """Return two-state Markov chains, as booleans shaped (step_count, chain_count).

    `duty_cycle` is the stationary probability of the on state, and `stay_probability` is the
    transition probability from on to on.
    """
    turn_on_probability = (
        (1 - stay_probability) * duty_cycle / (1 - duty_cycle) if duty_cycle < 1 else 1.0
    )
    return _run_chains(
        rng.random((step_count, chain_count), np.float32),
        duty_cycle,
        turn_on_probability,
        stay_probability,
    )


@njit(cache=True, nogil=True)
def _run_chains(
    uniform_variates: np.ndarray,
    duty_cycle: float,
    turn_on_probability: float,
    stay_probability: float,
) -> np.ndarray:
    is_on = uniform_variates < duty_cycle
    for step_index in range(1, len(uniform_variates)):
        for chain_index in range(uniform_variates.shape[1]):
            is_on[step_index, chain_index] = uniform_variates[step_index, chain_index] < (
                stay_probability if is_on[step_index - 1, chain_index] else turn_on_probability
            )
    return is_on
