"""Detection of jammers that only nearby sensors receive, by running the locator near them.

Each round's searches start from the sensors with an elevated level, so sensors and jammers may
move, and the cost hardly depends on the sensor count or the area.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from jamdetect.crowd.methods.base import Values
from jamdetect.location.locator import Jammer, search_neighborhood
from jamdetect.location.powers import SHADOW_DB, PowerObservations
from jamdetect.location.rise_density import convert_rise_to_jnr

# Sensors used in one search. More cost time and add little.
NEIGHBOR_COUNT = 40
# The search radius is the distance to the neighbor of rank RADIUS_RANK.
RADIUS_RANK, MIN_RADIUS_M = 8, 10.0
# Bounds the cost of a round, and the number of jammers that it can find.
MAX_SEARCHES = 6
# Nearest neighbors of a seed that get no search of their own.
MERGED_SEED_COUNT = 4
# Rise, in standard deviations, at which a sensor is elevated. It is isolated if at most one other
# sensor within its search radius is elevated.
ELEVATED_SIGMAS = 2.5
# Minimum outlier probabilities: of a rise in one report, and of a sustained rise.
BURST_PROBABILITY, FALSIFICATION_PROBABILITY = 0.01, 0.002
# Isolated sensors beyond the nominal count estimate the outlier probability. The weight keeps
# malicious sensors that are neighbors by chance from confirming each other.
NOMINAL_ISOLATED_COUNT, ISOLATED_WEIGHT = 3, 3.0
# The outlier probability grows e-fold per SUSPICION_SCALE_NATS of a sensor's log-likelihood ratio
# above SUSPICION_OFFSET_NATS.
SUSPICION_SCALE_NATS, SUSPICION_OFFSET_NATS = 2.0, 3.0
# Likelihood ratio that confirms a jammer. It grows with the sensor count, since a larger crowd has
# more positions at which a false alarm can occur.
LIKELIHOOD_RATIO_THRESHOLD, THRESHOLD_PER_SENSOR = 5.0, 0.1
# Likelihood ratio that retains a persistent jammer.
PERSISTENT_THRESHOLD = 1.5


@dataclass(frozen=True)
class SensorObservations:
    """The observations of the trusted sensors that have a position, one entry each.

    Attributes:
        positions_m: Meters east and north, shaped (sensors, 2).
        rise_db: The mean rise since it last changed.
        noise_db: The standard deviation of that mean.
        is_single_report: Whether the mean is of one report.
        gain_db: The sensor's gain relative to the path loss model, from earlier jammers.
        log_likelihood_ratio: Of the sensor being malicious to honest, in nats.
        falsification_probability: A lower bound on the probability that its rise is falsified.
    """

    positions_m: Values
    rise_db: Values
    noise_db: Values
    is_single_report: NDArray[np.bool_]
    gain_db: Values
    log_likelihood_ratio: Values
    falsification_probability: Values


def find_jammers(
    observations: SensorObservations, persistent_position_m: Values | None = None
) -> list[Jammer]:
    """Return the jammers that at least two sensors confirm, by descending likelihood ratio.

    `persistent_position_m` (2,) is the position of a jammer that was detected for many rounds.
    """
    positions_m, sensor_count = observations.positions_m, len(observations.positions_m)
    is_elevated = observations.rise_db > ELEVATED_SIGMAS * observations.noise_db
    strengths = np.sqrt(observations.rise_db * is_elevated)
    elevated_rows = np.flatnonzero(strengths)
    if not len(elevated_rows) or sensor_count < 3:
        return []
    tree = cKDTree(positions_m, balanced_tree=False, compact_nodes=False)
    # Each row begins with the sensor itself.
    _, neighbor_rows = tree.query(positions_m[elevated_rows], min(RADIUS_RANK + 1, sensor_count))
    neighbor_strengths = strengths[neighbor_rows]
    elevated_neighbor_counts = np.count_nonzero(neighbor_strengths[:, 1:], axis=1)
    isolated_count = int(np.sum(elevated_neighbor_counts <= 1))
    outlier_probabilities = _estimate_outlier_probabilities(observations, isolated_count)
    seed_scores = neighbor_strengths.sum(axis=1) + 2 * strengths[elevated_rows]
    order = np.argsort(-seed_scores, kind="stable")
    seeds = elevated_rows[order][elevated_neighbor_counts[order] > 0]

    def search_near(center_m: Values) -> tuple[Jammer, NDArray[np.intp]]:
        distances_m, rows = tree.query(center_m, min(NEIGHBOR_COUNT, sensor_count))
        radius_m = max(distances_m[min(RADIUS_RANK, sensor_count - 1)], MIN_RADIUS_M)
        powers = PowerObservations(
            positions_m[rows],
            observations.rise_db[rows],
            observations.noise_db[rows],
            observations.gain_db[rows],
            outlier_probabilities[rows],
        )
        return search_neighborhood(center_m, radius_m, powers), rows

    log_threshold = np.log(LIKELIHOOD_RATIO_THRESHOLD + THRESHOLD_PER_SENSOR * sensor_count)
    jammers = []
    for _ in range(MAX_SEARCHES):
        if not len(seeds):
            break
        jammer, rows = search_near(positions_m[seeds[0]])
        seeds = seeds[1:][~np.isin(seeds[1:], rows[: MERGED_SEED_COUNT + 1])]
        if jammer.log_ratio > log_threshold:
            jammers.append(jammer)
            observed_jnr_db = convert_rise_to_jnr(observations.rise_db[seeds])
            residual_db = observed_jnr_db - jammer.predict_jnr_db(positions_m[seeds])
            seeds = seeds[residual_db > 3 * SHADOW_DB]
    if not jammers and persistent_position_m is not None:
        jammer, _ = search_near(persistent_position_m)
        return [jammer] if jammer.log_ratio > np.log(PERSISTENT_THRESHOLD) else []
    return sorted(jammers, key=lambda jammer: -jammer.log_ratio)


def _estimate_outlier_probabilities(
    observations: SensorObservations, isolated_count: int
) -> Values:
    """Return each sensor's probability of a rise without a jammer, shaped (sensors,)."""
    sensor_count = len(observations.rise_db)
    empirical = ISOLATED_WEIGHT * (isolated_count - NOMINAL_ISOLATED_COUNT) / sensor_count
    prior = np.where(observations.is_single_report, BURST_PROBABILITY, FALSIFICATION_PROBABILITY)
    prior = np.maximum(prior, observations.falsification_probability)
    excess_nats = np.maximum(observations.log_likelihood_ratio - SUSPICION_OFFSET_NATS, 0)
    return np.minimum(np.maximum(prior, empirical) * np.exp(excess_nats / SUSPICION_SCALE_NATS), 1)
