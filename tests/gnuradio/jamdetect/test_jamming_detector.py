import math
import sys
import threading
from dataclasses import replace

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr, jamdetect

from gnuradio.jamdetect._runtime import detector_outputs
from gnuradio.jamdetect._runtime.block import WORK_DONE, Block
from gnuradio.jamdetect._runtime.messages import from_pmt, to_pmt
from jamdetect import api
from jamdetect.errors import InputError
from jamdetect.monitor import Monitor
from jamdetect.profile import save_profile
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap, open_recording
from jamdetect.settings import Settings
from support.flowgraphs import (
    RATE_HZ,
    TRAIN_SECONDS,
    connect_message_sink,
    connect_vector_sources,
    filter_events,
    get_library_events,
    get_short_samples,
    make_short_scene,
    make_tag,
    run_block,
)


def make_detector_block(**options):
    options = {"train_seconds": TRAIN_SECONDS, **options}
    return jamdetect.jamming_detector(antennas=2, sample_rate=RATE_HZ, **options)


def get_event_timing(events):
    return [(item["event"], item.get("sample"), item.get("kind")) for item in events]


@pytest.mark.parametrize("chunk_size", [None, 97, 5000])
def test_block_matches_library_at_any_chunk_size(chunk_size):
    events = run_block(make_detector_block(), get_short_samples(), chunk_size=chunk_size)
    assert events == get_library_events()
    assert [end["jamming"] for end in filter_events("end", events)] == [True, True]
    assert events[-1]["samples"] == get_short_samples().shape[1]


def test_events_are_invariant_to_sample_scale():
    assert get_event_timing(
        run_block(make_detector_block(), get_short_samples() * 1e-4)
    ) == get_event_timing(get_library_events())


def test_second_run_resets_state():
    top_block, source, block = (
        gr.top_block(),
        jamdetect.scene_source(make_short_scene()),
        make_detector_block(),
    )
    for port in range(2):
        top_block.connect((source, port), (block, port))
    get_events = connect_message_sink(top_block, block)
    top_block.run()
    top_block.run()
    assert get_events() == 2 * get_library_events(frequency_hz=868e6)


def test_end_of_input_during_training_is_an_error():
    with pytest.raises(InputError, match="train"):
        run_block(make_detector_block(), get_short_samples()[:, :1000])


def test_rx_time_jump_is_a_gap_of_equal_length():
    tags = [make_tag(0, "rx_time", (5, 0.0)), make_tag(275_000, "rx_time", (6, 0.104))]
    statuses = filter_events(
        "status",
        events := run_block(make_detector_block(status_seconds=1.5), get_short_samples(), tags),
    )
    gap = next(item for item in filter_events("health", events) if item["problem"] == "gap")
    assert gap["sample"] == 275_000
    assert statuses[-1]["dropped_samples"] == 1000


@pytest.mark.parametrize("max_output_items", [None, 500])
def test_pass_through_preserves_samples_and_adds_event_tags_and_scores(max_output_items):
    samples, block = (
        get_short_samples(),
        make_detector_block(pass_through=True, score_output=True, hold_seconds=1),
    )
    top_block, sinks = gr.top_block(), [blocks.vector_sink_c(), blocks.vector_sink_c()]
    connect_vector_sources(top_block, samples, block, [make_tag(5, "user_tag", 1)])
    for port, sink in enumerate([*sinks, scores := blocks.vector_sink_f()]):
        top_block.connect((block, port), sink)
    if max_output_items:
        block.set_max_noutput_items(max_output_items)
    top_block.run()

    # The final `end` event is emitted after the last sample has been output.
    expected = [item for item in get_library_events() if item["event"] in ("start", "end")][:-1]
    for sink, stream in zip(sinks, samples, strict=True):
        assert np.array_equal(sink.data(), stream)
        user_tag, *event_tags = sink.tags()
        assert (user_tag.offset, str(user_tag.key)) == (5, "user_tag")
        assert [(item.offset, str(item.key), from_pmt(item.value)) for item in event_tags] == [
            (event["sample"], f"jamming_{event['event']}", event) for event in expected
        ]
    score_batches = []
    settings = Settings(train_seconds=TRAIN_SECONDS)
    Monitor(Receiver(2, RATE_HZ), settings, on_trace=score_batches.append).feed(samples)
    np.testing.assert_allclose(
        scores.data(), np.concatenate([batch.scores for batch in score_batches]), 1e-6
    )


def test_saved_profile_detects_jammer_present_from_first_sample(tmp_path):
    run_block(first := make_detector_block(), get_short_samples()[:, :290_000])
    first.save_profile(tmp_path / "site.npz")
    second = make_detector_block(train_seconds=None, profile=tmp_path / "site.npz")
    assert run_block(second, get_short_samples()[:, 430_000:])[-1]["verdict"] == "jammed"


class RunningFlowgraph:
    """Runs a detector on an unbounded clean scene, and records its states."""

    def __init__(self):
        # Training is longer than one buffer, so that a status event occurs during it.
        self.top_block = gr.top_block()
        self.block = make_detector_block(
            train_seconds=2.5, status_seconds=0.05, on_event=self.record_state
        )
        self.states, self.state_changed = [], threading.Condition()
        source = jamdetect.scene_source(make_short_scene(), seconds=0, jammer="off")
        for port in range(2):
            self.top_block.connect((source, port), (self.block, port))
        self.source = source
        self.top_block.start()

    def record_state(self, event):
        with self.state_changed:
            self.states.append(getattr(event, "state", None))
            self.state_changed.notify()

    def wait_for_state(self, state):
        with self.state_changed:
            assert self.state_changed.wait_for(lambda: state in self.states, 60)
            del self.states[: self.states.index(state)]

    def send_command(self, message):
        self.block.to_basic_block()._post(pmt.intern("command"), message)


def test_save_retrain_and_load_execute_and_invalid_commands_are_ignored(tmp_path, capsys):
    flowgraph, path = RunningFlowgraph(), str(tmp_path / "site.npz")
    flowgraph.wait_for_state("clean")
    for invalid_command in (
        pmt.from_long(1),
        pmt.intern("unknown_command"),
        to_pmt({"save": str(tmp_path / "no/such")}),
    ):
        flowgraph.send_command(invalid_command)
    flowgraph.send_command(pmt.cons(pmt.intern("save"), pmt.intern(path)))
    flowgraph.send_command(pmt.intern("retrain"))
    flowgraph.wait_for_state("training")
    flowgraph.source.set_jammer("noise")
    flowgraph.send_command(to_pmt({"load": path}))
    flowgraph.wait_for_state("jammed")
    flowgraph.top_block.stop()
    flowgraph.top_block.wait()
    assert capsys.readouterr().err.count("ignored a command") == 3


def test_profile_load_failure_ends_run(tmp_path):
    flowgraph = RunningFlowgraph()
    flowgraph.send_command(to_pmt({"load": str(tmp_path / "missing.npz")}))
    with pytest.raises(InputError, match=r"missing\.npz"):
        flowgraph.top_block.wait()


def test_min_duration_setter_takes_effect():
    block = make_detector_block()
    block.set_min_duration_seconds(0.15)
    assert [end["kind"] for end in filter_events("end", run_block(block, get_short_samples()))] == [
        "tone"
    ]


def test_profile_loaded_before_run_persists_after_initial_tags(tmp_path):
    save_profile(api.learn(get_short_samples()[:, :100_000], rate_hz=RATE_HZ), tmp_path / "site")
    block = make_detector_block()
    block.load_profile(tmp_path / "site")
    summary = run_block(block, get_short_samples()[:, 430_000:], [make_tag(0, "rx_rate", RATE_HZ)])[
        -1
    ]
    assert (summary["reference"], summary["verdict"]) == ("the profile", "jammed")


def test_save_does_not_replace_a_file_that_is_not_a_profile(tmp_path):
    run_block(block := make_detector_block(), get_short_samples()[:, :290_000])
    (notes := tmp_path / "notes").write_text("notes")
    with pytest.raises(InputError, match="not a profile"):
        block.save_profile(notes)
    assert notes.read_text() == "notes"
    for _ in range(2):
        block.save_profile(tmp_path / "site")


def test_warning_escapes_control_characters(capsys):
    make_detector_block().print_warning("\x1b[31mred")
    assert capsys.readouterr().err.endswith(": \\x1b[31mred\n")


def test_restart_under_jamming_keeps_the_reference():
    run_block(block := make_detector_block(), get_short_samples()[:, :290_000])
    summary = run_block(block, get_short_samples()[:, 430_000:], [make_tag(0, "rx_rate", RATE_HZ)])
    assert (summary[-1]["verdict"], summary[-1]["trained_samples"]) == ("jammed", 0)


class PausingSource(Block):
    """Sends `samples` up to `stop_index`, and tags the sample on each side of `pause_index`."""

    def __init__(self, samples, pause_index):
        super().__init__("pausing_source", out_sig=[np.complex64] * len(samples))
        self.samples, self.index, self.stop_index = samples, 0, pause_index
        self.tag_indices = pause_index - 1, pause_index

    def resume_run(self):
        self.stop_index = self.samples.shape[1]

    def general_work(self, inputs, outputs):
        if self.index == self.samples.shape[1]:
            return WORK_DONE
        count = min(len(outputs[0]), self.stop_index - self.index)
        for output, stream in zip(outputs, self.samples, strict=True):
            output[:count] = stream[self.index : self.index + count]
        for index in self.tag_indices:
            if self.index <= index < self.index + count:
                offset = self.nitems_written(0) + index - self.index
                self.add_item_tag(0, offset, pmt.intern("marker"), pmt.from_long(index))
        self.index += count
        return count


@pytest.mark.parametrize("name", ["jamming_detector", "canceller"])
def test_lock_and_unlock_keep_the_held_samples_and_report_a_gap(name, monkeypatch):
    # Only `unlock` may release the held samples.
    for module in sys.modules[jamdetect.canceller.__module__], detector_outputs:
        monkeypatch.setattr(module, "STALL_SECONDS", math.inf)
    samples, pause_index, events = get_short_samples()[:, :290_000], 280_001, []
    options = {"pass_through": True} if name == "jamming_detector" else {}
    block = getattr(jamdetect, name)(2, RATE_HZ, TRAIN_SECONDS, on_event=events.append, **options)
    top_block, source = gr.top_block(), PausingSource(samples, pause_index)
    sinks = [blocks.vector_sink_c() for _ in samples]
    for port, sink in enumerate(sinks):
        top_block.connect((source, port), (block, port))
        top_block.connect((block, port), sink)
    is_idle, work = threading.Event(), block.general_work

    def work_and_signal(inputs, outputs):
        counts = {block.nitems_written(0), *(sink.nitems_read(0) for sink in sinks)}
        if block._fed_item_count == pause_index and counts == {block.nitems_read(0)}:
            is_idle.set()
            if source.stop_index == pause_index:
                return 0
        return work(inputs, outputs)

    block.general_work = work_and_signal
    top_block.start()
    assert is_idle.wait(60)
    top_block.lock()
    sent_count = len(sinks[0].data())
    monkeypatch.undo()
    top_block.unlock()
    top_block.wait()
    assert sent_count < pause_index
    np.testing.assert_array_equal([sink.data() for sink in sinks], samples)
    tags = {(str(tag.key), tag.offset + sent_count) for tag in sinks[0].tags()}
    assert tags == {
        ("marker", pause_index - 1),
        ("marker", pause_index),
        ("jamdetect_gap", pause_index),
    }
    assert [event.sample for event in events if getattr(event, "problem", None) == "gap"] == [
        pause_index
    ]
    assert events[-1].verdict == "clean"


def test_truncated_recording_is_not_clean():
    recording = open_recording(get_short_samples()[:, :290_000], rate_hz=RATE_HZ)
    source = jamdetect.recording_source(replace(recording, truncation=Gap(290_000)))
    top_block, block = gr.top_block(), make_detector_block()
    for port in range(2):
        top_block.connect((source, port), (block, port))
    get_events = connect_message_sink(top_block, block)
    top_block.run()
    assert get_events()[-1]["verdict"] == "unknown"
