import threading

import numpy as np
import pmt
from gnuradio import blocks, gr, jamdetect

from gnuradio.jamdetect._runtime.block import WORK_DONE, Block
from support.flowgraphs import make_tag

RATE_HZ, ROUND_LENGTH = 128e3, 1280


def make_source(levels, seed, tags=()):
    noise = (
        np.random.default_rng(seed).standard_normal(2 * ROUND_LENGTH * len(levels)).view(complex)
    )
    return blocks.vector_source_c(
        (noise * np.repeat(levels, ROUND_LENGTH)).tolist(), tags=list(tags)
    )


def test_sensors_and_fuser_find_a_jam_despite_malformed_messages():
    top = gr.top_block()
    fuser = jamdetect.report_fuser(train_rounds=20, late_rounds=100)
    verdicts, events = (jamdetect.event_sink(print_as="none") for _ in range(2))
    for index in range(4):
        sensor = jamdetect.sensor_reporter(f"s{index}", RATE_HZ, period_seconds=0.01)
        top.connect(make_source([1] * 40 + [3] * 10, index), sensor)
        top.msg_connect(sensor, "reports", fuser, "reports")
    top.msg_connect(fuser, "verdicts", verdicts, "events")
    top.msg_connect(fuser, "events", events, "events")
    for malformed in pmt.from_long(3), pmt.to_pmt({"sensor": "s0", "round": 1, "power_db": np.nan}):
        fuser.to_basic_block()._post(pmt.intern("reports"), malformed)
    top.run()
    assert [v["jammed"] for v in verdicts.events] == [None] * 20 + [False] * 20 + [True] * 10
    assert [(e["event"], e["round"]) for e in events.events] == [("start", 40), ("end", 50)]
    assert fuser.fuser.drops.counts == {"malformed": 2}


def test_reports_follow_a_retune_and_the_setters():
    tags = [
        gr.python_to_tag(
            {"offset": offset, "key": pmt.intern("rx_freq"), "value": pmt.to_pmt(frequency_hz)}
        )
        for offset, frequency_hz in ((0, 433e6), (ROUND_LENGTH + 100, 868e6))
    ]
    top, reports = gr.top_block(), []
    sensor = jamdetect.sensor_reporter("a", RATE_HZ, 0.01, on_report=reports.append)
    sensor.set_gain_db(12.0)
    sensor.set_position((3, 4))
    top.connect(make_source([1] * 3, 1, tags), sensor)
    top.run()
    fields = [(r.frequency_hz, r.gain_db, r.x_m, r.y_m) for r in reports]
    assert fields == [(433e6, 12, 3, 4), (868e6, 12, 3, 4)]


class RetuningSource(Block):
    """Sends one round, and after `unlock` another, whose first sample has a new frequency."""

    def __init__(self):
        super().__init__("retuning_source", out_sig=[np.complex64])
        self.frequencies_hz = [433e6]

    def resume_run(self):
        self.frequencies_hz += [868e6, None]

    def general_work(self, inputs, outputs):
        if not self.frequencies_hz:
            return 0
        if (frequency_hz := self.frequencies_hz.pop(0)) is None:
            return WORK_DONE
        self.add_item_tag(0, make_tag(self.nitems_written(0), "rx_freq", frequency_hz))
        outputs[0][:ROUND_LENGTH] = 1
        return ROUND_LENGTH


def test_unlock_is_a_gap_and_the_reports_continue(monkeypatch):
    top, reports, lost_counts, has_report = gr.top_block(), [], [], threading.Event()

    def store_report(report):
        reports.append(report)
        has_report.set()

    sensor = jamdetect.sensor_reporter("a", RATE_HZ, 0.01, on_report=store_report)
    monkeypatch.setattr(sensor._meter, "report_gap", lost_counts.append)
    top.connect(source := RetuningSource(), sensor)
    top.start()
    assert has_report.wait(60)
    top.lock()
    top.unlock()
    top.wait()
    assert not source.frequencies_hz
    assert [(report.round, report.frequency_hz) for report in reports] == [(0, 433e6), (1, 868e6)]
    assert lost_counts == [None]
