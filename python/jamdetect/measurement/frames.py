"""A batch of measured frames: the input of every later stage."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver

# Nominal frame duration: short enough to alarm within a millisecond, and long enough to amortize
# the fixed cost of a frame.
FRAME_SECONDS = 1.024e-3
# Granularity of the frame length. Fewer samples give too few snapshots for a covariance per band.
FRAME_STEP_SAMPLES = 256
# Period of channel recovery, in frames. No batch spans a multiple of it.
STRIDE = 16
# Period of model adaptation, in frames.
ADAPT_FRAMES = 2 * STRIDE

Samples = np.ndarray | Sequence[np.ndarray]


def compute_default_frame_length(receiver: Receiver) -> int:
    """Return the samples per frame: about a millisecond, and longer below 250 kS/s."""
    step_count = int(receiver.rate_hz * FRAME_SECONDS + 0.5) // FRAME_STEP_SAMPLES
    return max(1, step_count) * FRAME_STEP_SAMPLES


@dataclass(frozen=True)
class Frames:
    """Consecutive frames. The arrays are valid only until the next batch.

    Attributes:
        raw: The received samples (frames, channels, length), complex64 with any strides.
        first_index: The index of the first frame in its segment.
        measured: A row for each frame, as `BandMeter` describes, with `gains` applied. Of more
            than 16 channels it covers the first 8.
        gains: The complex gain (channels,) that matches each channel to the training, or None.
        all_levels: `levels`, if `measured` does not cover every channel.
        spectra: (frames, bins) as `SpectrumMeter` describes, without `gains`; None for frames that
            are too short.
    """

    raw: np.ndarray
    first_index: int
    measured: np.ndarray
    gains: np.ndarray | None = None
    all_levels: np.ndarray | None = None
    spectra: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.raw)

    @property
    def stop_index(self) -> int:
        return self.first_index + len(self.raw)

    @cached_property
    def samples(self) -> np.ndarray:
        """The samples (frames, channels, length), with `gains` applied."""
        return self.raw if self.gains is None else self.raw * self.gains[:, None]

    @property
    def levels(self) -> np.ndarray:
        """A row for each frame, with the subframe powers and the peaks of every channel."""
        return self.measured if self.all_levels is None else self.all_levels

    @property
    def subframe_powers(self) -> np.ndarray:
        """The mean power per antenna in each eighth of each frame (frames, 8), without DC."""
        return self.levels["pieces"].mean(1)

    def select_frames(self, mask: np.ndarray | None) -> "Frames":
        """Return the frames where `mask` is set; all of them if it is None."""
        return self if mask is None else self._select_rows(mask, self.first_index)

    def split_at(self, frame_index: int) -> tuple["Frames", "Frames"]:
        """Return the frames before `frame_index`, and the others."""
        count = frame_index - self.first_index
        head = self._select_rows(slice(count), self.first_index)
        return head, self._select_rows(slice(count, None), head.stop_index)

    def _select_rows(self, rows: np.ndarray | slice, first_index: int) -> "Frames":
        all_levels = None if self.all_levels is None else self.all_levels[rows]
        spectra = None if self.spectra is None else self.spectra[rows]
        return Frames(
            self.raw[rows], first_index, self.measured[rows], self.gains, all_levels, spectra
        )


def copy_rows(source: np.ndarray, target: np.ndarray, first_row: int) -> None:
    """Copy `source` into `target`, which has the same dtype, from `first_row` on."""
    rows = target[first_row : first_row + len(source)]
    if source.dtype.names is None:
        rows[...] = source
    else:
        # NumPy copies records field by field, which takes several times as long.
        record_type = _make_opaque_dtype(source.itemsize)
        rows.view(record_type)[...] = source.view(record_type)


@cache
def _make_opaque_dtype(size_bytes: int) -> np.dtype:
    return np.dtype((np.void, size_bytes))


def count_samples(samples: Samples, channel_count: int) -> int:
    """Return the samples per channel in a chunk, or raise InputError if its shape is wrong.

    A chunk is an array (channels, time) or (blocks, channels, time), or a sequence of channels.
    """
    if isinstance(samples, np.ndarray):
        if samples.ndim not in (2, 3) or samples.shape[-2] != channel_count:
            raise InputError(f"samples must be shaped ({channel_count}, time), got {samples.shape}")
        return samples.size // channel_count
    if len(samples) != channel_count:
        raise InputError(f"samples must have {channel_count} channels, got {len(samples)}")
    shapes = [np.asarray(channel).shape for channel in samples]
    if len(set(shapes)) > 1 or len(shapes[0]) != 1:
        raise InputError(f"samples must be 1-D channels of equal length, got shapes {shapes}")
    return shapes[0][0]


def slice_samples(samples: Samples, part: slice) -> Samples:
    """Return a range of time of a chunk, shaped (channels, time)."""
    if isinstance(samples, np.ndarray):
        return (np.concatenate(samples, axis=1) if samples.ndim == 3 else samples)[:, part]
    return [channel[part] for channel in samples]
