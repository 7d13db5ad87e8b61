import msgspec
import pytest

from jamdetect.crowd.network.rate_limit import BURST_SIZE, RateLimiter
from jamdetect.crowd.network.round_receiver import MAX_REPORTS_PER_PERIOD, LiveRoundAssembler
from jamdetect.crowd.network.sender import MAX_QUEUED_REPORTS
from jamdetect.crowd.reports.schema import DropCounter, ReportParser
from support.crowds import make_reports


def run_rounds(assembler, duration_seconds, get_round_number):
    """Return (second, round, report count) of each closed round, with three sensors sending."""
    closed = []
    for now in range(duration_seconds):
        if (number := get_round_number(now)) is not None:
            for report in make_reports(number, [0, 0, 0]):
                assembler.add_message(msgspec.json.encode(report), None, now)
        closed += [
            (now, number, len(reports)) for number, reports in assembler.iter_closed_rounds(now)
        ]
    return closed


def test_outage_gives_empty_rounds_and_reports_are_used_after_it():
    closed = run_rounds(
        LiveRoundAssembler(ReportParser(DropCounter())),
        30,
        lambda now: None if 10 <= now < 20 else now,
    )
    assert [number for _, number, _ in closed] == list(range(30))
    assert (13, 10, 0) in closed
    assert closed[-10:] == [(max(now, 21), now, 3) for now in range(20, 30)]


def test_reports_are_used_after_a_pause_in_the_round_numbers():
    def get_round_number(now):
        return now if now < 10 else None if now < 17 else now - 7

    assert run_rounds(LiveRoundAssembler(ReportParser(DropCounter())), 30, get_round_number)[
        -1
    ] == (29, 22, 3)


def test_crowd_that_starts_long_after_its_fuser_loses_no_first_round():
    assembler = LiveRoundAssembler(ReportParser(DropCounter()))
    closed = []
    for now in range(20):
        # Only two of the three sensors' reports arrive in the first second.
        for number, powers in {10: [(0, [0, 0])], 11: [(0, [0, 0, 0])]}.get(now, []):
            for report in make_reports(number, powers):
                assembler.add_message(msgspec.json.encode(report), None, now)
        closed += assembler.iter_closed_rounds(now)
    assert [(number, len(reports)) for number, reports in closed if reports] == [(0, 3)]


def test_stalled_fuser_reads_its_queue_before_a_round_expires():
    assembler, closed = LiveRoundAssembler(ReportParser(DropCounter())), []
    for number in range(8):
        for report in make_reports(number, [0, 0, 0]):
            now = number + 30 * (number >= 5)
            assembler.add_message(msgspec.json.encode(report), None, now)
            closed += assembler.iter_closed_rounds(now)
    assert [len(reports) for _, reports in closed] == [3] * 8


def test_fuser_without_sensors_yields_empty_rounds():
    assert [
        size
        for _, _, size in run_rounds(
            LiveRoundAssembler(ReportParser(DropCounter())), 6, lambda now: None
        )
    ] == [0, 0]


def test_rate_limit_applies_to_each_sensor_separately():
    limiter = RateLimiter(0.125)
    assert sum(limiter.acquire_token("flooding", 0.0) for _ in range(1000)) == BURST_SIZE
    assert limiter.acquire_token("other", 0.0)
    assert sum(limiter.acquire_token("flooding", 1.0) for _ in range(1000)) == 8


def test_rate_limited_messages_are_counted():
    drops = DropCounter()
    assembler = LiveRoundAssembler(ReportParser(drops))
    for _ in range(2 * BURST_SIZE):
        assembler.add_message(b"?", "flooding", 0.0)
    assert BURST_SIZE - MAX_REPORTS_PER_PERIOD < drops.counts["too_fast"] <= BURST_SIZE + 1


@pytest.mark.parametrize("current_round", [256, 2000])
def test_late_fuser_uses_every_queued_report(current_round):
    drops = DropCounter()
    assembler, closed = LiveRoundAssembler(ReportParser(drops)), []
    for index in range(20):
        # Each sensor reconnects 0.3 s after the previous one, and delivers its whole queue.
        for number in [*range(MAX_QUEUED_REPORTS), current_round] * (index < 4):
            report = make_reports(number, [0] * 4)[index]
            assembler.add_message(msgspec.json.encode(report), None, 0.3 * index)
        closed += assembler.iter_closed_rounds(0.3 * index)
    expected = [(number, 4) for number in [*range(MAX_QUEUED_REPORTS), current_round]]
    assert [(number, len(reports)) for number, reports in closed] == expected
    assert not drops.counts
