"""Functions that run `jamdetect monitor` as a subprocess, and generate its input."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import pytest

from jamdetect.simulate import Jammer, Place, render, site

RATE_HZ = 250e3
TUNING_OPTIONS = ["--frequency", "868M", "--rate", "250k", "--channels", "2"]


def make_samples(*jamming_intervals, seconds=3.0, emitters=3):
    """Return samples shaped (2, samples), with a noise jammer in each (start, stop) in seconds."""
    jammers = [
        Jammer("noise", 15, start, stop - start, Place(40)) for start, stop in jamming_intervals
    ]
    scene = site(3, antennas=2, rate_hz=RATE_HZ, seconds=seconds, emitters=emitters)
    return render(replace(scene, jammers=tuple(jammers)))[0]


def write_raw_samples(samples, path):
    samples.T.astype("complex64").tofile(path)
    return path


def make_command(*arguments):
    return [sys.executable, "-m", "jamdetect", *map(str, arguments)]


@cache
def get_network_isolation_prefix():
    """Return the command prefix for a network namespace. Drivers discover devices by broadcast."""
    prefix = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("cannot make a network namespace")
    return prefix


def run_command(arguments, **options):
    """Return the exit status, the JSON events and the standard error of a command."""
    process = subprocess.run(arguments, capture_output=True, text=True, **options)
    return (
        process.returncode,
        [json.loads(line) for line in process.stdout.splitlines()],
        process.stderr,
    )


def filter_events(events, name, **fields):
    return [event for event in events if event["event"] == name and fields.items() <= event.items()]


def read_events_until(process, name, **fields):
    """Return a running monitor's events, up to the first that matches."""
    events = []
    for line in process.stdout:
        events.append(json.loads(line))
        if filter_events(events[-1:], name, **fields):
            return events
    raise AssertionError(f"no {name} in {events}")
