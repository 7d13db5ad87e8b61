"""Setting up the stages that need a fitted site model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jamdetect.decision.gate import AlarmGate
from jamdetect.errors import InputError
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.receiver import Receiver
from jamdetect.site_model.floor import estimate_noise_power
from jamdetect.site_model.harm import find_bins
from jamdetect.site_model.monitor import SiteMonitor
from jamdetect.site_model.overlay import OverlayTest
from jamdetect.training.reference import ReferenceModel

# Fading splits each emitter into several signatures that all need diagonal loading. From this many
# unstable signatures, the site's directions are not trusted at first.
MIN_UNSTABLE_COUNT = 5


class SiteStages(NamedTuple):
    monitor: SiteMonitor
    gate: AlarmGate


def make_site_stages(model: ReferenceModel, is_loaded: bool) -> SiteStages | None:
    """Return the stages for a fitted `model`, if it has a site model."""
    if (site := model.site) is None:
        return None
    if is_loaded:
        # The channels are not corrected yet, so the level starts where the emitter model's does.
        site.statistics.levels_db[0] = 0
    overlay_test = None
    if model.receiver.antennas > 1:
        noise_power = estimate_noise_power(site.statistics.trained_floor)
        overlay_test = OverlayTest(model.training_set.measured["covariance"], noise_power)
    is_loaded_signature = model.emitter_model.signatures.unstable_mask
    is_unstable = np.count_nonzero(is_loaded_signature[1:]) >= MIN_UNSTABLE_COUNT
    # The first signature is the noise, which includes the traffic that never pauses.
    unstable_mask = site.continuous_mask & is_loaded_signature[0]
    # One antenna knows an emitter by its spectrum alone, which a crystal's drift shifts. That shows
    # where channels are narrow.
    has_narrow_channels = site.traffic_mask.mean() < 0.5
    needs_warm_up = is_loaded and model.receiver.antennas == 1 and bool(has_narrow_channels)
    return SiteStages(
        SiteMonitor(site, model.receiver.rate_hz, overlay_test),
        AlarmGate(site, unstable_mask | is_unstable, needs_warm_up),
    )


def find_protected_bins(ranges_hz: Sequence[tuple[float, float]], receiver: Receiver) -> np.ndarray:
    """Return the mask of the site model's bins in these ranges of absolute frequencies."""
    mask = np.zeros(BIN_COUNT, bool)
    for low_hz, high_hz in ranges_hz:
        if (center_hz := receiver.frequency_hz) is None:
            raise InputError("protect (--protect) needs the center frequency: give --frequency")
        mask |= find_bins(low_hz - center_hz, high_hz - center_hz, BIN_COUNT, receiver.rate_hz)
    return mask
