"""UTC timestamps."""

from datetime import datetime, timezone


def format_utc(unix_seconds: float) -> str:
    """Return an RFC 3339 time, such as 2025-03-01T12:00:00.125Z."""
    timestamp = datetime.fromtimestamp(unix_seconds, timezone.utc)
    return timestamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")
