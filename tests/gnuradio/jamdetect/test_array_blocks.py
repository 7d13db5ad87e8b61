import numpy as np
import pytest
from gnuradio import blocks, gr, jamdetect

from jamdetect.nulling import Canceller
from jamdetect.profile import save_profile
from jamdetect.receiver import Receiver
from support.array_scenes import (
    FREQUENCY_HZ,
    JAMMER_START_SAMPLE,
    RATE_HZ,
    get_profile,
    make_jammer,
    make_samples,
)
from support.flowgraphs import connect_vector_sources, filter_events, make_tag, run_block


@pytest.fixture
def profile_path(tmp_path):
    save_profile(get_profile(), tmp_path / "site")
    return tmp_path / "site"


def test_canceller_matches_library_and_preserves_tag_offsets(profile_path):
    samples = make_samples(make_jammer())
    top_block, block = gr.top_block(), jamdetect.canceller(4, RATE_HZ, profile=profile_path)
    connect_vector_sources(
        top_block, samples, block, [make_tag(JAMMER_START_SAMPLE + 7, "user_tag", 1)]
    )
    sinks = [blocks.vector_sink_c() for _ in samples]
    for port, sink in enumerate(sinks):
        top_block.connect((block, port), sink)
    top_block.run()
    library = Canceller(Receiver(4, RATE_HZ), profile=get_profile())
    library.feed(samples)
    library.finish()
    assert np.array_equal([sink.data() for sink in sinks], np.hstack(library.take()))
    offsets = {str(item.key): item.offset for item in sinks[3].tags()}
    assert offsets["user_tag"] == JAMMER_START_SAMPLE + 7
    assert offsets["jamming_start"] == pytest.approx(JAMMER_START_SAMPLE, abs=256)


def test_detector_estimates_bearing_at_tagged_frequency(profile_path):
    options = {"profile": profile_path, "array": "linear:0.17", "calibrated": True}
    block = jamdetect.jamming_detector(4, RATE_HZ, **options)
    [end] = filter_events(
        "end", run_block(block, make_samples(make_jammer()), [make_tag(0, "rx_freq", FREQUENCY_HZ)])
    )
    assert end["bearing_deg"] == pytest.approx(40, abs=1)
    assert end["bearing_aliases_deg"] == pytest.approx([140], abs=1)
