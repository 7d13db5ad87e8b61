import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.crowd.meter import InterferenceMeter
from jamdetect.crowd.reports.schema import DropCounter, ReportParser
from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from support.crowds import get_jammed_rounds, make_fuser

RECEIVER = Receiver(1, 50e3, 433.92e6, 20.0)
PERIOD_SECONDS, ROUND_LENGTH = 0.1, 5000


def make_noise(sample_count, seed=1):
    """Return noise at -40 dBFS."""
    pairs = np.random.default_rng(seed).standard_normal(2 * sample_count, np.float32)
    return (pairs * np.float32(0.01 / np.sqrt(2))).view(np.complex64)


def make_meter(name="a", clock=None):
    return InterferenceMeter(name, RECEIVER, PERIOD_SECONDS, clock)


def test_report_has_the_floor_between_bursts_and_the_receiver_settings():
    samples = make_noise(ROUND_LENGTH)
    samples[1000:4000] *= 100
    [report] = make_meter().feed(samples)
    assert report.power_db == pytest.approx(-40, abs=0.6)
    assert (report.frequency_hz, report.bandwidth_hz, report.gain_db) == (433.92e6, 50e3, 20)


def test_narrow_burst_in_the_first_round_is_not_reported():
    samples = make_noise(ROUND_LENGTH)
    samples[1280:3840] += 0.03 * make_tone(2560)
    [report] = make_meter().feed(samples)
    assert report.power_db == pytest.approx(-40, abs=0.6)


@given(st.lists(st.integers(0, 3 * ROUND_LENGTH), max_size=8))
def test_chunking_changes_no_report(split_indices):
    samples, chunked = make_noise(3 * ROUND_LENGTH), make_meter()
    chunks = np.split(samples, sorted(split_indices))
    assert [r for chunk in chunks for r in chunked.feed(chunk)] == make_meter().feed(samples)


@pytest.mark.parametrize("invalid_value", [0, np.nan, np.inf])
def test_round_of_invalid_samples_gives_no_report(invalid_value):
    samples = make_noise(3 * ROUND_LENGTH)
    samples[ROUND_LENGTH : 2 * ROUND_LENGTH] = invalid_value
    assert [report.round for report in make_meter().feed(samples)] == [0, 2]


def test_clock_jitter_skips_no_round_and_a_clock_step_is_tracked():
    times = iter([100.051, 100.149, 100.251, 100.349, 200.07])
    reports = make_meter(clock=lambda: next(times)).feed(make_noise(5 * ROUND_LENGTH))
    parser = ReportParser(DropCounter(), PERIOD_SECONDS)
    rounds = [parser.parse_report({"time": r.time, "power_db": 0}, "", "a").round for r in reports]
    assert rounds == [1000, 1001, 1002, 1003, 2000]


def test_period_too_short_to_measure_is_rejected():
    with pytest.raises(InputError, match=r"0\.0256 s or more"):
        InterferenceMeter("a", RECEIVER, 0.01)


def test_from_iq_to_verdict_bursts_and_a_common_drift_are_no_jam():
    round_count, rng = 130, np.random.default_rng(5)
    numbers = np.arange(round_count)
    amplitudes = 10 ** (0.0075 * numbers / 20) * np.where(numbers // 20 == 5, np.sqrt(2), 1)
    # Modulated bursts of 10 ms at all sensors, with a duty cycle of 0 to 60% per round.
    is_busy = rng.random((round_count, 10)).argsort(axis=1) < rng.integers(0, 7, (round_count, 1))
    envelope = np.repeat(0.1 * is_busy, ROUND_LENGTH // 10)
    ramp = np.hanning(50)
    bursts = np.convolve(envelope, ramp / ramp.sum(), "same") * make_fm_carrier(len(envelope))
    reports = [
        make_meter(f"s{index}").feed(
            (make_noise(len(bursts), index) * np.repeat(amplitudes, ROUND_LENGTH) + bursts).astype(
                np.complex64
            )
        )
        for index in range(5)
    ]
    fuser = make_fuser()
    verdicts = [
        fuser.fuse(n, round_reports) for n, round_reports in enumerate(zip(*reports, strict=True))
    ]
    assert set(range(100, 120)) <= get_jammed_rounds(verdicts) <= set(range(100, 122))
    assert not verdicts[-1].distrusted


def make_tone(sample_count):
    return np.exp(2j * np.pi * 0.13 * np.arange(sample_count))


def make_pulses(sample_count):
    """Return noise with a power of 1 for 10 ms in every 50 ms."""
    return 100 * make_noise(sample_count, 2) * (np.arange(sample_count) % 12_500 < 2500)


def make_fm_carrier(sample_count):
    audio = np.convolve(np.random.default_rng(3).normal(size=sample_count), np.hanning(100), "same")
    return np.exp(2j * np.pi * np.cumsum(0.2 + 0.008 * audio / audio.std()))


def measure_signal(make_signal, on_rounds):
    """Return each 0.5 s round's power over the noise, with a 20 dB signal in `on_rounds`."""
    samples = make_noise(12 * 125_000).reshape(12, -1)
    samples[on_rounds] += 0.1 * make_signal(samples[on_rounds].size).reshape(-1, 125_000)
    meter = InterferenceMeter("a", Receiver(1, 250e3), 0.5, None)
    return np.array([report.power_db for report in meter.feed(samples.ravel())]) + 40


@pytest.mark.parametrize("make_jammer", [make_tone, make_pulses, lambda n: 100 * make_noise(n, 2)])
def test_jammer_is_reported_at_its_power_while_it_transmits(make_jammer):
    rises_db = measure_signal(make_jammer, slice(4, 9))
    assert rises_db[6:9] == pytest.approx(20, abs=2)
    assert rises_db[[2, 3, 11]] == pytest.approx(0, abs=0.6)


def test_modulated_carrier_is_not_reported():
    rises_db = measure_signal(make_fm_carrier, slice(4, 9))
    assert np.ptp(rises_db) < 0.25


def test_carrier_from_the_start_counts_until_it_first_stops():
    rises_db = measure_signal(make_fm_carrier, np.r_[0:4, 8:12])
    assert rises_db[:4] == pytest.approx(20, abs=1)
    assert rises_db[4:] == pytest.approx(0, abs=0.6)


@pytest.mark.parametrize("make_jammer", [make_tone, make_pulses])
def test_jammer_from_the_start_is_reported_with_a_saved_profile(make_jammer):
    receiver, profiles = Receiver(1, 250e3), []
    InterferenceMeter("a", receiver, 0.5, None, on_profile=profiles.append).feed(
        make_noise(375_000)
    )
    [profile] = profiles
    meter = InterferenceMeter("a", receiver, 0.5, None, profile, profiles.append)
    samples = make_noise(500_000, 7) + 0.1 * make_jammer(500_000).astype(np.complex64)
    assert [report.power_db for report in meter.feed(samples)] == pytest.approx([-20] * 4, abs=2)
    assert len(profiles) == 1
