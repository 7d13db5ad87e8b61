import numpy as np
import pytest
from gnuradio import blocks, gr, jamdetect

from support.flowgraphs import (
    RATE_HZ,
    connect_message_sink,
    connect_vector_sources,
    filter_events,
    get_short_samples,
    make_tag,
    run_block,
)


def test_frame_layout_is_antenna_major():
    samples = np.arange(3 * 1050).reshape(3, -1).astype(np.complex64)
    top_block, sink = gr.top_block(), blocks.vector_sink_c(300)
    connect_vector_sources(
        top_block,
        samples,
        collector := jamdetect.frame_collector(3, frame_length=100),
        chunk_size=37,
    )
    top_block.connect(collector, sink)
    top_block.run()
    expected = samples[:, :1000].reshape(3, 10, 100).transpose(1, 0, 2)
    assert np.array_equal(sink.data(), expected.ravel())


@pytest.mark.parametrize("frame_length", [None, 1000])
def test_frame_input_matches_stream_input_with_gap_inside_frame(frame_length):
    samples, tags = get_short_samples()[:, :448_000], [make_tag(270_123, "jamdetect_gap", 40)]
    top_block = gr.top_block()
    collector = jamdetect.frame_collector(2, RATE_HZ, frame_length)
    detector = jamdetect.energy_detector(2, RATE_HZ, 1.0, frame_length=frame_length)
    connect_vector_sources(top_block, samples, collector, tags)
    top_block.connect(collector, detector)
    get_events = connect_message_sink(top_block, detector)
    top_block.run()
    expected = run_block(jamdetect.jamming_detector(2, RATE_HZ, 1.0, "energy"), samples, tags)
    assert get_events() == expected
    assert filter_events("start", expected)
    assert filter_events("health", expected)[0]["sample"] == 270_123
