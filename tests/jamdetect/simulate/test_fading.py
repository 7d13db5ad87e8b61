from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from jamdetect.geometry import Geometry
from jamdetect.simulate import (
    Emitter,
    Fading,
    Place,
)
from support.ideal_scenes import (
    NOISE_SCENE,
    render_sources,
)

SLOW_SCENE = replace(NOISE_SCENE, geometry=Geometry.linear(2, 0.17), rate_hz=1e3, seconds=60)


def render_gains(fading, seed=1):
    """Return the channel's gain at each millisecond, shaped (antennas, samples)."""
    carrier = Emitter("carrier", 20, place=Place(fading=fading), burst_seconds=None)
    return render_sources(replace(SLOW_SCENE, seed=seed), emitters=(carrier,))[0] / 0.01


@pytest.mark.parametrize("k_factor_db", [-np.inf, 0, 10])
def test_fading_has_unit_power_and_its_k_factor(k_factor_db):
    gains = np.vstack([render_gains(Fading(k_factor_db, 10), seed) for seed in range(4)])
    assert np.mean(np.abs(gains) ** 2) == pytest.approx(1, abs=0.1)
    assert gains.var(axis=1).mean() == pytest.approx(1 / (1 + 10 ** (k_factor_db / 10)), rel=0.1)


def test_autocorrelation_follows_clarke_model():
    gains = np.array([render_gains(Fading(-np.inf, 10), seed)[0] for seed in range(12)])
    for lag in (10, 38, 61):
        correlation = np.mean(gains[:, lag:] * gains[:, :-lag].conj()).real
        assert correlation == pytest.approx(special.j0(2 * np.pi * 10 * lag / 1e3), abs=0.12)


def test_shadowing_has_its_deviation_and_is_common_to_the_antennas():
    levels_db = 20 * np.log10(np.abs(render_gains(Fading(100, 4, 5, shadowing_seconds=0.2))))
    assert levels_db.std() == pytest.approx(5, rel=0.15)
    assert np.allclose(*levels_db, atol=0.01)


def test_channels_change_together_and_only_during_walks():
    fading = Fading(0, 5, walk_interval_seconds=4)
    first_mask, second_mask = (
        np.abs(np.diff(render_gains(fading, seed)[0])) > 1e-5 for seed in (1, 2)
    )
    assert 0.15 < first_mask.mean() < 0.4
    assert np.mean(first_mask == second_mask) > 0.99


def test_gain_is_continuous_across_blocks_and_walks():
    gains = render_gains(Fading(0, 2, 2, walk_interval_seconds=3))
    assert np.abs(np.diff(gains)).max() < 0.1
