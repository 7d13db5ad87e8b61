import threading

import numpy as np
import pytest
from gnuradio import blocks, gr, jamdetect

from gnuradio.jamdetect._runtime.block import WORK_DONE, Block
from gnuradio.jamdetect._runtime.messages import from_pmt
from jamdetect import api
from jamdetect.errors import InputError
from jamdetect.events import serialize_event
from jamdetect.pipeline.offline import learn_profile
from jamdetect.profile import save_profile
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings
from jamdetect.simulate import render
from jamdetect.simulate.one_ring import OneRing
from jamdetect.simulate.uplink import Uplink
from support.flowgraphs import (
    RATE_HZ,
    connect_message_sink,
    connect_vector_sources,
    filter_events,
    get_library_events,
    get_short_samples,
    make_tag,
)
from support.recording_files import make_noise


def run_chain(
    samples, rate_hz=RATE_HZ, tags=(), chunk=None, frame_length=None, tap=None, **options
):
    antennas, top = len(samples), gr.top_block()
    frames = jamdetect.frame_collector(antennas, rate_hz, frame_length)
    tracker = jamdetect.direction_tracker(antennas, rate_hz, frame_length=frame_length, **options)
    clusterer = jamdetect.clusterer(antennas, rate_hz)
    connect_vector_sources(top, samples, frames, tags, chunk)
    top.connect(frames, tracker, clusterer)
    if tap is not None:
        top.connect(tracker, tap)
    received = connect_message_sink(top, clusterer)
    top.run()
    return received()


def get_alarm_samples(events):
    return [event["alarm_sample"] for event in filter_events("start", events)]


@pytest.mark.parametrize("chunk", [None, 1000])
def test_chain_alarms_when_the_whole_detector_does(chunk):
    events = run_chain(get_short_samples(), chunk=chunk, train_seconds=1.0)
    assert len(get_alarm_samples(events)) == 2
    assert get_alarm_samples(events) == get_alarm_samples(get_library_events("direction"))
    assert [event["kind"] for event in filter_events("end", events)] == ["other", "other"]
    assert events[-1]["verdict"] == "jammed"


def test_tracker_gives_each_frame_a_feature_and_tags_the_training():
    tap = blocks.vector_sink_c(2)
    events = run_chain(get_short_samples()[:, : 256 * 976], tap=tap, train_seconds=1.0)
    (first,) = tap.tags()
    assert (first.offset, str(first.key), from_pmt(first.value)["frames"]) == (0, "training", 976)
    assert len(tap.data()) == 2 * 976
    assert events[-1]["verdict"] == "unknown"


@pytest.mark.parametrize(("train_seconds", "verdict"), [(1.0, "clean"), (None, "unchanged")])
def test_only_a_trusted_training_gives_a_clean_verdict(train_seconds, verdict):
    events = run_chain(get_short_samples()[:, :290_000], train_seconds=train_seconds)
    assert [event.get("verdict") for event in events] == [verdict]


def test_chain_accepts_single_snapshot_frames():
    scene = OneRing(
        2, clean_blocks=70_000, attacks=2, attack_blocks=20, pause_blocks=500, jnr_db=25
    )
    samples, episodes = render(scene)
    events = run_chain(samples, scene.receiver.rate_hz, frame_length=1, train_seconds=1.0)
    delays = np.subtract(get_alarm_samples(events), [episode.start_sample for episode in episodes])
    assert np.all((delays >= 1) & (delays <= 5))


def test_chain_loads_a_learned_profile_and_rejects_another_frequency(tmp_path):
    receiver, clean = Receiver(2, RATE_HZ, 868e6), get_short_samples()[:, :250_000]
    save_profile(learn_profile(receiver, [[clean]], Settings("direction"))[0], tmp_path / "site")
    later = get_short_samples()[:, 256 * 1000 :]

    events = run_chain(later, profile=tmp_path / "site")

    assert get_alarm_samples(events) == [
        at - 256 * 1000 for at in get_alarm_samples(get_library_events("direction"))
    ]
    assert events[-1]["reference"] == "the profile"
    with pytest.raises(InputError, match="frequency"):
        run_chain(later, tags=[make_tag(0, "rx_freq", 433e6)], profile=tmp_path / "site")


@pytest.mark.parametrize(("value", "problem"), [(np.nan, "non_finite"), (0, "dead_channel")])
def test_transient_fault_is_reported_and_a_persistent_one_is_not_clean(value, problem):
    samples = get_short_samples()[:, :290_000].copy()
    samples[1, 25_600:26_112] = samples[1, 281_600:] = value
    *health, summary = run_chain(samples, train_seconds=1.0)
    assert [(e["problem"], e["sample"], e["over"]) for e in health] == [
        (problem, 25_600, False),
        (problem, 26_112, True),
        (problem, 281_600, False),
    ]
    assert summary["verdict"] == "unknown"


def test_gap_is_reported_and_a_new_frequency_ends_the_run():
    samples = get_short_samples()[:, :290_000]
    gap, summary = run_chain(samples, tags=[make_tag(1234, "jamdetect_gap", 10)], train_seconds=1.0)
    assert (gap["problem"], gap["sample"], summary["verdict"]) == ("gap", 1234, "clean")
    with pytest.raises(InputError, match="start it again"):
        run_chain(
            samples, tags=[make_tag(0, "rx_freq", 868e6), make_tag(260_000, "rx_freq", 433e6)]
        )


def test_input_that_ends_within_the_training_is_an_error():
    with pytest.raises(InputError, match="too short"):
        run_chain(np.ones((2, 1000), np.complex64))


def test_input_of_zeros_is_reported_and_unknown():
    zeros, summary = run_chain(np.zeros((2, 260_000), np.complex64))
    assert (zeros["problem"], summary["verdict"], summary["reference"]) == (
        "zeros",
        "unknown",
        "nothing",
    )


def test_training_without_valid_frames_is_extended_and_no_longer_trusted():
    samples = make_noise(2, 150_000)
    samples[:, :48_000] = 0
    events = run_chain(samples, train_seconds=0.2)
    assert "doubtful_training" in [event["problem"] for event in filter_events("health", events)]
    assert (events[-1]["verdict"], events[-1]["trained_samples"]) == ("unchanged", 2 * 195 * 256)


def test_method_as_printed_reaches_the_clusterer():
    printed = api.detect(
        get_short_samples(),
        rate_hz=RATE_HZ,
        train_seconds=1.0,
        detector="direction",
        detector_options={"method": "printed"},
    )
    events = run_chain(get_short_samples(), train_seconds=1.0, method="printed")
    assert events[-1]["peak_score"] == serialize_event(printed.events[-1])["peak_score"]


def test_clusterer_without_a_tracker_reports_it():
    top = gr.top_block()
    top.connect(blocks.vector_source_c([1j] * 8, vlen=2), jamdetect.clusterer(2))
    with pytest.raises(InputError, match="connect a direction_tracker"):
        top.run()


@pytest.mark.parametrize("with_codebook", [False, True])
def test_jsts_block_reports_each_uplink_attack_as_jamming(with_codebook, tmp_path):
    uplink = Uplink(devices=400, jammer_dbm=30, clean_frames=550, attacks=2)
    samples, episodes = render(uplink)
    np.save(tmp_path / "codes.npy", uplink.codebook)
    options = {"codebook": tmp_path / "codes.npy"} if with_codebook else {"chips": 50}
    top, rate_hz = gr.top_block(), uplink.receiver.rate_hz
    frames = jamdetect.frame_collector(1, rate_hz, 350)
    detector = jamdetect.jsts_detector(1, rate_hz, 0.5, frame_length=350, **options)
    connect_vector_sources(top, samples, frames)
    top.connect(frames, detector)
    received = connect_message_sink(top, detector)
    top.run()

    assert [end["jamming"] for end in filter_events("end", received())] == [True, True]
    for start, episode in zip(filter_events("start", received()), episodes, strict=True):
        assert start["sample"] == pytest.approx(episode.start_sample, abs=3 * 350)


@pytest.mark.parametrize("jammed_samples", [100_000, 290_000])
def test_sweep_in_the_chains_training_is_jamming(jammed_samples):
    samples = make_noise(2, 290_000)
    sweep = np.exp(2j * np.pi * np.cumsum(0.8 * (np.arange(jammed_samples) % 100 / 100 - 0.5)))
    samples[:, :jammed_samples] += 0.7 * sweep
    events = run_chain(samples, train_seconds=1.0)
    assert {e["problem"] for e in filter_events("health", events)} == {"doubtful_training"}
    assert filter_events("end", events)[0]["kind"] == "chirp"
    assert events[-1]["verdict"] == "jammed"


def test_chain_verdict_is_not_clean_after_a_noise_floor_drop():
    samples = make_noise(2, 290_000)
    samples[:, 256_000:] /= 1000
    low, summary = run_chain(samples, train_seconds=1.0)
    assert (low["problem"], low["sample"], summary["verdict"]) == ("low_floor", 256_000, "unknown")


@pytest.mark.parametrize("sample", [100_000, 260_000])
def test_one_huge_sample_is_a_fault_in_the_chain(sample):
    samples = make_noise(2, 290_000)
    samples[:, sample] = 1e17
    *health, summary = run_chain(samples, train_seconds=1.0)
    expected = api.detect(samples, rate_hz=RATE_HZ, train_seconds=1.0, detector="direction").health
    assert len(expected) == 2
    assert (health, summary["verdict"]) == (list(map(serialize_event, expected)), "clean")


def test_retrain_before_a_run_survives_a_tag_on_the_first_sample():
    top, detector = gr.top_block(), jamdetect.jamming_detector(1, RATE_HZ)
    connect_vector_sources(top, make_noise(1, 290_000), detector, [make_tag(0, "rx_freq", 868e6)])
    received = connect_message_sink(top, detector)
    detector.retrain()
    top.run()
    assert received()[-1]["verdict"] == "clean"


@pytest.mark.parametrize("frame_length", [None, 64])
def test_chain_follows_a_slow_drift_of_the_floor(frame_length):
    samples = make_noise(2, 1_000_000)
    samples *= 10 ** (np.interp(np.arange(1_000_000), [200_000, 1_000_000], [0, 3]) / 20)
    events = run_chain(samples, 250e3, frame_length=frame_length, train_seconds=0.8)
    assert (get_alarm_samples(events), events[-1]["verdict"]) == ([], "clean")


class FrameSource(Block):
    """Sends the frames of `samples`, and pauses at `pause_index` until it is resumed or started."""

    def __init__(self, samples, pause_index):
        super().__init__("frame_source", out_sig=[(np.complex64, (2 * 256,))])
        frames = samples[:, : samples.shape[1] // 256 * 256].reshape(2, -1, 256).swapaxes(0, 1)
        self.frames, self.index, self.pause_index = frames.reshape(-1, 2 * 256), 0, pause_index

    def begin_run(self):
        self.stop_index = len(self.frames) if self.index else self.pause_index

    resume_run = begin_run

    def general_work(self, inputs, outputs):
        if self.index == len(self.frames):
            return WORK_DONE
        count = min(len(outputs[0]), self.stop_index - self.index)
        outputs[0][:count] = self.frames[self.index : self.index + count]
        self.index += count
        return count


@pytest.mark.parametrize("is_restart", [False, True], ids=["lock", "stop"])
def test_chain_continues_after_an_interruption_without_training_again(is_restart):
    pause_index, top, is_idle = 1150, gr.top_block(), threading.Event()
    tracker = jamdetect.direction_tracker(2, RATE_HZ, 1.0)
    clusterer, sink = jamdetect.clusterer(2, RATE_HZ), jamdetect.event_sink(print_as="none")
    top.connect(source := FrameSource(get_short_samples(), pause_index), tracker, clusterer)
    top.msg_connect(clusterer, "events", sink, "events")
    work = clusterer.work

    def work_and_signal(inputs, outputs):
        count = work(inputs, outputs)
        if clusterer.nitems_read(0) + count == source.pause_index:
            is_idle.set()
        return count

    clusterer.work = work_and_signal
    top.start()
    assert is_idle.wait(60)
    for action in (top.stop, top.wait, top.start) if is_restart else (top.lock, top.unlock):
        action()
    top.wait()
    assert get_alarm_samples(sink.events) == get_alarm_samples(get_library_events("direction"))
    gaps = [(event["problem"], event["sample"]) for event in filter_events("health", sink.events)]
    assert gaps == [("gap", 256 * pause_index)]


def test_chain_events_have_the_tagged_frequency():
    events = run_chain(get_short_samples(), tags=[make_tag(0, "rx_freq", 868e6)], train_seconds=1.0)
    assert {event.get("frequency_hz") for event in events} == {868e6}
