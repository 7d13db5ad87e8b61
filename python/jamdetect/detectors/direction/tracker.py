"""The principal direction of a stream of observations, at a cost linear in the antenna count."""

import math

import numpy as np

from jamdetect.detectors.direction.vectors import abs2, axpby, compute_energy, vdot
from jamdetect.kernels.simd import compile_kernel, compile_reduction

# Default lower bound on the step size. A smaller value detects slightly weaker continuous jammers,
# but misses short bursts and releases alarms later.
DEFAULT_STEP = 0.25


class DirectionTracker:
    """Tracks the dominant eigenpair of a running covariance without forming the matrix.

    Let λ and v be the current `eigenvalue` and `direction`, and β = max(`kappa` / l, `step`) at
    the l-th observation z. They are replaced by the dominant eigenpair of (1 − β) λ v vᴴ + β z zᴴ.
    Oja's rule is the first-order approximation in β; the exact update can rotate to a new source
    in one observation.

    Args:
        antennas: Length of an observation vector.
        step: Lower bound on β. With 0 the tracker converges and stops responding to new sources.
        kappa: With 1, the first observations have equal weight. With 0, λ rises from zero.
        max_eigenvalue: Upper bound on the λ that is carried to the next observation, so that a
            strong source decays in the same time as a weak one.
    """

    def __init__(
        self,
        antennas: int,
        step: float = DEFAULT_STEP,
        kappa: float = 1.0,
        max_eigenvalue: float = math.inf,
    ) -> None:
        self.step = float(step)
        self.kappa = float(kappa)
        self.max_eigenvalue = float(max_eigenvalue)
        self.direction = np.zeros(antennas, np.complex128)
        self.eigenvalue = 0.0
        self.observation_count = 0

    def track(self, observations: np.ndarray) -> np.ndarray:
        """Return λ v after each observation, shaped (observations, antennas).

        `observations` is shaped (observations, antennas), or (observations, snapshots, antennas)
        when several snapshots share one step. A non-finite observation yields NaN and does not
        change the state.
        """
        antenna_count = len(self.direction)
        if observations.ndim not in (2, 3) or observations.shape[-1] != antenna_count:
            raise ValueError(
                f"observations must have 2 or 3 axes, with {antenna_count} antennas on the last, "
                f"got shape {observations.shape}"
            )
        if observations.ndim == 2:
            observations = observations[:, None]
        features = np.empty((len(observations), antenna_count), np.complex64)
        self.eigenvalue, self.observation_count = _track_observations(
            np.ascontiguousarray(observations, np.complex64),
            self.direction,
            (self.eigenvalue, self.observation_count),
            (self.step, self.kappa, self.max_eigenvalue),
            features,
        )
        return features


@compile_reduction
def _update_eigenpair(
    direction: np.ndarray, eigenvalue: float, snapshot: np.ndarray, weight: float
) -> float:
    """Return the dominant eigenvalue of λ v vᴴ + `weight` z zᴴ, and set v to its eigenvector.

    λ is `eigenvalue`, v is `direction` and z is `snapshot`.
    """
    projection, energy = vdot(snapshot, direction), compute_energy(snapshot)
    if energy == 0:
        return eigenvalue
    added_power, coupling = weight * energy, eigenvalue * weight * abs2(projection)
    half_gap = math.sqrt((eigenvalue - added_power) ** 2 / 4 + coupling)
    new_eigenvalue = (eigenvalue + added_power) / 2 + half_gap
    # The eigenvector is a z + b v. Each of its two closed forms vanishes where the other is used.
    if eigenvalue >= added_power:
        a, b = weight * projection, complex(new_eigenvalue - added_power)
    else:
        a, b = complex(new_eigenvalue - eigenvalue), eigenvalue * np.conj(projection)
    norm = math.sqrt(abs2(b) + abs2(a) * energy + 2 * (b * projection * np.conj(a)).real)
    if norm > 0:
        axpby(a / norm, snapshot, b / norm, direction)
    return new_eigenvalue


@compile_kernel(
    "Tuple((f8, i8))(Array(c8, 3, 'C', readonly=True), c16[::1], Tuple((f8, i8)),"
    " UniTuple(f8, 3), c8[:,::1])"
)
def _track_observations(
    observations: np.ndarray,
    direction: np.ndarray,
    state: tuple[float, int],
    parameters: tuple[float, float, float],
    features: np.ndarray,
) -> tuple[float, int]:
    """Fill `features` and update `direction` in place; return the new `state`."""
    eigenvalue, observation_count = state
    min_step, kappa, max_eigenvalue = parameters
    for observation_index in range(len(observations)):
        snapshots = observations[observation_index]
        if not math.isfinite(compute_energy(snapshots.reshape(-1))):
            features[observation_index] = np.nan
            continue
        observation_count += 1
        step = min(max(kappa / observation_count, min_step), 1.0)
        eigenvalue = (1 - step) * min(eigenvalue, max_eigenvalue)
        for snapshot_index in range(len(snapshots)):
            snapshot = snapshots[snapshot_index]
            eigenvalue = _update_eigenpair(direction, eigenvalue, snapshot, step / len(snapshots))
        for antenna_index in range(len(direction)):
            features[observation_index, antenna_index] = eigenvalue * direction[antenna_index]
    return eigenvalue, observation_count
