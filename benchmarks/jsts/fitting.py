"""Convergence of the two factor model fits, and the CPU time of each method."""

from functools import partial

import numpy as np

from benchmarks._timing import measure_cpu_seconds
from benchmarks.jsts.detection import Placement
from jamdetect.detectors.jsts import JstsDetector
from jamdetect.factor_analysis import factor_analysis, fit_factor_model_em

ITERATION_COUNTS = (1, 2, 5, 10, 20, 50, 100, 200)
FIT_FRAME_COUNT = 1000
FIT_FUNCTIONS = {"repaired": factor_analysis, "repaired, fitted by EM": fit_factor_model_em}


def measure_convergence(placement: Placement) -> dict[str, np.ndarray]:
    """Return the objective after each of `ITERATION_COUNTS`, minus that of Σ = R, in nats."""
    snapshots = np.concatenate(placement.training_frames[:FIT_FRAME_COUNT]).astype(np.complex128)
    chip_count = snapshots.shape[1]
    min_objective = (
        np.linalg.slogdet(snapshots.T @ snapshots.conj() / len(snapshots))[1] + chip_count
    )
    return {
        name: fit_model(snapshots, 3 * chip_count // 4, tolerance=0).objective[
            list(ITERATION_COUNTS)
        ]
        - min_objective
        for name, fit_model in FIT_FUNCTIONS.items()
    }


def measure_cpu_microseconds(placement: Placement) -> dict[str, float]:
    """Return each method's CPU time per frame."""
    frames = placement.clean_frames[:200]
    return {
        name: 1e6 * measure_cpu_seconds(partial(method.score_frames, frames)) / len(frames)
        for name, method in placement.methods.items()
    }


def measure_training_seconds(placement: Placement) -> float:
    """Return the CPU time of a fit to 1,000 frames, with the held-out scores for the threshold."""
    uplink = placement.uplink
    detector = JstsDetector(uplink.receiver, chips=uplink.chips, slots=uplink.slots)
    return measure_cpu_seconds(
        partial(detector.learn, placement.training_frames[:FIT_FRAME_COUNT]), 3
    )
