import time

import numpy as np
import pytest
from gnuradio import blocks, gr, jamdetect

from jamdetect import api
from jamdetect.errors import InputError
from jamdetect.events import serialize_event
from jamdetect.receiver import Receiver
from jamdetect.recordings import Gap, Retune, SigmfWriter
from support.flowgraphs import (
    RATE_HZ,
    connect_message_sink,
    filter_events,
    get_short_samples,
    make_short_scene,
)


def capture_samples(source, sample_limit=10**9):
    top_block, sinks = (
        gr.top_block(),
        [blocks.vector_sink_c() for _ in range(source.receiver.antennas)],
    )
    for port, sink in enumerate(sinks):
        top_block.connect((source, port), blocks.head(8, sample_limit), sink)
    top_block.run()
    return np.array([sink.data() for sink in sinks], np.complex64)


def write_recording(path, samples, breaks=()):
    with SigmfWriter(path, Receiver(2, RATE_HZ, 868e6), breaks=breaks) as writer:
        writer.write(samples)
    return writer.meta_path


def connect_detector(source):
    top_block, detector = gr.top_block(), jamdetect.jamming_detector(2, RATE_HZ)
    for port in range(2):
        top_block.connect((source, port), (detector, port))
    return top_block, connect_message_sink(top_block, detector)


def test_scene_source_matches_rendered_scene():
    assert np.array_equal(
        capture_samples(jamdetect.scene_source(make_short_scene())), get_short_samples()
    )


def test_jammer_has_configured_power_after_quiet_seconds():
    def make_source(**options):
        return jamdetect.scene_source("quad", 1, RATE_HZ, seconds=0.4, quiet_seconds=0.2, **options)

    clean, powers = capture_samples(make_source(jammer="off")), []
    for jnr_db in 0, 20:
        source = make_source(jammer="off")
        source.set_jammer("noise")
        source.set_jnr_db(jnr_db)
        added = np.abs(capture_samples(source) - clean)[0] ** 2
        assert not added[:49_000].any()
        powers.append(added[51_000:].mean())
    assert powers[1] / powers[0] == pytest.approx(100, rel=0.05)


def test_real_time_source_does_not_exceed_sample_rate():
    source = jamdetect.recording_source(get_short_samples()[:, :50_000], 2, RATE_HZ, real_time=True)
    start_time = time.monotonic()
    assert capture_samples(source).shape == (2, 50_000)
    assert time.monotonic() - start_time >= 50_000 / RATE_HZ


def test_repeat_loops_recording():
    samples = get_short_samples()[:, :1000]
    source = jamdetect.recording_source(samples, sample_rate=RATE_HZ, repeat=True)
    assert np.array_equal(capture_samples(source, 2500), np.tile(samples, 3)[:, :2500])


def test_recording_with_gap_and_retune_matches_detect(tmp_path):
    breaks = [Gap(200_001, 500), Retune(280_000, 868.5e6)]
    path = write_recording(tmp_path / "site", get_short_samples(), breaks)
    top_block, get_events = connect_detector(jamdetect.recording_source(path))
    top_block.run()
    assert get_events() == [serialize_event(event) for event in api.detect(path).events]
    assert {"gap", "retune"} <= {
        event["problem"] for event in filter_events("health", get_events())
    }


def test_source_error_suppresses_summary():
    class FailingSource(jamdetect.scene_source):
        def iter_samples_and_tags(self):
            yield get_short_samples()[:, :290_000]
            raise OSError("disk read error")

    top_block, get_events = connect_detector(FailingSource(make_short_scene()))
    with pytest.raises(OSError, match="disk"):
        top_block.run()
    assert not filter_events("summary", get_events())


def test_antenna_count_mismatch_is_rejected(tmp_path):
    with pytest.raises(InputError, match="2 channels"):
        jamdetect.recording_source(
            write_recording(tmp_path / "site", get_short_samples()[:, :100]), antennas=1
        )
