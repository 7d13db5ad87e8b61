from jamdetect.evaluation import DetectionStatistics, score_events
from jamdetect.events import End, Start
from jamdetect.ground_truth import Episode

RATE_HZ = 1e6
TONE = Episode(10_000, 20_000, "tone", 5.0)


def make_alarm_events(event_id, sample, kind="tone", jamming=True):
    return [
        Start(event_id, sample - 100, sample),
        End(event_id, sample - 100, sample, kind=kind, jamming=jamming),
    ]


def test_first_alarm_in_an_episode_gives_its_delay_and_description():
    card = score_events(
        [TONE], [*make_alarm_events(1, 10_700), *make_alarm_events(2, 15_000, "noise")], RATE_HZ
    )
    (outcome,) = card.outcomes
    assert (outcome.delay_samples, len(outcome.alarms), outcome.is_kind_correct) == (700, 2, True)
    assert not card.false_alarms


def test_episode_is_detected_only_if_an_alarm_is_called_jamming():
    events = make_alarm_events(1, 10_700, "transmitter", jamming=False)
    card = score_events([TONE], events, RATE_HZ)
    statistics = card.tally(lambda episode: episode.kind)["tone"]
    assert (statistics.share, statistics.alarm_share, card.get_missed_episodes()) == (0, 1, [TONE])
    (outcome,) = score_events([TONE], events + make_alarm_events(2, 15_000), RATE_HZ).outcomes
    assert (outcome.is_detected, outcome.description.id, outcome.delay_samples) == (True, 2, 700)


def test_alarm_raised_before_episode_is_false_and_no_detection():
    card = score_events(
        [TONE], [Start(1, 0, 10_000), End(1, 0, 30_000, kind="tone", jamming=True)], RATE_HZ
    )
    assert card.get_missed_episodes() == [TONE]
    assert [alarm.start.id for alarm in card.false_alarms] == [1]


def test_alarm_tolerance_after_episode_is_2_ms():
    assert not score_events([TONE], make_alarm_events(1, 22_000), RATE_HZ).get_missed_episodes()
    assert score_events([TONE], make_alarm_events(1, 22_001), RATE_HZ).get_missed_episodes()


def test_new_emitter_is_false_alarm_only_if_classified_as_jamming():
    episodes = [Episode(10_000, 20_000, "transmitter", jamming=False)]
    for events, expected_count in (
        ([], 0),
        (make_alarm_events(1, 11_000, "transmitter", False), 0),
        (make_alarm_events(1, 11_000, "chirp", True), 1),
    ):
        card = score_events(episodes, events, RATE_HZ)
        assert (card.outcomes, len(card.false_alarms)) == ((), expected_count)


def test_expected_kind_of_lookalike_is_transmitter():
    card = score_events(
        [Episode(0, 900, "lookalike")], make_alarm_events(1, 500, "transmitter"), RATE_HZ
    )
    assert card.outcomes[0].is_kind_correct


def test_scorecards_merge_and_group_by_key():
    weak, unknown = Episode(0, 10, "tone", -10.0), Episode(0, 10, "jammer")
    card = score_events([weak, unknown], [], RATE_HZ)
    for sample in (10_100, 10_200, 10_900):
        card += score_events([TONE], make_alarm_events(1, sample), RATE_HZ)
    statistics = card.tally(lambda episode: episode.jnr_db)
    assert (statistics[5.0], statistics[-10.0]) == (
        DetectionStatistics(3, 3, 3, 3, 200),
        DetectionStatistics(1, 0, 0, 0, None),
    )
    assert card.get_missed_episodes(from_jnr_db=0) == [unknown]
