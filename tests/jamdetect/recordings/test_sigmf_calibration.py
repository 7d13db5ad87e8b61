import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.recordings import Gap, open_recording
from jamdetect.recordings.annotate import Annotator
from support.recording_files import make_noise, write_sigmf

SAMPLES = make_noise(2, 1000)
CALIBRATION = {"spatial:calibration": {"caltype": "tone"}}


@pytest.fixture
def meta_path(tmp_path):
    """A recording whose samples [0, 100) and [400, 600) are calibration."""
    captures = [
        {"core:sample_start": 0, "core:frequency": 868e6, **CALIBRATION},
        {"core:sample_start": 100},
        {"core:sample_start": 400, **CALIBRATION},
        {"core:sample_start": 600},
    ]
    annotations = [
        {"core:sample_start": start, "core:sample_count": count}
        for start, count in [(350, 300), (450, 10), (700, 10)]
    ]
    return write_sigmf(tmp_path / "array", SAMPLES, captures=captures, annotations=annotations)


def test_calibration_captures_become_gaps(meta_path):
    recording = open_recording(meta_path)
    assert np.array_equal(recording.read(), np.hstack([SAMPLES[:, 100:400], SAMPLES[:, 600:]]))
    assert (recording.breaks, recording.receiver.frequency_hz) == ((Gap(300, 200),), 868e6)
    boxes = [(each.start_sample, each.sample_count) for each in recording.annotations]
    assert boxes == [(250, 100), (400, 10)]
    assert recording.notes == ["omitted 2 calibration captures (spatial:calibration)"]


def test_annotations_go_to_a_copy_and_never_replace_the_captures(meta_path, tmp_path):
    recording = open_recording(meta_path)
    with pytest.raises(InputError, match="another name"):
        Annotator(recording, meta_path)
    Annotator(recording, tmp_path / "copy").write([])
    copy = open_recording(tmp_path / "copy")
    assert (copy.samples, copy.breaks) == (700, recording.breaks)


def test_recording_of_calibration_alone_is_read_with_a_note(tmp_path):
    captures = [{"core:sample_start": 0, **CALIBRATION}]
    recording = open_recording(write_sigmf(tmp_path / "tone", SAMPLES, captures=captures))
    assert (recording.samples, "not the air" in recording.notes[0]) == (1000, True)


def test_only_an_unknown_required_extension_is_an_error(tmp_path):
    def open_with_extension(name, is_optional):
        header = {"core:extensions": [{"name": name, "version": "1.0.0", "optional": is_optional}]}
        return open_recording(write_sigmf(tmp_path / "capture", SAMPLES, header))

    assert open_with_extension("spatial", False).samples == 1000
    assert open_with_extension("scrambled", True).samples == 1000
    with pytest.raises(InputError, match="requires the SigMF extension 'scrambled'"):
        open_with_extension("scrambled", False)
