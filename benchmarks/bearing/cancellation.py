"""Measures a canceller by filtering jammer, traffic and noise separately with its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jamdetect.nulling import Canceller, FilteredSpan
from jamdetect.nulling.filters import FILTER_HALF_LENGTH
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings

SETTLING_SECONDS = 0.005
WINDOW_SECONDS = 0.001
TARGET_DB = 3.0


@dataclass(frozen=True)
class CancellationResult:
    """The effect of the canceller on one jammer.

    Attributes:
        residual_db: Residual power over the noise floor, from `SETTLING_SECONDS` after the onset.
        delay_seconds: Time from the onset to the first window within `TARGET_DB` of the floor.
        target_fraction: Fraction of the jammer's windows within `TARGET_DB` of the floor.
        losses_db: SNR loss of each active emitter, with the antennas combined.
    """

    residual_db: float
    delay_seconds: float
    target_fraction: float
    losses_db: list[float]


def compute_filtered_spans(
    samples: np.ndarray, rate_hz: float, settings: Settings
) -> list[FilteredSpan]:
    """Return the sample ranges that the canceller filters, each with its filter."""
    spans: list[FilteredSpan] = []
    canceller = Canceller(Receiver(len(samples), rate_hz), settings, on_span=spans.append)
    canceller.feed(samples)
    canceller.finish()
    return spans


def apply_filters(
    spans: Sequence[FilteredSpan], component: np.ndarray, start: int, stop: int
) -> np.ndarray:
    """Return samples `start` to `stop` of one input `component`, filtered by `spans`."""
    filtered = component[:, start:stop].copy()
    for span in spans:
        overlap_start, overlap_stop = max(span.start, start), min(span.stop, stop)
        if overlap_start < overlap_stop:
            padded = component[
                :, overlap_start - FILTER_HALF_LENGTH : overlap_stop + FILTER_HALF_LENGTH
            ]
            filtered[:, overlap_start - start : overlap_stop - start] = span.filter.filter_samples(
                padded
            )
    return filtered


def measure_cancellation(
    spans: Sequence[FilteredSpan],
    interval: tuple[int, int],
    rate_hz: float,
    jammer: np.ndarray,
    emitters: Sequence[np.ndarray],
    noise: np.ndarray,
) -> CancellationResult:
    """Return the result for a jammer active in `interval`. Each component is (antennas, time)."""
    start, stop = interval
    noise_powers = np.var(noise[:, start:stop], axis=1, keepdims=True)

    def compute_normalized_power(samples: np.ndarray) -> np.ndarray:
        return np.mean(np.abs(samples) ** 2 / noise_powers, axis=0)

    residual = compute_normalized_power(apply_filters(spans, jammer, start, stop))
    window_length = round(WINDOW_SECONDS * rate_hz)
    window_powers = np.array(
        [
            window.mean()
            for window in np.split(residual, range(window_length, len(residual), window_length))
        ]
    )
    meets_target = window_powers < 10 ** (TARGET_DB / 10)
    delay_seconds = WINDOW_SECONDS * meets_target.argmax() if meets_target.any() else np.inf
    steady_residual = residual[min(round(SETTLING_SECONDS * rate_hz), len(residual) // 2) :]
    # A projection leaves the noise as it was in the directions that remain, so a receiver that
    # combines the antennas loses as much SNR as the signal loses power.
    losses_db = []
    for emitter in emitters:
        input_power = compute_normalized_power(emitter[:, start:stop]).mean()
        if input_power > 0.1:
            output = apply_filters(spans, emitter, start, stop)
            losses_db.append(10 * np.log10(input_power / compute_normalized_power(output).mean()))
    return CancellationResult(
        10 * np.log10(steady_residual.mean()), delay_seconds, meets_target.mean(), losses_db
    )
