"""Public recordings: none is jamming, and a jammer that is added to one is found."""

import numpy as np
import pytest
from scipy.io import loadmat

from jamdetect import detect, learn
from jamdetect.recordings import open_recording
from jamdetect.simulate import Jammer, inject
from support.public_recordings import list_public_recordings, open_public_recording

pytestmark = pytest.mark.filterwarnings("ignore:the receiver is clipping")

WEATHER_SENSOR_DIRECTORY = "recordings/rtl_433_tests/TFA-Twin-Plus-30.3049/01"


@pytest.fixture(scope="module")
def weather_sensor(external_data_directory):
    """The profile of three recordings of a weather sensor, and four other recordings."""
    recordings = [
        open_public_recording(
            external_data_directory / WEATHER_SENSOR_DIRECTORY / f"gfile{n:03}.data"
        )
        for n in (1, 2, 3, 4, 5, 10, 20)
    ]
    return learn(*recordings[:3]), recordings[3:]


def test_no_recording_is_jammed_when_self_trained(external_data_directory):
    paths = list_public_recordings(external_data_directory)
    assert len(paths) > 30
    assert [path.name for path in paths if detect(open_public_recording(path)).jamming] == []


@pytest.mark.parametrize("device", ["dsc", "ec3k", "honda_remote", "lacrosse"])
def test_no_recording_is_jammed_against_other_recordings_of_its_device(
    external_data_directory, device
):
    paths = sorted((external_data_directory / "recordings/rtl_433_tests" / device).rglob("*.data"))
    assert len(paths) > 1
    for path in paths:
        profile = learn(*(open_public_recording(other) for other in paths if other != path))
        assert not detect(open_public_recording(path), profile=profile).jamming, path.name


def test_continuous_control_channel_is_clean_against_own_profile(external_data_directory):
    carrier = open_recording(
        external_data_directory / "recordings/sdrminusminus/dmr_tier3_control_48k"
    )
    assert detect(carrier, profile=learn(carrier)).verdict == "clean"


@pytest.mark.parametrize("start_seconds", [0.0, 0.3])
@pytest.mark.parametrize("kind", ["noise", "tone", "chirp", "pulsed"])
def test_injected_jammer_is_detected_in_every_recording(weather_sensor, kind, start_seconds):
    profile, recordings = weather_sensor
    jammed = [inject(recording, [Jammer(kind, 10.0, start_seconds)]) for recording in recordings]
    assert [detect(recording, profile=profile).verdict for recording in jammed] == ["jammed"] * 4


@pytest.mark.parametrize("jnr_db", [10.0, 20.0, 30.0])
def test_cochannel_tone_is_detected(weather_sensor, jnr_db):
    profile, recordings = weather_sensor
    jammed = inject(recordings[0], [Jammer("tone", jnr_db, 0.1, offset_hz=58e3)])
    assert [end.kind for end in detect(jammed, profile=profile).jamming] == ["tone"]


def test_intruder_is_detected_through_measured_eight_antenna_channels(external_data_directory):
    def load_frame(name, variable):
        samples = loadmat(external_data_directory / "recordings/renew" / name)[variable]
        samples -= samples.mean(1, keepdims=True)
        return samples / np.sqrt(np.mean(np.abs(samples) ** 2))

    legitimate = load_frame("mimo_60_145_try_2.mat", "rx_vec_iris")
    intruder = load_frame("rx_mimo_data_08_02.mat", "rx_vec_old_data")
    rng = np.random.default_rng(1)
    received = rng.normal(0, 0.5**0.5, (8, 3_000_000)).view(complex)
    for start in np.cumsum(rng.integers(4_000, 20_000, 100)):
        gain = 10 ** (rng.uniform(17, 23) / 20) * np.exp(2j * np.pi * rng.random())
        received[:, start : start + legitimate.shape[1]] += gain * legitimate
    assert detect(received, rate_hz=1e6, train_seconds=0.8).verdict == "clean"
    received[:, 1_000_000 : 1_000_000 + 5 * intruder.shape[1]] += 10 ** (-5 / 20) * np.tile(
        intruder, 5
    )
    [end] = detect(received, rate_hz=1e6, train_seconds=0.8).ends
    assert end.start_sample == pytest.approx(1_000_000, abs=5_000)
