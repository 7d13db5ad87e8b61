"""Describing the sources in a tile of a power survey, from their spectrum and duration alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from jamdetect.characterization.source_characterizer import SourceEstimate
from jamdetect.events import EventEstimate, Kind
from jamdetect.kernels import site_steps as kernel
from jamdetect.site_model.channel_tracker import find_run
from jamdetect.site_model.harm import Channel, Harm, estimate_harm, find_bins
from jamdetect.site_model.model import PARAMETERS as SITE_PARAMETERS
from jamdetect.site_model.model import dilate_bins
from jamdetect.site_model.monitor import SiteMonitor
from jamdetect.site_model.sources import Pattern, Source, find_core_bins
from jamdetect.site_model.steps import STEP_FRAMES
from jamdetect.site_model.wide_tests import PARAMETERS as WIDE_PARAMETERS


@dataclass(frozen=True)
class SurveySourceParameters:
    """Tuning constants. Higher values call fewer lawful signals jamming, and jammers later."""

    # A carrier leaks into three bins, so a signal is wide only from this many.
    min_wide_bins: int = 4
    # A new signal that is wide for its tile has persisted after this many steps.
    min_new_steps: int = 3
    # Any other one needs this many, and must be present in this fraction of them.
    min_steps: int = 5
    min_presence: float = 0.8
    # A narrow signal is a tone once it has lasted longer than most calls do.
    min_tone_seconds: float = 30.0
    # A source is weak traffic if this fraction of its bins has been as strong and busy before.
    min_usual_fraction: float = 0.75
    # It is no longer so once it has lasted this many times their longest run.
    max_run_ratio: float = 5.0
    # The lowest weight of a step in a source's mean spectrum.
    min_step_weight: float = 0.1


PARAMETERS = SurveySourceParameters()
# A source's last description is used unless its level has dropped by this much.
REPORTED_DROP_DB = 3.0
PATTERN_KINDS: dict[Pattern, Kind] = {
    Pattern.FLOOR: "noise",
    Pattern.WIDE: "noise",
    Pattern.COMB: "multitone",
    Pattern.PULSES: "pulsed",
    Pattern.MOVING: "hopping",
}


@dataclass
class _SourceRecord:
    """What has been measured of one source.

    Attributes:
        mean_ratios: (bins,) the tile's power over its floor while the source is on.
        kind: Once it is that of a jammer, it stays so.
        peak: Its last description near `peak_jnr_db`, its highest level.
    """

    mean_ratios: np.ndarray
    step_count: int = 0
    kind: Kind = "transmitter"
    peak: SourceEstimate | None = None
    peak_jnr_db: float = -np.inf


class TileCharacterizer:
    """Describes the sources of one tile.

    Args:
        offsets_hz: (bins, 2) the edges of the tile's bins, from the survey's center.
        level_scale: The exponent with which the site model sees power.
    """

    def __init__(self, monitor: SiteMonitor, offsets_hz: np.ndarray, level_scale: float) -> None:
        self._monitor, self._offsets_hz, self._exponent = monitor, offsets_hz, 1 / level_scale
        self._records: dict[int, _SourceRecord] = {}

    def process_sources(
        self, sources: Sequence[Source], ratios: np.ndarray
    ) -> tuple[list[Source], dict[int, SourceEstimate]]:
        """Return the sources in the survey's terms, and their estimates by source index.

        `ratios` (bins,) is the last step's power over the floor, as the site model sees it.
        """
        self._records = {
            source.source_index: self._records.get(source.source_index) or _SourceRecord(ratios)
            for source in sources
        }
        results = [self._describe_source(source, ratios) for source in sources]
        estimates = {source.source_index: estimate for source, estimate in results}
        return [source for source, _ in results], estimates

    def _describe_source(self, source: Source, ratios: np.ndarray) -> tuple[Source, SourceEstimate]:
        model, record = self._monitor.model, self._records[source.source_index]
        if source.on_mask.any():
            record.step_count += 1
            weight = max(1 / record.step_count, PARAMETERS.min_step_weight)
            record.mean_ratios = record.mean_ratios + weight * (ratios - record.mean_ratios)
        levels = self._measure_levels(source, record)
        rise = levels**self._exponent - 1
        core = find_core_bins(rise)
        if (is_busy := core & (levels > SITE_PARAMETERS.busy_ratio)).any():
            core = is_busy
        # Under a carrier the floor is that signal, and the noise is lower.
        is_occupied = model.carrier_mask | model.continuous_mask
        interference = rise * np.where(is_occupied, model.noise_ratio, 1.0) ** self._exponent
        harm = self._estimate_harm(interference, source.duty, core)
        if self._is_weak_traffic(levels, core, record.step_count):
            source = replace(source, is_familiar=True, is_within_traffic=True, has_persisted=False)
        source, kind = self._classify_source(source, core, harm)
        record.kind = record.kind if kind == "transmitter" else kind
        jnr_db = round(float(10 * np.log10(max(interference[core].mean(), 1e-6))), 1)
        estimate = EventEstimate(
            kind=record.kind,
            jamming=False,
            jnr_db=jnr_db,
            low_hz=float(self._offsets_hz[core].min()),
            high_hz=float(self._offsets_hz[core].max()),
            severity=harm.severity,
            affected=harm.affected,
        )
        latest = SourceEstimate(estimate, harm, False, None, 0)
        record.peak_jnr_db = max(record.peak_jnr_db, jnr_db)
        if record.peak is None or jnr_db > record.peak_jnr_db - REPORTED_DROP_DB:
            record.peak = latest
        peak = replace(record.peak, estimate=replace(record.peak.estimate, kind=record.kind))
        return source, peak if source.has_ended else latest

    def _measure_levels(self, source: Source, record: _SourceRecord) -> np.ndarray:
        """Return (bins,) the power over the floor in the source's bins, and 1 elsewhere."""
        levels = 1 + source.spectrum.astype(float)
        if source.pattern is not Pattern.CHANNEL:
            return levels
        # A track loses each bin that dips once, as the bins of noise do in a single FFT.
        limits = kernel.STEADY_FRACTION * self._monitor.model.limits[kernel.BUSY_LIMIT]
        own_mask = find_run(record.mean_ratios > limits, int(np.argmax(levels)))
        return np.where(own_mask, record.mean_ratios, levels)

    def _is_weak_traffic(self, levels: np.ndarray, core: np.ndarray, step_count: int) -> bool:
        """Return whether a source is usual, but under the level at which the site model counts it.

        Averaging makes such traffic common in a survey: a short burst adds little to a sweep.
        """
        statistics = self._monitor.model.statistics
        margin = SITE_PARAMETERS.known_margin ** (1 / self._exponent)
        limits = np.minimum(margin * dilate_bins(statistics.envelope, 1), 2 * kernel.ACTIVE_RATIO)
        longest_runs = dilate_bins(statistics.longest_busy, 2)
        # Noise alone makes a bin busy for single steps.
        is_usual = (levels < limits) & (longest_runs > 1)
        is_usual &= step_count <= PARAMETERS.max_run_ratio * longest_runs
        return bool(is_usual[core].mean() >= PARAMETERS.min_usual_fraction)

    def _classify_source(self, source: Source, core: np.ndarray, harm: Harm) -> tuple[Source, Kind]:
        model = self._monitor.model
        step_count = (source.stop_frame - source.onset_frame) / STEP_FRAMES
        if source.pattern is not Pattern.CHANNEL:
            if source.is_within_traffic and not source.has_persisted:
                return source, "transmitter"
            is_new = not source.is_familiar and step_count >= PARAMETERS.min_new_steps
            source = replace(source, has_persisted=source.has_persisted or is_new)
            return source, PATTERN_KINDS[source.pattern]
        traffic_steps = model.estimate_longest_run(core) / STEP_FRAMES * source.is_familiar
        has_persisted = (
            step_count >= max(PARAMETERS.min_steps, traffic_steps)
            and source.active_steps >= PARAMETERS.min_presence * step_count
            and not source.is_within_traffic
        )
        # A tile can be so wide that a jammer of many megahertz is a channel source in it.
        widths_hz = np.diff(np.unique(self._offsets_hz[core], axis=0))
        is_wide = (
            len(widths_hz) >= PARAMETERS.min_wide_bins
            and widths_hz.sum() >= WIDE_PARAMETERS.min_width_hz
        )
        if has_persisted and is_wide:
            return replace(source, pattern=Pattern.WIDE, has_persisted=True), "noise"
        is_long = step_count * model.step_seconds >= PARAMETERS.min_tone_seconds
        if (has_persisted and is_long) or (
            harm.is_shared_channel_denied and step_count >= PARAMETERS.min_steps
        ):
            return source, "noise" if is_wide else "tone"
        return source, "transmitter"

    def _estimate_harm(self, interference: np.ndarray, duty: np.ndarray, core: np.ndarray) -> Harm:
        """Return the harm to the tile's channels. Without any, only the severity in `core`."""
        channels = [
            replace(channel, snr=channel.snr and channel.snr**self._exponent)
            for channel in self._monitor.channels
        ]
        bin_count = len(core)
        # A tile's bins need not be evenly spaced. At this nominal rate, each is 2 Hz wide.
        rate_hz = 2.0 * bin_count
        if not channels:
            first_bin, last_bin = np.flatnonzero(core)[[0, -1]].tolist()
            own_band = [Channel(first_bin, last_bin + 1, None, 1, False)]
            return Harm(estimate_harm(interference, duty, own_band, rate_hz).severity, ())
        harm = estimate_harm(interference, duty, channels, rate_hz)
        affected = []
        for each in harm.affected:
            edges_hz = self._offsets_hz[
                find_bins(each.low_hz + 0.5, each.high_hz - 0.5, bin_count, rate_hz)
            ]
            affected.append(
                replace(each, low_hz=float(edges_hz.min()), high_hz=float(edges_hz.max()))
            )
        return replace(harm, affected=tuple(affected))
