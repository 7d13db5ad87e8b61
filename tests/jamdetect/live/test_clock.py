import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.events import End, Start
from jamdetect.live.clock import MAX_MARK_COUNT, SampleClock

RATE_HZ = 1000.0


@given(st.lists(st.integers(1, 300), min_size=1), st.lists(st.integers(1, 300), min_size=1))
def test_samples_on_both_sides_of_a_gap_keep_their_times(before, after):
    clock, received_count = SampleClock(0), 0
    for chunks, origin in ((before, 100), (after, 107)):
        for chunk_length in chunks:
            received_count += chunk_length
            clock.record_arrival(received_count, RATE_HZ, origin + received_count / RATE_HZ)
        clock.record_gap()
    gap_index = sum(before)
    for sample_index, origin in (
        (0, 100),
        (gap_index - 1, 100),
        (gap_index, 107),
        (received_count, 107),
    ):
        assert clock.get_sample_time(sample_index) == pytest.approx(origin + sample_index / RATE_HZ)


def test_event_longer_than_the_mark_history_keeps_its_start_time():
    clock = SampleClock(0)
    clock.record_arrival(1000, RATE_HZ, 1)
    start_time = clock.make_metadata(Start(1, 500, 510), 1)["time"]
    for second in range(2, 2 * MAX_MARK_COUNT):
        clock.record_arrival(second * 1000, RATE_HZ, second + 60)
    assert (
        clock.make_metadata(End(1, 500, 2000 * MAX_MARK_COUNT, kind="tone", jamming=True), 0)[
            "start_time"
        ]
        == start_time
    )
