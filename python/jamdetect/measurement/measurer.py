"""From chunks of samples to measured frames, with each channel matched to the training."""

from collections.abc import Iterator

import numpy as np

from jamdetect.errors import InputError
from jamdetect.kernels.bands import SUBFRAME_COUNT, BandMeter, choose_band_count
from jamdetect.kernels.levels import scale_measurements
from jamdetect.kernels.spectra import BIN_COUNT, SpectrumMeter
from jamdetect.measurement.framer import Framer
from jamdetect.measurement.frames import Frames, Samples

MIN_FRAME_LENGTH = 32
# Largest array that the emitter model covers, and the channels that it covers of a larger one.
MAX_MODEL_ANTENNAS = 16
SUBARRAY_ANTENNAS = 8

_LEVEL_FIELDS = ("pieces", "peak", "ties")


def count_measured_channels(antennas: int) -> int:
    """Return the number of leading channels whose band covariances are measured."""
    return antennas if antennas <= MAX_MODEL_ANTENNAS else SUBARRAY_ANTENNAS


def apply_gains(measured: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Return the measurements of the same frames with each channel multiplied by its gain."""
    result = measured.copy()
    _apply_gains_in_place(result, gains)
    return result


def extend_gains(gains: np.ndarray, channel_count: int) -> np.ndarray:
    """Return a gain for every channel: the unmeasured ones get the median magnitude of `gains`."""
    return np.concatenate([gains, np.full(channel_count - len(gains), np.median(np.abs(gains)))])


def compute_power_gain(gains: np.ndarray) -> float:
    """Return the factor on the mean power over the channels, if `gains` equalize their powers."""
    return float(1 / np.mean(np.abs(gains) ** -2.0))


def compute_gain_correction_db(gains: np.ndarray | None) -> float:
    """Return the rise of the mean noise power over the channels that `gains` compensates."""
    return 0.0 if gains is None else float(10 * np.log10(np.mean(np.abs(gains) ** -2.0)))


def _apply_gains_in_place(measured: np.ndarray, gains: np.ndarray) -> None:
    gains = np.ascontiguousarray(gains, np.complex64)
    scale_measurements(gains, measured["covariance"], measured["mean"], measured["pieces"])


class FrameMeasurer:
    """Frames and measures a stream, and applies the channel corrections.

    Attributes:
        measured_channel_count: The number of leading channels in `Frames.measured`.
        gains: The complex gain of each channel, or None before the first correction.
        correction_db: The rise of the mean noise power that `gains` compensates.
        correction_index: The first frame that was cut after the last correction.
    """

    def __init__(self, antennas: int, frame_length: int) -> None:
        if frame_length < MIN_FRAME_LENGTH:
            raise InputError(
                f"frame_length must be at least {MIN_FRAME_LENGTH}, got {frame_length}"
            )
        self.framer = Framer(antennas, frame_length)
        self.measured_channel_count = channel_count = count_measured_channels(antennas)
        self.gains: np.ndarray | None = None
        self.correction_db = 0.0
        self.correction_index = 0
        self._meter = BandMeter(channel_count, choose_band_count(channel_count, frame_length))
        self._spectrum_meter = SpectrumMeter()
        self._level_meter = BandMeter(1, SUBFRAME_COUNT)

    @property
    def dtype(self) -> np.dtype:
        """The type of a row of `Frames.measured`."""
        return self._meter.dtype

    def iter_frames(self, samples: Samples) -> Iterator[Frames]:
        """Yield the batches that a chunk completes. A correction applies from the next batch."""
        for batch in self.framer.iter_batches(samples):
            yield self.measure_frames(batch, self.framer.frame_count - len(batch))

    def measure_frames(self, batch: np.ndarray, first_index: int) -> Frames:
        """Measure a batch (frames, channels, length) under the current gains."""
        measured = self._meter.measure_frames(batch[:, : self.measured_channel_count])
        spectra = None
        if batch.shape[2] >= BIN_COUNT:
            spectra = self._spectrum_meter.measure_frames(batch, measured["mean"])
        if self.gains is not None:
            _apply_gains_in_place(measured, self.gains)
        is_subarray = self.measured_channel_count < batch.shape[1]
        all_levels = self._measure_all_levels(batch, measured) if is_subarray else None
        return Frames(batch, first_index, measured, self.gains, all_levels, spectra)

    def correct_gains(self, gains: np.ndarray) -> None:
        """Multiply the channels by further complex gains, given for the measured ones."""
        gains = extend_gains(gains, self.framer.channel_count)
        self.gains = (gains if self.gains is None else self.gains * gains).astype(np.complex64)
        self.correction_db = compute_gain_correction_db(self.gains)
        self.correction_index = self.framer.frame_count

    def correct_delays(self, lags: np.ndarray) -> None:
        """Time-align the channels, of which the measured ones lag by `lags` samples."""
        self.framer.add_delays(np.pad(-lags, (0, self.framer.channel_count - len(lags))))
        self.correction_index = self.framer.frame_count

    def _measure_all_levels(self, batch: np.ndarray, measured: np.ndarray) -> np.ndarray:
        first = self.measured_channel_count
        # The one-channel meter takes the remaining channels of a frame as its batch.
        others = np.stack(
            [self._level_meter.measure_frames(frame[first:, None]) for frame in batch]
        )
        if self.gains is not None:
            others["pieces"] *= np.abs(self.gains[first:, None, None]) ** 2
        fields = {
            name: np.hstack([measured[name], others[name][:, :, 0]]) for name in _LEVEL_FIELDS
        }
        dtype = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
        levels = np.empty(len(batch), dtype)
        for name, values in fields.items():
            levels[name] = values
        return levels
