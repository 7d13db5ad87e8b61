from dataclasses import replace

import numpy as np
import pytest

from jamdetect.simulate import (
    Emitter,
)
from support.ideal_scenes import (
    NOISE_SCENE,
    measure_frequencies,
    render_sources,
)


def render_emitter(emitter):
    added, episodes = render_sources(NOISE_SCENE, emitters=(emitter,))
    return added[0], episodes


def test_each_burst_is_on_one_of_the_hop_offsets():
    emitter = Emitter("carrier", 30, pause_seconds=0.002, start_seconds=1e-3)
    added, episodes = render_emitter(replace(emitter, hop_offsets_hz=(-2e5, 1e5)))
    assert {episode.low_hz for episode in episodes} == {-2e5, 1e5}
    for episode in episodes:
        frequencies = measure_frequencies(added[episode.start_sample : episode.stop_sample])
        assert frequencies == pytest.approx(episode.low_hz / 1e6, abs=1e-4)


def test_burst_starts_with_its_preamble():
    emitter = Emitter("ook", burst_seconds=(0.004, 0.004), preamble_seconds=0.001)
    added, episodes = render_emitter(replace(emitter, start_seconds=1e-3))
    envelope = np.abs(added[episodes[0].start_sample : episodes[0].stop_sample])
    assert np.ptp(envelope[:1000]) < 1e-3 * envelope[0] < 1e-3 * np.ptp(envelope[1000:])


@pytest.mark.parametrize("burst_seconds", [None, (0.001, 0.002)])
def test_emitter_transmits_only_between_start_and_stop(burst_seconds):
    emitter = Emitter(burst_seconds=burst_seconds, pause_seconds=0.001)
    added, _ = render_emitter(replace(emitter, start_seconds=0.02, stop_seconds=0.05))
    first_index, *_, last_index = np.flatnonzero(added)
    assert 20_000 <= first_index < 28_000 < 42_000 < last_index < 50_000


def test_periodic_emitter_has_one_burst_in_each_period():
    emitter = Emitter("impulse", burst_seconds=(1e-5, 3e-5), pause_seconds=2e-5)
    _, episodes = render_emitter(replace(emitter, period_seconds=2e-4, start_seconds=0.01))
    delays = np.array([episode.start_sample for episode in episodes]) - range(10_000, 100_000, 200)
    assert (delays.min(), delays.max()) == (0, 19)


def test_carrier_drifts_sinusoidally():
    spur = Emitter("carrier", 30, offset_hz=1e5, burst_seconds=None)
    added, _ = render_emitter(replace(spur, drift_hz=2e4, drift_seconds=0.08))
    expected = 0.1 + 0.02 * np.sin(2 * np.pi * np.arange(99_999) / 80_000)
    assert np.allclose(measure_frequencies(added), expected, atol=3e-4)
