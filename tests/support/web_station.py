"""A monitor in the test's process that reports to a server, with a simulated receiver."""

import time
from contextlib import closing, contextmanager
from functools import cache

from jamdetect.history.records import Position
from jamdetect.live.clock import SampleClock
from jamdetect.live.outputs import Outputs
from jamdetect.live.recorder import Recorder
from jamdetect.live.service import MonitorService, ServiceOptions
from jamdetect.monitor import Monitor
from jamdetect.reporting.client import Destination
from jamdetect.reporting.monitor_reporter import MonitorReporter
from jamdetect.settings import Settings
from jamdetect.simulate import Emitter, Jammer, Renderer, Scene

RATE_HZ, CHUNK_SECONDS = 250e3, 0.05
SCENE = Scene(rate_hz=RATE_HZ, emitters=(Emitter("qpsk", 15, 30e3, -60e3),))
NOISE_JAMMER = Jammer("noise", 20)
HARMLESS_SOURCE = Jammer("modulated", 8, bandwidth_hz=12e3, offset_hz=80e3, modulation="qpsk")


@cache
def get_profile():
    monitor = Monitor(SCENE.receiver, Settings(train_seconds=1.0))
    monitor.feed(Renderer(SCENE).read(round(1.2 * RATE_HZ)))
    return monitor.make_profile()


class SimulatedStation:
    """Call `feed_chunk` to advance it. `events` has all that its monitor has reported."""

    def __init__(self, address, name, clip_directory):
        self.renderer, self.events = Renderer(SCENE), []
        outputs, clock = Outputs(), SampleClock(time.time())
        errors, position = outputs.output_errors, Position(lat=48, lon=11, heading_deg=0)
        destinations = [Destination("--to", address)]
        self.reporter = outputs.web = MonitorReporter(
            name, destinations, errors, position, clip_directory
        )
        recorder = clip_directory and Recorder(
            clip_directory, 10**8, SCENE.receiver, errors, clock.get_sample_time, True
        )
        self.monitor = Monitor(SCENE.receiver, Settings(), get_profile())
        self.service = MonitorService(self.monitor, outputs, ServiceOptions(name), clock, recorder)

    def feed_chunk(self):
        self.events += self.service.feed(self.renderer.read(round(CHUNK_SECONDS * RATE_HZ)))

    def feed_samples(self, seconds, *jammers):
        self.renderer.set_jammers(jammers)
        for _ in range(round(seconds / CHUNK_SECONDS)):
            self.feed_chunk()


@contextmanager
def start_station(server, name="roof", clip_directory=None):
    station = SimulatedStation(server.hub.address, name, clip_directory)
    with closing(station.service):
        server.wait_for_state("clean", name, station.feed_chunk)
        yield station
