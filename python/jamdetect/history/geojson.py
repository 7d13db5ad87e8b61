"""Stations and located incidents as GeoJSON (RFC 7946)."""

import math
from collections.abc import Iterable, Iterator

from jamdetect.history.queries import JsonObject
from jamdetect.location.projection import LocalProjection

# A bearing's line is this long, or this much longer than the distance to the jammer.
DEFAULT_LINE_M, LINE_RANGE_FACTOR = 2000.0, 1.5
_INCIDENT_FIELDS = ("start_time", "time", "kind", "severity", "frequency_hz", "low_hz", "high_hz")


def make_feature_collection(
    stations: Iterable[JsonObject], incidents: Iterable[JsonObject]
) -> JsonObject:
    """Return the features. A position in meters has no geometry, since GeoJSON has only degrees."""
    features = [feature for station in stations for feature in _iter_station_features(station)]
    features += (feature for incident in incidents for feature in _iter_incident_features(incident))
    return {"type": "FeatureCollection", "features": features}


def _iter_station_features(station: JsonObject) -> Iterator[JsonObject]:
    name = station["station"]
    if position := station.get("position"):
        yield _make_point("station", position, station=name, state=station["state"])
    for sensor in station.get("sensors", ()):
        if position := sensor.get("position"):
            properties = {"station": name, "sensor": sensor["name"], "state": sensor["state"]}
            yield _make_point("sensor", position, **properties)


def _iter_incident_features(incident: JsonObject) -> Iterator[JsonObject]:
    properties = {name: incident[name] for name in _INCIDENT_FIELDS if name in incident}
    properties["incident"] = incident["key"]
    location = incident.get("location")
    for bearing in incident["bearings"]:
        for index, azimuth_deg in enumerate(bearing["azimuths_deg"]):
            yield _make_feature(
                "bearing",
                _make_line(bearing["position"], azimuth_deg, location),
                {name: bearing[name] for name in ("station", "error_deg", "outlier")}
                | {"azimuth_deg": azimuth_deg, "alias": index > 0, **properties},
            )
    if location is not None:
        yield _make_point(
            "jammer", {n: location[n] for n in location if n != "region"}, **properties
        )
        if "lat" in location:
            rings = [[list(map(_get_coordinates, [*part, part[0]]))] for part in location["region"]]
            geometry = {"type": "MultiPolygon", "coordinates": rings}
            yield _make_feature("region", geometry, {"probability": 0.95, **properties})
    for crowd_location in incident["crowd_locations"]:
        yield _make_point("jammer", crowd_location, **properties)


def _make_line(
    origin: JsonObject, azimuth_deg: float, target: JsonObject | None
) -> JsonObject | None:
    if origin.get("lat") is None:
        return None
    projection, length_m = LocalProjection(origin["lat"], origin["lon"]), DEFAULT_LINE_M
    if target is not None:
        offset_m = projection.convert_to_meters([target["lat"], target["lon"]])
        length_m = LINE_RANGE_FACTOR * math.hypot(*offset_m)
    azimuth = math.radians(azimuth_deg)
    end_m = length_m * math.sin(azimuth), length_m * math.cos(azimuth)
    lat, lon = projection.convert_to_degrees(end_m).round(6).tolist()
    return {"type": "LineString", "coordinates": [_get_coordinates(origin), [lon, lat]]}


def _make_point(role: str, position: JsonObject, **properties: object) -> JsonObject:
    has_degrees = position.get("lat") is not None and position.get("lon") is not None
    geometry = {"type": "Point", "coordinates": _get_coordinates(position)} if has_degrees else None
    return _make_feature(role, geometry, position | properties)


def _make_feature(role: str, geometry: JsonObject | None, properties: JsonObject) -> JsonObject:
    return {"type": "Feature", "geometry": geometry, "properties": {"role": role, **properties}}


def _get_coordinates(position: JsonObject) -> list[float]:
    return [position["lon"] - 360 * (position["lon"] > 180), position["lat"]]
