"""The gain, phase and delay of each channel, as stored in a profile."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jamdetect.geometry import Geometry


def compute_band_centers(band_count: int) -> np.ndarray:
    """Return the center frequency of each band in cycles per sample, shaped (bands,)."""
    return np.arange(band_count) / band_count - 0.5


@dataclass(frozen=True)
class Calibration:
    """The response of each channel relative to channel 0, at the time of training.

    Attributes:
        gains: (channels,) complex gains at the center frequency.
        delays_samples: (channels,) relative delays, such as from a longer cable.
        geometry: The array geometry, if specified.
    """

    gains: np.ndarray
    delays_samples: np.ndarray
    geometry: Geometry | None = None

    @classmethod
    def from_phases(cls, phases_deg: np.ndarray) -> "Calibration":
        """Return a calibration with unit gains, no delays and `phases_deg` (channels,)."""
        return cls(np.exp(1j * np.radians(phases_deg)), np.zeros(len(phases_deg)))

    def compute_responses(self, band_count: int) -> np.ndarray:
        """Return the complex gains (bands, channels)."""
        return self.gains * np.exp(
            -2j * np.pi * np.outer(compute_band_centers(band_count), self.delays_samples)
        )

    def get_state(self) -> dict[str, np.ndarray]:
        """Return the arrays that a profile stores."""
        positions = (
            {} if self.geometry is None else {"positions": np.array(self.geometry.positions_m)}
        )
        return {"gains": self.gains, "delays": self.delays_samples, **positions}

    @classmethod
    def from_state(
        cls, state: Mapping[str, np.ndarray], channel_count: int
    ) -> "Calibration | None":
        """Invert `get_state`. Raise ValueError or KeyError if `state` is corrupt."""
        if not state:
            return None
        gains, delays = (
            state["gains"].reshape(channel_count),
            state["delays"].reshape(channel_count),
        )
        if not (np.isfinite(gains).all() and gains.all() and np.isfinite(delays).all()):
            raise ValueError(
                "calibration gains must be finite and nonzero, and delays finite, "
                f"got {gains} and {delays}"
            )
        if "positions" not in state:
            return cls(gains, delays)
        positions = state["positions"].reshape(-1, 2).tolist()
        return cls(gains, delays, Geometry(tuple((x_m, y_m) for x_m, y_m in positions)))
