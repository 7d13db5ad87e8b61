"""The stations' state as Prometheus metrics."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from jamdetect.events import State
from jamdetect.reporting.protocol import Band, Snapshot
from jamdetect.web.hub import Hub
from jamdetect.web.stations import LiveStation

_GAUGES = {
    "up": "1 while the station reports, and 0 when it is silent.",
    "last_seen_timestamp_seconds": "When the station last reported.",
    "jammed": "1 while a jamming event is open. Absent while the station is silent.",
    "state": "1 for the station's state, and 0 for the others.",
    "open_events": "The number of open events, jamming or not.",
    "problem": "1 for each receiver or output problem that lasts.",
    "band_jammed": "1 while the band is jammed.",
    "floor_dbfs": "The band's noise power per channel.",
    "score": "The highest recent detector score, with the threshold at 1.",
    "jnr_db": "The power over the noise of the band's strongest open jamming event.",
    "sensors": "The number of a fuser's sensors in each state.",
    "history_writable": "0 while the server cannot write its history.",
}
_COUNTERS = {
    "jamming_events": "Jamming events since the station started.",
    "gaps": "Gaps in the samples since the station started.",
    "dropped_samples": "Samples lost in gaps of known length.",
}
# A metric's name without its prefix, its labels, and its value if that is known.
_Sample = tuple[str, dict[str, str], float | None]


class StationCollector(Collector):
    def __init__(self, hub: Hub) -> None:
        self._hub = hub

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Metric] = {
            name: family(f"jamdetect_{name}", text)
            for family, texts in ((GaugeMetricFamily, _GAUGES), (CounterMetricFamily, _COUNTERS))
            for name, text in texts.items()
        }
        samples: list[_Sample] = [("history_writable", {}, self._hub.storage_error is None)]
        for station in self._hub.stations.values():
            samples += (
                (name, {"station": station.name, **labels}, value)
                for name, labels, value in _iter_station_samples(station)
            )
        for name, labels, value in samples:
            if value is not None:
                sample_name = f"jamdetect_{name}{'_total' * (name in _COUNTERS)}"
                families[name].add_sample(sample_name, labels, float(value))
        yield from families.values()


def _iter_station_samples(station: LiveStation) -> Iterator[_Sample]:
    snapshot = station.get_live_snapshot()
    yield "up", {}, snapshot is not None
    yield "last_seen_timestamp_seconds", {}, station.last_seen
    if snapshot is None:
        return
    yield "jammed", {}, snapshot.state == "jammed"
    yield "score", {}, snapshot.score
    yield "open_events", {}, len(snapshot.open_events)
    for name in _COUNTERS:
        yield name, {}, getattr(snapshot, name)
    for state in get_args(State):
        yield "state", {"state": state}, snapshot.state == state
    for problem in sorted({str(event.get("problem")) for event in snapshot.problems}):
        yield "problem", {"problem": problem}, 1
    for band in snapshot.bands:
        yield from _iter_band_samples(snapshot, band)
    sensor_states = [sensor.state for sensor in snapshot.sensors]
    for state in ("trusted", "distrusted", "missing") if snapshot.role == "fuser" else ():
        yield "sensors", {"state": state}, sensor_states.count(state)  # type: ignore[arg-type]


def _iter_band_samples(snapshot: Snapshot, band: Band) -> Iterator[_Sample]:
    labels = {"frequency_hz": "" if band.frequency_hz is None else f"{band.frequency_hz:.0f}"}
    levels_db = (
        event["jnr_db"]
        for event in snapshot.open_events
        if event.get("jamming") and event.get("jnr_db") is not None
        if event.get("frequency_hz") == band.frequency_hz
    )
    yield "band_jammed", labels, band.state == "jammed"
    yield "floor_dbfs", labels, band.floor_dbfs
    yield "jnr_db", labels, max(levels_db, default=None)
