import struct
import threading

import numpy as np
import pytest
import zmq

from jamdetect.errors import SourceError
from jamdetect.live.source_config import SourceConfig

zeromq = pytest.importorskip("gnuradio.zeromq")

import pmt  # noqa: E402
from gnuradio import blocks, gr  # noqa: E402

from gnuradio.jamdetect._runtime.block import Block  # noqa: E402
from gnuradio.jamdetect._runtime.stream_tags import RadioTagTracker, group_tags_by_sample  # noqa: E402
from gnuradio.jamdetect.sources import open_source, run_source  # noqa: E402
from jamdetect.recordings import Gap  # noqa: E402

ANY_PORT = "tcp://127.0.0.1:*"


class CaptureBlock(Block):
    def __init__(self, receiver):
        super().__init__("listener", [np.complex64] * receiver.antennas)
        self.chunks, self.changes, self.tags = [], [], RadioTagTracker(receiver)

    def work(self, inputs, outputs):
        window_tags = self.gateway.get_tags_in_window(0, 0, len(inputs[0]))
        for sample, values in group_tags_by_sample(window_tags, None):
            self.changes += [(sample, change) for change in self.tags.process_tags(sample, values)]
        self.chunks.append(np.array(inputs))
        return len(inputs[0])


def receive_samples(address, sample_count, channels=1):
    source = open_source(
        SourceConfig(f"zmq:{address}", rate_hz=1e3, channels=channels, stall_timeout_seconds=30)
    )
    capture = CaptureBlock(source.receiver)
    run_source(source, capture, sample_count / 1e3)
    return np.concatenate(capture.chunks, axis=1), capture.changes


def make_time_tag(offset, seconds):
    value = pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(0.0))
    return gr.python_to_tag((offset, pmt.intern("rx_time"), value, pmt.intern("radio")))


def test_push_sink_delivers_channels_and_overflow_tag():
    sent = np.arange(6000, dtype=np.complex64)
    top_block, sink = gr.top_block(), zeromq.push_sink(gr.sizeof_gr_complex, 2, ANY_PORT, 100, True)
    top_block.connect(
        blocks.vector_source_c(sent, True, 2, [make_time_tag(0, 5), make_time_tag(1000, 8)]), sink
    )
    top_block.start()
    try:
        samples, changes = receive_samples(sink.last_endpoint(), 3000, channels=2)
    finally:
        top_block.stop()
        top_block.wait()
    np.testing.assert_array_equal(samples, sent.reshape(-1, 2).T)
    assert changes == [(1000, Gap(1000, 2000))]


@pytest.mark.parametrize(("pass_tags", "key"), [(False, ""), (True, "roof")])
def test_pub_sink_delivers_channels(pass_tags, key):
    top_block = gr.top_block()
    sink = zeromq.pub_sink(gr.sizeof_gr_complex, 3, ANY_PORT, 100, pass_tags, -1, key)
    throttle = blocks.throttle(3 * gr.sizeof_gr_complex, 1e5)
    top_block.connect(blocks.vector_source_c([1, 2, 3], True, 3), throttle, sink)
    top_block.start()
    try:
        samples, _ = receive_samples(sink.last_endpoint(), 500, channels=3)
    finally:
        top_block.stop()
        top_block.wait()
    assert samples.T.tolist() == [[1, 2, 3]] * 500


def receive_messages(messages, sample_count):
    with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
        sender.bind(ANY_PORT)
        address = sender.last_endpoint.decode()
        send_thread = threading.Thread(
            target=lambda: [sender.send(message) for message in messages]
        )
        send_thread.start()
        try:
            return receive_samples(address, sample_count)
        finally:
            send_thread.join()


def test_lost_messages_and_sender_restart_are_gaps():
    messages = [
        struct.pack("<HBQQ", 0x5FF0, 1, offset, 0) + bytes(800) for offset in (700, 800, 1200, 0)
    ]
    assert receive_messages(messages, 400)[1] == [(200, Gap(200, 300)), (300, Gap(300, None))]


def test_malformed_message_ends_run():
    with pytest.raises(SourceError, match="not whole complex samples"):
        receive_messages([b"hello"], 400)


def test_invalid_address_is_reported():
    with pytest.raises(SourceError, match="not a ZeroMQ address"):
        open_source(SourceConfig("zmq:nonsense://x", rate_hz=1e6))
