"""Following a wide source. Two at once cannot be told apart, so there is one at a time."""

from collections.abc import Iterator

import numpy as np

from jamdetect.kernels import site_steps as kernel
from jamdetect.site_model.model import SiteModel, dilate_bins
from jamdetect.site_model.sources import Pattern, Source
from jamdetect.site_model.steps import STEP_FRAMES, StepHistory
from jamdetect.site_model.track import PARAMETERS, Track, count_trailing_frames
from jamdetect.site_model.wide_tests import (
    WideSignal,
    find_floor_rise,
    find_moving_frames,
    find_moving_signal,
    find_on_frames,
    find_steady_signal,
    is_distortion,
)

STEADY_PATTERNS = (Pattern.FLOOR, Pattern.WIDE, Pattern.COMB)
# A pulsed source of fewer steps may be replaced by a steady one.
RECENT_STEPS = 16


class WideTracker:
    """Holds the track of the wide source, if there is one."""

    def __init__(self, rate_hz: float, source_indices: Iterator[int]) -> None:
        self.track: Track | None = None
        self._rate_hz, self._source_indices = rate_hz, source_indices
        # The evidence of persistence: steps that a test on the floor or the peaks has flagged, and
        # frames without a pause.
        self._flagged_steps = self._run_frames = 0

    def track_step(
        self,
        history: StepHistory,
        model: SiteModel,
        stop_frame: int,
        channel_power: np.ndarray | None,
        overlay: WideSignal | None,
        is_clipped: bool,
        is_creeping: bool,
    ) -> Source | None:
        """Take the last step of `history`, which ends at `stop_frame`.

        Args:
            channel_power: (bins,) the power that channel sources explain; None if no bin is steady.
            overlay: The result of the overlay test.
            is_clipped: The receiver clips, so that harmonics wander over the band.
            is_creeping: The level has crept up to its bound, so the floor may hover at the limit.
        """
        track = self.track
        is_on = track is not None and not track.absent_steps
        is_raised = is_creeping and track is not None and is_on and track.pattern is Pattern.FLOOR
        tracked = 0.0 if channel_power is None else channel_power
        flagged = signal = find_floor_rise(history, model, tracked, is_raised)
        if signal is None or signal.pattern is Pattern.PULSES:
            steady = None
            if channel_power is not None:
                steady = find_steady_signal(history, model, channel_power, self._rate_hz)
            if steady is None and track is not None and is_on and track.pattern in STEADY_PATTERNS:
                steady = _find_continuation(track, history, model)
            if steady is None or not steady.on_mask.all():
                flagged = flagged or (None if is_clipped else find_moving_signal(history, model))
                flagged = flagged or overlay or self._continue_moving(history, model)
            signal = steady if steady and (not flagged or steady.on_mask.all()) else flagged
        if signal is not None and signal.on_mask.any() and not (track and track.has_persisted):
            signal = (
                None if is_distortion(signal, history.get_step(), model, is_clipped) else signal
            )
        if track is not None and signal is not None:
            # After a pause, the site's own pulses must not prolong a steady source.
            is_spurious = not is_on and signal.pattern is Pattern.PULSES
            signal = None if is_spurious and track.pattern in STEADY_PATTERNS else signal
            # Nor is a steady signal after a pause the pulsed source that came before.
            is_other = not is_on and signal is not None and signal.pattern in STEADY_PATTERNS
            if is_other and track.pattern is Pattern.PULSES and track.active_steps < RECENT_STEPS:
                track = None
        if signal is not None and signal.on_mask.any():
            track = track or self._open_track(signal, stop_frame)
            self._add_step(track, signal, flagged is not None, history, model, stop_frame)
        elif track is None:
            return None
        else:
            track.skip_step()
            self._run_frames = 0
        is_broken = track.pattern in STEADY_PATTERNS and track.absent_steps > 0
        has_ended = track.has_timed_out(model.step_seconds) or (
            is_broken and not track.has_persisted
        )
        self.track = None if has_ended else track
        return track.describe(model, has_ended)

    def _continue_moving(self, history: StepHistory, model: SiteModel) -> WideSignal | None:
        """Return a moving source that a stricter test has found, and that shows in this step."""
        track = self.track
        if track is None or track.pattern is not Pattern.MOVING or not track.has_persisted:
            return None
        on_mask = find_moving_frames(history, model, 2 * float(track.spectrum.max()))
        if on_mask is None:
            return None
        return WideSignal(Pattern.MOVING, on_mask, track.spectrum, track.duty, STEP_FRAMES)

    def _open_track(self, signal: WideSignal, stop_frame: int) -> Track:
        spectrum = signal.spectrum
        onset_frame = max(stop_frame - signal.frame_count, 0)
        track = Track(next(self._source_indices), onset_frame, spectrum, signal.duty, spectrum)
        track.active_steps = max(round(signal.frame_count / STEP_FRAMES) - 1, 0)
        is_steady = signal.pattern in STEADY_PATTERNS
        self._flagged_steps = 0 if is_steady else track.active_steps
        self._run_frames = max(signal.frame_count - STEP_FRAMES, 0) if is_steady else 0
        return track

    def _add_step(
        self,
        track: Track,
        signal: WideSignal,
        is_flagged: bool,
        history: StepHistory,
        model: SiteModel,
        stop_frame: int,
    ) -> None:
        bins, is_steady = history.get_step().bins, signal.pattern in STEADY_PATTERNS
        track.patterns[signal.pattern] += 1
        track.step_pattern = signal.pattern
        track.add_step(stop_frame, signal.on_mask, signal.spectrum, signal.duty)
        if is_steady:
            track.peak = dilate_bins(np.maximum(track.spectrum, signal.spectrum), 1) + 1
        else:
            track.peak = np.maximum(0.98 * track.peak, dilate_bins(bins[kernel.MEAN], 8))
        # What the wide source keeps busy says nothing about any channel's own traffic.
        np.minimum(bins[kernel.BUSY_AGE], 2, out=bins[kernel.BUSY_AGE])
        if track.has_persisted:
            return
        run_frames = count_trailing_frames(signal.on_mask) * is_steady
        self._run_frames = run_frames + self._run_frames * (run_frames == STEP_FRAMES)
        self._flagged_steps += is_flagged
        min_frames = (PARAMETERS.min_wide_steps - 0.5) * STEP_FRAMES
        if self._run_frames >= min_frames and track.is_familiar(model):
            min_frames = max(min_frames, model.estimate_longest_run(track.spectrum > 0.5))
        track.has_persisted = (
            self._flagged_steps >= PARAMETERS.min_wide_steps or self._run_frames >= min_frames
        )


def _find_continuation(track: Track, history: StepHistory, model: SiteModel) -> WideSignal | None:
    """Return a steady source that is ending, or that a stronger burst hides from the tests."""
    on_mask = find_on_frames(history.get_step().cells, track.spectrum, model)
    if on_mask is None or not (on_mask[0] and track.on_mask[-1]):
        return None
    on_mask = np.logical_and.accumulate(on_mask)
    return WideSignal(track.pattern, on_mask, track.spectrum, track.duty, STEP_FRAMES)
