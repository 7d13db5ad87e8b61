import numpy as np
import pytest

from jamdetect.health.dc_offset import DcStepDetector, find_dc_step
from jamdetect.health.validator import FrameValidator
from jamdetect.measurement.frames import ADAPT_FRAMES
from jamdetect.measurement.history import FrameHistory
from jamdetect.measurement.measurer import FrameMeasurer
from support.recording_files import make_noise

FRAME = 256


def validate_samples(samples, floor=2 * 0.05**2):
    """Return the indices of the invalid frames, and the events."""
    measurer, validator = FrameMeasurer(len(samples), FRAME), FrameValidator(FRAME)
    if floor is not None:
        validator.set_noise_floors(np.full(measurer.measured_channel_count, floor))
    invalid_indices, events = [], []
    for frames in measurer.iter_frames(samples):
        result = validator.validate_frames(frames)
        if result.valid_mask is not None:
            invalid_indices += (frames.first_index + np.flatnonzero(~result.valid_mask)).tolist()
        events += [(e.problem, e.sample // FRAME, e.over, e.channel) for _, e in result.events]
    return invalid_indices, events


@pytest.mark.parametrize(
    ("channels", "value", "problem", "channel"),
    [
        (np.s_[:], 0, "zeros", None),
        (np.s_[:], 0.3 + 0.1j, "zeros", None),
        (1, 0, "dead_channel", 1),
        (0, np.nan, "non_finite", 0),
        (np.s_[:], np.inf, "non_finite", None),
    ],
)
def test_fault_invalidates_its_frames_and_the_next_and_is_then_over(
    channels, value, problem, channel
):
    samples = make_noise(2, 60 * FRAME)
    samples[channels, 10 * FRAME : 13 * FRAME] = value
    assert validate_samples(samples) == (
        [10, 11, 12, 13],
        [(problem, 10, False, channel), (problem, 13, True, channel)],
    )


def test_channel_far_below_its_floor_is_dead_only_if_another_is_not():
    samples = make_noise(2, 20 * FRAME)
    assert validate_samples(samples / 30) == ([], [])
    samples[0] /= 30
    assert validate_samples(samples)[1] == [("dead_channel", 0, False, 0)]


def test_clipped_frames_are_reported_and_still_scored():
    samples = make_noise(1, 20 * FRAME)
    samples[:, 5 * FRAME : 7 * FRAME] *= 30
    clipped = samples.view(np.float32).clip(-1, 1).view(np.complex64)
    assert validate_samples(clipped) == ([], [("clipping", 5, False, None)])


def test_glitch_above_the_rail_does_not_hide_later_clipping():
    samples = make_noise(1, 20 * FRAME)
    samples[:, 5 * FRAME : 7 * FRAME] *= 30
    clipped = samples.view(np.float32).clip(-1, 1).view(np.complex64)
    clipped[0, 100] = 50
    assert validate_samples(clipped)[1] == [("clipping", 5, False, None)]


def test_repeated_peaks_of_a_coarse_converter_are_not_clipping():
    samples = make_noise(1, 200 * FRAME, sigma=1.0)
    samples[0, 100] = 100
    samples[:, 50 * FRAME :] += 30 * np.exp(0.7j * np.arange(150 * FRAME))
    assert validate_samples(samples.round(), floor=2) == ([], [])


def test_step_in_dc_is_distinguished_from_a_transient_burst():
    means, floors = make_noise(30, 2).astype(complex), np.ones(2)
    assert find_dc_step(means, floors) is None
    assert find_dc_step(means + 3 * (np.arange(30) // 3 == 4)[:, None], floors) is None
    assert find_dc_step(means + 3 * (np.arange(30) > 12)[:, None], floors) in (12, 13)


@pytest.mark.parametrize(("value", "problem"), [(np.nan, "non_finite"), (0, "dead_channel")])
def test_every_channel_of_a_large_array_is_checked(value, problem):
    samples = make_noise(20, 20 * FRAME)
    samples[12, 10 * FRAME : 11 * FRAME] = value
    assert validate_samples(samples) == ([10, 11], [(problem, 10, False, 12)])


@pytest.mark.parametrize("scale", [1e-9, 1, 2.0**31])
@pytest.mark.parametrize("sample_index", [0, 100, FRAME - 1])
@pytest.mark.parametrize("value", [1e9, np.nan])
def test_one_corrupt_sample_anywhere_invalidates_its_frame_at_any_scale(scale, sample_index, value):
    samples = make_noise(2, 20 * FRAME)
    samples[1, 10 * FRAME + sample_index] = value
    result = validate_samples(samples * np.float32(scale), floor=2 * (0.05 * scale) ** 2)
    assert result == ([10, 11], [("non_finite", 10, False, 1)])


def quantize(samples, level_count, step):
    """Round I and Q to `level_count` levels that are symmetric about zero."""
    parts = np.floor(samples.astype(np.complex64).view(np.float32) / step) + 0.5
    return parts.clip(-(level_count - 1) / 2, (level_count - 1) / 2).view(np.complex64)


def make_unit_noise(channel_count, sample_count, seed):
    """Return noise with a standard deviation of 1 in I and in Q."""
    rng = np.random.default_rng(seed)
    return rng.standard_normal((channel_count, 2 * sample_count), np.float32).view(np.complex64)


def repeat_buffer(samples, period, start, stop):
    samples[:, start:stop] = samples[:, start - period + np.arange(stop - start) % period]


@pytest.mark.parametrize("channel_count", [1, 3])
@pytest.mark.parametrize("period", [37, FRAME, 1000, 16_384, 100_003, 2**18])
def test_repeated_buffer_is_invalid_until_the_input_is_fresh(period, channel_count):
    start_index = period // FRAME + 20
    stop_index = start_index + 200
    samples = make_unit_noise(channel_count, (stop_index + 40) * FRAME, seed=period)
    repeat_buffer(samples, period, start_index * FRAME, stop_index * FRAME)
    invalid_indices, events = validate_samples(samples, floor=2)
    first_index = invalid_indices[0]
    assert start_index <= first_index <= start_index + 40
    assert invalid_indices == list(range(first_index, stop_index + 1))
    assert events == [
        ("repeated_buffer", first_index, False, None),
        ("repeated_buffer", stop_index, True, None),
    ]


@pytest.mark.parametrize("level_count", [2, 4, 256])
@pytest.mark.parametrize("floor", [None, 2])
def test_quantized_noise_is_a_fault_only_if_it_repeats(level_count, floor):
    for seed in range(5):
        noise = make_unit_noise(1, 1000 * FRAME, seed)
        samples = quantize(noise, level_count, step=1 if level_count <= 4 else 0.1)
        assert validate_samples(samples, floor) == ([], [])
        repeat_buffer(samples, 5000, 800 * FRAME, 1000 * FRAME)
        assert [event[0] for event in validate_samples(samples, floor)[1]] == ["repeated_buffer"]


@pytest.mark.parametrize("level_count", [2, 4, 16, 256, 2**16])
@pytest.mark.parametrize("overdrive", [0.9, 1.2, 3, 1000])
def test_noise_free_tone_or_sweep_is_never_invalid(level_count, overdrive):
    for period in (8, 20, 91, 1000):
        time = np.arange(100 * FRAME)[None] % period
        for cycles in (time / period, 3 * time / period, time * (time / period - 1) / 2):
            waveform = overdrive * np.exp(2j * np.pi * cycles + 0.3j)
            samples = quantize(waveform, level_count, step=2 / level_count)
            problems = {event[0] for event in validate_samples(samples, floor=0.1)[1]}
            assert "repeated_buffer" not in problems


def test_recording_that_is_replayed_after_a_gap_is_no_repeated_buffer():
    samples, validator = make_unit_noise(1, 64 * FRAME, seed=1), FrameValidator(FRAME)
    measurer = FrameMeasurer(1, FRAME)
    for _ in range(3):
        assert not any(validator.validate_frames(f).events for f in measurer.iter_frames(samples))
        validator.invalidate_frame(measurer.framer.frame_count, "gap")


@pytest.mark.parametrize("deviation_steps", [0.2, 0.5, 0.8])
@pytest.mark.parametrize("dc_offset", [0, 0.4 + 0.4j, 7.2])
def test_noise_below_one_step_is_low_gain_once_and_no_other_fault(deviation_steps, dc_offset):
    for seed in range(3):
        samples = deviation_steps * make_unit_noise(1, 600 * FRAME, seed) + dc_offset
        time = np.arange(samples.shape[1])
        samples += 2.5 * np.exp(0.2j * np.pi * time) * (time % 30_000 > 25_000)
        invalid_indices, events = validate_samples(samples.round(), floor=None)
        assert [event[0] for event in events] == ["low_gain"]
        assert len(invalid_indices) < 10


def test_long_dropout_is_reported_despite_low_gain():
    samples = (0.5 * make_unit_noise(1, 300 * FRAME, seed=1)).round()
    samples[:, 200 * FRAME : 250 * FRAME] = 0
    invalid_indices, events = validate_samples(samples, floor=0.6)
    assert invalid_indices == list(range(200, 251))
    assert [event[0] for event in events] == ["low_gain", "zeros", "zeros"]


def test_burst_70_db_over_the_noise_is_valid_in_training():
    samples = make_unit_noise(1, 20 * FRAME, seed=1)
    samples[0, 1400:2000] += 4500 * np.exp(0.7j * np.arange(600))
    assert validate_samples(samples, floor=None) == ([], [])


def test_clipping_at_the_unequal_rails_of_twos_complement_is_reported():
    samples = 3 * make_unit_noise(1, 20 * FRAME, seed=1)
    samples[:, 5 * FRAME : 7 * FRAME] *= 50
    clipped = samples.view(np.float32).round().clip(-128, 127).view(np.complex64)
    assert validate_samples(clipped, floor=18) == ([], [("clipping", 5, False, None)])


def test_keyed_carrier_at_the_center_frequency_gives_one_dc_step():
    samples = make_unit_noise(1, 2000 * FRAME, seed=1)
    samples += 10 * (np.arange(samples.shape[1]) // FRAME % 200 > 120)
    measurer, detector = FrameMeasurer(1, FRAME), DcStepDetector(np.array([2.0]))
    history, step_indices = FrameHistory(measurer.dtype), []
    for frames in measurer.iter_frames(samples):
        history.append(frames, None)
        if frames.stop_index % ADAPT_FRAMES == 0:
            step_indices.append(detector.find_step(history, 0, frames.stop_index))
    assert [index for index in step_indices if index is not None] in ([120], [121])
