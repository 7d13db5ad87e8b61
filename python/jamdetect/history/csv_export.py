"""Events as CSV, for spreadsheets."""

import csv
import io
from collections.abc import Iterable, Iterator

from jamdetect.history.queries import JsonObject

COLUMN_NAMES = (
    "station", "start_time", "time", "duration_seconds", "jamming", "kind", "severity",
    "frequency_hz", "low_hz", "high_hz", "jnr_db", "peak_jnr_db", "max_sinr_loss_db",
    "bearing_deg", "bearing_error_deg", "period_seconds", "sweep_rate_hz_per_second", "duty_cycle",
    "source_id", "source_name", "reason", "fault", "lat", "lon", "x_m", "y_m", "error_m", "open",
    "interrupted", "acknowledged", "note", "run", "id",
)  # fmt: skip
CHUNK_LENGTH = 1 << 16
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def iter_csv_chunks(events: Iterable[JsonObject]) -> Iterator[str]:
    """Yield the header and a row for each event, in chunks of whole rows."""
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(COLUMN_NAMES)
    for event in events:
        losses_db = (channel["sinr_loss_db"] for channel in event.get("affected") or ())
        values = event | {"max_sinr_loss_db": max(losses_db, default=None)}
        writer.writerow([_format_cell(values.get(name)) for name in COLUMN_NAMES])
        if buffer.tell() >= CHUNK_LENGTH:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def _format_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if value is None or isinstance(value, int | float):
        return value
    text = str(value)
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    # A spreadsheet evaluates a cell that begins like a formula, unless an apostrophe precedes it.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text
