from dataclasses import replace

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.nulling import Canceller
from jamdetect.nulling.filters import FILTER_HALF_LENGTH
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.simulate import JAMMER_KINDS, Emitter, Place
from support.array_scenes import (
    FREQUENCY_HZ,
    JAMMER_START_SAMPLE,
    JAMMER_STOP_SAMPLE,
    RATE_HZ,
    get_profile,
    make_jammer,
    make_samples,
    make_scene,
    measure_power_over_floor_db,
)

RECEIVER = Receiver(4, RATE_HZ, FREQUENCY_HZ)
FRAME = 256
NOISE = make_jammer(echo_db=-10)


def run_canceller(samples, chunk=1 << 20, **settings):
    """Return the output, and a function that sends other samples through the same filters."""
    spans = []
    canceller = Canceller(RECEIVER, Settings(**settings), get_profile(), on_span=spans.append)
    for start in range(0, samples.shape[1], chunk):
        canceller.feed(samples[:, start : start + chunk])
    canceller.finish()

    def apply_filters(part):
        out, padded = part.copy(), np.pad(part, ((0, 0), (FILTER_HALF_LENGTH, FILTER_HALF_LENGTH)))
        for each in spans:
            padded_span = padded[:, each.start : each.stop + 2 * FILTER_HALF_LENGTH]
            out[:, each.start : each.stop] = each.filter.filter_samples(padded_span)
        return out[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE]

    return np.hstack(canceller.take()), apply_filters


@pytest.mark.parametrize("kind", JAMMER_KINDS)
def test_jammer_with_an_echo_ends_below_the_floor_and_traffic_stays(kind):
    jammed = make_samples(make_jammer(kind, echo_db=-10))
    out, apply_filters = run_canceller(jammed)
    np.testing.assert_allclose(
        out[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE], apply_filters(jammed), atol=1e-6
    )
    assert measure_power_over_floor_db(apply_filters(jammed - make_samples())) < 0
    traffic = make_samples() - make_samples(emitters=())
    assert (
        measure_power_over_floor_db(traffic[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE])
        - measure_power_over_floor_db(apply_filters(traffic))
        < 3
    )


def test_null_is_deep_from_the_first_millisecond():
    _, apply_filters = run_canceller(make_samples(NOISE))
    assert (
        measure_power_over_floor_db(apply_filters(make_samples(NOISE) - make_samples())[:, :FRAME])
        < 3
    )


def test_two_jammers_at_once_are_both_nulled():
    jammed = make_samples(NOISE, make_jammer("chirp", bearing_deg=-35))
    assert measure_power_over_floor_db(run_canceller(jammed)[1](jammed - make_samples())) < 0


def test_samples_away_from_the_jammer_are_untouched():
    out, _ = run_canceller(make_samples(NOISE))
    changed = np.flatnonzero((out != make_samples(NOISE)).any(0))
    assert JAMMER_START_SAMPLE - FRAME <= changed[0] <= JAMMER_START_SAMPLE
    assert JAMMER_STOP_SAMPLE - 1 <= changed[-1] < JAMMER_STOP_SAMPLE + 2 * FRAME


def test_output_does_not_depend_on_the_chunks():
    assert np.array_equal(
        run_canceller(make_samples(NOISE), chunk=777)[0], run_canceller(make_samples(NOISE))[0]
    )


def test_jammer_is_cancelled_up_to_the_last_sample():
    out, _ = run_canceller(make_samples(NOISE)[:, : JAMMER_STOP_SAMPLE - 1001])
    assert out.shape == (4, JAMMER_STOP_SAMPLE - 1001)
    # The filter reads zeros beyond the end, so the echo's last samples stay.
    tail = slice(JAMMER_STOP_SAMPLE - 1100, JAMMER_STOP_SAMPLE - 1010)
    assert (
        measure_power_over_floor_db(out[:, tail])
        < measure_power_over_floor_db(make_samples()[:, tail]) + 3
    )


def test_unfamiliar_transmitter_passes_unless_strict():
    device = Emitter("fsk", 12, 10e3, 105e3, Place(60), (0.02, 0.03), 0.05, start_seconds=0.1)
    samples = make_samples(emitters=(*make_scene().emitters, device))
    assert np.array_equal(run_canceller(samples)[0], samples)
    device_signal = samples - make_samples()
    residual = run_canceller(samples, strict=True)[1](device_signal)
    assert (
        measure_power_over_floor_db(residual)
        < measure_power_over_floor_db(device_signal[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE]) - 10
    )


def test_step_in_gain_is_not_nulled():
    samples = make_samples().copy()
    samples[:, JAMMER_START_SAMPLE:] *= 2
    assert np.array_equal(run_canceller(samples)[0], samples)


def test_sample_of_nan_does_not_spread():
    samples = make_samples(NOISE).copy()
    samples[1, JAMMER_START_SAMPLE + 9000] = np.nan
    out, _ = run_canceller(samples)
    assert np.count_nonzero(~np.isfinite(out)) == 1
    later = slice(JAMMER_START_SAMPLE + 11_000, JAMMER_STOP_SAMPLE)
    assert (
        measure_power_over_floor_db(out[:, later])
        < measure_power_over_floor_db(make_samples()[:, later]) + 1
    )


def test_gap_and_retune_lose_no_sample():
    canceller, samples = Canceller(RECEIVER, profile=get_profile()), make_samples(NOISE)
    first, second, third = np.hsplit(
        samples, [JAMMER_START_SAMPLE + 5001, JAMMER_STOP_SAMPLE + 9003]
    )
    canceller.feed(first)
    canceller.report_gap(100)
    canceller.feed(second)
    canceller.retune(replace(RECEIVER, frequency_hz=433e6))
    canceller.feed(third)
    canceller.finish()
    out = np.hstack(canceller.take())
    assert np.array_equal(
        out[:, JAMMER_STOP_SAMPLE + 2 * FRAME :], samples[:, JAMMER_STOP_SAMPLE + 2 * FRAME :]
    )
    assert (
        measure_power_over_floor_db(out[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE])
        < measure_power_over_floor_db(make_samples()[:, JAMMER_START_SAMPLE:JAMMER_STOP_SAMPLE]) + 1
    )


@pytest.mark.parametrize("antennas", [1, 17])
def test_array_too_small_or_too_large_is_refused(antennas):
    with pytest.raises(InputError, match="2 to 16 coherent channels"):
        Canceller(Receiver(antennas, RATE_HZ))
