import numpy as np

from jamdetect.nulling.projectors import fill_gaps


def test_only_gap_with_continuous_direction_is_filled():
    # In order of frequency: a gap in the jammer's direction, a gap in another, then the band edge.
    directions, nulled_mask = [0, 0, 0, 0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 1, 0, 0]
    dominant_directions = np.fft.ifftshift(np.eye(2, dtype=complex)[directions], axes=0)
    projectors = np.einsum(
        "k,ki,kj->ijk", np.fft.ifftshift(nulled_mask), dominant_directions, dominant_directions
    )
    fill_gaps(projectors, dominant_directions)
    assert np.fft.fftshift(np.trace(projectors)).tolist() == [1, 1, 1, 1, 0, 1, 0, 0]
