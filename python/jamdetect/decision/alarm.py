"""The onset and the end of alarms, from normalized scores."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jamdetect.kernels.levels import find_maximum


@dataclass(frozen=True)
class AlarmParameters:
    """The tuning constants of the hysteresis. Scores have the alarm threshold at 1.

    Attributes:
        hang_frames: Frames below the threshold that end an alarm: longer than the usual pause of a
            pulsed or reactive jammer, and short enough to separate two attacks.
        hang_fraction: Further hang time as a fraction of the alarm's age beyond `min_age_frames`,
            because a jammer can fade or be shadowed.
        min_age_frames: Age up to which the hang time is `hang_frames`.
        max_hang_frames: Upper bound of the hang time.
        onset_threshold: The onset is the frame after the last score below this value.
        max_rise_frames: Upper bound of the time from the onset to the first alarm.
        release_threshold: Score above which only `max_hang_frames` ends an alarm. A jammer at the
            detection limit stays above it.
    """

    hang_frames: int = 18
    hang_fraction: float = 0.25
    min_age_frames: int = 32
    max_hang_frames: int = 900
    onset_threshold: float = 0.3
    max_rise_frames: int = 24
    release_threshold: float = 0.45


ALARM_PARAMETERS = AlarmParameters()


class AlarmFrame(NamedTuple):
    """A scored frame during an alarm, including its hang time.

    Attributes:
        onset_index: The alarm's first frame.
        stop_index: The frame after the last one above the threshold so far.
        is_last: The hang time expired with this frame.
    """

    frame_index: int
    score: float
    onset_index: int
    stop_index: int
    is_last: bool


AlarmBatch = list[AlarmFrame]


class AlarmTracker:
    """A threshold with hysteresis and a hang time.

    Attributes:
        onset_index: The first frame of the open alarm, or None.
        stop_index: The frame after the last one above the threshold.
    """

    def __init__(self, parameters: AlarmParameters = ALARM_PARAMETERS) -> None:
        self.parameters = parameters
        self.onset_index: int | None = None
        self.stop_index = 0
        self._rise_index = 0
        self._frames_below_threshold = 0

    def process_scores(self, first_index: int, scores: np.ndarray) -> AlarmBatch:
        """Return the frames of a batch that belong to an alarm. A score of NaN changes nothing."""
        if self.onset_index is None and find_maximum(scores) < self.parameters.onset_threshold:
            self._rise_index = first_index + len(scores)
            return []
        alarms = []
        for frame_index, score in enumerate(scores.tolist(), first_index):
            if not math.isnan(score) and (alarm := self._process_score(frame_index, score)):
                alarms.append(alarm)
        return alarms

    def skip_frames(self, stop_index: int) -> None:
        """Keep the next onset from preceding `stop_index`."""
        self._rise_index = stop_index

    def resume_alarm(self, onset_index: int, stop_index: int) -> None:
        """Continue an alarm that was raised without scores."""
        self.onset_index, self.stop_index, self._frames_below_threshold = onset_index, stop_index, 0

    def reset(self, frame_index: int) -> None:
        """End the open alarm. The next onset is at `frame_index` or later."""
        self.onset_index, self._rise_index = None, frame_index

    def _process_score(self, frame_index: int, score: float) -> AlarmFrame | None:
        parameters = self.parameters
        if score > 1:
            if self.onset_index is None:
                earliest_index = frame_index - parameters.max_rise_frames
                self.onset_index = max(self._rise_index, earliest_index, self.stop_index)
            self.stop_index, self._frames_below_threshold = frame_index + 1, 0
        else:
            self._frames_below_threshold += 1
            if score < parameters.onset_threshold:
                self._rise_index = frame_index + 1
        if (onset_index := self.onset_index) is None:
            return None
        hang_frames = self._compute_hang_frames(self.stop_index - onset_index, score)
        if is_last := self._frames_below_threshold >= hang_frames:
            self.reset(frame_index + 1)
        return AlarmFrame(frame_index, score, onset_index, self.stop_index, is_last)

    def _compute_hang_frames(self, age_frames: int, score: float) -> float:
        parameters = self.parameters
        if score > parameters.release_threshold:
            return parameters.max_hang_frames
        extra_frames = parameters.hang_fraction * max(age_frames - parameters.min_age_frames, 0)
        return min(parameters.hang_frames + extra_frames, parameters.max_hang_frames)
