"""Sensor trust: a CUSUM of the log-likelihood ratio of a malicious sensor to an honest one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from jamdetect.crowd.methods.base import Fields, Mask, Records, RoundObservations, Values
from jamdetect.location.powers import SHADOW_DB
from jamdetect.location.rise_density import (
    NO_JAMMER_DB,
    RiseDensities,
    compute_outlier_density,
    convert_rise_to_jnr,
)

# Length of the median filter that removes bursts from a sensor's rise. It shapes the state file.
MEDIAN_ROUNDS = 5

SENSOR_FIELDS: Fields = [
    ("log_likelihood_ratio", "f8"),
    ("recent_rise_db", "f8", (MEDIAN_ROUNDS,)),
    ("expected_jnr_db", "f8", (MEDIAN_ROUNDS,)),
    ("jammed_round_count", "i8"),
]


@dataclass(frozen=True)
class AttackModel:
    """The assumed behavior of a malicious sensor.

    Attributes:
        conceal_probability: That it conceals, in a round, a jammer above `min_jnr_db`.
        fabricate_probability: That it fabricates a rise in a round.
        noise_scale: The standard deviation of the median-filtered rise, over that of one report.
        weight: The factor on each round's log-likelihood ratio. A larger one detects malicious
            sensors sooner, and distrusts more honest ones.
    """

    conceal_probability: float
    min_jnr_db: float
    fabricate_probability: float
    noise_scale: float
    weight: float


@dataclass(frozen=True)
class TrustParameters:
    """The tuning constants of the trust update."""

    # Without positions all sensors are taken to receive each jammer, so each jam tests them all.
    colocated_attack: AttackModel = AttackModel(
        conceal_probability=0.1,
        min_jnr_db=-3.0,
        fabricate_probability=0.01,
        noise_scale=0.7,
        weight=1.0,
    )
    # With positions few sensors are near any jammer, real or fabricated, so each test weighs more.
    distributed_attack: AttackModel = AttackModel(
        conceal_probability=0.7,
        min_jnr_db=-6.0,
        fabricate_probability=0.003,
        noise_scale=0.6,
        weight=1.5,
    )
    # Cap on one round's unweighted increment. A lower one tolerates outliers, and reacts later.
    max_step_nats: float = 3.0
    # Cap on the sum. A lower one restores trust sooner, also to a sensor that is still malicious.
    max_sum_nats: float = 50.0
    # From the first sum a sensor's floor is nearly frozen, and from the second it is ignored.
    suspect_threshold_nats: float = 4.0
    distrust_threshold_nats: float = 15.0
    # Initial rounds of a jam that are scored. Shadowing is constant while a jammer is stationary,
    # so later rounds are not independent.
    max_scored_jam_rounds: int = 12
    # Reports that a sensor's floor and variance must be estimated from before it is scored.
    min_report_count: int = 20
    # Above this fraction the fuser has locked onto the malicious sensors, and all sums are reset.
    max_distrusted_fraction: float = 0.6
    # Median rise of all sensors, in standard deviations, that no minority can cause. Above it,
    # the distrusted sensors count toward the common rise.
    override_sigmas: float = 1.5
    # Lower bounds on the probability per dB of any report.
    min_honest_density: float = 2e-8
    min_malicious_density: float = 1e-3
    # Below this JNR, the common rise is only the estimation error of the median.
    min_common_jnr_db: float = -10.0
    # Standard deviation of an honest sensor's JNR around that of a colocated crowd.
    colocated_shadow_db: float = 4.0


def update_trust(
    observations: RoundObservations,
    expected_jnr_db: Values,
    sensors: Records,
    parameters: TrustParameters,
) -> None:
    """Update the fields `log_likelihood_ratio`, `suspected` and `distrusted` of `sensors`.

    `expected_jnr_db` (sensors,) is the JNR that the located jammers cause at each sensor:
    NO_JAMMER_DB if there are none, and NaN at a sensor without a position if there are some.
    """
    for name, latest in (
        ("recent_rise_db", observations.rise_db),
        ("expected_jnr_db", expected_jnr_db),
    ):
        sensors[name][:, :-1] = sensors[name][:, 1:]
        sensors[name][:, -1] = latest
    rise_db = _compute_row_medians(sensors["recent_rise_db"])
    has_converged = sensors["report_count"] >= parameters.min_report_count
    rows = np.flatnonzero(~np.isnan(rise_db) & has_converged)
    if observations.training or observations.is_jam_retained or not len(rows):
        return
    increments = _score_round(rise_db[rows], observations.noise_db[rows], sensors, rows, parameters)
    sums = sensors["log_likelihood_ratio"]
    sums[rows] = (sums[rows] + increments).clip(0, parameters.max_sum_nats)
    distrusted_fraction = np.mean(sums[rows] >= parameters.distrust_threshold_nats)
    if distrusted_fraction > parameters.max_distrusted_fraction:
        sums[:] = 0
    sensors["suspected"] = sums >= parameters.suspect_threshold_nats
    sensors["distrusted"] = sums >= parameters.distrust_threshold_nats


def _score_round(
    rise_db: Values,
    noise_db: Values,
    sensors: Records,
    rows: NDArray[np.intp],
    parameters: TrustParameters,
) -> Values:
    """Return this round's log-likelihood ratios (rows,) in nats, and count the jammed rounds."""
    common_jnr_db = convert_rise_to_jnr(
        _estimate_common_rise_db(
            rise_db, noise_db, sensors["distrusted"][rows], parameters.override_sigmas
        )
    )
    has_common_rise = common_jnr_db > parameters.min_common_jnr_db
    # The median may come from any round of the filter, so the most favorable JNR is assumed.
    expected_jnr_db = sensors["expected_jnr_db"][rows]
    min_jnr_db, max_jnr_db = expected_jnr_db.min(axis=1), expected_jnr_db.max(axis=1)
    has_expectation = ~np.isnan(max_jnr_db)
    is_distributed = np.mean(~np.isnan(sensors["position_m"][rows, 0])) > 0.5
    attack = parameters.distributed_attack if is_distributed else parameters.colocated_attack
    # In a distributed crowd, the common rise is no lower bound on the rise of one sensor.
    if np.any(max_jnr_db > NO_JAMMER_DB) or (is_distributed and has_common_rise):
        min_jnr_db = np.fmax(min_jnr_db, NO_JAMMER_DB)
        max_jnr_db = np.fmax(max_jnr_db, common_jnr_db if has_common_rise else NO_JAMMER_DB)
        shadow_db = SHADOW_DB
    else:
        min_jnr_db = max_jnr_db = np.full(len(rows), common_jnr_db)
        shadow_db = parameters.colocated_shadow_db

    densities = RiseDensities(rise_db, attack.noise_scale * noise_db, shadow_db)
    density_at_min = densities.get_densities(min_jnr_db) + parameters.min_honest_density
    best_density = np.maximum(densities.get_densities(max_jnr_db), density_at_min)
    in_range = min_jnr_db > attack.min_jnr_db
    conceal_probability = attack.conceal_probability * in_range
    conceal_term = conceal_probability * densities.get_densities(NO_JAMMER_DB) / density_at_min
    fabricated_density = (
        compute_outlier_density(rise_db) * (rise_db > 0) + parameters.min_malicious_density
    )
    fabricate_term = attack.fabricate_probability * fabricated_density / best_density
    honest_term = 1 - conceal_probability - attack.fabricate_probability
    log_ratios = np.log(honest_term + conceal_term + fabricate_term)

    round_counts = (sensors["jammed_round_count"][rows] + 1) * (in_range | has_common_rise)
    sensors["jammed_round_count"][rows] = round_counts
    is_scored = has_expectation & (round_counts <= parameters.max_scored_jam_rounds)
    return attack.weight * np.minimum(log_ratios, parameters.max_step_nats) * is_scored


def _estimate_common_rise_db(
    rise_db: Values, noise_db: Values, distrusted: Mask, override_sigmas: float
) -> float:
    overall_db = float(np.median(rise_db))
    if distrusted.all() or not distrusted.any():
        return overall_db
    trusted_db = float(np.median(rise_db[~distrusted]))
    is_significant = overall_db > override_sigmas * np.median(noise_db)
    return max(trusted_db, overall_db) if is_significant else trusted_db


def _compute_row_medians(values: Values) -> Values:
    """Return each row's median, or NaN where half of it is missing. np.nanmedian is slower."""
    ordered = np.sort(values, axis=1)
    valid_counts = MEDIAN_ROUNDS - np.isnan(ordered).sum(axis=1)
    rows = np.arange(len(ordered))
    medians = (ordered[rows, (valid_counts - 1) // 2] + ordered[rows, valid_counts // 2]) / 2
    return np.where(valid_counts > MEDIAN_ROUNDS // 2, medians, np.nan)
