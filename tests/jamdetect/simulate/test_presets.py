from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.simulate import (
    ALL_JAMMER_KINDS,
    JAMMER_KINDS,
    PRESETS,
    Renderer,
    ladder,
    make_scenario,
    preset,
    render,
)
from jamdetect.simulate.field_sites import FIELD_SITES


@pytest.mark.parametrize("name", PRESETS)
def test_preset_yields_valid_chunks_and_episodes(name):
    scene = make_scenario(name, seed=2)
    chunk = next(scene.chunks())
    assert (len(chunk), chunk.dtype) == (scene.receiver.antennas, np.complex64)
    assert np.isfinite(chunk).all()
    assert chunk.any()
    assert all(
        0 <= episode.start_sample < episode.stop_sample <= scene.samples
        for episode in scene.episodes()
    )


@pytest.mark.parametrize("rate_hz", [48e3, 61.44e6])
def test_site_scales_to_any_rate_and_keeps_its_first_second_clean(rate_hz):
    scene = preset("mixed", antennas=3, rate_hz=rate_hz)
    episodes = scene.episodes()
    assert Renderer(scene).read(100).shape == (3, 100)
    assert {episode.kind for episode in episodes} == set(JAMMER_KINDS)
    assert episodes[0].start_sample > rate_hz


@pytest.mark.parametrize("name", [*FIELD_SITES, "changing"])
def test_field_site_with_every_jammer_fits_any_rate(name):
    for seed, rate_hz in enumerate([1e3, 48e3, 250e3, 61.44e6]):
        jammers = ladder(ALL_JAMMER_KINDS, [10], rate_hz, seed=seed)
        scene = replace(preset(name, seed, antennas=1, rate_hz=rate_hz), jammers=jammers)
        assert np.isfinite(Renderer(scene).read(100)).all()


def test_ladder_schedules_each_kind_and_level_without_overlap():
    jammers = ladder(["noise", "tone"], [-5, 0, 5], 1e6)
    assert len({(jammer.kind, jammer.jnr_db) for jammer in jammers}) == len(jammers) == 6
    assert all(
        later.start_seconds - earlier.start_seconds > 0.05 for earlier, later in pairwise(jammers)
    )


@pytest.mark.parametrize(
    ("name", "should_clip"), [("gnss-sweep", False), ("gnss-wide-sweep", True)]
)
def test_gnss_jammer_is_periodic_and_spans_the_scene(name, should_clip):
    (samples,), (episode,) = render(preset(name))
    assert (episode.start_sample, episode.stop_sample) == (0, 500_000) == (0, len(samples))
    assert (np.mean(np.abs(samples.real) > 0.99) > 0.02) == should_clip
    lags = np.arange(10, 130)
    autocorrelation = [abs(np.vdot(samples[:20_000], samples[lag : lag + 20_000])) for lag in lags]
    assert lags[np.argmax(autocorrelation)] == 90


def test_drive_by_jammer_starts_below_noise_and_peaks_at_its_jnr():
    scene = preset("drive-by")
    (episode,) = scene.episodes()
    renderer = Renderer(scene)

    def measure_power_dbfs(position):
        renderer.position = position
        return 10 * np.log10(np.var(renderer.read(240_000) / renderer.channel_gains))

    assert measure_power_dbfs(0) == pytest.approx(-31, abs=0.6)
    assert measure_power_dbfs(episode.peak_sample - 120_000) + 31 == pytest.approx(
        episode.jnr_db, abs=2
    )


def test_lora_nodes_start_after_training_and_downlinks_clip():
    scene = preset("lora")
    episodes = scene.episodes()
    assert len(scene.emitters) == 102
    assert {emitter.spreading_factor for emitter in scene.emitters} == set(range(7, 13))
    assert not any(episode.jamming or episode.start_sample < 1e6 for episode in episodes)
    renderer = Renderer(scene)
    renderer.position = max(episodes, key=lambda episode: episode.jnr_db).start_sample
    assert np.mean(np.abs(renderer.read(10_000).real) > 0.99) > 0.2


def test_unknown_name_lists_the_scenes():
    with pytest.raises(InputError, match="quad"):
        preset("quod")
