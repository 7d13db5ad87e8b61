"""Jamming as a change in the joint space-time sparsity (JSTS) of the traffic."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Literal

import msgspec
import numpy as np

from jamdetect.detectors.base import Detector
from jamdetect.detectors.jsts import layout
from jamdetect.detectors.jsts.codebook import MAX_CHIP_COUNT, read_codebook
from jamdetect.detectors.jsts.device_support import DeviceSupport
from jamdetect.detectors.jsts.error_support import ErrorSupport
from jamdetect.detectors.jsts.single_frame import RELATIVE_CHANGE_THRESHOLD, SingleFrameSupport
from jamdetect.detectors.options import MAX_FRAME_LENGTH, FrameLength, Method, parse_option
from jamdetect.detectors.snapshots import remove_startup_transient
from jamdetect.errors import InputError
from jamdetect.factor_analysis import factor_analysis, fit_factor_model_em
from jamdetect.measurement.frames import Frames
from jamdetect.receiver import MAX_ANTENNAS, Receiver

MAX_SLOT_COUNT = 256

ChipCount = Annotated[int, msgspec.Meta(ge=2, le=MAX_CHIP_COUNT)]
SlotCount = Annotated[int, msgspec.Meta(ge=1, le=MAX_SLOT_COUNT)]
FftFrameLength = Annotated[int, msgspec.Meta(ge=layout.FFT_SIZE, le=MAX_FRAME_LENGTH)]
FitAlgorithm = Literal["dc", "em"]


class JstsDetector(Detector):
    """Counts the entries of a frame that a model of the clean traffic does not predict.

    The channels are the chips of a slot if `chips` or `codebook` is given. Otherwise they are the
    antennas or, for a single antenna, the bins of a short FFT.

    Args:
        receiver: The receiver that supplies the samples.
        method: `repaired`, or `printed` for the paper's single-frame model and sequential rule.
        chips: Length of the spreading codes. The first sample must be the start of a slot.
        slots: Slots per spread frame.
        codebook: Path of a `.npy` file of spreading codes, shaped (chips, devices).
        rank: Number of factors. Defaults to 3/4 of the channel count, or to 1 for `printed`.
        fit: `dc`, or `em` for the paper's baseline.
        frame_length: Samples per frame without spreading. Defaults to about 1 ms.
    """

    antenna_range = (1, MAX_ANTENNAS)
    model: DeviceSupport | SingleFrameSupport | ErrorSupport
    _make_snapshots: Callable[[np.ndarray], np.ndarray]

    def __init__(
        self,
        receiver: Receiver,
        *,
        method: str = "repaired",
        chips: int | None = None,
        slots: int = 7,
        codebook: str | None = None,
        rank: int | None = None,
        fit: str = "dc",
        frame_length: int | None = None,
    ) -> None:
        super().__init__(receiver)
        method = parse_option("method", method, Method)
        slots = parse_option("slots", slots, SlotCount)
        fit = parse_option("fit", fit, FitAlgorithm)
        if codebook is not None:
            codes = read_codebook(codebook)
            if (method, rank, fit) != ("repaired", None, "dc"):
                raise InputError(
                    "codebook replaces the factor model: omit method, rank and fit, "
                    f"got method={method!r}, rank={rank!r}, fit={fit!r}"
                )
            if chips not in (None, len(codes)):
                raise InputError(
                    f"chips must equal the codebook's row count, {len(codes)}, got {chips!r}"
                )
            self._configure_spread_layout(len(codes), slots, frame_length)
            self.model = DeviceSupport(codes, slots)
            return

        if chips is None:
            channel_count = self._configure_unspread_layout(frame_length)
        else:
            channel_count = parse_option("chips", chips, ChipCount)
            self._configure_spread_layout(channel_count, slots, frame_length)
        if rank is None:
            rank = 1 if method == "printed" else 3 * channel_count // 4
        rank_range = msgspec.Meta(ge=0, le=channel_count - 1)
        factor_count = parse_option("rank", rank, Annotated[int, rank_range])
        fit_factor_model = factor_analysis if fit == "dc" else fit_factor_model_em
        if method == "printed":
            self.model = SingleFrameSupport(factor_count, fit_factor_model)
        else:
            self.model = ErrorSupport(channel_count, factor_count, fit_factor_model)

    def features(self, frames: Frames) -> np.ndarray:
        return self._make_snapshots(frames.samples)

    def apply_gains(self, features: np.ndarray, gains: np.ndarray) -> np.ndarray:
        # The last axis holds the antennas, or the FFT bins of a single antenna.
        return features * gains.astype(np.complex64)

    def learn(self, features: np.ndarray) -> np.ndarray:
        if isinstance(self.model, ErrorSupport) and self.supports_emitter_model:
            features = remove_startup_transient(features, self.frame_length)
        return self.model.fit(features)

    def threshold(self, clean_scores: np.ndarray, probability: float) -> float:
        if isinstance(self.model, SingleFrameSupport):
            return RELATIVE_CHANGE_THRESHOLD
        return super().threshold(clean_scores, probability)

    def score(self, features: np.ndarray, threshold: float) -> np.ndarray:
        return self.model.score_frames(features, threshold)

    def adapt(self, features: np.ndarray, alarmed: np.ndarray) -> None:
        if isinstance(self.model, ErrorSupport):
            self.model.adapt(features, alarmed, self.frame_length)

    def reset(self) -> None:
        if isinstance(self.model, ErrorSupport):
            self.model.reset()

    def state(self) -> dict[str, np.ndarray]:
        return self.model.get_state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self.model.set_state(state)

    def _configure_spread_layout(
        self, chip_count: int, slot_count: int, frame_length: int | None
    ) -> None:
        """Use the chips of a slot as channels."""
        self.frame_length = chip_count * slot_count
        if frame_length not in (None, self.frame_length):
            raise InputError(
                f"frame_length must equal chips × slots = {chip_count} × {slot_count} = "
                f"{self.frame_length}, got {frame_length!r}"
            )
        self._make_snapshots = partial(layout.make_chip_snapshots, chip_count=chip_count)
        # To the emitter model, hundreds of spread devices appear as a fluctuating noise floor.
        self.supports_emitter_model = False

    def _configure_unspread_layout(self, frame_length: int | None) -> int:
        """Use antennas or FFT bins as channels; return the channel count."""
        is_single_antenna = self.receiver.antennas == 1
        self.has_variable_frame_length = frame_length is None
        if frame_length is not None:
            option_type = FftFrameLength if is_single_antenna else FrameLength
            self.frame_length = parse_option("frame_length", frame_length, option_type)
        if is_single_antenna:
            self._make_snapshots = layout.make_fft_snapshots
            return layout.FFT_SIZE
        self._make_snapshots = layout.make_antenna_snapshots
        return int(self.receiver.antennas)
