import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jamdetect.errors import InputError
from jamdetect.factor_analysis import factor_analysis, fit_factor_model_em
from support.snapshot_data import draw_gaussian


def compute_objective(covariance, snapshots):
    sample_covariance = snapshots.T @ snapshots.conj() / len(snapshots)
    return (
        np.linalg.slogdet(covariance)[1]
        + np.trace(np.linalg.solve(covariance, sample_covariance)).real
    )


@pytest.mark.parametrize("fit_model", [factor_analysis, fit_factor_model_em])
@given(
    seed=st.integers(0, 2**32),
    snapshot_count=st.integers(1, 30),
    channel_count=st.integers(1, 10),
    rank=st.integers(0, 10),
    min_noise_power=st.sampled_from([1e-4, 1e-2, 0.5]),
    is_real=st.booleans(),
)
def test_objective_never_increases_and_matches_the_model(
    fit_model, seed, snapshot_count, channel_count, rank, min_noise_power, is_real
):
    rng = np.random.default_rng(seed)
    snapshots = draw_gaussian(rng, snapshot_count, channel_count) @ draw_gaussian(
        rng, channel_count, channel_count
    ).astype(complex)
    snapshots = snapshots.real if is_real else snapshots
    model = fit_model(
        snapshots, min(rank, channel_count), min_noise_power, tolerance=1e-6, max_iterations=40
    )
    assert np.all(np.diff(model.objective) < 1e-7)
    assert model.objective[-1] == pytest.approx(
        compute_objective(model.covariance, snapshots), abs=1e-6
    )
    assert model.noise.min() >= min_noise_power
    assert np.isrealobj(model.loadings) == is_real


@pytest.mark.parametrize(
    ("snapshot_count", "channel_count", "rank"), [(1000, 8, 2), (1000, 50, 5), (100, 50, 5)]
)
def test_likelihood_matches_scikit_learn(snapshot_count, channel_count, rank):
    decomposition = pytest.importorskip("sklearn.decomposition")
    rng = np.random.default_rng(snapshot_count + channel_count)
    snapshots = rng.standard_normal((snapshot_count, rank)) @ rng.standard_normal(
        (rank, channel_count)
    )
    snapshots += rng.uniform(0.5, 1.4, channel_count) * rng.standard_normal(
        (snapshot_count, channel_count)
    )
    snapshots -= snapshots.mean(axis=0)
    peer = decomposition.FactorAnalysis(rank, tol=1e-9, max_iter=5000, svd_method="lapack")

    objective = factor_analysis(snapshots, rank, tolerance=1e-7, max_iterations=5000).objective[-1]

    likelihood = -(objective + channel_count * np.log(2 * np.pi)) / 2
    assert likelihood == pytest.approx(peer.fit(snapshots).score(snapshots), abs=1e-6)


def test_fit_recovers_complex_loadings_and_noise():
    rng = np.random.default_rng(1)
    loadings, noise = draw_gaussian(rng, 10, 2), rng.uniform(0.2, 2, 10)
    snapshots = draw_gaussian(rng, 50_000, 2) @ loadings.T + np.sqrt(noise) * draw_gaussian(
        rng, 50_000, 10
    )
    model = factor_analysis(snapshots, 2)
    np.testing.assert_allclose(model.noise, noise, rtol=0.06)
    common_covariance = model.loadings @ model.loadings.conj().T
    np.testing.assert_allclose(common_covariance, loadings @ loadings.conj().T, atol=0.06)


@pytest.mark.parametrize("value", [0, 3])
def test_constant_snapshots_give_a_finite_model(value):
    assert np.isfinite(factor_analysis(np.full((7, 5), value), 2).covariance).all()


@pytest.mark.parametrize(
    ("snapshots", "rank", "message"),
    [
        (np.ones(4), 1, r"got shape \(4,\)"),
        (np.full((2, 2), np.nan), 1, "must be finite"),
        (np.ones((2, 2)), 3, r"rank must be in \[0, 2\].*got 3"),
    ],
)
def test_invalid_snapshots_or_rank_are_rejected(snapshots, rank, message):
    with pytest.raises(InputError, match=message):
        factor_analysis(snapshots, rank)
