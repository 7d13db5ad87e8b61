"""The decision whether to cancel an event's signal."""

import numpy as np

from jamdetect.bearing.calibration import compute_band_centers
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.events import EventEstimate

# An emitter is masked if MIN_MASKED_FRACTION of its power is in bands where the signal has at least
# MIN_MASKING_RATIO of the emitter's power.
MIN_MASKED_FRACTION = 0.7
MIN_MASKING_RATIO = 0.5
# Number of frequencies at which the signal's band is sampled.
FREQUENCY_POINT_COUNT = 32


def should_cancel(estimate: EventEstimate, emitter_model: EmitterModel) -> bool:
    """Return whether the signal is jamming, or masks a known emitter as a look-alike does."""
    # A carrier is canceled while the decision still waits for it to be modulated.
    if estimate.jamming or estimate.kind == "tone":
        return True
    if estimate.jnr_db is None:
        return False
    assert estimate.low_hz is not None and estimate.high_hz is not None  # noqa: PT018
    emitter_powers = emitter_model.signatures.band_powers[1:]
    band_count = emitter_powers.shape[1]
    offsets = (
        np.linspace(estimate.low_hz, estimate.high_hz, FREQUENCY_POINT_COUNT)
        / emitter_model.receiver.rate_hz
    )
    distances = band_count * np.abs(
        (np.subtract.outer(compute_band_centers(band_count), offsets) + 0.5) % 1 - 0.5
    )
    # The main lobe of the Hann window of the band measurement.
    spectrum = np.mean(np.cos(np.pi / 4 * distances.clip(max=2)) ** 4, axis=1)
    spectrum *= 10 ** (estimate.jnr_db / 10) / spectrum.mean()
    masked_powers = np.sum(emitter_powers * (spectrum > MIN_MASKING_RATIO * emitter_powers), axis=1)
    return bool(np.any(masked_powers > MIN_MASKED_FRACTION * emitter_powers.sum(1)))
