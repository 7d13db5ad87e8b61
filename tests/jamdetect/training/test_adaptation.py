import numpy as np

from jamdetect.training.adaptation import GUARD_FRAMES, AdaptationBuffer


def test_frames_within_the_guard_interval_of_an_alarm_are_masked():
    buffer, features = AdaptationBuffer(), np.arange(32.0)
    scores = np.where(features == 13, 2, 0.1)
    buffer.append(features[:16], scores[:16])
    buffer.append(features[16:], scores[16:])
    popped, excluded_mask = buffer.pop_frames()
    np.testing.assert_array_equal(popped, features)
    np.testing.assert_array_equal(excluded_mask, np.abs(features - 13) <= GUARD_FRAMES)
    assert buffer.frame_count == 0
