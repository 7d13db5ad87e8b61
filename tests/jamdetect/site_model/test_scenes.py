"""The site model and the decision together, through `Monitor`, on simulated scenes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jamdetect.errors import ProfileError
from jamdetect.events import Start, Update
from jamdetect.monitor import Monitor
from jamdetect.profile import load_profile, save_profile
from jamdetect.settings import Settings
from jamdetect.simulate import Emitter, FrontEnd, Jammer, LevelChange, Scene, preset, render
from support.scenes import RATE_HZ, get_ends, get_health_events, get_verdict

PACKET_LINK = Emitter("qpsk", 15, 25e3, -60e3)
CONTINUOUS_LINK = replace(PACKET_LINK, burst_seconds=None, spread_db=0)
FREE_OFFSET_HZ = 70e3
MAX_DECISION_SECONDS = 0.15
HOUR_SECONDS = 3600


def make_scene(seconds, *sources, level_changes=(), link=PACKET_LINK, seed=2):
    """Return one antenna's scene of `link`, if any, and of the jammers and emitters `sources`."""
    return Scene(
        rate_hz=RATE_HZ,
        seconds=seconds,
        emitters=tuple(each for each in (link, *sources) if isinstance(each, Emitter)),
        jammers=tuple(each for each in sources if isinstance(each, Jammer)),
        front_end=FrontEnd(level_changes=level_changes),
        seed=seed,
    )


def make_flood(offset_hz, start_seconds, seconds):
    """Return a transmitter that sends data without a pause, 10 dB over `PACKET_LINK`."""
    return Emitter(
        "qpsk",
        25,
        20e3,
        offset_hz,
        burst_seconds=None,
        start_seconds=start_seconds,
        stop_seconds=start_seconds + seconds,
    )


def feed_chunks(monitor, chunks):
    return [event for chunk in chunks for event in monitor.feed(chunk)] + monitor.finish()


@cache
def get_profile(link=PACKET_LINK):
    scene = make_scene(1.1, link=link, seed=1)
    monitor = Monitor(scene.receiver, Settings(train_seconds=1))
    feed_chunks(monitor, scene.chunks())
    return monitor.make_profile()


def run_scene(seconds, *sources, level_changes=(), link=PACKET_LINK, **options):
    """Return the events of `make_scene` against the profile of its link."""
    scene = make_scene(seconds, *sources, level_changes=level_changes, link=link)
    monitor = Monitor(scene.receiver, Settings(**options), get_profile(link))
    return feed_chunks(monitor, scene.chunks())


def run_with_training(scene, train_seconds=1):
    monitor = Monitor(scene.receiver, Settings(train_seconds=train_seconds))
    return feed_chunks(monitor, scene.chunks())


def make_field_scene(name, seconds, *jammers, antennas=1):
    scene = preset(name, antennas=antennas, rate_hz=RATE_HZ)
    return replace(scene, seconds=seconds, jammers=jammers)


def get_jamming_ends(events):
    return [end for end in get_ends(events) if end.jamming]


def assert_jamming_intervals(events, expected_intervals, tolerance_seconds=0.1):
    intervals = [(end.start_sample, end.sample) for end in get_jamming_ends(events)]
    np.testing.assert_allclose(
        np.array(intervals) / RATE_HZ, expected_intervals, atol=tolerance_seconds
    )


# Sites without a jammer


@pytest.mark.parametrize(
    ("name", "antennas"),
    [
        ("indoor", 2),
        ("mobile", 1),
        ("mobile", 2),
        ("hopping", 1),
        ("cellular", 2),
        ("broadcast", 1),
    ],
)
def test_field_site_is_not_jammed(name, antennas):
    events = run_with_training(make_field_scene(name, 3, antennas=antennas))
    assert get_verdict(events) in ("clean", "unfamiliar")


def test_voice_call_on_free_channel_is_not_jamming():
    call = replace(make_flood(FREE_OFFSET_HZ, 0.3, 6), modulation="voice", bandwidth_hz=11e3)
    events = run_scene(6.5, call)
    assert get_verdict(events) == "unfamiliar"
    assert len(get_ends(events)) <= 2


def test_new_device_gives_few_events():
    # It sends about 45 packets.
    device = Emitter(
        "fsk", 18, 20e3, FREE_OFFSET_HZ, burst_seconds=(0.008, 0.02), pause_seconds=0.05
    )
    events = run_scene(3, device)
    assert get_verdict(events) == "unfamiliar"
    assert len(get_ends(events)) <= 3


# Jammers


@pytest.mark.parametrize(
    "kind",
    ["noise", "fm-noise", "modulated", "multitone", "chirp", "free-running", "hopping", "pulsed"],
)
def test_wide_jammer_at_fading_site_is_called_within_150_ms(kind):
    events = run_with_training(make_field_scene("mobile", 1.9, Jammer(kind, 15, 1.3, 0.3)))
    update = next(each for each in events if isinstance(each, Update) and each.jamming)
    assert 0 < update.decision_sample / RATE_HZ - 1.3 <= MAX_DECISION_SECONDS
    assert_jamming_intervals(events, [(1.3, 1.6)])


def test_jammer_under_cellular_carrier_is_found_on_an_array():
    scene = make_field_scene("cellular", 1.8, antennas=2)
    [carrier] = scene.emitters
    jammer = Jammer("noise", 5, 1.3, 0.3, offset_hz=carrier.offset_hz, bandwidth_hz=RATE_HZ / 4)
    assert_jamming_intervals(run_with_training(replace(scene, jammers=(jammer,))), [(1.3, 1.6)])


def test_tone_on_top_of_its_victim_is_a_tone():
    link = replace(CONTINUOUS_LINK, modulation="fsk")
    jammer = Jammer("tone", 25, 0.3, 0.1, offset_hz=link.offset_hz)
    assert [end.kind for end in get_jamming_ends(run_scene(0.7, jammer, link=link))] == ["tone"]


def test_sweep_is_found_where_continuous_traffic_has_stopped():
    visitor = replace(make_flood(0, 0, 0.8), bandwidth_hz=RATE_HZ / 2)
    scene = make_scene(6, visitor, Jammer("chirp", 12, 5.4, 0.3, period_seconds=0.01), link=None)
    assert_jamming_intervals(run_with_training(scene), [(5.4, 5.7)])


def test_noise_over_continuous_link_is_jamming():
    events = run_scene(0.9, Jammer("noise", 25, 0.3, 0.3), link=CONTINUOUS_LINK)
    assert_jamming_intervals(events, [(0.3, 0.6)])


def test_flood_on_packet_channel_is_jamming():
    events = run_scene(2.6, make_flood(PACKET_LINK.offset_hz, 0.3, 2))
    assert_jamming_intervals(events, [(0.3, 2.3)])
    (end,) = get_jamming_ends(events)
    assert (end.kind, end.severity) == ("modulated", "denied")
    assert end.affected[0].low_hz < PACKET_LINK.offset_hz < end.affected[0].high_hz


@pytest.mark.parametrize(
    ("protect", "verdict"), [((), "unfamiliar"), ([(868.06e6, 868.08e6)], "jammed")]
)
def test_flood_on_free_channel_is_jamming_only_if_protected(protect, verdict):
    events = run_scene(2.3, make_flood(FREE_OFFSET_HZ, 0.3, 2), protect=protect)
    assert get_verdict(events) == verdict


def test_jammer_during_another_event_has_its_own_event():
    jammer = Jammer("noise", 10, 0.7, 0.3)
    events = run_scene(1.8, make_flood(FREE_OFFSET_HZ, 0.2, 1.4), jammer)
    assert_jamming_intervals(events, [(0.7, 1.0)])
    jammer_end, device_end = get_ends(events)
    assert [each.id for each in events if isinstance(each, Start)] == [device_end.id, jammer_end.id]
    assert device_end.start_sample < jammer_end.start_sample < jammer_end.sample < device_end.sample


def test_creeping_jammer_is_one_event_that_ends_with_it():
    (end,) = get_jamming_ends(run_scene(10.5, Jammer("creeping", 10, 0.2, 10)))
    assert end.sample / RATE_HZ == pytest.approx(10.2, abs=0.1)


def test_jammer_with_duty_of_40_percent_is_jamming_each_time():
    jammers = [Jammer("modulated", 10, start_seconds, 4) for start_seconds in (0.3, 10.3)]
    assert_jamming_intervals(run_scene(14.6, *jammers), [(0.3, 4.3), (10.3, 14.3)])


def test_restart_under_6_db_jammer_reports_it():
    assert_jamming_intervals(run_scene(1, Jammer("noise", 6)), [(0, 1)])


# The level of the floor


@pytest.mark.parametrize("gain_db", [-6, 3, 10])
def test_gain_step_is_not_jamming(gain_db):
    events = run_scene(2.4, level_changes=(LevelChange(0.4, gain_db=gain_db),))
    assert get_verdict(events) == "clean"
    assert len(get_health_events(events, "gain_step")) == 1


@pytest.mark.parametrize("noise_db", [3, 10])
def test_noise_step_is_jamming(noise_db):
    events = run_scene(1.2, level_changes=(LevelChange(0.4, noise_db=noise_db),))
    assert_jamming_intervals(events, [(0.4, 1.2)])
    assert not get_health_events(events, "gain_step")


def test_gain_step_without_traffic_is_jamming():
    events = run_scene(0.8, level_changes=(LevelChange(0.4, gain_db=6),), link=None)
    assert get_verdict(events) == "jammed"


def test_lower_floor_without_traffic_is_desensitized():
    link = replace(PACKET_LINK, stop_seconds=1.1)
    events = run_scene(3, level_changes=(LevelChange(1.1, gain_db=-8),), link=link)
    assert [each.over for each in get_health_events(events, "desensitized")] == [False]
    assert get_verdict(events) == "unknown"


@pytest.mark.parametrize("noise_db", [4, 10.5])
def test_drift_over_hours_is_health_event(noise_db):
    # The ramp's steepest slope is 5.2 dB an hour.
    ramp_seconds = 0.3 * noise_db * HOUR_SECONDS
    drift = LevelChange(200, ramp_seconds, noise_db=noise_db)
    scene = make_scene(ramp_seconds + 300, level_changes=(drift,), link=None)
    events = run_with_training(replace(scene, rate_hz=1000), train_seconds=200)
    assert [each.over for each in get_health_events(events, "floor_drift")] == [False]
    assert not get_jamming_ends(events)
    assert (get_verdict(events) == "unknown") == (noise_db >= 10)


# Profiles and chunks


@cache
def get_eventful_run():
    """Return a scene with a device, a jammer and a gain step; its samples; and its events."""
    scene = make_scene(
        0.8,
        make_flood(FREE_OFFSET_HZ, 0.1, 0.4),
        Jammer("chirp", 10, 0.25, 0.15),
        level_changes=(LevelChange(0.6, gain_db=3),),
    )
    samples = render(scene)[0]
    return scene, samples, feed_chunks(Monitor(scene.receiver, profile=get_profile()), [samples])


def test_saved_profile_gives_same_events(tmp_path):
    scene, samples, expected_events = get_eventful_run()
    save_profile(get_profile(), tmp_path / "site.profile")
    profile = load_profile(tmp_path / "site.profile")
    assert profile.get_arrays("site")
    assert get_verdict(expected_events) == "jammed"
    assert feed_chunks(Monitor(scene.receiver, profile=profile), [samples]) == expected_events


def test_profile_without_site_arrays_learns_site_from_input():
    arrays = {k: v for k, v in get_profile().arrays.items() if not k.startswith("site/")}
    scene = make_scene(1.9, Jammer("modulated", 10, 1.3, 0.3))
    monitor = Monitor(scene.receiver, profile=replace(get_profile(), arrays=arrays))
    assert_jamming_intervals(feed_chunks(monitor, scene.chunks()), [(1.3, 1.6)])
    assert monitor.make_profile().get_arrays("site")


@settings(max_examples=5)
@given(st.lists(st.integers(100, 9000), min_size=1, max_size=6))
def test_chunking_changes_no_event(chunk_lengths):
    scene, samples, expected_events = get_eventful_run()
    boundaries = np.cumsum(np.resize(chunk_lengths, scene.samples // min(chunk_lengths)))
    chunks = np.split(samples, boundaries[boundaries < scene.samples], axis=1)
    assert feed_chunks(Monitor(scene.receiver, profile=get_profile()), chunks) == expected_events


def test_small_gain_step_is_not_jamming():
    events = run_scene(3, level_changes=(LevelChange(0.4, gain_db=2),))
    assert get_verdict(events) == "clean"


def test_narrow_jammer_that_creeps_up_on_continuous_link_is_found():
    jammer = Jammer("creeping", 30, 0.2, 30, offset_hz=PACKET_LINK.offset_hz, bandwidth_hz=20e3)
    assert get_verdict(run_scene(30, jammer, link=CONTINUOUS_LINK)) == "jammed"


def test_jammer_that_restores_lower_floor_is_not_gain():
    level_changes = (LevelChange(0.3, gain_db=-10),)
    events = run_scene(2, Jammer("noise", 9.5, 1.2), level_changes=level_changes)
    assert_jamming_intervals(events, [(1.2, 2)])


def test_stated_gain_counts_once_after_restart():
    level_changes = (LevelChange(-1, gain_db=10),)
    scene, profile = make_scene(0.7, level_changes=level_changes), get_profile()
    receiver = replace(scene.receiver, gain_db=40)
    profile = replace(profile, receiver=replace(profile.receiver, gain_db=30))
    monitor = Monitor(receiver, profile=profile)
    feed_chunks(monitor, scene.chunks())
    restarted = Monitor(receiver, profile=monitor.make_profile())
    events = feed_chunks(restarted, replace(scene, jammers=(Jammer("noise", 12),)).chunks())
    assert get_verdict(events) == "jammed"


@pytest.mark.parametrize("value", [0, np.nan])
def test_profile_with_invalid_floor_is_refused(value):
    profile = get_profile()
    arrays = {**profile.arrays, "site/trained_floor": value * profile.arrays["site/floor"]}
    with pytest.raises(ProfileError, match="site/"):
        Monitor(profile.receiver, profile=replace(profile, arrays=arrays))


def run_with_accepted_sources(source_ids, profile, *sources):
    """Return the events and the states of a scene, with `source_ids` accepted."""
    scene = make_scene(3, *sources)
    monitor = Monitor(scene.receiver, Settings(), profile)
    monitor.set_accepted_sources(source_ids)
    events, states = [], set()
    for chunk in scene.chunks():
        events += monitor.feed(chunk)
        states.add(monitor.state)
    return events + monitor.finish(), states


def test_accepted_source_raises_no_event_unless_it_jams():
    visitor, jammer = make_flood(FREE_OFFSET_HZ, 0.5, 1), Jammer("noise", 15, 2, 0.5)
    events, states = run_with_accepted_sources([], get_profile(), visitor, jammer)
    assert [end.jamming for end in get_ends(events)] == [False, True]
    assert "unfamiliar" in states
    source_ids = [end.source_id for end in get_ends(events)]
    filtered, states = run_with_accepted_sources(source_ids, get_profile(), visitor, jammer)
    assert get_ends(filtered) == get_ends(events)[1:]
    assert sum(isinstance(event, Start) for event in filtered) == 1
    assert "unfamiliar" not in states
    assert filtered[-1].unfamiliar_events == 0


def test_snapshot_shows_the_link_and_the_open_jammer():
    scene = make_scene(1, Jammer("tone", 20, 0.5, 1, offset_hz=FREE_OFFSET_HZ))
    monitor = Monitor(scene.receiver, Settings(), get_profile())
    assert monitor.get_site_snapshot().mean_db is None
    events = [event for chunk in scene.chunks() for event in monitor.feed(chunk)]
    snapshot = monitor.get_site_snapshot()
    (channel,) = snapshot.channels
    assert channel.low_hz < PACKET_LINK.offset_hz < channel.high_hz
    assert np.quantile(snapshot.mean_db, 0.2) == pytest.approx(0, abs=1)
    peak_hz = (snapshot.peak_db.argmax() / len(snapshot.peak_db) - 0.5) * RATE_HZ
    assert peak_hz == pytest.approx(FREE_OFFSET_HZ, abs=3e3)
    assert monitor.get_open_estimates() == [e for e in events if isinstance(e, Update)][-1:]
