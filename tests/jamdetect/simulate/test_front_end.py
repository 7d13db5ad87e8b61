from dataclasses import replace

import numpy as np
import pytest

from jamdetect.simulate import (
    Jammer,
    LevelChange,
    Renderer,
    RepeatedBuffer,
    render,
)
from support.ideal_scenes import (
    IDEAL_FRONT_END,
    NOISE_SCENE,
    TRAFFIC_SCENE,
    compute_power_over_noise_db,
    measure_frequencies,
    render_sources,
)

NOISE_JAMMER = Jammer("noise", 20, 0.05)


def make_scene(scene=NOISE_SCENE, jammers=(), **impairments):
    return replace(scene, jammers=jammers, front_end=replace(IDEAL_FRONT_END, **impairments))


def test_automatic_gain_restores_the_power_after_its_window():
    samples, _ = render(make_scene(jammers=(NOISE_JAMMER,), agc_seconds=0.01))
    before, onset, after = samples[:, :50_000], samples[:, 50_000:50_100], samples[:, 60_200:]
    assert compute_power_over_noise_db(before, axis=1) == pytest.approx(0, abs=0.1)
    assert compute_power_over_noise_db(onset) > 17
    assert compute_power_over_noise_db(after, axis=1) == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize(
    "impairments",
    [
        {"agc_seconds": 0.05},
        {"repeated_buffer": RepeatedBuffer(0.01, 40_001)},
        {"level_changes": (LevelChange(0.06, 0.03, noise_db=9),), "crystal_drift_hz": 1e3},
    ],
)
def test_seek_matches_sequential_read(impairments):
    scene = make_scene(TRAFFIC_SCENE, (NOISE_JAMMER,), **impairments)
    renderer = Renderer(scene)
    renderer.position = 70_001
    assert np.array_equal(renderer.read(999), render(scene)[0][:, 70_001:71_000])


def test_two_bit_samples_have_four_symmetric_levels():
    samples, _ = render(make_scene(noise_dbfs=-3.01, bits=2, mid_rise=True))
    levels, counts = np.unique(samples.view(np.float32), return_counts=True)
    assert levels.tolist() == [-0.75, -0.25, 0.25, 0.75]
    assert counts / counts.sum() == pytest.approx([0.159, 0.341, 0.341, 0.159], abs=0.003)


def test_crystal_offset_shifts_received_signals():
    tone = Jammer("tone", 50, offset_hz=1e5)
    samples, _ = render(make_scene(jammers=(tone,), crystal_offset_hz=-3e4))
    assert np.allclose(measure_frequencies(samples[0]), 0.07, atol=0.005)


def test_startup_transient_decays():
    samples, _ = render(make_scene(startup_seconds=0.002))
    assert compute_power_over_noise_db(samples[:, :100]) == pytest.approx(25, abs=1)
    assert compute_power_over_noise_db(samples[:, 20_000:]) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("field", "noise_db", "signal_db"), [("gain_db", 6, 6), ("noise_db", 6, 0), ("signal_db", 0, 6)]
)
def test_level_change_scales_its_components_while_it_holds(field, noise_db, signal_db):
    scene = make_scene(level_changes=(LevelChange(0.02, 0.01, 0.04, **{field: 6}),))
    signal, _ = render_sources(scene, jammers=(Jammer("tone", 0),))
    for samples, expected_db in ((render(scene)[0], noise_db), (signal, signal_db)):
        spans = samples[:, :20_000], samples[:, 30_000:70_000], samples[:, 80_000:]
        levels_db = list(map(compute_power_over_noise_db, spans))
        assert levels_db == pytest.approx([0, expected_db, 0], abs=0.1)


def test_repeated_buffer_replaces_only_its_interval():
    expected, _ = render(NOISE_SCENE)
    expected[:, 30_000:70_000] = np.tile(expected[:, 30_000:35_000], 8)
    samples, _ = render(make_scene(repeated_buffer=RepeatedBuffer(0.03, 5000, 0.04)))
    assert np.array_equal(samples, expected)
