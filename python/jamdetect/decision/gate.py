"""The alarm gate: alarms that ordinary traffic causes are suppressed.

A detector assumes that legitimate emitters keep their direction and spectrum. Where they fade or
move, or where a harmless device has appeared, each burst raises an alarm. The gate learns in which
bins that happens, and ignores the scores of frames with traffic there until that traffic has been
quiet for long enough again. The site model watches those frames alone.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jamdetect.decision.alarm import ALARM_PARAMETERS
from jamdetect.kernels import site_steps as kernel
from jamdetect.kernels.levels import find_maximum
from jamdetect.site_model.model import SiteModel, dilate_bins
from jamdetect.site_model.steps import STEP_FRAMES

# An alarm with this many frames over the threshold has shown whose it is.
SETTLED_FRAMES = 64


@dataclass(frozen=True)
class GateParameters:
    """Tuning constants of the gate. Suppression counts steps with traffic and without an alarm."""

    # Suppression after a harmless alarm, after loading a profile, and added by a suppressed alarm.
    penalty_steps: float = 1024.0
    warm_up_steps: float = 4.0
    refill_steps: float = 64.0
    max_suppression_steps: float = 8192.0
    # An alarm is the traffic's if this fraction of its frames hold traffic and nothing wide.
    min_traffic_fraction: float = 0.9
    # Scores up to this may be those of a weak jammer.
    min_strong_score: float = 2.0
    # Harmless alarms show the traffic to be unstable if it fits for fewer than `min_fitting_frames`
    # between two of them, or if they come in `min_penalty_count` separate seconds.
    min_fitting_frames: int = 2
    min_penalty_count: float = 3.2
    # An alarm that lasts this many mean bursts without a pause is a source of its own.
    max_run_bursts: float = 3.0
    # A rise of the floor by this ratio is a wide pulse. One that exceeds the site's limit for
    # `min_wide_frames` passes the gate.
    min_wide_rise: float = 2.0
    min_wide_frames: int = 3
    # Evidence lingers in the detector for this many frames after a burst.
    guard_frames: int = 3
    # That count decays with this time constant.
    penalty_memory_seconds: float = 120.0


PARAMETERS = GateParameters()


@dataclass
class AlarmActivity:
    """What the spectrum held in the frames of one alarm that were over the threshold.

    Attributes:
        counts: (bins + 1,) the number of those frames with traffic in each bin, or wide pulses.
        traffic_frame_count: Those with traffic, and without a lasting wide signal.
    """

    counts: np.ndarray | int = 0
    frame_count: int = 0
    traffic_frame_count: int = 0
    peak_score: float = 0.0
    longest_run: int = 0
    _run: int = 0
    _stop_index: int = 0

    @property
    def is_traffic(self) -> bool:
        return self.traffic_frame_count >= PARAMETERS.min_traffic_fraction * self.frame_count > 0

    def add_frame(self, frame_index: int, score: float, traffic_mask: np.ndarray) -> None:
        """Count a frame over the threshold, with its row of `GatedScores.traffic_masks`."""
        self._run = self._run + 1 if frame_index == self._stop_index else 1
        self._stop_index, self.longest_run = frame_index + 1, max(self.longest_run, self._run)
        self.frame_count += 1
        self.peak_score = max(self.peak_score, score)
        if np.count_nonzero(traffic_mask):
            self.traffic_frame_count += 1
            self.counts = self.counts + traffic_mask


class GatedScores(NamedTuple):
    """The scores of a batch.

    Attributes:
        traffic_masks: (frames, bins + 1) where each frame has traffic that could explain a score;
            None if no score needs explaining.
    """

    scores: np.ndarray
    traffic_masks: np.ndarray | None = None


class AlarmGate:
    """Suppresses scores, with a countdown for each bin and one more for wide pulses.

    Args:
        unstable_mask: (bins,) where training has shown the traffic to be unstable.
        needs_warm_up: The model is from a profile, so the traffic has yet to match it.
    """

    def __init__(self, model: SiteModel, unstable_mask: np.ndarray, needs_warm_up: bool) -> None:
        self._model = model
        self._suppression_steps = np.zeros(model.bin_count + 1, np.float32)
        has_traffic = model.known_mask | model.carrier_mask
        self._suppression_steps[:-1] = PARAMETERS.warm_up_steps * needs_warm_up * has_traffic
        self._suppression_steps[:-1] += PARAMETERS.max_suppression_steps * unstable_mask
        self._call_mask = model.call_mask
        self._update_blocked_mask(None)
        self._suppressed_mask = np.zeros_like(self._blocked_mask)
        # The frames of this step whose alarms have passed.
        self._alarm_frame_count = 0
        self._penalty_count, self._penalty_step, self._step_count = 0.0, -np.inf, 0
        # For each bin, the frames with traffic and no alarm since the last harmless alarm.
        self._fitting_frames = np.full(model.bin_count, np.inf, np.float32)
        self._is_counting_fits = False
        # The last batch, and enough earlier ones to hold `guard_frames` spectra.
        initial_spectra = np.zeros((PARAMETERS.guard_frames, model.bin_count), np.float32)
        self._recent_batches = deque([initial_spectra], maxlen=PARAMETERS.guard_frames + 1)

    def filter_scores(self, scores: np.ndarray, spectra: np.ndarray, level: float) -> GatedScores:
        """Return a batch's `scores`, with 0 for the frames that unstable traffic explains."""
        self._recent_batches.append(spectra)
        limit = ALARM_PARAMETERS.onset_threshold if self._is_suppressing else 1
        if find_maximum(scores) <= limit:
            return GatedScores(scores)
        frame_count = PARAMETERS.guard_frames + len(spectra)
        masks = self._find_traffic(np.concatenate(self._recent_batches)[-frame_count:], level)
        if not self._is_suppressing:
            self._alarm_frame_count += np.count_nonzero(scores > 1)
            return GatedScores(scores, masks)
        is_blocked = (masks & self._blocked_mask).any(1) & (scores > limit)
        is_alarm = scores > 1
        if self._held_mask is not None:
            # A lower score may well be the open event's own, so that must go on prolonging it.
            is_held = (masks[:, :-1] & self._held_mask).any(1)
            is_blocked |= is_held & (scores > max(self._held_score, limit))
        self._suppressed_mask |= masks[is_blocked & is_alarm].any(0)
        self._alarm_frame_count += np.count_nonzero(is_alarm & ~is_blocked)
        return GatedScores(np.where(is_blocked, 0, scores), masks)

    def finish_step(
        self,
        active_counts: np.ndarray,
        harmless_alarms: list[AlarmActivity],
        held_mask: np.ndarray | None,
    ) -> None:
        """Update the suppression after a step with `active_counts` (bins,) frames of traffic.

        Traffic in the bins of `held_mask` raises no score in the next step, since it is known to
        be another event's.
        """
        self._step_count += 1
        if self._is_counting_fits:
            self._fitting_frames += (active_counts - self._alarm_frame_count).clip(0)
            self._is_counting_fits = bool(
                self._fitting_frames.min() < PARAMETERS.min_fitting_frames
            )
        has_passed_alarm, self._alarm_frame_count = self._alarm_frame_count > 0, 0
        is_holding = held_mask is not None
        is_model_new = self._call_mask is not self._model.call_mask
        if not (self._is_suppressing or harmless_alarms or is_holding or is_model_new):
            return
        remaining_steps = self._suppression_steps
        # A signal without a pause is not the packets that a profile has yet to match.
        is_unbroken = (active_counts == STEP_FRAMES) & (
            self._suppressed_mask[:-1] | has_passed_alarm
        )
        is_warming_up = remaining_steps.max() <= PARAMETERS.warm_up_steps
        if is_warming_up and is_unbroken.any():
            remaining_steps -= PARAMETERS.warm_up_steps if has_passed_alarm else 1
        elif not self._suppressed_mask.any():
            remaining_steps[:-1] -= (active_counts > 0) | self._model.carrier_mask
            remaining_steps[-1] -= 1
        elif not has_passed_alarm:
            # Beside an alarm that passed, a suppressed one is most likely the same source.
            remaining_steps += PARAMETERS.refill_steps * (
                self._suppressed_mask & (remaining_steps > 0)
            )
        for activity in harmless_alarms:
            remaining_steps += PARAMETERS.penalty_steps * self._find_penalized_bins(activity)
        np.clip(remaining_steps, 0, PARAMETERS.max_suppression_steps, out=remaining_steps)
        self._update_blocked_mask(held_mask)
        self._suppressed_mask[:] = False

    def _update_blocked_mask(self, held_mask: np.ndarray | None) -> None:
        self._call_mask = self._model.call_mask
        self._blocked_mask = self._suppression_steps > 0
        self._blocked_mask[:-1] |= self._call_mask
        self._held_mask = held_mask
        self._held_score = (
            PARAMETERS.min_strong_score if held_mask is not None and held_mask.all() else 0
        )
        self._is_suppressing = held_mask is not None or bool(self._blocked_mask.any())

    def _find_traffic(self, spectra: np.ndarray, level: float) -> np.ndarray:
        """Return `GatedScores.traffic_masks` for all but the first `guard_frames` spectra."""
        model = self._model
        masks = np.empty((len(spectra) - PARAMETERS.guard_frames, model.bin_count + 1), bool)
        kernel.find_traffic(
            spectra,
            level,
            model.limits,
            model.floor_groups,
            model.carrier_mask,
            PARAMETERS.min_wide_rise * model.usual_floor,
            model.wide_limits[0] * model.usual_floor,
            PARAMETERS.min_wide_frames,
            masks,
        )
        return masks

    def _find_penalized_bins(self, activity: AlarmActivity) -> np.ndarray | bool:
        """Return the bins (bins + 1,) whose traffic a harmless alarm has shown to be unstable."""
        if not activity.is_traffic:
            return False
        assert isinstance(activity.counts, np.ndarray)
        mask = activity.counts >= 0.7 * activity.counts.max()
        statistics = self._model.statistics
        is_known = mask[:-1] & self._model.traffic_mask
        if activity.frame_count < SETTLED_FRAMES and is_known.sum() > mask.sum() / 2:
            burst_frames = (
                statistics.active_count[is_known].sum() / statistics.burst_count[is_known].sum()
            )
            if activity.longest_run > PARAMETERS.max_run_bursts * max(burst_frames, 2):
                return False
            if not self._is_repeated(is_known, activity.peak_score):
                return False
        mask[:-1] = dilate_bins(mask[:-1], 1)
        return mask

    def _is_repeated(self, mask: np.ndarray, peak_score: float) -> bool:
        """Count a harmless alarm in the bins of `mask`; return whether it is one of a series.

        A single one is more likely another source, such as a brief jammer, than a change.
        """
        fitting_frames = np.median(self._fitting_frames[mask])
        if is_strong := peak_score >= PARAMETERS.min_strong_score:
            self._fitting_frames[mask], self._is_counting_fits = 0, True
        seconds = (self._step_count - self._penalty_step) * self._model.step_seconds
        if seconds >= 1:
            decay = math.exp(-seconds / PARAMETERS.penalty_memory_seconds)
            self._penalty_count, self._penalty_step = (
                self._penalty_count * decay + 1,
                self._step_count,
            )
        is_consecutive = is_strong and fitting_frames < PARAMETERS.min_fitting_frames
        return bool(is_consecutive or self._penalty_count >= PARAMETERS.min_penalty_count)
