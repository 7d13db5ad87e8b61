"""Short scenes on an array, for the tests of bearings, calibration and nulling."""

from dataclasses import replace
from functools import cache

import numpy as np

from jamdetect import learn
from jamdetect.geometry import Geometry
from jamdetect.simulate import FrontEnd, Jammer, Place, render, site

RATE_HZ, FREQUENCY_HZ = 250e3, 868e6
TUNING = {"rate_hz": RATE_HZ, "frequency_hz": FREQUENCY_HZ}
LINEAR_ARRAY = Geometry.linear(4, 0.17)
DURATION_SECONDS = 0.4
JAMMER_START_SAMPLE, JAMMER_STOP_SAMPLE = 37_500, 57_500


def make_jammer(kind="noise", jnr_db=30, bearing_deg=40, echo_db=None):
    """Return a jammer that is active from JAMMER_START_SAMPLE to JAMMER_STOP_SAMPLE."""
    place = Place(bearing_deg, echo_db, echo_bearing_deg=-25)
    return Jammer(
        kind,
        jnr_db,
        JAMMER_START_SAMPLE / RATE_HZ,
        (JAMMER_STOP_SAMPLE - JAMMER_START_SAMPLE) / RATE_HZ,
        place,
    )


def make_scene(*jammers, geometry=LINEAR_ARRAY, calibrated=True, **changes):
    """Return a scene with three emitters, all far from the jammer's default bearing."""
    base = site(3, rate_hz=RATE_HZ, seconds=DURATION_SECONDS)
    emitters = tuple(
        replace(emitter, place=replace(emitter.place, bearing_deg=bearing_deg))
        for emitter, bearing_deg in zip(base.emitters, (-55, -15, 5), strict=True)
    )
    defaults = {"emitters": emitters, "front_end": FrontEnd(calibrated=calibrated)}
    return replace(base, geometry=geometry, jammers=jammers, **defaults | changes)


@cache
def make_samples(*jammers, **changes):
    samples = render(make_scene(*jammers, **changes))[0]
    samples.flags.writeable = False
    return samples


@cache
def get_profile(**changes):
    return learn(make_samples(seconds=1.0, **changes), **TUNING)


def measure_power_over_floor_db(samples):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2)) - FrontEnd.noise_dbfs
