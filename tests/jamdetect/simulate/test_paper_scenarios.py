from dataclasses import replace

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.simulate import make_scenario, render
from jamdetect.simulate.one_ring import OneRing
from jamdetect.simulate.random_processes import draw_markov_chains
from jamdetect.simulate.uplink import Uplink


def compute_mean_power(values):
    return np.mean(abs(values) ** 2)


def test_markov_chain_has_its_duty_cycle_and_stay_probability():
    is_on = draw_markov_chains(
        np.random.default_rng(1), 2000, 200, duty_cycle=0.05, stay_probability=0.62
    )
    assert is_on.mean() == pytest.approx(0.05, abs=0.003)
    assert is_on[1:][is_on[:-1]].mean() == pytest.approx(0.62, abs=0.015)


def test_ring_covariance_matches_one_ring_integral():
    scene, rng = OneRing(antennas=8, jnr_db=10), np.random.default_rng(2)
    blocks = scene.generate_jamming(rng, np.ones((40_000, 1), bool))
    correlation = blocks.T @ blocks[:, 0].conj() / len(blocks)
    bearing = np.arcsin(-np.angle(correlation[1]) / np.pi)
    sines = np.sin(bearing + np.radians(np.linspace(-5, 5, 1000)))
    integral = np.exp(-1j * np.pi * np.outer(np.arange(8), sines)).mean(axis=1)
    np.testing.assert_allclose(correlation, 10 * integral, atol=0.4)


def test_uplink_power_matches_path_loss():
    uplink = Uplink(device_range_m=(100, 100), jammer_range_m=(200, 200))
    rng, snr_at_100_m = np.random.default_rng(3), 10 ** ((20 - 45 + 101) / 10) / 100**4
    assert compute_mean_power(uplink.generate_traffic(rng, 100)) == pytest.approx(
        1 + 100 * snr_at_100_m, rel=0.03
    )
    for signature, energy in [("one device", 1), ("signed", 2000 / 3)]:
        jamming = replace(uplink, signature=signature).generate_jamming(rng, 300)
        assert compute_mean_power(jamming) == pytest.approx(
            8 * energy * snr_at_100_m / 16, rel=0.06
        )


def test_three_quarters_of_the_papers_jammer_lie_along_the_sum_of_codes():
    uplink = Uplink(jammer_range_m=(200, 200))
    jamming, code_sum = (
        uplink.generate_jamming(np.random.default_rng(4), 200),
        uplink.codebook.sum(axis=1),
    )
    power_fraction = (
        compute_mean_power(jamming @ code_sum)
        / (code_sum @ code_sum)
        / (50 * compute_mean_power(jamming))
    )
    assert power_fraction == pytest.approx(0.75, abs=0.08)


@pytest.mark.parametrize(
    ("name", "strong_jammer"), [("one-ring", {"jnr_db": 60}), ("uplink", {"jammer_dbm": 80})]
)
def test_jamming_is_confined_to_episodes(name, strong_jammer):
    scene = make_scenario(name, 2)
    samples, episodes = render(scene)
    changed_mask = np.any(render(replace(scene, **strong_jammer))[0] != samples, axis=0)
    assert samples.shape == (scene.receiver.antennas, scene.samples)
    assert samples.dtype == np.complex64
    assert len(episodes) == scene.attacks
    for episode in episodes:
        assert changed_mask[[episode.start_sample, episode.stop_sample - 1]].all()
        changed_mask[episode.start_sample : episode.stop_sample] = False
    assert not changed_mask.any()


@pytest.mark.parametrize(
    "factory",
    [lambda: OneRing(duty=0.9, stay=0.1), lambda: Uplink(signature="x"), lambda: Uplink(chips=0)],
)
def test_invalid_scenario_raises_input_error(factory):
    with pytest.raises(InputError):
        factory()
