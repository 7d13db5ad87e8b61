"""Convergence of the trackers to the SVD's direction, and the CPU time of each method."""

from functools import partial

import numpy as np

from benchmarks._timing import measure_cpu_seconds
from benchmarks.opdad.methods import (
    TRAINING_BLOCK_COUNT,
    WINDOW_BLOCK_COUNT,
    DirectionMethod,
    simulate_clean_trials,
    train_methods,
)
from jamdetect.detectors.direction import DirectionTracker
from jamdetect.detectors.direction.printed import PrintedTracker
from jamdetect.detectors.direction.tracker import DEFAULT_STEP
from jamdetect.detectors.direction.whitened import compute_traffic_whitener
from jamdetect.simulate.one_ring import OneRing

ITERATION_COUNTS = (5, 10, 20, 40, 100, 300, 1000, 3000, 10_000)
ANTENNA_COUNTS = (4, 8, 16, 32, 64, 128)
TIMED_BLOCK_COUNT = 4000


def measure_gaps(seed: int) -> dict[str, list[float]]:
    """Return each tracker's gap to the SVD of its input so far, under a continuous 15 dB jammer."""
    scene, rng = OneRing(seed), np.random.default_rng(seed)
    training = scene.generate_traffic(rng, TRAINING_BLOCK_COUNT)[:, None]
    raw = scene.generate_traffic(rng, ITERATION_COUNTS[-1])
    raw += scene.generate_jamming(rng, np.ones((len(raw), 1), bool))
    whitened = raw @ compute_traffic_whitener(training)

    def compute_gaps(directions: list[np.ndarray], observations: np.ndarray) -> list[float]:
        return [
            _compute_gap(direction, observations[:count])
            for direction, count in zip(directions, ITERATION_COUNTS, strict=True)
        ]

    def track_repaired(step: float) -> list[np.ndarray]:
        features = DirectionTracker(scene.antennas, step).track(whitened)
        return [features[count - 1] for count in ITERATION_COUNTS]

    def track_printed(count: int) -> np.ndarray:
        tracker = PrintedTracker(scene.antennas)
        tracker.fit(raw[:count, None])
        return tracker.direction

    return {
        "repaired": compute_gaps(track_repaired(DEFAULT_STEP), whitened),
        "as printed": compute_gaps([track_printed(count) for count in ITERATION_COUNTS], raw),
        "repaired, no minimum step": compute_gaps(track_repaired(step=0), whitened),
    }


def measure_cpu_microseconds(seed: int) -> dict[str, list[float]]:
    """Return the CPU time of a decision at every block, for each of `ANTENNA_COUNTS`."""
    seconds = [
        _measure_seconds_per_block(OneRing(seed, antenna_count)) for antenna_count in ANTENNA_COUNTS
    ]
    return {
        name: [1e6 * by_method.get(name, np.nan) for by_method in seconds] for name in seconds[0]
    }


def _measure_seconds_per_block(scene: OneRing) -> dict[str, float]:
    rng = np.random.default_rng(scene.seed)
    blocks = scene.generate_traffic(rng, TIMED_BLOCK_COUNT)
    seconds = {}
    for name, method in train_methods(scene, rng, is_sliding=True).items():
        if isinstance(method, DirectionMethod):
            seconds[name] = (
                measure_cpu_seconds(partial(method.score_blocks, blocks)) / TIMED_BLOCK_COUNT
            )
        else:
            trials = simulate_clean_trials(scene, rng, 10)
            seconds[name] = measure_cpu_seconds(partial(method.score_trials, trials), 3) / (
                10 * WINDOW_BLOCK_COUNT
            )
    tracker, whitener = DirectionTracker(scene.antennas), compute_traffic_whitener(blocks[:, None])
    return seconds | {
        "tracker alone": measure_cpu_seconds(partial(tracker.track, blocks)) / TIMED_BLOCK_COUNT,
        "whitening alone": measure_cpu_seconds(lambda: blocks[:, None] @ whitener)
        / TIMED_BLOCK_COUNT,
    }


def _compute_gap(direction: np.ndarray, observations: np.ndarray) -> float:
    """Return ‖v̂ − v‖ / ‖v̂‖ for unit vectors, at the common phase that minimizes it."""
    svd_direction = np.linalg.svd(observations.astype(np.complex128), full_matrices=False)[2][0]
    estimate = direction.astype(np.complex128)
    cosine_similarity = abs(np.vdot(svd_direction, estimate)) / np.linalg.norm(estimate)
    return float(np.sqrt(max(2 - 2 * cosine_similarity, 0)))
