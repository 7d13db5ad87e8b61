"""The ASGI application: its routes, and the conversion of results and errors to responses."""

import mimetypes
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from jamdetect.errors import InputError
from jamdetect.reporting.protocol import DECODE_ERRORS
from jamdetect.web.api import Api, EventChange, RetrainAction, SourceChange
from jamdetect.web.hub import Hub, StationError
from jamdetect.web.security import SecurityMiddleware, make_error_response
from jamdetect.web.settings import HttpSettings

STATIC_DIRECTORY = Path(__file__).with_name("static")
_STATUS_CODES = {InputError: 400, StationError: 409, sqlite3.Error: 507}


def create_app(hub: Hub, settings: HttpSettings) -> ASGIApp:
    # A browser refuses a module of another type, and some systems map the suffix to one.
    mimetypes.add_type("text/javascript", ".js")
    api = Api(hub)
    routes = [
        _make_route("/api/stations", api.list_stations),
        _make_route("/api/waterfall", api.get_waterfall),
        _make_route("/api/events", api.list_events),
        _make_route("/api/events.csv", api.download_csv),
        _make_route("/api/events/{key}", api.get_event),
        _make_route("/api/events/{key}", api.change_event, EventChange),
        _make_route("/api/events/{key}/close-up.png", api.get_close_up),
        _make_route("/api/events/{key}/clip", api.list_clip_files),
        _make_route("/api/events/{key}/clip.sigmf", api.download_clip),
        _make_route("/api/sources", api.list_sources),
        _make_route("/api/sources", api.change_source, SourceChange),
        _make_route("/api/incidents", api.list_incidents),
        _make_route("/api/incidents.geojson", api.download_geojson),
        _make_route("/api/incidents/{key}", api.get_incident),
        _make_route("/api/health", api.list_health),
        _make_route("/api/summary", api.get_summary),
        _make_route("/api/report.html", api.download_report),
        _make_route("/api/retrain", api.retrain_station, RetrainAction),
        _make_route("/metrics", api.get_metrics),
        Mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True)),
    ]
    handlers = dict.fromkeys([HTTPException, *_STATUS_CODES], _convert_error)
    return SecurityMiddleware(Starlette(routes=routes, exception_handlers=handlers), settings)


def _make_route(path: str, endpoint: Callable[..., Any], body_type: type | None = None) -> Route:
    """Return a GET route, or a POST route whose endpoint also takes the decoded `body_type`."""

    def call_endpoint(request: Request, body: bytes) -> Response:
        result = endpoint(request, *([_decode_body(body, body_type)] if body_type else []))
        if isinstance(result, Response):
            return result
        return Response(msgspec.json.encode(result), media_type="application/json")

    async def handle_request(request: Request) -> Response:
        body = await request.body() if body_type else b""
        return await run_in_threadpool(call_endpoint, request, body)

    return Route(path, handle_request, methods=["POST" if body_type else "GET"])


def _decode_body(body: bytes, body_type: type) -> Any:
    try:
        return msgspec.json.decode(body, type=body_type)
    except DECODE_ERRORS as error:
        raise InputError(f"invalid request body: {error}") from error


def _convert_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return make_error_response(error.status_code, error.detail)
    status_code = next(code for base, code in _STATUS_CODES.items() if isinstance(error, base))
    return make_error_response(status_code, str(error))
