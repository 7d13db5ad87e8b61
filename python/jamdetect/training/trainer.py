"""The training loop, for the start of a stream, for recordings and for the split blocks."""

from dataclasses import dataclass

import numpy as np

from jamdetect.errors import InputError
from jamdetect.events import Health, Kind
from jamdetect.measurement.frames import Frames
from jamdetect.measurement.snippets import WINDOW_FRAMES
from jamdetect.training import builder
from jamdetect.training.jammer_filter import ScreeningResult, TrainingJammerFilter
from jamdetect.training.reference import ReferenceModel
from jamdetect.training.training_set import MIN_TRAINING_FRAMES, TrainingSet, concatenate_sets
from jamdetect.units import format_seconds

# A training is extended until its clean frames reach either the fraction or the count.
MIN_CLEAN_FRACTION = 0.25
SUFFICIENT_CLEAN_FRAMES = 256


@dataclass(frozen=True)
class TrainingReport:
    """What a batch of training frames revealed.

    Attributes:
        results: The windows that were screened.
        is_extended: The batch reached the end of the training with too few clean frames.
    """

    results: list[ScreeningResult]
    is_extended: bool = False


class Trainer:
    """Screens valid frames for jammers, collects the clean ones, and fits a model to them.

    `add_frames` is quick. Whenever `is_fit_due`, call `fit`, which is slow.

    Args:
        model: The model to fit. With `base`, it is fitted to that training set already.
        stop_index: The frame at which training ends, or None if the caller decides.
        first_index: The index of the first frame.

    Attributes:
        stop_index: Grows while there are too few clean frames.
    """

    def __init__(
        self,
        model: ReferenceModel,
        stop_index: int | None = None,
        first_index: int = 0,
        base: TrainingSet | None = None,
    ) -> None:
        self.stop_index = stop_index
        self._first_index = self._next_index = first_index
        self._filter = TrainingJammerFilter(model.frame_length, model.receiver.rate_hz)
        self._builder = builder.TrainingSetBuilder(model, base)
        self._merged_frame_count = 0

    @property
    def clean_frame_count(self) -> int:
        return self._merged_frame_count + self._unmerged_frame_count

    @property
    def is_complete(self) -> bool:
        return self._next_index == self.stop_index

    @property
    def is_fit_due(self) -> bool:
        """Whether the training is complete, or a full block is waiting to be merged."""
        size_bytes = sum(window.frames.size_bytes for window in self._filter.clean_windows)
        return (
            self.is_complete
            or self._unmerged_frame_count >= builder.LIMITS.block_frames
            or size_bytes >= builder.LIMITS.block_bytes
        )

    def add_frames(
        self, frames: Frames, valid_mask: np.ndarray | None, valid_set: TrainingSet
    ) -> TrainingReport:
        """Take a batch that ends by `stop_index`, and the training data of its valid frames."""
        self._next_index = frames.stop_index
        results = self._filter.add_frames(frames, valid_mask, valid_set)
        if not self.is_complete:
            return TrainingReport(results)
        results += self.screen_pending_frames()
        if is_extended := not self._has_enough_clean_frames():
            self.stop_index = (self._next_index // WINDOW_FRAMES + 2) * WINDOW_FRAMES
        return TrainingReport(results, is_extended)

    def screen_pending_frames(self) -> list[ScreeningResult]:
        """Screen the frames of an incomplete window."""
        return self._filter.screen_window()

    def start_recording(self) -> bool:
        """Allow other channel gains and phases in the next frames than in the screened ones.

        Return whether there are enough earlier frames to match the channels to.
        """
        if self._unmerged_frame_count >= MIN_TRAINING_FRAMES:
            self._merge_block()
        self._builder.start_recording()
        return not self._builder.is_empty

    def fit(self, is_final: bool = False) -> None:
        """Merge the clean frames. Fit the final model if the training is complete or `is_final`."""
        self._merge_block()
        if is_final or self.is_complete:
            self._builder.fit_model()

    def pop_clean_frames(self) -> tuple[np.ndarray, TrainingSet]:
        """Remove and return the unmerged clean frames with their indices. There must be some."""
        windows, self._filter.clean_windows = self._filter.clean_windows, []
        frame_indices = np.concatenate([window.frame_indices for window in windows])
        self._merged_frame_count += len(frame_indices)
        return frame_indices, concatenate_sets([window.frames for window in windows])

    @property
    def _unmerged_frame_count(self) -> int:
        return sum(len(window.frames) for window in self._filter.clean_windows)

    def _merge_block(self) -> None:
        if self._filter.clean_windows:
            self._builder.merge_block(self.pop_clean_frames()[1])

    def _has_enough_clean_frames(self) -> bool:
        frame_count = self._next_index - self._first_index
        required_count = min(MIN_CLEAN_FRACTION * frame_count, SUFFICIENT_CLEAN_FRAMES)
        return self.clean_frame_count >= max(MIN_TRAINING_FRAMES, required_count)


def count_training_frames(sample_count: int, frame_length: int) -> int:
    """Return the number of frames in a training of `sample_count` samples."""
    return max(sample_count // frame_length, MIN_TRAINING_FRAMES)


def check_training_length(model: ReferenceModel, sample_count: int) -> None:
    """Refuse a training so short that it would use samples which the user did not declare clean."""
    rate_hz, min_count = model.receiver.rate_hz, MIN_TRAINING_FRAMES * model.frame_length
    if sample_count < min_count:
        raise InputError(
            f"{format_seconds(sample_count / rate_hz)} of training is too short: at this rate it"
            f" takes at least {format_seconds(min_count / rate_hz)}"
        )


def make_jammer_warning(kind: Kind, sample: int) -> Health:
    detail = f"a {kind} jammer is on during training; those frames are excluded"
    return Health("doubtful_training", sample, detail)


def make_extension_warning(sample: int) -> Health:
    detail = "too few training frames are clean and valid, so the training is extended"
    return Health("doubtful_training", sample, detail)


def describe_training(
    sample_count: int, rate_hz: float, start_sample: int = 0, has_jammer: bool = False
) -> str:
    """Return `Summary.reference` for a training on the stream itself."""
    duration = format_seconds(sample_count / rate_hz)
    interval = f"{duration} from sample {start_sample}" if start_sample else f"the first {duration}"
    return f"{interval}, but for the jammed part" if has_jammer else interval


def describe_profile(is_trusted: bool) -> str:
    """Return `Summary.reference` for a profile."""
    return "the profile" if is_trusted else "a profile that trained itself"
