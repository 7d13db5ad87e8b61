"""A view of the site for a display: a row of a waterfall, and the channels in use."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.floor import estimate_noise_power
from jamdetect.site_model.harm import Channel, convert_bins_to_hz


class ChannelInUse(NamedTuple):
    """Its edges are offsets from the center. `snr_db` is None if it is protected, and silent."""

    low_hz: float
    high_hz: float
    snr_db: float | None


@dataclass(frozen=True)
class SiteSnapshot:
    """The spectra since the last snapshot, and the channels now.

    Attributes:
        mean_db, peak_db: (bins,) the mean and the highest power over the noise, lowest frequency
            first; None if no frame has been received. Before there is a site model, the noise is
            estimated from these frames.
    """

    mean_db: np.ndarray | None
    peak_db: np.ndarray | None
    channels: tuple[ChannelInUse, ...]


class SpectrumAccumulator:
    """Holds the sum and the maximum of spectra until the next snapshot."""

    def __init__(self) -> None:
        self._powers = np.zeros((2, BIN_COUNT))
        self._frame_count = 0

    def add_spectra(self, spectra: np.ndarray | None) -> None:
        if spectra is not None and len(spectra):
            self._powers[0] += spectra.sum(0)
            np.maximum(self._powers[1], spectra.max(0), out=self._powers[1])
            self._frame_count += len(spectra)

    def pop_snapshot(
        self, noise_power: float | None, channels: list[Channel], rate_hz: float
    ) -> SiteSnapshot:
        """Return the snapshot of the spectra so far, and discard them."""
        described = tuple(_describe_channel(channel, rate_hz) for channel in channels)
        if not self._frame_count:
            return SiteSnapshot(None, None, described)
        powers = np.maximum(self._powers / [[self._frame_count], [1]], 1e-30)
        mean_db, peak_db = 10 * np.log10(powers / (noise_power or estimate_noise_power(powers[0])))
        self._powers[:], self._frame_count = 0, 0
        return SiteSnapshot(mean_db, peak_db, described)


def _describe_channel(channel: Channel, rate_hz: float) -> ChannelInUse:
    low_hz, high_hz = convert_bins_to_hz(channel.first_bin, channel.stop_bin, BIN_COUNT, rate_hz)
    snr_db = None if channel.snr is None else round(float(10 * np.log10(channel.snr)), 1)
    return ChannelInUse(low_hz, high_hz, snr_db)
