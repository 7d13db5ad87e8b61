import numpy as np
import pytest

from jamdetect.simulate import Jammer, faults
from support.recording_files import make_noise
from support.scenes import (
    FRAME_LENGTH,
    NOISE_AMPLITUDE,
    get_ends,
    get_health_events,
    get_jamming_intervals,
    get_profile,
    get_verdict,
    inject_fault,
    make_samples,
    report_gap,
    report_retune,
    run_monitor,
    to_sample_index,
)

SEEDS = range(5)
# Each fault, with the calls that announce it and the problem that reports it.
COMMON_FAULTS = [
    (faults.drop_samples, [report_gap], "gap"),
    (faults.randomize_phases, [report_retune], "retune"),
    (faults.add_dc_offset, [], "dc_step"),
    (faults.zero_samples, [], "zeros"),
    (faults.insert_nans, [], "non_finite"),
    (faults.insert_infinity, [], "non_finite"),
]
ARRAY_FAULTS = [
    (faults.randomize_phases, [], "lost_coherence"),
    (faults.increase_gain, [], "gain_step"),
    (faults.decrease_gain, [], "gain_step"),
    (faults.increase_channel_gain, [], "gain_step"),
    (faults.decrease_channel_gain, [], "gain_step"),
    (faults.misalign_channel, [], "lost_coherence"),
    (faults.zero_channel, [], "dead_channel"),
]


def iter_fault_runs(detector, antennas, jammer, duration_seconds, fault_seconds):
    """Yield the expected problem, the seconds lost and the events of each fault and seed.

    The faults take the seeds in rotation: two each for the default detector, and else one.
    """
    cases = COMMON_FAULTS + ARRAY_FAULTS * (antennas > 1)
    for index, (fault, calls, problem) in enumerate(cases):
        for offset in (0, 2) if detector == "map" else (0,):
            seed = SEEDS[(index + offset) % len(SEEDS)]
            samples = make_samples(antennas, duration_seconds, jammer, seed=seed)
            steps = inject_fault(samples, fault, fault_seconds, *calls)
            events = run_monitor(
                *steps, profile=get_profile(antennas, seed, detector), detector=detector
            )
            yield (
                problem,
                faults.TRANSIENT_SAMPLES / to_sample_index(1) * (fault is faults.drop_samples),
                events,
            )


@pytest.mark.parametrize(
    ("detector", "antennas", "jnr_db", "min_rate"),
    [
        ("map", 1, 3, 0.9),
        ("map", 4, 3, 0.9),
        ("energy", 4, 35, 0.75),
        ("floor", 4, 15, 0.75),
        ("direction", 4, 35, 0.75),
        ("jsts", 4, 35, 0.75),
    ],
)
def test_fault_is_not_jamming_and_a_later_jammer_is_detected(detector, antennas, jnr_db, min_rate):
    runs = list(iter_fault_runs(detector, antennas, Jammer("noise", jnr_db, 0.6, 0.1), 0.75, 0.15))
    successes = [
        get_jamming_intervals(events)
        == [pytest.approx((0.6 - lost_seconds, 0.7 - lost_seconds), abs=0.03)]
        for _, lost_seconds, events in runs
    ]
    assert np.mean(successes) >= min_rate
    # Another detector may not alarm at a fault, and only an alarm starts channel recovery.
    if detector == "map":
        assert (
            np.mean([bool(get_health_events(events, problem)) for problem, _, events in runs])
            >= 0.9
        )


@pytest.mark.parametrize(
    ("detector", "antennas", "jnr_db", "min_rate"),
    [
        ("map", 1, 10, 0.9),
        ("map", 4, 10, 0.9),
        ("energy", 4, 35, 0.75),
        ("floor", 4, 15, 0.75),
        ("direction", 4, 35, 0.75),
        ("jsts", 4, 35, 0.75),
    ],
)
def test_jammer_that_runs_through_a_fault_stays_reported(detector, antennas, jnr_db, min_rate):
    runs = list(iter_fault_runs(detector, antennas, Jammer("noise", jnr_db, 0.07, 0.43), 0.8, 0.2))
    successes = [
        get_jamming_intervals(events)
        == [(pytest.approx(0.07, abs=0.025), pytest.approx(0.57 - lost_seconds, abs=0.08))]
        for _, lost_seconds, events in runs
    ]
    assert np.mean(successes) >= min_rate


@pytest.mark.parametrize("antennas", [1, 4])
def test_gap_without_a_tag_is_not_jamming(antennas):
    assert not get_jamming_intervals(
        run_monitor(*inject_fault(make_samples(antennas, 0.4), faults.drop_samples, 0.15))
    )


@pytest.mark.parametrize("antennas", [1, 4])
def test_traffic_that_clips_is_not_jamming(antennas):
    events = run_monitor(*inject_fault(make_samples(antennas, 0.4), faults.clip_samples, 0.15))
    assert get_health_events(events, "clipping")
    assert not get_jamming_intervals(events)


@pytest.mark.parametrize("antennas", [1, 4])
@pytest.mark.parametrize("kind", ["noise", "pulsed", "chirp", "tone"])
def test_jammer_that_clips_the_receiver_is_jamming(antennas, kind):
    events = run_monitor(make_samples(antennas, 0.2, Jammer(kind, 70, 0.1, 0.06)))
    assert get_health_events(events, "clipping")
    assert get_jamming_intervals(events) == [pytest.approx((0.1, 0.16), abs=0.01)]


@pytest.mark.parametrize("antennas", [2, 4])
def test_lost_antenna_is_a_persistent_fault_until_it_recovers(antennas):
    samples = make_samples(antennas, 0.8)
    faulty_samples = np.hstack(inject_fault(samples, faults.disconnect_antenna, 0.15))[
        :, : to_sample_index(0.4)
    ]
    persistent_events = run_monitor(faulty_samples)
    assert get_verdict(persistent_events) == "unknown"
    assert [(e.channel, e.over) for e in get_health_events(persistent_events)] == [
        (antennas - 1, False)
    ]
    recovered_events = run_monitor(
        faulty_samples, samples[:, to_sample_index(0.4) :], lambda m: [m.get_status()]
    )
    assert [e.over for e in get_health_events(recovered_events, "lost_coherence")] == [False, True]
    assert recovered_events[-2].state == "clean"


def test_event_that_a_fault_caused_names_it_and_leaves_the_verdict_clean():
    events = run_monitor(*inject_fault(make_samples(4, 0.4), faults.increase_channel_gain, 0.15))
    assert [(end.fault, end.jamming) for end in get_ends(events)] == [("gain_step", False)]
    assert [(e.channel, e.over) for e in get_health_events(events, "gain_step")] == [(3, False)]
    assert get_verdict(events) == "clean"


def test_strong_isotropic_noise_is_not_taken_as_gain():
    samples = make_samples(4, 0.4).copy()
    samples[:, to_sample_index(0.15) :] += make_noise(
        4, to_sample_index(0.25), sigma=10 * NOISE_AMPLITUDE
    )
    assert get_jamming_intervals(run_monitor(samples)) == [pytest.approx((0.15, 0.4), abs=0.01)]


@pytest.mark.parametrize("antennas", [2, 4])
def test_profile_is_matched_to_new_phases_before_anything_is_scored(antennas):
    events = run_monitor(faults.randomize_phases(make_samples(antennas, 0.3), NOISE_AMPLITUDE))
    assert get_health_events(events, "lost_coherence")
    assert (get_verdict(events), get_ends(events)) == ("clean", [])


@pytest.mark.parametrize("antennas", [2, 4])
@pytest.mark.parametrize("kind", ["noise", "tone"])
def test_matching_new_phases_does_not_hide_a_jammer_that_was_on_already(antennas, kind):
    events = run_monitor(
        faults.randomize_phases(
            make_samples(antennas, 0.4, Jammer(kind, 10, 0, 0.15)), NOISE_AMPLITUDE
        )
    )
    [(start, stop)] = get_jamming_intervals(events)
    assert start == 0
    assert 0.14 < stop < 0.3


def test_profile_is_matched_to_a_sample_offset_and_new_phases_together():
    samples = faults.misalign_channel(
        faults.randomize_phases(make_samples(4, 0.7), NOISE_AMPLITUDE), NOISE_AMPLITUDE
    )
    events = run_monitor(samples)
    assert "by -37 samples" in get_health_events(events)[0].detail
    assert get_verdict(events) == "clean"


@pytest.mark.parametrize(
    ("gain_db", "expected"), [(-6, "clean"), (6, "clean"), (9, "clean"), (-20, "unknown")]
)
def test_traffic_shows_a_profile_run_its_gain_on_one_antenna(gain_db, expected):
    samples = make_samples(1, 0.3) * np.float32(10 ** (gain_db / 20))
    events = run_monitor(samples, profile=get_profile(1))
    assert get_verdict(events) == expected
    step_db = float(get_health_events(events, "gain_step")[0].detail.split()[4])
    assert step_db == pytest.approx(gain_db, abs=0.5)


def test_lower_gain_on_one_antenna_does_not_mask_a_jammer():
    samples = make_samples(1, 0.4, Jammer("noise", 2, 0.2)) / 2
    assert get_jamming_intervals(run_monitor(samples)) == [pytest.approx((0.2, 0.4), abs=0.03)]


def test_fading_jammer_is_not_taken_as_gain_step_by_step():
    fading = Jammer("chirp", 12, 0.1, levels_db=((0, 0), (1.5, 0), (2.5, -18)))
    events = run_monitor(make_samples(1, 2.4, fading))
    assert not get_health_events(events, "gain_step")
    assert get_jamming_intervals(events) == [pytest.approx((0.1, 2.4), abs=0.05)]


@pytest.mark.parametrize("rise_db", [6, 20, 30])
def test_sudden_rise_at_a_site_without_traffic_is_jamming(rise_db):
    samples = make_noise(4, to_sample_index(0.6))
    samples[:, to_sample_index(0.3) :] *= 10 ** (rise_db / 20)
    assert get_verdict(run_monitor(samples, train_seconds=0.2)) == "jammed"


def test_traffic_confirms_a_larger_gain():
    assert get_verdict(run_monitor(make_samples(4, 0.3) * np.float32(30))) == "clean"


def test_long_low_floor_is_not_clean_even_when_it_is_over():
    samples = make_noise(1, to_sample_index(1.4))
    samples[:, to_sample_index(0.3) : to_sample_index(1)] /= 18
    events = run_monitor(samples, train_seconds=0.2)
    assert [event.over for event in get_health_events(events, "low_floor")] == [False, True]
    assert get_verdict(events) == "unknown"


@pytest.mark.parametrize("detector", ["map", "energy", "floor", "direction", "jsts"])
def test_detector_does_not_alarm_again_after_a_gain_correction(detector):
    samples = make_samples(4, 0.4).copy()
    samples[:, to_sample_index(0.2) :] *= 4
    events = run_monitor(samples, profile=get_profile(4, detector=detector), detector=detector)
    assert len(get_health_events(events, "gain_step")) == 1
    assert [end.fault for end in get_ends(events)] in ([], ["gain_step"])


def test_gain_step_is_not_jamming_for_the_direction_detector_at_any_seed():
    for seed in SEEDS:
        steps = inject_fault(make_samples(4, 0.3, seed=seed), faults.increase_gain, 0.15)
        assert not get_jamming_intervals(
            run_monitor(*steps, profile=get_profile(4, seed, "direction"), detector="direction")
        )


def make_link_site(rng, seconds, vector):
    """Return noise with a link's bursts, 20 of every 60 frames, received through `vector`."""
    length = to_sample_index(seconds)
    is_on = np.arange(length) // FRAME_LENGTH % 60 >= 40
    noise = rng.standard_normal((len(vector), 2 * length)).view(complex) / np.sqrt(2)
    return noise + np.outer(vector, 10 * make_link_waveform(rng, length) * is_on)


def make_link_waveform(rng, length):
    frequencies = 0.1 + 0.01 * rng.choice([-1, 1], length // 25 + 1).repeat(25)[:length]
    return np.exp(2j * np.pi * np.cumsum(frequencies))


def run_link_imitation(seed, level_db, link_pause_seconds):
    """Return the events of a flood in the link's channel from 0.6 to 1.2 s, from elsewhere."""
    rng = np.random.default_rng(seed)
    samples = make_link_site(rng, 1.6, [1, 1])
    start, stop = to_sample_index(0.6), to_sample_index(1.2)
    pause_length = to_sample_index(link_pause_seconds)
    samples[:, start : start + pause_length] = make_link_site(rng, link_pause_seconds, [0, 0])
    flood = make_link_waveform(rng, stop - start) * (np.arange(stop - start) % 2560 < 1280)
    vector = [1, np.exp(1j * rng.uniform(1, 5))]
    samples[:, start:stop] += np.outer(vector, 10 ** (1 + level_db / 20) * flood)
    samples = (NOISE_AMPLITUDE * samples).astype(np.complex64)
    return run_monitor(samples, train_seconds=0.5)


@pytest.mark.parametrize(("level_db", "link_pause_seconds"), [(10, 0.3), (0, 0)])
def test_flood_in_a_channel_of_a_link_is_not_taken_as_new_phases(level_db, link_pause_seconds):
    runs = [run_link_imitation(seed, level_db, link_pause_seconds) for seed in SEEDS]
    assert not any(get_health_events(events, "lost_coherence") for events in runs)


def test_wrong_phases_are_undone_when_the_link_returns():
    for seed in SEEDS:
        events = run_link_imitation(seed, level_db=0, link_pause_seconds=0.3)
        _, reversal = get_health_events(events, "lost_coherence")
        assert "undone" in reversal.detail
        assert max(end.sample for end in get_ends(events)) < to_sample_index(1.3)


@pytest.mark.parametrize("antennas", [1, 4])
@pytest.mark.parametrize("seed", SEEDS[2:])
def test_gain_that_is_set_late_is_not_corrected(antennas, seed):
    samples = make_samples(antennas, 0.75, seed=seed).copy()
    samples[:, : to_sample_index(0.05)] *= 10 ** (-15 / 20)
    events = run_monitor(samples, profile=get_profile(antennas, seed))
    assert (get_verdict(events), get_health_events(events)) == ("clean", [])
