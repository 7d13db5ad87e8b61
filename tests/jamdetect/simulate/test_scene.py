import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from jamdetect.errors import InputError
from jamdetect.simulate import (
    ALL_JAMMER_KINDS,
    JAMMER_KINDS,
    Emitter,
    Fading,
    FrontEnd,
    Jammer,
    LevelChange,
    Place,
    Renderer,
    RepeatedBuffer,
    Scene,
    render,
    site,
)
from support.ideal_scenes import (
    IDEAL_FRONT_END,
    NOISE_SCENE,
    TRAFFIC_SCENE,
    compute_power_over_noise_db,
    render_sources,
)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 40_000), min_size=1, max_size=5))
def test_samples_are_independent_of_read_sizes(counts):
    jammers = tuple(Jammer(kind, 5, 0.01, 0.06, Place(echo_db=-6)) for kind in ALL_JAMMER_KINDS)
    scene = replace(site(3, antennas=2, restless=True), jammers=jammers)
    renderer = Renderer(scene)
    streamed = np.concatenate([renderer.read(count) for count in counts], axis=1)
    assert np.array_equal(streamed, Renderer(scene).read(sum(counts)))


def test_seek_matches_sequential_read():
    renderer = Renderer(TRAFFIC_SCENE)
    renderer.position = 70_001
    assert np.array_equal(renderer.read(999), render(TRAFFIC_SCENE)[0][:, 70_001:71_000])


def test_different_seeds_give_uncorrelated_samples():
    first, second = (render(replace(NOISE_SCENE, seed=seed))[0] for seed in (1, 2))
    assert abs(np.vdot(first, second)) < 0.01 * np.vdot(first, first).real


def test_memory_does_not_grow_with_the_stream():
    renderer = Renderer(site(1, antennas=1, rate_hz=250e3))
    tracemalloc.start()
    allocated_bytes = []
    for _ in range(2):
        for _ in range(20):
            renderer.position += 1_000_000
            renderer.read(10)
        allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert allocated_bytes[1] < 1.1 * allocated_bytes[0]


@pytest.mark.parametrize("kind", JAMMER_KINDS)
def test_jammer_has_its_jnr_and_is_confined_to_its_episode(kind):
    added, (episode,) = render_sources(TRAFFIC_SCENE, jammers=(Jammer(kind, 7, 0.02, 0.06),))
    active_indices = np.flatnonzero(added[0])
    assert compute_power_over_noise_db(added[:, active_indices], axis=1) == pytest.approx(
        7, abs=0.2
    )
    assert (active_indices[0], active_indices[-1] + 1) == (
        episode.start_sample,
        episode.stop_sample,
    )
    assert (episode.kind, episode.jnr_db) == (kind, 7)


def test_partial_band_noise_occupies_the_episode_band():
    added, (episode,) = render_sources(
        NOISE_SCENE, jammers=(Jammer(offset_hz=-2e5, bandwidth_hz=1e5),)
    )
    frequencies, density = signal.welch(added[0], 1e6, nperseg=1024, return_onesided=False)
    assert (episode.low_hz, episode.high_hz) == (-2.5e5, -1.5e5)
    assert density[np.abs(frequencies + 2e5) < 5.2e4].sum() > 0.98 * density.sum()


def test_reactive_jammer_is_triggered_by_traffic():
    jamming, _ = render_sources(TRAFFIC_SCENE, jammers=(Jammer("reactive"),))
    traffic, _ = render_sources(
        replace(TRAFFIC_SCENE, emitters=()), emitters=TRAFFIC_SCENE.emitters
    )
    assert 0.2 < np.mean(jamming[0] != 0) < 0.9
    assert np.mean((jamming[0, 20:] != 0) == (traffic[0, :-20] != 0)) > 0.995


def test_reactive_jammer_without_traffic_has_no_episode():
    assert replace(NOISE_SCENE, jammers=(Jammer("reactive"),)).episodes() == []


def test_bearing_rotates_at_turn_rate():
    place = Place(bearing_deg=-20, turn_deg_per_second=10)
    renderer = Renderer(replace(NOISE_SCENE, jammers=(Jammer("tone", 40, place=place),)))
    for seconds, bearing_deg in ((0, -20), (5, 30)):
        renderer.position = seconds * 1_000_000
        left, right, *_ = renderer.read(1000)
        sine = np.angle(np.vdot(left, right)) / (2 * np.pi * 0.17 * 868e6 / 299_792_458)
        assert np.degrees(np.arcsin(sine)) == pytest.approx(bearing_deg, abs=0.5)


def test_echo_is_delayed_copy_and_preserves_total_power():
    place = Place(0, echo_db=-6, echo_bearing_deg=40, echo_delay_samples=5)
    added, _ = render_sources(NOISE_SCENE, jammers=(Jammer(place=place),))
    echo_correlation = abs(np.vdot(added[0, :-5], added[0, 5:]) / np.vdot(added[0], added[0]))
    assert echo_correlation == pytest.approx(0.5 / 1.25, abs=0.02)
    assert compute_power_over_noise_db(added) == pytest.approx(10, abs=0.1)


def test_scatter_gives_each_burst_its_own_signature():
    def compute_eigenvalue_ratio(scatter):
        added, _ = render_sources(NOISE_SCENE, emitters=(Emitter(place=Place(scatter=scatter)),))
        *_, second, first = np.linalg.eigvalsh(np.cov(added))
        return second / first

    assert compute_eigenvalue_ratio(0) < 1e-6 < 1e-2 < compute_eigenvalue_ratio(0.3)


def test_level_is_interpolated_between_breakpoints():
    jammer = Jammer("tone", 10, levels_db=((0, -20), (0.06, 5), (0.1, -15)))
    added, (episode,) = render_sources(NOISE_SCENE, jammers=(jammer,))
    assert compute_power_over_noise_db(added[:, [0, 30_000, 80_000]], axis=0) == pytest.approx(
        [-10, 2.5, 5], abs=0.05
    )
    assert (episode.jnr_db, episode.peak_sample) == (15, 60_000)


def test_fading_varies_the_level_and_keeps_its_mean():
    added, _ = render_sources(NOISE_SCENE, jammers=(Jammer("tone", 10, fading_hz=2000),))
    assert compute_power_over_noise_db(added) == pytest.approx(10, abs=0.5)
    assert np.ptp(compute_power_over_noise_db(added, axis=0)) > 10


def test_new_jammers_take_effect_at_the_next_sample():
    renderer = Renderer(TRAFFIC_SCENE)
    before = renderer.read(1234)
    renderer.set_jammers([Jammer("tone", 20)])
    assert np.array_equal(before, render(TRAFFIC_SCENE)[0][:, :1234])
    jammed, _ = render(replace(TRAFFIC_SCENE, jammers=(Jammer("tone", 20),)))
    assert np.array_equal(renderer.read(100), jammed[:, 1234:1334])


def test_delayed_emitter_bursts_are_ground_truth_episodes():
    added, episodes = render_sources(NOISE_SCENE, emitters=(Emitter("fsk", start_seconds=0.03),))
    episode_mask = np.zeros(NOISE_SCENE.samples, bool)
    for episode in episodes:
        episode_mask[episode.start_sample : episode.stop_sample] = True
    assert np.array_equal(episode_mask, added[0] != 0)
    assert episodes[0].start_sample >= 30_000
    assert {(episode.kind, episode.jamming) for episode in episodes} == {("transmitter", False)}


def test_front_end_has_its_roll_off_mismatch_dc_and_spur():
    front_end = FrontEnd(roll_off_db=8, drift_db=0, dc_db=3, spurs=((125e3, -5),))
    renderer = Renderer(replace(NOISE_SCENE, front_end=front_end))
    samples = renderer.read(200_000)
    assert compute_power_over_noise_db(samples.mean(axis=1)) == pytest.approx(3, abs=0.1)
    matched = (samples - samples.mean(axis=1, keepdims=True)) / renderer.channel_gains[:, None]
    assert (
        np.ptp(compute_power_over_noise_db(matched, axis=1))
        < 0.1
        < np.ptp(compute_power_over_noise_db(samples, axis=1))
    )
    _, density = signal.welch(matched, nperseg=64, return_onesided=False, detrend=False)
    density = density.mean(axis=0)
    assert 10 * np.log10(density[2] / density[32]) == pytest.approx(8, abs=0.3)
    assert density.argmax() == 8


def test_gain_drifts_within_its_bound():
    renderer = Renderer(replace(NOISE_SCENE, front_end=replace(IDEAL_FRONT_END, drift_db=1)))
    levels_db = []
    for seconds in range(0, 60, 2):
        renderer.position = seconds * 1_000_000
        levels_db.append(compute_power_over_noise_db(renderer.read(20_000)))
    assert 1 < np.ptp(levels_db) < 2.1


def test_adc_quantizes_and_clips():
    front_end = FrontEnd(noise_dbfs=-20, bits=8)
    samples, _ = render(replace(NOISE_SCENE, front_end=front_end, jammers=(Jammer(jnr_db=20),)))
    assert set(np.unique(samples.view(np.float32) * 128)) == set(range(-128, 128))


@pytest.mark.parametrize(
    ("factory", "expected_message"),
    [
        (lambda: Jammer("laser"), "no jammer 'laser'"),
        (lambda: Jammer(jnr_db=float("nan")), "jnr_db"),
        (lambda: Jammer(seconds=0), r"seconds\) must be positive, got 0"),
        (lambda: Jammer(duty=2), r"duty must be in \(0, 1\], got 2"),
        (lambda: Jammer("custom"), "needs a waveform"),
        (lambda: Jammer(modulation="am"), "modulation must be .* got 'am'"),
        (lambda: Jammer(tone_count=1), "tone_count"),
        (lambda: Jammer(rise_fraction=1), "rise_fraction"),
        (lambda: Emitter(period_seconds=0.001), "period_seconds must exceed"),
        (lambda: Emitter(start_seconds=2, stop_seconds=1), "stop_seconds must exceed"),
        (lambda: Fading(doppler_hz=-1), "doppler_hz"),
        (lambda: LevelChange(0, ramp_seconds=-1), "ramp_seconds"),
        (lambda: RepeatedBuffer(0, 0), "sample_count"),
        (lambda: Renderer(Scene(front_end=FrontEnd(agc_seconds=60))), "agc_seconds"),
        (lambda: Renderer(Scene(emitters=(Emitter(hop_offsets_hz=(0, 45e4)),))), "does not fit"),
        (
            lambda: Renderer(Scene(jammers=(Jammer("triangle", offset_hz=2e6, bandwidth_hz=1e6),))),
            "never enters",
        ),
        (lambda: Emitter("am"), "modulation must be .* got 'am'"),
        (lambda: Place(echo_delay_samples=100), "echo_delay_samples"),
        (lambda: Scene(seconds=-1), "seconds must be .* got -1"),
        (lambda: Renderer(Scene(emitters=(Emitter(offset_hz=45e4),))), "does not fit"),
        (lambda: Renderer(Scene(jammers=(Jammer("tone", offset_hz=868e6),))), "offset_hz"),
        (lambda: Renderer(Scene(jammers=(Jammer("lookalike"),))), "imitate"),
    ],
)
def test_invalid_scene_raises_error_naming_the_parameter(factory, expected_message):
    with pytest.raises(InputError, match=expected_message):
        factory()
