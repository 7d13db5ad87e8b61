import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jamdetect.crowd.methods.role_changing import Chain, compute_distances, compute_fitness

LINE_DISTANCES = compute_distances(np.array([[0.0], [1], [10], [13]]))


def test_distance_is_the_rms_difference():
    reports = np.random.default_rng(1).normal(size=(5, 9))
    assert compute_distances(reports) == pytest.approx(cdist(reports, reports) / 3, abs=1e-6)


def test_fitness_is_the_distance_between_centers_over_their_spreads():
    centers = np.array([True, False, True, False])
    fit, labels = compute_fitness(LINE_DISTANCES, centers, 0.0)
    assert (fit, labels.tolist()) == (10 / (0.5 + 1.5), [0, 0, 1, 1])
    assert compute_fitness(LINE_DISTANCES, centers, 1.0)[0] == 10 / (1 + 1.5)


def test_printed_fitness_is_maximal_with_every_sensor_a_center():
    assert compute_fitness(LINE_DISTANCES, np.ones(4, bool), 0.0)[0] == np.inf


@pytest.mark.parametrize("metropolis", [False, True])
def test_both_chains_have_the_stationary_law_of_the_paper(metropolis):
    states = itertools.product([False, True], repeat=4)
    fits = np.array([compute_fitness(LINE_DISTANCES, np.array(state), 1.0)[0] for state in states])
    chain = Chain(0.4, 1.0, metropolis)
    fitness_trace, _ = chain.run_steps(
        LINE_DISTANCES, np.zeros(4, bool), 100_000, np.random.default_rng(1)
    )
    assert fitness_trace.mean() == pytest.approx(
        np.average(fits, weights=np.exp(0.4 * fits)), rel=0.03
    )
