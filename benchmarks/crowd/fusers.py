"""Every method on every simulated crowd, and the default method on its failure cases."""

from dataclasses import replace

import numpy as np

from benchmarks._table import print_table
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.settings import METHODS, FuserSettings
from jamdetect.crowd.simulate import SCENES, Crowd, CrowdScene

COLLUDERS, TOWN = SCENES["colluders"], SCENES["town"]
STRESS_SCENES = {
    "regions, all honest": replace(SCENES["regions"], attacks=()),
    "town, all honest": replace(TOWN, attacks=()),
    "regions, all honest, all noisy": replace(SCENES["regions"], attacks=(), noisy_fraction=1),
    "colluders, 3 dB of drift": replace(COLLUDERS, drift_db=3),
    "colluders, 55% of the crowd": replace(COLLUDERS, attacks=("phantom",) * 22),
    "colluders, all jams at −7 dB": replace(COLLUDERS, jnrs_db=(-7,)),
    "colluders, 6 dB of shadowing": replace(COLLUDERS, shadow_db=6),
    "town, 40% colluders": replace(TOWN, attacks=("phantom",) * 60),
}


def compare_methods(seeds: range) -> None:
    print("Detection / false alarms / malicious distrusted / honest distrusted (%); position error")
    rows = {
        name: [_format_scores(scene, seeds, name) for scene in SCENES.values()] for name in METHODS
    }
    rows["genie"] = [_format_scores(scene, seeds, is_genie_aided=True) for scene in SCENES.values()]
    print_table("Method", list(SCENES), rows)
    rows = {name: [_format_scores(scene, seeds)] for name, scene in STRESS_SCENES.items()}
    print_table("Crowd", ["witness"], rows)


def _format_scores(
    scene: CrowdScene, seeds: range, method: str = "witness", is_genie_aided: bool = False
) -> str:
    """Return the mean scores as a table cell. `is_genie_aided` drops the falsified reports."""
    scores = []
    for seed in seeds:
        crowd, fuser, verdicts = Crowd(scene, seed), Fuser(FuserSettings(method)), []
        for round_index, reports in crowd:
            if is_genie_aided:
                malicious = {
                    crowd.names[index]
                    for index in np.flatnonzero(crowd.get_malicious_mask(round_index))
                }
                reports = [report for report in reports if report.sensor not in malicious]
            verdicts.append(fuser.fuse(round_index, reports))
        scores.append(crowd.score(verdicts))
    detection_rate, false_alarm_rate, malicious_distrust_rate, honest_distrust_rate, error_m = (
        np.mean(scores, axis=0)
    )
    malicious_text = (
        "–"
        if is_genie_aided or np.isnan(malicious_distrust_rate)
        else f"{100 * malicious_distrust_rate:.0f}"
    )
    text = (
        f"{100 * detection_rate:.0f} / {100 * false_alarm_rate:.2f} / "
        f"{malicious_text} / {100 * honest_distrust_rate:.1f}"
    )
    return text if np.isnan(error_m) else f"{text}; {error_m:.0f} m"
