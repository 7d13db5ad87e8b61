"""Maximum-likelihood factor analysis of real or complex snapshots.

A covariance R is modeled as Σ = V Vᴴ + diag(ψ): a few common factors plus uncorrelated noise.
`factor_analysis` fits it by the difference-of-convex (DC) iteration, and `fit_factor_model_em` by
expectation-maximization (EM), which is the JSTS paper's baseline.
"""

from dataclasses import dataclass

import numpy as np

from jamdetect.errors import InputError


@dataclass(frozen=True)
class FactorModel:
    """A fitted factor model.

    Attributes:
        loadings: V, shaped (channels, rank). It has at most one column per snapshot.
        noise: ψ, the noise power of each channel, shaped (channels,).
        objective: log det Σ + tr(Σ⁻¹R) in nats, initially and after each iteration.
    """

    loadings: np.ndarray
    noise: np.ndarray
    objective: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        """Σ = V Vᴴ + diag(ψ), shaped (channels, channels)."""
        return self.loadings @ self.loadings.conj().T + np.diag(self.noise)


def factor_analysis(
    snapshots: np.ndarray,
    rank: int,
    min_noise_power: float | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 200,
    initial_noise: np.ndarray | None = None,
) -> FactorModel:
    """Fit a factor model by the DC iteration, which never increases the objective.

    Each iteration computes the optimal V for the current ψ, then ψ = diag(R − V Vᴴ).

    Args:
        snapshots: Zero-mean data, shaped (snapshots, channels).
        rank: Number of factors.
        min_noise_power: Lower bound on ψ. Defaults to 1e-6 times the mean channel power.
        tolerance: The iteration stops when the relative change of 1/ψ is below `tolerance`.
        max_iterations: Upper bound on the number of iterations.
        initial_noise: Initial ψ, shaped (channels,). Defaults to half of each channel's power.
    """
    if snapshots.ndim != 2 or not snapshots.size:
        raise InputError(
            f"snapshots must be a non-empty array shaped (snapshots, channels), "
            f"got shape {snapshots.shape}"
        )
    if not np.isfinite(snapshots).all():
        raise InputError("snapshots must be finite, got NaN or infinity")
    snapshot_count, channel_count = snapshots.shape
    if not 0 <= rank <= channel_count:
        raise InputError(f"rank must be in [0, {channel_count}] (the channel count), got {rank}")
    # R = rootᵀ conj(root). QR reduces `root` to at most one row per channel, which bounds the cost
    # of an iteration for any snapshot count.
    root = snapshots / np.sqrt([[float(snapshot_count)]])
    root = np.asarray(np.linalg.qr(root, mode="r")) if snapshot_count > channel_count else root
    powers = np.sum(np.abs(root) ** 2, axis=0)
    min_noise_power = _resolve_min_noise_power(powers, min_noise_power)

    noise = np.maximum(powers / 2 if initial_noise is None else initial_noise, min_noise_power)
    loadings, cost = _optimize_loadings(root, powers, noise, rank)
    objective = [cost]
    for _ in range(max_iterations):
        common_powers = np.sum(np.abs(loadings) ** 2, axis=1)
        previous_noise, noise = noise, np.maximum(powers - common_powers, min_noise_power)
        loadings, cost = _optimize_loadings(root, powers, noise, rank)
        objective.append(cost)
        if _has_converged(previous_noise, noise, tolerance):
            break
    return FactorModel(loadings, noise, np.array(objective))


def fit_factor_model_em(
    snapshots: np.ndarray,
    rank: int,
    min_noise_power: float | None = None,
    tolerance: float = 1e-3,
    max_iterations: int = 200,
    initial_noise: np.ndarray | None = None,
) -> FactorModel:
    """Fit by EM, with the arguments, initial model and stopping rule of `factor_analysis`."""
    initial_model = factor_analysis(
        snapshots, rank, min_noise_power, max_iterations=0, initial_noise=initial_noise
    )
    loadings, noise = initial_model.loadings, initial_model.noise
    snapshots = snapshots.astype(loadings.dtype)
    sample_covariance = snapshots.T @ snapshots.conj() / len(snapshots)
    powers = sample_covariance.diagonal().real
    min_noise_power = _resolve_min_noise_power(powers, min_noise_power)
    identity = np.eye(loadings.shape[1])
    objective, has_converged = [], False
    while True:
        # E step: the posterior of the factors, and their cross-covariance with the snapshots.
        weighted_loadings = loadings.conj().T / noise
        posterior_covariance = np.linalg.inv(identity + weighted_loadings @ loadings)
        estimator = posterior_covariance @ weighted_loadings
        cross_covariance = sample_covariance @ estimator.conj().T
        log_determinant = np.sum(np.log(noise)) - np.linalg.slogdet(posterior_covariance)[1]
        common_trace = np.sum(weighted_loadings * cross_covariance.T).real
        objective.append(log_determinant + np.sum(powers / noise) - common_trace)
        if has_converged or len(objective) > max_iterations:
            return FactorModel(loadings, noise, np.array(objective))
        # M step.
        factor_covariance = posterior_covariance + estimator @ cross_covariance
        loadings = cross_covariance @ np.linalg.inv(factor_covariance)
        common_powers = np.sum(loadings * cross_covariance.conj(), axis=1).real
        previous_noise, noise = noise, np.maximum(powers - common_powers, min_noise_power)
        has_converged = _has_converged(previous_noise, noise, tolerance)


def _resolve_min_noise_power(powers: np.ndarray, requested: float | None) -> float:
    """Return the lower bound on ψ. It is positive even if all channel `powers` are zero."""
    return max(1e-6 * float(powers.mean()) if requested is None else requested, 1e-100)


def _has_converged(previous_noise: np.ndarray, noise: np.ndarray, tolerance: float) -> bool:
    """Return whether the relative change of 1/ψ, in Euclidean norm, is below `tolerance`."""
    squared_change = np.sum((1 / noise - 1 / previous_noise) ** 2)
    return bool(squared_change < tolerance**2 * np.sum(previous_noise**-2.0))


def _optimize_loadings(
    root: np.ndarray, powers: np.ndarray, noise: np.ndarray, rank: int
) -> tuple[np.ndarray, float]:
    """Return the optimal V for ψ = `noise`, shaped (channels, rank), and its objective in nats.

    Column k is Ψ^½ uₖ √max(λₖ − 1, 0), over the largest eigenpairs (λₖ, uₖ) of Ψ^−½ R Ψ^−½.
    """
    eigenvalues, eigenvectors = np.linalg.eigh((root.conj() / noise) @ root.T)
    eigenvalues = np.maximum(eigenvalues[::-1][:rank], 1)
    eigenvectors = eigenvectors[:, ::-1][:, :rank]
    cost = np.sum(np.log(noise) + powers / noise) + np.sum(np.log(eigenvalues) - eigenvalues + 1)
    return root.T @ (eigenvectors * np.sqrt(1 - 1 / eigenvalues)), float(cost)
