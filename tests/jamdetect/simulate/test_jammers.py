from dataclasses import replace

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.simulate import (
    CustomWaveform,
    Emitter,
    Jammer,
    LevelChange,
    compute_sinr_loss_db,
)
from support.ideal_scenes import (
    IDEAL_FRONT_END,
    NOISE_SCENE,
    TRAFFIC_SCENE,
    compute_power_over_noise_db,
    measure_frequencies,
    render_sources,
)


@pytest.mark.parametrize(
    ("name", "expected_kind"),
    [
        ("multitone", "multitone"),
        ("hopping", "hopping"),
        ("modulated", "modulated"),
        ("fm-noise", "noise"),
        ("triangle", "chirp"),
        ("free-running", "chirp"),
        ("random-pulsed", "pulsed"),
        ("repeater", "reactive"),
    ],
)
def test_extended_kind_has_its_jnr_and_truth_kind(name, expected_kind):
    added, (episode,) = render_sources(TRAFFIC_SCENE, jammers=(Jammer(name, 7, 0.02, 0.06),))
    active_indices = np.flatnonzero(added[0])
    assert compute_power_over_noise_db(added[:, active_indices]) == pytest.approx(7, abs=0.2)
    assert (episode.start_sample, episode.stop_sample - 1) == tuple(active_indices[[0, -1]])
    assert (episode.kind, episode.name) == (expected_kind, name)


@pytest.mark.parametrize("kind", ["chirp", "triangle", "free-running"])
def test_sweep_has_the_period_and_rate_of_its_episode(kind):
    jammer = Jammer(kind, 30, bandwidth_hz=4e5, period_seconds=1e-3, rise_fraction=0.8)
    added, (episode,) = render_sources(NOISE_SCENE, jammers=(jammer,))
    frequencies_hz = 1e6 * measure_frequencies(added[0])
    cycle_count = np.abs(np.fft.rfft(frequencies_hz)).argmax()
    assert episode.period_seconds == pytest.approx(0.1 / cycle_count)
    slope = 1e6 * np.median(frequencies_hz[10:] - frequencies_hz[:-10]) / 10
    assert episode.sweep_rate_hz_per_second == pytest.approx(slope, rel=0.08)


def test_random_pulses_have_their_duty_cycle_and_mean_period():
    jammer = Jammer("random-pulsed", period_seconds=2e-4, duty=0.3)
    added, (episode,) = render_sources(NOISE_SCENE, jammers=(jammer,))
    gate = added[0] != 0
    intervals = np.diff(np.flatnonzero(gate[1:] & ~gate[:-1]))
    assert gate.mean() == pytest.approx(episode.duty_cycle, abs=0.03)
    assert intervals.mean() == pytest.approx(200, rel=0.15)
    assert intervals.std() > 60


def test_repeater_transmits_a_delayed_copy_of_the_traffic():
    emitters = (Emitter(snr_db=10, spread_db=0),)
    traffic, _ = render_sources(NOISE_SCENE, emitters=emitters)
    scene = replace(NOISE_SCENE, emitters=emitters)
    repeated, _ = render_sources(scene, jammers=(Jammer("repeater", delay_seconds=1e-4),))
    assert abs(np.corrcoef(traffic[0, :-100], repeated[0, 100:])[0, 1]) > 0.999


def test_creeping_jammer_rises_to_its_jnr():
    added, (episode,) = render_sources(NOISE_SCENE, jammers=(Jammer("creeping", 20, 0, 0.1),))
    levels_db = compute_power_over_noise_db(added[0].reshape(100, -1), axis=1)
    assert np.polyfit(np.arange(100) + 0.5, levels_db, 1) == pytest.approx([0.3, -10], rel=0.02)
    assert episode.jnr_db == pytest.approx(20, abs=0.01)


def test_custom_waveform_repeats_and_has_its_jnr_outside_its_pauses():
    jammer = Jammer("custom", 10, waveform=CustomWaveform(np.array([0, 0, 0, 5j, 5])))
    added, (episode,) = render_sources(NOISE_SCENE, jammers=(jammer,))
    assert np.array_equal(added[0] != 0, np.arange(100_000) % 5 >= 3)
    assert compute_power_over_noise_db(added[:, 3::5]) == pytest.approx(10, abs=0.01)
    assert episode.start_sample == 3


@pytest.mark.parametrize("samples", [[], [0, 0], [1, np.nan], [[1, 1]]])
def test_invalid_custom_waveform_is_rejected(samples):
    with pytest.raises(InputError, match="waveform"):
        CustomWaveform(np.array(samples))


@pytest.mark.parametrize("kind", ["noise", "pulsed", "reactive", "triangle"])
def test_sinr_loss_follows_the_density_while_the_jammer_is_on(kind):
    jammer = Jammer(kind, 10, offset_hz=1e5, bandwidth_hz=4e5, period_seconds=1e-3)
    scene = replace(TRAFFIC_SCENE, jammers=(jammer,))
    losses_db = compute_sinr_loss_db(scene, 0, [0, -5e5, -4e5], [2e5, 5e5, -3e5])
    assert losses_db == pytest.approx(10 * np.log10([1 + 10 / 0.4, 1 + 10, 1]), abs=0.3)


def test_sinr_loss_is_relative_to_the_changed_floor():
    front_end = replace(IDEAL_FRONT_END, level_changes=(LevelChange(-1, noise_db=10),))
    scene = replace(NOISE_SCENE, jammers=(Jammer("noise", 10),), front_end=front_end)
    assert compute_sinr_loss_db(scene, 0, -1e5, 1e5) == pytest.approx(3.01, abs=0.05)
