import numpy as np
import pytest

from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.site_model.harm import (
    Channel,
    Waveform,
    convert_bins_to_hz,
    estimate_harm,
    find_bins,
    find_channels,
)
from jamdetect.site_model.model import SiteModel

RATE_HZ = 128_000
FRAME_INDICES = np.arange(2048)
NO_BINS = np.zeros(BIN_COUNT, bool)
# The channel has a margin of 9.5 dB over the SINR that a link needs.
PACKET_CHANNEL = Channel(40, 50, snr=100.0, burst_frames=2, is_shared=True)


def fit_model(*links):
    """Return the model of links, each (bins, power over the noise, mask of frames)."""
    spectra = np.random.default_rng(1).gamma(8, 1 / 8, (len(FRAME_INDICES), BIN_COUNT))
    for bins, power, frame_mask in links:
        spectra[frame_mask, bins] *= power
    return SiteModel.fit(spectra, step_seconds=0.016)


def estimate_flat_harm(inr_db, channels, duty=1.0, bins=slice(None)):
    interference = np.zeros(BIN_COUNT)
    interference[bins] = 10 ** (inr_db / 10)
    return estimate_harm(interference, duty * (interference > 0), channels, RATE_HZ)


def test_channels_have_band_snr_and_burst_length_of_traffic():
    model = fit_model(
        (slice(20, 30), 100, FRAME_INDICES % 32 < 8), (slice(80, 100), 40, FRAME_INDICES % 48 < 4)
    )
    channels = find_channels(model, NO_BINS)
    edges = [(each.first_bin, each.stop_bin) for each in channels]
    np.testing.assert_allclose(edges, [(20, 30), (80, 100)], atol=1)
    np.testing.assert_allclose([each.snr for each in channels], [100, 40], rtol=0.25)
    np.testing.assert_allclose([each.burst_frames for each in channels], [8, 4], rtol=0.1)
    assert all(each.is_shared for each in channels)


def test_noise_has_no_channels():
    assert find_channels(fit_model(), NO_BINS) == []


def test_channel_of_long_call_is_not_shared():
    (channel,) = find_channels(fit_model((slice(20, 26), 100, FRAME_INDICES < 1400)), NO_BINS)
    assert not channel.is_shared


def test_protected_ranges_are_shared_channels():
    protected_mask = NO_BINS.copy()
    protected_mask[:5] = protected_mask[100:110] = True
    channels = find_channels(fit_model(), protected_mask)
    assert [(each.bins, each.is_shared) for each in channels] == [
        (slice(0, 5), True),
        (slice(100, 110), True),
    ]


@pytest.mark.parametrize(("inr_db", "severity"), [(3, "degraded"), (8, "degraded"), (10, "denied")])
def test_sinr_loss_is_one_plus_interference_over_noise(inr_db, severity):
    harm = estimate_flat_harm(inr_db, [PACKET_CHANNEL])
    (affected,) = harm.affected
    assert affected.sinr_loss_db == pytest.approx(10 * np.log10(1 + 10 ** (inr_db / 10)), abs=0.06)
    assert (affected.low_hz, affected.high_hz, affected.time_fraction) == (-24_500, -14_500, 1)
    assert (harm.severity, harm.is_shared_channel_denied) == (severity, severity == "denied")


@pytest.mark.parametrize(("inr_db", "bins"), [(-3, slice(None)), (40, slice(60, 90))])
def test_weak_or_out_of_channel_source_is_harmless(inr_db, bins):
    harm = estimate_flat_harm(inr_db, [PACKET_CHANNEL], bins=bins)
    assert (harm.severity, harm.affected) == ("none", ())


@pytest.mark.parametrize(("burst_frames", "severity"), [(2, "degraded"), (20, "denied")])
def test_pulses_deny_long_packets_only(burst_frames, severity):
    harm = estimate_flat_harm(30, [Channel(40, 50, 100.0, burst_frames, True)], duty=0.2)
    assert harm.severity == severity
    assert (harm.affected[0].sinr_loss_db, harm.affected[0].time_fraction) == (30, 0.2)


@pytest.mark.parametrize(("inr_db", "severity"), [(10, "degraded"), (20, "denied")])
def test_loss_is_over_whole_band_without_traffic(inr_db, severity):
    harm = estimate_flat_harm(inr_db, [])
    assert (harm.severity, harm.is_shared_channel_denied) == (severity, False)
    assert (harm.affected[0].low_hz, harm.affected[0].high_hz) == (-RATE_HZ / 2, RATE_HZ / 2)


def test_bins_of_frequency_range_cover_it():
    indices = np.flatnonzero(find_bins(-10_200, 20_700, BIN_COUNT, RATE_HZ))
    assert convert_bins_to_hz(indices[0], indices[-1] + 1, BIN_COUNT, RATE_HZ) == [-10_500, 21_500]


def estimate_severity(inr_db, waveform, duty=1.0, burst_frames=10):
    """Return the severity of a flat source for a channel of a tenth of the band, at 20 dB SNR."""
    interference = np.full(BIN_COUNT, 10 ** (inr_db / 10))
    channels = [Channel(40, 53, 100.0, burst_frames, True)]
    duties = np.full(BIN_COUNT, duty)
    return estimate_harm(interference, duties, channels, RATE_HZ, waveform).severity


@pytest.mark.parametrize(
    ("period_frames", "severity"), [(0.01, "degraded"), (5, "denied"), (100, "degraded")]
)
def test_weak_sweep_denies_if_channel_resolves_it_and_packets_meet_it(period_frames, severity):
    waveform = Waveform(is_moving=True, sweep_bins_per_frame=BIN_COUNT / period_frames)
    assert estimate_severity(5, waveform) == severity


@pytest.mark.parametrize(
    ("waveform", "severity"),
    [
        (Waveform(dwell_frames=0.2), "denied"),
        (Waveform(dwell_frames=20), "degraded"),
        (Waveform(dwell_frames=20, is_reactive=True), "denied"),
    ],
)
def test_pulses_deny_if_most_packets_meet_one(waveform, severity):
    assert estimate_severity(30, waveform, duty=0.1) == severity


@pytest.mark.parametrize(("is_constant", "severity"), [(False, "denied"), (True, "degraded")])
def test_constant_envelope_needs_more_power_than_noise(is_constant, severity):
    assert estimate_severity(10, Waveform(has_constant_envelope=is_constant)) == severity
