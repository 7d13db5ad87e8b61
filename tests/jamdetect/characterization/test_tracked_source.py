import numpy as np
import pytest

from jamdetect.characterization.tracked_source import analyze_source
from jamdetect.simulate.waveforms import generate_lora
from support import waveforms
from support.waveforms import FRAME_COUNT, FRAME_LENGTH, LENGTH, RATE_HZ, SAMPLE_INDICES

SEED_COUNT = 5
HOP_FREQUENCIES_HZ = np.linspace(-2e5, 2e5, 50)

# The kind, the tracker's pattern and the waveform of each jammer.
JAMMERS = {
    "white noise": ("noise", "floor", waveforms.make_noise),
    "partial-band noise": ("noise", "wide", lambda rng: waveforms.make_band_noise(rng, 150e3)),
    "noise FM": ("noise", "wide", lambda rng: waveforms.make_noise_fm(rng, 70e3, 5e3)),
    "tone": ("tone", "channel", lambda rng: waveforms.make_tones(rng, [-71e3])),
    "two tones": ("multitone", "channel", lambda rng: waveforms.make_tones(rng, [-75e3, -65e3])),
    "comb": ("multitone", "comb", lambda rng: waveforms.make_tones(rng, 47e3 * np.arange(-4, 4))),
    "sawtooth": ("chirp", "moving", lambda rng: waveforms.make_sweep(rng.uniform(50, 1000))),
    "free-running": ("chirp", "wide", lambda rng: waveforms.make_free_running_sweep(rng, 150)),
    "hopping": (
        "hopping",
        "moving",
        lambda rng: waveforms.make_oscillator(waveforms.hold_symbols(rng, HOP_FREQUENCIES_HZ, 700)),
    ),
    "pulses": ("pulsed", "pulses", lambda rng: waveforms.make_pulses(rng, 2000, 0.15)),
    "wide PSK": ("transmitter", "wide", lambda rng: waveforms.make_psk(rng, 2)),
    "wide OFDM": ("transmitter", "wide", lambda rng: waveforms.make_ofdm(rng, 1)),
}
MESSAGES = {
    "FM voice": lambda rng: waveforms.make_noise_fm(rng, 1e3, 3e3),
    "FSK": lambda rng: waveforms.make_fsk(rng, 50),
    "four-level FSK": lambda rng: waveforms.make_fsk(rng, 104, (-0.8, -0.27, 0.27, 0.8)),
    "slotted FSK": lambda rng: waveforms.make_fsk(rng, 104) * (SAMPLE_INDICES % 3000 < 1500),
    "OOK": lambda rng: waveforms.hold_symbols(rng, [0, 2**0.5], 100) + 0j,
    "PSK": lambda rng: waveforms.make_psk(rng, 60),
    "narrow OFDM": lambda rng: waveforms.make_ofdm(rng, 40),
    "SSB": lambda rng: waveforms.make_band_noise(rng, 2.4e3) * np.hanning(LENGTH),
}


def analyze_samples(received, waveform, pattern, rate_hz=RATE_HZ, frame_length=FRAME_LENGTH):
    """Analyze `received` (antennas, time), in unit noise, given the spectrum of `waveform`."""
    powers = np.mean(np.abs(waveform.reshape(FRAME_COUNT, -1)) ** 2, axis=1)
    blocks = waveform.reshape(-1, 128) * np.hanning(128) / np.linalg.norm(np.hanning(128))
    spectrum = np.fft.fftshift(np.mean(np.abs(np.fft.fft(blocks)) ** 2, axis=0))
    snippets = received.reshape(len(received), FRAME_COUNT, -1).transpose(1, 0, 2)
    return analyze_source(
        snippets.astype(np.complex64),
        np.arange(FRAME_COUNT),
        powers > 0.1 * powers.max(),
        spectrum,
        np.ones(128),
        pattern != "channel",
        frame_length,
        rate_hz,
    )


def analyze_waveform(rng, waveform, pattern, antenna_count=1, traffic=0, **options):
    """Analyze `waveform` at a JNR of 10 dB, with `traffic` from another direction."""
    waveform = 10**0.5 * waveform
    source_phasors, traffic_phasors = np.exp(2j * np.pi * rng.random((2, antenna_count, 1)))
    received = source_phasors * waveform + traffic_phasors * traffic
    received += waveforms.make_noise(rng, antenna_count, LENGTH)
    return analyze_samples(received, waveform, pattern, **options)


def make_rngs():
    return map(np.random.default_rng, range(SEED_COUNT))


@pytest.mark.parametrize("antenna_count", [1, 4])
def test_kind_is_correct_for_95_percent_of_jammers_under_stronger_bursts(antenna_count):
    errors = []
    for rng in make_rngs():
        bursts = 10 * waveforms.make_psk(rng, 8) * (SAMPLE_INDICES % 11_000 < 2000)
        for name, (kind, pattern, make_waveform) in JAMMERS.items():
            analysis = analyze_waveform(rng, make_waveform(rng), pattern, antenna_count, bursts)
            if analysis.kind != kind:
                errors.append((name, analysis.kind))
    assert len(errors) <= 0.05 * SEED_COUNT * len(JAMMERS), errors


@pytest.mark.parametrize("name", MESSAGES)
def test_message_in_channel_is_not_noise_or_carrier(name):
    kinds = {analyze_waveform(rng, MESSAGES[name](rng), "channel").kind for rng in make_rngs()}
    assert kinds <= {"transmitter", "other"}


def test_narrow_noise_beside_stronger_station_is_noise_in_most_windows():
    noise_count = 0
    for rng in make_rngs():
        station = 30 * waveforms.make_noise_fm(rng, 15e3, 8e3) * waveforms.make_oscillator(120e3)
        waveform = waveforms.make_band_noise(rng, 8e3)
        noise_count += analyze_waveform(rng, waveform, "channel", traffic=station).kind == "noise"
    assert noise_count > SEED_COUNT / 2


@pytest.mark.parametrize(
    ("period_length", "rise_fraction"), [(20, 1), (333.3, 1), (2500, 0.5), (15_000, 0.5)]
)
def test_sweep_period_is_within_2_percent_and_rate_within_15(period_length, rise_fraction):
    waveform = waveforms.make_sweep(period_length, rise_fraction)
    analysis = analyze_waveform(np.random.default_rng(1), waveform, "moving")
    period_seconds = period_length / RATE_HZ
    assert analysis.period_seconds == pytest.approx(period_seconds, rel=0.02)
    assert analysis.sweep_rate_hz_per_second == pytest.approx(
        0.74 * RATE_HZ / (rise_fraction * period_seconds), rel=0.15
    )


def test_free_running_sweep_has_period_in_partial_frames():
    rng = np.random.default_rng(1)
    waveform = waveforms.make_free_running_sweep(rng, 91)
    analysis = analyze_waveform(rng, waveform, "wide", rate_hz=10e6, frame_length=10_240)
    assert (analysis.kind, analysis.period_seconds) == ("chirp", pytest.approx(9.1e-6, rel=0.02))


def test_sweep_in_two_bit_samples_has_period():
    waveform = waveforms.make_sweep(20)
    parts = (waveform + 0.1 * waveforms.make_noise(np.random.default_rng(1))).view(float)
    quantized = (np.sign(parts) * np.where(np.abs(parts) > 0.7, 3, 1)).view(complex)
    analysis = analyze_samples(quantized[None], waveform, "wide")
    assert (analysis.kind, analysis.period_seconds) == ("chirp", pytest.approx(4e-5, rel=0.02))


def test_pulses_have_period_and_duty_cycle():
    rng = np.random.default_rng(1)
    analysis = analyze_waveform(rng, waveforms.make_pulses(rng, 2000, 0.25), "pulses")
    assert analysis.period_seconds == pytest.approx(0.004, rel=0.02)
    assert analysis.duty_cycle == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("bandwidth_hz", [62.5e3, 125e3, 500e3])
def test_lora_is_chirp_modulation_at_every_spreading_factor(bandwidth_hz):
    rng = np.random.default_rng(1)
    for spreading_factor in range(7, 13):
        waveform = waveforms.make_lora(rng, bandwidth_hz, spreading_factor)
        analysis = analyze_waveform(rng, waveform, "moving")
        assert (analysis.kind, analysis.is_chirp_modulation) == ("transmitter", True)


def test_turn_from_lora_upchirps_to_downchirps_is_not_triangular_sweep():
    rng = np.random.default_rng(1)
    for start in range(18_000, 44_000, 2000):
        waveform = generate_lora(0.25, 10, start, start, LENGTH)
        assert analyze_waveform(rng, waveform, "moving").is_chirp_modulation


def test_plane_wave_is_directional_and_gain_step_is_not():
    rng = np.random.default_rng(1)
    waveform = waveforms.make_noise(rng)
    assert analyze_waveform(rng, waveform, "floor", antenna_count=2).is_directional is True
    assert analyze_waveform(rng, waveform, "floor").is_directional is None
    amplified_noise = 3 * waveforms.make_noise(rng, 2, LENGTH)
    assert analyze_samples(amplified_noise, waveform, "floor").is_directional is False


@pytest.mark.parametrize("frame_length", [24, 100, 350])
def test_frames_of_any_length_give_sweep_period(frame_length):
    rng = np.random.default_rng(1)
    received = 5 * waveforms.make_sweep(50) + waveforms.make_noise(rng, 2, LENGTH)
    snippets = received[:, : FRAME_COUNT * frame_length].reshape(2, FRAME_COUNT, -1).swapaxes(0, 1)
    indices, flat = np.arange(FRAME_COUNT), np.ones(128)
    analysis = analyze_source(
        snippets.astype(np.complex64), indices, indices >= 0, flat, flat, True, frame_length, 1e5
    )
    assert analysis.period_seconds == pytest.approx(50 / 1e5, rel=0.02)


def test_source_without_frames_is_other():
    silence = np.zeros(LENGTH, complex)
    assert analyze_samples(silence[None], silence, "channel").kind == "other"
