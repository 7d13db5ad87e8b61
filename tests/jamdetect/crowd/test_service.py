import pytest

from jamdetect.crowd.reports.rounds import Round
from jamdetect.crowd.service import FusionService, RoundClock
from support.crowds import make_fuser, make_noise_powers, make_reports

# 2030-01-01T00:00:00Z
EPOCH_SECONDS = 1_893_456_000


def make_service(state_path=None, period_seconds=1.0):
    return FusionService(make_fuser(), RoundClock(period_seconds), state_path, pytest.fail)


def process_rounds(service, rounds):
    """Return the verdicts and the events, as dictionaries."""
    results = [each for closed_round in rounds for each in service.process_round(closed_round)]
    events = [event.as_dict() for _, events in results for event in events]
    return [verdict.as_dict() for verdict, _ in results], events


def make_rounds(powers, first_number=0):
    return [Round(n, make_reports(n, row)) for n, row in enumerate(powers, first_number)]


def test_restart_after_a_kill_ends_the_open_jam_once_and_continues_the_ids(tmp_path):
    powers = make_noise_powers(70)
    powers[50:] += 10
    rounds = make_rounds(powers)
    process_rounds(make_service(tmp_path / "state"), rounds[:60])
    [end] = make_service(tmp_path / "state").close_interrupted_jam()
    assert (end.id, end.start_round, end.interrupted) == (1, 50, True)
    service = make_service(tmp_path / "state")
    assert service.close_interrupted_jam() == []
    assert [(e["event"], e["id"]) for e in process_rounds(service, rounds[60:])[1]] == [
        ("start", 2)
    ]


@pytest.mark.parametrize("first_number", [0, EPOCH_SECONDS // 2])
def test_events_carry_the_times_of_their_rounds(first_number):
    powers = make_noise_powers(70)
    powers[50:60] += 10
    rounds = make_rounds(powers, first_number)
    for index, (_, reports) in enumerate(rounds):
        for report in reports:
            # A report that is named by its time may be anywhere in its round.
            report.time = EPOCH_SECONDS + 2.0 * index + bool(first_number)
        reports[0].time += 1000
    _, (start, end) = process_rounds(make_service(period_seconds=2.0), rounds)
    assert start["time"] == end["start_time"] == "2030-01-01T00:01:40.000Z"
    assert end["time"] == "2030-01-01T00:02:00.000Z"


def test_skipped_rounds_are_unknown_and_start_an_outage():
    powers = make_noise_powers(55)
    rounds = make_rounds(powers[:50]) + make_rounds(powers[50:], 1050)
    verdicts, events = process_rounds(make_service(), rounds)
    assert [verdicts[50][key] for key in ("round", "rounds", "state")] == [50, 1000, "unknown"]
    assert [(event["round"], event["over"]) for event in events] == [(50, False), (1052, True)]


def test_outage_names_the_missing_sensors_most_recent_first():
    powers = make_noise_powers(70, 4)
    powers[50:, 1] = powers[60:, 3] = float("nan")
    [event] = process_rounds(make_service(), make_rounds(powers))[1]
    assert (event["problem"], event["missing"]) == ("too_few_sensors", ["s3", "s1"])
