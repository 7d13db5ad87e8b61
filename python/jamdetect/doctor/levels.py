"""The noise floor and the headroom of a receiver, and the gain that balances them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import signal

from jamdetect.doctor.finding import Finding
from jamdetect.errors import SourceError
from jamdetect.health.quantization import estimate_step

FFT_LENGTH = 256
# Samples of each channel that are kept for the floor. The peak is taken over all.
MAX_KEPT_SAMPLES = 1 << 18


@dataclass(frozen=True)
class LevelLimits:
    """A higher floor is more sensitive, and a lower one leaves more range for a jammer."""

    # Standard deviation of I and of Q, in converter steps. At 2, quantization adds 0.1 dB.
    min_deviation_steps: float = 2.0
    # Applies where decimation hides the step.
    min_floor_dbfs: float = -70.0
    max_floor_dbfs: float = -22.0
    min_headroom_db: float = 9.0
    # A recommendation aims this far inside the limits.
    margin_db: float = 3.0
    # A peak this near to full scale is clipped, so its true level is unknown.
    clipping_headroom_db: float = 0.2


LIMITS = LevelLimits()


@dataclass(frozen=True)
class Levels:
    """The levels of one channel. `min_floor_dbfs` is the lowest floor that it resolves well."""

    floor_dbfs: float
    headroom_db: float
    min_floor_dbfs: float


class LevelMeter:
    """Measures the levels of a stream in bounded memory."""

    def __init__(self, antennas: int) -> None:
        self._samples = np.empty((antennas, MAX_KEPT_SAMPLES), np.complex64)
        self._sample_count = 0
        self._peaks = np.zeros(antennas)

    def add_samples(self, samples: Sequence[np.ndarray]) -> None:
        """Take equally long complex64 arrays, one for each channel."""
        for channel, chunk in enumerate(samples):
            chunk = np.nan_to_num(chunk, nan=0, posinf=0, neginf=0)
            peak = np.abs(chunk.view(np.float32)).max(initial=0)
            self._peaks[channel] = max(self._peaks[channel], peak)
            # A ring buffer keeps the latest samples, which follow any start-up transient.
            indexes = np.arange(len(chunk))[-MAX_KEPT_SAMPLES:]
            self._samples[channel, (self._sample_count + indexes) % MAX_KEPT_SAMPLES] = chunk[
                indexes
            ]
        self._sample_count += len(samples[0])

    def measure_levels(self) -> list[Levels]:
        if self._sample_count < 4 * FFT_LENGTH:
            raise SourceError(
                f"measuring levels needs {4 * FFT_LENGTH} samples, got {self._sample_count}"
            )
        kept_samples = self._samples[:, : self._sample_count]
        return list(map(_measure_channel, kept_samples, self._peaks))


def _measure_channel(samples: np.ndarray, peak: float) -> Levels:
    # The median over time rejects bursts, and the median over frequency rejects carriers.
    _, density = signal.welch(
        samples, nperseg=FFT_LENGTH, detrend=False, return_onesided=False, average="median"
    )
    step = estimate_step(samples)
    min_floor_dbfs = LIMITS.min_floor_dbfs
    if math.isfinite(step):
        min_floor_dbfs = max(min_floor_dbfs, _to_db(2 * (LIMITS.min_deviation_steps * step) ** 2))
    return Levels(_to_db(float(np.median(density))), -_to_db(peak**2), min_floor_dbfs)


def _to_db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-20))


def recommend_gain_change(channels: Sequence[Levels]) -> float:
    """Return the change of the common gain in dB, or 0 if the levels are within LIMITS.

    Headroom takes precedence over sensitivity, since clipping spreads a signal over the band.
    """
    min_change_db = max(levels.min_floor_dbfs - levels.floor_dbfs for levels in channels)
    max_change_db = min(levels.headroom_db for levels in channels) - LIMITS.min_headroom_db
    # The step of a converter of a few bits may require a floor above the maximum.
    max_floor_dbfs = max(levels.floor_dbfs for levels in channels)
    floor_change_db = max(LIMITS.max_floor_dbfs - max_floor_dbfs, min_change_db)
    if (max_change_db := min(max_change_db, floor_change_db)) < 0:
        return max_change_db - LIMITS.margin_db
    if min_change_db > 0:
        return max(0.0, min(min_change_db + LIMITS.margin_db, max_change_db - LIMITS.margin_db))
    return 0.0


def check_levels(
    channels: Sequence[Levels], gain_db: float | None, gain_table: Mapping[int, float]
) -> Iterator[Finding]:
    """Describe each channel, then recommend a gain. The arguments are as in a `Source`."""
    for index, levels in enumerate(channels):
        detail = f"floor {levels.floor_dbfs:.1f} dBFS, headroom {levels.headroom_db:.1f} dB"
        faults = _list_faults(levels)
        yield Finding(
            "problem" if faults else "ok", f"Channel {index}", "; ".join([detail, *faults])
        )
    change_db = recommend_gain_change(channels)
    has_faults = any(map(_list_faults, channels))
    option, is_changed = None, round(change_db) != 0
    if gain_db is not None and gain_table:
        gain, present_gain = (
            _find_nearest_gain(gain_table, gain_db + offset_db) for offset_db in (change_db, 0)
        )
        option, is_changed = f"--gain {gain}", gain != present_gain
    elif gain_db is not None:
        option = f"--gain {round(gain_db + change_db)}"
    if not has_faults:
        yield Finding("ok", "Gain", f"keep {option or 'the present gain'}")
    elif is_changed:
        detail = f"{'raise' if change_db > 0 else 'lower'} it by {abs(change_db):.0f} dB"
        action = f"use {option}" if option else "change the receiver's gain"
        yield Finding("problem", "Gain", detail, f"{action}, and measure again")
    elif round(change_db):
        remedy = "check the antenna, or add an amplifier" if change_db > 0 else "add an attenuator"
        yield Finding("problem", "Gain", f"{option} is at the end of the range", remedy)
    else:
        detail = "the strongest signal leaves no headroom for a higher gain"
        yield Finding("problem", "Gain", detail, "add a filter against that signal")


def _find_nearest_gain(gain_table: Mapping[int, float], gain_db: float) -> int:
    return min(gain_table, key=lambda gain: abs(gain_table[gain] - gain_db))


def _list_faults(levels: Levels) -> list[str]:
    min_dbfs, max_dbfs = levels.min_floor_dbfs, LIMITS.max_floor_dbfs
    is_clipped = levels.headroom_db < LIMITS.clipping_headroom_db
    conditions = {
        "it clips": is_clipped,
        f"the headroom is under {LIMITS.min_headroom_db:g} dB": (
            not is_clipped and levels.headroom_db < LIMITS.min_headroom_db
        ),
        f"the floor is under {min_dbfs:.0f} dBFS": levels.floor_dbfs < min_dbfs,
        f"the floor is over {max_dbfs:.0f} dBFS": levels.floor_dbfs > max(max_dbfs, min_dbfs),
    }
    return [fault for fault, is_present in conditions.items() if is_present]
