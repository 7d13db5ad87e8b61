"""The experiments of Zhai and Wang. Signal levels and the malicious fraction are assumed."""

import itertools
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks._experiments import PanelFigure, print_means, stack_results
from jamdetect.crowd.methods import role_changing
from jamdetect.crowd.methods.role_changing import Chain, compute_distances, compute_fitness
from jamdetect.crowd.simulate import REGIONS_DB, SAMPLES_PER_REPORT
from jamdetect.location.rise_density import convert_jnr_to_rise

USER_COUNTS, BETAS = (10, 12, 14, 16, 18), (20, 30)
CONVERGENCE_USER_COUNT, STEP_COUNTS = 14, (10, 30, 100, 300, 1000, 3000, 10_000)
CLASSIFICATION_USER_COUNT, DURATIONS, TRIAL_COUNT = 20, (2, 4, 6, 10, 20, 40), 500
MALICIOUS_FRACTION = 0.2
MIN_SPREAD = np.sqrt(2) * 10 / np.log(10) / np.sqrt(SAMPLES_PER_REPORT)
# The paper's threshold Th: below the 1.46 dB by which a busy channel rises in the weakest region.
THRESHOLD_DB = 1.0
# Kinds of user beyond the three honest ones.
ALWAYS_BUSY, ALWAYS_IDLE, CONTRARY = 3, 4, 5
CASES = {"busy and idle attackers": (ALWAYS_BUSY, ALWAYS_IDLE), "contrary attackers": (CONTRARY,)}


class Trial:
    """Users of several `kinds` report a channel that is `busy` for half of the time."""

    def __init__(
        self, seed: int, user_count: int, duration: int = 20, case: str = next(iter(CASES))
    ):
        self.rng = rng = np.random.default_rng([seed, user_count, duration])
        malicious_count = round(MALICIOUS_FRACTION * user_count)
        self.kinds = np.append(
            np.arange(user_count - malicious_count) % 3, np.resize(CASES[case], malicious_count)
        )
        self.busy = busy = rng.permutation(duration) % 2 == 0
        reported_states = np.array([busy, busy, busy, busy | True, busy & False, ~busy])
        rises_db = reported_states * convert_jnr_to_rise(np.array([*REGIONS_DB, 0, 0, 0]))[:, None]
        noise_db = 10 * np.log10(
            rng.gamma(SAMPLES_PER_REPORT, 1 / SAMPLES_PER_REPORT, (user_count, duration))
        )
        self.reports_db = rises_db[self.kinds] + noise_db
        self.distances = compute_distances(self.reports_db)

    def compute_all_fitnesses(self, min_spread: float = MIN_SPREAD) -> np.ndarray:
        states = np.array(list(itertools.product((False, True), repeat=len(self.kinds))))
        return np.array([compute_fitness(self.distances, state, min_spread)[0] for state in states])

    def run_chain(self, chain: Chain, step_count: int) -> tuple[np.ndarray, np.ndarray]:
        user_count = len(self.kinds)
        center_count = role_changing.INITIAL_CENTER_COUNT if chain.metropolis else user_count // 2
        return chain.run_steps(
            self.distances, self.rng.permutation(user_count) < center_count, step_count, self.rng
        )

    def compute_state_error_rate(self, busy: np.ndarray) -> float:
        return float(np.mean(busy != self.busy))


def run_experiments(figure_path: Path) -> None:
    figure = PanelFigure(2, 3)
    _report_convergence(figure)
    results = {
        case: [_measure_error_rates(case, duration) for duration in DURATIONS] for case in CASES
    }
    for column_index, label in enumerate(("Misclassified users (%)", "State error (%)")):
        for case, by_duration in results.items():
            rows = {
                name: np.stack([errors[name][:, column_index] for errors in by_duration], axis=1)
                for name in by_duration[0]
            }
            print_means(
                f"{label}, {case}", [f"T = {duration}" for duration in DURATIONS], rows, ".1f"
            )
            figure.plot_curves(DURATIONS, rows, title=case.capitalize(), xlabel="T", ylabel=label)
        if not column_index:
            _report_approximation_gap(figure)
    figure.save_png(figure_path)


def _report_convergence(figure: PanelFigure) -> None:
    chains = {f"repaired, β = {beta}": Chain(beta, MIN_SPREAD, True) for beta in (10, 20, 140)}
    chains["printed moves, β = 20"] = Chain(role_changing.PRINTED_BETA, MIN_SPREAD)
    trials = [Trial(seed, CONVERGENCE_USER_COUNT) for seed in range(100)]
    optimum_rates, move_counts, cluster_counts = [], [], []
    for trial in trials:
        max_fitness = trial.compute_all_fitnesses().max()
        paths = {name: trial.run_chain(chain, STEP_COUNTS[-1])[0] for name, chain in chains.items()}
        has_reached_optimum = {
            name: np.maximum.accumulate(path) >= max_fitness - 1e-9 for name, path in paths.items()
        }
        optimum_rates.append(
            {
                name: 100.0 * flags[np.array(STEP_COUNTS) - 1]
                for name, flags in has_reached_optimum.items()
            }
        )
        printed_path = trial.run_chain(Chain(role_changing.PRINTED_BETA), STEP_COUNTS[-1])[0]
        move_counts.append(np.count_nonzero(np.diff(printed_path)))
        cluster_counts.append(int(trial.compute_all_fitnesses().argmax()).bit_count())
    rows = stack_results(optimum_rates)
    print_means(
        "Trials at the optimum (%)",
        [f"{step_count:,} steps" for step_count in STEP_COUNTS],
        rows,
        ".0f",
    )
    print(
        f"As printed, the chain makes {np.mean(move_counts):.2f} moves "
        f"in {STEP_COUNTS[-1]:,} steps."
    )
    print(f"The repaired optimum has {np.mean(cluster_counts):.1f} clusters, for 5 kinds of user.")
    fitness_values = trials[0].compute_all_fitnesses(0.0)
    center_count = int(
        np.where(np.isfinite(fitness_values), fitness_values, 0).argmax()
    ).bit_count()
    print(
        f"As printed, the best fitness is {fitness_values.max()}; "
        f"the best finite has {center_count} centers.\n"
    )
    labels = {"xlabel": "Steps", "ylabel": "Trials at the optimum (%)", "xscale": "log"}
    figure.plot_curves(
        STEP_COUNTS, rows, title=f"Convergence, M = {CONVERGENCE_USER_COUNT}", **labels
    )


def _report_approximation_gap(figure: PanelFigure) -> None:
    """Compare the paper's bound with the optimum minus the stationary distribution's mean."""
    trials = []
    for seed in range(5):
        gaps = [
            fitness_values.max() - fitness_values
            for fitness_values in (
                Trial(seed, user_count).compute_all_fitnesses() for user_count in USER_COUNTS
            )
        ]
        trials.append(
            {f"bound, β = {beta}": np.array(USER_COUNTS) * np.log(2) / beta for beta in BETAS}
            | {
                f"gap, β = {beta}": [np.average(gap, weights=np.exp(-beta * gap)) for gap in gaps]
                for beta in BETAS
            }
        )
    rows = stack_results(trials)
    print_means(
        "Approximation gap", [f"M = {user_count}" for user_count in USER_COUNTS], rows, ".3f"
    )
    figure.plot_curves(USER_COUNTS, rows, title="Approximation gap", xlabel="M", ylabel="Fitness")


def _measure_error_rates(case: str, duration: int) -> dict[str, np.ndarray]:
    """Return each method's percentages of misclassified users and wrong states, as (trials, 2)."""
    chains = {
        "as printed": Chain(role_changing.PRINTED_BETA),
        "repaired": Chain(
            role_changing.BETA_PER_SENSOR * CLASSIFICATION_USER_COUNT, MIN_SPREAD, True
        ),
    }
    trials = []
    for seed in range(TRIAL_COUNT):
        trial, errors = Trial(seed, CLASSIFICATION_USER_COUNT, duration, case), {}
        for name, chain in chains.items():
            labels = trial.run_chain(chain, 1000)[1]
            majority_reports_db = trial.reports_db[labels == np.bincount(labels).argmax()]
            estimated_busy = majority_reports_db.mean(axis=0) > THRESHOLD_DB
            errors[name] = (
                _compute_misclassification_rate(labels, trial.kinds),
                trial.compute_state_error_rate(estimated_busy),
            )
        # A user that differs from the majority in half of the rounds or more is dropped.
        votes = trial.reports_db > THRESHOLD_DB
        is_excluded = np.mean(votes != (votes.mean(axis=0) > 0.5), axis=1) >= 0.5
        estimated_busy = 2 * votes[~is_excluded].sum(axis=0) > np.sum(~is_excluded)
        misclassification_rate = np.mean(is_excluded != (trial.kinds >= ALWAYS_BUSY))
        trials.append(
            {
                **errors,
                "reputation": (
                    misclassification_rate,
                    trial.compute_state_error_rate(estimated_busy),
                ),
            }
        )
    return {name: 100 * rows for name, rows in stack_results(trials).items()}


def _compute_misclassification_rate(labels: np.ndarray, kinds: np.ndarray) -> float:
    """Return the fraction of users outside their kind's cluster, under the best pairing."""
    confusion_matrix = np.histogram2d(
        labels, kinds, (range(labels.max() + 2), range(kinds.max() + 2))
    )[0]
    return 1 - confusion_matrix[linear_sum_assignment(-confusion_matrix)].sum() / len(kinds)
