"""Excluding from training a jammer that its waveform alone identifies."""

from dataclasses import dataclass

import numpy as np

from jamdetect.characterization.blind_detection import detect_jammer_blind
from jamdetect.events import EventEstimate
from jamdetect.measurement.frames import Frames
from jamdetect.measurement.snippets import WINDOW_FRAMES, extract_snippet, remove_common_dc
from jamdetect.training.training_set import TrainingSet, concatenate_sets


@dataclass(frozen=True)
class JammerFilterParameters:
    """The tuning constants of the filter.

    Attributes:
        chirp_guard_windows: Windows excluded on each side of a chirp. Traffic can mask a jammer for
            a while, and one jammed window in the training set would make it normal.
        pulsed_guard_windows: The same for a pulsed jammer.
        jammer_off_ratio: Floor relative to the jammed floor below which a guard window is kept.
        floor_quantile: Quantile of the subframe powers that is taken as a window's floor.
        samples_per_window: Mean analysis budget. At 0.4 µs per sample, a live monitor must skip
            windows to keep up.
        floor_rise_ratio: Rise of the floor from which a window is never skipped.
    """

    chirp_guard_windows: int = 20
    pulsed_guard_windows: int = 6
    jammer_off_ratio: float = 0.7
    floor_quantile: float = 0.05
    samples_per_window: int = 40_000
    floor_rise_ratio: float = 1.3


PARAMETERS = JammerFilterParameters()


@dataclass(frozen=True)
class ScreeningResult:
    """A range of training frames, and the jammer that was detected in it, if any."""

    first_index: int
    stop_index: int
    jammer: EventEstimate | None


@dataclass(frozen=True)
class TrainingWindow:
    """The valid frames of one window, with their indices."""

    frame_indices: np.ndarray
    frames: TrainingSet

    @property
    def floor(self) -> float:
        powers = self.frames.measured["pieces"].mean(1)
        return float(np.quantile(powers, PARAMETERS.floor_quantile))


@dataclass
class _RecentDetection:
    """A jammer that may still be on.

    Attributes:
        floor: The highest floor under the jammer.
        remaining_windows: The rest of the guard interval after it.
        preceding_windows: The excluded guard windows before it.
    """

    jammer: EventEstimate
    floor: float
    remaining_windows: int
    preceding_windows: list[TrainingWindow]


class TrainingJammerFilter:
    """Screens frames one window at a time. The windows that pass collect in `clean_windows`."""

    def __init__(self, frame_length: int, rate_hz: float) -> None:
        self.clean_windows: list[TrainingWindow] = []
        self._frame_length, self._rate_hz = frame_length, rate_hz
        self._batches: list[TrainingSet] = []
        self._snippets: dict[int, np.ndarray] = {}
        self._detection: _RecentDetection | None = None
        self._remaining_skips, self._analyzed_floor = 0, 0.0

    def add_frames(
        self, frames: Frames, valid_mask: np.ndarray | None, valid_set: TrainingSet
    ) -> list[ScreeningResult]:
        """Take a batch and the training data of its valid frames. Screen a completed window."""
        if len(valid_set):
            self._batches.append(valid_set)
        rows = range(len(frames)) if valid_mask is None else np.flatnonzero(valid_mask).tolist()
        self._snippets |= {frames.first_index + row: extract_snippet(frames, row) for row in rows}
        return [] if frames.stop_index % WINDOW_FRAMES else self.screen_window(may_skip=True)

    def screen_window(self, may_skip: bool = False) -> list[ScreeningResult]:
        """Screen the pending frames. Return nothing if there are none or they are undecided."""
        if not self._batches:
            return []
        window = TrainingWindow(np.array(list(self._snippets)), concatenate_sets(self._batches))
        jammer = None if may_skip and self._should_skip(window) else self._detect_jammer(window)
        self._batches, self._snippets = [], {}
        if jammer is not None:
            self._record_detection(jammer, window.floor)
        elif (recent := self._detection) is None:
            self.clean_windows.append(window)
        elif _is_jammer_off(window, recent.floor) or not recent.remaining_windows:
            # The window is still excluded, since it may hold the jammer's last frames.
            self._detection = None
        else:
            recent.remaining_windows -= 1
            # The floor shows that a chirp is still on, but says nothing about pulses.
            if (jammer := recent.jammer).kind != "chirp":
                return []
        first_index, last_index = window.frame_indices[[0, -1]].tolist()
        return [ScreeningResult(first_index, last_index + 1, jammer)]

    def _should_skip(self, window: TrainingWindow) -> bool:
        self._remaining_skips -= 1
        if self._detection is not None or self._remaining_skips < 0:
            return False
        return window.floor < PARAMETERS.floor_rise_ratio * self._analyzed_floor

    def _detect_jammer(self, window: TrainingWindow) -> EventEstimate | None:
        measured = window.frames.measured
        snippets = remove_common_dc(self._snippets, window.frame_indices, measured)
        sample_count = sum(snippet.shape[1] for snippet in snippets.values())
        self._remaining_skips = sample_count // PARAMETERS.samples_per_window
        self._analyzed_floor = window.floor
        return detect_jammer_blind(snippets, self._frame_length, self._rate_hz)

    def _record_detection(self, jammer: EventEstimate, floor: float) -> None:
        is_chirp = jammer.kind == "chirp"
        guard = PARAMETERS.chirp_guard_windows if is_chirp else PARAMETERS.pulsed_guard_windows
        if (recent := self._detection) is None:
            # The last window may hold the jammer's first frames, whatever its floor.
            preceding = self.clean_windows[-guard:-1]
            del self.clean_windows[-guard:]
        else:
            floor, preceding = max(floor, recent.floor), recent.preceding_windows
        self.clean_windows += [window for window in preceding if _is_jammer_off(window, floor)]
        preceding = [window for window in preceding if not _is_jammer_off(window, floor)]
        self._detection = _RecentDetection(jammer, floor, guard, preceding)


def _is_jammer_off(window: TrainingWindow, jammed_floor: float) -> bool:
    return window.floor < PARAMETERS.jammer_off_ratio * jammed_floor
