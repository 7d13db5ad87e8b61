"""Following the sources that stay in one channel for longer than its traffic does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jamdetect.kernels import site_steps as kernel
from jamdetect.site_model.model import SiteModel, dilate_bins
from jamdetect.site_model.sources import Pattern, Source, find_core_bins
from jamdetect.site_model.steps import RING_STEPS, STEP_FRAMES, StepHistory
from jamdetect.site_model.track import NO_FRAMES, PARAMETERS, Track, count_trailing_frames
from jamdetect.site_model.wide_tests import ALL_FRAMES, estimate_steady_spectrum


@dataclass(eq=False)
class _ChannelTrack(Track):
    """A channel source.

    Attributes:
        min_duty: The fraction of a step's frames that it must exceed to be present.
        max_power: The highest peak that its `spectrum` has had.
        idle_frames: The frames since it was last on.
        is_interrupted: It has paused or fallen so far that its channel's traffic may be all.
    """

    min_duty: float = 0.0
    max_power: float = 0.0
    idle_frames: int = 0
    is_interrupted: bool = False

    @property
    def is_steady(self) -> bool:
        return self.min_duty > 0.35


class ChannelTracker:
    """Holds the tracks of the channel sources."""

    def __init__(self, source_indices: Iterator[int]) -> None:
        self.tracks: list[_ChannelTrack] = []
        self._source_indices = source_indices

    def drop_source(self, source_index: int) -> None:
        self.tracks = [track for track in self.tracks if track.source_index != source_index]

    def drop_parts(self, wide: Track) -> None:
        """Drop the tracks that were the first sign of a new `wide` source."""
        earliest = wide.onset_frame - PARAMETERS.recent_steps * STEP_FRAMES
        is_flat = wide.pattern in (Pattern.FLOOR, Pattern.WIDE)
        limit = 10 * (wide.spectrum.max() + 1) if is_flat else np.inf
        self.tracks = [
            track
            for track in self.tracks
            if (track.onset_frame < earliest and not _is_line(track, wide))
            or track.spectrum.max() > limit
        ]

    def sum_carrier_power(self, bin_count: int) -> np.ndarray:
        """Return the power (bins,) that strong, steady sources explain, so that it is not wide."""
        total = np.zeros(bin_count, np.float32)
        for track in self.tracks:
            is_strong = track.is_steady and track.spectrum.max() > 2 * kernel.ACTIVE_RATIO
            if is_strong and track.active_steps > PARAMETERS.recent_steps:
                total += track.peak
        return PARAMETERS.tracked_margin * total

    def track_step(
        self,
        history: StepHistory,
        model: SiteModel,
        stop_frame: int,
        has_candidates: bool,
        wide: Track | None,
    ) -> list[Source]:
        """Take the last step of `history`, which ends at `stop_frame`, under the `wide` source."""
        limit = model.limits[kernel.BUSY_LIMIT]
        if wide is not None and wide.absent_steps <= 1:
            limit = np.maximum(limit, PARAMETERS.tracked_margin * wide.peak)
        peaks = [track.peak for track in self.tracks]
        for index, track in enumerate(self.tracks):
            # It must not spread over an earlier or a far stronger source, which would prolong it.
            min_peak = PARAMETERS.tracked_margin * peaks[index].max()
            others = [each.peak for each in self.tracks[:index] if each.on_mask.any()]
            others += [peak * (peak > min_peak) for peak in peaks[index + 1 :]]
            own_limit = np.maximum(limit, 2 * np.max(others, axis=0)) if others else limit
            _update_track(track, history, model, stop_frame, own_limit, wide)
        if has_candidates and len(self.tracks) < PARAMETERS.max_channel_count:
            self._open_track(history, model, stop_frame, limit, wide is not None)
        sources = [
            track.describe(model, track.is_interrupted or track.has_timed_out(model.step_seconds))
            for track in self.tracks
        ]
        self.tracks = [t for t, s in zip(self.tracks, sources, strict=True) if not s.has_ended]
        return sources

    def _open_track(
        self,
        history: StepHistory,
        model: SiteModel,
        stop_frame: int,
        limit: np.ndarray,
        is_under_wide: bool,
    ) -> None:
        """Open a track on the strongest persistent bins that no track explains, if any."""
        bins, previous_bins = history.get_step().bins, history.get_step(1).bins
        limit = np.maximum(limit, PARAMETERS.tracked_margin * sum(t.peak for t in self.tracks))
        is_overdue = bins[kernel.BUSY_AGE] > model.limits[kernel.MAX_BUSY_AGE]
        is_known = bins[kernel.MINIMUM] <= model.known_limit
        is_steady = bins[kernel.STEADY_AGE] > np.where(
            is_known, model.limits[kernel.MAX_STEADY_AGE], 1
        )
        if is_under_wide:
            # The wide source keeps bins steady that ordinary bursts then seem to fill.
            is_steady &= np.minimum(bins[kernel.MINIMUM], previous_bins[kernel.MINIMUM]) > limit
        lasting = np.minimum(bins[kernel.MEAN], previous_bins[kernel.MEAN])
        candidates = lasting * ((is_overdue | is_steady) & (lasting > limit))
        peak_bin = int(np.argmax(candidates))
        if not candidates[peak_bin] or _is_quiet_carrier(bins[kernel.MEAN], peak_bin, model):
            return
        if is_steady[peak_bin]:
            lasting = 1 + np.minimum(*map(estimate_steady_spectrum, (bins, previous_bins)))
            lasting[peak_bin] = max(lasting[peak_bin], 1.01 * limit[peak_bin])
        # Everything that began with the peak is its modulation, skirt, image or harmonic.
        age = bins[kernel.BUSY_AGE, peak_bin]
        own_mask = (np.abs(bins[kernel.BUSY_AGE] - age) <= 1) & (lasting > limit)
        own_mask |= find_run(lasting > limit, peak_bin)
        spectrum, peak = (lasting - 1) * own_mask, bins[kernel.MEAN] * own_mask
        for track in self.tracks:
            # A modulated carrier widens; what appears beside it, and is weaker, belongs to it.
            is_adjacent = dilate_bins(track.spectrum > 0, 2)[peak_bin]
            if is_adjacent and spectrum.sum() < 2 * track.peak.sum():
                track.peak = np.maximum(track.peak, peak)
                track.spectrum = np.maximum(track.spectrum, spectrum / 4)
                return
        step_count = int(bins[kernel.STEADY_AGE, peak_bin] + 1 if is_steady[peak_bin] else age)
        step_count = min(step_count, RING_STEPS - 1, history.step_count)
        core = find_core_bins(spectrum)
        on_mask = history.get_cells(step_count)[:, core].mean(1) > 1 + 0.25 * spectrum[core].mean()
        first_row = int(np.argmax(on_mask))
        duty = float(on_mask[first_row:].mean())
        track = _ChannelTrack(
            next(self._source_indices),
            max(stop_frame - len(on_mask) + first_row, 0),
            spectrum,
            np.full_like(spectrum, duty),
            peak,
            active_steps=step_count,
            stop_frame=stop_frame - int(np.argmax(on_mask[::-1])),
            on_mask=on_mask[-STEP_FRAMES:],
            min_duty=duty / 2,
        )
        self.tracks.append(track)


def _is_quiet_carrier(means: np.ndarray, peak_bin: int, model: SiteModel) -> bool:
    """Return whether FM has gathered its own power at `peak_bin`, as it does in a pause."""
    run = find_run(model.carrier_mask, peak_bin)
    if not run.any():
        return False
    gain = np.average(means[run], weights=model.noise_ratio[run])
    return bool(np.median(means[run]) < PARAMETERS.max_quiet_ratio * min(gain, 1))


def _is_line(track: Track, wide: Track) -> bool:
    return wide.pattern is Pattern.COMB and wide.spectrum[np.argmax(track.spectrum)] > 0


def _update_track(
    track: _ChannelTrack,
    history: StepHistory,
    model: SiteModel,
    stop_frame: int,
    limit: np.ndarray,
    wide: Track | None,
) -> None:
    step, core = history.get_step(), find_core_bins(track.spectrum)
    level = track.spectrum[core].mean()
    is_covering = wide is not None and not wide.absent_steps and wide.active_steps >= 2
    if wide and is_covering and level < PARAMETERS.tracked_margin * wide.spectrum[core].mean():
        # A steady source that was there first may well go on under the wide one.
        is_first = track.is_steady and track.onset_frame < wide.onset_frame
        track.on_mask, track.is_interrupted = NO_FRAMES, not is_first
        return
    powers, busy_limit = step.cells[:, core].mean(1), model.limits[kernel.BUSY_LIMIT, core].min()
    if level < 2 * kernel.ACTIVE_RATIO:
        # Single frames cannot tell so weak a source from noise.
        on_mask = ALL_FRAMES if powers.mean() > kernel.STEADY_FRACTION * busy_limit else NO_FRAMES
    else:
        on_mask = powers > max(
            PARAMETERS.min_power_ratio * level, kernel.ACTIVE_RATIO / 1.5, busy_limit
        )
    peak_bin = int(np.argmax(track.spectrum))
    if model.known_mask[peak_bin]:
        # Only its lack of pauses sets it apart from the traffic that would prolong it.
        on_rows = np.concatenate([[-1 - track.idle_frames], np.flatnonzero(on_mask), [STEP_FRAMES]])
        max_pause_frames = min(
            max(model.burst_frames[peak_bin], 4), STEP_FRAMES + track.active_steps
        )
        power = float(track.spectrum[peak_bin])
        track.max_power = max(track.max_power, power)
        has_fallen = power < min(
            PARAMETERS.min_level_ratio * track.max_power, model.statistics.envelope[peak_bin]
        )
        track.is_interrupted = bool(has_fallen or np.diff(on_rows).max() > max_pause_frames)
    idle_frames = count_trailing_frames(~on_mask)
    track.idle_frames = idle_frames + track.idle_frames * (idle_frames == STEP_FRAMES)
    if on_mask.mean() <= track.min_duty:
        if not track.absent_steps:
            track.stop_frame += count_trailing_frames(on_mask[::-1])
        track.skip_step()
        return
    # A bin is the source's only while it is on with the source, which widens gradually.
    is_unbroken = track.is_steady and on_mask.all()
    excess = estimate_steady_spectrum(step.bins) if is_unbroken else step.cells[on_mask].mean(0) - 1
    own_mask = dilate_bins(track.spectrum > 0, 1) & (excess + 1 > limit)
    own_mask[peak_bin] = True
    spectrum = np.maximum(excess, 0.1) * own_mask
    track.add_step(stop_frame, on_mask, spectrum, np.full_like(spectrum, on_mask.mean()))
    track.spectrum *= own_mask
    track.peak = np.maximum(0.99 * track.peak, step.bins[kernel.MEAN] * own_mask)


def find_run(mask: np.ndarray, index: int) -> np.ndarray:
    """Return the mask of the run of true values that contains `index`."""
    labels = np.cumsum(~mask)
    return mask & (labels == labels[index])
