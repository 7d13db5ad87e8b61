"""The start and the end of each receiver fault."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jamdetect.events import Health, Problem

# Fault-free frames after which a fault is over.
CLEAR_FRAMES = 32
# The same for clipping, which recurs with every strong burst. It doubles each time that it expires.
CLIPPING_CLEAR_FRAMES = 10_000
# Duration from which a fault that still invalidates frames is persistent.
PERSISTENT_FRAMES = 32

DETAILS: dict[Problem, str] = {
    "non_finite": "the samples hold NaN, infinity or a corrupt value; those frames are not scored",
    "zeros": "every channel holds a constant value; those frames are not scored",
    "dead_channel": "a channel gives no signal; those frames are not scored",
    "low_floor": "the noise floor is far below the trained one; those frames are not scored",
    "repeated_buffer": "the source repeats a buffer of samples; those frames are not scored",
    "low_gain": "the noise is below about one step of the converter; increase the gain",
    "clipping": "the receiver is clipping; levels are lower bounds",
}


@dataclass
class _FaultInterval:
    first_index: int
    last_index: int
    channel: int | None


class FaultTracker:
    """Turns the faults of single frames into one event at each start and one at each end."""

    def __init__(self, frame_length: int, start_sample: int = 0) -> None:
        self._frame_length, self._start_sample = frame_length, start_sample
        self._intervals: dict[Problem, _FaultInterval] = {}
        self._clipping_clear_frames = CLIPPING_CLEAR_FRAMES

    def is_end_due(self, stop_index: int) -> bool:
        """Return whether a fault is over before `stop_index`, unless it recurs."""
        return bool(self._intervals) and stop_index > min(map(self._get_end_index, self._intervals))

    def make_notice(self, problem: Problem, frame_index: int) -> Health:
        """Return the event of a problem that has no end."""
        return Health(problem, self._to_sample_index(frame_index), DETAILS[problem])

    def has_persistent_fault(self, stop_index: int) -> bool:
        """Return whether a fault of at least PERSISTENT_FRAMES reaches up to `stop_index`."""
        return any(
            problem != "clipping"
            and interval.last_index >= stop_index - 1
            and stop_index - interval.first_index >= PERSISTENT_FRAMES
            for problem, interval in self._intervals.items()
        )

    def update(self, frame_index: int, faults: Mapping[Problem, np.ndarray]) -> list[Health]:
        """Take the faults of the next frame, each with a mask of the affected channels."""
        events = []
        for problem, channel_mask in faults.items():
            if problem not in self._intervals:
                channel = None if channel_mask.all() else int(np.argmax(channel_mask))
                self._intervals[problem] = _FaultInterval(frame_index, frame_index, channel)
                sample = self._to_sample_index(frame_index)
                events.append(Health(problem, sample, DETAILS[problem], channel=channel))
            self._intervals[problem].last_index = frame_index
        for problem, interval in list(self._intervals.items()):
            if frame_index >= self._get_end_index(problem):
                del self._intervals[problem]
                if problem == "clipping":
                    self._clipping_clear_frames *= 2
                sample = self._to_sample_index(interval.last_index + 1)
                events.append(Health(problem, sample, "it has stopped", True, interval.channel))
        return events

    def _get_end_index(self, problem: Problem) -> int:
        clear_frames = self._clipping_clear_frames if problem == "clipping" else CLEAR_FRAMES
        return self._intervals[problem].last_index + clear_frames

    def _to_sample_index(self, frame_index: int) -> int:
        return self._start_sample + frame_index * self._frame_length
