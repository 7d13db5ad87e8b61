"""The state of one tracked source, and its description."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.sources import Pattern, Source, compute_equivalent_width
from jamdetect.site_model.steps import STEP_FRAMES


@dataclass(frozen=True)
class TrackParameters:
    """Tuning constants of source tracking."""

    # A track survives a pause of `min_hang_steps` or a fraction of its age, up to a limit.
    min_hang_steps: int = 4
    hang_fraction: float = 0.25
    max_hang_seconds: float = 0.6
    # A new source must exceed the tracked ones by this ratio in its own bins.
    tracked_margin: float = 4.0
    # A channel source is off in a frame with less than this fraction of its recent power.
    min_power_ratio: float = 0.08
    # Among traffic, it has ended at this fraction of its highest power.
    min_level_ratio: float = 0.15
    # FM has paused when most of its bins have fallen to this ratio of their floor.
    max_quiet_ratio: float = 0.6
    # A channel track this recent may be the first sign of a wide source.
    recent_steps: int = 3
    # Continuous traffic may fade up to this ratio over the envelope of its training.
    max_fading_ratio: float = 9.0
    # A wide source has persisted after this many steps: longer than a packet that wide.
    min_wide_steps: int = 5
    max_channel_count: int = 16
    # A source of up to this equivalent width in bins is a spectral line.
    max_line_bins: float = 3.5


PARAMETERS = TrackParameters()
NO_FRAMES = np.zeros(STEP_FRAMES, bool)


@dataclass(eq=False)
class Track:
    """One source. The fields that `Source` has too are described there.

    Attributes:
        peak: (bins,) the power up to which it explains a step.
        absent_steps: The steps since it was last present.
        patterns: The number of steps in which it had each pattern.
    """

    source_index: int
    onset_frame: int
    spectrum: np.ndarray
    duty: np.ndarray
    peak: np.ndarray
    active_steps: int = 0
    stop_frame: int = 0
    absent_steps: int = 0
    has_persisted: bool = False
    step_pattern: Pattern = Pattern.CHANNEL
    on_mask: np.ndarray = field(default_factory=NO_FRAMES.copy)
    patterns: Counter[Pattern] = field(default_factory=Counter)

    @property
    def pattern(self) -> Pattern:
        return max(self.patterns, key=self.patterns.__getitem__, default=self.step_pattern)

    def add_step(
        self, stop_frame: int, on_mask: np.ndarray, spectrum: np.ndarray, duty: np.ndarray
    ) -> None:
        """Take a step in which the source transmitted."""
        self.active_steps += 1
        step_size = np.float32(max(1 / self.active_steps, 0.25))
        if on_mask.all() and self.step_pattern not in (Pattern.MOVING, Pattern.OVERLAY):
            # Dense traffic can only add to a steady source, so a rise is followed with caution.
            spectrum = np.minimum(spectrum, 2 * self.spectrum + 0.5)
            self.spectrum = np.minimum(self.spectrum, 2 * spectrum + 0.5)
        self.spectrum = self.spectrum + step_size * (spectrum - self.spectrum)
        self.duty = self.duty + step_size * (duty - self.duty)
        self.on_mask, self.absent_steps = on_mask, 0
        self.stop_frame = stop_frame - int(np.argmax(on_mask[::-1]))

    def skip_step(self) -> None:
        """Take a step without the source."""
        self.on_mask, self.absent_steps = NO_FRAMES, self.absent_steps + 1

    def has_timed_out(self, step_seconds: float) -> bool:
        max_steps = max(PARAMETERS.max_hang_seconds / step_seconds, 4 * PARAMETERS.min_hang_steps)
        hang_steps = min(PARAMETERS.hang_fraction * self.active_steps, max_steps)
        return self.absent_steps > max(PARAMETERS.min_hang_steps, hang_steps)

    def is_familiar(self, model: SiteModel) -> bool:
        mean_power = self.spectrum * self.duty
        known_power = np.minimum(mean_power, model.known_limit) @ model.known_mask
        return bool(known_power > 0.9 * mean_power.sum()) and not self._is_new_line(model)

    def _is_new_line(self, model: SiteModel) -> bool:
        is_line = compute_equivalent_width(self.spectrum) <= PARAMETERS.max_line_bins
        return is_line and not has_known_line(model, int(np.argmax(self.spectrum)))

    def describe(self, model: SiteModel, has_ended: bool) -> Source:
        peak_bin = np.argmax(self.spectrum * model.noise_ratio)
        max_faded_power = PARAMETERS.max_fading_ratio * max(
            model.statistics.accepted_envelope[peak_bin], 1
        )
        is_faded = self.spectrum[peak_bin] * self.duty[peak_bin] < max_faded_power
        is_within_traffic = model.continuous_mask[peak_bin] and is_faded
        return Source(
            source_index=self.source_index,
            pattern=self.pattern,
            step_pattern=self.step_pattern,
            onset_frame=self.onset_frame,
            stop_frame=self.stop_frame,
            on_mask=self.on_mask,
            active_steps=self.active_steps,
            spectrum=self.spectrum,
            duty=self.duty,
            is_familiar=self.is_familiar(model),
            is_within_traffic=bool(is_within_traffic and not self._is_new_line(model)),
            has_persisted=self.has_persisted,
            has_ended=has_ended,
        )


def has_known_line(model: SiteModel, bin_index: int) -> bool:
    """Return whether the site's traffic may put a carrier near `bin_index`. Wide packets do not."""
    near = slice(max(bin_index - 2, 0), bin_index + 3)
    powers = np.maximum(model.statistics.envelope, 1) * model.noise_ratio
    sides = powers.take([bin_index - 8, bin_index + 8], mode="clip")
    is_peak = powers[near].max() > 3 * sides.max()
    return bool(is_peak or model.call_mask[near].any() or model.carrier_mask[near].any())


def count_trailing_frames(on_mask: np.ndarray) -> int:
    """Return the length of the run of true values at the end of `on_mask`."""
    return len(on_mask) if on_mask.all() else int(np.argmin(on_mask[::-1]))
