import pytest

from gnuradio.jamdetect._runtime.stream_tags import (
    RadioTagTracker,
    TimestampTracker,
    group_tags_by_sample,
)
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap
from support.flowgraphs import make_tag

EPOCH_SECONDS = 1_800_000_000


def make_soapy_tags(rate=25e6, frequency=868e6):
    return {"rx_rate": rate, "rx_freq": frequency}


def make_uhd_tags(seconds, **tuning):
    return {
        "rx_time": (EPOCH_SECONDS + int(seconds // 1), seconds % 1),
        **make_soapy_tags(**tuning),
    }


def read_tag_sequence(initial_tags, sample_index, later_tags, antennas=1, rate_hz=25e6):
    tracker = RadioTagTracker(Receiver(antennas, rate_hz))
    assert tracker.process_tags(0, initial_tags) == []
    assert tracker.receiver.frequency_hz == 868e6
    return tracker.process_tags(sample_index, later_tags)


@pytest.mark.parametrize(
    ("initial_tags", "later_tags", "expected_changes"),
    [
        (make_uhd_tags(0.5), make_uhd_tags(1.5 + 3 / 25e6), [Gap(25_000_000, 3)]),
        (make_uhd_tags(0.5), make_uhd_tags(1.5), []),
        (make_uhd_tags(0.5), make_uhd_tags(0.25), [Gap(25_000_000, None)]),
        (make_soapy_tags(), make_soapy_tags(), [Gap(25_000_000, None)]),
        (make_soapy_tags(), make_soapy_tags(frequency=915e6), [Receiver(1, 25e6, 915e6)]),
        (make_soapy_tags(), make_soapy_tags(rate=10e6), [Receiver(1, 10e6, 868e6)]),
        (
            make_uhd_tags(0),
            make_uhd_tags(2, frequency=915e6),
            [Gap(25_000_000, 25_000_000), Receiver(1, 25e6, 915e6)],
        ),
        (make_soapy_tags(), {"jamdetect_gap": 7}, [Gap(25_000_000, 7)]),
    ],
)
def test_tags_one_second_apart_yield_expected_changes(initial_tags, later_tags, expected_changes):
    assert read_tag_sequence(initial_tags, 25_000_000, later_tags) == expected_changes


def test_repeated_frequency_tag_on_array_is_a_retune():
    assert read_tag_sequence(make_uhd_tags(0), 25_000_000, make_uhd_tags(1), antennas=2) == [
        Receiver(2, 25e6, 868e6)
    ]


def test_rounded_sample_rate_is_not_a_gap():
    assert (
        read_tag_sequence(
            make_uhd_tags(0, rate=25.01e6), 250_100_000, make_uhd_tags(10, rate=25.01e6)
        )
        == []
    )


def test_gap_after_decimation_is_counted_at_block_rate():
    assert read_tag_sequence(make_uhd_tags(0), 1_000_000, make_uhd_tags(1.5), rate_hz=1e6) == [
        Gap(1_000_000, 500_000)
    ]


def test_unknown_and_malformed_tags_are_ignored():
    tags = [make_tag(9, "rx_rate", 1e6), make_tag(2, "rx_time", "noon"), make_tag(3, "burst", 1)]
    assert group_tags_by_sample([*tags, make_tag(4, "rx_freq", 5)]) == [
        (4, {"rx_freq": 5.0}),
        (9, {"rx_rate": 1e6}),
    ]


@pytest.mark.parametrize(
    ("may_count_bytes", "tagged_seconds", "wall_seconds", "expected_gap"),
    [
        (False, 16.25, 8.2, Gap(8000, 125)),  # Double speed, as SoapyRTLSDR 0.3.3 has.
        (False, 16.25, 16.3, Gap(8000, 8250)),
        (False, 16.25, 0.1, Gap(8000, 8250)),  # A replay that is faster than real time.
        (False, 12.0, 8.2, Gap(8000, None)),
        (False, 16.0, 8.0, None),
        (True, 16.25, 0.1, Gap(8000, 125)),
        (True, 16.25, 16.3, Gap(8000, 8250)),
        (True, 8.125, 8.2, Gap(8000, 125)),
    ],
)
def test_loss_after_eight_seconds_agrees_with_wall_clock(
    may_count_bytes, tagged_seconds, wall_seconds, expected_gap
):
    tracker = TimestampTracker(may_count_bytes, iter([0.0, wall_seconds]).__next__)
    assert tracker.detect_gap(0, (0, 0.0), 1e3) is None
    assert tracker.detect_gap(8000, divmod(tagged_seconds, 1), 1e3) == expected_gap
