"""Faults that show in the samples: constant, non-finite, repeated, clipped or coarse ones."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jamdetect.events import Health, Problem
from jamdetect.health import clipping
from jamdetect.health.faults import FaultTracker
from jamdetect.health.quantization import LowGainDetector
from jamdetect.health.repetition import RepetitionDetector
from jamdetect.kernels.bands import SUBFRAME_COUNT
from jamdetect.kernels.levels import find_extrema, find_tail_amplitude
from jamdetect.measurement.frames import Frames

# Number of invalid frames whose cause is kept for the characterization of events.
MAX_RECENT_FAULTS = 128


@dataclass(frozen=True)
class ValidationThresholds:
    """The tuning constants of frame validation.

    Attributes:
        constant_peak_ratio: Subframe power over the squared peak below which the input may be
            constant. The measurement's rounding error is not far below it.
        constant_floor_ratio: The same limit relative to the noise floor, once that is known.
        exact_constant_peak_ratio: The same limit for the samples' variance in double precision,
            which decides while the noise floor is unknown.
        coarse_constant_frames: Consecutive constant frames from which they are reported, if the
            noise is below one quantizer step.
        dead_floor_ratio: Power over the noise floor below which a channel is dead, if another
            channel is not.
        low_floor_ratio: Power over the noise floor below which a frame is invalid even if all
            channels agree. Leave it at 0 where channel recovery corrects the gain.
        max_amplitude_ratio: Largest valid sample over the noise amplitude (140 dB). No receiver has
            that dynamic range, and float32 rounding would erase the noise beside it.
        tail_peak_ratio: Ratio of a frame's unmeasured tail to the batch's peak from which the batch
            gets the full test.
    """

    constant_peak_ratio: float = 1e-6
    constant_floor_ratio: float = 1e-3
    exact_constant_peak_ratio: float = 1e-10
    coarse_constant_frames: int = 8
    dead_floor_ratio: float = 0.02
    low_floor_ratio: float = 0.0
    max_amplitude_ratio: float = 1e7
    tail_peak_ratio: float = 10.0


@dataclass(frozen=True)
class ValidationResult:
    """The outcome for one batch.

    Attributes:
        valid_mask: The frames that can be scored, or None if all can.
        events: Each health event, with the index of the frame at which it was decided.
    """

    valid_mask: np.ndarray | None = None
    events: Sequence[tuple[int, Health]] = ()


THRESHOLDS = ValidationThresholds()
ALL_VALID = ValidationResult()


class FrameValidator:
    """Finds the frames that cannot be scored, and reports the start and end of each fault.

    Attributes:
        has_invalid_frames: The samples of some frame so far were faulty.
        recent_faults: The index and the cause of the latest invalid frames.
    """

    def __init__(
        self,
        frame_length: int,
        start_sample: int = 0,
        thresholds: ValidationThresholds = THRESHOLDS,
    ) -> None:
        self.has_invalid_frames = False
        self.recent_faults: deque[tuple[int, Problem]] = deque(maxlen=MAX_RECENT_FAULTS)
        self._thresholds = thresholds
        self._fault_tracker = FaultTracker(frame_length, start_sample)
        self._repetition_detector = RepetitionDetector(frame_length)
        self._low_gain_detector = LowGainDetector()
        # The first index and the stop index of the latest run of frames with a constant channel.
        self._constant_run = 0, 0
        self._noise_floors: np.ndarray | None = None
        self._max_amplitude = float(np.finfo(np.float32).max)
        self._min_power = self._min_clipped_peak = 0.0
        self._invalid_indices: set[int] = set()

    def set_noise_floors(self, noise_floors: np.ndarray) -> None:
        """Set the trained noise power of each measured channel."""
        thresholds, max_floor = self._thresholds, float(noise_floors.max())
        self._noise_floors = noise_floors
        self._min_power = max(thresholds.dead_floor_ratio, thresholds.low_floor_ratio) * max_floor
        min_amplitude = float(noise_floors.min()) ** 0.5
        self._min_clipped_peak = clipping.THRESHOLDS.min_amplitude_ratio * min_amplitude
        max_amplitude = thresholds.max_amplitude_ratio * max_floor**0.5
        self._max_amplitude = min(self._max_amplitude, max_amplitude)

    def invalidate_frame(self, frame_index: int, problem: Problem) -> None:
        """Mark a future frame invalid, because the stream is discontinuous within it."""
        self._invalid_indices.add(frame_index)
        self.recent_faults.append((frame_index, problem))
        self._repetition_detector.restart(frame_index + 1)

    def has_persistent_fault(self, stop_index: int) -> bool:
        return self._fault_tracker.has_persistent_fault(stop_index)

    def find_intact_frames(self, frames: Frames) -> np.ndarray:
        """Return the mask of frames with a signal and no corrupt value. No state changes."""
        has_signal = frames.levels["pieces"].min((1, 2)) > 0
        return has_signal & ~self._find_corrupt_channels(frames).any(1)

    def validate_frames(self, frames: Frames) -> ValidationResult:
        """Check the next batch."""
        events = []
        if self._low_gain_detector.detect_low_gain(frames):
            notice = self._fault_tracker.make_notice("low_gain", frames.first_index)
            events.append((frames.first_index, notice))
        repeated_mask = self._repetition_detector.find_repeated_frames(frames)
        if repeated_mask is None and self._is_fault_free(frames):
            return ValidationResult(None, events) if events else ALL_VALID
        with np.errstate(invalid="ignore", over="ignore"):
            masks = self._find_faults(frames)
        if repeated_mask is not None:
            masks["repeated_buffer"] = repeated_mask[:, None]
        is_affected = {problem: mask.any(1).tolist() for problem, mask in masks.items()}
        valid_mask = np.ones(len(frames), bool)
        for row, frame_index in enumerate(range(frames.first_index, frames.stop_index)):
            faults = {
                problem: masks[problem][row] for problem in masks if is_affected[problem][row]
            }
            if faults.keys() & {"zeros", "dead_channel"} and self._may_be_coarse_noise(frame_index):
                self._invalid_indices.add(frame_index)
                faults = {}
            events += [(frame_index, e) for e in self._fault_tracker.update(frame_index, faults)]
            if causes := [problem for problem in faults if problem != "clipping"]:
                self.recent_faults.append((frame_index, causes[0]))
                self.has_invalid_frames = True
                # The fault may extend into the next frame by too few samples to show there.
                self._invalid_indices |= {frame_index, frame_index + 1}
            valid_mask[row] = frame_index not in self._invalid_indices
        self._invalid_indices = {i for i in self._invalid_indices if i >= frames.stop_index}
        return ValidationResult(None if valid_mask.all() else valid_mask, events)

    def _may_be_coarse_noise(self, frame_index: int) -> bool:
        """Count a frame with a constant channel. Return whether its run is too short to report."""
        first_index, stop_index = self._constant_run
        first_index = first_index if frame_index == stop_index else frame_index
        self._constant_run = first_index, frame_index + 1
        is_short = frame_index + 1 - first_index < self._thresholds.coarse_constant_frames
        return is_short and self._low_gain_detector.is_noise_coarse

    def _is_fault_free(self, frames: Frames) -> bool:
        """Accept a batch from its extreme values alone, which is the common case."""
        if self._invalid_indices or self._fault_tracker.is_end_due(frames.stop_index):
            return False
        thresholds, levels = self._thresholds, frames.levels
        min_power, peak, peak_count = find_extrema(levels["pieces"], levels["peak"], levels["ties"])
        limit = self._min_power
        if self._noise_floors is None:
            limit = thresholds.constant_peak_ratio * peak**2
        max_tail = min(self._max_amplitude, thresholds.tail_peak_ratio * peak)
        return (
            min_power > limit
            and peak <= self._max_amplitude
            and find_tail_amplitude(frames.raw, SUBFRAME_COUNT) <= max_tail
            and not self._is_clipped(frames, peak, peak_count)
        )

    def _is_clipped(self, frames: Frames, peak: float, peak_count: int) -> bool:
        """Test a batch for clipping, unless its highest `peak` and `peak_count` exclude it."""
        if peak_count < clipping.THRESHOLDS.min_peak_count:
            return False
        if frames.gains is None and peak < self._min_clipped_peak:
            return False
        return bool(self._find_clipped_channels(frames).any())

    def _find_clipped_channels(self, frames: Frames) -> np.ndarray:
        noise_powers = self._get_noise_powers(frames)
        if frames.gains is not None:
            noise_powers = noise_powers / np.abs(frames.gains) ** 2
        return clipping.find_clipped_channels(frames.raw, frames.levels["ties"], noise_powers)

    def _get_noise_powers(self, frames: Frames) -> np.ndarray:
        """Return the floor of each channel, or before training the weakest subframe's power."""
        if (floors := self._noise_floors) is None:
            return frames.levels["pieces"].min(2).clip(0)
        if (unmeasured_count := frames.raw.shape[1] - len(floors)) == 0:
            return floors
        # The floors of a large array's unmeasured channels are not trained.
        return np.append(floors, np.full(unmeasured_count, floors.min()))

    def _find_corrupt_channels(self, frames: Frames) -> np.ndarray:
        peaks = np.maximum(frames.levels["peak"], _get_tail_amplitudes(frames).max(2))
        return ~(np.isfinite(frames.levels["pieces"]).all(2) & (peaks <= self._max_amplitude))

    def _find_faults(self, frames: Frames) -> dict[Problem, np.ndarray]:
        """Return a mask (frames, channels) for each fault."""
        powers, peaks = frames.levels["pieces"].astype(float), frames.levels["peak"].astype(float)
        if self._noise_floors is None:
            # Without a noise floor, a corrupt value shows by making the rest look constant.
            peaks = np.maximum(peaks, _get_tail_amplitudes(frames).max(2))
        if frames.gains is not None:
            peaks *= np.abs(frames.gains)
        is_corrupt = self._find_corrupt_channels(frames)
        is_finite = ~is_corrupt.any(1, keepdims=True)
        is_dead = self._find_dead_channels(frames, powers, peaks) & is_finite
        are_all_dead = is_dead.all(1, keepdims=True)
        is_intact = is_finite & ~is_dead.any(1, keepdims=True)
        is_low = powers.mean(2) < self._thresholds.low_floor_ratio * self._get_noise_powers(frames)
        return {
            "non_finite": is_corrupt,
            "zeros": is_dead & are_all_dead,
            "dead_channel": is_dead & ~are_all_dead,
            "low_floor": is_low & is_low.all(1, keepdims=True) & is_intact,
            "clipping": self._find_clipped_channels(frames) & is_intact,
        }

    def _find_dead_channels(
        self, frames: Frames, powers: np.ndarray, peaks: np.ndarray
    ) -> np.ndarray:
        thresholds = self._thresholds
        # Noise below one quantizer step leaves single subframes constant.
        min_powers = powers.max(2) if self._low_gain_detector.is_noise_coarse else powers.min(2)
        is_constant = min_powers <= thresholds.constant_peak_ratio * peaks**2
        if self._noise_floors is None:
            max_variances = thresholds.exact_constant_peak_ratio * peaks[is_constant] ** 2
            is_constant[is_constant] = _find_min_variances(frames.raw[is_constant]) <= max_variances
            return is_constant
        floors = self._get_noise_powers(frames)
        best_ratios = (min_powers / floors).max(1, keepdims=True).clip(max=1)
        is_weak = powers.mean(2) / floors < thresholds.dead_floor_ratio * best_ratios
        return is_weak | (is_constant & (min_powers <= thresholds.constant_floor_ratio * floors))


def _find_min_variances(samples: np.ndarray) -> np.ndarray:
    """Return the lowest variance of half a subframe in each row of `samples` (rows, time)."""
    part_count = 2 * SUBFRAME_COUNT
    part_length = samples.shape[1] // part_count
    parts = samples[:, : part_count * part_length].reshape(len(samples), part_count, part_length)
    return parts.var(2, dtype=complex).real.min(1)


def _get_tail_amplitudes(frames: Frames) -> np.ndarray:
    """Return the magnitudes of each frame's last samples, which its subframes may not cover."""
    return np.abs(frames.raw[..., -SUBFRAME_COUNT:])
