"""Reports from a file of JSON lines or CSV, in any order."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

import msgspec

from jamdetect.crowd.reports.rounds import MAX_GAP_ROUNDS, Round
from jamdetect.crowd.reports.schema import MAX_REPORT_BYTES, Report, ReportParser
from jamdetect.errors import InputError

# Lines that are searched for the header or the first report, past titles and comments.
MAX_HEADER_LINES = 20
_DELIMITERS = ",;\t|"
_MISSING_VALUES = {"", "na", "n/a", "nan", "null", "none", "-", "#n/a"}
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_ONE_GROUP = re.compile(r"[+-]?\d{1,3},\d{3}")
_GROUPED_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?")

_Entry = tuple[int, str | dict[str, str]]


class ReportFile:
    """The rounds of a file, in order. Reports are buffered as compact JSON to save memory."""

    def __init__(self, file: TextIO, name: str, parser: ReportParser) -> None:
        self._drops = parser.drops
        self._packed: defaultdict[int, bytearray] = defaultdict(bytearray)
        encoder = msgspec.json.Encoder()
        try:
            for line, data in _parse_entries(_read_lines(file), name):
                if report := parser.parse_report(data, f"line {line}"):
                    assert report.round is not None
                    packed = self._packed[report.round]
                    encoder.encode_into(report, packed, -1)
                    packed += b"\n"
        except (UnicodeDecodeError, csv.Error) as error:
            raise InputError(f"{name} is not JSON lines or CSV in UTF-8: {error}") from error
        malformed_count = self._drops.counts["malformed"]
        if malformed_count > sum(packed.count(b"\n") for packed in self._packed.values()):
            example = self._drops.examples["malformed"]
            raise InputError(f"most reports in {name} are malformed, the first at {example}")
        if not self._packed:
            raise InputError(" ".join([f"{name} holds no reports", *self._drops.examples.values()]))

    def __len__(self) -> int:
        return len(self._packed)

    def __iter__(self) -> Iterator[Round]:
        """Yield each round, with empty ones in short gaps. Outlying round numbers are dropped."""
        decoder = msgspec.json.Decoder(Report)
        for numbers in self._split_segments():
            for number in range(numbers[0], numbers[-1] + 1):
                reports: dict[str | int, Report] = {}
                for report in decoder.decode_lines(self._packed.get(number, b"")):
                    if reports.setdefault(report.sensor, report) is not report:
                        self._drops.add("repeated", f"{report.sensor}: round {number}")
                yield Round(number, list(reports.values()))

    def _split_segments(self) -> Iterator[list[int]]:
        """Split the round numbers at long gaps, and drop segments caused by one wrong clock."""
        segments: list[list[int]] = []
        for number in sorted(self._packed):
            if not segments or number - segments[-1][-1] > MAX_GAP_ROUNDS:
                segments.append([])
            segments[-1].append(number)
        for numbers in segments:
            if len(segments) == 1 or any(self._packed[n].count(b"\n") > 1 for n in numbers):
                yield numbers
                continue
            for number in numbers:
                reason = "late" if numbers is segments[0] else "early"
                self._drops.add(reason, f"round {number} is far from any that sensors share")  # type: ignore[arg-type]


def _read_lines(file: TextIO) -> Iterator[str]:
    """Yield each line, truncated just beyond MAX_REPORT_BYTES."""
    while line := file.readline(MAX_REPORT_BYTES + 2):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = file.readline(1 << 16)
        yield line


def _parse_entries(lines: Iterator[str], name: str) -> Iterator[_Entry]:
    head = list(islice(lines, MAX_HEADER_LINES))
    for index, line in enumerate(head):
        if line.lstrip().startswith(("{", "[")):
            return _parse_json_entries(chain(head, lines), name)
        for delimiter in _DELIMITERS:
            columns = list(map(_normalize_column_name, _split_csv_line(line, delimiter)))
            if "power_db" in columns and len(columns) > 1:
                rows = chain(head[index + 1 :], lines)
                return _parse_csv_entries(rows, columns, delimiter, index + 1, name)
    if any(line.strip() for line in head):
        raise InputError(
            f"{name} has no JSON lines, and no CSV header with the columns sensor, round, power_db"
        )
    return iter(())


def _parse_json_entries(lines: Iterable[str], name: str) -> Iterator[_Entry]:
    is_first_entry = True
    for number, line in enumerate(lines, 1):
        # Concatenated files each contribute a byte order mark.
        text = line.strip().lstrip("\ufeff")
        if not text or text.startswith(("#", "//")):
            continue
        if is_first_entry and (text == "{" or text.startswith("[")):
            raise InputError(f"{name}: expected one report a line, as `jq -c '.[]? // .'` writes")
        is_first_entry = False
        yield number, text if len(line) <= MAX_REPORT_BYTES + 1 else line


def _parse_csv_entries(
    lines: Iterable[str], columns: list[str], delimiter: str, header_line: int, name: str
) -> Iterator[_Entry]:
    known_columns = [column for column in columns if column in Report.__struct_fields__]
    if "sensor" not in known_columns or not {"round", "time"} & set(known_columns):
        raise InputError(f"{name}: expected the columns sensor, power_db, and round or time")
    if len(set(known_columns)) < len(known_columns):
        raise InputError(
            f"{name}: two columns are named {max(known_columns, key=known_columns.count)}"
        )
    has_decimal_commas = False
    for number, line in enumerate(lines, header_line + 1):
        if len(line) > MAX_REPORT_BYTES + 1:
            yield number, line
            continue
        cells = _split_csv_line(line, delimiter)
        if not any(cells) or cells[0].startswith("#") or _is_header(cells, columns):
            continue
        if any(cells[len(columns) :]):
            yield number, {"power_db": f"{len(cells)} cells"}
            continue
        fields = dict(zip(columns, cells, strict=False))
        values = {
            column: cell.replace("−", "-")
            for column, cell in fields.items()
            if column in known_columns
            and column != "sensor"
            and cell.lower() not in _MISSING_VALUES
        }
        has_decimal_commas = has_decimal_commas or any(
            _has_decimal_comma(cell, delimiter) for cell in values.values()
        )
        numbers = {
            column: _normalize_number(cell, has_decimal_commas) for column, cell in values.items()
        }
        yield number, {"sensor": fields.get("sensor", ""), **numbers}


def _split_csv_line(line: str, delimiter: str) -> list[str]:
    # One reader per line, so that an unmatched quote invalidates one report and not the rest.
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in row]


def _is_header(cells: list[str], columns: list[str]) -> bool:
    return (
        _normalize_column_name(cells[0]) == columns[0]
        and list(map(_normalize_column_name, cells)) == columns
    )


def _normalize_column_name(title: str) -> str:
    """Return the field that a title names: `Power (dB)` is `power_db`."""
    name = "_".join(re.findall(r"[a-z0-9]+", title.lower()))
    return {"latitude": "lat", "longitude": "lon", "timestamp": "time"}.get(name, name)


def _has_decimal_comma(cell: str, delimiter: str) -> bool:
    # 1,234 could be either, unless semicolons show that the comma is a decimal one.
    ambiguous = delimiter != ";" and _ONE_GROUP.fullmatch(cell)
    return bool(_DECIMAL_COMMA.fullmatch(cell)) and not ambiguous


def _normalize_number(cell: str, decimal_commas: bool) -> str:
    """Convert a spreadsheet's number to JSON syntax, and leave other text for the parser."""
    text = cell
    if decimal_commas:
        text = cell.replace(".", "") if _GROUPED_BY_POINTS.fullmatch(cell) else cell
        text = text.replace(",", ".")
    try:
        return repr(float(text))
    except ValueError:
        return cell
