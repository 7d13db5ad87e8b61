"""Whether an estimate of the channel gains is a receiver fault, and may be corrected.

Whether a rise on all channels is gain or noise is decided by the site model, from the traffic.
"""

from dataclasses import dataclass

import numpy as np

from jamdetect.recovery.gain_estimation import GainEstimate


@dataclass(frozen=True)
class RecoveryThresholds:
    """The tuning constants of channel recovery.

    Attributes:
        gain_tolerance_db: Largest rise that needs no evidence of gain while there is no site model.
        low_floor_db: Drop of the floor that is a persistent fault: no antenna, or a jammed profile.
        reported_step_db: Smallest gain step that is reported.
        corrected_step_db: Smallest gain step that is corrected.
        max_floor_excess_db: How far the measured floor may exceed what a step explains.
        unexplained_step_db: Smallest common step that is accepted although a residual remains. A
            smaller one may be the estimation error of a floor under both traffic and a jammer.
        jammed_floor_ratio: Power over the floor from which incoherence is noise, and not a fault.
        min_cost_reduction: Gain in fit that an unannounced phase change must bring. Wrong phases
            can absorb a weak source for less.
        burst_power_margin: Factor on the strongest burst in training, above which a signal is not
            a known emitter.
        min_support_frames: Frames of known traffic that must favor new phases, or their reversal.
        max_opposed_ratio: Frames that oppose new phases per frame that favors them, above which
            they are refused. A fault moves every emitter, and a jammer none.
        reversal_holdoff_frames: Duration after a reversal in which unannounced phases are refused.
        first_test_frames: Age of an alarm at its first fault test, before it is characterized.
        early_test_frames: That age while the phases are unverified.
        max_test_interval_frames: Upper bound of the growing interval between tests.
        recent_alarm_frames: Longest pause of an alarm that is tested. A fault does not pause.
        window_frames: Frames that a test uses.
        min_window_frames: Fewest valid frames for a test.
        snippet_frames: Frames whose samples are kept for delay estimation.
        jammer_off_ratio: Drop of an alarm's floor at which a jammer has stopped, possibly leaving a
            fault behind.
        low_gain_frames: Duration after which a lower floor is corrected. AGC seldom lasts as long.
        settling_frames: Duration after a load or a retune for which a low floor is skipped, since
            the gain may not have been set yet.
        incoherent_fraction: Fraction of strong bands without coherence that marks a channel lost.
        coherent_fraction: Fraction below which a lost channel has recovered.
        verification_frames: Clean frames with a known emitter that verify the phases.
    """

    gain_tolerance_db: float = 7.5
    low_floor_db: float = 12.0
    reported_step_db: float = 1.0
    corrected_step_db: float = 0.3
    max_floor_excess_db: float = 3.0
    unexplained_step_db: float = 2.5
    jammed_floor_ratio: float = 2.0
    min_cost_reduction: float = 0.05
    burst_power_margin: float = 2.5
    min_support_frames: int = 3
    max_opposed_ratio: float = 0.2
    reversal_holdoff_frames: int = 60_000
    first_test_frames: int = 30
    early_test_frames: int = 4
    max_test_interval_frames: int = 256
    recent_alarm_frames: int = 8
    window_frames: int = 64
    min_window_frames: int = 3
    snippet_frames: int = 32
    jammer_off_ratio: float = 0.7
    low_gain_frames: int = 256
    settling_frames: int = 128
    incoherent_fraction: float = 0.9
    coherent_fraction: float = 0.5
    verification_frames: int = 4


RECOVERY_THRESHOLDS = RecoveryThresholds()


def is_phase_change_supported(
    estimate: GainEstimate,
    frame_counts: tuple[int, int],
    is_phase_verified: bool,
    thresholds: RecoveryThresholds,
) -> bool:
    """Return whether to accept new phases, given the `frame_counts` that favor and oppose them."""
    support_count, opposed_count = frame_counts
    if opposed_count > thresholds.max_opposed_ratio * support_count:
        return False
    if not is_phase_verified:
        # Under a jammer no frame is known traffic, whatever the phases.
        return support_count > 0 or not estimate.is_explained
    # One burst from a new direction fits some emitter under some phases. Two rarely do.
    return (
        estimate.is_explained
        and estimate.burst_count >= 2
        and estimate.cost_reduction > thresholds.min_cost_reduction
        and support_count >= thresholds.min_support_frames
    )


def is_reversal_supported(frame_counts: tuple[int, int], thresholds: RecoveryThresholds) -> bool:
    """Return whether to undo a correction, given the `frame_counts` that favor and oppose that."""
    support_count, opposed_count = frame_counts
    min_count = max(thresholds.min_support_frames, thresholds.max_opposed_ratio * opposed_count)
    return support_count >= min_count


def should_accept_array_levels(
    estimate: GainEstimate,
    frame_count: int,
    is_gain_change_expected: bool,
    is_phase_verified: bool,
    thresholds: RecoveryThresholds,
) -> bool:
    """Return whether new levels from `frame_count` frames of an array are plausible as a fault."""
    is_common = bool(np.ptp(estimate.level_changes_db) < 1e-5)
    if frame_count < thresholds.first_test_frames - 1 and not is_common and is_phase_verified:
        # In a few frames, a weak jammer near one antenna resembles that channel's gain.
        return False
    step_db = abs(estimate.floor_change_db)
    if is_gain_change_expected:
        return estimate.is_explained or step_db >= thresholds.reported_step_db
    return estimate.is_explained or (is_common and step_db >= thresholds.unexplained_step_db)


def should_accept_single_channel_level(
    estimate: GainEstimate,
    is_gain_change_expected: bool,
    has_alarm: bool,
    thresholds: RecoveryThresholds,
) -> bool:
    """Return whether a step has a known cause. On one antenna, wideband noise resembles gain."""
    if not estimate.is_explained and abs(estimate.floor_change_db) < thresholds.reported_step_db:
        return False
    # AGC lowers the floor during a burst, and releases it afterwards.
    return is_gain_change_expected or (estimate.floor_change_db < 0 and not has_alarm)


def is_shown_by_floor(
    estimate: GainEstimate, floor_db: float | None, thresholds: RecoveryThresholds
) -> bool:
    """Return whether a measured change of the floor, if any, agrees with the estimated one."""
    change_db = 10 * np.log10(np.mean(10 ** (estimate.level_changes_db / 10)))
    if floor_db is None or abs(change_db) < thresholds.corrected_step_db:
        return True
    # A floor that has risen much further is a jammer's, which biases the estimate.
    return bool(
        floor_db / change_db > 0.5 and floor_db < change_db + thresholds.max_floor_excess_db
    )
