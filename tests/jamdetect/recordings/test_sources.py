import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.recordings import open_recording
from jamdetect.recordings.encoding import parse_encoding
from jamdetect.recordings.sources import ArraySource, FileSource, Span, StackedSource
from support.recording_files import RATE_HZ, encode_samples, make_noise

SAMPLES = make_noise(3, 100)
SAMPLE_INDICES = st.integers(0, 100)


@given(st.lists(SAMPLE_INDICES), SAMPLE_INDICES, SAMPLE_INDICES, st.integers(1, 120))
def test_samples_do_not_depend_on_spans_or_chunks(
    tmp_path_factory, split_indices, start, stop, size
):
    path = tmp_path_factory.getbasetemp() / "spans"
    path.write_bytes(encode_samples(SAMPLES[:2], ">f8"))
    edges = 32 * np.sort([0, *split_indices, 100])
    spans = [Span(path, *span) for span in zip(edges, np.diff(edges), strict=False)]
    parts = [FileSource(spans, parse_encoding("cf64_be"), 2), ArraySource(SAMPLES[2:])]
    chunks = [chunk.copy() for chunk in StackedSource(parts).iter_chunks(start, stop, size)]
    assert all(0 < chunk.shape[1] <= size for chunk in chunks)
    np.testing.assert_array_equal(np.hstack([SAMPLES[:, :0], *chunks]), SAMPLES[:, start:stop])


def test_memory_does_not_grow_with_the_file(tmp_path):
    with (tmp_path / "a.cs16").open("wb") as file:
        file.truncate(100 << 20)
    recording = open_recording(tmp_path / "a.cs16", rate_hz=RATE_HZ, channels=4)
    tracemalloc.start()
    sample_count = sum(chunk.shape[1] for chunk in recording.chunks())
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sample_count == (100 << 20) // 16
    assert peak_bytes < 20 << 20
