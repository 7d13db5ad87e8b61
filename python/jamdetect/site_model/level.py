"""The level of the whole floor over time, and whether a rise of it is gain or added noise."""

import math
from dataclasses import dataclass

import numpy as np

from jamdetect.site_model.model import SiteModel, measure_traffic_levels
from jamdetect.site_model.sources import RiseCause


@dataclass(frozen=True)
class LevelParameters:
    """Tuning constants of the level tracker, in dB."""

    # The level follows the floor at this rate. Faster would hide more of a jammer's onset.
    follow_db_per_second: float = 2.0
    # It may exceed the reference by this much without evidence of gain.
    max_wander_db: float = 1.5
    # The reference follows the level at this rate, which a creeping jammer must exceed.
    drift_db_per_hour: float = 6.0
    # A floor that stays this much lower for `drop_steps` steps is followed at once.
    drop_db: float = 1.5
    drop_steps: int = 16
    # A rise that ends within this of the reference undoes an earlier drop of the gain.
    reference_tolerance_db: float = 1.5
    # A receiver's floor follows a change of gain that it reports only this closely.
    stated_gain_tolerance_db: float = 7.5
    # Traffic is evidence from this SNR, and is never taken as steadier than `min_deviation_db`.
    min_traffic_snr_db: float = 11.0
    min_deviation_db: float = 0.5
    # The number of standard errors by which the traffic must reject one hypothesis.
    significance: float = 3.0
    # The steps with traffic from which a test that has timed out takes the likelier cause.
    min_likely_steps: int = 8


PARAMETERS = LevelParameters()


class LevelTracker:
    """Follows the floor's level, in dB over the trained floor.

    Attributes:
        level_db: The present level.
        reference_db: The level that is known to be free of jamming.
        gain_db: The part of `reference_db` that is known to be the receiver's gain.
    """

    def __init__(self, step_seconds: float, levels_db: np.ndarray) -> None:
        self.level_db, self.reference_db, self.gain_db = levels_db.tolist()
        self._levels_db, self._stated_db = levels_db, 0.0
        # Until the floor has been seen at this gain, how far over the reference it may be.
        self._initial_tolerance_db: float | None = PARAMETERS.reference_tolerance_db
        self._max_change_db = PARAMETERS.follow_db_per_second * step_seconds
        self._max_drift_db = PARAMETERS.drift_db_per_hour * step_seconds / 3600
        self._low_offsets_db: list[float] = []

    @property
    def level(self) -> float:
        return 10 ** (self.level_db / 10)

    @property
    def drift_db(self) -> float:
        """How far the floor is over the trained one, for reasons other than known gain."""
        return self.level_db - self.gain_db

    @property
    def is_at_reference(self) -> bool:
        """Whether the traffic's SNR can be learned: no jammer may be creeping up."""
        return self.level_db < self.reference_db + PARAMETERS.max_wander_db / 2

    def store_levels(self) -> None:
        """Write the state to the array that the constructor took."""
        self._levels_db[:] = self.level_db, self.reference_db, self.gain_db
        # A restart applies the receiver's stated gain anew.
        self._levels_db -= self._stated_db

    def is_initial_level(self, excess_db: float) -> bool:
        """Return whether a floor `excess_db` over the reference is usual for a new gain setting."""
        return self._initial_tolerance_db is not None and excess_db <= self._initial_tolerance_db

    def is_return(self, excess_db: float) -> bool:
        """Return whether a rise to `excess_db` over the reference undoes an earlier drop."""
        tolerance_db = PARAMETERS.reference_tolerance_db
        return self.level_db < self.reference_db - tolerance_db and abs(excess_db) <= tolerance_db

    def is_drift(self, excess_db: float, seconds: float) -> bool:
        """Return whether the floor may have drifted by `excess_db` while hidden for `seconds`."""
        drift_db = min(PARAMETERS.drift_db_per_hour * seconds / 3600, PARAMETERS.max_wander_db * 2)
        return drift_db >= 0.1 and excess_db <= PARAMETERS.max_wander_db + drift_db

    @property
    def max_expected_db(self) -> float:
        """The highest level that needs no evidence of gain."""
        return self.reference_db + (self._initial_tolerance_db or PARAMETERS.reference_tolerance_db)

    def follow_floor(self, offset_db: float) -> None:
        """Take a clean step's floor relative to the level."""
        if offset_db < -PARAMETERS.drop_db:
            self._low_offsets_db.append(offset_db)
            if len(self._low_offsets_db) == PARAMETERS.drop_steps:
                self.level_db += float(np.median(self._low_offsets_db))
                self._low_offsets_db.clear()
            return
        self._settle_reference()
        self._low_offsets_db.clear()
        # Traffic only ever raises the statistic, so large errors count no more than small ones.
        change_db = 0.1 * min(max(offset_db, -0.3), 0.3)
        change_db = min(max(change_db, -self._max_change_db), self._max_change_db)
        self.level_db = min(self.level_db + change_db, self.reference_db + PARAMETERS.max_wander_db)
        lag_db = self.level_db - self.reference_db
        self.reference_db += min(max(lag_db, -self._max_drift_db), self._max_drift_db)
        # Gain that has gone must not count twice when it returns.
        self.gain_db = min(self.gain_db, max(self.reference_db, self._stated_db))

    def accept_rise(self, rise_db: float, is_gain: bool = True) -> None:
        """Move the level by `rise_db`. What then exceeds the reference is gain, or else drift."""
        self.level_db += rise_db
        excess_db = max(self.level_db - self.reference_db, 0)
        self.reference_db += excess_db
        self.gain_db += excess_db * is_gain
        self._settle_reference()

    def _settle_reference(self) -> None:
        """Count from the level that the receiver has now, if the training spanned several."""
        if self._initial_tolerance_db is not None:
            unused_db = min(max(self.reference_db - self.level_db, 0), max(self.gain_db, 0))
            self.reference_db -= unused_db
            self.gain_db -= unused_db
        self._initial_tolerance_db = None

    def apply_stated_gain(self, change_db: float) -> None:
        """Move everything by a change of gain that the receiver reported."""
        self.level_db += change_db
        self.reference_db += change_db
        self.gain_db += change_db
        self._stated_db += change_db
        self._initial_tolerance_db = PARAMETERS.stated_gain_tolerance_db


class GainTest:
    """Tests a flat rise against the traffic: gain leaves its SNR unchanged, and noise lowers it.

    A carrier may have faded since it was learned, so its level is that in `earlier_bins`, a step
    just before the rise, if there is one.
    """

    def __init__(self, model: SiteModel, earlier_bins: np.ndarray | None = None) -> None:
        self._model = model
        statistics = model.statistics
        self._usual_db = statistics.level_db
        if earlier_bins is not None:
            earlier_db = measure_traffic_levels(earlier_bins, model.carrier_mask)
            self._usual_db = np.where(model.carrier_mask, earlier_db, statistics.level_db)
        is_strong = statistics.level_db > PARAMETERS.min_traffic_snr_db
        self._usable_mask = (is_strong | model.carrier_mask) & (statistics.level_weight >= 3)
        self._weights = 1 / (statistics.level_variance + PARAMETERS.min_deviation_db**2)
        self._weight_sum = self._weighted_fraction = 0.0
        self._step_count = 0

    @property
    def has_traffic_history(self) -> bool:
        return bool(self._usable_mask.any())

    @property
    def likelier_cause(self) -> RiseCause:
        """The hypothesis that the traffic so far favors, significantly or not."""
        if self._step_count < PARAMETERS.min_likely_steps:
            return RiseCause.UNKNOWN
        is_gain = self._weighted_fraction < 0.4 * self._weight_sum
        return RiseCause.GAIN if is_gain else RiseCause.NOISE

    def add_step(self, bins: np.ndarray, rise_db: float, excess_db: float) -> RiseCause:
        """Take a step with a floor `rise_db` over the level, `excess_db` over the reference."""
        model = self._model
        levels_db = measure_traffic_levels(bins, model.carrier_mask)
        losses_db = self._usual_db - (levels_db - rise_db)
        mask = self._usable_mask & ~np.isnan(losses_db)
        if mask.any():
            # The strongest bins are the channel's own; its skirts are biased by the threshold.
            snrs_db = model.statistics.level_db + 10 * np.log10(model.noise_ratio)
            mask &= snrs_db > snrs_db[mask].max() - 6
            loss_db = float(np.median(losses_db[mask]))
            weight = float(np.median(self._weights[mask])) * excess_db**2
            deviation_db = excess_db / math.sqrt(weight)
            # A signal that fits neither hypothesis is another device.
            if -3 * deviation_db < loss_db < excess_db + 3 * deviation_db:
                self._weight_sum += weight
                self._weighted_fraction += weight * loss_db / excess_db
                self._step_count += 1
        if self._step_count < 2:
            return RiseCause.UNKNOWN
        # The lost fraction of the rise is 0 for gain and 1 for noise. Fading is correlated between
        # steps, so averaging removes only a part of its variance.
        fraction = self._weighted_fraction / self._weight_sum
        error = math.sqrt((2 + 0.15 * self._step_count) / self._weight_sum)
        margin = PARAMETERS.significance * error
        if fraction < min(0.4, 1 - margin):
            return RiseCause.GAIN
        return RiseCause.NOISE if fraction > max(0.6, margin) else RiseCause.UNKNOWN
