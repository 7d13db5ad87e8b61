"""Detection of a jammer from its waveform alone, when no clean reference exists."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from jamdetect.characterization.baseband import BIN_COUNT, Baseband, compute_power
from jamdetect.characterization.beam import make_beam
from jamdetect.characterization.frequency_track import FrequencyTrack
from jamdetect.characterization.modulation import has_cyclic_prefix
from jamdetect.characterization.pulse_train import find_pulse_train
from jamdetect.characterization.repetition import find_repeating_sweep, find_repetition
from jamdetect.events import EventEstimate


@dataclass(frozen=True)
class BlindThresholds:
    """Tuning constants of the blind detection, which is stricter than the classifier."""

    # Shorter input may hold a single packet.
    min_seconds: float = 0.002
    # Equivalent bandwidth of a sweep over the sample rate. A few carriers or spurs have less.
    min_sweep_width: float = 0.2
    # Fraction of the received power that an exactly repeating sweep must account for.
    min_coherence: float = 0.35
    # Tonality from which noise cannot widen the band of LoRa, for a sweep with few periods.
    min_aperiodic_tonality: float = 0.8
    min_pulse_contrast: float = 6.0
    # Automatic gain lowers the noise during a keyed carrier, which leaves longer pulses.
    max_duty_cycle: float = 0.7
    # Impulses from the mains are as regular as a jammer's pulses, but decay, or are too short to
    # show that.
    max_pulse_decay: float = 1.4


THRESHOLDS = BlindThresholds()
# The noise level is unknown, so all of the input counts as signal.
NOISE_SPECTRUM = np.full(BIN_COUNT, 1e-9)
# Bounds the cost at high sample rates.
MAX_SAMPLE_COUNT = 1 << 16


def detect_jammer_blind(
    snippets: Mapping[int, np.ndarray], frame_length: int, rate_hz: float
) -> EventEstimate | None:
    """Return the swept or pulsed jammer that dominates `snippets` (channels, time), if any.

    A continuous tone or continuous noise is indistinguishable from a spur or the noise floor, so
    neither is reported.
    """
    if len(snippets) * frame_length < THRESHOLDS.min_seconds * rate_hz:
        return None
    samples = np.stack([snippet[0] for snippet in snippets.values()])
    samples /= np.float32(np.sqrt(compute_power(samples).mean(dtype=float)) or 1)
    frame_indices, on_mask = np.array(list(snippets)), np.ones(len(samples), bool)
    beam = make_beam(samples, frame_indices, on_mask, NOISE_SPECTRUM, frame_length, rate_hz)
    if beam is None:
        return None
    blanked = beam.crop(MAX_SAMPLE_COUNT).isolate_signal(np.ones(BIN_COUNT), NOISE_SPECTRUM)
    return _detect_sweep(blanked) or _detect_pulses(beam.baseband)


def _detect_sweep(baseband: Baseband) -> EventEstimate | None:
    if baseband.equivalent_width < THRESHOLDS.min_sweep_width:
        return None
    track, repetition = FrequencyTrack(baseband), find_repetition(baseband)
    sweep = track.sweep
    if sweep is None and repetition and repetition.coherence >= THRESHOLDS.min_coherence:
        sweep = find_repeating_sweep(baseband, repetition)
    if sweep is None or sweep.is_chirp_modulation:
        return None
    if not sweep.is_periodic and track.tonality < THRESHOLDS.min_aperiodic_tonality:
        return None
    # Both are lower bounds of the jammer's fraction of the power.
    fraction = min(max(track.tonality, repetition.coherence if repetition else 0), 0.999)
    low_hz, high_hz = baseband.band_hz
    return EventEstimate(
        kind="chirp",
        jamming=True,
        jnr_db=round(float(10 * np.log10(fraction / (1 - fraction))), 1),
        low_hz=low_hz,
        high_hz=high_hz,
        period_seconds=sweep.period_seconds,
        sweep_rate_hz_per_second=sweep.rate_hz_per_second,
    )


def _detect_pulses(baseband: Baseband) -> EventEstimate | None:
    train = find_pulse_train(baseband)
    if (
        train is None
        or train.period_seconds is None
        # A cellular frame holds several pulses in each period.
        or train.pulse_seconds < 0.3 * train.duty_cycle * train.period_seconds
        or train.power < THRESHOLDS.min_pulse_contrast * train.gap_power
        or train.duty_cycle > THRESHOLDS.max_duty_cycle
        or not train.is_flat
        or train.decay > THRESHOLDS.max_pulse_decay
        or not train.is_resolved
        or has_cyclic_prefix(train.pulses)
    ):
        return None
    contrast = train.power / max(train.gap_power, 1e-6 * train.power)
    return EventEstimate(
        kind="pulsed",
        jamming=True,
        jnr_db=round(float(10 * np.log10(contrast - 1)), 1),
        low_hz=-baseband.rate_hz / 2,
        high_hz=baseband.rate_hz / 2,
        period_seconds=train.period_seconds,
        duty_cycle=train.duty_cycle,
    )
