import gc
import sys
import weakref
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.events import Start
from jamdetect.monitor import Monitor
from jamdetect.nulling import Canceller
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.simulate import Emitter, Jammer, faults
from support.recording_files import make_noise
from support.scenes import (
    NOISE_AMPLITUDE,
    RATE_HZ,
    get_ends,
    get_health_events,
    get_jamming_intervals,
    get_profile,
    get_verdict,
    make_receiver,
    make_samples,
    run_monitor,
    to_sample_index,
)

JAMMER = Jammer("noise", 10, 0.1, 0.08)
DEVICE = (Emitter("fsk", 18, 0.08 * RATE_HZ, 0.27 * RATE_HZ, pause_seconds=0.1),)


@cache
def make_fault_sequence():
    """Return samples with a jammer and one fault after another, and their events."""
    samples = make_samples(2, 0.8, JAMMER).copy()
    for fault, seconds in (
        (faults.add_dc_offset, 0.25),
        (faults.increase_gain, 0.35),
        (faults.misalign_channel, 0.5),
    ):
        before, after = np.split(samples, [to_sample_index(seconds)], axis=1)
        samples = np.hstack([before, fault(after, NOISE_AMPLITUDE)])
    samples[:, to_sample_index(0.7) : to_sample_index(0.71)] = np.nan
    return samples, run_monitor(samples)


@settings(max_examples=8)
@given(sizes=st.lists(st.integers(500, 30_000), min_size=1, max_size=6), as_list=st.booleans())
def test_events_do_not_depend_on_the_chunks(sizes, as_list):
    samples, expected = make_fault_sequence()
    split_indices = np.cumsum(np.resize([1, 0, *sizes], 8000))
    chunks = np.split(samples, split_indices[split_indices < samples.shape[1]], axis=1)
    assert {"gain_step", "dc_step", "lost_coherence", "non_finite"} <= {
        event.problem for event in get_health_events(expected)
    }
    assert run_monitor(*(map(list, chunks) if as_list else chunks)) == expected


def test_fitting_in_the_background_gives_the_same_events():
    samples = make_samples(1, 0.4, replace(JAMMER, start_seconds=0.3))
    monitor = Monitor(make_receiver(1), Settings(train_seconds=0.25), live=True)
    events = [e for chunk in np.array_split(samples, 37, axis=1) for e in monitor.feed(chunk)]
    assert events + monitor.finish() == run_monitor(samples, train_seconds=0.25)


@pytest.mark.parametrize("antennas", [1, 2])
def test_events_do_not_depend_on_the_scale(antennas):
    samples = make_samples(antennas, 0.4, replace(JAMMER, start_seconds=0.3)) / np.float32(
        NOISE_AMPLITUDE
    )
    small, unscaled, large = (
        [
            (e.start_sample, e.sample, e.kind, e.jamming)
            for e in get_ends(run_monitor(x, train_seconds=0.25))
        ]
        for x in (samples * np.float32(1e-12), samples, samples * np.float32(1e9))
    )
    assert any(jamming for *_, jamming in unscaled)
    assert small == unscaled == large


@pytest.mark.parametrize(
    ("antennas", "rate_hz", "seconds"),
    [(1, 48e3, 1.2), (3, 48e3, 1.2), (5, 250e3, 0.2), (16, 250e3, 0.2), (1, 61.44e6, 0.03)],
)
def test_any_array_and_rate_works_without_tuning(antennas, rate_hz, seconds):
    count = round(seconds * rate_hz) // 4
    samples = make_noise(antennas, 4 * count)
    samples[:, 3 * count :] += np.exp(1j * np.arange(antennas))[:, None] * make_noise(
        1, count, 1, 0.2
    )
    monitor = Monitor(Receiver(antennas, rate_hz), Settings(train_seconds=seconds / 2))
    [end] = get_ends(monitor.feed(samples) + monitor.finish())
    assert (end.kind, end.jamming) == ("noise", True)
    assert end.start_sample == pytest.approx(3 * count, abs=3 * monitor.frame_length)


def test_jammer_that_lasts_to_the_end_gets_its_end():
    events = run_monitor(make_samples(2, 0.3, Jammer("tone", 10, 0.1)))
    assert [event.event for event in events] == ["start", "update", "end", "summary"]
    assert get_jamming_intervals(events) == [pytest.approx((0.1, 0.3), abs=0.002)]


def test_long_jam_stays_reported_in_constant_memory():
    second = make_samples(1, 1.024, Jammer("noise", 10))
    monitor = Monitor(make_receiver(1), profile=get_profile(1))
    monitor.feed(make_samples(1, 0.128))
    blocks, starts = [], 0
    for _ in range(10):
        starts += sum(isinstance(event, Start) for event in monitor.feed(second))
        assert monitor.state == "jammed"
        blocks.append(sys.getallocatedblocks())
    gc.collect()
    assert starts == 1
    assert sys.getallocatedblocks() < blocks[3] + 1000


def test_short_events_can_be_dropped():
    samples = make_samples(2, 0.3, JAMMER)
    assert get_verdict(run_monitor(samples, min_duration_seconds=0.1)) == "clean"
    assert get_jamming_intervals(
        run_monitor(samples, min_duration_seconds=0.05)
    ) == get_jamming_intervals(run_monitor(samples))


def test_unfamiliar_device_is_jamming_only_if_strict():
    samples = make_samples(2, 0.4, extra_emitters=DEVICE)
    assert get_verdict(run_monitor(samples)) == "unfamiliar"
    assert get_verdict(run_monitor(samples, strict=True)) == "jammed"


def test_unfamiliar_device_that_exceeds_the_duty_cycle_limit_is_jamming():
    samples = make_samples(2, 0.6, extra_emitters=(replace(DEVICE[0], burst_seconds=None),))
    assert get_verdict(run_monitor(samples)) == "unfamiliar"
    [end] = get_ends(run_monitor(samples, hog_share=0.03))
    assert (end.kind, end.jamming) == ("modulated", True)


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [({"frequency_hz": 915e6}, "915 MHz"), ({"rate_hz": 5e5}, "500000 S/s")],
)
def test_new_frequency_or_rate_trains_again_and_reports_it(change, expected_text):
    monitor = Monitor(make_receiver(1), Settings(train_seconds=0.1))
    monitor.feed(make_noise(1, to_sample_index(0.2)))
    [notice] = monitor.retune(make_receiver(1, **change))
    assert expected_text in notice.detail
    assert (notice.sample, monitor.state) == (to_sample_index(0.2), "training")
    [summary] = monitor.feed(10 * make_noise(1, to_sample_index(0.3), 1)) + monitor.finish()
    assert (summary.verdict, summary.samples) == ("unchanged", to_sample_index(0.5))
    assert summary.reference == "the first 100 ms, then 100 ms from sample 50000"


def test_events_are_numbered_and_counted_across_trainings():
    samples = make_samples(2, 0.3, JAMMER)
    events = run_monitor(samples, lambda monitor: monitor.load_profile(get_profile(2)), samples)
    assert [end.id for end in get_ends(events)] == [1, 2]
    assert get_jamming_intervals(events)[1] == pytest.approx((0.4, 0.48), abs=0.01)
    assert (get_verdict(events), events[-1].jamming_events) == ("jammed", 2)


def test_losing_over_a_tenth_of_the_samples_is_not_clean():
    first, second = np.split(make_samples(2, 0.3), 2, axis=1)
    assert (
        get_verdict(
            run_monitor(first, lambda monitor: monitor.report_gap(to_sample_index(0.01)), second)
        )
        == "clean"
    )
    assert (
        get_verdict(
            run_monitor(first, lambda monitor: monitor.report_gap(to_sample_index(0.05)), second)
        )
        == "unknown"
    )


def test_fault_that_lasts_to_the_end_is_not_clean():
    samples = make_samples(2, 0.8).copy()
    samples[1, to_sample_index(0.75) :] = 0
    assert get_verdict(run_monitor(samples)) == "unknown"


def test_known_gain_is_compensated_and_a_saved_profile_keeps_its_own():
    profile = replace(get_profile(1), receiver=make_receiver(1, gain_db=10))
    trained_dbfs = Monitor(make_receiver(1), profile=profile).get_status().floor_dbfs
    for _ in range(2):
        monitor = Monitor(make_receiver(1, gain_db=30), profile=profile)
        events = monitor.feed(make_samples(1, 0.15) * 10) + monitor.retune(
            make_receiver(1, gain_db=50)
        )
        events += monitor.feed(make_samples(1, 0.15, start_seconds=1.15) * 100)
        assert monitor.get_status().floor_dbfs == pytest.approx(trained_dbfs + 40, abs=0.5)
        profile = monitor.make_profile()
        assert get_verdict(events + monitor.finish()) == "clean"
        assert profile.receiver.gain_db == 10


def test_there_is_no_profile_before_the_training_is_over():
    with pytest.raises(InputError, match="still training"):
        Monitor(make_receiver(1)).make_profile()


@pytest.mark.parametrize("detector", ["map", "direction"])
@pytest.mark.parametrize("sample", [2560, 2815, 64_100])
def test_one_huge_sample_is_a_fault(detector, sample):
    samples = make_noise(4, to_sample_index(0.4))
    samples[:, sample] = 1e17
    events = run_monitor(samples, train_seconds=0.2, detector=detector)
    assert get_health_events(events)
    assert get_verdict(events) == "clean"


def test_one_huge_sample_does_not_disturb_matching_a_profile():
    samples = make_samples(2, 0.3).copy()
    samples[:, 3000] = 1e17
    assert get_verdict(run_monitor(samples)) == "clean"


def test_less_than_a_frame_is_too_short_for_a_profile():
    with pytest.raises(InputError, match="too short"):
        run_monitor(make_samples(2, 0.3)[:, :200])


def test_gap_in_the_training_does_not_count_as_lost():
    first, second = np.split(make_noise(1, to_sample_index(0.4)), [to_sample_index(0.1)], axis=1)
    assert (
        get_verdict(
            run_monitor(
                first, lambda m: m.report_gap(to_sample_index(1)), second, train_seconds=0.2
            )
        )
        == "clean"
    )


@pytest.mark.parametrize(("retunes", "expected"), [(1, "unchanged"), (10, "unknown")])
def test_trainings_that_retunes_cut_short_are_not_scored(retunes, expected):
    monitor = Monitor(make_receiver(1), Settings(train_seconds=0.1))
    for step in range(retunes):
        monitor.feed(make_noise(1, to_sample_index(0.09)))
        monitor.retune(make_receiver(1, frequency_hz=900e6 + 1e6 * step))
    assert (
        get_verdict(monitor.feed(make_noise(1, to_sample_index(0.12))) + monitor.finish())
        == expected
    )


@pytest.mark.parametrize("monitor_class", [Monitor, Canceller])
def test_finished_monitor_is_freed_without_the_garbage_collector(monitor_class):
    gc.disable()
    try:
        monitor = monitor_class(make_receiver(2), Settings(train_seconds=0.08))
        assert get_jamming_intervals(monitor.feed(make_samples(2, 0.3, JAMMER)) + monitor.finish())
        references = weakref.ref(monitor), weakref.ref(monitor.get_model_view().emitter_model)
        del monitor
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


def test_retraining_twice_in_a_row_keeps_the_verdict():
    samples = make_noise(1, to_sample_index(0.2))
    events = run_monitor(samples, Monitor.retrain, Monitor.retrain, samples, train_seconds=0.1)
    assert get_verdict(events) == "clean"
    assert events[-1].reference == "the first 100 ms, then 100 ms from sample 50000"


def test_loading_a_profile_within_the_first_frame_keeps_the_verdict():
    first, second = np.split(make_samples(2, 0.3), [100], axis=1)
    assert (
        get_verdict(
            run_monitor(first, lambda monitor: monitor.load_profile(get_profile(2)), second)
        )
        == "clean"
    )


@pytest.mark.parametrize("monitor_class", [Monitor, Canceller])
@pytest.mark.parametrize(
    "chunk",
    [[np.zeros(500, "c8"), np.zeros(400, "c8")], np.zeros(2, "c8"), np.zeros((3, 500), "c8"), []],
    ids=["unequal_lengths", "one_dimension", "three_channels", "no_channels"],
)
def test_chunk_of_the_wrong_shape_is_refused_and_not_counted(monitor_class, chunk):
    monitor = monitor_class(make_receiver(2))
    with pytest.raises(InputError, match="samples must"):
        monitor.feed(chunk)
    assert monitor.get_status().sample == 0


def test_summary_names_the_detector_that_ran():
    monitor = Monitor(make_receiver(1), Settings(train_seconds=0.1))
    monitor.feed(make_noise(1, to_sample_index(0.2)))
    monitor.settings = replace(monitor.settings, detector="energy")
    assert monitor.finish()[-1].detector == "map"


def test_phase_offsets_of_the_wrong_length_are_refused_at_construction():
    settings = Settings(array="linear:0.17", calibrated=True, phase_offsets_deg=(0, 10))
    with pytest.raises(InputError, match=r"phase_offsets_deg .* 4 antennas, got 2"):
        Monitor(make_receiver(4), settings)


def test_finished_segments_and_monitors_are_freed_without_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        monitor = Monitor(make_receiver(2), profile=get_profile(2))
        monitor.feed(make_samples(2, 0.3, Jammer("noise", 20, 0.1)))
        references = [weakref.ref(monitor.get_model_view().emitter_model), weakref.ref(monitor)]
        monitor.retrain()
        assert references[0]() is None
        monitor.retune(make_receiver(2, frequency_hz=433e6))
        monitor.finish()
        del monitor
        assert references[1]() is None
    finally:
        gc.enable()
