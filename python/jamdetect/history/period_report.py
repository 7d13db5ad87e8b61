"""One self-contained HTML page about a period, for a regulator or a customer."""

import base64
import time
from dataclasses import replace
from datetime import tzinfo

import numpy as np

from jamdetect.history import formatting, queries
from jamdetect.history.event_filter import EventFilter
from jamdetect.history.images import encode_close_up
from jamdetect.history.queries import JsonObject
from jamdetect.history.store import History
from jamdetect.history.summary import compute_summary
from jamdetect.report.page import render_page
from jamdetect.transport.utc import format_utc

# Beyond these counts, the report lists the longest events, and the latest sources and problems.
MAX_EVENT_COUNT, MAX_SOURCE_COUNT, MAX_HEALTH_COUNT, MAX_CLOSE_UP_COUNT = 500, 50, 100, 9


def render_period_report(history: History, event_filter: EventFilter, zone: tzinfo) -> bytes:
    """Return the report on the matching jamming events. `zone` applies to the weekly pattern."""
    jamming_filter = replace(event_filter, jamming=True)
    columns = queries.select_events(history, jamming_filter, "key", "start", "stop")
    negative_durations = columns["start"] - columns["stop"]
    indexes = np.arange(len(negative_durations))
    if len(indexes) > MAX_EVENT_COUNT:
        indexes = np.argpartition(negative_durations, MAX_EVENT_COUNT)[:MAX_EVENT_COUNT]
    keys = columns["key"][indexes[np.lexsort((indexes, columns["start"][indexes]))]]
    events = queries.read_events(history, keys.tolist())
    return render_page(
        "period.html",
        summary=compute_summary(history, jamming_filter, zone),
        conditions=replace(event_filter, jamming=None).describe_conditions(),
        events=events,
        close_ups=_make_close_ups(history, events),
        sources=queries.list_sources(history, jamming_filter, MAX_SOURCE_COUNT, 0),
        health=queries.list_health(history, event_filter, MAX_HEALTH_COUNT)[::-1],
        max_health_count=MAX_HEALTH_COUNT,
        positions={
            event["station"]: event["station_position"]
            for event in events
            if event.get("station_position")
        },
        created_time=format_utc(time.time()),
        text=formatting,
    )


def _make_close_ups(history: History, events: list[JsonObject]) -> list[JsonObject]:
    """Return the close-up of the longest event of each source."""
    close_ups: dict[object, JsonObject] = {}
    for event in sorted(events, key=lambda event: -event.get("duration_seconds", 0)):
        source = event["station"], event.get("source_id") or event["key"]
        if source not in close_ups and (close_up := queries.read_close_up(history, event["key"])):
            image = base64.b64encode(encode_close_up(close_up)).decode()
            close_ups[source] = {"event": event, "close_up": close_up, "image": image}
            if len(close_ups) == MAX_CLOSE_UP_COUNT:
                break
    return list(close_ups.values())
