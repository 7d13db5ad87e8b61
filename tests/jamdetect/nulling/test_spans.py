import numpy as np
import pytest

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.events import End, Start, Update
from jamdetect.nulling.spans import JammedSpans

FRAME_LENGTH, BATCH_FRAMES = 10, 4
BATCH_SAMPLES = FRAME_LENGTH * BATCH_FRAMES


def get_jammed_mask(*event_batches):
    """Return the mask after a batch of alarm frames with each list of events."""
    spans = JammedSpans()
    for index, events in enumerate(event_batches):
        spans.add_scores(ScoreBatch(index * BATCH_SAMPLES, FRAME_LENGTH, np.full(BATCH_FRAMES, 2)))
        spans.add_events(events, lambda estimate: estimate.jamming)
    return spans.pop_jammed_mask(0, spans.scored_stop, FRAME_LENGTH)


@pytest.mark.parametrize("event_type", [Update, End])
@pytest.mark.parametrize("is_jamming", [False, True])
def test_another_event_does_not_stop_the_cancellation_of_a_jammer(event_type, is_jamming):
    jammer = [Start(1, 0, 10), Update(1, 0, 40, kind="noise", jamming=True)]
    other = [Start(2, 40, 50), event_type(2, 40, 80, kind="transmitter", jamming=is_jamming)]
    assert get_jammed_mask(jammer, other, []).all()


def test_end_of_a_transmitter_leaves_the_frames_of_an_undescribed_jammer_pending():
    first = [Start(1, 0, 10), Start(2, 0, 10), End(1, 0, 40, kind="transmitter", jamming=False)]
    assert get_jammed_mask(first, [Update(2, 0, 80, kind="noise", jamming=True)]).all()


def test_cancellation_stops_with_the_last_jammer():
    first = [Start(1, 0, 10), Start(2, 0, 10), End(1, 0, 40, kind="noise", jamming=True)]
    mask = get_jammed_mask(first, [End(2, 0, 80, kind="transmitter", jamming=False)])
    assert mask.tolist() == [True] * BATCH_FRAMES + [False] * BATCH_FRAMES
