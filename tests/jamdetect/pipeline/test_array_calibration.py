from dataclasses import replace

import numpy as np
import pytest

from jamdetect import detect, learn
from jamdetect.errors import InputError
from jamdetect.pipeline.array_calibration import calibrate_array
from jamdetect.profile import load_profile, save_profile
from jamdetect.recordings import open_recording
from jamdetect.simulate import Renderer
from support.array_scenes import (
    LINEAR_ARRAY,
    TUNING,
    get_profile,
    make_jammer,
    make_samples,
    make_scene,
)

SOURCE = make_jammer(jnr_db=20, bearing_deg=20)
GAINS = Renderer(make_scene(calibrated=False)).channel_gains


def run_calibration(samples, bearing_deg=20):
    recording = open_recording(samples, **TUNING)
    return calibrate_array(recording, get_profile(calibrated=False), LINEAR_ARRAY, bearing_deg)


@pytest.mark.parametrize("kind", ["noise", "tone"])
def test_gains_are_detected_among_traffic(kind):
    result = run_calibration(make_samples(replace(SOURCE, kind=kind), calibrated=False))
    np.testing.assert_allclose(result.calibration.gains, GAINS / GAINS[0], atol=0.02)
    assert result.is_phase_verified
    assert result.is_wideband == (kind == "noise")


def test_splitter_shows_a_longer_cable():
    samples = make_samples(
        make_jammer(jnr_db=20, bearing_deg=0), calibrated=False, emitters=()
    ).copy()
    late = np.exp(-2j * np.pi * 0.4 * np.fft.fftfreq(samples.shape[1]))
    samples[2] = np.fft.ifft(np.fft.fft(samples[2]) * late)
    result = run_calibration(samples, None)
    np.testing.assert_allclose(result.calibration.delays_samples, [0, 0, 0.4, 0], atol=0.05)
    np.testing.assert_allclose(result.calibration.gains, GAINS / GAINS[0], atol=0.03)
    assert not result.is_phase_verified


def test_calibration_gives_bearings_after_saving_and_after_an_update(tmp_path):
    save_profile(run_calibration(make_samples(SOURCE, calibrated=False)).profile, tmp_path / "site")
    saved = load_profile(tmp_path / "site")
    turned = make_samples(calibrated=False) * np.exp(1j * np.arange(4, dtype=np.float32))[:, None]
    for known in saved, learn(turned, update=saved, **TUNING):
        [end] = detect(
            make_samples(make_jammer(), calibrated=False), profile=known, **TUNING
        ).jamming
        assert end.bearing_deg == pytest.approx(40, abs=1)


@pytest.mark.parametrize(
    ("jammers", "cause"),
    [
        ((), "found no source"),
        ((replace(SOURCE, jnr_db=4.5),), "over the noise"),
        ((replace(SOURCE, jnr_db=65),), "clips"),
        ((SOURCE, make_jammer(jnr_db=18, bearing_deg=-40)), "several sources"),
    ],
)
def test_unsuitable_source_is_refused(jammers, cause):
    with pytest.raises(InputError, match=cause):
        run_calibration(make_samples(*jammers, calibrated=False))


def test_phases_that_are_not_the_profiles_are_refused():
    with pytest.raises(InputError, match=r"phases have changed|several sources"):
        run_calibration(make_samples(SOURCE))
