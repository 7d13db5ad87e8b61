"""Characterization of the signal in one window of an event's frames."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jamdetect.characterization.analysis import (
    WaveformAnalysis,
    classify_beam,
    get_evidence_seconds,
    is_full_band,
)
from jamdetect.characterization.baseband import (
    BIN_COUNT,
    Baseband,
    compute_equivalent_width,
    find_band_edges,
    get_quantile,
    resample_spectrum,
)
from jamdetect.characterization.beam import Beam
from jamdetect.characterization.beamformer import beamform_source
from jamdetect.characterization.modulation import has_noise_kurtosis
from jamdetect.characterization.parameters import (
    Envelope,
    estimate_band_edges_hz,
    estimate_jnr,
    find_carrier,
    measure_envelope,
    measure_pulse_power,
)
from jamdetect.characterization.pulse_train import find_pulse_train
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import ResidualSignal
from jamdetect.events import JAMMER_KINDS, EventEstimate


@dataclass(frozen=True)
class WindowThresholds:
    """Tuning constants of the alarm path, in which one window can call a signal jamming."""

    # Fraction of the band from which a signal that never pauses spans more than a channel.
    min_wide_span: float = 0.4
    # Equivalent bandwidth over the sample rate that noise retains beside residual traffic.
    min_full_band_width: float = 0.2
    # Ratio by which the noise floor varies over the band.
    max_floor_ripple: float = 3.0
    # With fewer independent samples, the cyclic prefix of narrowband OFDM may be undetectable.
    min_noise_sample_count: int = 1500
    # Shorter signals may be spurs, collisions or a burst's spectral leakage.
    max_transient_seconds: float = 0.01
    # Frequency-modulated or saturated noise is not Gaussian, so only its duration identifies it.
    min_barrage_seconds: float = 0.04
    # Beamformed SNR below which the envelope of continuous noise has random gaps.
    min_envelope_snr: float = 3.0
    # SNR above which known traffic is active in a frame.
    min_active_traffic_snr: float = 0.5
    # Fraction of a signal's power that is fitted as known traffic, and the reverse.
    leakage_fraction: float = 0.01
    # JNR that spurs, floor variation and spectral leakage reach on one antenna. It is higher for a
    # signal that is short, near the center frequency, or present from the start.
    min_jnr: float = 0.5
    min_ambiguous_jnr: float = 3.0
    min_jnr_at_dc: float = 30.0
    # Fraction of the band in which a receiver's DC filter rings, and the DC offset's settling time.
    dc_ringing_fraction: float = 0.01
    dc_settling_seconds: float = 0.04
    # Fraction of the power that on-off and frequency-shift keying leave in one spectral line.
    min_carrier_fraction: float = 0.1


THRESHOLDS = WindowThresholds()


class WindowEstimate(NamedTuple):
    """The estimate for one window.

    Attributes:
        is_significant: The signal exceeds what receivers and known devices produce by themselves.
        has_carrier: One spectral line holds at least `min_carrier_fraction` of the power.
    """

    estimate: EventEstimate
    is_significant: bool = False
    has_carrier: bool = False


def characterize_window(
    emitter_model: EmitterModel,
    source: ResidualSignal,
    frame_indices: np.ndarray,
    snippets: Mapping[int, np.ndarray],
    is_clipped: bool,
    is_active_at_start: bool,
) -> WindowEstimate:
    """Return the kind, band and power of `source` in the frames `frame_indices`.

    `is_active_at_start` indicates that it was active from the first frame after loading a profile.
    """
    beam = beamform_source(emitter_model, source, frame_indices, snippets)
    if beam is None:
        return WindowEstimate(EventEstimate(kind="other", jamming=False))
    traffic_power = float(np.quantile(source.traffic_powers[source.active_mask], 0.25))
    if is_clipped and traffic_power > source.active_power:
        return WindowEstimate(EventEstimate(kind="other", jamming=False, fault="clipping"))
    # The leakage may include a part of the signal that was fitted as traffic. That is right for
    # the signal's power, which counts the rest, but its waveform must stand against the floor.
    leakage = beam.noise_spectrum
    floor = np.minimum(leakage, THRESHOLDS.max_floor_ripple * get_quantile(leakage, 0.1))
    beam = replace(beam, noise_spectrum=floor)
    blanked = beam.isolate_signal(np.ones(BIN_COUNT), floor)
    envelope = measure_envelope(replace(blanked, noise_spectrum=leakage), beam.snippets.shape[1])
    is_weak = min(source.active_power / leakage.mean(), envelope.snr) < 1
    analysis = _classify_source(source, beam, blanked, envelope, is_clipped)
    train = find_pulse_train(beam.baseband) if analysis.kind == "pulsed" else None
    jnr = measure_pulse_power(train.pulses) if train else estimate_jnr(source, envelope, is_weak)
    carrier_fraction, carrier_hz = find_carrier(beam)
    if analysis.kind == "tone":
        resolution_hz = beam.rate_hz / beam.snippets.shape[1]
        low_hz, high_hz = carrier_hz - resolution_hz, carrier_hz + resolution_hz
    elif is_weak:
        low_hz, high_hz = estimate_band_edges_hz(source.spectrum, beam.rate_hz)
    else:
        low_hz, high_hz = blanked.band_hz
    is_significant = not source.displaces_noise
    # An array is more sensitive only where the traffic's directions are stable.
    if source.signature.shape[-1] == 1 or emitter_model.signatures.unstable_mask[1:].any():
        tone_hz = carrier_hz if analysis.kind == "tone" else np.inf
        min_jnr = _get_min_jnr(
            _get_duration_seconds(source, beam), tone_hz, beam, is_active_at_start
        )
        min_jnr = max(min_jnr, THRESHOLDS.leakage_fraction * traffic_power)
        is_significant &= min(jnr, 6 * source.active_power) >= min_jnr
    estimate = EventEstimate(
        kind=analysis.kind,
        jamming=bool(analysis.kind in JAMMER_KINDS and is_significant),
        jnr_db=round(float(10 * np.log10(jnr)), 1),
        low_hz=float(round(low_hz)),
        high_hz=float(round(high_hz)),
        period_seconds=analysis.period_seconds,
        sweep_rate_hz_per_second=analysis.sweep_rate_hz_per_second,
        duty_cycle=analysis.duty_cycle,
    )
    has_carrier = carrier_fraction > THRESHOLDS.min_carrier_fraction
    return WindowEstimate(estimate, bool(is_significant), has_carrier)


def is_wide(spectrum: np.ndarray) -> bool:
    """Return whether a signal with the power `spectrum` (bins,) spans more than a channel."""
    return bool(np.ptp(find_band_edges(spectrum)) >= THRESHOLDS.min_wide_span)


def _get_duration_seconds(source: ResidualSignal, beam: Beam) -> float:
    return get_evidence_seconds(len(source.powers[source.span]), beam.frame_length, beam.rate_hz)


def _estimate_spectrum(
    source: ResidualSignal, beam: Beam, blanked: Baseband, follows_traffic: bool
) -> np.ndarray:
    """Return the shape (BIN_COUNT,) of the signal's spectrum, finer than the model's bands."""
    snrs = resample_spectrum(source.spectrum, BIN_COUNT) + 1e-9
    # A comb, or packets on several channels, fill all of the model's bands but few bins.
    is_sparse = blanked.equivalent_width < THRESHOLDS.min_full_band_width
    # Traffic that is always active with the signal biases its signature, but not the beam.
    if not is_sparse and (
        is_full_band(snrs) or (follows_traffic and is_full_band(blanked.spectrum))
    ):
        return beam.noise_spectrum
    return resample_spectrum(blanked.spectrum, BIN_COUNT) * np.minimum(10 * snrs / snrs.max(), 1)


def _classify_source(
    source: ResidualSignal, beam: Beam, blanked: Baseband, envelope: Envelope, is_clipped: bool
) -> WaveformAnalysis:
    """Return the classifier's result, less the kinds that one window of traffic could mimic."""
    follows_traffic = _is_following_traffic(source, envelope)
    spectrum = _estimate_spectrum(source, beam, blanked, follows_traffic)
    is_full = is_full_band(spectrum / beam.noise_spectrum)
    spans_channels = is_full or is_wide(spectrum)
    seconds = _get_duration_seconds(source, beam)
    analysis = classify_beam(beam, spectrum, spans_channels, seconds)
    is_continuous = envelope.duty_cycle > 0.8
    if analysis.kind == "noise":
        is_barrage = spans_channels and is_continuous and seconds >= THRESHOLDS.min_barrage_seconds
        is_supported = is_barrage or (is_full and is_clipped) or has_noise_kurtosis(blanked)
        if not is_full:
            sample_count = blanked.valid_count * compute_equivalent_width(spectrum)
            is_supported &= sample_count >= THRESHOLDS.min_noise_sample_count
            is_supported &= seconds >= THRESHOLDS.max_transient_seconds
    elif analysis.kind in ("multitone", "hopping"):
        is_supported = is_continuous and seconds >= THRESHOLDS.max_transient_seconds
    else:
        is_supported = True
    is_irregular = analysis.kind in ("noise", "pulsed") and analysis.period_seconds is None
    if is_full and is_irregular and follows_traffic:
        return replace(analysis, kind="reactive")
    return analysis if is_supported else WaveformAnalysis("transmitter")


def _get_min_jnr(seconds: float, tone_hz: float, beam: Beam, is_active_at_start: bool) -> float:
    """Return the linear JNR that the artifacts of one antenna, or of fading, reach."""
    offset = abs(tone_hz) / beam.rate_hz
    if offset * beam.frame_length < 1.5 and seconds < THRESHOLDS.dc_settling_seconds:
        return THRESHOLDS.min_jnr_at_dc
    is_ambiguous = (
        is_active_at_start
        or seconds < THRESHOLDS.max_transient_seconds
        or offset < THRESHOLDS.dc_ringing_fraction
    )
    return THRESHOLDS.min_ambiguous_jnr if is_ambiguous else THRESHOLDS.min_jnr


def _is_following_traffic(source: ResidualSignal, envelope: Envelope) -> bool:
    """Return whether the signal has gaps, and is active only while a known emitter is."""
    leakage = THRESHOLDS.leakage_fraction * source.powers
    traffic_mask = source.traffic_powers > THRESHOLDS.min_active_traffic_snr + leakage
    is_short = len(source.powers[source.span]) < 12 and not traffic_mask.all()
    has_idle_frames = not source.active_mask[source.span][1:-1].all()
    has_gaps = envelope.duty_cycle < 0.97 and (
        envelope.snr > THRESHOLDS.min_envelope_snr or has_idle_frames
    )
    return bool(np.mean(traffic_mask[source.active_mask]) > 0.9 and (has_gaps or is_short))
