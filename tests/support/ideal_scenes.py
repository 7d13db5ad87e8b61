"""Scenes with an ideal receiver, and measurements of the signals that sources add to them."""

from dataclasses import replace

import numpy as np

from jamdetect.geometry import Geometry
from jamdetect.simulate import FrontEnd, Scene, render, site

IDEAL_FRONT_END = FrontEnd(roll_off_db=0, calibrated=True, drift_db=0, dc_db=None)
NOISE_POWER = 1e-6
NOISE_SCENE = Scene(Geometry.linear(4, 0.17), seconds=0.1, front_end=IDEAL_FRONT_END)
TRAFFIC_SCENE = replace(site(2, seconds=0.1), front_end=IDEAL_FRONT_END)


def compute_power_over_noise_db(samples, axis=None):
    return 10 * np.log10(np.mean(np.abs(samples) ** 2, axis=axis) / NOISE_POWER)


def render_sources(scene, **sources):
    """Return the signal that the emitters or jammers in `sources` add, and the episodes."""
    samples, episodes = render(replace(scene, **sources))
    return samples - render(scene)[0], episodes


def measure_frequencies(samples):
    """Return the instantaneous frequency, in cycles per sample."""
    return np.angle(samples[1:] * samples[:-1].conj()) / (2 * np.pi)
