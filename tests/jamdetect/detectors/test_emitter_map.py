from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from jamdetect import detect
from jamdetect.errors import InputError
from jamdetect.evaluation import score_events
from jamdetect.events import End, Start
from jamdetect.monitor import Monitor
from jamdetect.settings import Settings
from jamdetect.simulate import Emitter, Jammer, Place, ladder, preset, render, site
from jamdetect.simulate.sites import MIXED_MODULATIONS


def run_scene(scene, train_seconds=1.0, **settings):
    monitor = Monitor(scene.receiver, Settings(train_seconds=train_seconds, **settings))
    return [event for chunk in scene.chunks() for event in monitor.feed(chunk)] + monitor.finish()


def score_jammer_sweep(scene, kinds, levels_db):
    jammers = ladder(kinds, levels_db, scene.rate_hz, seed=scene.seed)
    scene = replace(scene, jammers=jammers, seconds=jammers[-1].start_seconds + 0.1)
    return score_events(scene.episodes(), run_scene(scene), scene.rate_hz)


@pytest.mark.parametrize(("antennas", "jnr_db"), [(1, -3), (2, -5), (4, -10), (7, -10)])
def test_steady_jammers_below_the_noise_are_detected_among_any_traffic(antennas, jnr_db):
    scene = site(antennas, antennas=antennas, modulations=MIXED_MODULATIONS)
    card = score_jammer_sweep(scene, ["noise", "chirp"], [jnr_db] * 5)
    assert sum(not outcome.has_alarm for outcome in card.outcomes) <= 1
    assert not card.false_alarms


def test_strong_jammer_gives_one_event_within_a_millisecond():
    card = score_jammer_sweep(
        site(2), ["noise", "tone", "chirp", "pulsed", "reactive"], [10, 20, 30]
    )
    assert [len(outcome.alarms) for outcome in card.outcomes] == [1] * 15
    assert np.median([outcome.delay_samples for outcome in card.outcomes]) <= 1000


@pytest.mark.parametrize(
    "options",
    [
        {"restless": True},
        {"emitters": 6},
        {"emitters": 4, "modulations": MIXED_MODULATIONS},
        {"antennas": 1},
        {"antennas": 2, "rate_hz": 250e3},
    ],
    ids=str,
)
def test_clean_input_raises_no_event(options):
    *events, summary = run_scene(site(5, seconds=8, **options))
    assert events == []
    assert summary.verdict == "clean"


@pytest.mark.parametrize("antennas", [1, 4])
def test_slowly_rising_jammer_is_detected_before_it_is_strong(antennas):
    scene = replace(preset("creeping", antennas=antennas), seconds=9)
    last = [event for event in run_scene(scene) if isinstance(event, End)][-1]
    # It passes 0 dB at 7 s.
    assert last.jamming
    assert last.start_sample < 7.2e6
    assert last.sample > 8.99e6


def test_jammer_at_the_detection_limit_is_not_learned():
    scene = replace(site(3, seconds=6), jammers=(Jammer("noise", -13.0, start_seconds=1.2),))
    ends = [event for event in run_scene(scene) if isinstance(event, End)]
    assert len(ends) <= 2
    assert ends[-1].sample > 5.9e6


def test_false_alarm_rate_is_below_the_design_rate_and_above_a_thirtieth_of_it():
    scenes = [site(seed, emitters=0, seconds=5, rate_hz=250e3) for seed in range(5)]
    events = [event for scene in scenes for event in run_scene(scene, false_alarms_per_hour=36_000)]
    alarm_count = sum(isinstance(event, Start) for event in events)
    design_count = 10 * 4 * len(scenes)
    # The exact (Garwood) 99% confidence interval of a Poisson mean.
    lower, upper = stats.gamma.ppf([0.005, 0.995], [alarm_count, alarm_count + 1])
    assert design_count / 30 < lower < upper < design_count


@pytest.mark.parametrize("antennas", [1, 4])
def test_carrier_in_a_known_emitters_direction_and_channel_is_detected_by_its_dwell_time(antennas):
    remote = Emitter("ook", 20.0, 20e3, 58e3, Place(bearing_deg=30), pause_seconds=0.02)
    carrier = Jammer("tone", 15.0, 1.2, 0.5, offset_hz=58e3, place=remote.place)
    scene = replace(site(antennas=antennas, emitters=0), emitters=(remote,), jammers=(carrier,))
    [end] = [event for event in run_scene(scene) if isinstance(event, End)]
    assert (end.kind, end.jamming) == ("tone", True)
    assert end.jnr_db == pytest.approx(15, abs=2)
    assert end.start_sample < 1.4e6
    assert end.sample == pytest.approx(1.7e6, abs=1e4)


def test_long_transmission_late_in_a_long_training_is_allowed():
    remote = Emitter("qpsk", 20.0, 1e5, 2e5, Place(bearing_deg=30), pause_seconds=0.02)
    long_burst_emitter = replace(
        remote, burst_seconds=(0.3, 0.3), pause_seconds=0.2, start_seconds=4.5
    )
    scene = replace(site(antennas=1, emitters=0, seconds=8), emitters=(remote, long_burst_emitter))
    assert run_scene(scene, train_seconds=6)[-1].verdict == "clean"


@pytest.mark.parametrize("antennas", [2, 4])
def test_channel_that_is_given_twice_is_named(antennas):
    samples, _ = render(site(antennas=antennas, seconds=0.3))
    samples[-1] = 2j * samples[0]
    with pytest.raises(InputError, match=f"channels 0 and {antennas - 1} are duplicates"):
        detect(samples, rate_hz=1e6, train_seconds=0.2)
