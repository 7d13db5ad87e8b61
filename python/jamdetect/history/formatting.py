"""Text for the values of a stored event, in the terminal and in the period report."""

from jamdetect.history.queries import JsonObject
from jamdetect.units import format_hz, format_seconds


def format_duration(seconds: float) -> str:
    """Return a duration in its two largest units.

    >>> format_duration(0.02), format_duration(75), format_duration(7260), format_duration(180000)
    ('20 ms', '1 min 15 s', '2 h 1 min', '2 d 2 h')
    """
    for unit_seconds, unit, part_seconds, part in (
        (86400, "d", 3600, "h"),
        (3600, "h", 60, "min"),
        (60, "min", 1, "s"),
    ):
        if seconds >= unit_seconds:
            count, rest = divmod(round(seconds / part_seconds) * part_seconds, unit_seconds)
            return f"{count} {unit} {rest // part_seconds} {part}"
    return format_seconds(seconds)


def format_availability(availability: float | None) -> str:
    """Return a percentage, rounded down so that any jamming shows.

    >>> format_availability(0.9999999), format_availability(1), format_availability(None)
    ('99.999%', '100%', 'unknown')
    """
    return "unknown" if availability is None else f"{int(availability * 1e5 + 1e-6) / 1e3:g}%"


def format_time(time: str | None) -> str:
    """Return an RFC 3339 time in UTC to the second."""
    return "no time" if time is None else time[:19].replace("T", " ")


def format_band(event: JsonObject) -> str:
    center_hz, low_hz, high_hz = (event.get(name) for name in ("frequency_hz", "low_hz", "high_hz"))
    if low_hz is None or high_hz is None:
        return "" if center_hz is None else format_hz(center_hz)
    edges = (format_hz(round((center_hz or 0) + edge_hz, -2)) for edge_hz in (low_hz, high_hz))
    return " to ".join(edges) + " from the center" * (center_hz is None)


def format_level(event: JsonObject) -> str:
    return "" if event.get("jnr_db") is None else f"{event['jnr_db']:+.1f} dB"


def format_bearing(event: JsonObject) -> str:
    """Return the bearing and its aliases, from true north if the station's heading is known."""
    if event.get("bearing_deg") is None:
        return ""
    heading_deg = (event.get("station_position") or {}).get("heading_deg")
    bearings_deg = event["bearing_deg"], *(event.get("bearing_aliases_deg") or ())
    text = " or ".join(f"{(deg + (heading_deg or 0)) % 360:.0f}°" for deg in bearings_deg)
    return f"{text} {'relative' if heading_deg is None else 'true'}"


def format_harm(event: JsonObject) -> str:
    losses_db = [channel["sinr_loss_db"] for channel in event.get("affected") or ()]
    loss_text = f", up to {max(losses_db):.0f} dB of SINR lost" if losses_db else ""
    return (event.get("severity") or "") + loss_text


def format_kind(event: JsonObject) -> str:
    if event.get("fault"):
        return f"receiver fault ({event['fault']})"
    return event.get("kind") or ("jam" if event.get("jamming") else "alarm")


def format_source(event: JsonObject) -> str:
    return event.get("source_name") or event.get("source_id") or ""
