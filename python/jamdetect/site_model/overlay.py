"""The test for a second source on top of the traffic, on an array.

Whatever its direction and however it fades, one transmitter's covariance in a narrow band has one
large eigenvalue. A jammer that hides in the traffic's own spectrum, or repeats each packet, adds
a second one.
"""

from dataclasses import dataclass

import numpy as np

from jamdetect.kernels import overlay as kernel
from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.sources import Pattern, compute_equivalent_width
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.site_model.wide_tests import ALL_FRAMES, WideSignal


@dataclass(frozen=True)
class OverlayParameters:
    """Tuning constants of the overlay test."""

    # A band holds traffic from this ratio over its noise.
    traffic_ratio: float = 5.0
    # The residual must exceed its usual value by this ratio.
    margin: float = 2.5
    min_echo_fraction: float = 1e-3
    # The medians move by this fraction in each frame with traffic, up to a ratio.
    step_size: float = 2e-4
    max_growth: float = 4.0
    min_training_frames: int = 32
    # This fraction of the frames with traffic must have a second source. Collisions give less.
    min_fraction: float = 0.7
    # Over continuous traffic it must be this many bands wide; a carrier is up to two.
    min_band_count: float = 2.6
    # Consecutive steps with traffic that must show it: in continuous traffic, and in packets.
    steady_steps: int = 4
    packet_steps: int = 7
    # Under traffic that never pauses, a step's mean residual may jump by this ratio over its recent
    # value, or by a factor more than it did in training.
    min_jump_ratio: float = 1.6
    jump_factor: float = 1.15
    # The recent value follows with this step size, within this ratio of the usual one.
    recent_step_size: float = 0.15
    max_recent_ratio: float = 1.6


PARAMETERS = OverlayParameters()


class ResidualJumpTest:
    """Finds a jump of the residual in the bands whose traffic never pauses.

    Fading changes a step's mean residual gradually, so this is far more sensitive than a test of
    single frames. It also shows a source that is in a band for only a part of the step.

    Args:
        band_mask: (bands,) those bands.
        training_ratios: (steps, bands) the mean residual of clean steps, over the usual one.
    """

    def __init__(self, band_mask: np.ndarray, training_ratios: np.ndarray) -> None:
        self._recent, self._previous = np.ones((2, len(band_mask)))
        self._is_stale = False
        # Without limits, the recent ratios follow every step.
        self._limits, jumps = np.full(len(band_mask), np.inf), np.zeros(len(band_mask))
        for ratios in training_ratios:
            jumps = np.maximum(jumps, ratios / self._recent)
            self.find_excess(ratios)
        limits = np.maximum(PARAMETERS.jump_factor * jumps, PARAMETERS.min_jump_ratio)
        self._limits = np.where(band_mask, limits, np.inf)
        self._previous = self._recent.copy()
        self._is_stale = True

    def find_excess(self, ratios: np.ndarray) -> np.ndarray | None:
        """Return the part of a step's `ratios` (bands,) that a jump has added, if there is one."""
        excess, previous, self._previous = np.empty(len(ratios)), self._previous, ratios
        step_size, bound = PARAMETERS.recent_step_size, PARAMETERS.max_recent_ratio
        if self._is_stale:
            # The channel has faded since the training's last step.
            self._recent[:], self._is_stale = ratios.clip(1 / bound, bound), False
        has_jumped = kernel.find_jumps(
            ratios, previous, self._limits, self._recent, step_size, bound, excess
        )
        return excess if has_jumped else None


class OverlayTest:
    """Counts the consecutive steps in which the traffic has had a second source.

    Args:
        covariances: (frames, bands, antennas, antennas) of clean frames.
        noise_power: The noise power of one antenna in those frames.
    """

    def __init__(self, covariances: np.ndarray, noise_power: float) -> None:
        powers, residuals = _split_powers(covariances)
        band_count, antenna_count = covariances.shape[1:3]
        # The band's edges roll off, so its middle may have a few times the lowest noise.
        lowest = np.quantile(powers, 0.05, axis=0)
        noise = np.minimum(lowest, 2 * antenna_count * noise_power)
        self._usual = np.full((4, band_count), np.inf, np.float32)
        for band, limit in enumerate(PARAMETERS.traffic_ratio * noise):
            has_traffic = powers[:, band] > limit
            if np.count_nonzero(has_traffic) >= PARAMETERS.min_training_frames:
                residual, power = residuals[has_traffic, band], powers[has_traffic, band]
                noise_residual = noise[band] * (antenna_count - 1) / antenna_count
                echo_fraction = np.median((residual - noise_residual) / power)
                echo_fraction = max(echo_fraction, PARAMETERS.min_echo_fraction)
                self._usual[:, band] = limit, noise_residual, np.median(residual), echo_fraction
        self._noise, self._max_usual = noise, PARAMETERS.max_growth * self._usual
        self._sums = np.zeros((3, band_count), np.float32)
        self._step_count = self._span_steps = self._jump_steps = 0
        self._jump_test = None
        is_unbroken = (lowest > 1.5 * noise) & np.isfinite(self._usual[0])
        if np.count_nonzero(is_unbroken) >= PARAMETERS.min_band_count:
            starts = range(0, len(powers) - STEP_FRAMES + 1, STEP_FRAMES)
            steps = (slice(start, start + STEP_FRAMES) for start in starts)
            ratios = [
                kernel.compute_residual_ratios(powers[step], residuals[step], 1.0, self._usual)
                for step in steps
            ]
            self._jump_test = ResidualJumpTest(is_unbroken, np.array(ratios))

    def reset(self, is_clipped: bool) -> None:
        """Discard the evidence of the last steps, since another source or clipping explains it."""
        self._step_count = self._span_steps = 0
        self._jump_steps *= not is_clipped

    def test_step(
        self, covariances: np.ndarray, level: float, model: SiteModel
    ) -> WideSignal | None:
        """Take a step's `covariances`, whose floor is `level` times the trained one."""
        powers, residuals = _split_powers(covariances)
        jump = self._test_jump(powers, residuals, level, model)
        return self._test_frames(powers, residuals, level, model) or jump

    def _test_jump(
        self, powers: np.ndarray, residuals: np.ndarray, level: float, model: SiteModel
    ) -> WideSignal | None:
        if self._jump_test is None:
            return None
        ratios = kernel.compute_residual_ratios(powers, residuals, level, self._usual)
        if (excess_ratios := self._jump_test.find_excess(ratios)) is None:
            self._jump_steps = 0
            return None
        excess = excess_ratios / ratios.clip(1e-9) * residuals.mean(0) / (level * self._noise)
        is_wide = compute_equivalent_width(excess) >= PARAMETERS.min_band_count
        self._jump_steps = (self._jump_steps + 1) * is_wide
        if self._jump_steps < PARAMETERS.steady_steps:
            return None
        return _describe_overlay(excess, 1.0, self._jump_steps, model)

    def _test_frames(
        self, powers: np.ndarray, residuals: np.ndarray, level: float, model: SiteModel
    ) -> WideSignal | None:
        step_size = 0 if self._step_count or self._jump_steps else PARAMETERS.step_size
        count = kernel.count_overlays(
            powers, residuals, level, self._usual, PARAMETERS.margin, step_size, self._sums
        )
        np.minimum(self._usual, self._max_usual, out=self._usual)
        if not count and not self._step_count:
            return None
        traffic_counts, overlay_counts, residual_sums = self._sums
        self._span_steps += 1
        if (traffic_count := traffic_counts.sum()) < 4:
            if self._span_steps > 4 * self._step_count + 8:
                self.reset(is_clipped=False)
            return None
        band_bins = model.bin_count // len(traffic_counts)
        is_continuous = np.roll(model.continuous_mask, band_bins // 2).reshape(-1, band_bins).any(1)
        excess = residual_sums / overlay_counts.clip(1) / self._noise
        is_steady = overlay_counts >= PARAMETERS.min_fraction * STEP_FRAMES
        is_wide = compute_equivalent_width(excess * is_steady) >= PARAMETERS.min_band_count
        fraction = overlay_counts @ ~is_continuous / traffic_count
        if not is_wide and fraction < PARAMETERS.min_fraction:
            if fraction < PARAMETERS.min_fraction / 2:
                self.reset(is_clipped=False)
            return None
        self._step_count += 1
        if self._step_count < (PARAMETERS.steady_steps if is_wide else PARAMETERS.packet_steps):
            return None
        duty = overlay_counts.max() / STEP_FRAMES
        return _describe_overlay(excess, duty, self._span_steps, model)


def _describe_overlay(
    excess: np.ndarray, duty: float, step_count: int, model: SiteModel
) -> WideSignal:
    """Return the signal whose residual is `excess` (bands,) times the noise."""
    band_bins = model.bin_count // len(excess)
    # The residual is the part of the source that is orthogonal to the traffic: about half.
    power = np.roll(2 * excess.repeat(band_bins), -band_bins // 2).astype(np.float32)
    spectrum = power / np.where(model.continuous_mask, model.noise_ratio, 1)
    duties = np.full_like(power, duty)
    return WideSignal(Pattern.OVERLAY, ALL_FRAMES, spectrum, duties, STEP_FRAMES * step_count)


def _split_powers(covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    powers, residuals = np.empty((2, *covariances.shape[:2]), np.float32)
    kernel.split_powers(covariances, powers, residuals)
    return powers, residuals
