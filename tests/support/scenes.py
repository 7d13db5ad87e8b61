"""Small simulated sites, and a monitor's events on them."""

from dataclasses import replace
from functools import cache

import numpy as np

from jamdetect.events import End, Health
from jamdetect.monitor import Monitor
from jamdetect.pipeline.offline import learn_profile
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.simulate import Renderer, site

RATE_HZ = 250_000
FRAME_LENGTH = 256
NOISE_AMPLITUDE = 1e-3
SEED = 4


def make_receiver(antennas, **changes):
    return replace(Receiver(antennas, RATE_HZ, 868e6), **changes)


@cache
def make_samples(antennas, seconds, *jammers, start_seconds=1.0, extra_emitters=(), seed=SEED):
    """Return a site's samples from `start_seconds` on. The jammers' times count from there."""
    scene = site(seed, antennas=antennas, rate_hz=RATE_HZ)
    delayed_jammers = tuple(
        replace(each, start_seconds=each.start_seconds + start_seconds) for each in jammers
    )
    renderer = Renderer(
        replace(scene, jammers=delayed_jammers, emitters=scene.emitters + extra_emitters)
    )
    renderer.position = to_sample_index(start_seconds)
    samples = renderer.read(to_sample_index(seconds))
    samples.flags.writeable = False
    return samples


@cache
def get_profile(antennas, seed=SEED, detector="map"):
    """Return the profile of the second before `make_samples`."""
    samples = make_samples(antennas, 1, start_seconds=0, seed=seed)
    return learn_profile(make_receiver(antennas), [[samples]], Settings(detector))[0]


def to_sample_index(seconds):
    return round(seconds * RATE_HZ)


def run_monitor(*steps, profile=None, **settings):
    """Return the events of arrays of samples, and of calls on the monitor between them."""
    antennas = len(steps[0])
    if profile is None and "train_seconds" not in settings:
        profile = get_profile(antennas)
    monitor, events = Monitor(make_receiver(antennas), Settings(**settings), profile), []
    for step in steps:
        events += step(monitor) if callable(step) else monitor.feed(step)
    return events + monitor.finish()


def inject_fault(samples, fault, seconds, *calls):
    """Return the steps for `run_monitor`, with a fault from this time on."""
    before, after = np.split(samples, [to_sample_index(seconds) + 77], axis=1)
    return before, *calls, fault(after, NOISE_AMPLITUDE)


def report_gap(monitor):
    return monitor.report_gap()


def report_retune(monitor):
    return monitor.retune(monitor.receiver)


def get_ends(events):
    return [event for event in events if isinstance(event, End)]


def get_jamming_intervals(events):
    """Return the start and end of each jamming event, in seconds."""
    return [
        (end.start_sample / RATE_HZ, end.sample / RATE_HZ)
        for end in get_ends(events)
        if end.jamming
    ]


def get_health_events(events, problem=None):
    return [e for e in events if isinstance(e, Health) and problem in (None, e.problem)]


def get_verdict(events):
    return events[-1].verdict
