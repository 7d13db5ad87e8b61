import numpy as np
import pytest

from jamdetect.geometry import Geometry
from jamdetect.receiver import Receiver
from jamdetect.recordings import SigmfWriter, open_recording
from jamdetect.recordings.spatial import POSITIONS_KEY, add_array_metadata, apply_array_metadata
from jamdetect.settings import Settings

L_SHAPED_ARRAY = Geometry(((0.0, 0.0), (0.2, 0.0), (0.0, 0.3)))


def write_and_open_recording(path, metadata):
    with SigmfWriter(path, Receiver(3, 1e6), original=metadata) as writer:
        writer.write(np.zeros((3, 10), np.complex64))
    return open_recording(writer.meta_path)


@pytest.mark.parametrize("aligned", [False, True])
def test_geometry_round_trips_through_sigmf_axes(tmp_path, aligned):
    recording = write_and_open_recording(
        tmp_path / "a", add_array_metadata({}, L_SHAPED_ARRAY, aligned)
    )
    points = [entry["point"] for entry in recording.metadata["captures"][0][POSITIONS_KEY]]
    assert points == [[0, 0, 0], [0, -0.2, 0], [0.3, 0, 0]]
    settings = apply_array_metadata(Settings(), recording)
    assert (settings.array, settings.calibrated) == (L_SHAPED_ARRAY, aligned)
    assert apply_array_metadata(Settings(array="linear:1"), recording).array == "linear:1"


def test_nonplanar_array_is_ignored_with_note(tmp_path):
    metadata = add_array_metadata({}, L_SHAPED_ARRAY, is_phase_aligned=True)
    metadata["captures"][0][POSITIONS_KEY][1]["point"][2] = 0.1
    recording = write_and_open_recording(tmp_path / "a", metadata)
    assert apply_array_metadata(Settings(), recording).array is None
    assert "different heights" in recording.notes[-1]
