"""The default method: likelihood-ratio tests that need two trusted sensors to detect a jammer."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from jamdetect.crowd.methods import trust
from jamdetect.crowd.methods.base import (
    Fields,
    FusionDecision,
    FusionMethod,
    Records,
    RoundObservations,
    Values,
)
from jamdetect.crowd.methods.local_jammers import SensorObservations, find_jammers
from jamdetect.location.locator import Jammer, PositionEstimate
from jamdetect.location.rise_density import NO_JAMMER_DB, RiseDensities, convert_rise_to_jnr

# JNRs of a wide-area jammer, which all sensors receive with a standard deviation of SPREAD_DB. The
# prior favors weak jammers.
LEVELS_DB = np.arange(-12.0, 61.0, 3.0)
LEVEL_PRIORS = 0.2 * 0.8 ** np.arange(len(LEVELS_DB))
SPREAD_DB = 3.0
# Probability per dB of a report that is independent of that jammer.
OUTLIER_DENSITY = 1e-3
# Transition probabilities per round, and the relative probability of a change of level.
START_PROBABILITY, STOP_PROBABILITY, LEVEL_CHANGE_FACTOR = 0.02, 0.1, 1e-3

# A sensor's level is a running mean, which restarts at a report LEVEL_STEP_SIGMAS away. Longer
# averaging detects weaker jammers, and detects their end later.
MAX_AVERAGED_REPORTS, LEVEL_STEP_SIGMAS = 3, 2.7
# Standard error of the noise floor, which averaging does not reduce.
FLOOR_ERROR_DB = 0.1
# Below this expected JNR a sensor is out of a located jammer's range, and its floor is updated.
MIN_EXPOSED_JNR_DB = -20.0
# Rounds after which a located jammer is persistent, and for which it stays so while undetected.
PERSISTENCE_ROUNDS = 20
# Weight of the 0 dB prior on a sensor's gain, and the length of its average, in jammers.
GAIN_PRIOR_COUNT, GAIN_MEMORY_COUNT = 20, 200
# Gains are updated where the expected JNR is at most GAIN_RANGE_DB below a detectable rise. One
# jammer's residual is clipped at GAIN_CLIP_DB.
GAIN_RANGE_DB, GAIN_CLIP_DB = 6.0, 20.0
# A sensor's duty cycle is the moving average of whether its level exceeds DUTY_CYCLE_SIGMAS.
DUTY_CYCLE_SIGMAS, DUTY_CYCLE_STEP_SIZE = 1.8, 0.005
# Duty cycles are similar within this ratio. Those below the minimum come from short jams.
DUTY_CYCLE_RATIO, MIN_DUTY_CYCLE = 1.5, 0.3
# Distrusted sensors with a similar duty cycle, beyond the nominal count, estimate the probability
# of a falsified rise. A larger weight rejects more fabricated jams, and more weak persistent ones.
NOMINAL_SIMILAR_COUNT, SIMILAR_WEIGHT = 2, 4.0


class LikelihoodFusion(FusionMethod):
    """Tests "no jammer" against a wide-area jammer, and against a local one at each position."""

    sensor_fields: ClassVar[Fields] = [
        *trust.SENSOR_FIELDS,
        ("level_db", "f8"),
        ("level_report_count", "i8"),
        ("gain_db", "f8"),
        ("gain_update_count", "i8"),
        ("duty_cycle", "f8"),
    ]
    crowd_fields: ClassVar[Fields] = [
        ("level_posterior", "f8", LEVELS_DB.shape),
        ("jammer_position_m", "f8", (2,)),
        ("located_round_count", "i8"),
    ]
    trust_parameters = trust.TrustParameters()

    def decide_round(
        self, observations: RoundObservations, sensors: Records, crowd: Records
    ) -> FusionDecision:
        _update_levels(observations, sensors)
        is_wide_area_jammed, jammers = False, []
        located_round_count = int(crowd["located_round_count"])
        is_persistent = located_round_count >= PERSISTENCE_ROUNDS
        persistent_position_m = crowd["jammer_position_m"] if is_persistent else None
        if not observations.training:
            posterior = crowd["level_posterior"]
            is_wide_area_jammed = _detect_wide_area_jammer(observations, sensors, posterior)
            jammers = _detect_local_jammers(observations, sensors, persistent_position_m)
        crowd["located_round_count"] = np.clip(
            located_round_count + (1 if jammers else -1), 0, 2 * PERSISTENCE_ROUNDS
        )
        expected_jnr_db = np.full(len(sensors), NO_JAMMER_DB)
        for jammer in jammers:
            expected_jnr_db = np.maximum(
                expected_jnr_db, jammer.predict_jnr_db(sensors["position_m"]) + sensors["gain_db"]
            )
        position = jammers[0].position if jammers else None
        if position is not None and _has_moved(position, crowd["jammer_position_m"]):
            crowd["jammer_position_m"] = position.x_m, position.y_m
            _update_gains(observations, expected_jnr_db, sensors)
        trust.update_trust(observations, expected_jnr_db, sensors, self.trust_parameters)
        exposed_mask = (
            is_wide_area_jammed | np.isnan(expected_jnr_db) | (expected_jnr_db > MIN_EXPOSED_JNR_DB)
        )
        return FusionDecision(is_wide_area_jammed or position is not None, exposed_mask, position)


def _detect_wide_area_jammer(
    observations: RoundObservations, sensors: Records, posterior: Values
) -> bool:
    """Run one step of a forward filter. `posterior` (levels,) over LEVELS_DB is updated."""
    has_report = ~np.isnan(observations.rise_db) & ~sensors["distrusted"]
    log_ratios = np.zeros(len(LEVELS_DB))
    if has_report.sum() >= 2:
        densities = RiseDensities(
            observations.rise_db[has_report], observations.noise_db[has_report], SPREAD_DB
        )
        noise_density = densities.get_densities(NO_JAMMER_DB)[:, None]
        ratios = np.log(
            (densities.get_density_matrix(LEVELS_DB) + OUTLIER_DENSITY)
            / (noise_density + OUTLIER_DENSITY)
        )
        # The largest log ratio is capped at the second largest, so one sensor cannot trigger.
        second, best = np.maximum(np.partition(ratios, -2, axis=0)[-2:], 0)
        log_ratios += ratios.sum(axis=0) - best + second
    jammed_probability = min(posterior.sum(), 1.0)
    prior = (1 - STOP_PROBABILITY) * posterior + START_PROBABILITY * (
        1 - jammed_probability + LEVEL_CHANGE_FACTOR
    ) * LEVEL_PRIORS
    clear_probability = (1 - START_PROBABILITY) * (
        1 - jammed_probability
    ) + STOP_PROBABILITY * jammed_probability
    log_scale = max(log_ratios.max(), 0)
    weights = prior * np.exp(log_ratios - log_scale)
    posterior[:] = weights / (weights.sum() + clear_probability * np.exp(-log_scale))
    return bool(posterior.sum() > 0.5)


def _update_levels(observations: RoundObservations, sensors: Records) -> None:
    rows = np.flatnonzero(~np.isnan(observations.rise_db))
    change_db = observations.rise_db[rows] - sensors["level_db"][rows]
    report_counts = sensors["level_report_count"][rows]
    deviation_db = observations.noise_db[rows] * np.sqrt(1 + 1 / np.maximum(report_counts, 1))
    report_counts = np.minimum(
        report_counts * (np.abs(change_db) < LEVEL_STEP_SIGMAS * deviation_db) + 1,
        MAX_AVERAGED_REPORTS,
    )
    sensors["level_db"][rows] += change_db / report_counts
    sensors["level_report_count"][rows] = report_counts
    is_elevated = sensors["level_db"][rows] > DUTY_CYCLE_SIGMAS * observations.noise_db[rows]
    sensors["duty_cycle"][rows] += DUTY_CYCLE_STEP_SIZE * (
        is_elevated - sensors["duty_cycle"][rows]
    )


def _detect_local_jammers(
    observations: RoundObservations, sensors: Records, persistent_position_m: Values | None
) -> list[Jammer]:
    has_report = ~np.isnan(observations.rise_db)
    # A level averaged over several reports substitutes for one missing report.
    has_report |= ~np.isnan(sensors["recent_rise_db"][:, -1]) & (sensors["level_report_count"] > 1)
    rows = np.flatnonzero(
        has_report & ~sensors["distrusted"] & ~np.isnan(sensors["position_m"][:, 0])
    )
    report_counts = np.maximum(sensors["level_report_count"][rows], 1)
    sensor_observations = SensorObservations(
        positions_m=sensors["position_m"][rows],
        rise_db=sensors["level_db"][rows],
        noise_db=np.sqrt(observations.noise_db[rows] ** 2 / report_counts + FLOOR_ERROR_DB**2),
        is_single_report=report_counts == 1,
        gain_db=sensors["gain_db"][rows],
        log_likelihood_ratio=sensors["log_likelihood_ratio"][rows],
        falsification_probability=_estimate_falsification_probabilities(sensors, rows),
    )
    return find_jammers(sensor_observations, persistent_position_m)


def _estimate_falsification_probabilities(sensors: Records, rows: NDArray[np.intp]) -> Values:
    """Return the probability (rows,) that each trusted sensor's persistent rise is falsified.

    Malicious sensors that are neighbors by chance resemble a jammer for as long as they attack.
    The others are distrusted by then, and their number gives the rate of that attack.
    """
    duty_cycles = sensors["duty_cycle"]
    is_present = sensors["missed_round_count"] < trust.MEDIAN_ROUNDS
    known = np.sort(
        duty_cycles[sensors["distrusted"] & is_present & (duty_cycles > MIN_DUTY_CYCLE)]
    )
    similar_counts = np.searchsorted(known, duty_cycles[rows] * DUTY_CYCLE_RATIO)
    similar_counts -= np.searchsorted(known, duty_cycles[rows] / DUTY_CYCLE_RATIO)
    return SIMILAR_WEIGHT * (similar_counts - NOMINAL_SIMILAR_COUNT) / max(len(rows), 1)


def _has_moved(position: PositionEstimate, previous_m: Values) -> bool:
    """Return whether `position` is more than twice its error from `previous_m` (2,)."""
    return bool(np.hypot(*(previous_m - (position.x_m, position.y_m))) > 2 * position.error_m)


def _update_gains(
    observations: RoundObservations, expected_jnr_db: Values, sensors: Records
) -> None:
    """Update each sensor's gain relative to the path loss model, as from its antenna height."""
    min_jnr_db = convert_rise_to_jnr(2 * observations.noise_db)
    in_range = expected_jnr_db - sensors["gain_db"] > min_jnr_db - GAIN_RANGE_DB
    rows = np.flatnonzero(in_range & ~np.isnan(observations.rise_db) & ~sensors["distrusted"])
    if not len(rows):
        return
    observed_jnr_db = np.maximum(convert_rise_to_jnr(observations.rise_db[rows]), min_jnr_db[rows])
    residual_db = observed_jnr_db - np.maximum(expected_jnr_db, min_jnr_db)[rows]
    residual_db = residual_db.clip(-GAIN_CLIP_DB, GAIN_CLIP_DB)
    sensors["gain_update_count"][rows] += 1
    memory = np.minimum(sensors["gain_update_count"][rows] + GAIN_PRIOR_COUNT, GAIN_MEMORY_COUNT)
    sensors["gain_db"][rows] += (residual_db - residual_db.mean()) / memory
