import json

import numpy as np
import pytest
import sigmf
from hypothesis import given, settings
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import Annotation, Gap, Retune, open_recording
from jamdetect.recordings.sigmf_meta import MAX_METADATA_BYTES
from support.recording_files import RATE_HZ, encode_samples, make_noise, write_sigmf

SAMPLES = make_noise(3, 1000)
DATATYPES = {"ci8": "i1", "cu8": "u1"} | {
    f"c{kind}{bits}_{name}": f"{order}{kind}{bits // 8}"
    for kind, bits in [("f", 32), ("f", 64), ("i", 16), ("i", 32), ("u", 16), ("u", 32)]
    for name, order in [("le", "<"), ("be", ">")]
}


@pytest.mark.parametrize(("datatype", "dtype"), DATATYPES.items())
def test_every_complex_datatype_is_read_within_quantization_error(tmp_path, datatype, dtype):
    header = {"core:datatype": datatype}
    meta = write_sigmf(tmp_path / "a", SAMPLES, header, data=encode_samples(SAMPLES, dtype))
    samples = open_recording(meta).read()
    step = 1e-7 if "f" in datatype else max(2.0 ** (1 - 8 * np.dtype(dtype).itemsize), 3e-7)
    assert samples.dtype == np.complex64
    np.testing.assert_allclose(samples, SAMPLES, atol=step, rtol=0)
    # The sigmf package puts an unsigned converter's zero half a step higher.
    np.testing.assert_allclose(samples.T, sigmf.fromfile(meta).read_samples(), atol=step, rtol=0)


@pytest.mark.parametrize("name", ["a.1.sigmf-meta", "a.1.sigmf-data", "a.1"])
def test_meta_data_and_stem_paths_open_the_same_recording(tmp_path, name):
    write_sigmf(tmp_path / "a.1", SAMPLES)
    recording = open_recording(tmp_path / name)
    assert recording.receiver == Receiver(3, RATE_HZ, 868e6)
    np.testing.assert_array_equal(recording.read(), SAMPLES)


def test_captures_give_retunes_and_gaps(tmp_path):
    captures = [
        {"core:sample_start": 0, "core:frequency": 1e8, "core:datetime": "2026-01-01T00:00:00Z"},
        {"core:sample_start": 100, "core:frequency": 1e8, "core:datetime": "2026-01-01T00:00:00Z"},
        {"core:sample_start": 200, "core:datetime": "2026-01-01T00:00:10Z"},
        {"core:sample_start": 300, "core:frequency": 2e8},
        {"core:sample_start": 400, "core:global_index": 450},
        {"core:sample_start": 500, "core:global_index": 550, "core:frequency": 2e8},
        {"core:sample_start": 600, "core:global_index": 0},
    ]
    recording = open_recording(write_sigmf(tmp_path / "a", SAMPLES, captures=captures))
    breaks = (Gap(200, 10 * RATE_HZ - 100), Retune(300, 2e8), Gap(400, 50), Gap(600, None))
    assert recording.breaks == breaks
    items = [getattr(item, "shape", item) for item in recording.iter_chunks_and_breaks()]
    assert items[::2] == [(3, 200), (3, 100), (3, 100), (3, 200), (3, 400)]
    assert tuple(items[1::2]) == breaks


def test_header_and_trailing_bytes_are_skipped(tmp_path):
    data = (
        b"head"
        + encode_samples(SAMPLES[:, :400])
        + b"more!"
        + encode_samples(SAMPLES[:, 400:])
        + b"end"
    )
    header = {"core:dataset": "vendor.bin", "core:trailing_bytes": 3}
    captures = [
        {"core:sample_start": 0, "core:header_bytes": 4},
        {"core:sample_start": 400, "core:header_bytes": 5},
    ]
    recording = open_recording(write_sigmf(tmp_path / "a", SAMPLES, header, captures, data=data))
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    np.testing.assert_array_equal(recording.read(390, 20), SAMPLES[:, 390:410])
    assert not recording.notes


def test_annotations_are_relative_to_first_sample_and_center_frequency(tmp_path):
    captures = [{"core:sample_start": 5000, "core:frequency": 1e8}, {"core:sample_start": 5600}]
    annotations = [
        {
            "core:sample_start": 5010,
            "core:sample_count": 20,
            "core:label": "burst",
            "core:freq_lower_edge": 1e8 - 5,
            "core:freq_upper_edge": 1e8 + 7,
            "core:comment": "mine",
        },
        {"core:sample_start": 5100},
    ]
    meta = write_sigmf(tmp_path / "a", SAMPLES, {"core:offset": 5000}, captures, annotations)
    assert open_recording(meta).annotations == (
        Annotation(10, 20, "burst", -5, 7, {"core:comment": "mine"}),
        Annotation(100, 500),
    )


def test_collection_from_sigmf_package_is_read_as_array(tmp_path):
    names = [write_sigmf(tmp_path / f"rx{n}", SAMPLES[n : n + 1]).name for n in range(3)]
    sigmf.SigMFCollection(names, base_path=tmp_path).tofile(tmp_path / "array")
    recording = open_recording(tmp_path / "array.sigmf-collection")
    assert recording.receiver == Receiver(3, RATE_HZ, 868e6)
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    write_sigmf(tmp_path / "rx1", SAMPLES[:1], {"core:sample_rate": 1e6})
    with pytest.raises(InputError, match=r"rx1\.sigmf-meta has 1 MS/s"):
        open_recording(tmp_path / "array")


def test_options_override_metadata_with_notes(tmp_path):
    meta = write_sigmf(tmp_path / "a", SAMPLES, {"core:datatype": "ri8", "core:num_channels": 1})
    recording = open_recording(meta, "cf32", 1e6, 3, 2e9)
    assert recording.receiver == Receiver(3, 1e6, 2e9)
    np.testing.assert_array_equal(recording.read(), SAMPLES)
    assert len(recording.notes) == 3
    with pytest.raises(InputError, match="do not divide into 7 channels"):
        open_recording(meta, "cf32", channels=7)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_metadata_with_byte_order_mark_and_crlf_is_read(tmp_path, encoding):
    header = {"core:sample_rate": "250000", "core:num_channels": 3.0}
    meta = write_sigmf(tmp_path / "a", SAMPLES, header)
    meta.write_bytes(meta.read_text().replace("\n", "\r\n").encode(encoding))
    assert open_recording(meta).receiver == Receiver(3, RATE_HZ, 868e6)


@pytest.mark.parametrize(
    ("header", "expected_message"),
    [
        ({"core:datatype": "ri16_le"}, "real-valued, not IQ"),
        ({"core:datatype": "ci12"}, "unknown format 'ci12'"),
        ({"core:datatype": None}, "give --format"),
        ({"core:sample_rate": None}, "give --rate"),
        ({"core:sample_rate": "2,4"}, "core:sample_rate"),
        ({"core:sample_rate": 1e11}, "1 kS/s to 1 GS/s"),
        ({"core:num_channels": 10**9}, "must be 1 to 128"),
        ({"core:num_channels": 0}, "must be 1 to 128"),
        ({"core:dataset": "../outside.bin"}, "no directory"),
        ({"core:trailing_bytes": 10**9}, "no samples"),
    ],
)
def test_invalid_metadata_is_rejected_with_cause(tmp_path, header, expected_message):
    (tmp_path / "in").mkdir()
    with pytest.raises(InputError, match=rf"a\.sigmf-meta: .*{expected_message}"):
        open_recording(write_sigmf(tmp_path / "in" / "a", SAMPLES, header))


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (b'{"global": {\n,}}', "line 2"),
        (b'{"global": {"core:author": "J\xf6rg"}}', "not UTF-8"),
        (b'{"global": {"core:sample_rate": 1e6, "core:sample_rate": 2e6}}', "given twice"),
        (b"[" * 200_000, "nested too deeply"),
        (b" " * (MAX_METADATA_BYTES + 1), "limit of 32 MiB"),
    ],
    ids=["comma", "latin-1", "twice", "deep", "large"],
)
def test_invalid_json_is_rejected_with_cause(tmp_path, text, expected_message):
    (tmp_path / "a.sigmf-meta").write_bytes(text)
    with pytest.raises(InputError, match=expected_message):
        open_recording(tmp_path / "a")


def test_missing_dataset_is_named_in_error(tmp_path):
    meta = write_sigmf(tmp_path / "a", SAMPLES)
    (tmp_path / "a.sigmf-data").unlink()
    with pytest.raises(InputError, match=r"a\.sigmf-data is missing"):
        open_recording(meta)


def make_object_strategy(*keys):
    values = st.one_of(
        st.integers(0, 2000),
        st.integers(0, 9),
        st.sampled_from([None, True, [], {}, -1, 2**63 - 1, 2**70, "2026-01-01T00:00:00Z"]),
        st.floats(),
        st.text(max_size=3),
    )
    return st.dictionaries(st.sampled_from([f"core:{key}" for key in keys]), values, max_size=3)


@settings(max_examples=200)
@given(
    make_object_strategy(
        "sample_rate", "num_channels", "offset", "trailing_bytes", "dataset", "datatype"
    ),
    st.lists(
        make_object_strategy(
            "sample_start", "frequency", "global_index", "header_bytes", "datetime"
        )
    ),
    st.lists(
        make_object_strategy("sample_start", "sample_count", "freq_lower_edge", "label"), max_size=1
    ),
)
def test_arbitrary_metadata_is_read_completely_or_rejected(
    tmp_path_factory, header, captures, annotations
):
    meta = write_sigmf(tmp_path_factory.getbasetemp() / "fuzzed", SAMPLES)
    header = json.loads(meta.read_text())["global"] | header
    meta.write_text(
        json.dumps({"global": header, "captures": captures, "annotations": annotations})
    )
    try:
        recording = open_recording(meta)
    except InputError:
        return
    chunks = [item for item in recording.iter_chunks_and_breaks() if isinstance(item, np.ndarray)]
    assert sum(chunk.shape[1] for chunk in chunks) == recording.samples > 0


@pytest.mark.parametrize("name", ["A.SIGMF-META", "A.SIGMF-DATA", "A"])
def test_upper_case_suffixes_are_read(tmp_path, name):
    samples = make_noise(1, 100)
    write_sigmf(tmp_path / "a", samples)
    for path in list(tmp_path.iterdir()):
        path.rename(tmp_path / path.name.upper())
    np.testing.assert_array_equal(open_recording(tmp_path / name).read(), samples)
