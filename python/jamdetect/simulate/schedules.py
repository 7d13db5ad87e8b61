"""Schedules of jamming episodes, for tests and detection curves."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jamdetect.errors import InputError
from jamdetect.simulate.custom_waveform import CustomWaveform
from jamdetect.simulate.jammers import Jammer, JammerKind
from jamdetect.simulate.kernels import derive_key
from jamdetect.simulate.propagation import Place


def ladder(
    kinds: Sequence[JammerKind],
    levels_db: Sequence[float],
    rate_hz: float,
    *,
    start_seconds: float = 1.05,
    seconds: float = 0.02,
    pause_seconds: float = 0.04,
    echo_db: float | None = -15.0,
    seed: int = 1,
    waveform: CustomWaveform | None = None,
) -> tuple[Jammer, ...]:
    """Return one jammer for each kind and JNR, scheduled consecutively in random order.

    Every bearing, tone frequency and chirp period is random, as are the parameters of the extended
    kinds. `waveform` is that of the kind `custom`. Each jammer ends within its slot of
    `seconds + pause_seconds`.
    """
    rng = np.random.default_rng(derive_key(seed, "ladder"))
    combinations = list(itertools.product(kinds, levels_db))
    if len(combinations) > 1 and math.isinf(seconds):
        raise InputError(
            f"{len(combinations)} jammers of infinite duration cannot be scheduled consecutively: "
            "pass one kind and one JNR, or a finite duration"
        )
    jammers = []
    for index in rng.permutation(len(combinations)):
        kind, jnr_db = combinations[index]
        # Jitter keeps the onsets from aligning with a detector's frames.
        jitter_seconds = rng.uniform(0, pause_seconds / 8)
        offset_hz = float(rng.choice([-1, 1])) * rng.uniform(0.02, 0.38) * rate_hz
        period_seconds = 10 ** rng.uniform(1.3, 3.3) / rate_hz
        parameters: dict[JammerKind, dict[str, Any]] = {
            "tone": {"offset_hz": offset_hz},
            "chirp": {"period_seconds": period_seconds},
            "custom": {"waveform": waveform},
            **_draw_extended_parameters(derive_key(seed, "ladder", int(index)), rate_hz),
        }
        place = Place(echo_db=echo_db, echo_delay_samples=int(rng.integers(1, 4)))
        onset_seconds = start_seconds + jitter_seconds
        jammers.append(
            Jammer(kind, jnr_db, onset_seconds, seconds, place, **parameters.get(kind, {}))
        )
        start_seconds += seconds + pause_seconds
    return tuple(jammers)


def _draw_extended_parameters(key: int, rate_hz: float) -> dict[JammerKind, dict[str, Any]]:
    """Return random fields of `Jammer`, for each extended kind that has parameters."""
    rng = np.random.default_rng(key)

    def draw_seconds(min_samples: float, max_samples: float) -> float:
        return min_samples * (max_samples / min_samples) ** rng.random() / rate_hz

    bandwidth_hz = rng.uniform(0.3, 0.84) * rate_hz
    band = {
        "bandwidth_hz": bandwidth_hz,
        "offset_hz": rng.uniform(-0.5, 0.5) * (0.84 * rate_hz - bandwidth_hz),
    }
    # One end of a free-running sweep lies in the band, and the other may lie far outside it.
    sweep_hz, turn_hz = rng.uniform(0.7, 4) * rate_hz, rng.uniform(0.1, 0.4) * rate_hz
    return {
        "multitone": {**band, "tone_count": int(rng.integers(2, 17))},
        "hopping": {**band, "period_seconds": draw_seconds(100, 3000)},
        "modulated": band,
        "fm-noise": band,
        "triangle": {**band, "period_seconds": draw_seconds(50, 20_000)},
        "free-running": {
            "bandwidth_hz": sweep_hz,
            "offset_hz": float(rng.choice([-1, 1])) * (sweep_hz / 2 - turn_hz),
            "period_seconds": draw_seconds(60, 600),
            "rise_fraction": rng.uniform(0.4, 0.95),
        },
        "random-pulsed": {
            "period_seconds": draw_seconds(300, 5000),
            "duty": rng.uniform(0.15, 0.6),
        },
        "repeater": {"delay_seconds": draw_seconds(10, 300)},
    }
