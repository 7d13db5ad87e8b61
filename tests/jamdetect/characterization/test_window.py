from dataclasses import replace

import numpy as np
import pytest

from jamdetect import detect
from jamdetect.simulate import Emitter, Jammer, Place, as_recording, ladder, preset, render, site
from jamdetect.simulate.sites import MIXED_MODULATIONS

KINDS = ["noise", "tone", "chirp", "pulsed", "reactive"]


def detect_scene(scene, train_seconds=1.0):
    return detect(as_recording(scene), train_seconds=train_seconds)


@pytest.mark.parametrize("antennas", [3, 4, 8])
def test_nine_of_ten_jammers_are_classified_and_all_jnrs_are_accurate(antennas):
    jammers = ladder(KINDS, [10, 25], 1e6, seconds=0.04, seed=antennas)
    scene = replace(site(antennas, antennas=antennas), jammers=jammers)
    ends = detect_scene(replace(scene, seconds=jammers[-1].start_seconds + 0.1)).jamming
    assert sum(end.kind == jammer.kind for end, jammer in zip(ends, jammers, strict=True)) >= 9
    assert [end.jnr_db for end in ends] == pytest.approx([j.jnr_db for j in jammers], abs=2)


@pytest.mark.parametrize("seed", [2, 16])
def test_weak_continuous_noise_under_dense_traffic_has_correct_kind_and_jnr(seed):
    scene = replace(site(seed, antennas=2, seconds=1.3), jammers=(Jammer("noise", 0.0, 1.1, 0.1),))
    [end] = detect_scene(scene).ends
    assert (end.kind, end.jnr_db) == ("noise", pytest.approx(0, abs=2))


@pytest.mark.parametrize(("antennas", "duty"), [(4, 0.02), (1, 0.25), (1, 0.5)])
def test_short_and_long_pulses_are_pulsed(antennas, duty):
    jammer = Jammer("pulsed", 15.0, 1.1, 0.1, period_seconds=0.001, duty=duty)
    [end] = detect_scene(replace(site(antennas=antennas, seconds=1.3), jammers=(jammer,))).jamming
    assert (end.kind, end.jnr_db) == ("pulsed", pytest.approx(15, abs=2))


@pytest.mark.parametrize("antennas", [1, 4])
@pytest.mark.parametrize("modulation", MIXED_MODULATIONS)
def test_unknown_modulated_transmitter_is_not_jamming(modulation, antennas):
    device = Emitter(modulation, 18.0, 1e5, 2e5, Place(echo_db=-15.0), (0.002, 0.02), 0.1, 3.0, 1.1)
    scene = site(3, antennas=antennas, seconds=1.8)
    assert detect_scene(replace(scene, emitters=(*scene.emitters, device))).verdict == "unfamiliar"


@pytest.mark.parametrize("antennas", [1, 4])
def test_partial_band_noise_is_jamming(antennas):
    jammer = Jammer("noise", 15.0, 1.1, 0.1, offset_hz=-2e5, bandwidth_hz=3e5)
    [end] = detect_scene(replace(site(antennas=antennas, seconds=1.3), jammers=(jammer,))).jamming
    assert end.kind == "noise"
    assert (end.low_hz, end.high_hz) == pytest.approx((-3.5e5, -0.5e5), abs=4e4)


def test_constant_envelope_wideband_noise_is_jamming():
    samples, _ = render(site(antennas=1, seconds=1.3))
    phase_cycles = np.random.default_rng(1).random(100_000)
    samples[0, 1_100_000:1_200_000] += samples.std() * np.exp(2j * np.pi * phase_cycles)
    assert [end.kind for end in detect(samples, rate_hz=1e6, train_seconds=1).jamming] == ["noise"]


def test_modulation_narrower_than_spectral_line_is_not_tone():
    device = Emitter("qpsk", 25.0, 2500.0, 5e4, burst_seconds=(0.2, 0.3), start_seconds=1.1)
    scene = site(antennas=1, rate_hz=250e3, emitters=0)
    assert detect_scene(replace(scene, emitters=(device,))).verdict == "unfamiliar"


def test_persistent_tone_near_center_frequency_is_jamming():
    tone = Jammer("tone", 10.0, 1.2, 0.3, offset_hz=300.0)
    [end] = detect_scene(replace(site(antennas=1, rate_hz=250e3, emitters=0), jammers=(tone,))).ends
    assert (end.kind, end.jamming) == ("tone", True)


def test_lora_nodes_are_not_chirp_jammers():
    result = detect_scene(replace(preset("lora", 2), seconds=20))
    assert len(result.ends) >= 3
    assert not result.jamming


def test_the_last_few_symbols_of_a_lora_packet_are_no_repeating_sweep():
    assert detect_scene(replace(preset("lora", 7), seconds=2.5)).verdict == "unfamiliar"


def test_two_packets_with_short_gap_are_not_narrowband_noise():
    device = Emitter("qpsk", 18.0, 4e5, 2e5, Place(echo_db=-15.0), (0.002, 0.02), 0.15, 3.0, 1.1)
    scene = site(10, seconds=3)
    assert detect_scene(replace(scene, emitters=(*scene.emitters, device))).verdict == "unfamiliar"


@pytest.mark.parametrize("name", ["gnss-sweep", "gnss-wide-sweep"])
def test_gnss_jammer_is_classified_as_chirp_without_reference(name):
    assert [end.kind for end in detect_scene(preset(name), train_seconds=None).jamming] == ["chirp"]


def test_a_passing_vehicle_is_one_jamming_event_with_its_peak():
    scene = preset("drive-by", rate_hz=1e6)
    [jammer] = scene.jammers
    nearest_seconds = max(jammer.levels_db, key=lambda point: point[1])[0]
    [end] = detect_scene(scene).jamming
    assert end.kind == "chirp"
    assert end.peak_sample / scene.rate_hz == pytest.approx(nearest_seconds, abs=0.5)
    assert end.peak_jnr_db == pytest.approx(jammer.jnr_db, abs=3)


def test_jnr_of_long_event_is_not_biased_by_its_peak_window():
    scene = site(2, antennas=1, rate_hz=250e3, seconds=60)
    [end] = detect_scene(replace(scene, jammers=(Jammer("noise", 3.0, 2.0),))).jamming
    assert end.jnr_db == pytest.approx(3, abs=2)
