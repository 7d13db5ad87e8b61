import pytest

from jamdetect.crowd.events import Debouncer, End, Health, Start, Verdict
from jamdetect.crowd.page import MAX_COLUMNS, STATE_COLORS, VerdictHistory


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        (".J.JJ...", []),
        (".JJJ..J...", [Start(1, 1, 3, None), End(1, 1, 7, None)]),
        (".JJJJ", [Start(1, 1, 3, None), End(1, 1, 5, None)]),
        (
            "JJJ????JJJ",
            [Start(1, 0, 2, None), Health(5, False), Health(9, True), End(1, 0, 10, None)],
        ),
    ],
)
def test_events_are_debounced_and_stay_open_through_an_outage(rounds, expected):
    debouncer, jammed_by_symbol = Debouncer(), {"J": True, ".": False, "?": None}
    verdicts = [Verdict(number, jammed_by_symbol[symbol]) for number, symbol in enumerate(rounds)]
    events = [event for verdict in verdicts for event in debouncer.process_verdict(verdict)]
    assert events + debouncer.finish() == expected


def test_long_history_stays_bounded_and_keeps_one_jammed_round():
    history = VerdictHistory()
    for number in range(5 * MAX_COLUMNS):
        history.add_verdict(Verdict(number, number == 1001))
    assert len(history.columns) == 5 * MAX_COLUMNS // 8
    jammed = list(STATE_COLORS).index("jammed")
    assert [first_round for first_round, state, *_ in history.columns if state == jammed] == [1000]
