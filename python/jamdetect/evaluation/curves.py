"""Plots of detection rate and delay against JNR."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from jamdetect.errors import InputError
from jamdetect.evaluation.scoring import DetectionStatistics, Scorecard
from jamdetect.report.figures import create_figure, escape_mathtext

MARKERS = "osD^vP"
MAX_KINDS = 16


def draw_curves(cards: Mapping[str, Scorecard], rate_hz: float) -> Figure:
    """Return a figure with one column per jammer kind and one color per detector in `cards`.

    Solid lines are the episodes called jamming, and dotted lines those that raised an alarm.
    """
    statistics_by_detector = {
        name: card.tally(lambda episode: (episode.name, episode.jnr_db))
        for name, card in cards.items()
    }
    kinds = sorted(
        {
            kind
            for statistics in statistics_by_detector.values()
            for kind, jnr_db in statistics
            if jnr_db is not None
        }
    )
    if not kinds:
        raise InputError("cannot draw detection curves: no episode has a jnr_db")
    kinds = kinds[:MAX_KINDS]
    figure = create_figure(max(2.2 * len(kinds) + 0.6, 5), 5)
    detection_axes, delay_axes = figure.subplots(
        2, len(kinds), sharex=True, sharey="row", squeeze=False
    )
    legend_handles = []
    for detector_index, (name, statistics) in enumerate(statistics_by_detector.items()):
        marker = MARKERS[detector_index % len(MARKERS)]
        style = {
            "color": f"C{detector_index}",
            "marker": marker,
            "fillstyle": "none",
            "markersize": 5,
        }
        legend_handles.append(Line2D([], [], label=escape_mathtext(name), **style))  # type: ignore[arg-type]
        for column_index, kind in enumerate(kinds):
            levels_db = sorted(
                jnr_db
                for group_kind, jnr_db in statistics
                if group_kind == kind and jnr_db is not None
            )
            points = [statistics[kind, jnr_db] for jnr_db in levels_db]
            detection_axes[column_index].plot(
                levels_db, [100 * point.share for point in points], **style
            )
            alarm_percentages = [100 * point.alarm_share for point in points]
            detection_axes[column_index].plot(
                levels_db, alarm_percentages, ":", color=style["color"]
            )
            delay_axes[column_index].plot(
                levels_db, [_get_median_delay_ms(point, rate_hz) for point in points], **style
            )
    for kind, top_axes, bottom_axes in zip(kinds, detection_axes, delay_axes, strict=True):
        top_axes.set(title=escape_mathtext(kind[:20]), ylim=(-4, 104))
        bottom_axes.set(xlabel="JNR (dB)")
        for axes in (top_axes, bottom_axes):
            axes.grid(alpha=0.3)
    detection_axes[0].set(ylabel="Called jamming (%)")
    delay_axes[0].set(ylabel="Median alarm delay (ms)")
    if any(outcome.has_alarm for card in cards.values() for outcome in card.outcomes):
        delay_axes[0].set(yscale="log")
        delay_axes[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        delay_axes[0].yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        delay_axes[0].yaxis.set_minor_formatter(NullFormatter())
    legend_handles.append(Line2D([], [], label="any alarm", color="gray", linestyle=":"))
    detection_axes[0].legend(handles=legend_handles, fontsize="small")
    return figure


def _get_median_delay_ms(statistics: DetectionStatistics, rate_hz: float) -> float:
    delay_samples = statistics.median_delay_samples
    return np.nan if delay_samples is None else 1e3 * delay_samples / rate_hz
