from dataclasses import replace

import numpy as np
import pytest

from jamdetect.errors import InputError
from jamdetect.ground_truth import Episode, make_annotation, read_episodes
from jamdetect.recordings import Annotation, open_recording


def make_annotated_recording(*annotations):
    recording = open_recording(np.ones(100, np.complex64), rate_hz=1e6)
    return replace(recording, annotations=annotations)


def test_episodes_round_trip_through_annotations():
    episodes = [
        Episode(1, 5, "chirp", np.float32(-2.5), True, -1e3, 2e3, 40.0, 3),
        Episode(7, 9, "transmitter", jamming=False),
        Episode(8, 9, "jammer"),
    ]
    assert read_episodes(make_annotated_recording(*map(make_annotation, episodes))) == episodes


def test_user_labels_are_ground_truth_and_detector_annotations_are_not():
    recording = make_annotated_recording(
        Annotation(10, 5, " Jammer"),
        Annotation(20, 5, "not jamming"),
        Annotation(30, 5, "jamming", fields={"core:generator": "jamdetect detect"}),
        Annotation(40, 5, "PPD"),
    )
    assert read_episodes(recording) == [Episode(10, 15, "jammer")]
    assert read_episodes(recording, ["ppd"]) == [Episode(40, 45, "jammer")]


def test_invalid_annotation_raises_error_with_sample_index():
    with pytest.raises(InputError, match=r"sample 10 .*jnr_db"):
        read_episodes(
            make_annotated_recording(
                Annotation(10, 5, "jammer", fields={"jamdetect:jnr_db": "strong"})
            )
        )
