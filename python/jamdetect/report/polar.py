"""A polar plot of the events' bearings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.projections.polar import PolarAxes
from matplotlib.ticker import MaxNLocator

from jamdetect.events import End
from jamdetect.report.figures import (
    FOREGROUND_COLOR,
    JAMMING_COLOR,
    UNFAMILIAR_COLOR,
    create_figure,
)

# Event count above which the ID labels are omitted, as they would overlap.
MAX_LABELS = 20
LABEL_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "va": "center",
    "color": FOREGROUND_COLOR,
    "size": 8,
}


def add_polar_axes(figure: Figure, *position: int) -> PolarAxes:
    """Add axes on which bearings run clockwise from the top."""
    axes = figure.add_subplot(*position, projection="polar")
    assert isinstance(axes, PolarAxes)
    axes.set_theta_zero_location("N")
    axes.set_theta_direction(-1)
    axes.set_thetagrids(range(0, 360, 30), ["0° front", *(f"{deg}°" for deg in range(30, 360, 30))])
    axes.tick_params(labelsize=8)
    axes.grid(alpha=0.3)
    return axes


def draw_bearings(ends: Sequence[End]) -> Figure:
    """Return a polar plot of the events that have a bearing, with JNR as the radius."""
    ends_with_bearings = [end for end in ends if end.bearings]
    levels_db = [end.jnr_db or 0.0 for end in ends_with_bearings]
    origin_db = min(levels_db) - max(15, np.ptp(levels_db) / 2)
    figure = create_figure(4.8, 4.8)
    axes = add_polar_axes(figure)
    for end, level_db in zip(ends_with_bearings, levels_db, strict=True):
        color = JAMMING_COLOR if end.jamming else UNFAMILIAR_COLOR
        for bearing in end.bearings:
            angles = np.radians([bearing.deg, *bearing.aliases_deg])
            arc = angles[0] + np.radians(np.linspace(-1, 1, 30) * bearing.error_deg)
            axes.plot(angles[[0, 0]], [origin_db, level_db], color=color, lw=0.8, alpha=0.6)
            axes.plot(arc, np.full_like(arc, level_db), color=color, lw=2)
            axes.plot(angles[0], level_db, "o", color=color, ms=4)
            axes.plot(angles[1:], np.full_like(angles[1:], level_db), "o", color=color, mfc="none")
            for angle in angles if len(ends_with_bearings) <= MAX_LABELS else ():
                label_offset = 13 * np.sin(angle), 13 * np.cos(angle)
                axes.annotate(f"#{end.id}", (angle, level_db), label_offset, **LABEL_STYLE)
    axes.set_ylim(origin_db, max(levels_db) + 5)
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], prune="both"))
    axes.yaxis.set_major_formatter("{x:+.0f} dB")
    return figure
