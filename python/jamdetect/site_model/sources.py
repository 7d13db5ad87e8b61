"""What the site model reports about a signal that its history does not explain."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np


class Pattern(Enum):
    """How a source occupies time and frequency."""

    CHANNEL = auto()  # Confined to a part of the band, like an ordinary transmission.
    FLOOR = auto()  # Raises the whole floor evenly, as a change of gain would.
    WIDE = auto()  # Covers a wide band without a pause.
    COMB = auto()  # Several carriers that began together, spread over the band.
    PULSES = auto()  # Covers the whole band intermittently.
    MOVING = auto()  # Narrow at any moment, but sweeps or hops over the band without a pause.
    OVERLAY = auto()  # Hides in the traffic's own spectrum, but comes from another direction.


class RiseCause(Enum):
    """What the traffic says about a flat rise of the floor."""

    UNKNOWN = auto()
    GAIN = auto()
    NOISE = auto()


@dataclass(frozen=True)
class Source:
    """One tracked source, as of the last step.

    Attributes:
        source_index: Distinguishes the sources of one tracker.
        onset_frame, stop_frame: Its first frame, and the frame after its last.
        on_mask: (STEP_FRAMES,) the frames of the last step in which it transmitted.
        active_steps: The number of steps in which it was present.
        spectrum: (bins,) its power over the floor while it transmits in each bin.
        duty: (bins,) the fraction of the time for which it covers each bin.
        step_pattern: Its pattern in the last step in which it was present; `pattern` is the usual.
        is_familiar: Its spectrum and level are those of traffic in the site's history.
        is_within_traffic: It lies on continuous traffic, and may be no more than that fading up.
        has_persisted: It is wide, and has lasted longer than the site's traffic can.
        has_ended: It has been absent for longer than its hang time.
        rise_cause, rise_db: For a flat rise, its cause and its size over the reference level.
        can_test_gain: The site has traffic that could show a flat rise to be gain.
    """

    source_index: int
    pattern: Pattern
    onset_frame: int
    stop_frame: int
    on_mask: np.ndarray
    active_steps: int
    spectrum: np.ndarray
    duty: np.ndarray
    step_pattern: Pattern
    is_familiar: bool
    is_within_traffic: bool
    has_persisted: bool
    has_ended: bool
    rise_cause: RiseCause = RiseCause.UNKNOWN
    rise_db: float | None = None
    can_test_gain: bool = False


def compute_equivalent_width(powers: np.ndarray) -> float:
    """Return the number of bins that a flat spectrum with the same concentration would fill."""
    return float(powers.sum() ** 2 / max(powers @ powers, 1e-30))


def find_core_bins(spectrum: np.ndarray) -> np.ndarray:
    """Return the mask of bins within 10 dB of the power-weighted mean level."""
    return spectrum >= 0.1 * (spectrum @ spectrum) / max(spectrum.sum(), 1e-30)
