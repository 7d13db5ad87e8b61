"""The classifier: the kind of a signal's waveform, and its period, sweep rate and duty cycle."""

from dataclasses import dataclass, replace

import numpy as np

from jamdetect.characterization.baseband import Baseband, compute_equivalent_width, get_quantile
from jamdetect.characterization.beam import Beam, design_filter
from jamdetect.characterization.frequency_track import FrequencyTrack
from jamdetect.characterization.modulation import (
    estimate_kurtosis,
    find_spectral_lines,
    has_cyclic_prefix,
    has_repeated_fragments,
    is_carrier_unmodulated,
    is_gaussian,
)
from jamdetect.characterization.pulse_train import PulseTrain, find_pulse_train
from jamdetect.characterization.repetition import find_repeating_sweep, find_repetition
from jamdetect.events import Kind
from jamdetect.measurement.frames import FRAME_SECONDS


@dataclass(frozen=True)
class ClassifierThresholds:
    """Tuning constants of `classify_beam`."""

    # A shorter signal may be a spark or a packet collision.
    min_seconds: float = 0.002
    # Below this SNR, the error of the noise power exceeds the signal.
    max_noise_fraction: float = 0.97
    # A shorter carrier may be a preamble.
    min_carrier_seconds: float = 0.012
    # Fraction of the signal power in spectral lines. The rest would be modulation.
    min_tone_fraction: float = 0.96
    min_multitone_fraction: float = 0.8
    # Switching on and off within a frame spreads the power of this much of a carrier.
    edge_seconds: float = 0.0005
    # Factor by which the noise power may exceed its estimate.
    noise_margin: float = 1.5
    # Slow FSK also has lines, but a kurtosis of 1. Two equal tones have 1.5.
    max_constant_envelope_kurtosis: float = 1.25
    # Equivalent bandwidth over the sample rate. Messages have guard bands and stay below.
    min_full_band_fraction: float = 0.75
    # Equivalent bandwidth over the span. FSK with a wide shift leaves most of its span empty.
    min_fill_fraction: float = 0.55
    # Shorter irregular pulses are sparks or pulse-position data.
    min_aperiodic_pulse_seconds: float = 0.0002


THRESHOLDS = ClassifierThresholds()
MIN_SAMPLE_COUNT = 64


@dataclass(frozen=True)
class WaveformAnalysis:
    """The kind of a waveform and its parameters, which are None where they do not apply.

    Attributes:
        kind: `transmitter` is modulated like a message, and `other` too weak or brief to classify.
        is_chirp_modulation: It has the sweep rate, band and symbol length of LoRa.
        has_cyclic_prefix: It is OFDM.
        is_directional: It arrives from one direction. None on one antenna.
        period_seconds: The period of a sweep or of regular pulses.
        sweep_rate_hz_per_second: The magnitude of a sweep's slope inside the band.
        duty_cycle: The fraction of the time that pulses are on.
    """

    kind: Kind
    is_chirp_modulation: bool = False
    has_cyclic_prefix: bool = False
    is_directional: bool | None = None
    period_seconds: float | None = None
    sweep_rate_hz_per_second: float | None = None
    duty_cycle: float | None = None


def classify_beam(
    beam: Beam, spectrum: np.ndarray, is_wide: bool, duration_seconds: float
) -> WaveformAnalysis:
    """Return the analysis of the signal in `beam` whose power has the shape `spectrum` (bins,).

    `is_wide` says that it spans more than a channel. Within one, a carrier that hops or wanders
    is taken for MFSK or voice.
    """
    gains = design_filter(beam.spectrogram, spectrum, beam.noise_spectrum)
    baseband = beam.isolate_signal(gains, _estimate_interference(beam, gains))
    if (
        duration_seconds < THRESHOLDS.min_seconds
        or baseband.valid_count < MIN_SAMPLE_COUNT
        or baseband.noise_fraction > THRESHOLDS.max_noise_fraction
    ):
        return WaveformAnalysis("other")
    track, is_full = FrequencyTrack(baseband), is_full_band(spectrum / beam.noise_spectrum)
    if analysis := _classify_sweep(track, is_wide):
        return analysis
    train = find_pulse_train(beam.baseband) if is_full else None
    # Each hop splatters over the band for an instant, but the carrier still dominates.
    if is_wide and track.is_hopping and not (train and train.is_flat):
        return WaveformAnalysis("hopping")
    # Impulses on top of a continuous signal are not that signal.
    if train and max(train.gap_power, 0) < train.duty_cycle * train.power / 2:
        return _classify_pulses(train)
    if not is_full and (kind := _classify_carriers(baseband, duration_seconds)):
        is_long = duration_seconds >= THRESHOLDS.min_carrier_seconds
        return WaveformAnalysis(kind if is_long else "other")
    return _classify_continuous(track, is_wide, is_full)


def get_evidence_seconds(frame_count: int, frame_length: int, rate_hz: float) -> float:
    """Return the duration of frames. At a low rate they last longer, but show no more."""
    return frame_count * min(frame_length / rate_hz, 2 * FRAME_SECONDS)


def is_full_band(snrs: np.ndarray) -> bool:
    """Return whether a signal with `snrs` (bins,) leaves no guard band, as a message would."""
    return compute_equivalent_width(snrs) >= THRESHOLDS.min_full_band_fraction


def _estimate_interference(beam: Beam, gains: np.ndarray) -> np.ndarray:
    """Return the noise spectrum, raised to any continuous traffic on both sides of the passband."""
    stopband = np.flatnonzero(gains == 0)
    if not len(stopband):
        return beam.noise_spectrum
    ratios = get_quantile(beam.spectrogram[:, stopband], 0.5) / beam.noise_spectrum[stopband]
    right_indices = np.searchsorted(stopband, np.arange(len(gains)))
    ratios = np.pad(ratios, 1, constant_values=1)
    lower_ratios = np.minimum(ratios[right_indices], ratios[right_indices + 1])
    return beam.noise_spectrum * lower_ratios.clip(1)


def _classify_sweep(track: FrequencyTrack, is_wide: bool) -> WaveformAnalysis | None:
    baseband, sweep = track.baseband, track.sweep
    if sweep is None and is_wide and (repetition := find_repetition(baseband)):
        sweep = find_repeating_sweep(baseband, repetition)
    if sweep is None:
        return None
    if sweep.is_chirp_modulation:
        return WaveformAnalysis("transmitter", is_chirp_modulation=True)
    # The formants of SSB speech also sweep, once in each pitch period.
    if not is_wide and not (sweep.period_seconds and _has_constant_envelope(baseband)):
        return None
    return WaveformAnalysis(
        "chirp",
        period_seconds=sweep.period_seconds,
        sweep_rate_hz_per_second=sweep.rate_hz_per_second,
    )


def _classify_continuous(track: FrequencyTrack, is_wide: bool, is_full: bool) -> WaveformAnalysis:
    """Tell noise from a message. A signal that fills the band needs no other evidence."""
    baseband = track.baseband
    if has_cyclic_prefix(baseband):
        return WaveformAnalysis("transmitter", has_cyclic_prefix=True)
    if is_full:
        return WaveformAnalysis("noise")
    if baseband.noise_fraction > 0.5:
        return WaveformAnalysis("other")
    if is_gaussian(baseband):
        is_ofdm = has_repeated_fragments(baseband)
        return WaveformAnalysis("transmitter" if is_ofdm else "noise", has_cyclic_prefix=is_ofdm)
    is_filled = baseband.equivalent_width >= THRESHOLDS.min_fill_fraction * baseband.span
    is_noise_fm = is_wide and is_filled and track.is_frequency_modulated
    return WaveformAnalysis("noise" if is_noise_fm else "transmitter")


def _classify_carriers(baseband: Baseband, duration_seconds: float) -> Kind | None:
    """Return `tone` or `multitone` if unmodulated carriers hold the signal's power."""
    lines = find_spectral_lines(baseband)
    if not len(lines):
        return None
    fraction = lines.sum() / max(1 - THRESHOLDS.noise_margin * baseband.noise_fraction, 0.1)
    # A clipped carrier keeps 81% of its power, and the rest goes to its harmonics.
    if lines[0] > 0.8 * lines.sum():
        edge_fraction = THRESHOLDS.edge_seconds / duration_seconds
        is_tone = fraction >= THRESHOLDS.min_tone_fraction - edge_fraction or (
            fraction >= THRESHOLDS.min_multitone_fraction
            and is_carrier_unmodulated(baseband, lines[0])
        )
        return "tone" if is_tone else None
    is_multitone = fraction >= THRESHOLDS.min_multitone_fraction
    return "multitone" if is_multitone and not _has_constant_envelope(baseband) else None


def _has_constant_envelope(baseband: Baseband) -> bool:
    return estimate_kurtosis(baseband)[0] < THRESHOLDS.max_constant_envelope_kurtosis


def _classify_pulses(train: PulseTrain) -> WaveformAnalysis:
    analysis = WaveformAnalysis(
        "pulsed", period_seconds=train.period_seconds, duty_cycle=train.duty_cycle
    )
    if has_cyclic_prefix(train.pulses, max(train.gap_power, 0) / train.power):
        return replace(analysis, kind="transmitter", has_cyclic_prefix=True)
    if train.period_seconds or train.pulse_seconds >= THRESHOLDS.min_aperiodic_pulse_seconds:
        return analysis
    return replace(analysis, kind="transmitter")
