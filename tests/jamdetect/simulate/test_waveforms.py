from functools import partial

import numpy as np
import pytest
from scipy import signal

from jamdetect.simulate import waveforms
from jamdetect.simulate.sweeps import make_sawtooth_sweep, make_triangle_sweep

BANDWIDTH = 0.2
WAVEFORMS = {
    **{
        name: partial(waveforms.MODULATORS[name], BANDWIDTH)
        for name in ("qpsk", "ofdm", "fsk", "ook")
    },
    "multitone": partial(waveforms.generate_multitone, 5, BANDWIDTH),
    "hops": partial(waveforms.generate_hops, 700.5, BANDWIDTH),
    "fm-noise": partial(waveforms.generate_fm_noise, BANDWIDTH),
    "triangle": make_triangle_sweep(BANDWIDTH, 500.5, 0.0, 0.5, False),
    "free-running": make_triangle_sweep(BANDWIDTH, 500.5, 0.0, 0.9, True),
    "noise": partial(waveforms.generate_noise, BANDWIDTH),
    "lora": partial(waveforms.generate_lora, BANDWIDTH, 7),
    "sweep": make_sawtooth_sweep(BANDWIDTH, 500.5, 0.0),
}
parametrize_waveforms = pytest.mark.parametrize("waveform", WAVEFORMS.values(), ids=WAVEFORMS)


@parametrize_waveforms
def test_waveform_has_unit_power_within_its_bandwidth(waveform):
    samples = waveform(3, 0, 200_000)
    frequencies, density = signal.welch(samples, nperseg=1024, return_onesided=False, detrend=False)
    assert samples.dtype == np.complex64
    assert np.mean(np.abs(samples) ** 2) == pytest.approx(1, abs=0.03)
    assert density[np.abs(frequencies) <= 0.55 * BANDWIDTH].sum() > 0.96 * density.sum()
    assert density[np.abs(frequencies) <= 0.2 * BANDWIDTH].sum() < 0.9 * density.sum()


@parametrize_waveforms
def test_consecutive_ranges_are_continuous(waveform):
    joined = np.concatenate([waveform(3, 0, 10_007), waveform(3, 10_007, 3000)])
    assert np.allclose(joined, waveform(3, 0, 13_007), atol=0.02)


def test_ofdm_has_cyclic_prefix_correlation():
    samples = waveforms.generate_ofdm(53 / 128, 1, 0, 100_000)  # Two samples per chip.
    assert np.vdot(samples[128:], samples[:-128]).real / samples.size == pytest.approx(
        0.2, abs=0.02
    )


def test_lora_symbols_dechirp_to_tones():
    chips = np.arange(128)
    upchirp = np.exp(1j * np.pi * (chips**2 / 128 - chips))
    packet = waveforms.generate_lora(1.0, 7, 5, 0, 128 * 40)
    symbols = np.concatenate([packet[: 128 * 10], packet[round(128 * 12.25) :][: 128 * 20]])
    spectra = np.abs(np.fft.fft(symbols.reshape(-1, 128) * upchirp.conj()))
    assert spectra.max(axis=1) == pytest.approx(128, rel=1e-3)
    assert not spectra[:10].argmax(axis=1).any()
    assert len(set(spectra[10:].argmax(axis=1))) > 10


@pytest.mark.parametrize("period", [90.4, 20_000.0])
def test_sweep_wider_than_the_band_arrives_as_pulses(period):
    power = np.abs(make_sawtooth_sweep(3.5, period, 0.0)(0, 0, 200_000)) ** 2
    assert power.mean() == pytest.approx(1, abs=0.01)
    assert np.mean(power > 1) == pytest.approx(0.92 / 3.5, abs=0.03)


@pytest.mark.parametrize("name", ["voice", "broadcast", "downlink"])
def test_traffic_waveform_is_continuous_and_within_its_bandwidth(name):
    waveform = partial(waveforms.MODULATORS[name], BANDWIDTH, 3)
    samples = waveform(0, 100_000)
    assert np.allclose(waveform(10_007, 3000), samples[10_007:13_007], atol=0.06)
    energies = np.abs(np.fft.fft(samples)) ** 2
    in_band_mask = np.abs(np.fft.fftfreq(samples.size)) <= 0.55 * BANDWIDTH
    assert energies[in_band_mask].sum() > 0.9 * energies.sum()


def test_downlink_load_varies_and_pilots_remain():
    samples = waveforms.generate_downlink(181 / 256, 1, 0, 4_000_000)
    powers = np.mean(np.abs(samples.reshape(100, -1)) ** 2, axis=1)
    pilot_fraction = 2 / 7 / 6
    assert 0.9 * pilot_fraction < powers.min() < 0.4 < 0.6 < powers.max() < 1.05


@pytest.mark.parametrize(("is_free_running", "expected"), [(False, 1.0), (True, 0.2)])
def test_free_running_sweep_repeats_in_envelope_but_not_in_phase(is_free_running, expected):
    def correlate_one_period(x):
        return abs(np.vdot(x[:-90], x[90:]) / np.vdot(x, x))

    samples = make_triangle_sweep(3.5, 90, 1.4, 0.5, is_free_running)(1, 0, 200_000)
    assert correlate_one_period(samples) == pytest.approx(expected, abs=0.12)
    assert correlate_one_period(np.abs(samples) - np.abs(samples).mean()) > 0.95
