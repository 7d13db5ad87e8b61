import numpy as np
import pytest

from jamdetect.decision.alarm import ALARM_PARAMETERS, AlarmTracker
from jamdetect.decision.assembler import EventAssembler
from jamdetect.decision.event_tracker import EventTracker
from jamdetect.decision.normalizer import ScoreNormalizer
from jamdetect.settings import Settings

FRAME_LENGTH = 256
HANG_FRAMES = ALARM_PARAMETERS.hang_frames


def assemble_events(*runs):
    """Return the events for runs of (score, frame_count)."""
    scores = np.concatenate([np.full(count, float(score)) for score, count in runs])
    tracker = EventTracker(EventAssembler(Settings(), FRAME_LENGTH, 250e3), is_alarm_jamming=True)
    alarms = AlarmTracker().process_scores(0, scores)
    return tracker.process_alarms(alarms, {}, {}) + tracker.close_events(len(scores))


def get_frame_ranges(events):
    ends = [event for event in events if event.event == "end"]
    return [(end.start_sample // FRAME_LENGTH, end.sample // FRAME_LENGTH) for end in ends]


def test_onset_is_the_start_of_the_rise_and_the_alarm_is_causal():
    events = assemble_events((0, 40), (0.6, 3), (2, 5), (0, 40))
    assert (events[0].sample, events[0].alarm_sample) == (40 * FRAME_LENGTH, 44 * FRAME_LENGTH)
    assert get_frame_ranges(events) == [(40, 48)]


@pytest.mark.parametrize(("pause_frames", "event_count"), [(HANG_FRAMES - 1, 1), (HANG_FRAMES, 2)])
def test_pause_shorter_than_the_hang_time_does_not_end_an_event(pause_frames, event_count):
    assert len(get_frame_ranges(assemble_events((2, 5), (0, pause_frames), (2, 5)))) == event_count


def test_hang_time_grows_with_the_age_of_an_event():
    assert get_frame_ranges(assemble_events((2, 500), (0, 100), (2, 5))) == [(0, 605)]


def test_unscored_frames_do_not_end_an_event():
    assert get_frame_ranges(assemble_events((2, 5), (np.nan, 100), (2, 5))) == [(0, 110)]


def test_non_finite_score_is_not_counted_as_scored():
    normalizer = ScoreNormalizer()
    normalizer.set_threshold(5.0, np.ones(10))
    scores = normalizer.normalize_scores(np.array([1, np.inf, 9]), np.array([1, 1, 0, 1], bool))
    np.testing.assert_array_equal(scores, [0, np.nan, np.nan, 2])
    assert (normalizer.scored_frame_count, normalizer.peak_score) == (2, 2)
