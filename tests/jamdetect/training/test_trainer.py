from dataclasses import replace

import numpy as np
import pytest

import jamdetect
from jamdetect.errors import InputError
from jamdetect.pipeline.offline import learn_profile
from jamdetect.settings import Settings
from jamdetect.simulate import Emitter, Jammer, faults, preset, render
from jamdetect.training import builder
from support.recording_files import make_noise
from support.scenes import (
    NOISE_AMPLITUDE,
    RATE_HZ,
    get_ends,
    get_health_events,
    get_jamming_intervals,
    get_profile,
    get_verdict,
    inject_fault,
    make_receiver,
    make_samples,
    report_retune,
    run_monitor,
    to_sample_index,
)

PULSES = Jammer("pulsed", 15, period_seconds=0.004)
SWEEP = Jammer("chirp", 15)
each_jammer = pytest.mark.parametrize("jammer", [PULSES, SWEEP], ids=lambda jammer: jammer.kind)


@each_jammer
def test_jammer_that_is_on_throughout_is_one_event_and_is_never_learned(jammer):
    events = run_monitor(make_samples(2, 0.6, jammer), train_seconds=0.3)
    assert [end.kind for end in get_ends(events)] == [jammer.kind]
    assert get_jamming_intervals(events) == [pytest.approx((0, 0.6), abs=0.06)]
    assert get_health_events(events, "doubtful_training")
    assert events[-1].reference == "nothing"


@each_jammer
def test_jammer_in_part_of_the_training_is_detected_again_later(jammer):
    early, late = (replace(jammer, start_seconds=s, seconds=0.1) for s in (0.02, 1.05))
    events = run_monitor(make_samples(1, 1.2, early, late), train_seconds=1)
    assert get_jamming_intervals(events) == [
        pytest.approx((0.02, 0.12), abs=0.05),
        pytest.approx((1.05, 1.15), abs=0.02),
    ]
    assert events[-1].reference == "the first 1 s, but for the jammed part"


@pytest.mark.parametrize("name", ["gnss-sweep", "gnss-wide-sweep"])
def test_file_with_no_clean_part_is_jammed_and_cannot_be_learned(name):
    scene = preset(name)
    samples = render(scene)[0]
    assert jamdetect.detect(samples, rate_hz=scene.rate_hz).verdict == "jammed"
    with pytest.raises(InputError, match="jammer is on during training"):
        jamdetect.learn(samples, rate_hz=scene.rate_hz)


def test_learning_warns_of_a_jammer_in_one_recording_and_excludes_it():
    recordings = [make_samples(1, 0.3, start_seconds=0), make_samples(1, 0.08, SWEEP)]
    with pytest.warns(UserWarning, match="chirp jammer"):
        profile = jamdetect.learn(*recordings, rate_hz=RATE_HZ)
    assert get_verdict(run_monitor(recordings[1], profile=profile)) == "jammed"


def test_spurs_and_a_carrier_that_never_stops_are_not_jamming():
    scene = replace(preset("carrier", antennas=1, rate_hz=RATE_HZ), jammers=(), seconds=0.7)
    events = run_monitor(render(scene)[0], train_seconds=0.5)
    assert (get_jamming_intervals(events), get_health_events(events)) == ([], [])


def test_update_makes_a_device_known_under_other_phases_and_keeps_the_others():
    device = (Emitter("fsk", 18, 0.08 * RATE_HZ, 0.27 * RATE_HZ, pause_seconds=0.03),)
    later = make_samples(2, 0.3, start_seconds=2, extra_emitters=device)
    assert get_verdict(run_monitor(later)) == "unfamiliar"
    recording = faults.randomize_phases(
        make_samples(2, 0.6, extra_emitters=device), NOISE_AMPLITUDE
    )
    updated, _ = learn_profile(make_receiver(2), [[recording]], Settings(), base=get_profile(2))
    assert get_verdict(run_monitor(later, profile=updated)) == "clean"


def test_retune_within_the_training_keeps_the_verdict_clean():
    steps = inject_fault(make_samples(2, 1.1), faults.randomize_phases, 0.6, report_retune)
    assert get_verdict(run_monitor(*steps, train_seconds=0.8)) == "clean"


def test_long_training_is_kept_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(builder, "LIMITS", builder.TrainingSetLimits(block_frames=96))
    profile, _ = learn_profile(make_receiver(1), [[make_noise(1, 2000 * 256)]], Settings())
    assert len(profile.get_arrays("training")["measured"]) <= builder.LIMITS.max_block_count * 96


def test_file_of_a_few_milliseconds_can_be_learned():
    first, second = (make_noise(1, 20_000, seed) for seed in (1, 2))
    profile = jamdetect.learn(first, rate_hz=20e6)
    assert jamdetect.detect(second, rate_hz=20e6, profile=profile).verdict == "clean"


def test_training_too_short_for_its_frames_is_refused():
    with pytest.raises(InputError, match=r"1 ms of training is too short.* at least 8\.19 ms"):
        run_monitor(make_noise(1, RATE_HZ), train_seconds=0.001)


def test_training_that_was_mostly_zeros_is_extended_and_no_longer_trusted():
    samples = make_noise(1, to_sample_index(0.6))
    samples[:, : to_sample_index(0.19)] = 0
    events = run_monitor(samples, train_seconds=0.2)
    assert get_health_events(events, "doubtful_training")
    assert get_verdict(events) == "unchanged"


@pytest.mark.parametrize("value", [0, 0.5 + 0.1j, np.nan])
def test_input_without_a_signal_is_unknown(value):
    assert (
        get_verdict(run_monitor(np.full((2, to_sample_index(0.3)), value, "c8"), train_seconds=0.1))
        == "unknown"
    )


@pytest.mark.parametrize("samples", [0, 1, 300, to_sample_index(0.1)])
def test_input_that_ends_within_its_training_is_refused(samples):
    with pytest.raises(InputError, match="too short"):
        run_monitor(make_noise(2, samples), train_seconds=0.1)


@pytest.mark.parametrize("detector", ["map", "energy", "floor", "direction", "jsts"])
@pytest.mark.parametrize("gain", [0.5, 2])
def test_recordings_at_different_gains_keep_the_sensitivity(detector, gain):
    recordings = (
        make_noise(2, to_sample_index(0.1), 1),
        gain * make_noise(2, to_sample_index(0.1), 2),
    )
    profile = jamdetect.learn(*recordings, rate_hz=RATE_HZ, detector=detector)
    samples = make_noise(2, to_sample_index(0.25), 3)
    assert jamdetect.detect(samples, rate_hz=RATE_HZ, profile=profile).verdict == "clean"
    samples[:, to_sample_index(0.15) :] += make_noise(1, to_sample_index(0.1), 4, sigma=0.07)
    assert jamdetect.detect(samples, rate_hz=RATE_HZ, profile=profile).verdict == "jammed"
