from dataclasses import replace

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.geometry import Geometry
from jamdetect.ground_truth import read_episodes
from jamdetect.recordings import open_recording
from jamdetect.simulate import Emitter, Jammer, Place, as_recording, inject, measure_noise_floor
from support.ideal_scenes import IDEAL_FRONT_END, NOISE_POWER, NOISE_SCENE

NOISE_POWERS = np.array([1e-4, 4e-4])
BURST_MASK = np.arange(200_000) % 10_000 < 7_000


@pytest.fixture(scope="module")
def samples():
    """Noise with a strong DC offset, plus a strong carrier at a duty cycle of 70%."""
    noise = np.random.default_rng(1).normal(0, 0.5**0.5, (2, 200_000, 2)) @ [1, 1j]
    traffic = 10 * BURST_MASK * np.exp(1j * np.arange(200_000))
    return ((noise + traffic + 5) * np.sqrt(NOISE_POWERS)[:, None]).astype(np.complex64)


def make_recording(samples):
    return open_recording(samples, rate_hz=1e6, frequency_hz=299_792_458.0)


def test_floor_ignores_traffic_dc_zeros_and_non_finite_samples(samples):
    corrupted = samples.copy()
    corrupted[:, :50_000], corrupted[:, 60_000:61_000] = 0, np.nan
    assert measure_noise_floor(make_recording(corrupted)) == pytest.approx(NOISE_POWERS, rel=0.03)


@pytest.mark.parametrize(("bandwidth_hz", "offset_hz"), [(0, 1e5), (1e5, -2e5), (5e5, 0)])
def test_floor_excludes_continuous_carrier(bandwidth_hz, offset_hz):
    modulation = "qpsk" if bandwidth_hz else "carrier"
    link = Emitter(modulation, 15, bandwidth_hz, offset_hz, burst_seconds=None)
    floor = measure_noise_floor(as_recording(replace(NOISE_SCENE, emitters=(link,))))
    assert floor == pytest.approx(NOISE_POWER, rel=0.05)


def test_floor_includes_the_whole_passband_of_a_receiver_with_roll_off():
    scene = replace(NOISE_SCENE, front_end=replace(IDEAL_FRONT_END, roll_off_db=10))
    assert measure_noise_floor(as_recording(scene)) == pytest.approx(NOISE_POWER, rel=0.03)


@pytest.mark.parametrize(
    "compute_gain", [lambda f: np.exp(-8 * f**2), lambda f: np.where(np.abs(f) < 0.3, 1, 1e-4)]
)
def test_floor_includes_the_passband_of_a_narrow_filter(compute_gain):
    noise = np.random.default_rng(1).normal(size=(100_000, 2)) @ [1, 1j]
    filtered = np.fft.ifft(np.fft.fft(noise) * compute_gain(np.fft.fftfreq(noise.size)))
    floor = measure_noise_floor(make_recording(filtered.astype(np.complex64)))
    assert floor == pytest.approx(filtered.var(), rel=0.05)


@pytest.mark.parametrize(
    "kind", ["noise", "tone", "chirp", "pulsed", "reactive", "repeater", "hopping"]
)
def test_jammer_has_its_jnr_in_each_channel_and_is_confined_to_its_episode(samples, kind):
    jammed = inject(make_recording(samples), [Jammer(kind, 12, 0.05, 0.1)])
    added = jammed.read() - samples
    (episode,) = read_episodes(jammed)
    active_indices = np.flatnonzero(added[0])
    jnr_db = 10 * np.log10(np.mean(np.abs(added[:, active_indices]) ** 2, axis=1) / NOISE_POWERS)
    assert jnr_db == pytest.approx([12, 12], abs=0.3)
    assert (active_indices[0], active_indices[-1] + 1) == (
        episode.start_sample,
        episode.stop_sample,
    )


def test_reactive_jammer_is_triggered_by_recorded_bursts(samples):
    added = inject(make_recording(samples), [Jammer("reactive")]).read() - samples
    assert np.mean((added[0] != 0) == BURST_MASK) > 0.98


def test_partial_read_equals_slice_of_full_read(samples):
    jammed = inject(make_recording(samples), [Jammer("reactive", place=Place(echo_db=-3))])
    assert np.allclose(jammed.read(33_333, 999), jammed.read()[:, 33_333:34_332], atol=1e-6)


def test_jammer_arrives_from_its_bearing_if_geometry_is_given(samples):
    jammers = [Jammer(place=Place(30))]
    jammed = inject(make_recording(samples), jammers, geometry=Geometry.linear(2, 0.5))
    assert np.angle(np.vdot(*(jammed.read() - samples))) == pytest.approx(np.pi / 2, abs=1e-3)
    assert read_episodes(jammed)[0].bearing_deg == 30
    assert read_episodes(inject(make_recording(samples), jammers))[0].bearing_deg is None


def test_invalid_injection_raises_error_naming_the_cause(samples):
    recording = make_recording(samples)
    with pytest.raises(InputError, match=r"lasts only 0\.2 s"):
        inject(recording, [Jammer(start_seconds=1)])
    with pytest.raises(InputError, match="no noise"):
        inject(make_recording(0 * samples), [Jammer()])
    untuned = replace(recording, receiver=replace(recording.receiver, frequency_hz=None))
    with pytest.raises(InputError, match="--frequency"):
        inject(untuned, [Jammer()], geometry=Geometry.linear(2, 0.5))
