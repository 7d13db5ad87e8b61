import io

import pytest

from jamdetect.crowd.reports.readers import ReportFile
from jamdetect.crowd.reports.schema import DropCounter, ReportParser
from jamdetect.errors import InputError

EXPECTED = [(0, {"007": -93.5, "b": -90}), (1, {}), (2, {"007": -91, "b": -89.25})]


def read_rounds(text, drops=None):
    file = ReportFile(io.StringIO(text), "reports", ReportParser(drops or DropCounter()))
    return [(number, {r.sensor: r.power_db for r in reports}) for number, reports in file]


def format_line(sensor, number, power_db):
    return f'{{"sensor": "{sensor}", "round": {number}, "power_db": {power_db}}}\n'


BY_SENSOR = (
    format_line("007", 0, -93.5)
    + format_line("007", 2, -91)
    + format_line("b", 0, -90)
    + format_line("b", 2, -89.25)
)


@pytest.mark.parametrize(
    "text",
    [
        BY_SENSOR,
        "# From the roof\n\n" + BY_SENSOR.rstrip(),
        "sensor,round,power_db\n007,0,-93.5\nb,0,-90\n007,2,-91\nb,2,-89.25\n",
        "Survey\n\nRound; Power (dB) ;Sensor;x_m;y_m\n0;-93,5;007;;\n0;−90;b;NA;NA\n;;;;\n"
        "2.0;-91;007\n2;-89,25;b;;\n",
        'sensor\tround\tpower_db\n"007"\t0\t-93.5\n007\t2\t-91\n'
        "sensor\tround\tpower_db\nb\t0\t-90\nb\t2\t-89.25\n",
    ],
)
def test_json_and_csv_dialects_give_the_same_rounds(text):
    drops = DropCounter()
    assert read_rounds(text, drops) == EXPECTED
    assert not drops.counts


def test_duplicates_wrong_clocks_and_malformed_lines_are_counted_and_ignored():
    drops = DropCounter()
    extra = format_line("b", 0, 0) + format_line("c", -9999, 0) + "x" * 100_000 + '\n{"sens\n'
    assert read_rounds(format_line("c", 10**12, 0) + BY_SENSOR + extra, drops) == EXPECTED
    assert drops.counts == {"repeated": 1, "early": 1, "late": 1, "oversized": 1, "malformed": 1}


def test_points_group_thousands_where_commas_are_decimal():
    assert read_rounds("sensor;round;power_db\na;1.250;-93,5\nb;1.250;-90\n") == [
        (1250, {"a": -93.5, "b": -90})
    ]


@pytest.mark.parametrize("row", ["a,0,-93,5", 'a,"1,000",-93'])
def test_ambiguous_comma_is_not_misread(row):
    drops = DropCounter()
    assert read_rounds(f"sensor,round,power_db\n{row}\nb,0,-90\n", drops) == [(0, {"b": -90})]
    assert drops.counts == {"malformed": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no reports"),
        ("a,b,c\n1,2,3\n", "no CSV header"),
        ("round,power_db\n1,2\n", "columns sensor"),
        ("sensor,round,power_db,power_db\n", "two columns"),
        (f"[{format_line('a', 0, 1)}]", "one report a line"),
        ('{"sensor": "a", "round": 1, "power": 3}\n', "line 1: .*power_db"),
    ],
)
def test_invalid_file_error_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_rounds(text)
