import numpy as np
import pytest

from jamdetect.detectors import snapshots
from jamdetect.errors import InputError
from support.snapshot_data import draw_gaussian


@pytest.mark.parametrize("frame_length", [1, 4, 50])
def test_compression_preserves_each_frames_covariance(frame_length):
    samples = draw_gaussian(np.random.default_rng(1), 3, 4, frame_length)
    samples[1, 2], samples[2] = samples[1, 0], 0
    compressed = snapshots.compress_frames(samples)
    assert compressed.shape == (3, min(frame_length, 4), 4)
    np.testing.assert_allclose(
        np.einsum("fti,ftj->fij", compressed, compressed.conj()) / compressed.shape[1],
        np.einsum("fit,fjt->fij", samples, samples.conj()) / frame_length,
        atol=1e-5,
    )


def test_dc_offset_is_removed_from_long_frames():
    samples = draw_gaussian(np.random.default_rng(2), 2, 3, 256)
    np.testing.assert_allclose(
        snapshots.compress_frames(samples + 5), snapshots.compress_frames(samples), atol=1e-4
    )


def test_non_finite_frame_does_not_affect_other_frames():
    samples = draw_gaussian(np.random.default_rng(3), 3, 2, 256)
    samples[1, 0, 5] = np.inf
    assert np.isfinite(snapshots.compress_frames(samples)).all(axis=(1, 2)).tolist() == [
        True,
        False,
        True,
    ]


def test_whitened_snapshots_have_the_identity_covariance():
    rng = np.random.default_rng(4)
    frames = draw_gaussian(rng, 40, 9, 3) @ draw_gaussian(rng, 3, 3)
    whitened = (frames @ snapshots.compute_whitener(snapshots.estimate_covariance(frames))).reshape(
        -1, 3
    )
    np.testing.assert_allclose(whitened.T @ whitened.conj() / len(whitened), np.eye(3), atol=1e-3)


def test_fold_covariance_is_estimated_from_the_other_folds():
    frames = draw_gaussian(np.random.default_rng(5), 23, 4, 2)
    pooled_covariance, fold_covariances = snapshots.estimate_fold_covariances(
        snapshots.split_into_folds(frames)
    )
    np.testing.assert_allclose(pooled_covariance, snapshots.estimate_covariance(frames))
    np.testing.assert_allclose(fold_covariances[0], snapshots.estimate_covariance(frames[5:]))


def test_fewer_frames_than_folds_are_rejected():
    with pytest.raises(InputError, match="at least 5 frames, got 3"):
        snapshots.split_into_folds(np.ones((3, 1, 2)))
