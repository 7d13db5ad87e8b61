import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.crowd.reports.rounds import MAX_PENDING_REPORTS, RoundAssembler
from jamdetect.crowd.reports.schema import DropCounter, Report


def assemble_rounds(arrivals, drops=None):
    """Return each round that closes as (number, sensors), before the input's end and at it."""
    assembler, closed = RoundAssembler(drops or DropCounter()), []
    for sensor, number in arrivals:
        assembler.add_report(Report(sensor=sensor, round=number, power_db=0))
        closed += assembler.iter_closed_rounds()
    return [
        [(number, "".join(sorted(r.sensor for r in reports))) for number, reports in part]
        for part in (closed, assembler.finish())
    ]


def make_arrivals(numbers, sensors="abc"):
    return [(sensor, number) for number in numbers for sensor in sensors]


def test_round_closes_as_soon_as_every_sensor_has_reported():
    assert assemble_rounds(make_arrivals(range(5))) == [[(n, "abc") for n in range(5)], []]


@given(st.lists(st.floats(0, 1.9), min_size=120, max_size=120))
def test_repeats_and_delays_under_two_rounds_lose_nothing(delays):
    sent = make_arrivals(range(20)) * 2
    arrivals = sorted(zip(sent, delays, strict=True), key=lambda pair: pair[0][1] + pair[1])
    during, after = assemble_rounds(report for report, _ in arrivals)
    assert during + after == [(n, "abc") for n in range(20)]


@pytest.mark.parametrize("offset", [-(10**9), -50, 50, 10**9])
@pytest.mark.parametrize("others", ["ab", "abcd"])
def test_one_wrong_clock_neither_stalls_nor_advances_the_rounds(offset, others):
    arrivals = [
        each for n in range(30) for each in [("x", n + offset), *make_arrivals([n], others)]
    ]
    during, after = assemble_rounds(arrivals)
    assert during + after == [(n, others) for n in range(30)]
    assert len(after) <= 2


def test_departed_sensor_times_out():
    assert assemble_rounds(make_arrivals(range(5)) + make_arrivals(range(5, 20), "ab"))[0][-1] == (
        19,
        "ab",
    )


@pytest.mark.parametrize("restart", [0, 10**6])
def test_rounds_follow_a_crowd_that_renumbers(restart):
    during, _ = assemble_rounds(
        make_arrivals(range(500, 510)) + make_arrivals(range(restart, restart + 10))
    )
    assert during[-6:] == [(restart + n, "abc") for n in range(4, 10)]
    assert len(during) <= 20


def test_buffer_of_future_reports_is_bounded():
    drops = DropCounter()
    assemble_rounds(make_arrivals(range(3)) + make_arrivals(range(1000, 2000), "x"), drops)
    assert drops.counts == {"early": 1000 - MAX_PENDING_REPORTS}
