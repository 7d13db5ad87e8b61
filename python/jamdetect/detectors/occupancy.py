"""Run-length tests for a jammer that has the signature of a known emitter but never pauses."""

from dataclasses import dataclass

import numpy as np

from jamdetect.emitter_model.noise import find_noise_only_mask
from jamdetect.emitter_model.signatures import NormalizedFrames, Signatures
from jamdetect.kernels.levels import count_dwell_times, count_occupied_frames

# Score of a frame that fails an occupancy test, as a multiple of the threshold.
ALARM_SCORE_RATIO = 1.5


@dataclass(frozen=True)
class OccupancyThresholds:
    """When a band is occupied, and how long an occupancy may last.

    Attributes:
        power_ratio: Power over the noise floor at which a band counts as occupied.
        run_margin: Longest permitted run, as a multiple of the longest run in training.
        min_run_frames: Lower bound of the longest permitted run.
    """

    power_ratio: float
    run_margin: float
    min_run_frames: int

    def get_max_run_frames(self, trained_run_frames: float) -> float:
        return max(self.min_run_frames, self.run_margin * trained_run_frames)


# Overlapping bursts give dwell times an exponential tail, of which training sees little.
DWELL_THRESHOLDS = OccupancyThresholds(power_ratio=2.0, run_margin=8, min_run_frames=64)
WIDEBAND_THRESHOLDS = OccupancyThresholds(power_ratio=1.15, run_margin=5, min_run_frames=6)


class DwellTimeTest:
    """Counts the consecutive frames in which each band is occupied.

    A carrier on a remote control's channel has that control's signature on one antenna, and on an
    array if it is nearby. The model fits every frame, so only the dwell time distinguishes them.
    """

    def __init__(
        self, signatures: Signatures, thresholds: OccupancyThresholds = DWELL_THRESHOLDS
    ) -> None:
        self._thresholds = thresholds
        self._band_limits = thresholds.power_ratio * signatures.band_powers[0].astype(float)
        self._band_runs = np.zeros(len(self._band_limits), np.int64)

    def measure_longest_run(self, frames: NormalizedFrames) -> int:
        """Return the longest dwell time in `frames`, independently of the running counts."""
        runs, scores = np.empty(len(frames), np.int64), np.zeros(len(frames))
        band_runs = np.zeros_like(self._band_runs)
        return count_dwell_times(
            frames.covariances, self._band_limits, scores, np.inf, band_runs, runs
        )

    def raise_scores(
        self,
        scores: np.ndarray,
        frames: NormalizedFrames,
        trained_run_frames: int,
        threshold: float,
    ) -> np.ndarray:
        """Return `scores`, raised above `threshold` where the dwell time exceeds its limit."""
        # Frames that already alarm do not count, or the next burst would prolong their event.
        runs = np.empty(len(frames), np.int64)
        longest = count_dwell_times(
            frames.covariances, self._band_limits, scores, threshold, self._band_runs, runs
        )
        limit = self._thresholds.get_max_run_frames(trained_run_frames)
        if threshold == np.inf or longest <= limit:
            return scores
        return _raise_to_alarm(scores, runs > limit, threshold)


class WidebandOccupancyTest:
    """Counts the consecutive frames in which every subframe and 3/4 of the bands are occupied.

    On one antenna, an emitter that fills the band has the signature of a noise jammer. Unlike the
    jammer, it leaves some band or some subframe free.

    Attributes:
        noise_power: The trained noise power in a subframe, in the units of the samples.
        trained_run_frames: The longest run in training.
    """

    def __init__(
        self,
        noise_power: float,
        trained_run_frames: float,
        signatures: Signatures,
        thresholds: OccupancyThresholds = WIDEBAND_THRESHOLDS,
    ) -> None:
        self.noise_power = noise_power
        self.trained_run_frames = trained_run_frames
        self._thresholds = thresholds
        self._band_limits = thresholds.power_ratio * signatures.band_powers[0].astype(float)
        self._run_frames = 0

    @classmethod
    def fit(
        cls, measured: np.ndarray, frames: NormalizedFrames, signatures: Signatures
    ) -> "WidebandOccupancyTest":
        """Return a test with the noise power and the longest run of these clean frames."""
        powers = measured["pieces"].mean(1).ravel()
        noise_power = powers[find_noise_only_mask(powers, signatures.frame_length / 8)].mean()
        test = cls(float(noise_power), np.inf, signatures)
        test.trained_run_frames = test._count_runs(measured, frames, 1.0)[1]
        test.reset()
        return test

    def reset(self) -> None:
        self._run_frames = 0

    def raise_scores(
        self,
        scores: np.ndarray,
        measured: np.ndarray,
        frames: NormalizedFrames,
        noise_level: float,
        threshold: float,
    ) -> np.ndarray:
        """Return `scores`, raised above `threshold` where the run exceeds its limit."""
        # On an array, the direction separates a jammer from the traffic much sooner.
        if frames.covariances.shape[-1] > 1 or threshold == np.inf:
            return scores
        runs, longest = self._count_runs(measured, frames, noise_level)
        limit = self._thresholds.get_max_run_frames(self.trained_run_frames)
        return scores if longest <= limit else _raise_to_alarm(scores, runs > limit, threshold)

    def _count_runs(
        self, measured: np.ndarray, frames: NormalizedFrames, noise_level: float
    ) -> tuple[np.ndarray, int]:
        runs = np.empty(len(frames), np.int64)
        limit = self._thresholds.power_ratio * noise_level * self.noise_power
        longest = count_occupied_frames(
            measured["pieces"], frames.covariances, limit, self._band_limits, self._run_frames, runs
        )
        self._run_frames = int(runs[-1])
        return runs, longest


def _raise_to_alarm(scores: np.ndarray, mask: np.ndarray, threshold: float) -> np.ndarray:
    return np.where(mask, np.maximum(scores, ALARM_SCORE_RATIO * threshold), scores)
