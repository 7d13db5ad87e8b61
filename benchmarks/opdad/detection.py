"""Detection rates and delays in one placement of the paper's scenario."""

from dataclasses import replace

import numpy as np

from benchmarks.opdad.methods import (
    PREFIX_BLOCK_COUNT,
    WINDOW_BLOCK_COUNT,
    DirectionMethod,
    simulate_clean_trials,
    train_methods,
)
from jamdetect.detectors.direction.printed import MAX_CLEAN_DISTANCE_RATIO
from jamdetect.simulate.one_ring import OneRing

LEVELS_DB = np.array([-12, -9, -6, -4, -2, 0, 2, 4, 8, 12, 16, 19, 22, 26, 30])
JAMMER_COUNTS = (1, 2, 3, 4, 6)
BURST_COUNTS = (1, 2, 4, 8, 16)
TRIAL_COUNT = 60
CLEAN_TRIAL_COUNT = 300


class Placement:
    """Trained methods, and held-out trials to test them on."""

    def __init__(self, seed: int, antenna_count: int, is_sliding: bool = False) -> None:
        self.scene, self.rng = OneRing(seed, antenna_count, jnr_db=0), np.random.default_rng(seed)
        self.methods = train_methods(self.scene, self.rng, is_sliding)
        self.clean_blocks = simulate_clean_trials(self.scene, self.rng, TRIAL_COUNT)

    def measure_false_alarm_rates(self) -> dict[str, float]:
        """Return the fraction of clean windows with an alarm."""
        clean = simulate_clean_trials(self.scene, self.rng, CLEAN_TRIAL_COUNT)
        printed = self.methods["as printed"]
        rates = {
            name: method.compute_alarms(clean).any(axis=1).mean()
            for name, method in self.methods.items()
        }
        return rates | {
            "at ε": (printed.score_trials(clean) > MAX_CLEAN_DISTANCE_RATIO).any(axis=1).mean()
        }

    def measure_detection_by_level(self) -> dict[str, list[float]]:
        jamming = self._simulate_jamming(self.scene)
        return self._measure_detection_rates(
            [jamming * np.float32(10 ** (level_db / 20)) for level_db in LEVELS_DB]
        )

    def measure_detection_by_jammer_count(self, jnr_db: float) -> dict[str, list[float]]:
        scenes = [replace(self.scene, jammers=count, jnr_db=jnr_db) for count in JAMMER_COUNTS]
        return self._measure_detection_rates([self._simulate_jamming(scene) for scene in scenes])

    def measure_delay_by_burst_count(self, jnr_db: float) -> dict[str, list[float]]:
        """Return the mean delay in blocks for each of `BURST_COUNTS`. The first block is jammed."""
        scene, jamming_signals = replace(self.scene, jnr_db=jnr_db), []
        for count in BURST_COUNTS:
            sort_keys = self.rng.random((TRIAL_COUNT, WINDOW_BLOCK_COUNT, 1))
            sort_keys[:, 0] = -1
            jamming_signals.append(
                self._simulate_jamming(scene, sort_keys.argsort(1).argsort(1) < count)
            )
        return {
            name: [
                _compute_mean_delay(method.compute_alarms(self.clean_blocks + jamming))
                for jamming in jamming_signals
            ]
            for name, method in self.methods.items()
        }

    def measure_delay_by_run_length(
        self, jnr_db: float, run_lengths: tuple[int, ...]
    ) -> dict[str, list[float]]:
        """Return the mean delay on the same trials, after each of `run_lengths` clean blocks."""
        method, scored_block_count, delays = self.methods["repaired"], 0, []
        assert isinstance(method, DirectionMethod)
        trials = self.clean_blocks + self._simulate_jamming(replace(self.scene, jnr_db=jnr_db))
        for run_length in run_lengths:
            for start in range(scored_block_count, run_length, 20_000):
                method.score_blocks(
                    self.scene.generate_traffic(self.rng, min(20_000, run_length - start))
                )
            scored_block_count = run_length
            delays.append(_compute_mean_delay(method.compute_alarms_from_current_state(trials)))
        return {"repaired": delays}

    def _measure_detection_rates(self, jamming_signals: list[np.ndarray]) -> dict[str, list[float]]:
        return {
            name: [
                method.compute_alarms(self.clean_blocks + jamming).any(axis=1).mean()
                for jamming in jamming_signals
            ]
            for name, method in self.methods.items()
        }

    def _simulate_jamming(self, scene: OneRing, burst_mask: np.ndarray | None = None) -> np.ndarray:
        if burst_mask is None:
            burst_mask = np.array(
                [scene.draw_bursts(self.rng, WINDOW_BLOCK_COUNT) for _ in range(TRIAL_COUNT)]
            )
        window = scene.generate_jamming(self.rng, np.concatenate(burst_mask)).reshape(
            TRIAL_COUNT, WINDOW_BLOCK_COUNT, -1
        )
        return np.pad(window, ((0, 0), (PREFIX_BLOCK_COUNT, 0), (0, 0)))


def _compute_mean_delay(alarms: np.ndarray) -> float:
    """Return the mean block count up to the first alarm. A miss counts as the whole window."""
    return np.where(alarms.any(axis=1), alarms.argmax(axis=1) + 1, WINDOW_BLOCK_COUNT).mean()
