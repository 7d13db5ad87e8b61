"""The spectrum and timing of a source that pulses or moves, measured over its recent frames."""

from collections import deque

import numpy as np

from jamdetect.kernels.site_steps import ACTIVE_RATIO
from jamdetect.site_model.model import SiteModel
from jamdetect.site_model.steps import STEP_FRAMES

# More steps average more hops and pulses, and follow a change of level later.
STEP_COUNT = 32
# A hidden bin takes the level of the visible ones around it, averaged over this many.
SMOOTHING_BINS = 9
# A bin's mean is at most this ratio over its median in blocks of steps, or a burst has raised it.
MAX_MEDIAN_RATIO, BLOCK_STEPS = 2.0, 4


class InterferenceMeter:
    """Holds one source's last STEP_COUNT steps."""

    def __init__(self) -> None:
        self._steps: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=STEP_COUNT)

    @property
    def has_frames(self) -> bool:
        return any(on_mask.any() for _, on_mask in self._steps)

    def add_step(self, cells: np.ndarray, on_mask: np.ndarray) -> None:
        """Take `cells` (frames, bins) in units of the floor, and the source's frames."""
        self._steps.append((cells, on_mask))

    def measure_gating(self) -> tuple[float, float]:
        """Return the fraction of the frames in which it is on, and its mean run of frames."""
        on_mask = self._get_frames()[1]
        return float(on_mask.mean()), _measure_mean_run(on_mask)

    def measure_dwell_frames(self, model: SiteModel) -> float:
        """Return the mean number of frames for which a moving source stays in a bin."""
        cells = self._get_frames()[0] * ~(model.traffic_mask | model.continuous_mask)
        return _measure_mean_run(cells > np.maximum(cells.max(1) / 10, ACTIVE_RATIO)[:, None])

    def measure_mean_spectrum(self, model: SiteModel, other_power: np.ndarray) -> np.ndarray:
        """Return its power (bins,) over the floor, averaged over all frames, pauses included.

        `other_power` (bins,) is that of the other tracked sources.
        """
        cells = self._get_frames()[0]
        means = cells.mean(0)
        if (block_count := len(cells) // (BLOCK_STEPS * STEP_FRAMES)) >= 3:
            block_means = [block.mean(0) for block in np.array_split(cells, block_count)]
            means = np.minimum(means, MAX_MEDIAN_RATIO * np.median(block_means, axis=0))
        return remove_traffic((means - 1).clip(0), model, other_power)

    def _get_frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the cells and the mask from the first step with the source to the last."""
        first, last = np.flatnonzero([on_mask.any() for _, on_mask in self._steps])[[0, -1]]
        cells, on_masks = zip(*list(self._steps)[first : last + 1], strict=True)
        return np.concatenate(cells), np.concatenate(on_masks)


def remove_traffic(spectrum: np.ndarray, model: SiteModel, other_power: np.ndarray) -> np.ndarray:
    """Return `spectrum` (bins,), interpolated where traffic or `other_power` may be most of it."""
    limits = model.known_limit * (model.known_mask | model.continuous_mask) + 2 * other_power
    is_visible = spectrum >= limits
    if not is_visible.any():
        return spectrum
    window, indices = np.ones(SMOOTHING_BINS), np.flatnonzero(is_visible)
    powers = spectrum * model.noise_ratio * is_visible
    sums, counts = (np.convolve(each, window, "same")[indices] for each in (powers, is_visible))
    filled = np.interp(np.arange(len(spectrum)), indices, sums / counts) / model.noise_ratio
    # A carrier that is a part of the floor may fade by more than the source adds.
    return np.where(is_visible, spectrum, np.minimum(filled, spectrum + model.carrier_mask))


def _measure_mean_run(mask: np.ndarray) -> float:
    """Return the mean length of the runs of true values along the first axis; at least 1."""
    run_count = np.count_nonzero(mask[0]) + np.count_nonzero(mask[1:] & ~mask[:-1])
    return max(np.count_nonzero(mask) / max(run_count, 1), 1.0)
