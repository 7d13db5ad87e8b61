"""The bearings of an incident's events, and the jammer's position that they give."""

from dataclasses import dataclass

import numpy as np

from jamdetect.events import Bearing
from jamdetect.history.event_filter import parse_time
from jamdetect.history.incidents import CLOCK_TOLERANCE_SECONDS
from jamdetect.history.queries import JsonObject
from jamdetect.location.bearings import BearingObservation
from jamdetect.location.projection import LocalProjection

# The locator's time grows with the bearings, and the most precise ones decide its result.
MAX_BEARING_COUNT = 16
_POSITION_FIELDS = ("lat", "lon", "x_m", "y_m", "error_m")


@dataclass(frozen=True)
class _Plane:
    """Converts between JSON positions and meters. Without a projection, positions are meters."""

    projection: LocalProjection | None

    def convert_to_meters(self, position: JsonObject) -> list[float]:
        if self.projection is None:
            return [position["x_m"], position["y_m"]]
        return list(self.projection.convert_to_meters([position["lat"], position["lon"]]).tolist())

    def convert_to_position(self, position_m: np.ndarray) -> JsonObject:
        if self.projection is None:
            return dict(zip(("x_m", "y_m"), position_m.round(1).tolist(), strict=True))
        degrees = self.projection.convert_to_degrees(position_m).round(6).tolist()
        return dict(zip(("lat", "lon"), degrees, strict=True))


def locate_incident(events: list[JsonObject]) -> JsonObject:
    """Return the `bearings`, their `location` if they intersect, and the `crowd_locations`."""
    result: JsonObject = {
        "crowd_locations": [
            {"station": event["station"], **{n: event[n] for n in _POSITION_FIELDS if n in event}}
            for event in events
            if all(event.get(name) is not None for name in ("x_m", "y_m", "error_m"))
        ]
    }
    plane, events = _choose_plane([event for event in events if _has_true_bearing(event)])
    events = _select_simultaneous_events(events)
    observations = [_make_observation(event, plane) for event in events]
    location = None
    if len(observations) > 1:
        # It loads Numba, which the server of a single station never needs.
        from jamdetect.location.locator import locate_jammer

        location = locate_jammer(observations)
    result["bearings"] = [
        {
            "station": event["station"],
            "position": event["station_position"],
            "azimuths_deg": [round(deg, 1) for deg in observation.azimuths_deg],
            "error_deg": round(observation.error_deg, 1),
            "outlier": location is not None and index in location.outlier_indexes,
        }
        for index, (event, observation) in enumerate(zip(events, observations, strict=True))
    ]
    if location is not None:
        result["location"] = {
            **plane.convert_to_position(np.array([location.x_m, location.y_m])),
            "error_m": round(location.error_m, 1),
            "region": [
                [plane.convert_to_position(vertex_m) for vertex_m in part.polygon_m]
                for part in location.region
            ],
        }
    return result


def _has_true_bearing(event: JsonObject) -> bool:
    heading_deg = (event.get("station_position") or {}).get("heading_deg")
    return None not in (heading_deg, event.get("bearing_deg"), event.get("duration_seconds"))


def _choose_plane(events: list[JsonObject]) -> tuple[_Plane, list[JsonObject]]:
    """Return the plane of the more common kind of coordinates, and the events that have them."""
    in_degrees, in_meters = (
        [event for event in events if event["station_position"].get(name) is not None]
        for name in ("lat", "x_m")
    )
    if len(in_meters) >= len(in_degrees):
        return _Plane(None), in_meters
    positions = [event["station_position"] for event in in_degrees]
    projection = LocalProjection.from_positions([(each["lat"], each["lon"]) for each in positions])
    return _Plane(projection), in_degrees


def _select_simultaneous_events(events: list[JsonObject]) -> list[JsonObject]:
    """Return one event per station, from the last instant at which most events were open.

    An incident can last long enough for its jammer to move.
    """
    if not events:
        return []
    starts = np.array([parse_time(event["start_time"]) for event in events])
    stops = starts + [np.inf if event["open"] else event["duration_seconds"] for event in events]
    is_open = (starts <= starts[:, None]) & (starts[:, None] <= stops + CLOCK_TOLERANCE_SECONDS)
    instant_index = np.lexsort((starts, is_open.sum(axis=1)))[-1]
    open_events = [events[index] for index in np.flatnonzero(is_open[instant_index])]
    open_events.sort(key=lambda event: event.get("bearing_error_deg") or 0)
    by_station: dict[str, JsonObject] = {}
    for event in open_events:
        by_station.setdefault(event["station"], event)
    return list(by_station.values())[:MAX_BEARING_COUNT]


def _make_observation(event: JsonObject, plane: _Plane) -> BearingObservation:
    position = event["station_position"]
    bearing = Bearing(
        event["bearing_deg"],
        event.get("bearing_error_deg") or 0,
        tuple(event.get("bearing_aliases_deg") or ()),
    )
    x_m, y_m = plane.convert_to_meters(position)
    return BearingObservation(x_m, y_m, bearing, position["heading_deg"])
