"""What is normal in each bin: the floor, and the level, occupancy and duration of the traffic."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from jamdetect.kernels import site_steps as kernel
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.floor import (
    estimate_floor,
    estimate_noise_power,
    find_floor_groups,
    find_live_bins,
)
from jamdetect.site_model.steps import (
    HIGH_FLOOR_INDICES,
    LOW_FLOOR_INDEX,
    RING_STEPS,
    STEP_FRAMES,
    StepHistory,
)

# The model learns from blocks of BLOCK_STEPS steps.
BLOCK_STEPS = 16
# A moving signal is tested over a window of MOVING_WINDOW_STEPS steps.
MOVING_WINDOW_STEPS = 5


@dataclass(frozen=True)
class SiteParameters:
    """Tuning constants of the site model. Ratios are of power."""

    # A bin is busy from this ratio over its floor. Lower is more sensitive; 1.8 is 5 sigma.
    busy_ratio: float = 1.8
    # Traffic may exceed the highest level seen by this ratio before it is novel.
    known_margin: float = 3.0
    # A bin that has been active for this fraction of a second carries continuous traffic.
    continuous_duty: float = 0.6
    # It has stopped when its active fraction of the last second is lower than this.
    min_recent_duty: float = 0.05
    # Away from signals of this ratio over the floor, a bin is active while all its steps are busy.
    max_weak_ratio: float = 15.0
    # Training leaves out this many steps at its start, if it has enough.
    startup_steps: int = 2
    # Continuous traffic in bursts of this mean length is calls or programmes, not packets.
    min_call_frames: float = 48.0
    # The probability with which a run of packets may pass for a steady signal.
    run_probability: float = 1e-8
    # A floor of this ratio over the noise is a carrier that never pauses.
    carrier_ratio: float = 8.0
    # The receiver's filter shapes the noise by up to this ratio.
    max_noise_ripple: float = 3.0
    # The smallest rise of the whole floor, and contrast of wide pulses, that count as a source.
    min_floor_rise: float = 1.45
    min_pulse_contrast: float = 1.2
    # Online learning may raise the limits for wide signals by at most this ratio.
    max_limit_growth: float = 2.0
    # It may raise the envelope of continuous traffic by at most this ratio.
    max_envelope_growth: float = 4.0
    # Half-life of what was learned about traffic. Longer remembers rare devices.
    memory_seconds: float = 86_400.0
    # The floor's shape follows with this time constant, within a ratio of the trained shape.
    floor_memory_seconds: float = 60.0
    max_floor_change: float = 1.5


PARAMETERS = SiteParameters()


@dataclass
class SiteStatistics:
    """The learned arrays. All are (bins,) and in units of the floor, unless stated otherwise.

    Attributes:
        floor: The noise and the signals that never pause, in squared sample units.
        trained_floor: `floor` at the end of training.
        envelope: The highest mean over a step.
        accepted_envelope: That of training and of the sources that were found harmless.
        level_db, level_variance, level_weight: Mean and variance of the traffic's level in dB
            while it is active, and the number of steps that they rest on.
        recent_duty, peak_duty: The active fraction of the last second, and its maximum.
        trained_duty: `peak_duty` at the end of training.
        active_count, burst_count: Active cells, and runs of them.
        longest_busy: The longest run of busy steps.
        wide_limits: (2, 3) the limits for the floor and the two pulse contrasts: now and trained.
        scalars: (4,) the usual floor statistic; the number of steps learned; the highest peak
            fraction of a window; the longest run of steps without traffic.
        levels_db: (3,) the state of a `LevelTracker`.
    """

    floor: np.ndarray
    trained_floor: np.ndarray
    envelope: np.ndarray
    accepted_envelope: np.ndarray
    level_db: np.ndarray
    level_variance: np.ndarray
    level_weight: np.ndarray
    recent_duty: np.ndarray
    peak_duty: np.ndarray
    trained_duty: np.ndarray
    active_count: np.ndarray
    burst_count: np.ndarray
    longest_busy: np.ndarray
    wide_limits: np.ndarray
    scalars: np.ndarray
    levels_db: np.ndarray


USUAL_FLOOR, STEP_COUNT, PEAK_FRACTION, LONGEST_SILENCE = range(4)
DECAYING_STATISTICS = (
    "envelope",
    "peak_duty",
    "longest_busy",
    "active_count",
    "burst_count",
    "level_weight",
)
SHAPES = {"wide_limits": (2, 3), "scalars": (4,), "levels_db": (3,)}


def _get_shape(name: str) -> tuple[int, ...]:
    return SHAPES.get(name, (BIN_COUNT,))


def dilate_bins(values: np.ndarray, radius: int) -> np.ndarray:
    """Return the maximum of `values` within `radius` bins on either side."""
    result = values.copy()
    for shift in range(1, radius + 1):
        np.maximum(result[shift:], values[:-shift], out=result[shift:])
        np.maximum(result[:-shift], values[shift:], out=result[:-shift])
    return result


def measure_traffic_levels(bins: np.ndarray, carrier_mask: np.ndarray) -> np.ndarray:
    """Return each bin's level in dB while active, or NaN, from `bins` (..., rows, bins)."""
    counts = bins[..., kernel.ACTIVE_COUNT, :]
    active_mean = bins[..., kernel.ACTIVE_SUM, :] / np.where(counts >= 3, counts, np.nan)
    levels = np.where(carrier_mask, bins[..., kernel.MEAN, :], active_mean)
    return 10 * np.log10(np.maximum(levels, 1e-10))


class SiteModel:
    """Holds the statistics, and the limits that follow from them.

    Attributes:
        limits: (LIMIT_ROW_COUNT, bins) as `summarize_step` takes them.
        continuous_mask: Bins whose traffic may last, so that only its level can be unusual.
        occupied_mask: Those of them in which it has been on in the last few seconds.
        call_mask: Those of them that carry calls or programmes, whose spectrum keeps changing.
        carrier_mask: Bins whose floor is a signal.
        live_mask: Bins inside the receiver's passband.
        known_mask, traffic_mask: Bins in which a signal has been seen; with several bursts.
        noise_ratio: (bins,) the floor over the noise.
        thermal_fraction: (bins,) the part of the floor that is noise, and no carrier.
        burst_frames: (bins,) the mean length of a burst.
        floor_groups: The groups of bins from which a frame's floor is estimated.
        wide_limits: The limits for a step's floor, and for its two pulse contrasts.
        free_fraction: The fraction of the passband without continuous traffic.
        silent_steps: The number of steps learned since the last one with traffic.
    """

    def __init__(self, statistics: SiteStatistics, step_seconds: float) -> None:
        self.statistics, self.step_seconds = statistics, step_seconds
        self.silent_steps = 0
        self.bin_count = len(statistics.floor)
        self.live_mask = find_live_bins(statistics.trained_floor)
        self.live_count = int(self.live_mask.sum())
        noise_power = estimate_noise_power(statistics.trained_floor)
        self.carrier_mask = statistics.trained_floor > PARAMETERS.carrier_ratio * noise_power
        self.noise_ratio = (statistics.trained_floor / noise_power).astype(np.float32)
        self.thermal_fraction = np.minimum(PARAMETERS.max_noise_ripple / self.noise_ratio, 1)
        self.limits = np.empty((kernel.LIMIT_ROW_COUNT, self.bin_count), np.float32)
        self._select_floor_groups()
        self._update_limits()

    @classmethod
    def fit(cls, spectra: np.ndarray, step_seconds: float) -> "SiteModel":
        """Return the model of clean `spectra` (frames, bins)."""
        # A receiver's start-up transient would make every bin known, if it were taken as traffic.
        skipped_steps = min(PARAMETERS.startup_steps, len(spectra) // (16 * STEP_FRAMES))
        spectra = _pad_to_steps(spectra[skipped_steps * STEP_FRAMES :])
        floor = estimate_floor(spectra)
        state = {field.name: np.zeros(_get_shape(field.name)) for field in fields(SiteStatistics)}
        state["floor"] = state["trained_floor"] = floor
        state["scalars"][USUAL_FLOOR] = 1
        model = cls.from_state(state, step_seconds)
        statistics = model.statistics
        # The first pass finds the continuous traffic, which the floor statistic then avoids.
        model._learn_all_traffic(model._summarize(spectra, 1.0).bins[:-1])
        floors = model._summarize(spectra, 1.0).frames[:-1, kernel.SORTED_FLOOR, LOW_FLOOR_INDEX]
        statistics.scalars[USUAL_FLOOR] = np.clip(np.quantile(floors, 0.4), 0.1, 1)
        for counts in (statistics.active_count, statistics.burst_count, statistics.level_weight):
            counts[:] = 0
        statistics.longest_busy[:] = statistics.scalars[[STEP_COUNT, LONGEST_SILENCE]] = 0
        model.silent_steps = 0
        model.learn_spectra(spectra)
        return model

    @property
    def usual_floor(self) -> float:
        """What the kernel's floor statistic reads on clean input; an order statistic is biased."""
        return float(self.statistics.scalars[USUAL_FLOOR])

    @property
    def known_limit(self) -> np.ndarray:
        """The level (bins,) up to which a step's mean is that of known traffic."""
        return self.limits[kernel.KNOWN_LIMIT]

    @property
    def history_seconds(self) -> float:
        return float(self.statistics.scalars[STEP_COUNT]) * self.step_seconds

    @property
    def longest_silence_steps(self) -> float:
        """The longest pause of the traffic; infinite if there is too little traffic to tell."""
        has_traffic = self.traffic_mask.any()
        return float(self.statistics.scalars[LONGEST_SILENCE]) if has_traffic else np.inf

    @property
    def duties(self) -> np.ndarray:
        """The fraction of all frames in which each bin has been active."""
        frame_count = max(self.statistics.scalars[STEP_COUNT], 1) * STEP_FRAMES
        return self.statistics.active_count / frame_count

    def estimate_longest_run(self, mask: np.ndarray) -> float:
        """Return the frames for which packet traffic keeps the bins of `mask` busy at most."""
        mask = mask & ~self.continuous_mask
        return float(np.median(self._longest_run_frames[mask])) if mask.any() else 0.0

    def learn_recording(self, spectra: np.ndarray) -> None:
        """Take more clean `spectra` (frames, bins) as normal, at whatever gain they have."""
        ratios = estimate_floor(_pad_to_steps(spectra)) / self.statistics.floor
        level = float(np.median(ratios[self.live_mask]))
        self.learn_spectra(spectra, level)
        levels_db = self.statistics.levels_db
        levels_db[0] = 10 * np.log10(level)
        levels_db[1:] += max(levels_db[0] - levels_db[1], 0)

    def scale_floor(self, change_db: float) -> None:
        """Move the floor that levels count from by `change_db`. The levels themselves stay."""
        for floor in (self.statistics.floor, self.statistics.trained_floor):
            floor *= np.float32(10 ** (change_db / 10))
        self.statistics.levels_db -= change_db
        self._update_limits()

    def learn_spectra(self, spectra: np.ndarray, level: float = 1.0) -> None:
        """Take all of `spectra` as normal. Their floor is `level` times the model's."""
        spectra, statistics = _pad_to_steps(spectra), self.statistics
        self._learn_all_traffic(self._summarize(spectra, level).bins[:-1])
        frames = self._summarize(spectra, level).frames[:-1]
        statistics.wide_limits[:] = np.maximum(statistics.wide_limits, self._fit_limits(frames))
        self._update_limits()
        has_peak = frames[:, kernel.PEAK_BIN] >= 0
        window = np.ones(min(MOVING_WINDOW_STEPS, len(has_peak)))
        peak_fraction = np.convolve(has_peak.mean(1), window / len(window), "valid").max()
        statistics.scalars[PEAK_FRACTION] = max(statistics.scalars[PEAK_FRACTION], peak_fraction)

    def adapt(self, bins: np.ndarray, frames: np.ndarray, is_level_trusted: bool) -> None:
        """Learn from a block of steps without jamming. Excluded bins read as noise in `bins`."""
        statistics = self.statistics
        seconds = len(bins) * self.step_seconds
        decay = np.float32(0.5 ** (seconds / PARAMETERS.memory_seconds))
        statistics.scalars[STEP_COUNT] *= decay
        for name in DECAYING_STATISTICS:
            getattr(statistics, name)[:] *= decay
        # Fading raises continuous traffic gradually. A jammer that hides in it must not.
        bound = PARAMETERS.max_envelope_growth * np.maximum(statistics.accepted_envelope, 1)
        bound = np.maximum(
            np.minimum(1.1 * np.maximum(statistics.envelope, 1), bound), statistics.envelope
        )
        ceiling = np.where(self.continuous_mask, bound, np.inf)
        self._learn_traffic(bins, is_level_trusted)
        np.minimum(statistics.envelope, ceiling, out=statistics.envelope)
        self._follow_floor(bins, seconds)
        current, trained = statistics.wide_limits
        observed = 1.1 * self._measure_wide_statistics(frames).mean(0)
        relaxed = np.maximum(trained + (current - trained) * decay, observed)
        current[:] = np.minimum(relaxed, PARAMETERS.max_limit_growth * trained)
        self._update_limits()

    def accept_signal(self, spectrum: np.ndarray, step_count: int, duty: float) -> None:
        """Take as normal a harmless signal with mean `spectrum` that lasted `step_count` steps."""
        statistics = self.statistics
        busy_mask = spectrum > PARAMETERS.busy_ratio
        for envelope in (statistics.envelope, statistics.accepted_envelope):
            np.maximum(envelope, spectrum, out=envelope)
        np.maximum(statistics.longest_busy, busy_mask * step_count, out=statistics.longest_busy)
        is_active = spectrum > kernel.ACTIVE_RATIO
        statistics.active_count += is_active * np.float32(duty * step_count * STEP_FRAMES)
        statistics.burst_count += is_active
        held_fraction = min(step_count / self._count_duty_steps(), 1)
        peak_duty = is_active * duty * held_fraction
        np.maximum(statistics.peak_duty, peak_duty, out=statistics.peak_duty)
        self._update_limits()

    def resume_traffic(self, spectrum: np.ndarray) -> bool:
        """Take a source as continuous traffic that has returned, if it is in such bins alone."""
        is_new = (spectrum > 0) & self.continuous_mask & ~self.occupied_mask
        if (
            not is_new[np.argmax(spectrum)]
            or spectrum @ self.continuous_mask < 0.9 * spectrum.sum()
        ):
            return False
        self.statistics.recent_duty[dilate_bins(is_new, 8) & self.continuous_mask] = 0.5
        self._update_limits()
        return True

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the statistics as named arrays, for a profile."""
        return {name: values.copy() for name, values in vars(self.statistics).items()}

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray], step_seconds: float) -> "SiteModel":
        """Return the model that `get_state` described."""
        # The kernels check no bounds.
        for name, values in state.items():
            if values.shape != _get_shape(name):
                raise ValueError(
                    f"site/{name} must have the shape {_get_shape(name)}, got {values.shape}"
                )
            if not np.isfinite(values).all() or ("floor" in name and values.min() <= 0):
                raise ValueError(f"site/{name} holds values that are out of range")
        arrays = {k: v.astype(float if k in SHAPES else np.float32) for k, v in state.items()}
        return cls(SiteStatistics(**arrays), step_seconds)

    def _summarize(self, spectra: np.ndarray, level: float) -> StepHistory:
        """Return the steps of `spectra`, followed by one empty slot."""
        steps = spectra.reshape(-1, STEP_FRAMES, self.bin_count)
        history = StepHistory(self.bin_count, len(steps) + 1)
        for step in steps:
            history.append_step(step, level, self.limits, self.floor_groups)
        return history

    def _learn_all_traffic(self, bins: np.ndarray) -> None:
        for start in range(0, len(bins), BLOCK_STEPS):
            self._learn_traffic(bins[start : start + BLOCK_STEPS])
        self.statistics.accepted_envelope[:] = self.statistics.envelope
        self.statistics.trained_duty[:] = self.statistics.peak_duty
        self._select_floor_groups()
        self._update_limits()

    def _select_floor_groups(self) -> None:
        """Choose them by the training alone, since the limits hold only for the same groups."""
        is_continuous = self.statistics.trained_duty > PARAMETERS.continuous_duty
        self.floor_groups = find_floor_groups(self.live_mask, is_continuous | self.carrier_mask)

    def _count_duty_steps(self) -> float:
        return max(1 / self.step_seconds, 4)

    def _learn_traffic(self, bins: np.ndarray, is_level_trusted: bool = True) -> None:
        statistics, step_count = self.statistics, len(bins)
        statistics.scalars[STEP_COUNT] += step_count
        highest, sums = bins.max(0), bins.sum(0)
        np.maximum(statistics.envelope, highest[kernel.MEAN], out=statistics.envelope)
        # Only a run that has ended shows how long traffic lasts.
        ages = bins[:, kernel.BUSY_AGE]
        ended = (ages[:-1] * (ages[1:] == 0)).max(0, initial=0)
        np.maximum(statistics.longest_busy, ended, out=statistics.longest_busy)
        statistics.active_count += sums[kernel.ACTIVE_COUNT]
        statistics.burst_count += sums[kernel.ONSET_COUNT]
        for peak_count in bins[:, kernel.ACTIVE_COUNT].max(1).tolist():
            if peak_count >= 2:
                # An outage must not become a usual pause, so the longest grows by steps.
                longest = statistics.scalars[LONGEST_SILENCE]
                longest = max(longest, min(self.silent_steps, 4 * longest or np.inf))
                statistics.scalars[LONGEST_SILENCE], self.silent_steps = longest, -1
            self.silent_steps += 1
        duty = sums[kernel.ACTIVE_COUNT] / (step_count * STEP_FRAMES)
        # Weak traffic makes few cells active, but every step busy.
        is_always_busy = bins[:, kernel.MEAN].min(0) > PARAMETERS.busy_ratio
        is_weak = dilate_bins(highest[kernel.MEAN], 16) < PARAMETERS.max_weak_ratio
        duty = np.maximum(duty, is_always_busy & is_weak)
        memory_steps = min(self._count_duty_steps(), statistics.scalars[STEP_COUNT])
        statistics.recent_duty += min(step_count / memory_steps, 1) * (
            duty - statistics.recent_duty
        )
        np.maximum(statistics.peak_duty, statistics.recent_duty, out=statistics.peak_duty)
        if is_level_trusted:
            self._learn_levels(measure_traffic_levels(bins, self.carrier_mask))

    def _learn_levels(self, levels_db: np.ndarray) -> None:
        """Update each bin's running mean and variance, over about its last 500 active steps."""
        statistics = self.statistics
        deviations = levels_db - statistics.level_db
        is_missing = np.isnan(deviations)
        deviations[is_missing] = 0
        old_weight = np.minimum(statistics.level_weight, 500)
        statistics.level_weight[:] = old_weight + len(deviations) - is_missing.sum(0)
        weight = np.maximum(statistics.level_weight, 1)
        shift = deviations.sum(0) / weight
        squares = old_weight * statistics.level_variance + np.square(deviations).sum(0)
        statistics.level_variance[:] = np.maximum(squares / weight - shift**2, 0)
        statistics.level_db += shift

    def _follow_floor(self, bins: np.ndarray, seconds: float) -> None:
        statistics, means = self.statistics, bins[:, kernel.MEAN]
        is_idle = means < PARAMETERS.busy_ratio
        offsets = np.sum((means - 1) * is_idle, axis=0) / len(means)
        step_size = min(seconds / PARAMETERS.floor_memory_seconds, 0.5)
        # The common level is the level tracker's to follow.
        followed = statistics.floor * (1 + step_size * (offsets - offsets[self.live_mask].mean()))
        bound = PARAMETERS.max_floor_change
        trained = statistics.trained_floor
        np.clip(followed, trained / bound, trained * bound, out=statistics.floor)

    def _measure_wide_statistics(self, frames: np.ndarray) -> np.ndarray:
        """Return (steps, 3): each step's floor, and the contrasts of its highest floors."""
        low = frames[:, kernel.SORTED_FLOOR, [LOW_FLOOR_INDEX]] / self.usual_floor
        high = frames[:, kernel.SORTED_OWN_FLOOR, HIGH_FLOOR_INDICES] / self.usual_floor
        return np.hstack([low, np.maximum(high / np.maximum(low, 1), 1)])

    def _fit_limits(self, frames: np.ndarray) -> np.ndarray:
        """Return limits above the training's wide statistics; a larger spread gets more margin."""
        median, high = np.quantile(self._measure_wide_statistics(frames), [0.5, 0.95], axis=0)
        limits = high * np.clip(high / median, 1.05, 2)
        contrast = PARAMETERS.min_pulse_contrast
        return np.maximum(limits, [PARAMETERS.min_floor_rise, contrast, contrast])

    def _update_limits(self) -> None:
        statistics, limits = self.statistics, self.limits
        floor = statistics.floor
        is_continuous = (statistics.peak_duty > PARAMETERS.continuous_duty) | self.carrier_mask
        self.continuous_mask = self._add_skirts(is_continuous)
        self.burst_frames = statistics.active_count / np.maximum(statistics.burst_count, 1)
        self.call_mask = is_continuous & (self.burst_frames > PARAMETERS.min_call_frames)
        # Dilation in absolute power tolerates a drifting carrier and a crystal's offset.
        known = dilate_bins(np.maximum(statistics.envelope, 1) * floor, 3) / floor
        known *= PARAMETERS.known_margin
        spread = max(statistics.wide_limits[0, 0] / PARAMETERS.min_floor_rise, 1)
        limits[kernel.INVERSE_FLOOR], limits[kernel.KNOWN_LIMIT] = 1 / floor, known
        self.known_mask = known > 2 * kernel.ACTIVE_RATIO
        # Noise alone makes single cells active, but never several in one step.
        self.traffic_mask = (statistics.level_weight >= 0.5) & (statistics.burst_count >= 2.5)
        # Continuous traffic hides a jammer only while it is on.
        is_recent = (statistics.recent_duty > PARAMETERS.min_recent_duty) | self.carrier_mask
        self.occupied_mask = self._add_skirts(is_continuous & is_recent)
        limits[kernel.BUSY_LIMIT] = np.where(
            self.occupied_mask, known / 1.7, PARAMETERS.busy_ratio * spread
        )
        # Packets remain peaks however dense they become, since peaks are what may splatter.
        is_unbroken = self._add_skirts(self.call_mask | self.carrier_mask)
        limits[kernel.PEAK_LIMIT] = np.where(is_unbroken, 1.3 * known, kernel.ACTIVE_RATIO * spread)
        self._update_duration_limits()
        self.wide_limits = tuple(statistics.wide_limits[0].tolist())
        self.free_fraction = 1 - float(self.continuous_mask[self.live_mask].mean())

    def _add_skirts(self, mask: np.ndarray) -> np.ndarray:
        """Widen `mask`, since a modulated carrier is sometimes much wider than it usually is."""
        is_skirt = dilate_bins(mask, 8) & (self.statistics.envelope > PARAMETERS.busy_ratio)
        return dilate_bins(mask | is_skirt, 2)

    def _update_duration_limits(self) -> None:
        """Set how long each bin's traffic may last, from a model of randomly overlapping bursts.

        A further burst prolongs a run with a probability of about the duty cycle d, and a run has
        1 / (1 − d) bursts on average. A step is idle if it begins so, and no burst starts in it.
        """
        statistics, duties = self.statistics, self.duties.clip(1e-6, 0.99)
        burst_frames = self.burst_frames * (1 - duties) * self.traffic_mask
        log_probability = np.log(PARAMETERS.run_probability)
        self._longest_run_frames = burst_frames * log_probability / np.log(duties)
        # A pause that is shorter than a quarter of a step does not end a steady run.
        closed_frames = burst_frames + kernel.QUARTER_FRAMES * (burst_frames > 0)
        closed_duties = 1 - (1 - duties) ** (closed_frames / np.maximum(burst_frames, 1)).clip(1)
        steady_frames = closed_frames * log_probability / np.log(closed_duties.clip(1e-6, 0.99))
        start_rates = duties / np.maximum(burst_frames, 1)
        busy_probabilities = 1 - (1 - duties) * np.exp(-STEP_FRAMES * start_rates.clip(max=0.4))
        busy_steps = log_probability / 2 / np.log(busy_probabilities)
        busy_steps = np.maximum(busy_steps * (burst_frames > 0), 1.5 * statistics.longest_busy)
        steady_steps = steady_frames / STEP_FRAMES * ~self.call_mask
        self.limits[kernel.MAX_BUSY_AGE] = dilate_bins(busy_steps, 2).clip(2)
        self.limits[kernel.MAX_STEADY_AGE] = dilate_bins(steady_steps, 2).clip(1, RING_STEPS // 2)


def _pad_to_steps(spectra: np.ndarray) -> np.ndarray:
    """Return `spectra` with the first ones repeated up to a whole number of steps."""
    frame_count = -(-len(spectra) // STEP_FRAMES) * STEP_FRAMES
    return np.resize(spectra, (frame_count, spectra.shape[1])).astype(np.float32, copy=False)
