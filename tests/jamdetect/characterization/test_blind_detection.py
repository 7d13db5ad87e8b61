import numpy as np
import pytest

from jamdetect.characterization.blind_detection import detect_jammer_blind
from support import waveforms
from support.waveforms import FRAME_COUNT, FRAME_LENGTH, RATE_HZ, SAMPLE_INDICES

HARMLESS_SIGNALS = {
    "silence": lambda rng: 0,
    "OFDM": lambda rng: waveforms.make_ofdm(rng, 1),
    "slotted OFDM": lambda rng: waveforms.make_ofdm(rng, 1) * (SAMPLE_INDICES % 2500 < 1000),
    "comb of spurs": lambda rng: waveforms.make_tones(rng, RATE_HZ * np.arange(-5, 5) / 10),
    "two FSK carriers": lambda rng: sum(
        waveforms.make_fsk(rng, 20) * waveforms.make_oscillator(offset_hz)
        for offset_hz in rng.uniform(-2e5, 2e5, 2)
    ),
    "LoRa": lambda rng: waveforms.make_lora(rng, 250e3, rng.integers(7, 13), preamble_length=50),
    "mains impulses": lambda rng: waveforms.make_noise(rng) * np.exp(SAMPLE_INDICES % 5000 / -150),
    "FM broadcast": lambda rng: waveforms.make_noise_fm(rng, 40e3, 5e3),
}


def detect_in_noise(rng, waveform, jnr_db=15):
    samples = 10 ** (jnr_db / 20) * waveform + waveforms.make_noise(rng)
    snippets = samples.astype(np.complex64).reshape(FRAME_COUNT, 1, FRAME_LENGTH)
    return detect_jammer_blind(dict(enumerate(snippets)), FRAME_LENGTH, RATE_HZ)


@pytest.mark.parametrize("name", HARMLESS_SIGNALS)
def test_harmless_signal_is_not_detected(name):
    rngs = map(np.random.default_rng, range(6))
    assert not any(detect_in_noise(rng, HARMLESS_SIGNALS[name](rng)) for rng in rngs)


@pytest.mark.parametrize("period_length", [91, 350])
def test_free_running_sweep_is_detected_with_its_period(period_length):
    rng = np.random.default_rng(1)
    estimate = detect_in_noise(rng, waveforms.make_free_running_sweep(rng, period_length))
    assert estimate.kind == "chirp"
    assert estimate.period_seconds == pytest.approx(period_length / RATE_HZ, rel=0.02)


def test_exact_sweep_at_noise_level_is_detected_with_its_jnr():
    estimate = detect_in_noise(np.random.default_rng(1), waveforms.make_sweep(200), jnr_db=0)
    assert (estimate.kind, estimate.jnr_db) == ("chirp", pytest.approx(0, abs=1))


def test_regular_noise_pulses_are_detected_with_their_jnr():
    rng = np.random.default_rng(1)
    estimate = detect_in_noise(rng, waveforms.make_pulses(rng, 2000, 0.25))
    assert (estimate.kind, estimate.jnr_db) == ("pulsed", pytest.approx(15, abs=1))
