"""Describing the sources that the site model tracks: level, band, waveform, bearing and harm."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from jamdetect.bearing.estimator import BearingEstimator, copy_bearings
from jamdetect.characterization.characterizer import CharacterizationContext
from jamdetect.characterization.duty_cycle import ChannelOccupancy
from jamdetect.characterization.tracked_source import WaveformAnalysis, analyze_source
from jamdetect.characterization.window import is_wide
from jamdetect.emitter_model.model import EmitterModel
from jamdetect.emitter_model.residual_signal import ResidualSignal, estimate_residual_signal
from jamdetect.events import EventEstimate, Kind
from jamdetect.kernels.spectra import BIN_COUNT
from jamdetect.measurement.frames import Frames
from jamdetect.measurement.snippets import (
    WINDOW_FRAMES,
    extend_holdoff,
    extract_snippet,
    remove_common_dc,
)
from jamdetect.site_model.harm import (
    Channel,
    Harm,
    Waveform,
    convert_bins_to_hz,
    estimate_harm,
    find_bins,
)
from jamdetect.site_model.interference import InterferenceMeter, remove_traffic
from jamdetect.site_model.model import SiteModel, dilate_bins
from jamdetect.site_model.sources import Pattern, Source, find_core_bins
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.site_model.track import has_known_line

WINDOW_STEPS = WINDOW_FRAMES // STEP_FRAMES


@dataclass(frozen=True)
class SourceParameters:
    """Tuning constants of source characterization."""

    # Pause between the windows of a source, as a fraction of its age and at most in steps.
    holdoff_fraction: float = 0.2
    max_holdoff_steps: int = 32
    # A narrow source that looks modulated in this fraction of its first windows is a message, as a
    # call is although it has pauses.
    min_message_fraction: float = 0.2
    vote_count: int = 12
    # A spur that drifts leaves a residual of up to this fraction of its bin's known limit.
    max_drift_fraction: float = 0.1
    # Pulses and pauses of this many frames are timed by the frames, and not by the waveform.
    min_resolved_frames: float = 4.0
    # A source that is on for less of the time may be following the traffic.
    min_steady_duty: float = 0.9


PARAMETERS = SourceParameters()
# The kind that a pattern implies, until the waveform has been analyzed.
PATTERN_KINDS: dict[Pattern, Kind] = {Pattern.COMB: "multitone", Pattern.OVERLAY: "reactive"}
MOVING_KINDS = ("chirp", "hopping")
LORA_BANDWIDTHS_HZ = 125e3 * 2.0 ** np.arange(-4, 3)


@dataclass(frozen=True)
class SourceEstimate:
    """A source's description, with the evidence that only the decision needs.

    Attributes:
        is_known_modulation: It is, or may yet turn out to be, a modulation that resembles a jammer.
        channel_duty: The fraction of the last 10 s for which sources held its shared channel.
        analyzed_seconds: The time since the first window of its waveform began.
    """

    estimate: EventEstimate
    harm: Harm
    is_known_modulation: bool
    is_directional: bool | None
    channel_duty: float = 0.0
    analyzed_seconds: float = 0.0


@dataclass(frozen=True)
class SiteView:
    """What characterization reads of the site.

    Attributes:
        floor: (bins,) the present floor, in the units of the corrected samples.
    """

    model: SiteModel
    floor: np.ndarray
    channels: list[Channel]


@dataclass
class _SourceRecord:
    """What has been measured of one source, and the window that is being collected.

    Attributes:
        peak: Its description at its highest level.
        other_power: (bins,) the mean power of the other sources in the last step.
        on_masks: The window's steps so far; None between windows.
    """

    meter: InterferenceMeter = field(default_factory=InterferenceMeter)
    other_power: np.ndarray = field(default_factory=lambda: np.zeros(BIN_COUNT))
    peak: SourceEstimate | None = None
    latest: SourceEstimate | None = None
    analyses: dict[Kind, WaveformAnalysis] = field(default_factory=dict)
    votes: Counter[Kind] = field(default_factory=Counter)
    bearings: EventEstimate | None = None
    is_known_modulation: bool = False
    on_masks: list[np.ndarray] | None = None
    first_window_index: int | None = None
    next_window_step: int = 2
    next_measurement_step: int = 2


class SourceCharacterizer:
    """Collects windows of samples while sources are tracked, and describes each source."""

    def __init__(
        self, emitter_model: EmitterModel, bearing_estimator: BearingEstimator, start_sample: int
    ) -> None:
        self._emitter_model, self._bearing_estimator = emitter_model, bearing_estimator
        self._start_sample = start_sample
        self._records: dict[int, _SourceRecord] = {}
        self._snippets: dict[int, np.ndarray] = {}
        self._is_collecting = False
        self._occupancy = ChannelOccupancy()

    @property
    def has_sources(self) -> bool:
        return bool(self._records)

    def collect_snippets(self, frames: Frames) -> None:
        """Keep the samples of a batch, if a window is open."""
        if self._is_collecting:
            with np.errstate(invalid="ignore"):
                for row in range(len(frames)):
                    self._snippets[frames.first_index + row] = extract_snippet(frames, row)
                    self._snippets.pop(frames.first_index + row - WINDOW_FRAMES, None)

    def process_sources(
        self,
        sources: Sequence[Source],
        site: SiteView,
        stop_index: int,
        context: CharacterizationContext,
    ) -> dict[int, SourceEstimate]:
        """Return the estimates by source index, after a step that ended at `stop_index`."""
        self._records = {
            source.source_index: self._records.get(source.source_index) or _SourceRecord()
            for source in sources
        }
        self._meter_sources(sources, site.model, context.history.get_stride(stop_index)[0])
        estimates = {}
        for source in sources:
            record = self._records[source.source_index]
            if record.on_masks is not None:
                record.on_masks.append(source.on_mask)
            has_window = record.on_masks is not None and len(record.on_masks) == WINDOW_STEPS
            if has_window:
                self._analyze_window(source, record, site, stop_index, context)
            is_due = source.active_steps >= record.next_measurement_step and source.on_mask.any()
            if has_window or is_due:
                self._measure_source(source, record, site, stop_index)
            if record.on_masks is None and source.active_steps >= record.next_window_step:
                record.on_masks = []
            if record.latest is not None:
                estimates[source.source_index] = self._get_estimate(source, record, site)
        self._is_collecting = any(each.on_masks is not None for each in self._records.values())
        first_index = stop_index - (WINDOW_FRAMES - STEP_FRAMES) * self._is_collecting
        self._snippets = {
            index: each for index, each in self._snippets.items() if index >= first_index
        }
        return estimates

    def _meter_sources(
        self, sources: Sequence[Source], model: SiteModel, spectra: np.ndarray
    ) -> None:
        """Give each source's meter the step's `spectra` (frames, bins), unless one is invalid."""
        if len(spectra) < STEP_FRAMES:
            return
        statistics = model.statistics
        cells = spectra / (statistics.floor * np.float32(10 ** (statistics.levels_db[0] / 10)))
        powers = [source.spectrum * source.duty * source.on_mask.any() for source in sources]
        total_power = sum(powers)
        for source, power in zip(sources, powers, strict=True):
            record = self._records[source.source_index]
            record.meter.add_step(cells, source.on_mask)
            record.other_power = (total_power - power).clip(0)

    def _get_estimate(
        self, source: Source, record: _SourceRecord, site: SiteView
    ) -> SourceEstimate:
        assert record.peak is not None
        assert record.latest is not None
        result = record.peak if source.has_ended else record.latest
        if source.pattern is not Pattern.CHANNEL:
            return result
        frame_seconds = site.model.step_seconds / STEP_FRAMES
        analyzed_frames = source.stop_frame - (record.first_window_index or source.stop_frame)
        result = replace(result, analyzed_seconds=analyzed_frames * frame_seconds)
        peak_bin = int(np.argmax(source.spectrum))
        shared = (each for each in site.channels if each.is_shared)
        core = np.flatnonzero(find_core_bins(source.spectrum))
        channel = next(
            (c for c in shared if c.first_bin <= core[-1] and c.stop_bin > core[0]), None
        )
        if channel is None or not source.spectrum[peak_bin]:
            return result
        duty = self._occupancy.add_activity(
            channel.bins, source.stop_frame * frame_seconds, source.on_mask.sum() * frame_seconds
        )
        return replace(result, channel_duty=duty)

    def _measure_source(
        self, source: Source, record: _SourceRecord, site: SiteView, stop_index: int
    ) -> None:
        """Update the level, the band and the harm, which come from the spectrum alone."""
        model, receiver = site.model, self._emitter_model.receiver
        record.next_measurement_step = source.active_steps + min(1 + source.active_steps // 8, 16)
        noise = np.where(model.carrier_mask | model.continuous_mask, 1, model.noise_ratio)
        kind = self._choose_kind(source, record)
        analysis = record.analyses.get(kind)
        spectrum, duty, waveform = self._measure_interference(source, record, kind, model)
        power = spectrum * model.noise_ratio
        jnr_db = round(float(10 * np.log10(max(power.sum() / noise.sum(), 1e-6))), 1)
        core = np.flatnonzero(find_core_bins(source.spectrum))
        low_hz, high_hz = convert_bins_to_hz(core[0], core[-1] + 1, len(power), receiver.rate_hz)
        duties = np.full_like(power, duty)
        harm = estimate_harm(power / noise, duties, site.channels, receiver.rate_hz, waveform)
        estimate = EventEstimate(
            kind=kind,
            jamming=False,
            jnr_db=jnr_db,
            low_hz=low_hz,
            high_hz=high_hz,
            peak_sample=self._start_sample + (stop_index - 1) * self._emitter_model.frame_length,
            peak_jnr_db=jnr_db,
            severity=harm.severity,
            affected=harm.affected,
            period_seconds=analysis.period_seconds if analysis else None,
            sweep_rate_hz_per_second=analysis.sweep_rate_hz_per_second if analysis else None,
            duty_cycle=analysis.duty_cycle if analysis else None,
        )
        if record.bearings is not None:
            estimate = copy_bearings(record.bearings, estimate)
        is_lora_width = np.abs((high_hz - low_hz) / LORA_BANDWIDTHS_HZ - 1.05).min() < 0.15
        is_known = record.is_known_modulation or bool(
            is_lora_width and source.pattern is Pattern.MOVING and not record.votes
        )
        latest = SourceEstimate(
            estimate, harm, is_known, analysis.is_directional if analysis else None
        )
        peak = record.peak
        if peak is None or jnr_db > (peak.estimate.jnr_db or 0) - 1 or source.active_steps <= 8:
            record.peak = record.latest = latest
            return
        estimate = replace(
            estimate, peak_sample=peak.estimate.peak_sample, peak_jnr_db=peak.estimate.jnr_db
        )
        record.latest = replace(latest, estimate=estimate)
        record.peak = replace(peak, estimate=replace(peak.estimate, kind=kind))

    def _measure_interference(
        self, source: Source, record: _SourceRecord, kind: Kind, model: SiteModel
    ) -> tuple[np.ndarray, float, Waveform]:
        """Return a source's mean spectrum while it transmits, its duty cycle and its waveform."""
        meter, analysis = record.meter, record.analyses.get(kind, WaveformAnalysis(kind))
        frame_seconds = model.step_seconds / STEP_FRAMES
        is_moving = kind in MOVING_KINDS or source.pattern is Pattern.MOVING
        waveform = Waveform(
            is_moving=is_moving,
            frame_samples=self._emitter_model.frame_length,
            has_constant_envelope=is_moving or kind == "tone",
            is_reactive=kind == "reactive",
        )
        spectrum, duty = source.spectrum, float(source.duty.max())
        if source.pattern is Pattern.MOVING:
            spectrum, duty = spectrum * source.duty, 1.0
        if source.pattern is Pattern.OVERLAY or not meter.has_frames:
            return spectrum, duty, waveform
        on_fraction, dwell_frames = meter.measure_gating()
        if source.pattern is Pattern.PULSES:
            duty = on_fraction
        # Frames resolve neither short pulses nor short pauses.
        is_resolved = dwell_frames * min(1, 1 / on_fraction - 1) >= PARAMETERS.min_resolved_frames
        if analysis.duty_cycle and not is_resolved:
            duty, dwell_frames = (
                analysis.duty_cycle,
                min(dwell_frames, PARAMETERS.min_resolved_frames),
            )
            if analysis.period_seconds:
                dwell_frames = duty * analysis.period_seconds / frame_seconds
        if is_moving:
            duty, dwell_frames = 1.0, meter.measure_dwell_frames(model)
        # A track follows the level that lasts through a step, which these sources do not have.
        is_unsteady = is_moving or analysis.duty_cycle or source.pattern is Pattern.PULSES
        if is_unsteady and source.pattern is not Pattern.CHANNEL:
            spectrum = meter.measure_mean_spectrum(model, record.other_power) / duty
        elif duty < PARAMETERS.min_steady_duty and not model.known_mask[np.argmax(spectrum)]:
            # A source beside a channel that answers its packets has them in its spectrum.
            spectrum = remove_traffic(spectrum, model, record.other_power)
        speed = None
        if rate := analysis.sweep_rate_hz_per_second:
            speed = rate * frame_seconds * model.bin_count / self._emitter_model.receiver.rate_hz
        waveform = replace(waveform, dwell_frames=dwell_frames, sweep_bins_per_frame=speed)
        return spectrum, duty, waveform

    def _choose_kind(self, source: Source, record: _SourceRecord) -> Kind:
        votes = record.votes.copy()
        del votes["other"]
        is_gated = source.duty.max() < PARAMETERS.min_steady_duty
        if (is_gated and source.pattern is Pattern.OVERLAY) or not votes:
            return PATTERN_KINDS.get(source.pattern, "other")
        is_message = votes["transmitter"] >= PARAMETERS.min_message_fraction * votes.total()
        if source.pattern is Pattern.CHANNEL and is_message and not is_wide(source.spectrum):
            return "transmitter"
        return votes.most_common(1)[0][0]

    def _analyze_window(
        self,
        source: Source,
        record: _SourceRecord,
        site: SiteView,
        stop_index: int,
        context: CharacterizationContext,
    ) -> None:
        assert record.on_masks is not None
        first_index, on_mask = stop_index - WINDOW_FRAMES, np.concatenate(record.on_masks)
        holdoff_steps = int(PARAMETERS.holdoff_fraction * source.active_steps)
        record.on_masks, record.first_window_index = None, record.first_window_index or first_index
        holdoff_frames = STEP_FRAMES * min(holdoff_steps, PARAMETERS.max_holdoff_steps)
        # The bearing of a moving source must stay current.
        if not self._bearing_estimator.has_geometry:
            holdoff_frames = extend_holdoff(holdoff_frames, STEP_FRAMES * source.active_steps)
        record.next_window_step = source.active_steps + holdoff_frames // STEP_FRAMES
        indices, measured = context.history.get_range(first_index, stop_index)
        is_kept = np.isin(indices, list(self._snippets))
        indices, measured = indices[is_kept], measured[is_kept]
        if not (on_mask := on_mask[indices - first_index]).any():
            return
        snippets, model = remove_common_dc(self._snippets, indices, measured), self._emitter_model
        analysis = analyze_source(
            np.stack([snippets[index] for index in indices.tolist()]),
            indices,
            on_mask,
            source.spectrum * site.floor,
            site.floor * site.model.thermal_fraction,
            source.pattern is not Pattern.CHANNEL or is_wide(source.spectrum * site.floor),
            model.frame_length,
            model.receiver.rate_hz,
        )
        record.analyses[analysis.kind] = analysis
        is_decided = record.votes.total() >= PARAMETERS.vote_count
        if not is_decided or source.pattern is not Pattern.CHANNEL:
            record.votes[analysis.kind] += 1
        is_packet_ofdm = analysis.has_cyclic_prefix and source.pattern is Pattern.PULSES
        record.is_known_modulation = analysis.is_chirp_modulation or is_packet_ofdm
        if self._bearing_estimator.has_geometry:
            residual = estimate_residual_signal(model, measured, on_mask, bool(on_mask.all()))
            record.bearings = self._bearing_estimator.estimate_bearings(
                EventEstimate(kind="other", jamming=False),
                _select_own_bands(residual, source.spectrum * source.duty, record.other_power),
                measured,
                indices,
                snippets,
                context.phase_status,
            )


def _select_own_bands(
    residual: ResidualSignal, power: np.ndarray, other_power: np.ndarray
) -> ResidualSignal:
    """Return `residual` in the bands in which a source's `power` (bins,) exceeds the others'."""
    band_count = len(residual.signature)
    band_bins = len(power) // band_count
    # Each band is centered on its first bin, and overlaps half of each neighbor.
    own, other = (
        np.roll(each, band_bins // 2).reshape(band_count, -1).sum(1)
        for each in (power, dilate_bins(other_power, band_bins // 2))
    )
    is_own = own > other
    if not (other.any() and is_own.any()):
        return residual
    return replace(residual, signature=residual.signature * is_own[:, None, None])


def compare_with_site(estimate: EventEstimate, site: SiteView, rate_hz: float) -> EventEstimate:
    """Return an alarm's `estimate` with the harm that its level and band imply.

    It is no jamming if a signal that never pauses can have caused it.
    """
    if estimate.jnr_db is None or estimate.low_hz is None or estimate.high_hz is None:
        return estimate
    model = site.model
    mask = find_bins(estimate.low_hz, estimate.high_hz, model.bin_count, rate_hz)
    interference = mask * 10 ** (estimate.jnr_db / 10) / max(mask.mean(), 1e-9)
    waveform = Waveform(
        has_constant_envelope=estimate.kind == "tone", is_reactive=estimate.kind == "reactive"
    )
    duty = mask * (estimate.duty_cycle or 1.0)
    harm = estimate_harm(interference, duty, site.channels, rate_hz, waveform)
    is_unbroken = dilate_bins(model.carrier_mask | model.continuous_mask, 2)
    residuals = PARAMETERS.max_drift_fraction * model.known_limit * model.noise_ratio * is_unbroken
    is_drift = (
        estimate.kind == "tone"
        and bool((interference < residuals)[mask].any())
        and has_known_line(model, int(np.argmax(mask)))
    )
    # A change of a cell's load leaves a residual that resembles noise in its band.
    is_load = estimate.kind == "noise" and (interference < residuals)[mask].mean() > 0.8
    is_jamming = estimate.jamming and not (is_drift or is_load)
    return replace(estimate, jamming=is_jamming, severity=harm.severity, affected=harm.affected)
