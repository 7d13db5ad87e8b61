"""Tests for a signal that takes far more of the band, for far longer, than a message does."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jamdetect.kernels import site_steps as kernel
from jamdetect.site_model.model import MOVING_WINDOW_STEPS, PEAK_FRACTION, SiteModel, dilate_bins
from jamdetect.site_model.sources import Pattern, compute_equivalent_width
from jamdetect.site_model.steps import (
    HIGH_FLOOR_INDICES,
    LOW_FLOOR_INDEX,
    STEP_FRAMES,
    StepHistory,
    Steps,
)
from jamdetect.site_model.track import count_trailing_frames


@dataclass(frozen=True)
class WideParameters:
    """Tuning constants of the wide-signal tests. Widths are fractions of the passband."""

    # A steady signal is wide from `min_width` and `min_width_hz`, or from `full_width` alone.
    min_width: float = 0.16
    min_width_hz: float = 60e3
    full_width: float = 0.7
    # Its spectrum without the lines counts if that holds this fraction of its power.
    min_continuum_fraction: float = 0.3
    # The fraction of the busy limit that a steady minimum must reach, averaged over five bins.
    min_smoothed_ratio: float = 0.66
    # A steady signal is on in a frame with this fraction of its usual power.
    min_frame_ratio: float = 0.25
    # Continuous traffic fades up by less than 3 dB in so many steps, to a ratio over its limit.
    fading_steps: int = 6
    max_fading_ratio: float = 8.0
    # A comb has this many carriers within 10 dB of its strongest, over this width.
    min_comb_count: int = 3
    min_comb_width: float = 0.4
    # With this many equal spacings, its carriers need not have begun together.
    min_even_count: int = 5
    # A moving signal shows in this fraction of the frames in which it could, over this width.
    min_moving_duty: float = 0.85
    min_moving_width: float = 0.38
    # Its gaps in frequency are narrower than this, and it covers this much of its span at a time.
    max_moving_gap: float = 0.2
    max_momentary_width: float = 0.25
    # Stronger packets may hide it in all but this fraction of its frames.
    min_narrow_fraction: float = 0.25
    # A sweep that is too fast for that has a flat mean spectrum of this width, and no pause.
    min_sweep_width: float = 0.55
    min_sweep_duty: float = 0.97
    # The fractions of the received power that are spread over the band: steadily by leakage, in
    # pulses by modulation, and by clipping.
    max_leakage_fraction: float = 3e-4
    max_splatter_fraction: float = 1e-3
    max_clipping_fraction: float = 0.5
    # The peak excursions of FM that never pauses hold this fraction of its power.
    max_excursion_fraction: float = 0.005
    # A rise is as flat as gain if 80% of the bins lie within this ratio of one another.
    max_floor_ripple: float = 1.6


PARAMETERS = WideParameters()


class WideSignal(NamedTuple):
    """A wide signal in the last step.

    Attributes:
        on_mask: (STEP_FRAMES,) the frames in which it transmits.
        spectrum, duty: As in `Source`.
        frame_count: The frames from its onset, as far as the test has seen it, to the step's end.
    """

    pattern: Pattern
    on_mask: np.ndarray
    spectrum: np.ndarray
    duty: np.ndarray
    frame_count: int


# The bins that a carrier covers in a Hann-windowed spectrum.
MAIN_LOBE_BINS = 3
SMOOTHING = np.full(5, 1 / 5, np.float32)
ALL_FRAMES = np.ones(STEP_FRAMES, bool)


def find_floor_rise(
    history: StepHistory, model: SiteModel, tracked: np.ndarray | float, is_raised: bool
) -> WideSignal | None:
    """Return a steady or pulsed rise of the whole floor beyond the site's history.

    Channel sources explain the power `tracked`. A floor that `is_raised` already stays so down
    to half of the limit.
    """
    frames, usual = history.get_step().frames, model.usual_floor
    floor_limit, *contrast_limits = model.wide_limits
    floor_limit = (1 + floor_limit) / 2 if is_raised else floor_limit
    low = float(frames[kernel.SORTED_FLOOR, LOW_FLOOR_INDEX]) / usual
    own_floors = frames[kernel.SORTED_OWN_FLOOR].tolist()
    if low > floor_limit and own_floors[STEP_FRAMES // 2]:
        on_mask = frames[kernel.FLOOR] > floor_limit * usual
        steady = estimate_steady_spectrum(history.get_step().bins)
        return _describe_steady_signal(
            _fill_occupied_bins(steady, model, tracked), on_mask, _count_frames(on_mask), model
        )
    for index, contrast in zip(HIGH_FLOOR_INDICES, contrast_limits, strict=True):
        if own_floors[index] > (limit := contrast * max(low, 1) * usual):
            on_mask = frames[kernel.OWN_FLOOR] > limit
            rise = frames[kernel.FLOOR, on_mask].mean() / usual - 1
            spectrum = np.float32(rise) * model.thermal_fraction
            duty = np.full_like(spectrum, on_mask.mean())
            return WideSignal(Pattern.PULSES, on_mask, spectrum, duty, _count_frames(on_mask))
    return None


def _describe_steady_signal(
    spectrum: np.ndarray, on_mask: np.ndarray, frame_count: int, model: SiteModel
) -> WideSignal:
    """Return a steady wide signal, with the pattern FLOOR if it is as flat as a change of gain."""
    # Under continuous traffic, the spectrum is only interpolated.
    is_free = model.live_mask & ~model.occupied_mask
    mask = is_free if np.count_nonzero(is_free) >= model.live_count / 5 else model.live_mask
    ratios = np.convolve(spectrum + 1, SMOOTHING, "valid")[mask[2:-2]]
    low, high = np.sort(ratios)[[len(ratios) // 10, -1 - len(ratios) // 10]]
    pattern = Pattern.WIDE if high > PARAMETERS.max_floor_ripple * low else Pattern.FLOOR
    return WideSignal(pattern, on_mask, spectrum, np.ones_like(spectrum), frame_count)


def estimate_steady_spectrum(bins: np.ndarray) -> np.ndarray:
    """Return the power over the floor that lasts through a step, without bursts on top of it."""
    return np.maximum(np.minimum(bins[kernel.MEAN], 1.5 * bins[kernel.MINIMUM]) - 1, 0)


def _fill_occupied_bins(
    spectrum: np.ndarray, model: SiteModel, tracked: np.ndarray | float
) -> np.ndarray:
    """Return `spectrum` with interpolated values where other signals may be all there is."""
    is_hidden = model.occupied_mask & (spectrum < model.limits[kernel.BUSY_LIMIT])
    filled = _interpolate_bins(spectrum * model.noise_ratio, is_hidden | (spectrum < tracked))
    return np.minimum(filled / model.noise_ratio, spectrum).astype(np.float32)


def _interpolate_bins(values: np.ndarray, is_hidden: np.ndarray) -> np.ndarray:
    if is_hidden.all() or not is_hidden.any():
        return values
    indices = np.arange(len(values))
    return np.asarray(np.interp(indices, indices[~is_hidden], values[~is_hidden]))


def find_steady_signal(
    history: StepHistory, model: SiteModel, tracked: np.ndarray, rate_hz: float
) -> WideSignal | None:
    """Return a wide signal or comb that has lasted two steps, over the power `tracked`."""
    bins, previous_bins = history.get_step().bins, history.get_step(1).bins
    minimum = np.minimum(bins[kernel.MINIMUM], previous_bins[kernel.MINIMUM])
    # Averaging over bins finds a wide signal that is too weak in any one of them.
    ratios = (
        each[kernel.MINIMUM] / model.limits[kernel.BUSY_LIMIT] for each in (bins, previous_bins)
    )
    smoothed = np.minimum(*(np.convolve(np.minimum(each, 1), SMOOTHING, "same") for each in ratios))
    is_steady = (bins[kernel.STEADY_AGE] >= 2) | (smoothed > PARAMETERS.min_smoothed_ratio)
    mask = is_steady & (minimum > tracked)
    if np.count_nonzero(is_steady) < PARAMETERS.min_comb_count:
        return None
    steady = np.minimum(estimate_steady_spectrum(bins), estimate_steady_spectrum(previous_bins))
    # The lines of a periodic jammer that creeps up appear one by one, but evenly spaced.
    # Widths go by absolute power, since a filter's stopband shows any signal's leakage.
    scale = np.minimum(model.noise_ratio / np.median(model.noise_ratio), 1)
    is_periodic = _is_comb(steady * is_steady * scale, model, is_periodic=True)
    powers = steady * (is_steady if is_periodic else mask)
    width = compute_equivalent_width(powers * scale)
    # It may also cover the narrower signals that hide a part of it.
    is_hidden = ~mask & (model.occupied_mask | (minimum <= tracked))
    filled = np.minimum(_interpolate_bins(powers, is_hidden), steady)
    width = min(max(compute_equivalent_width(filled * scale), width), 2 * width)
    # Spectral lines on top of it, as in FSK, hold much of its power and none of its width.
    continuum = ndimage.median_filter(powers * scale, 2 * MAIN_LOBE_BINS + 1)
    if continuum.sum() > PARAMETERS.min_continuum_fraction * (powers @ scale):
        width = max(compute_equivalent_width(continuum), width)
    absolute = powers * model.noise_ratio
    if absolute @ model.carrier_mask > 0.5 * absolute.sum():
        # Counted from a carrier, a signal on top of it shows mostly at its edges.
        if _is_fading(history, mask, model):
            return None
        width = max(compute_equivalent_width(absolute), width)
    fraction, width_hz = width / model.live_count, width * rate_hz / model.bin_count
    is_wide = fraction >= PARAMETERS.min_width and width_hz >= PARAMETERS.min_width_hz
    is_comb = is_periodic or _is_comb(powers * scale, model, is_periodic=False)
    if not (is_comb or is_wide or fraction >= PARAMETERS.full_width):
        return None
    # Dense packet traffic can fill every quarter of a step, but not every frame.
    on_mask = find_on_frames(history.get_cells(3), powers, model)
    if on_mask is None or (frame_count := count_trailing_frames(on_mask)) < 1.5 * STEP_FRAMES:
        return None
    if is_comb:
        return WideSignal(Pattern.COMB, ALL_FRAMES, powers, np.ones_like(powers), frame_count)
    spectrum = _fill_occupied_bins(steady, model, tracked)
    return _describe_steady_signal(spectrum, ALL_FRAMES, frame_count, model)


def _is_fading(history: StepHistory, mask: np.ndarray, model: SiteModel) -> bool:
    """Return whether the bins of `mask` are continuous traffic that has risen gradually."""
    # Modulation moves a carrier's power between bins, so only the total shows a jump.
    weights = model.noise_ratio * model.continuous_mask
    powers = history.bins[history.get_slots(PARAMETERS.fading_steps), kernel.MEAN] @ weights
    max_power = PARAMETERS.max_fading_ratio * (model.known_limit @ weights)
    is_gradual = powers[-1] < min(2 * powers.min(), max_power)
    return bool(is_gradual and dilate_bins(model.continuous_mask, 4)[mask].mean() > 0.9)


def is_distortion(signal: WideSignal, step: Steps, model: SiteModel, is_clipped: bool) -> bool:
    """Return whether a stronger signal's leakage or clipping can explain `signal`."""
    if signal.pattern is Pattern.MOVING:
        unbroken_power = (step.cells @ model.noise_ratio).min()
        mean_power = (signal.spectrum * signal.duty) @ model.noise_ratio
        return bool(mean_power < PARAMETERS.max_excursion_fraction * unbroken_power)
    powers = step.cells[signal.on_mask].mean(0) * model.noise_ratio
    source_power = signal.spectrum @ model.noise_ratio
    if is_clipped and signal.pattern in (Pattern.COMB, Pattern.PULSES):
        return bool(source_power < PARAMETERS.max_clipping_fraction * powers.sum())
    is_pulsed = signal.pattern is Pattern.PULSES
    fraction = PARAMETERS.max_splatter_fraction if is_pulsed else PARAMETERS.max_leakage_fraction
    return bool(source_power < fraction * powers.sum())


def find_on_frames(cells: np.ndarray, spectrum: np.ndarray, model: SiteModel) -> np.ndarray | None:
    """Return the frames of `cells` that hold a steady `spectrum`; None if that is too weak."""
    mask = spectrum + 1 > kernel.STEADY_FRACTION * model.limits[kernel.BUSY_LIMIT]
    if not mask.any():
        return None
    # No few bins may stand in for the rest, though a sweep is in only some of them at a time.
    weights = mask / np.maximum(spectrum, np.median(spectrum[mask]))
    on_mask = cells @ weights - weights.sum() > PARAMETERS.min_frame_ratio * (spectrum @ weights)
    if not on_mask.any():
        return on_mask
    ratios = (cells[on_mask].mean(0)[mask] - 1) / spectrum[mask]
    return on_mask & (np.median(ratios) > PARAMETERS.min_frame_ratio)


def _count_frames(on_mask: np.ndarray) -> int:
    return len(on_mask) - int(np.argmax(on_mask))


def _is_comb(powers: np.ndarray, model: SiteModel, is_periodic: bool) -> bool:
    is_strong = powers > 0.1 * powers.max()
    starts = np.flatnonzero(is_strong[1:] & ~is_strong[:-1])
    if len(starts) < PARAMETERS.min_comb_count or powers.max() < kernel.ACTIVE_RATIO:
        return False
    if is_periodic:
        spacings = np.diff(starts)
        if (
            np.count_nonzero(np.abs(spacings - np.median(spacings)) <= 1)
            < PARAMETERS.min_even_count
        ):
            return False
    is_spread = starts[-1] - starts[0] >= PARAMETERS.min_comb_width * model.live_count
    # A carrier fills three or four bins of a Hann-windowed spectrum.
    return bool(is_spread and np.count_nonzero(is_strong) <= 4.5 * len(starts))


def find_moving_signal(history: StepHistory, model: SiteModel) -> WideSignal | None:
    """Return a sweeping or hopping signal: a peak in every frame, all over the band."""
    usual_fraction = model.statistics.scalars[PEAK_FRACTION]
    fraction = history.count_peak_frames(MOVING_WINDOW_STEPS) / (MOVING_WINDOW_STEPS * STEP_FRAMES)
    # The busier the site, the fewer gaps a moving signal may have.
    min_duty = min(max(PARAMETERS.min_moving_duty, usual_fraction + 0.3), 0.98)
    if fraction < max(0.7 * min_duty * model.free_fraction, 0.3, usual_fraction + 0.05):
        return None
    signal = _find_moving_peak(history, model, min_duty)
    # Traffic that fills a window by itself could pass for a sweep.
    return signal or (_find_fast_sweep(history, model) if usual_fraction < 0.95 else None)


def find_moving_frames(history: StepHistory, model: SiteModel, level: float) -> np.ndarray | None:
    """Return the frames with a peak, if the last two steps have such peaks of about `level`."""
    frames = history.frames[history.get_slots(2)]
    peak_bins, levels = frames[:, kernel.PEAK_BIN], frames[:, kernel.PEAK_LEVEL]
    on_mask = peak_bins >= 0
    if on_mask[-1].mean() < max(PARAMETERS.min_moving_duty * model.free_fraction, 0.6):
        return None
    is_own = on_mask & (levels > level / 4) & (levels < 4 * level)
    groups = np.unique(peak_bins[is_own] * kernel.GROUP_COUNT // model.bin_count)
    is_spread = len(groups) >= PARAMETERS.min_moving_width * kernel.GROUP_COUNT
    return on_mask[-1] if is_spread and is_own[-1].mean() >= 0.3 else None


def _find_fast_sweep(history: StepHistory, model: SiteModel) -> WideSignal | None:
    """Return a signal that covers most of the band in every two steps, and never pauses."""
    means = history.bins[history.get_slots(MOVING_WINDOW_STEPS), kernel.MEAN]
    lasting = (means[1:] + means[:-1]).min(0, initial=np.inf) / 2
    is_busy = lasting > model.limits[kernel.BUSY_LIMIT]
    min_count = PARAMETERS.min_sweep_width * model.live_count
    if len(means) < MOVING_WINDOW_STEPS or np.count_nonzero(is_busy) < min_count:
        return None
    spectrum = np.minimum(lasting - 1, 2 * np.quantile(lasting[is_busy], 0.4)) * is_busy
    if compute_equivalent_width(spectrum) < min_count:
        return None
    on_mask = find_on_frames(history.get_cells(MOVING_WINDOW_STEPS), spectrum, model)
    if on_mask is None or on_mask.mean() < PARAMETERS.min_sweep_duty:
        return None
    duty = np.float32(MAIN_LOBE_BINS / np.count_nonzero(is_busy))
    return WideSignal(
        Pattern.MOVING, on_mask[-STEP_FRAMES:], spectrum / duty, duty * is_busy, len(on_mask)
    )


def _find_moving_peak(history: StepHistory, model: SiteModel, min_duty: float) -> WideSignal | None:
    """Return a signal that is narrow in each frame, and shows in `min_duty` of them."""
    slots = history.get_slots(MOVING_WINDOW_STEPS)
    peak_bins = history.frames[slots, kernel.PEAK_BIN].ravel()
    on_mask = peak_bins >= 0
    fraction = np.count_nonzero(on_mask) / (MOVING_WINDOW_STEPS * STEP_FRAMES)
    levels = history.frames[slots, kernel.PEAK_LEVEL].ravel()[on_mask]
    level = np.median(levels)
    is_hidden = model.continuous_mask & (model.limits[kernel.PEAK_LIMIT] > level / 2)
    visible = 1 - float(is_hidden[model.live_mask].mean())
    # Where traffic hides a part of the band, the visible fraction of a few hops scatters.
    if fraction < min_duty * visible**1.5:
        return None
    # Wide packets that follow one another have a peak in every frame too, but are not narrow.
    cells = history.get_cells(MOVING_WINDOW_STEPS)[on_mask]
    limits = np.maximum(levels[:, None] / 10, model.limits[kernel.PEAK_LIMIT])
    widths, peak_bins = np.count_nonzero(cells > limits, axis=1), peak_bins[on_mask].astype(int)
    is_narrow = widths <= PARAMETERS.max_momentary_width * np.ptp(peak_bins)
    # The skirts of a modulated carrier cross their limits now here, now there.
    is_clear = ~model.continuous_mask[peak_bins] | (
        levels > 4 * model.limits[kernel.PEAK_LIMIT, peak_bins]
    )
    if (is_narrow & is_clear).mean() < PARAMETERS.min_narrow_fraction:
        return None
    cell_count = 2 * kernel.GROUP_COUNT
    cell_indices = (peak_bins[is_narrow] * cell_count / model.bin_count).astype(int)
    counts = np.bincount(cell_indices, minlength=cell_count)
    width = np.count_nonzero(counts) * model.bin_count / cell_count / model.live_count
    if width < PARAMETERS.min_moving_width * max(visible, 0.7) or counts.max() > 0.4 * counts.sum():
        return None
    cells_hit = np.flatnonzero(counts)
    if visible > 0.9 and np.diff(cells_hit).max() > PARAMETERS.max_moving_gap * cell_count:
        return None
    occupied = cells_hit[[0, -1]] * model.bin_count // cell_count
    level = np.median(levels[is_narrow])
    indices = np.arange(model.bin_count)
    span = (indices >= occupied[0]) & (indices < occupied[1] + model.bin_count // cell_count)
    # The main lobe of the Hann window holds 1.5 times the peak's power.
    duty = (span * min(MAIN_LOBE_BINS / span.sum(), 1)).astype(np.float32)
    spectrum = (span * model.thermal_fraction * level / 2).astype(np.float32)
    return WideSignal(Pattern.MOVING, on_mask[-STEP_FRAMES:], spectrum, duty, len(on_mask))
