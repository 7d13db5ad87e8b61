import numpy as np
import pytest
import sigmf

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver
from jamdetect.recordings import Annotation, Gap, Retune, SigmfWriter, open_recording
from support.recording_files import make_noise

SAMPLES = make_noise(2, 1000)
RECEIVER = Receiver(2, 1e6, 868e6)


@pytest.mark.filterwarnings("error")
def test_output_is_valid_sigmf_and_round_trips(tmp_path):
    annotations = (
        Annotation(5, 10, "a", -1e3, 2e3),
        Annotation(700, 5, "b", 0, 1, {"jamdetect:x": 1}),
    )
    breaks = (Gap(300, 40), Retune(600, 915e6))
    with SigmfWriter(
        tmp_path / "a", RECEIVER, breaks=breaks, datetime="2026-01-01T00:00:00Z"
    ) as writer:
        writer.write(SAMPLES[:, :123])
        writer.write(SAMPLES[:, 123:])
        writer.annotations += reversed(annotations)
    reference = sigmf.fromfile(writer.meta_path)
    reference.validate()
    np.testing.assert_array_equal(reference.read_samples().T, SAMPLES)
    assert reference.get_annotations()[1]["core:freq_lower_edge"] == 915e6
    assert reference.get_captures()[0]["core:datetime"] == "2026-01-01T00:00:00Z"
    recording = open_recording(writer.meta_path)
    assert (recording.receiver, recording.breaks) == (RECEIVER, breaks)
    assert recording.annotations == annotations


@pytest.mark.parametrize("format", ["cu8", "ci8", "ci16_be", "ci32"])
def test_integers_clip_and_do_not_wrap(tmp_path, format):
    with SigmfWriter(tmp_path / "a", Receiver(1, 1e6), format=format) as writer:
        writer.write(np.array([[3 - 3j, 0.5j]]))
    np.testing.assert_allclose(open_recording(tmp_path / "a").read(), [[1 - 1j, 0.5j]], atol=0.01)


def test_old_files_survive_error_and_interruption(tmp_path):
    def write_recording(samples, overwrite, should_interrupt=False):
        with SigmfWriter(tmp_path / "a", RECEIVER, overwrite) as writer:
            writer.write(samples)
            if should_interrupt:
                raise KeyboardInterrupt

    write_recording(SAMPLES, overwrite=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="--force"):
        write_recording(-SAMPLES, overwrite=False)
    with pytest.raises(KeyboardInterrupt):
        write_recording(-SAMPLES, overwrite=True, should_interrupt=True)
    with pytest.raises(InputError, match=r"expected \(2, time\)"):
        write_recording(SAMPLES.T, overwrite=True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_derived_recording_keeps_valid_original_metadata(tmp_path):
    capture = {"core:sample_start": 0, "core:frequency": 868e6, "core:datetime": "2026-01-01"}
    original = {
        "global": {"core:datatype": "cu8", "core:author": "Jörg", "core:sha512": "0" * 128},
        "captures": [capture | {"core:header_bytes": 44}],
    }
    with SigmfWriter(tmp_path / "a", RECEIVER, original=original) as writer:
        writer.write(SAMPLES)
    reference = sigmf.fromfile(writer.meta_path)
    assert reference.get_global_field("core:author") == "Jörg"
    assert reference.get_captures() == [capture]
    np.testing.assert_array_equal(reference.read_samples().T, SAMPLES)
