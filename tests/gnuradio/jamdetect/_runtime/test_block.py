import gc
import threading

import numpy as np
import pmt
import pytest
from gnuradio import blocks, gr

from gnuradio.jamdetect._runtime.block import Block
from support.flowgraphs import connect_message_sink


class CountingBlock(Block):
    def __init__(self, failing_stage=None):
        super().__init__("counter", [np.complex64], out_ports=["count"])
        self.configure_batching(1e6)
        self.failing_stage = failing_stage
        self.work_called = threading.Event()

    def raise_if_failing(self, stage):
        if stage == self.failing_stage:
            raise ZeroDivisionError(stage)

    def begin_run(self):
        self.batch_sizes = []
        self.raise_if_failing("begin")

    def work(self, inputs, outputs):
        self.raise_if_failing("work")
        self.batch_sizes.append(len(inputs[0]))
        self.work_called.set()
        return len(inputs[0])

    def finish_run(self):
        self.raise_if_failing("finish")
        self.publisher.publish("count", {"items": sum(self.batch_sizes)})


class MessageHandlerBlock(Block):
    def __init__(self, handler):
        super().__init__("listener")
        self.add_message_handler("in", handler)


def make_flowgraph(block, item_count=None):
    top_block = gr.top_block()
    top_block.connect(
        blocks.null_source(8), *([blocks.head(8, item_count)] if item_count else []), block
    )
    return top_block


@pytest.mark.parametrize("stage", ["begin", "work", "finish"])
def test_run_raises_block_error(stage):
    with pytest.raises(ZeroDivisionError, match=stage):
        make_flowgraph(CountingBlock(stage), 1000 if stage == "finish" else None).run()


def test_handler_error_stops_unbounded_flowgraph():
    top_block = make_flowgraph(blocks.null_sink(8))
    strobe = blocks.message_strobe(pmt.PMT_T, 1)
    top_block.msg_connect(strobe, "strobe", MessageHandlerBlock(lambda message: 1 / 0), "in")
    with pytest.raises(ZeroDivisionError):
        top_block.run()


def test_error_in_hierarchical_block_stops_only_its_top_block():
    healthy = make_flowgraph(counter := CountingBlock())
    healthy.start()
    inner = gr.hier_block2("inner", gr.io_signature(1, 1, 8), gr.io_signature(0, 0, 0))
    inner.connect(inner, CountingBlock("work"))
    with pytest.raises(ZeroDivisionError):
        make_flowgraph(inner).run()
    counter.work_called.clear()
    assert counter.work_called.wait(60)
    healthy.stop()
    healthy.wait()


def test_final_message_is_delivered_and_includes_stream_tail():
    for item_count in range(300_001, 300_031):
        top_block = make_flowgraph(counter := CountingBlock(), item_count)
        get_messages = connect_message_sink(top_block, counter, "count")
        top_block.run()
        assert get_messages() == [{"items": item_count}]


def test_stopped_run_delivers_final_message_once():
    messages = []
    top_block = make_flowgraph(counter := CountingBlock())
    top_block.msg_connect(counter, "count", MessageHandlerBlock(messages.append), "in")
    top_block.start()
    assert counter.work_called.wait(60)
    top_block.stop()
    top_block.wait()
    top_block.wait()
    assert len(messages) == 1


def test_receiver_keeps_running_after_first_sender_finishes():
    both_received = threading.Event()
    messages = []

    def handle_message(message):
        messages.append(message)
        if len(messages) == 2:
            both_received.set()

    top_block = make_flowgraph(short := CountingBlock(), 10)
    top_block.connect(blocks.null_source(8), blocks.head(8, 20_000_000), long := CountingBlock())
    receiver = MessageHandlerBlock(handle_message)
    for sender in short, long:
        top_block.msg_connect(sender, "count", receiver, "in")
    top_block.start()
    assert both_received.wait(60)
    top_block.wait()


def test_lock_and_unlock_do_not_end_run():
    messages = []
    top_block = make_flowgraph(counter := CountingBlock())
    top_block.msg_connect(counter, "count", MessageHandlerBlock(messages.append), "in")
    top_block.start()
    top_block.lock()
    top_block.unlock()
    counter.work_called.clear()
    assert counter.work_called.wait(60)
    assert not messages
    top_block.stop()
    top_block.wait()
    assert len(messages) == 1


def test_unreferenced_block_is_not_garbage_collected():
    top_block = make_flowgraph(CountingBlock(), 1000)
    gc.collect()
    top_block.run()
    assert sum(
        isinstance(instance, CountingBlock) and instance.batch_sizes == [1000]
        for instance in gc.get_objects()
    )


def test_default_buffers_yield_large_batches():
    make_flowgraph(counter := CountingBlock(), 5_000_000).run()
    assert max(counter.batch_sizes) > 65_536
