"""Repeated visits of ten different jammers to one simulated site."""

from dataclasses import replace

import numpy as np

from jamdetect.events import Description, End
from jamdetect.monitor import Monitor
from jamdetect.pipeline.offline import learn_profile
from jamdetect.settings import Settings
from jamdetect.simulate import FrontEnd, Jammer, Place, Renderer, site
from jamdetect.simulate.jammers import ALL_JAMMER_KINDS, JAMMER_MODULATIONS

RATE_HZ = 250e3
DEVICE_COUNT, VISIT_COUNT = 10, 3
TRAIN_SECONDS, VISIT_SECONDS, PAUSE_SECONDS = 1.0, 0.25, 0.08


def make_device(kind, rng):
    """Return a jammer with a random band, period, duty cycle, bearing and level."""
    bandwidth_hz = rng.uniform(0.2, 0.8) * RATE_HZ
    has_band = kind not in ("reactive", "repeater", "lookalike")
    return Jammer(
        kind,
        rng.uniform(13, 25),
        seconds=VISIT_SECONDS,
        place=Place(rng.uniform(-180, 180)),
        offset_hz=rng.uniform(-0.45, 0.45) * (RATE_HZ - bandwidth_hz) if has_band else None,
        bandwidth_hz=bandwidth_hz if has_band and kind != "tone" else None,
        period_seconds=10 ** rng.uniform(-3.3, -2.3),
        duty=rng.uniform(0.15, 0.5),
        modulation=str(rng.choice(JAMMER_MODULATIONS)),
    )


def simulate_visits(seed, antennas):
    """Return (device index, kind, descriptions) for each visit that raised an event.

    The descriptions are those of the visit's longest event. A visit's level varies by ±3 dB.
    """
    rng = np.random.default_rng(seed)
    kinds = rng.choice(ALL_JAMMER_KINDS, DEVICE_COUNT, replace=False).tolist()
    devices = [make_device(kind, rng) for kind in kinds]
    order = np.concatenate([rng.permutation(DEVICE_COUNT) for _ in range(VISIT_COUNT)]).tolist()
    scene = site(seed, antennas=antennas, rate_hz=RATE_HZ)
    renderer = Renderer(replace(scene, front_end=FrontEnd(calibrated=True)))
    settings = Settings(array=scene.geometry, calibrated=True) if antennas > 1 else Settings()
    training_samples = renderer.read(round(TRAIN_SECONDS * RATE_HZ))
    profile, _ = learn_profile(scene.receiver, [[training_samples]], settings)
    monitor, visits = Monitor(scene.receiver, settings, profile), []
    for index in order:
        jnr_db = devices[index].jnr_db + rng.uniform(-3, 3)
        start_seconds = renderer.position / RATE_HZ + PAUSE_SECONDS
        renderer.set_jammers([replace(devices[index], start_seconds=start_seconds, jnr_db=jnr_db)])
        events = monitor.feed(renderer.read(round((VISIT_SECONDS + 2 * PAUSE_SECONDS) * RATE_HZ)))
        # A new segment makes the visits independent, as if they were days apart.
        events += monitor.load_profile(profile)
        if ends := [event for event in events if isinstance(event, End)]:
            event_id = max(ends, key=lambda end: end.sample - end.start_sample).id
            descriptions = [e for e in events if isinstance(e, Description) and e.id == event_id]
            visits.append((index, kinds[index], descriptions))
    return visits
