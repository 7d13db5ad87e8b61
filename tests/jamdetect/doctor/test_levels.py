import numpy as np
import pytest

from jamdetect.doctor.levels import LevelMeter, check_levels, recommend_gain_change
from jamdetect.errors import SourceError

GAIN_TABLE = {gain: float(gain) for gain in range(50)}


def measure_receiver(floor_dbfs, carrier_db=-100.0, bits=8):
    """Return the levels of quantized noise with a DC offset, and a carrier `carrier_db` over it."""
    noise = np.random.default_rng(1).normal(scale=0.5**0.5, size=(1 << 15, 2)) @ [1, 1j]
    carrier = 10 ** (carrier_db / 20) * np.exp(0.7j * np.arange(len(noise)))
    values = ((noise + carrier) * 10 ** (floor_dbfs / 20) + 0.001).view(float)
    scale = 2 ** (bits - 1)
    samples = (np.round(values.clip(-1, 1) * scale) / scale).astype(np.float32).view(np.complex64)
    meter = LevelMeter(1)
    for chunk in np.array_split(samples, 3):
        meter.add_samples([chunk])
    return meter.measure_levels()


def test_floor_ignores_a_carrier_and_headroom_includes_it():
    [levels] = measure_receiver(-50, carrier_db=40, bits=16)
    assert levels.floor_dbfs == pytest.approx(-50, abs=0.5)
    assert levels.headroom_db == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(
    ("floor_dbfs", "carrier_db", "bits"),
    [(-42, -100, 8), (-10, -100, 8), (-70, -100, 12), (-40, 38, 12), (-40, 48, 16)],
)
def test_recommendations_lead_to_levels_without_a_problem(floor_dbfs, carrier_db, bits):
    for attempt in range(3):  # noqa: B007
        channels = measure_receiver(floor_dbfs, carrier_db, bits)
        findings = list(check_levels(channels, 25.0, GAIN_TABLE))
        if findings[-1].status == "ok":
            break
        floor_dbfs += recommend_gain_change(channels)
    assert (attempt > 0, findings[-1].detail) == (True, "keep --gain 25")


def test_recommendation_is_a_value_of_the_option():
    steps_of_3_db = {gain: 3.0 * gain for gain in range(16)}
    channels = measure_receiver(-39.5)
    assert recommend_gain_change(channels) == pytest.approx(9, abs=0.5)
    assert "use --gain 8," in list(check_levels(channels, 15.0, steps_of_3_db))[-1].remedy
    assert "amplifier" in list(check_levels(channels, 45.0, steps_of_3_db))[-1].remedy


def test_strong_signal_over_low_floor_needs_a_filter():
    *_, finding = check_levels(measure_receiver(-40, carrier_db=29), 25.0, GAIN_TABLE)
    assert "filter" in finding.remedy


def test_too_few_samples_are_an_error():
    with pytest.raises(SourceError, match="got 0"):
        LevelMeter(1).measure_levels()
