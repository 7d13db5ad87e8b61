"""One antenna's or beam's snippets, and the isolation of a signal from the traffic in them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from jamdetect.characterization.baseband import (
    BIN_COUNT,
    Baseband,
    compute_power,
    get_quantile,
    split_into_blocks,
    transform_blocks,
)


@dataclass(frozen=True)
class IsolationParameters:
    """Tuning constants of the band filter and the burst blanker."""

    # The passband ends this far below the signal's level. Less would reduce keying to its carrier.
    min_passband_level: float = 0.01
    # A bin holds traffic if it exceeds the signal's power by this ratio in a fifth of the frames.
    max_power_ratio: float = 2.0
    # The signal is free of traffic in at least this fraction of its bins and of its frames.
    clean_quantile: float = 0.35
    # A frame holds a burst if it exceeds that quantile by this many standard deviations.
    max_frame_deviation: float = 5.0


PARAMETERS = IsolationParameters()


@dataclass(frozen=True)
class Beam:
    """The snippets of one antenna or one beamformer output.

    Attributes:
        snippets: (frames, time) complex64, a multiple of BIN_COUNT long and at most one frame.
        frame_indices: (frames,) increasing.
        on_mask: (frames,) where the signal is present. At least one is true.
        noise_spectrum: (BIN_COUNT,) the noise power, lowest frequency first.
    """

    snippets: np.ndarray
    frame_indices: np.ndarray
    on_mask: np.ndarray
    noise_spectrum: np.ndarray
    frame_length: int
    rate_hz: float

    @cached_property
    def spectrogram(self) -> np.ndarray:
        """The power (frames, BIN_COUNT) of each snippet."""
        return compute_power(transform_blocks(self.snippets, BIN_COUNT)).mean(1)

    @cached_property
    def baseband(self) -> Baseband:
        """The unfiltered samples: one segment if the snippets are whole frames."""
        valid_mask = np.ones(self.snippets.shape, bool)
        return Baseband(
            self._join_frames(self.snippets),
            self._join_frames(valid_mask),
            self.noise_spectrum,
            self.rate_hz,
        )

    def crop(self, max_sample_count: int) -> "Beam":
        """Return the last snippets up to one with the signal, to bound the cost at high rates."""
        frames = find_last_frames(self.on_mask, max_sample_count // self.snippets.shape[1])
        return replace(
            self,
            snippets=self.snippets[frames],
            frame_indices=self.frame_indices[frames],
            on_mask=self.on_mask[frames],
        )

    def _join_frames(self, values: np.ndarray) -> np.ndarray:
        if self.snippets.shape[1] < self.frame_length:
            return values
        joined = np.zeros((np.ptp(self.frame_indices) + 1, values.shape[1]), values.dtype)
        joined[self.frame_indices - self.frame_indices[0]] = values
        return joined.reshape(1, -1)

    def isolate_signal(self, gains: np.ndarray, noise_spectrum: np.ndarray) -> Baseband:
        """Return the samples filtered by `gains` (BIN_COUNT,), decimated, with bursts blanked."""
        passband = np.flatnonzero(gains)
        bin_count = min(1 << int(np.ptp(passband) + 4).bit_length(), BIN_COUNT)
        first_bin = (passband[0] + passband[-1] + 1 - bin_count) // 2
        first_bin = min(max(first_bin, 0), BIN_COUNT - bin_count)
        bins = slice(first_bin, first_bin + bin_count)
        samples = self.baseband.samples
        if gains.min() < 0.5 and gains.mean() < 0.98:
            samples = _filter_band(samples, gains[bins], first_bin)
        frames = split_into_blocks(samples, self.snippets.shape[1] * bin_count // BIN_COUNT)
        present_mask = self._join_frames(np.ones((len(self.snippets), 1), bool))
        powers = compute_power(frames).mean(2)
        on_powers = powers[self._join_frames(self.on_mask[:, None])]
        independent_count = self.snippets.shape[1] * float(np.mean(gains**2))
        kept_mask = present_mask & (
            powers <= _compute_burst_threshold(on_powers, independent_count)
        )
        valid_mask = kept_mask.repeat(frames.shape[2], axis=1)
        return Baseband(
            samples * valid_mask,
            valid_mask,
            (noise_spectrum * gains**2)[bins] * (bin_count / BIN_COUNT),
            self.rate_hz * bin_count / BIN_COUNT,
        )


def make_beam(
    snippets: np.ndarray,
    frame_indices: np.ndarray,
    on_mask: np.ndarray,
    noise_spectrum: np.ndarray,
    frame_length: int,
    rate_hz: float,
) -> Beam | None:
    """Return a `Beam` for snippets of any length, or None if no BIN_COUNT samples are adjacent."""
    length = snippets.shape[1]
    if length == frame_length and length % BIN_COUNT:
        # Cut the stream into frames of BIN_COUNT samples, and keep the complete ones.
        positions = (frame_indices[:, None] * length + np.arange(length)).ravel()
        frame_indices, counts = np.unique(positions // BIN_COUNT, return_counts=True)
        kept_mask = (counts == BIN_COUNT).repeat(counts)
        snippets = snippets.ravel()[kept_mask].reshape(-1, BIN_COUNT)
        on_mask = on_mask.repeat(length)[kept_mask].reshape(-1, BIN_COUNT).any(1)
        frame_indices, frame_length = frame_indices[counts == BIN_COUNT], BIN_COUNT
    snippets = snippets[:, : snippets.shape[1] // BIN_COUNT * BIN_COUNT]
    if not snippets.size:
        return None
    on_mask = on_mask if on_mask.any() else ~on_mask
    return Beam(snippets, frame_indices, on_mask, noise_spectrum, frame_length, rate_hz)


def find_last_frames(on_mask: np.ndarray, max_frame_count: int) -> slice:
    """Return up to `max_frame_count` frames that end with the last in `on_mask` (frames,)."""
    first, last = np.flatnonzero(on_mask)[[0, -1]]
    return slice(max(first, last + 1 - max_frame_count), last + 1)


def _compute_burst_threshold(powers: np.ndarray, independent_count: float) -> float:
    """Return the power above which a frame holds a burst, from the signal's `powers` (frames,)."""
    level = float(get_quantile(powers, PARAMETERS.clean_quantile))
    # These two quantiles of a normal distribution are one standard deviation apart.
    deviation = np.clip(level / max(float(get_quantile(powers, 0.08)), 1e-30), 1.02, 100)
    # Only a narrow signal's own power scatters by more than the ratio that marks traffic.
    scatter = PARAMETERS.max_frame_deviation / independent_count**0.5
    max_ratio = PARAMETERS.max_power_ratio * (1 + scatter)
    return level * min(float(deviation) ** PARAMETERS.max_frame_deviation, max_ratio)


def _filter_band(samples: np.ndarray, gains: np.ndarray, first_bin: int) -> np.ndarray:
    """Return `samples` (segments, time) decimated to the bins from `first_bin`, times `gains`."""
    oversampling = samples.shape[1] // BIN_COUNT
    length = len(gains) * oversampling
    # These indices are in FFT order around the middle of the selected bins.
    offsets = fft.ifftshift(np.arange(length))
    first_index = (first_bin - BIN_COUNT // 2) * oversampling
    spectra = fft.fft(samples).take(first_index + offsets, axis=1, mode="wrap")
    response = np.interp(
        offsets / oversampling, np.arange(len(gains)), gains * len(gains) / BIN_COUNT
    )
    spectra *= response.astype(np.float32)
    return fft.ifft(spectra, overwrite_x=True)


def design_filter(
    spectrogram: np.ndarray, spectrum: np.ndarray, noise_spectrum: np.ndarray
) -> np.ndarray:
    """Return amplitude gains (BIN_COUNT,) that pass `spectrum` and attenuate continuous traffic.

    `spectrogram` is (frames, BIN_COUNT). Only the shape of the signal's `spectrum` matters.
    """
    shape = spectrum * spectrum.sum() / max(spectrum @ spectrum, 1e-30)
    core_mask = shape >= min(0.5, shape.max())
    excess = (spectrogram.mean(0) - noise_spectrum).clip(0)
    level = get_quantile(excess[core_mask] / shape[core_mask].clip(0.5), PARAMETERS.clean_quantile)
    passband = core_mask | (shape >= PARAMETERS.min_passband_level)
    expected = noise_spectrum + level * ndimage.maximum_filter1d(shape, 3)
    observed = get_quantile(spectrogram, 0.8).clip(1e-30)
    gains = np.minimum(PARAMETERS.max_power_ratio * expected / observed, 1)
    return (gains * ndimage.maximum_filter1d(passband, 3)).astype(np.float32)
