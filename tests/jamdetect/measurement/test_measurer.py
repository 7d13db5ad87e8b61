import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.measurement.framer import MAX_JOINED_VALUES
from jamdetect.measurement.history import HISTORY_FRAMES, FrameHistory
from jamdetect.measurement.measurer import FrameMeasurer
from support.recording_files import make_noise


def measure_samples(measurer, samples):
    return np.concatenate([frames.measured for frames in measurer.iter_frames(samples)])


def test_corrections_measure_as_if_the_samples_had_been_multiplied():
    samples, first, second = make_noise(2, 2560) + 0.1, np.array([2, 1j]), np.array([0.3j, -1])
    measurer = FrameMeasurer(2, 256)
    measurer.correct_gains(first)
    measurer.correct_gains(second)
    actual = measure_samples(measurer, samples)
    expected = measure_samples(FrameMeasurer(2, 256), samples * (first * second)[:, None])
    for field in ("covariance", "mean", "pieces"):
        np.testing.assert_allclose(actual[field], expected[field], atol=1e-6)


def test_lagging_channel_is_time_aligned():
    wave, measurer = make_noise(1, 1100)[0], FrameMeasurer(2, 256)
    samples = np.stack([wave[5:], wave[:-5]])
    list(measurer.iter_frames(samples[:, :256]))
    measurer.correct_delays(np.array([0, 5]))
    frames = np.concatenate(
        [frames.raw.copy() for frames in measurer.iter_frames(samples[:, 256:])]
    )
    np.testing.assert_array_equal(frames[1:, 0], frames[1:, 1])


def test_recent_frames_are_returned_across_the_wraparound_except_invalid_ones():
    samples, measurer = make_noise(1, (HISTORY_FRAMES + 16) * 256), FrameMeasurer(1, 256)
    history = FrameHistory(measurer.dtype)
    for frames in measurer.iter_frames(samples):
        history.append(frames, np.arange(len(frames)) != 1)
    indices, rows = history.get_range(HISTORY_FRAMES - 2, HISTORY_FRAMES + 3)
    assert (indices - HISTORY_FRAMES).tolist() == [-2, -1, 0, 2]
    assert np.array_equal(
        rows["peak"], measure_samples(FrameMeasurer(1, 256), samples)["peak"][indices]
    )


def test_frames_too_short_to_measure_are_refused():
    with pytest.raises(InputError, match="frame_length must be at least 32, got 16"):
        FrameMeasurer(1, 16)


@pytest.mark.parametrize(("chunk_length", "batch_count"), [(5000, 1), (MAX_JOINED_VALUES + 1, 2)])
def test_only_a_long_chunk_completes_its_first_frame_separately(chunk_length, batch_count):
    frame_length, samples = chunk_length // 4, make_noise(1, 100 + chunk_length)
    measurer = FrameMeasurer(1, frame_length)
    assert not list(measurer.iter_frames(samples[:, :100]))
    batches = [frames.raw.copy() for frames in measurer.iter_frames(samples[:, 100:])]
    assert len(batches) == batch_count
    assert np.array_equal(np.concatenate(batches).ravel(), samples[0, : 4 * frame_length])
