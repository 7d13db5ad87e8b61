"""Reads event logs into a history."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from jamdetect.errors import InputError
from jamdetect.history.records import Record, SignalFields, parse_record
from jamdetect.history.store import History
from jamdetect.transport.event_log import MAX_LINE_BYTES, VERSION

RECORDS_PER_TRANSACTION = 20_000
# A file is refused as soon as it has begun with this many invalid lines.
MAX_LEADING_INVALID_LINES = 100
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass
class LogStatistics:
    """The counts of a log's lines, and the reason for which the first invalid one was skipped."""

    valid_count: int = 0
    invalid_count: int = 0
    first_error: str = ""


def import_log(history: History, path: Path) -> LogStatistics:
    """Add the events of a monitor's, a fuser's or a block's log, which may be gzipped.

    An event without a `station` gets the file's name up to its first dot.
    """
    statistics = LogStatistics()
    default_station = path.name.lstrip(".").partition(".")[0]
    records = _assign_runs(_iter_records(path, statistics))
    while batch := list(islice(records, RECORDS_PER_TRANSACTION)):
        with history.transaction():
            for run, record in batch:
                history.add_record(record.fields.station or default_station, run, record)
    if statistics.invalid_count and not statistics.valid_count:
        raise InputError(f"{path} is not an event log: {statistics.first_error}")
    return statistics


def _iter_records(path: Path, statistics: LogStatistics) -> Iterator[Record]:
    for line_number, line in enumerate(_iter_lines(path), 1):
        if not line.strip():
            continue
        try:
            event = msgspec.json.decode(line)
            record = parse_record(event)
        except (msgspec.DecodeError, InputError, RecursionError, UnicodeError) as error:
            statistics.invalid_count += 1
            statistics.first_error = statistics.first_error or f"line {line_number}: {error}"
            if not statistics.valid_count and statistics.invalid_count >= MAX_LEADING_INVALID_LINES:
                return
            continue
        if event.get("version", VERSION) != VERSION:
            raise InputError(f"{path} has version {event['version']!r}: expected {VERSION}")
        statistics.valid_count += 1
        yield record


def _iter_lines(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == _GZIP_MAGIC else file
        try:
            while line := stream.readline(MAX_LINE_BYTES):
                yield line
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is a damaged gzip file: {error}") from error


def _assign_runs(records: Iterator[Record]) -> Iterator[tuple[str, Record]]:
    """Yield each record with its `run`. Where there is none, a run begins when the ids restart."""
    file_checksum, run_count, last_id = None, 0, 0
    for record in records:
        fields = record.fields
        if file_checksum is None:
            file_checksum = zlib.crc32(msgspec.json.encode(record.event))
        if isinstance(fields, SignalFields) and fields.event == "start":
            run_count, last_id = run_count + (fields.id <= last_id), fields.id
        yield fields.run or f"{file_checksum:08x}-{run_count:09d}", record
