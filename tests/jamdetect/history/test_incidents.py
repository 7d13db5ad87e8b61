import math

import numpy as np
import pytest

from jamdetect.history import incidents
from jamdetect.history.event_filter import EventFilter
from jamdetect.history.geojson import make_feature_collection
from jamdetect.history.geolocation import locate_incident
from jamdetect.history.incidents import (
    IncidentList,
    describe_incident,
    find_incident,
    list_incidents,
)
from jamdetect.location.projection import LocalProjection
from support.histories import find_events, make_end, make_history

PROJECTION = LocalProjection(60, 25)
JAMMER_M = (400, 300)
# The position and the heading of each array.
ARRAYS = [((0, 0), 10), ((1000, 0), 200), ((500, 866), 300), ((-300, 700), 0), ((900, 700), 90)]


def make_bearing_events(jammer_m=JAMMER_M, start_seconds=0, in_degrees=True):
    events = []
    for index, (position_m, heading_deg) in enumerate(ARRAYS):
        azimuth_deg = math.degrees(math.atan2(*np.subtract(jammer_m, position_m)))
        position = dict(zip(("x_m", "y_m"), position_m, strict=True))
        if in_degrees:
            lat, lon = PROJECTION.convert_to_degrees(position_m).tolist()
            position = {"lat": lat, "lon": lon}
        fields = {
            "station": f"array{index}",
            "station_position": position | {"heading_deg": heading_deg},
            "bearing_deg": (azimuth_deg - heading_deg) % 360,
            "bearing_error_deg": 1.0,
        }
        events.append(make_end(start_seconds, start_seconds, start_seconds + 10, **fields))
    return events


def test_events_that_overlap_in_time_and_band_are_one_incident():
    events = [
        make_end(1, 0, 10),
        make_end(2, 8, 20, station="gate", frequency_hz=868.15e6, severity="denied"),
        make_end(3, 20.5, 30, station="van"),
        make_end(4, 5, 15, station="gate", frequency_hz=433e6),
        make_end(5, 40, 50),
        make_end(6, 0, 60, jamming=False),
    ]
    history = make_history(events)
    assert list_incidents(history, EventFilter()).incidents == [[5], [1, 2, 3], [4]]
    assert (find_incident(history, 3), find_incident(history, 6)) == ([1, 2, 3], [])
    incident, _ = describe_incident(history, [1, 2, 3])
    assert (incident["stations"], incident["severity"]) == (["gate", "roof", "van"], "denied")
    assert (incident["start_time"], incident["time"]) == (
        events[0]["start_time"],
        events[2]["time"],
    )


def test_long_history_groups_its_latest_events_or_those_near_one(monkeypatch):
    monkeypatch.setattr(incidents, "MAX_EVENT_COUNT", 4)
    history = make_history([make_end(i, i // 2 * 10, i // 2 * 10 + 1) for i in range(300)])
    assert list_incidents(history, EventFilter()) == IncidentList([[299, 300], [297, 298]], True)
    assert find_incident(history, 100) == [99, 100]


def test_bearings_with_headings_locate_jammer_despite_outlier():
    events = make_bearing_events()
    events[3]["bearing_deg"] += 50
    result = locate_incident(find_events(make_history(events)))
    location = result["location"]
    assert (
        math.dist(PROJECTION.convert_to_meters([location["lat"], location["lon"]]), JAMMER_M) < 10
    )
    assert [each["station"] for each in result["bearings"] if each["outlier"]] == ["array3"]


def test_moving_jammer_is_located_from_its_latest_simultaneous_bearings():
    events = make_bearing_events(in_degrees=False) + make_bearing_events((700, 400), 30, False)
    location = locate_incident(find_events(make_history(events)))["location"]
    assert math.dist((location["x_m"], location["y_m"]), (700, 400)) < 10


def test_bearing_without_heading_is_not_used():
    events = make_bearing_events()[:2]
    del events[0]["station_position"]["heading_deg"]
    result = locate_incident(find_events(make_history(events)))
    assert ([each["station"] for each in result["bearings"]], "location" in result) == (
        ["array1"],
        False,
    )


def test_geojson_has_longitude_first_and_closed_counterclockwise_rings():
    incident = {"key": 1, **locate_incident(find_events(make_history(make_bearing_events())))}
    features = make_feature_collection([], [incident])["features"]
    geometries = {each["properties"]["role"]: each["geometry"]["coordinates"] for each in features}
    jammer = PROJECTION.convert_to_degrees(JAMMER_M)[::-1]
    assert geometries["jammer"] == pytest.approx(jammer, abs=1e-4)
    origin, end = np.array(geometries["bearing"])
    assert origin + (end - origin) / 1.5 == pytest.approx(jammer, abs=1e-4)
    ring = np.array(geometries["region"][0][0]) - jammer
    assert (ring[0] == ring[-1]).all()
    assert (ring[:-1, 0] * ring[1:, 1] > ring[:-1, 1] * ring[1:, 0]).all()
