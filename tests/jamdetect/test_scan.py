"""A monitor whose receiver visits several bands in turn."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import jamdetect
from jamdetect.errors import InputError, ProfileError
from jamdetect.events import Start, serialize_event
from jamdetect.monitor import Monitor
from jamdetect.pipeline import band_set, visits
from jamdetect.pipeline.offline import learn_profile
from jamdetect.profile import load_profile, merge_profiles, save_profile
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from support.recording_files import write_sigmf
from support.scenes import get_ends, get_profile, make_samples

RATE_HZ = 250e3
FREQUENCIES_HZ = QUIET_HZ, LOUD_HZ = 433e6, 868e6
# The bands' floors differ by 20 dB, so a shared reference would fail.
AMPLITUDES = {QUIET_HZ: 1e-3, LOUD_HZ: 1e-2}
# Not a whole number of frames.
DWELL = 40_100


@cache
def make_visits(visit_count, jammed_visits=(), antennas=1):
    """Return (frequency, samples) of each visit, with 20 dB of noise in `jammed_visits`."""
    rng, result = np.random.default_rng(1), []
    for index in range(visit_count):
        frequency_hz = FREQUENCIES_HZ[index % 2]
        noise = rng.standard_normal((antennas + 1, 2 * DWELL), np.float32).view(np.complex64)
        samples = noise[1:] + 10 * (index in jammed_visits) * noise[0]
        result.append((frequency_hz, AMPLITUDES[frequency_hz] * samples))
    return result


def make_monitor(antennas=1, profile=None, train_seconds=0.3, **options):
    options = {"scan_frequencies_hz": [LOUD_HZ]} | options
    settings = Settings(train_seconds=train_seconds)
    return Monitor(Receiver(antennas, RATE_HZ, QUIET_HZ), settings, profile, **options)


def feed_visits(monitor, band_visits, chunk_length=DWELL):
    events = []
    for frequency_hz, samples in band_visits:
        if frequency_hz != monitor.receiver.frequency_hz:
            events += monitor.retune(replace(monitor.receiver, frequency_hz=frequency_hz))
        for start in range(0, samples.shape[1], chunk_length):
            events += monitor.feed(samples[:, start : start + chunk_length])
    return events


def run_scan(band_visits, chunk_length=DWELL, **options):
    monitor = make_monitor(len(band_visits[0][1]), **options)
    return feed_visits(monitor, band_visits, chunk_length) + monitor.finish()


@cache
def get_scan_profile():
    monitor = make_monitor()
    feed_visits(monitor, make_visits(4))
    return monitor.make_profile()


@pytest.mark.parametrize("antennas", [1, 2])
def test_training_accumulates_over_visits_and_clean_scan_has_one_notice(antennas):
    notice, summary = run_scan(make_visits(8, antennas=antennas))
    assert (notice.problem, notice.sample, notice.frequency_hz) == ("retune", DWELL, LOUD_HZ)
    assert (summary.verdict, summary.samples) == ("clean", 8 * DWELL)
    assert summary.reference == "the first 300 ms, in each of 2 bands"
    assert summary.trained_samples == pytest.approx(2 * 0.3 * RATE_HZ, abs=512)


def test_new_phases_at_each_visit_are_not_reported():
    samples = np.split(make_samples(2, 2.0), 8, axis=1)
    phases = np.exp(2j * np.outer(np.arange(8), [0, 1])).astype(np.complex64)[:, :, None]
    band_visits = [
        (FREQUENCIES_HZ[index % 2], samples[index] * phases[index]) for index in range(8)
    ]
    profile = get_profile(2)
    profile = merge_profiles([profile, replace(profile, receiver=Receiver(2, RATE_HZ, QUIET_HZ))])
    notice, summary = run_scan(band_visits, profile=profile)
    assert (notice.problem, summary.verdict) == ("retune", "clean")


@pytest.mark.parametrize("antennas", [1, 2])
def test_jammer_is_found_within_its_first_visit_and_stays_one_event(antennas):
    events = run_scan(make_visits(12, (5, 7, 9), antennas))
    [start], [end] = (event for event in events if isinstance(event, Start)), get_ends(events)
    assert 5 * DWELL <= start.sample < start.alarm_sample < 5.5 * DWELL
    assert (end.id, end.frequency_hz, end.kind, end.jamming) == (1, LOUD_HZ, "noise", True)
    assert 5 * DWELL <= end.start_sample < 5.02 * DWELL
    assert 9.98 * DWELL < end.sample <= 10 * DWELL
    assert 11 * DWELL < end.decision_sample <= 12 * DWELL


def test_events_of_all_bands_share_ids_and_do_not_depend_on_chunks_or_background_fit():
    band_visits = make_visits(10, (5, 6, 7, 8))
    events = run_scan(band_visits)
    assert {(end.id, end.frequency_hz) for end in get_ends(events)} == {(1, LOUD_HZ), (2, QUIET_HZ)}
    assert run_scan(band_visits, 3001) == run_scan(band_visits, 7777, live=True) == events


def test_status_covers_every_band_and_says_when_each_was_observed():
    monitor = make_monitor()
    assert serialize_event(monitor.get_status())["bands"] == [
        {"frequency_hz": frequency_hz, "state": "training"} for frequency_hz in FREQUENCIES_HZ
    ]
    feed_visits(monitor, make_visits(7, (5,)))
    status = monitor.get_status()
    assert (status.state, status.frequency_hz) == ("jammed", QUIET_HZ)
    assert [(band.state, band.last_observed_sample) for band in status.bands] == [
        ("clean", 7 * DWELL),
        ("jammed", 6 * DWELL),
    ]
    assert status.bands[1].floor_dbfs - status.bands[0].floor_dbfs == pytest.approx(20, abs=0.5)


def test_scan_that_has_not_scored_every_band_is_unknown():
    events = run_scan(make_visits(1), profile=get_scan_profile())
    assert (events[-1].verdict, events[-1].judged_samples > 0) == ("unknown", True)


def test_scores_have_stream_indexes():
    batches = []
    run_scan(make_visits(8, (5,)), on_trace=batches.append)
    alarms = np.hstack([b.first_sample + 256 * np.flatnonzero(b.scores > 1) for b in batches])
    assert set(alarms // DWELL) == {5}


def test_saved_bands_find_jammer_in_first_visit_and_new_band_trains(tmp_path):
    save_profile(get_scan_profile(), tmp_path / "state")
    monitor = make_monitor(
        profile=load_profile(tmp_path / "state"), scan_frequencies_hz=[LOUD_HZ, 915e6]
    )
    feed_visits(monitor, make_visits(3, (1,)))
    assert [band.state for band in monitor.bands] == ["clean", "jammed", "training"]


def test_learning_one_band_keeps_the_others():
    receiver, (_, samples) = Receiver(1, RATE_HZ, LOUD_HZ), make_visits(6)[5]
    updated, _ = learn_profile(receiver, [[samples]], Settings(), get_scan_profile())
    old_counts, new_counts = (
        [len(band.arrays["training/measured"]) for band in profile.bands]
        for profile in (get_scan_profile(), updated)
    )
    assert new_counts[0] == old_counts[0]
    assert new_counts[1] > old_counts[1]


def test_recording_that_returns_to_a_frequency_reuses_its_reference(tmp_path):
    frequencies_hz, parts = zip(*make_visits(8, (4, 6)), strict=True)
    captures = [
        {"core:sample_start": index * DWELL, "core:frequency": frequency_hz}
        for index, frequency_hz in enumerate(frequencies_hz)
    ]
    path = write_sigmf(tmp_path / "scan", np.hstack(parts), captures=captures)
    result = jamdetect.detect(path, train_seconds=0.3)
    assert [(end.frequency_hz, end.start_sample // DWELL) for end in result.ends] == [(QUIET_HZ, 4)]
    assert [(event.problem, event.sample) for event in result.health] == [("retune", DWELL)]


@pytest.mark.parametrize("chunk_length", [DWELL, 5003])
def test_event_of_abandoned_band_ends_after_timeout(monkeypatch, chunk_length):
    monkeypatch.setattr(Monitor, "event_timeout_seconds", 0.1)
    monitor = make_monitor(profile=get_scan_profile(), scan_frequencies_hz=[])
    [end] = get_ends(feed_visits(monitor, make_visits(4, (2,)), chunk_length))
    assert (end.decision_sample, monitor.state) == (3 * DWELL + 25_000, "clean")


@pytest.mark.parametrize("limit_name", ["MAX_BAND_COUNT", "MAX_TOTAL_CHANNEL_COUNT"])
def test_band_count_is_bounded_and_discarded_band_ends_its_event(monkeypatch, limit_name):
    monkeypatch.setattr(band_set, limit_name, 3)
    monitor = make_monitor(profile=get_scan_profile(), scan_frequencies_hz=[])
    events = feed_visits(monitor, make_visits(3, (2,)))
    events += feed_visits(monitor, [(1e9 + 1e6 * step, np.zeros((1, 0))) for step in range(9)])
    assert (len(monitor.bands), len(get_ends(events))) == (3, 1)
    assert monitor.finish()[-1].jamming_events == 1


def test_visit_index_is_bounded_and_keeps_pinned_indexes_exact(monkeypatch):
    monkeypatch.setattr(visits, "MAX_VISIT_COUNT", 8)
    index = visits.VisitIndex(0)
    for visit in range(1, 1000):
        index.add_visit(10 * visit, 30 * visit, pinned=[53, 70] * (visit > 7))
    assert (index.convert_start(53), index.convert_stop(70)) == (153, 190)
    assert (index.convert_start(9990), index.convert_stop(9990)) == (29_970, 29_950)
    assert max(map(len, vars(index).values())) <= 16


def test_invalid_scan_is_rejected():
    with pytest.raises(InputError, match="frequency 868 MHz twice"):
        make_monitor(scan_frequencies_hz=[LOUD_HZ, LOUD_HZ])
    with pytest.raises(InputError, match="at most 64 frequencies, got 65"):
        make_monitor(scan_frequencies_hz=list(itertools.islice(itertools.count(1e9, 1e6), 64)))
    with pytest.raises(ProfileError, match="with 1 antennas"):
        make_monitor(antennas=2, profile=get_scan_profile())
