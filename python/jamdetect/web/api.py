"""The HTTP API, which the page itself uses. Each endpoint runs on a worker thread."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from jamdetect.errors import InputError
from jamdetect.history import incidents, queries
from jamdetect.history.csv_export import iter_csv_chunks
from jamdetect.history.event_filter import FILTER_NAMES, EventFilter, parse_filter, parse_timezone
from jamdetect.history.geojson import make_feature_collection
from jamdetect.history.geolocation import locate_incident
from jamdetect.history.images import PALETTE, encode_close_up
from jamdetect.history.period_report import render_period_report
from jamdetect.history.queries import JsonObject
from jamdetect.history.summary import compute_summary
from jamdetect.reporting.protocol import LEVEL_STEP_DB, MIN_LEVEL_DB, Retrain
from jamdetect.web import clip_archive
from jamdetect.web.hub import Hub
from jamdetect.web.metrics import StationCollector
from jamdetect.web.stations import LiveStation

DEFAULT_LIMIT, MAX_LIMIT = 100, 10_000
MAX_INTEGER = 2**53
MAX_WATERFALL_EVENTS = 100
_OTHER_PARAMETER_NAMES = ("limit", "offset", "timezone")
# The fields that the history adds to an open event.
_STORED_FIELDS = ("key", "acknowledged", "source_name", "accepted")


class EventChange(msgspec.Struct, forbid_unknown_fields=True):
    acknowledged: bool | None = None
    note: Annotated[str, Meta(max_length=2000)] | None = None


class SourceChange(msgspec.Struct, forbid_unknown_fields=True):
    station: str
    source_id: str
    name: Annotated[str, Meta(max_length=100)] | None = None
    accepted: bool | None = None


class RetrainAction(msgspec.Struct, forbid_unknown_fields=True):
    station: str
    force: bool = False


class Api:
    """The endpoints. One that returns a dictionary answers with JSON."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._history = hub, hub.history
        self._registry = CollectorRegistry()
        self._registry.register(StationCollector(hub))

    def list_stations(self, request: Request) -> JsonObject:
        stations = [station.serialize_state() for _, station in sorted(self._hub.stations.items())]
        stored_events = {
            (event["station"], event.get("run"), event["id"]): event
            for event in queries.list_open_events(self._history)
        }
        for station in stations:
            for event in station["open_events"]:
                stored = stored_events.get((station["station"], station["run"], event["id"]), {})
                event |= {name: stored[name] for name in _STORED_FIELDS if name in stored}
            # Only the station's own view needs its channels and sensors, which can be many.
            if request.query_params.get("detail", station["station"]) != station["station"]:
                station.pop("sensors", None)
                for band in station["bands"]:
                    band.pop("channels", None)
        error = self._hub.storage_error
        return {"stations": stations, **({"storage_error": error} if error else {})}

    def get_waterfall(self, request: Request) -> JsonObject:
        station = self._get_station(request.query_params.get("station", ""))
        rows, last_sequence = (
            list(station.spectra),
            _parse_integer(request.query_params, "after", 0),
        )
        # A larger number comes from before a restart of the server.
        is_continued = bool(rows) and last_sequence <= rows[-1][0]
        event_filter = EventFilter(station.name, since=rows[0][1].time if rows else MAX_INTEGER)
        return {
            "sequence": rows[-1][0] if rows else 0,
            "spectra": [row for sequence, row in rows if sequence > last_sequence * is_continued],
            "min_level_db": MIN_LEVEL_DB,
            "level_step_db": LEVEL_STEP_DB,
            "palette": PALETTE,
            **queries.list_events(self._history, event_filter, MAX_WATERFALL_EVENTS, 0),
        }

    def list_events(self, request: Request) -> JsonObject:
        return queries.list_events(self._history, _parse_filter(request), *_parse_page(request))

    def list_sources(self, request: Request) -> JsonObject:
        return queries.list_sources(self._history, _parse_filter(request), *_parse_page(request))

    def list_health(self, request: Request) -> JsonObject:
        limit, _ = _parse_page(request)
        return {"events": queries.list_health(self._history, _parse_filter(request), limit)}

    def get_summary(self, request: Request) -> JsonObject:
        zone = parse_timezone(request.query_params.get("timezone"))
        return compute_summary(self._history, _parse_filter(request), zone)

    def get_event(self, request: Request) -> JsonObject:
        event = self._read_event(request)
        if close_up := queries.read_close_up(self._history, event["key"]):
            names = "offset_seconds", "duration_seconds", "rate_hz", "range_db"
            event["close_up"] = {name: getattr(close_up, name) for name in names}
        return event

    def get_close_up(self, request: Request) -> Response:
        key = self._read_event(request)["key"]
        if (close_up := queries.read_close_up(self._history, key)) is None:
            raise HTTPException(404, f"event {key} has no close-up")
        return Response(encode_close_up(close_up), media_type="image/png")

    def list_clip_files(self, request: Request) -> JsonObject:
        return {"files": clip_archive.find_clip_files(self._hub, self._read_event(request))}

    def download_clip(self, request: Request) -> Response:
        event = self._read_event(request)
        if not (files := clip_archive.find_clip_files(self._hub, event)):
            raise HTTPException(404, f"event {event['key']} has no complete clip")
        headers = _make_download_headers(f"jamdetect-event-{event['key']}.sigmf")
        headers["Content-Length"] = str(clip_archive.compute_archive_size(files))
        chunks = clip_archive.iter_archive_chunks(self._hub, event["station"], files)
        return StreamingResponse(chunks, headers=headers, media_type="application/x-tar")

    def download_csv(self, request: Request) -> Response:
        chunks = iter_csv_chunks(queries.iter_events(self._history, _parse_filter(request)))
        headers = _make_download_headers("jamdetect-events.csv")
        return StreamingResponse(chunks, headers=headers, media_type="text/csv")

    def download_report(self, request: Request) -> Response:
        zone = parse_timezone(request.query_params.get("timezone"))
        page = render_period_report(self._history, _parse_filter(request), zone)
        headers = _make_download_headers("jamdetect-report.html")
        return Response(page, headers=headers, media_type="text/html")

    def list_incidents(self, request: Request) -> JsonObject:
        found = incidents.list_incidents(self._history, _parse_filter(request))
        limit, offset = _parse_page(request)
        page = found.incidents[offset : offset + limit]
        return {
            "total": len(found.incidents),
            "truncated": found.is_truncated,
            "incidents": [incidents.describe_incident(self._history, keys)[0] for keys in page],
        }

    def get_incident(self, request: Request) -> JsonObject:
        return self._locate_incident(self._find_incident(request.path_params))

    def download_geojson(self, request: Request) -> Response:
        if "key" in request.query_params:
            page = [self._find_incident(request.query_params)]
        else:
            limit, offset = _parse_page(request)
            found = incidents.list_incidents(self._history, _parse_filter(request))
            page = found.incidents[offset : offset + limit]
        stations = (station.serialize_state() for station in self._hub.stations.values())
        collection = make_feature_collection(stations, map(self._locate_incident, page))
        headers = _make_download_headers("jamdetect-incidents.geojson")
        return Response(
            msgspec.json.encode(collection), headers=headers, media_type="application/geo+json"
        )

    def get_metrics(self, request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def change_event(self, request: Request, change: EventChange) -> JsonObject:
        key = self._read_event(request)["key"]
        with self._history.transaction():
            self._history.annotate_event(key, change.acknowledged, change.note)
        return self.get_event(request)

    def change_source(self, request: Request, change: SourceChange) -> JsonObject:
        name = change.name and change.name.strip()
        with self._history.transaction():
            exists = self._history.annotate_source(
                change.station, change.source_id, name, change.accepted
            )
        if not exists:
            raise HTTPException(404, f"{change.station!r} has no source {change.source_id!r}")
        self._hub.send_accepted_sources(change.station)
        return {}

    def retrain_station(self, request: Request, action: RetrainAction) -> JsonObject:
        self._hub.send_request(self._get_station(action.station).name, Retrain(force=action.force))
        return {}

    def _get_station(self, name: str) -> LiveStation:
        if name not in self._hub.stations:
            raise HTTPException(404, f"there is no station {name!r}")
        return self._hub.stations[name]

    def _find_incident(self, parameters: Mapping[str, Any]) -> list[int]:
        key = _parse_integer(parameters, "key", 0)
        if not (keys := incidents.find_incident(self._history, key)):
            raise HTTPException(404, f"there is no jamming event {key}")
        return keys

    def _locate_incident(self, keys: list[int]) -> JsonObject:
        incident, events = incidents.describe_incident(self._history, keys)
        return {**incident, **locate_incident(events), "events": events}

    def _read_event(self, request: Request) -> JsonObject:
        key = _parse_integer(request.path_params, "key", 0)
        if not (events := queries.read_events(self._history, [key])):
            raise HTTPException(404, f"there is no event {key}")
        return events[0]


def _parse_filter(request: Request) -> EventFilter:
    names = (*FILTER_NAMES, *_OTHER_PARAMETER_NAMES)
    if unknown_names := sorted(set(request.query_params) - set(names)):
        raise InputError(f"unknown parameter {unknown_names[0]!r}: expected {', '.join(names)}")
    return parse_filter(request.query_params)


def _parse_page(request: Request) -> tuple[int, int]:
    limit = _parse_integer(request.query_params, "limit", DEFAULT_LIMIT, MAX_LIMIT)
    return limit, _parse_integer(request.query_params, "offset", 0)


def _parse_integer(
    parameters: Mapping[str, Any], name: str, default: int, maximum: int = MAX_INTEGER
) -> int:
    text = parameters.get(name, str(default))
    if not (text.isdecimal() and len(text) < 20 and int(text) <= maximum):
        raise InputError(f"{name} must be an integer in [0, {maximum}], got {text!r}")
    return int(text)


def _make_download_headers(file_name: str) -> dict[str, str]:
    return {"Content-Disposition": f'attachment; filename="{file_name}"'}
