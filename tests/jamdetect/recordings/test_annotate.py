import json

import numpy as np
import pytest
import sigmf

from jamdetect.errors import InputError
from jamdetect.events import AffectedChannel, End, Start
from jamdetect.recordings import open_recording, sigmf_writer
from jamdetect.recordings.annotate import Annotator
from support.recording_files import RATE_HZ, encode_samples, make_noise, write_sigmf

pytestmark = pytest.mark.filterwarnings("error")

SAMPLES = make_noise(2, 1000)
EVENTS = [
    Start(1, 100, 110),
    End(1, 100, 300, kind="tone", jamming=True, jnr_db=12.0, low_hz=-2e3, high_hz=3e3),
    End(2, 700, 750, kind="other", jamming=True),
]
USER_ANNOTATION = {"core:sample_start": 500, "core:sample_count": 9, "core:label": "Überflug"}


def annotate_recording(source, out, events=EVENTS, overwrite=False, **options):
    annotator = Annotator(open_recording(source, **options), out)
    annotator.check_writable(overwrite)
    annotator.write(events)
    sigmf.fromfile(annotator.meta_path).validate()
    return json.loads(annotator.meta_path.read_bytes())


def get_labels(metadata):
    return [entry["core:label"] for entry in metadata["annotations"]]


@pytest.mark.parametrize("out", ["a.sigmf-meta", "b"])
def test_events_are_added_to_user_annotations_idempotently(tmp_path, out):
    captures = [{"core:sample_start": 0, "core:frequency": 868e6, "core:datetime": "2026-01-01"}]
    meta = write_sigmf(
        tmp_path / "a", SAMPLES, {"core:author": "Jörg"}, captures, [USER_ANNOTATION]
    )
    metadata = annotate_recording(meta, tmp_path / out)
    assert get_labels(metadata) == ["tone jammer", "Überflug", "jammer"]
    tone, user_annotation, other = metadata["annotations"]
    assert (user_annotation, metadata["global"]["core:author"], metadata["captures"]) == (
        USER_ANNOTATION,
        "Jörg",
        captures,
    )
    assert (tone["core:sample_start"], tone["core:sample_count"]) == (100, 200)
    assert (tone["core:freq_lower_edge"], tone["core:freq_upper_edge"]) == (867.998e6, 868.003e6)
    assert other["core:freq_upper_edge"] - other["core:freq_lower_edge"] == RATE_HZ
    assert annotate_recording(meta, tmp_path / out) == metadata
    assert get_labels(annotate_recording(meta, tmp_path / out, events=[])) == ["Überflug"]


def test_raw_file_becomes_sigmf_without_copy(tmp_path):
    raw = tmp_path / "g001_433.92M_250k.cu8"
    raw.write_bytes(encode_samples(SAMPLES[:1], "u1"))
    assert annotate_recording(raw, tmp_path / "b")["global"]["core:datatype"] == "cu8"
    assert (tmp_path / "b.sigmf-data").samefile(raw)
    assert open_recording(tmp_path / "b").receiver == open_recording(raw).receiver


def test_other_layouts_are_copied_once(tmp_path):
    np.save(tmp_path / "a.npy", SAMPLES)
    captures = [{"core:sample_start": 0, "core:header_bytes": 3}]
    data = b"abc" + encode_samples(SAMPLES)
    write_sigmf(tmp_path / "c", SAMPLES, {"core:dataset": "c.bin"}, captures, data=data)
    for source in ("a.npy", "c"):
        out = tmp_path / f"{source}-annotated"
        first = annotate_recording(tmp_path / source, out, rate_hz=RATE_HZ)
        np.testing.assert_array_equal(open_recording(out).read(), SAMPLES)
        assert annotate_recording(tmp_path / source, out, rate_hz=RATE_HZ) == first


def test_different_recording_is_replaced_only_with_overwrite(tmp_path):
    different = SAMPLES.copy()
    different[1, 500] = 0
    meta, other = write_sigmf(tmp_path / "a", SAMPLES), write_sigmf(tmp_path / "b", different)
    with pytest.raises(InputError, match="--force"):
        annotate_recording(meta, other)
    assert len(annotate_recording(meta, other, overwrite=True)["annotations"]) == 2
    np.testing.assert_array_equal(open_recording(other).read(), SAMPLES)


def test_overwrite_never_replaces_input_file(tmp_path):
    metas = [write_sigmf(tmp_path / f"rx{n}", SAMPLES[n : n + 1]) for n in range(2)]
    with pytest.raises(InputError, match="part of the input"):
        annotate_recording(metas, metas[0], overwrite=True)


def test_interrupted_write_leaves_old_metadata_intact(tmp_path, monkeypatch):
    def raise_interrupt(descriptor):
        raise KeyboardInterrupt

    meta = write_sigmf(tmp_path / "a", SAMPLES, annotations=[USER_ANNOTATION])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("os.fsync", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        annotate_recording(meta, meta)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_metadata_never_grows_past_the_limit_of_the_reader(tmp_path, monkeypatch):
    meta = write_sigmf(tmp_path / "a", SAMPLES)
    expected_metadata = annotate_recording(meta, meta)
    limit_bytes = meta.stat().st_size - 1
    monkeypatch.setattr(sigmf_writer, "MAX_METADATA_BYTES", limit_bytes)
    assert annotate_recording(meta, meta) == expected_metadata
    assert meta.stat().st_size <= limit_bytes
    expected_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for out in meta, tmp_path / "new":
        with pytest.raises(InputError, match="would exceed the limit"):
            annotate_recording(meta, out, [*EVENTS] * 10)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected_files


def test_affected_channels_are_plain_data(tmp_path):
    channel = AffectedChannel(-1e3, 2e3, 24.0, 0.9)
    end = End(1, 100, 300, kind="tone", jamming=True, affected=(channel,))
    metadata = annotate_recording(write_sigmf(tmp_path / "a", SAMPLES), tmp_path / "b", [end])
    assert metadata["annotations"][0]["jamdetect:affected"] == [vars(channel)]
