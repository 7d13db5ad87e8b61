import json

import pmt
from gnuradio import gr, jamdetect

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import to_pmt
from jamdetect.events import End, serialize_event
from support.flowgraphs import RATE_HZ, connect_vector_sources, get_short_samples

END_EVENT = serialize_event(End(1, 1000, 3000, kind="tone", jamming=True))


def send_messages(sink, *messages):
    top_block, sender = gr.top_block(), Block("sender", out_ports=["out"])
    top_block.msg_connect(sender, "out", sink, "events")
    top_block.start()
    for message in messages:
        sender.publisher.publish("out", message)
    top_block.stop()
    top_block.wait()


def test_event_is_printed_in_seconds_and_logged(tmp_path, capsys):
    send_messages(
        sink := jamdetect.event_sink(tmp_path / "log", sample_rate=2000), to_pmt(END_EVENT)
    )
    assert "1.5000 s  end     #1 JAMMING, tone" in capsys.readouterr().out
    assert json.loads((tmp_path / "log").read_text()).items() > END_EVENT.items()
    assert list(sink.events) == [END_EVENT]


def test_malformed_message_is_skipped_and_stdout_stays_valid_json(capsys):
    messages = pmt.from_long(3), to_pmt({"iq": 1j}), to_pmt(END_EVENT)
    send_messages(jamdetect.event_sink(print_as="json"), *messages)
    captured = capsys.readouterr()
    assert json.loads(captured.out) == END_EVENT
    assert captured.err.count("ignored a message") == 2


def test_unwritable_log_warns_once_and_events_are_still_printed(tmp_path, capsys):
    sink = jamdetect.event_sink(log := tmp_path / "log")
    log.unlink()
    log.mkdir()
    send_messages(sink, to_pmt(END_EVENT), to_pmt(END_EVENT))
    captured = capsys.readouterr()
    assert (captured.out.count("JAMMING"), captured.err.count("cannot write")) == (2, 1)


def test_event_has_the_alias_or_else_the_instance_name_of_its_block():
    top_block, sink = gr.top_block(), jamdetect.event_sink(print_as="none")
    for alias in ("roof", None):
        detector = jamdetect.jamming_detector(2, RATE_HZ, 1.0, detector="energy")
        detector.instance_name = "detector"
        if alias:
            detector.set_block_alias(alias)
        connect_vector_sources(top_block, get_short_samples(), detector)
        top_block.msg_connect(detector, "events", sink, "events")
    top_block.run()
    assert {event["block"] for event in sink.events} == {"roof", "detector"}
