from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.decision.normalizer import ScoreBatch
from jamdetect.events import End, Start
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording
from jamdetect.report import ScoreCollector, StreamCollector, event_selection, scores, stream
from jamdetect.report.spectrogram import CLOSE_UP_PERIOD_COUNT, RecordingSpectrograms
from jamdetect.simulate import FrontEnd, Jammer, Scene, as_recording

TONE = End(1, 4_400_000, 4_420_000, kind="tone", jamming=True)
SCENE = Scene(
    seconds=7,
    jammers=(Jammer("tone", 10, 4.4, 0.02, offset_hz=250e3),),
    front_end=FrontEnd(roll_off_db=0, calibrated=True, drift_db=0, dc_db=None),
)


@given(st.integers(1, 20_000), st.integers(50, 5000))
def test_each_step_holds_maximum_score_of_its_frames(frame_count, batch_size):
    values = np.random.default_rng(frame_count).random(frame_count)
    values[: frame_count // 3] = np.nan
    collector = ScoreCollector()
    for first_index in range(0, frame_count, batch_size):
        collector(
            ScoreBatch(first_index * 100, 100, values[first_index : first_index + batch_size])
        )
    edges, peaks = collector.get_bins()
    assert (len(peaks) <= scores.BIN_COUNT, edges[-1]) == (True, frame_count * 100)
    assert np.array_equal(peaks, np.fmax.reduceat(values, edges[:-1] // 100), equal_nan=True)


def test_selection_prioritizes_jamming_over_longer_events():
    transmitter_events = [
        End(event_id, event_id, event_id + 50, kind="transmitter", jamming=False)
        for event_id in range(3000)
    ]
    short_jamming = End(3000, 1500, 1501, kind="noise", jamming=True)
    selection = event_selection.EventSelection(
        [*transmitter_events[:1500], short_jamming, *transmitter_events[1500:]]
    )
    assert (len(selection.ends), selection.event_count) == (event_selection.MAX_EVENTS, 3001)
    assert short_jamming in selection.ends


def collect_stream(chunk_length):
    collector = StreamCollector("stream", SCENE.receiver)
    for index, chunk in enumerate(SCENE.chunks(chunk_length)):
        collector.add_samples(chunk)
        if index == TONE.sample // chunk_length:
            collector.add_event(Start(1, TONE.start_sample, TONE.sample))
            collector.add_event(TONE)
    return collector


@pytest.mark.parametrize(
    "factory",
    [
        lambda: RecordingSpectrograms(as_recording(SCENE), SCENE.samples),
        lambda: collect_stream(9973),
    ],
    ids=["recording", "stream"],
)
def test_spectrograms_show_noise_power_and_tone_time_and_frequency(factory):
    spectrograms = factory()
    for spectrogram in (spectrograms.compute_overview(), spectrograms.compute_close_up(TONE)):
        column_count, bin_count = spectrogram.power.shape
        column_index, bin_index = np.unravel_index(
            spectrogram.power.argmax(), spectrogram.power.shape
        )
        sample = spectrogram.start + (column_index + 0.5) / column_count * (
            spectrogram.stop - spectrogram.start
        )
        assert TONE.start_sample - 4000 < sample < TONE.sample + 4000
        assert bin_index == 0.75 * bin_count
        assert spectrogram.power[:, : bin_count // 2].mean() == pytest.approx(1e-6, rel=0.05)


def test_event_older_than_history_has_no_close_up():
    collector = StreamCollector("stream", Receiver(1, 1e6))
    collector.add_samples(np.ones((1, 3 * stream.HISTORY_SAMPLES), np.complex64))
    collector.add_event(Start(1, 10, 20))
    assert collector.compute_close_up(End(1, 10, 20, kind="tone", jamming=True)) is None


def test_tap_receives_every_sample_read():
    recording = open_recording(np.full(5120, 2j), rate_hz=1e6)
    collector = StreamCollector("stream", recording.receiver)
    assert np.array_equal(collector.tap_recording(recording).read(), recording.read())
    assert collector.compute_overview().stop == 5120


@pytest.mark.parametrize("is_stream", [False, True])
def test_close_up_resolves_a_fast_sweep(is_stream):
    jammer = Jammer("chirp", 20, 0.05, 0.1, offset_hz=0, bandwidth_hz=8e5, period_seconds=2e-4)
    scene = replace(SCENE, seconds=0.2, jammers=(jammer,))
    end = replace(TONE, start_sample=50_000, sample=150_000, kind="chirp")
    end = replace(end, period_seconds=2e-4, sweep_rate_hz_per_second=4e9)
    spectrograms = RecordingSpectrograms(as_recording(scene), scene.samples)
    if is_stream:
        spectrograms = StreamCollector("stream", scene.receiver)
        spectrograms.add_samples(as_recording(scene).read())
        spectrograms.add_event(Start(1, 50_000, 51_000))
        spectrograms.add_event(end)
    power = spectrograms.compute_close_up(end).power
    peak_spectrum = abs(np.fft.rfft(power.argmax(axis=1)))
    assert 1 + peak_spectrum[1:].argmax() == CLOSE_UP_PERIOD_COUNT
