import pytest

from jamdetect.measurement.snippets import MAX_LASTING_HOLDOFF_FRAMES, extend_holdoff


@pytest.mark.parametrize(
    ("age_frames", "expected_frames"),
    [(0, 256), (4096, 256), (16_000, 1000), (10**9, MAX_LASTING_HOLDOFF_FRAMES)],
)
def test_holdoff_grows_only_for_an_old_source_and_is_bounded(age_frames, expected_frames):
    assert extend_holdoff(256, age_frames) == expected_frames
