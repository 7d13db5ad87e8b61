"""Small flowgraphs for the blocks' tests."""

from dataclasses import replace
from functools import cache

import numpy as np
import pmt
from gnuradio import blocks, gr

from gnuradio.jamdetect._runtime.block import Block
from gnuradio.jamdetect._runtime.messages import from_pmt, to_pmt
from gnuradio.jamdetect._runtime.stream_tags import group_tags_by_sample
from jamdetect import api
from jamdetect.events import serialize_event
from jamdetect.simulate import Jammer, render, site

RATE_HZ = 250e3
TRAIN_SECONDS = 1.0
JAMMERS = (Jammer("noise", 30, 1.2, 0.1), Jammer("tone", 30, 1.7))


def make_short_scene(antennas=2):
    """Return two jammers after 1 s of clean input; the second lasts to the odd-length end."""
    scene = site(1, antennas=antennas, rate_hz=RATE_HZ, seconds=1.900_012)
    return replace(scene, jammers=JAMMERS)


@cache
def get_short_samples(antennas=2):
    return render(make_short_scene(antennas))[0]


@cache
def get_library_events(detector="map", frequency_hz=None):
    result = api.detect(
        get_short_samples(),
        rate_hz=RATE_HZ,
        train_seconds=TRAIN_SECONDS,
        detector=detector,
        frequency_hz=frequency_hz,
    )
    return [serialize_event(event) for event in result.events]


def make_tag(offset, key, value):
    return gr.python_to_tag([offset, pmt.intern(key), to_pmt(value), pmt.PMT_F])


def connect_vector_sources(top_block, samples, block, tags=(), chunk_size=None):
    """Connect stock vector sources, which do not tag the stream's total length."""
    for port, stream in enumerate(samples):
        source = blocks.vector_source_c(stream, tags=list(tags))
        if chunk_size:
            source.set_max_noutput_items(chunk_size)
        top_block.connect(source, (block, port))


def connect_message_sink(top_block, block, port="events"):
    """Connect a stock message sink, and return a function that gets the received dictionaries."""
    sink = blocks.message_debug()
    top_block.msg_connect(block, port, sink, "store")
    return lambda: [from_pmt(sink.get_message(index)) for index in range(sink.num_messages())]


def run_block(block, samples, tags=(), chunk_size=None):
    top_block = gr.top_block()
    connect_vector_sources(top_block, samples, block, tags, chunk_size)
    received = connect_message_sink(top_block, block)
    top_block.run()
    return received()


def filter_events(name, events):
    return [event for event in events if event["event"] == name]


class CaptureBlock(Block):
    """Keeps its input as `chunks`, and the recognized tags by sample index as `tags`."""

    def __init__(self, antennas):
        super().__init__("capture", [np.complex64] * antennas)
        self.chunks, self.tags = [], {}

    def work(self, inputs, outputs):
        self.tags.update(group_tags_by_sample(self.get_tags_in_window(0, 0, len(inputs[0]))))
        self.chunks.append(np.array(inputs))
        return len(inputs[0])
