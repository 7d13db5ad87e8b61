import io
import sys

import numpy as np
import pytest
import soundfile

from jamdetect import detect
from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording
from support.recording_files import write_sigmf

RATE_HZ, IF_HZ = 1_000_000, 240_000
TIMES = np.arange(6000) / RATE_HZ
VALUES = np.random.default_rng(1).integers(-3, 4, 6001).astype(np.int8)


def convert_array(values, intermediate_frequency_hz=IF_HZ):
    return open_recording(
        values, rate_hz=RATE_HZ, intermediate_frequency_hz=intermediate_frequency_hz
    )


@pytest.mark.parametrize(
    ("if_hz", "expected_rate_hz"),
    [(250e3, 500e3), (IF_HZ, 500e3), (125e3, 250e3), (-250e3, 500e3), (740e3, 500e3)],
)
@pytest.mark.parametrize("offset_hz", [-90e3, 20e3])
def test_tone_appears_at_its_offset_from_the_if_without_image(if_hz, expected_rate_hz, offset_hz):
    recording = convert_array(np.cos(2 * np.pi * (if_hz + offset_hz) * TIMES), if_hz)
    assert recording.receiver.rate_hz == expected_rate_hz
    [samples] = recording.read()
    baseband = samples * np.exp(
        -2j * np.pi * offset_hz / expected_rate_hz * np.arange(len(samples))
    )
    assert abs(baseband.mean()) == pytest.approx(0.5, rel=0.01)
    assert baseband.std() < 1e-3


def test_samples_do_not_depend_on_chunk_size_or_start():
    recording = convert_array(VALUES)
    expected = recording.read()
    assert expected.shape == (1, recording.samples)
    np.testing.assert_array_equal(np.hstack(list(recording.chunks(size=7))), expected)
    np.testing.assert_array_equal(recording.read(1001, 50), expected[:, 1001:1051])


def test_every_container_gives_the_same_samples(tmp_path, monkeypatch):
    (tmp_path / "a.s8").write_bytes(VALUES.tobytes())
    np.save(tmp_path / "a.npy", VALUES)
    soundfile.write(tmp_path / "a.wav", VALUES / 128, RATE_HZ, "PCM_24")
    header = {"core:datatype": "ri8", "core:sample_rate": RATE_HZ}
    write_sigmf(tmp_path / "a", VALUES[None], header, data=VALUES.tobytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(VALUES))))
    options = {"rate_hz": RATE_HZ, "frequency_hz": 1575.42e6, "intermediate_frequency_hz": IF_HZ}
    recordings = [
        *(open_recording(tmp_path / name, **options) for name in ("a.s8", "a.npy", "a.wav", "a")),
        open_recording("-", "ri8", **options),
    ]
    for recording in recordings:
        assert recording.receiver == Receiver(1, RATE_HZ / 2, 1575.42e6)
        np.testing.assert_allclose(recording.read(), convert_array(VALUES / 128).read(), atol=1e-6)


def test_jammer_in_if_samples_is_found_at_its_offset():
    times = np.arange(RATE_HZ) / RATE_HZ
    values = np.random.default_rng(2).normal(0, 0.05, len(times))
    values += 0.2 * np.cos(2 * np.pi * (IF_HZ - 60e3) * times) * ((times > 0.7) & (times < 0.8))
    result = detect(values, rate_hz=RATE_HZ, intermediate_frequency_hz=IF_HZ, train_seconds=0.5)
    [end] = result.ends
    assert (end.kind, end.jamming) == ("tone", True)
    assert (end.low_hz + end.high_hz) / 2 == pytest.approx(-60e3, abs=3e3)


@pytest.mark.parametrize(
    ("values", "if_hz", "expected_message"),
    [
        (VALUES, None, "real-valued, not IQ: for IF samples, give --intermediate-frequency"),
        (VALUES + 0j, IF_HZ, "is IQ"),
        (VALUES, 0, "at least 7.8125 kHz from every multiple"),
        (VALUES, 501e3, "got 501 kHz"),
        (VALUES, np.nan, "got nan"),
    ],
)
def test_invalid_if_is_rejected(values, if_hz, expected_message):
    with pytest.raises(InputError, match=expected_message):
        convert_array(values, if_hz)
