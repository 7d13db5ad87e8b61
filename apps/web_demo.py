#!/usr/bin/env python3
"""Serve the web page with simulated stations, until Ctrl-C.

Three arrays and a crowd of sensors run the real detectors on simulated signals. The week of
history repeats, at invented times, what the arrays report of one rehearsal of each transmitter.
"""

import itertools
import math
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

import click
import msgspec
import numpy as np

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.cli.main import CommandError
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.reports.rounds import Round
from jamdetect.crowd.reports.schema import Report
from jamdetect.crowd.service import FusionService, RoundClock
from jamdetect.errors import JamdetectError
from jamdetect.events import End, serialize_event
from jamdetect.geometry import Geometry
from jamdetect.history.records import CloseUp, Position, parse_record
from jamdetect.history.store import History
from jamdetect.live.clock import SampleClock
from jamdetect.live.outputs import Outputs
from jamdetect.live.recorder import Recorder
from jamdetect.live.service import MonitorService, ServiceOptions
from jamdetect.location.projection import LocalProjection
from jamdetect.monitor import Monitor
from jamdetect.reporting.client import Destination
from jamdetect.reporting.close_ups import CloseUpCollector
from jamdetect.reporting.fuser_reporter import FuserReporter
from jamdetect.reporting.monitor_reporter import MonitorReporter
from jamdetect.settings import Settings
from jamdetect.signals import catch_termination_signals
from jamdetect.simulate import Emitter, FrontEnd, Jammer, Place, Renderer, Scene
from jamdetect.transport.utc import format_utc
from jamdetect.web.process import ServerProcess
from jamdetect.web.settings import ServerSettings, make_http_settings

# A low rate keeps all the stations within one core.
RATE_HZ, FREQUENCY_HZ = 62.5e3, 868.3e6
CHUNK_SECONDS, TRAIN_SECONDS, REHEARSAL_SECONDS = 0.1, 6.0, 3.0
# Live, the transmitters take turns.
PAUSE_SECONDS, VISIT_SECONDS = 8, 12
HOUR_SECONDS, DAY_SECONDS = 3600, 86400
PROJECTION = LocalProjection(48.137, 11.575)
GEOMETRY = Geometry.circular(5, 0.14)
TRAFFIC = (
    Emitter("qpsk", 12, 7.5e3, -20e3, pause_seconds=0.2, burst_seconds=(0.02, 0.1)),
    Emitter("fsk", 10, 3.5e3, -4e3, pause_seconds=0.3, burst_seconds=(0.02, 0.1)),
    Emitter("qpsk", 14, 9e3, 11e3, pause_seconds=0.25, burst_seconds=(0.02, 0.1)),
)
SENSOR_COUNT, ROUND_SECONDS = 24, 0.5


@dataclass(frozen=True)
class Site:
    name: str
    x_m: float
    y_m: float
    heading_deg: float

    @property
    def position(self) -> Position:
        lat, lon = PROJECTION.convert_to_degrees([self.x_m, self.y_m]).round(6).tolist()
        return Position(lat=lat, lon=lon, heading_deg=self.heading_deg)


@dataclass(frozen=True)
class Transmitter:
    """`jammer.jnr_db` holds at 500 m. In the history, it visits near `hours` on `weekdays`."""

    name: str
    jammer: Jammer
    x_m: float
    y_m: float
    hours: tuple[float, ...]
    weekdays: range
    mean_seconds: float

    def compute_jnr_db(self, x_m: float, y_m: float) -> float:
        distance_m = max(math.dist((x_m, y_m), (self.x_m, self.y_m)), 100)
        return self.jammer.jnr_db - 30 * math.log10(distance_m / 500)

    def make_jammer(self, site: Site, start_seconds: float) -> Jammer:
        azimuth_deg = math.degrees(math.atan2(self.x_m - site.x_m, self.y_m - site.y_m))
        return replace(
            self.jammer,
            jnr_db=self.compute_jnr_db(site.x_m, site.y_m),
            start_seconds=start_seconds,
            place=Place(azimuth_deg - site.heading_deg),
        )


SITES = (Site("roof", 0, 0, 20), Site("gate", 1000, 0, 300), Site("tower", 500, 866, 170))
TRANSMITTERS = (
    Transmitter(
        "Delivery van",
        Jammer("chirp", 22, bandwidth_hz=50e3, offset_hz=0, period_seconds=0.004),
        *(430, 330, (7.7, 12.5, 17.2), range(5), 420),
    ),
    Transmitter(
        "",
        Jammer("modulated", 10, bandwidth_hz=2.5e3, offset_hz=24e3, modulation="qpsk"),
        *(700, 420, (2, 6, 10, 14, 18, 22), range(7), 20),
    ),
    Transmitter("", Jammer("noise", 18), *(620, 130, (21.5, 23), range(4, 7), 900)),
    Transmitter(
        "Faulty door opener",
        Jammer("tone", 10, offset_hz=-20e3),
        *(250, 560, (9.5, 15), range(0, 7, 2), 150),
    ),
)


class SimulatedStation:
    """An array's monitor. It trains, and rehearses each transmitter, when it is made."""

    def __init__(self, site: Site, seed: int) -> None:
        self.site = site
        scene = Scene(
            GEOMETRY, RATE_HZ, FREQUENCY_HZ, 1e6, TRAFFIC, (), FrontEnd(calibrated=True), seed
        )
        self._renderer = Renderer(scene)
        self._settings = Settings(array=GEOMETRY, calibrated=True)
        monitor = Monitor(scene.receiver, replace(self._settings, train_seconds=TRAIN_SECONDS))
        monitor.feed(self._read_samples(TRAIN_SECONDS + 0.5))
        self._profile = monitor.make_profile()
        self.rehearsals = {each: self._rehearse_visit(each) for each in TRANSMITTERS}

    def start(self, destination: Destination, clip_directory: Path) -> MonitorService:
        receiver, name = self._renderer.scene.receiver, self.site.name
        outputs, clock = Outputs(), SampleClock(time.time())
        errors = outputs.output_errors
        outputs.web = MonitorReporter(
            name, [destination], errors, self.site.position, clip_directory
        )
        recorder = Recorder(
            clip_directory, 200_000_000, receiver, errors, clock.get_sample_time, True
        )
        monitor = Monitor(receiver, self._settings, self._profile, live=True)
        self._service = MonitorService(monitor, outputs, ServiceOptions(name), clock, recorder)
        return self._service

    def set_transmitter(self, transmitter: Transmitter | None) -> None:
        start_seconds = self._renderer.position / RATE_HZ
        self._renderer.set_jammers(
            [transmitter.make_jammer(self.site, start_seconds)] if transmitter else []
        )

    def feed_chunk(self) -> None:
        self._service.feed(self._read_samples(CHUNK_SECONDS))

    def _read_samples(self, seconds: float) -> np.ndarray:
        return self._renderer.read(round(seconds * RATE_HZ))

    def _rehearse_visit(self, transmitter: Transmitter) -> tuple[End, CloseUp] | None:
        """Return the longest event of one visit, and keep only its source id for the live run."""
        monitor = Monitor(self._renderer.scene.receiver, self._settings, self._profile)
        collector, close_ups, ends = CloseUpCollector(), {}, []
        for source, seconds in (None, 1), (transmitter, REHEARSAL_SECONDS), (None, 0.2):
            self.set_transmitter(source)
            for _ in range(round(seconds / CHUNK_SECONDS)):
                samples = self._read_samples(CHUNK_SECONDS)
                collector.add_samples(samples[0])
                for event in monitor.feed(samples):
                    collector.add_event(event, RATE_HZ, time.monotonic())
                    ends += [event] * isinstance(event, End)
                close_ups |= {each.id: each for each in collector.iter_close_ups("", RATE_HZ)}
        ends += (event for event in monitor.finish() if isinstance(event, End))
        self._profile = monitor.add_source_table(self._profile)
        end = max(ends, key=lambda end: end.sample - end.start_sample, default=None)
        return end and (end, close_ups[end.id])


class SimulatedCrowd:
    """A fuser of sensors around the arrays. The first of them reports noise."""

    def __init__(self, destination: Destination) -> None:
        self._rng = np.random.default_rng(1)
        self._positions_m = self._rng.uniform((-100, -100), (1100, 900), (SENSOR_COUNT, 2))
        self._service = FusionService(Fuser(), RoundClock(ROUND_SECONDS, True), None, print)
        self.reporter = FuserReporter(
            "crowd", [destination], OutputErrorTracker(), self._service, ROUND_SECONDS
        )
        self._round_number = int(time.time() / ROUND_SECONDS) - 400
        while self._round_number < time.time() / ROUND_SECONDS - 2:
            list(self._service.process_round(self._make_round(None)))

    def fuse_due_rounds(self, transmitter: Transmitter | None) -> None:
        while self._round_number < time.time() / ROUND_SECONDS - 1:
            for verdict, events in self._service.process_round(self._make_round(transmitter)):
                self.reporter.send_verdict(verdict)
                for event in events:
                    self.reporter.send_event(event)

    def _make_round(self, transmitter: Transmitter | None) -> Round:
        powers_db = self._rng.normal(-95, 0.5, SENSOR_COUNT)
        powers_db[0] += 15 * (self._rng.random() < 0.3 and not self._service.fuser.is_training)
        # A sensor does not count a lawful carrier.
        if transmitter is not None and transmitter.jammer.kind != "modulated":
            jnrs_db = np.array([transmitter.compute_jnr_db(*each) for each in self._positions_m])
            powers_db += 10 * np.log10(1 + 10 ** (jnrs_db / 10))
        positions_deg = PROJECTION.convert_to_degrees(self._positions_m).tolist()
        self._round_number += 1
        reports = [
            Report(
                sensor=f"s{index:02}",
                power_db=float(powers_db[index]),
                lat=lat,
                lon=lon,
                frequency_hz=FREQUENCY_HZ,
                bandwidth_hz=RATE_HZ,
            )
            for index, (lat, lon) in enumerate(positions_deg)
        ]
        return Round(self._round_number, reports)


def list_visits(since: float, until: float) -> list[tuple[float, float, Transmitter]]:
    """Return the start, the duration and the transmitter of each visit, in order."""
    rng, visits = np.random.default_rng(2), []
    for day_index, transmitter in itertools.product(range(8), TRANSMITTERS):
        date = time.localtime(since + day_index * DAY_SECONDS)
        midnight = time.mktime((*date[:3], 0, 0, 0, 0, 0, -1))
        for hour in transmitter.hours if date.tm_wday in transmitter.weekdays else ():
            start = midnight + rng.normal(hour, 0.3) * HOUR_SECONDS
            seconds = transmitter.mean_seconds * rng.lognormal(0, 0.5)
            if since < start < until - seconds:
                visits.append((start, seconds, transmitter))
    return sorted(visits, key=lambda visit: visit[0])


def write_history(history: History, station: SimulatedStation, now: float, seed: int) -> None:
    rng, name = np.random.default_rng(seed), station.site.name
    since = now - 7 * DAY_SECONDS
    run = format_utc(since)

    def add_event(event_time: float, **fields: object) -> None:
        event = {"frequency_hz": FREQUENCY_HZ, **fields, "time": format_utc(event_time), "run": run}
        history.add_record(name, run, parse_record(msgspec.json.decode(msgspec.json.encode(event))))

    fault_start = since + rng.uniform(1, 6) * DAY_SECONDS
    fault_stop = fault_start + 4 * HOUR_SECONDS
    for status_time in np.linspace(since, now, 2000):
        state = "blind" if fault_start < status_time < fault_stop else "clean"
        add_event(status_time, event="status", state=state)
    fault = {"event": "health", "problem": "dead_channel", "channel": 2}
    add_event(fault_start, **fault, detail="a channel is constant, or far below its floor")
    add_event(fault_stop, **fault, detail="it has stopped", over=True)
    for event_id, (start, seconds, transmitter) in enumerate(list_visits(since, now), 1):
        rehearsal = station.rehearsals[transmitter]
        if rehearsal is None or fault_start - seconds < start < fault_stop:
            continue
        end, close_up = rehearsal
        jnr_db = round((end.jnr_db or 0) + rng.normal(0, 1), 1)
        end = replace(end, id=event_id, jnr_db=jnr_db, peak_jnr_db=round(jnr_db + 1.5, 1))
        onset = {"start_time": format_utc(start), "station_position": station.site.position}
        add_event(start + seconds, **serialize_event(end), **onset)
        history.add_close_up(name, msgspec.structs.replace(close_up, run=run, id=event_id))
        history.annotate_source(name, end.source_id or "", transmitter.name, None)


def run_stations(stations: list[SimulatedStation], crowd: SimulatedCrowd) -> None:
    first_time, transmitter = time.monotonic(), None
    with catch_termination_signals() as is_stopped:
        for chunk_index in itertools.takewhile(lambda _: not is_stopped(), itertools.count()):
            seconds = chunk_index * CHUNK_SECONDS
            time.sleep(max(first_time + seconds - time.monotonic(), 0))
            turn_index, turn_seconds = divmod(seconds, PAUSE_SECONDS + VISIT_SECONDS)
            previous, transmitter = transmitter, TRANSMITTERS[int(turn_index) % len(TRANSMITTERS)]
            transmitter = transmitter if turn_seconds >= PAUSE_SECONDS else None
            for station in stations:
                if transmitter is not previous or not chunk_index:
                    station.set_transmitter(transmitter)
                station.feed_chunk()
            crowd.fuse_due_rounds(transmitter)


def serve_demo(address: str) -> None:
    http = make_http_settings(address)
    print("Simulating three arrays (a first run compiles its kernels, which takes a while) ...")
    stations = [SimulatedStation(site, seed) for seed, site in enumerate(SITES, 1)]
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jamdetect-")))
        with closing(History(directory / "history")) as history, history.transaction():
            for seed, station in enumerate(stations):
                write_history(history, station, time.time(), seed)
            # A station that has stopped reporting.
            history.register_station("van")
        settings = ServerSettings(http, history_path=str(directory / "history"))
        server = stack.enter_context(closing(ServerProcess(settings, OutputErrorTracker())))
        destination = Destination("--to", server.address)
        crowd = SimulatedCrowd(destination)
        stack.callback(crowd.reporter.close)
        for station in stations:
            stack.enter_context(closing(station.start(destination, directory / station.site.name)))
        print(f"Open {server.url} in a browser. Ctrl-C stops the demo.", flush=True)
        run_stations(stations, crowd)


@click.command(help=__doc__)
@click.option("--http", metavar="[HOST:]PORT", default="8080", show_default=True)
def main(http: str) -> None:
    try:
        serve_demo(http)
    except JamdetectError as error:
        raise CommandError(str(error)) from error


if __name__ == "__main__":
    main()
