"""The waveform, gate and true parameters of each kind of jammer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Protocol

import numpy as np

from jamdetect.errors import InputError
from jamdetect.simulate import sweeps, waveforms
from jamdetect.simulate.custom_waveform import measure_occupied_band
from jamdetect.simulate.emitters import Emitter, check_band
from jamdetect.simulate.jammers import JAMMER_MODULATIONS, Jammer, JammerKind
from jamdetect.simulate.kernels import derive_key

DEFAULT_SWEEP_PERIOD_SAMPLES = 200
# The default period of pulses and hops is the longer of these two.
DEFAULT_PERIOD_SECONDS, MIN_DEFAULT_PERIOD_SAMPLES = 0.002, 100
# Default width of a structured signal, as a fraction of the widest band around its offset.
DEFAULT_BANDWIDTH_FRACTION = 0.8

# Maps (samples since the jammer's start, sample_count) to the mask of samples that it transmits.
Gate = Callable[[int, int], np.ndarray]


class TrafficSensor(Protocol):
    """The legitimate bursts that a reactive jammer receives, in [start, start + sample_count)."""

    def detect_traffic(self, start: int, sample_count: int) -> np.ndarray:
        """Return the mask of the samples that contain a burst."""

    def read_traffic(self, start: int, sample_count: int) -> np.ndarray:
        """Return the bursts as complex64 at unit power, and 0 between them."""


@dataclass(frozen=True)
class JammerContext:
    """What a jammer's signal depends on, besides the `Jammer`. `start` is its first sample."""

    rate_hz: float
    key: int
    start: int
    traffic: TrafficSensor
    emitters: Sequence[Emitter]


@dataclass(frozen=True)
class JammerSignal:
    """A waveform that is to be shifted by `offset_hz` and gated, with its ground truth.

    `band_hz` is the (low, high) range that the waveform occupies before the shift, if known.
    """

    waveform: waveforms.Waveform
    offset_hz: float
    band_hz: tuple[float, float] | None
    gate: Gate | None = None
    period_seconds: float | None = None
    sweep_rate_hz_per_second: float | None = None
    duty_cycle: float | None = None


def make_jammer_signal(jammer: Jammer, context: JammerContext) -> JammerSignal:
    """Return the signal of `jammer`. Raise `InputError` if it does not fit the receiver."""
    return _FACTORIES[jammer.kind](jammer, context)


def _make_noise(jammer: Jammer, context: JammerContext) -> JammerSignal:
    return _make_band_signal(jammer, context, waveforms.generate_noise, default_fraction=1.0)


def _make_tone(jammer: Jammer, context: JammerContext) -> JammerSignal:
    # A tone at 0 Hz would be indistinguishable from a DC offset.
    offset_hz = _get_offset_hz(jammer, context, default_hz=context.rate_hz / 5)
    return JammerSignal(waveforms.generate_tone, offset_hz, (0.0, 0.0))


def _make_multitone(jammer: Jammer, context: JammerContext) -> JammerSignal:
    generate = partial(waveforms.generate_multitone, jammer.tone_count)
    return _make_band_signal(jammer, context, generate)


def _make_hopping(jammer: Jammer, context: JammerContext) -> JammerSignal:
    dwell_samples = _get_period_samples(jammer, context)
    signal = _make_band_signal(jammer, context, partial(waveforms.generate_hops, dwell_samples))
    return replace(signal, period_seconds=dwell_samples / context.rate_hz)


def _make_modulated(jammer: Jammer, context: JammerContext) -> JammerSignal:
    random_index = derive_key(context.key, "modulation") % len(JAMMER_MODULATIONS)
    modulation = jammer.modulation or JAMMER_MODULATIONS[random_index]
    return _make_band_signal(jammer, context, waveforms.MODULATORS[modulation])


def _make_fm_noise(jammer: Jammer, context: JammerContext) -> JammerSignal:
    return _make_band_signal(jammer, context, waveforms.generate_fm_noise)


def _make_sweep(jammer: Jammer, context: JammerContext) -> JammerSignal:
    rate_hz, is_chirp = context.rate_hz, jammer.kind == "chirp"
    # A sweep of a given width may be centered outside the band, and turn inside it.
    if not is_chirp and jammer.bandwidth_hz and jammer.offset_hz is not None:
        offset_hz = jammer.offset_hz
    else:
        offset_hz = _get_offset_hz(jammer, context)
    sweep_hz = jammer.bandwidth_hz or DEFAULT_BANDWIDTH_FRACTION * (rate_hz - 2 * abs(offset_hz))
    period_samples = (jammer.period_seconds or 0) * rate_hz or DEFAULT_SWEEP_PERIOD_SAMPLES
    shape = sweep_hz / rate_hz, period_samples, offset_hz / rate_hz
    if is_chirp:
        rise_fraction, waveform = 1.0, sweeps.make_sawtooth_sweep(*shape)
    else:
        rise_fraction = jammer.rise_fraction
        waveform = sweeps.make_triangle_sweep(*shape, rise_fraction, jammer.kind == "free-running")
    period_seconds = period_samples / rate_hz
    return JammerSignal(
        waveform,
        offset_hz,
        (-sweep_hz / 2, sweep_hz / 2),
        period_seconds=period_seconds,
        sweep_rate_hz_per_second=sweep_hz / (rise_fraction * period_seconds),
    )


def _make_pulsed(jammer: Jammer, context: JammerContext) -> JammerSignal:
    period_samples = _get_period_samples(jammer, context)

    def compute_gate(start: int, sample_count: int) -> np.ndarray:
        return (np.arange(sample_count) + start) % period_samples < jammer.duty * period_samples

    return replace(
        _make_noise(jammer, context),
        gate=compute_gate,
        period_seconds=period_samples / context.rate_hz,
        duty_cycle=jammer.duty,
    )


def _make_random_pulsed(jammer: Jammer, context: JammerContext) -> JammerSignal:
    """Transmit while low-pass Gaussian noise exceeds a threshold, which has no periodicity."""
    if jammer.duty == 1:
        return _make_noise(jammer, context)
    threshold = NormalDist().inv_cdf(1 - jammer.duty)
    # Rice's formula gives the bandwidth that has one upward crossing per period.
    bandwidth = math.sqrt(12) * math.exp(threshold**2 / 2) / _get_period_samples(jammer, context)
    key = derive_key(context.key, "gate")

    def compute_gate(start: int, sample_count: int) -> np.ndarray:
        return waveforms.generate_real_noise(bandwidth, key, start, sample_count) > threshold

    return replace(_make_noise(jammer, context), gate=compute_gate, duty_cycle=jammer.duty)


def _make_reactive(jammer: Jammer, context: JammerContext) -> JammerSignal:
    traffic_start = context.start - round(jammer.delay_seconds * context.rate_hz)

    def compute_gate(start: int, sample_count: int) -> np.ndarray:
        return context.traffic.detect_traffic(traffic_start + start, sample_count)

    def repeat_traffic(key: int, start: int, sample_count: int) -> np.ndarray:
        return context.traffic.read_traffic(traffic_start + start, sample_count)

    if jammer.kind == "repeater":
        return JammerSignal(repeat_traffic, _get_offset_hz(jammer, context), None, compute_gate)
    return replace(_make_noise(jammer, context), gate=compute_gate)


def _make_lookalike(jammer: Jammer, context: JammerContext) -> JammerSignal:
    if not context.emitters:
        raise InputError("kind 'lookalike' needs a simulated emitter to imitate, got no emitters")
    imitated = context.emitters[derive_key(context.key, "model") % len(context.emitters)]
    half_width_hz = imitated.get_bandwidth_hz(context.rate_hz) / 2
    waveform = imitated.make_waveform(context.rate_hz)
    return JammerSignal(waveform, imitated.offset_hz, (-half_width_hz, half_width_hz))


def _make_custom(jammer: Jammer, context: JammerContext) -> JammerSignal:
    assert jammer.waveform is not None
    period = jammer.waveform.resample(context.rate_hz)
    low, high = measure_occupied_band(period)

    def repeat_period(key: int, start: int, sample_count: int) -> np.ndarray:
        return period[np.arange(start, start + sample_count) % period.size]

    def compute_gate(start: int, sample_count: int) -> np.ndarray:
        return repeat_period(0, start, sample_count) != 0

    band_hz = low * context.rate_hz, high * context.rate_hz
    return JammerSignal(repeat_period, _get_offset_hz(jammer, context), band_hz, compute_gate)


def _make_band_signal(
    jammer: Jammer,
    context: JammerContext,
    generate: Callable[[float, int, int, int], np.ndarray],
    default_fraction: float = DEFAULT_BANDWIDTH_FRACTION,
) -> JammerSignal:
    """Return `generate(bandwidth, key, start, count)` in the band that `jammer` specifies."""
    rate_hz, offset_hz = context.rate_hz, _get_offset_hz(jammer, context)
    if jammer.bandwidth_hz:
        check_band("a jammer", offset_hz, jammer.bandwidth_hz, rate_hz)
    bandwidth_hz = jammer.bandwidth_hz or default_fraction * (rate_hz - 2 * abs(offset_hz))
    waveform = partial(generate, bandwidth_hz / rate_hz)
    return JammerSignal(waveform, offset_hz, (-bandwidth_hz / 2, bandwidth_hz / 2))


def _get_offset_hz(jammer: Jammer, context: JammerContext, default_hz: float = 0.0) -> float:
    offset_hz = default_hz if jammer.offset_hz is None else jammer.offset_hz
    if not abs(offset_hz) < context.rate_hz / 2:
        raise InputError(
            f"a jammer's offset_hz must be within ±{context.rate_hz / 2:g} Hz, got {offset_hz:g}"
        )
    return offset_hz


def _get_period_samples(jammer: Jammer, context: JammerContext) -> float:
    default_samples = max(DEFAULT_PERIOD_SECONDS * context.rate_hz, MIN_DEFAULT_PERIOD_SAMPLES)
    period_samples = (jammer.period_seconds or 0) * context.rate_hz or default_samples
    if period_samples < 1:
        raise InputError(
            f"a {jammer.kind} jammer's period_seconds must span at least 1 sample, got "
            f"{jammer.period_seconds:g}"
        )
    return period_samples


_FACTORIES: dict[JammerKind, Callable[[Jammer, JammerContext], JammerSignal]] = {
    "noise": _make_noise,
    "tone": _make_tone,
    "chirp": _make_sweep,
    "pulsed": _make_pulsed,
    "reactive": _make_reactive,
    "lookalike": _make_lookalike,
    "multitone": _make_multitone,
    "hopping": _make_hopping,
    "modulated": _make_modulated,
    "fm-noise": _make_fm_noise,
    "triangle": _make_sweep,
    "free-running": _make_sweep,
    "random-pulsed": _make_random_pulsed,
    "repeater": _make_reactive,
    "creeping": _make_noise,
    "custom": _make_custom,
}
