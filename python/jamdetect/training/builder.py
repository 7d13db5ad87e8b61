"""Merging blocks of clean frames into a training set of bounded size."""

from dataclasses import dataclass

import numpy as np

from jamdetect.emitter_model.fitting import MAX_EMITTER_COUNT, UNEXPLAINED_Z
from jamdetect.emitter_model.residual_test import compute_frame_statistic
from jamdetect.emitter_model.signatures import NormalizedFrames
from jamdetect.measurement.measurer import compute_gain_correction_db
from jamdetect.recovery.gain_estimation import estimate_channel_gains
from jamdetect.training.reference import ReferenceModel
from jamdetect.training.training_set import TrainingSet, concatenate_sets


@dataclass(frozen=True)
class TrainingSetLimits:
    """The tuning constants of the training set. Larger limits cost memory and fitting time.

    Attributes:
        block_frames: Frames per block. Beyond one block, only novel frames are kept.
        block_bytes: The same limit in bytes, for large arrays and large features.
        max_block_count: Size of the training set, in blocks, above which it is decimated.
        gain_estimation_frames: Frames from which a recording's channel gains are estimated.
        novelty_margin: Residual statistic of a novel frame, over that which the fit tolerates.
        min_refit_growth: Factor by which the training set must grow before an emitter model with
            no free signature is fitted again. That fit is the slowest, and gains the least.
    """

    block_frames: int = 4096
    block_bytes: int = 48 << 20
    max_block_count: int = 3
    gain_estimation_frames: int = 1024
    novelty_margin: float = 1.5
    min_refit_growth: float = 1.25


LIMITS = TrainingSetLimits()


class TrainingSetBuilder:
    """Matches each block's channels to the earlier blocks, and keeps what the model lacks.

    Args:
        model: Is fitted in place: provisionally between blocks, and finally by `fit_model`.
        base: An earlier training set, to which `model` is fitted already.
    """

    def __init__(self, model: ReferenceModel, base: TrainingSet | None = None) -> None:
        self._model = model
        self._training_set = base
        self._is_fitted = base is not None
        # The correction of the current recording, or None until it has been estimated.
        self._gains: np.ndarray | None = None
        self._lowest_floor_db = 0.0

    @property
    def is_empty(self) -> bool:
        return self._training_set is None

    def start_recording(self) -> None:
        """Estimate new channel gains and phases from the next block."""
        self._gains = None

    def merge_block(self, block: TrainingSet) -> None:
        spectra, block = block.spectra, TrainingSet(block.measured, block.features)
        if self._training_set is None:
            self._training_set, self._gains = (
                block,
                np.ones(self._model.emitter_model.receiver.antennas),
            )
            self._learn_site(spectra, 0.0)
            return
        self._refit_if_stale()
        if self._gains is None:
            measured = block.measured[: LIMITS.gain_estimation_frames]
            estimate = estimate_channel_gains(self._model.emitter_model, measured, is_clean=True)
            self._gains = estimate.gains
            self._lowest_floor_db = min(self._lowest_floor_db, estimate.floor_change_db)
        self._learn_site(spectra, compute_gain_correction_db(self._gains))
        block = self._model.apply_gains(block, self._gains)
        frames = self._model.emitter_model.normalize_frames(block.measured)
        self._model.map_detector.extend_dwell_limit(frames)
        capacity = min(LIMITS.block_frames, LIMITS.block_bytes * len(block) // block.size_bytes)
        if len(self._training_set) >= capacity:
            block = block[self._find_novel_frames(frames)]
        if len(block):
            self._training_set = concatenate_sets([self._training_set, block])
            self._is_fitted = not self._is_refit_useful(len(self._training_set))
        if (frame_count := len(self._training_set)) > LIMITS.max_block_count * capacity:
            # Drop a third, in runs of four frames so that bursts keep their envelope.
            self._training_set = self._training_set[np.arange(frame_count) // 4 % 3 > 0]
            self._is_fitted = False

    def fit_model(self) -> None:
        """Fit the model to the final training set."""
        # The gain tolerance counts from the recording with the lowest floor, where it hides least.
        if self._lowest_floor_db < 0 and self._training_set is not None:
            gains = np.full(
                self._model.emitter_model.receiver.antennas, 10 ** (self._lowest_floor_db / 20)
            )
            self._training_set = self._model.apply_gains(self._training_set, gains)
            self._is_fitted = False
            if self._model.site is not None:
                self._model.site.scale_floor(self._lowest_floor_db)
        self._refit_if_stale()
        if self._training_set is not None:
            self._model.training_set = self._training_set

    def _learn_site(self, spectra: np.ndarray | None, gain_db: float) -> None:
        if spectra is not None and self._model.supports_site_model:
            self._model.learn_site(spectra, gain_db)

    def _find_novel_frames(self, frames: NormalizedFrames) -> np.ndarray:
        """Return the mask of frames that the model does not fit, dilated by two frames."""
        signatures = self._model.emitter_model.signatures
        statistics = compute_frame_statistic(signatures, frames, signatures.fit_powers(frames)[0])[
            0
        ]
        return np.convolve(statistics > LIMITS.novelty_margin * UNEXPLAINED_Z, np.ones(5))[2:-2] > 0

    def _is_refit_useful(self, frame_count: int) -> bool:
        model = self._model
        is_full = len(model.emitter_model.signatures.covariances) > MAX_EMITTER_COUNT
        has_grown = frame_count >= LIMITS.min_refit_growth * len(model.training_set)
        return has_grown or not (is_full and model.is_map_detector)

    def _refit_if_stale(self) -> None:
        if not self._is_fitted and self._training_set is not None:
            self._model.fit(self._training_set)
            self._is_fitted = True
