"""Role-Changing clustering (Zhai and Wang, Symmetry 9(7):110, 2017), repaired and as printed.

Each sensor is a cluster's center or is not, and the others join the nearest center. A Markov chain
changes one role at a time. The largest cluster is trusted.
"""

from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jamdetect.crowd.methods.base import Fields, Mask, Records, RoundObservations, Values
from jamdetect.crowd.methods.baselines import WINDOW_ROUNDS, ThresholdMethod
from jamdetect.kernels.simd import compile_kernel

STEPS_PER_ROUND = 100
INITIAL_CENTER_COUNT = 5
# β per sensor. It keeps the paper's bound, M ln 2 / β, at 0.07 for any sensor count M.
BETA_PER_SENSOR = 10.0
PRINTED_BETA = 20.0

Labels = NDArray[np.int64]


class Chain(NamedTuple):
    """The Markov chain's parameters. Both move types have the stationary law exp(β Fit).

    Attributes:
        min_spread: The minimum spread of a cluster. With the paper's 0, the best state makes
            every sensor a center.
        metropolis: Accept a move with probability exp(β (Fit' − Fit)). The paper's exp(−β Fit)
            is so small that its chain never moves.
    """

    beta: float
    min_spread: float = 0.0
    metropolis: bool = False

    def run_steps(
        self, distances: Values, centers: Mask, steps: int, rng: np.random.Generator
    ) -> tuple[Values, Labels]:
        """Change `centers` in place. Return the fitness after each step, and the best labels."""
        sensors = rng.integers(len(centers), size=steps)
        log_uniforms = -rng.standard_exponential(steps)
        return _run_chain(distances, centers, sensors, log_uniforms, *self)


def compute_distances(reports: Values) -> Values:
    """Return the rms difference between each two rows of `reports` (sensors, rounds)."""
    gram = reports @ reports.T / reports.shape[1]
    squares = gram.diagonal()
    return np.sqrt(np.maximum(squares + squares[:, None] - 2 * gram, 0))


@compile_kernel("Tuple((f8, i8[::1]))(f8[:,:], b1[:], f8)")
def compute_fitness(distances: Values, centers: Mask, min_spread: float) -> tuple[float, Labels]:
    """Return the paper's equation 2, and each sensor's cluster.

    Fit is the mean over clusters of the minimum ratio, to any other cluster, of the distance
    between their centers to the sum of their spreads. It is 0 with fewer than two centers.
    """
    center_indices = np.flatnonzero(centers)
    labels = np.zeros(len(centers), np.int64)
    if len(center_indices) < 2:
        return 0.0, labels
    sums, sizes = np.zeros(len(center_indices)), np.zeros(len(center_indices))
    for sensor in range(len(centers)):
        min_distance = np.inf
        for cluster, center in enumerate(center_indices):
            if distances[sensor, center] < min_distance:
                min_distance, labels[sensor] = distances[sensor, center], cluster
        sums[labels[sensor]] += min_distance
        sizes[labels[sensor]] += 1
    spreads = np.maximum(sums / np.maximum(sizes, 1), min_spread)
    total = 0.0
    for cluster, center in enumerate(center_indices):
        min_ratio = np.inf
        for other, other_center in enumerate(center_indices):
            spread = spreads[cluster] + spreads[other]
            if other != cluster and spread > 0:
                min_ratio = min(min_ratio, distances[center, other_center] / spread)
        total += min_ratio
    return total / len(center_indices), labels


@compile_kernel("Tuple((f8[::1], i8[::1]))(f8[:,:], b1[:], i8[:], f8[:], f8, f8, b1)")
def _run_chain(
    distances: Values,
    centers: Mask,
    sensors: Labels,
    log_uniforms: Values,
    beta: float,
    min_spread: float,
    metropolis: bool,
) -> tuple[Values, Labels]:
    fit, best_labels = compute_fitness(distances, centers, min_spread)
    best, fitness_trace = fit, np.empty(len(sensors))
    for step, sensor in enumerate(sensors):
        if metropolis or log_uniforms[step] < -beta * fit:
            centers[sensor] = not centers[sensor]
            proposed_fit, labels = compute_fitness(distances, centers, min_spread)
            if not metropolis or log_uniforms[step] < beta * (proposed_fit - fit):
                fit = proposed_fit
                if fit > best:
                    best, best_labels = fit, labels
            else:
                centers[sensor] = not centers[sensor]
        fitness_trace[step] = fit
    return fitness_trace, best_labels


class RoleChanging(ThresholdMethod):
    """The mean rise of the largest cluster, with the chain repaired."""

    sensor_fields: ClassVar[Fields] = [("history_db", "f8", (WINDOW_ROUNDS,)), ("is_center", "?")]
    # The cost of a round is quadratic in the sensor count.
    max_sensors = 1000

    def make_chain(self, sensor_count: int, noise_db: float) -> Chain:
        # Two sensors with the same JNR differ by √2 times their noise.
        return Chain(BETA_PER_SENSOR * sensor_count, np.sqrt(2) * noise_db, metropolis=True)

    def get_initial_center_count(self, sensor_count: int) -> int:
        return INITIAL_CENTER_COUNT

    def compute_statistic(
        self, observations: RoundObservations, sensors: Records, round_count: int
    ) -> float:
        has_report = ~np.isnan(observations.rise_db)
        sensors["history_db"][:, round_count % WINDOW_ROUNDS] = np.where(
            has_report, observations.rise_db, 0
        )
        rng = np.random.default_rng(round_count)
        centers = sensors["is_center"].copy()
        if not round_count:
            centers = rng.permutation(len(sensors)) < self.get_initial_center_count(len(sensors))
        distances = compute_distances(np.array(sensors["history_db"][:, : round_count + 1]))
        chain = self.make_chain(len(sensors), float(np.median(observations.noise_db[has_report])))
        labels = chain.run_steps(distances, centers, STEPS_PER_ROUND, rng)[1]
        trusted = labels == np.bincount(labels[has_report]).argmax()
        sensors["is_center"] = centers
        sensors["distrusted"] = ~trusted & (not observations.training)
        return float(observations.rise_db[has_report & trusted].mean())


class RoleChangingAsPrinted(RoleChanging):
    """The same with the paper's fitness, moves and initial state, for comparison."""

    def make_chain(self, sensor_count: int, noise_db: float) -> Chain:
        return Chain(PRINTED_BETA)

    def get_initial_center_count(self, sensor_count: int) -> int:
        return sensor_count // 2
