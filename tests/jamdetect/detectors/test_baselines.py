import numpy as np
import pytest

from jamdetect.detectors import make_detector
from jamdetect.receiver import Receiver
from support.snapshot_data import draw_gaussian, extract_features


def score_frame(class_name, training, frame):
    options = {"frame_length": frame.shape[1]}
    detector = make_detector(
        f"jamdetect.detectors.baselines:{class_name}", Receiver(8, 1e6), options
    )
    detector.learn(extract_features(detector, training))
    return detector.score(extract_features(detector, frame), np.inf)[0]


@pytest.mark.parametrize("frame_length", [5, 100])
def test_svd_and_second_order_match_their_formulas(frame_length):
    rng = np.random.default_rng(1)
    training = (np.eye(8) + 0.3 * draw_gaussian(rng, 8, 8)) @ draw_gaussian(rng, 8, 2000)
    frame = draw_gaussian(rng, 8, frame_length)
    whitened = np.linalg.solve(np.linalg.cholesky(training @ training.conj().T / 2000), frame)
    largest_eigenvalue = np.linalg.svd(whitened, compute_uv=False)[0] ** 2 / frame_length
    assert score_frame("DirectSvd", training, frame) == pytest.approx(largest_eigenvalue, rel=1e-3)
    assert score_frame("SecondOrder", training, frame) == pytest.approx(
        np.mean(abs(whitened) ** 2), rel=1e-3
    )


@pytest.mark.parametrize("source_count", [1, 2, 4])
def test_subspace_dimension_equals_the_number_of_strong_sources(source_count):
    rng = np.random.default_rng(2)
    frame = 10 * draw_gaussian(rng, 8, source_count) @ draw_gaussian(
        rng, source_count, 50
    ) + draw_gaussian(rng, 8, 50)
    assert int(score_frame("SubspaceDimension", draw_gaussian(rng, 8, 5000), frame)) == source_count
