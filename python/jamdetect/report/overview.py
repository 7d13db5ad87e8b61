"""The overview figure of a run: the event timeline, the spectrogram and the score."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from jamdetect.events import End, Summary
from jamdetect.receiver import Receiver, SweepReceiver
from jamdetect.report import figures
from jamdetect.report.event_selection import EventSelection
from jamdetect.report.scores import ScoreCollector
from jamdetect.report.spectrogram import Spectrogram, compute_color_range_db, to_decibels

# Event counts above which the boxes and the ID labels are omitted, as they would hide the image.
MAX_BOXES, MAX_LABELS = 100, 24


@dataclass(frozen=True)
class Overview:
    """The data of the overview figure."""

    receiver: Receiver
    spectrogram: Spectrogram
    scores: ScoreCollector
    selection: EventSelection
    summary: Summary

    @property
    def center_hz(self) -> float | None:
        """The center frequency, if it is known and applies to the whole run."""
        return None if self.selection.has_retune else self.receiver.frequency_hz

    def draw_figure(self, is_narrow: bool = False, title: str = "") -> Figure:
        figure = figures.create_figure(*((4.8, 5.6) if is_narrow else (11, 5.8)))
        timeline_axes, spectrogram_axes, score_axes = figure.subplots(
            3, sharex=True, gridspec_kw={"height_ratios": [0.45, 6, 2.4]}
        )
        self._draw_timeline(timeline_axes, is_narrow)
        self._draw_spectrogram(figure, spectrogram_axes, is_narrow)
        self._draw_score(score_axes)
        score_axes.set(
            xlabel="Time (s)", xlim=(0, max(self._to_seconds(self.summary.samples), 1e-9))
        )
        if title:
            figure.suptitle(figures.escape_mathtext(title))
        return figure

    def _to_seconds(self, sample: int) -> float:
        return sample / self.receiver.rate_hz

    def _draw_timeline(self, axes: Axes, is_narrow: bool) -> None:
        ends, trained_samples = self.selection.ends, self.summary.trained_samples
        problems = [(health.sample, health.sample) for health in self.selection.health]
        jamming = [_get_span(end) for end in ends if end.jamming]
        not_jamming = [_get_span(end) for end in ends if not end.jamming]
        series = [
            (
                "Training",
                figures.CLEAN_COLOR,
                1.0,
                [(0, trained_samples)] if trained_samples else [],
            ),
            # Each series is lower than the last, so that overlapping spans stay visible.
            ("Jamming", figures.JAMMING_COLOR, 1.0, jamming),
            ("Not jamming", figures.UNFAMILIAR_COLOR, 0.6, not_jamming),
            ("Receiver problem", figures.HEALTH_COLOR, 0.3, problems),
        ]
        legend_handles = []
        for label, color, height, spans in series:
            if spans:
                bars = [
                    (self._to_seconds(start), self._to_seconds(stop - start))
                    for start, stop in spans
                ]
                # The outline keeps a span of less than one pixel visible.
                axes.broken_barh(bars, (0, height), color=color, linewidth=1.2)
                legend_handles.append(Patch(color=color, label=label))
        axes.set(ylim=(0, 1), yticks=[])
        axes.tick_params(bottom=False)
        if legend_handles:
            column_count = 2 if is_narrow else 4
            axes.legend(
                handles=legend_handles,
                loc="lower left",
                bbox_to_anchor=(0, 1),
                ncol=column_count,
                frameon=False,
            )

    def _draw_spectrogram(self, figure: Figure, axes: Axes, is_narrow: bool) -> None:
        nyquist_hz, power = self.receiver.bandwidth_hz / 2, self.spectrogram.power
        low_db, high_db = compute_color_range_db(power)
        image = axes.imshow(
            to_decibels(power).T,
            cmap=figures.POWER_COLORMAP,
            vmin=low_db,
            vmax=high_db,
            origin="lower",
            aspect="auto",
            extent=(0, max(self._to_seconds(self.spectrogram.stop), 1e-9), -nyquist_hz, nyquist_hz),
        )
        if not is_narrow:
            unit = "dB" if isinstance(self.receiver, SweepReceiver) else "dBFS"
            figure.colorbar(image, ax=axes, label=f"Power ({unit})", pad=0.01, aspect=30)
        self._draw_frequency_axis(axes)
        if self.summary.trained_samples:
            axes.axvline(
                self._to_seconds(self.summary.trained_samples), color="white", linestyle="--"
            )
        if len(ends := self.selection.ends) > MAX_BOXES:
            return
        for end in ends:
            self._draw_event_box(axes, end, has_label=len(ends) <= MAX_LABELS // (1 + is_narrow))

    def _draw_frequency_axis(self, axes: Axes) -> None:
        nyquist_hz = self.receiver.bandwidth_hz / 2
        if (center_hz := self.center_hz) is None:
            axes.set_ylabel("Frequency offset (Hz)")
            axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        else:
            locator = MaxNLocator(6, steps=[1, 2, 5, 10])
            ticks_hz = np.array(locator.tick_values(center_hz - nyquist_hz, center_hz + nyquist_hz))
            axes.set_yticks(ticks_hz - center_hz, [f"{hz / 1e6:.10g}" for hz in ticks_hz])
            axes.set_ylabel("Frequency (MHz)")
        axes.set_ylim(-nyquist_hz, nyquist_hz)

    def _draw_event_box(self, axes: Axes, end: End, has_label: bool) -> None:
        nyquist_hz = self.receiver.bandwidth_hz / 2
        left, right = map(self._to_seconds, _get_span(end))
        # The margin keeps the box's edges from covering a tone.
        margin_hz = nyquist_hz / 30
        bottom = -nyquist_hz if end.low_hz is None else max(end.low_hz - margin_hz, -nyquist_hz)
        top = nyquist_hz if end.high_hz is None else min(end.high_hz + margin_hz, nyquist_hz)
        color = figures.JAMMING_COLOR if end.jamming else figures.UNFAMILIAR_COLOR
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, ec=color))
        if has_label:
            label_hz, bbox = min(top, 0.86 * nyquist_hz), {"color": color, "pad": 1}
            axes.text(
                left, label_hz, str(end.id), va="bottom", c="white", bbox=bbox, in_layout=False
            )

    def _draw_score(self, axes: Axes) -> None:
        edges, peaks = self.scores.get_bins()
        peaks = np.clip(peaks, 0, 1e9)
        times = np.repeat(edges / self.receiver.rate_hz, 2)[1:-1]
        axes.plot(times, np.repeat(peaks, 2), color=figures.FOREGROUND_COLOR, linewidth=0.8)
        axes.axhline(1, color=figures.JAMMING_COLOR, linestyle="--", linewidth=1)
        top = 1.5 * np.nanmax(peaks, initial=1)
        # Linear up to the threshold, which keeps a third of the height, and logarithmic above.
        axes.set_yscale("symlog", linthresh=1, linscale=max(np.log10(top) / 2, 0.5))
        decades = range(0, int(np.log10(top)) + 1, int(np.log10(top)) // 4 + 1)
        axes.set(
            ylabel="Score / threshold",
            ylim=(0, top),
            yticks=[0, *(10**decade for decade in decades)],
        )
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _get_span(end: End) -> tuple[int, int]:
    return end.start_sample, end.sample
