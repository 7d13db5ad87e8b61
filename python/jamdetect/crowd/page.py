"""The fuser's report: a map of the sensors and the jammers, and a timeline."""

import re
from collections import Counter, deque
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jamdetect.crowd.events import CrowdEvent, End, Health, Verdict
from jamdetect.crowd.fuser import Fuser
from jamdetect.crowd.methods.base import Mask, Records
from jamdetect.crowd.reports.rounds import SENDER_TIMEOUT_ROUNDS
from jamdetect.crowd.sensor_table import ABSENCE_TIMEOUT_ROUNDS
from jamdetect.report import figures
from jamdetect.report.page import write_page
from jamdetect.transport.utc import format_utc

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATE_COLORS = {
    "training": "#afb8c1",
    "clear": figures.CLEAN_COLOR,
    "unknown": figures.HEALTH_COLOR,
    "jammed": figures.JAMMING_COLOR,
}
SENSOR_STYLES = {
    "trusted": ("o", figures.CLEAN_COLOR),
    "suspected": ("s", figures.UNFAMILIAR_COLOR),
    "distrusted": ("X", figures.FOREGROUND_COLOR),
    "missing": ("o", STATE_COLORS["training"]),
}
MAX_COLUMNS = 4096
# Limits on the listed and mapped events (the latest are kept), and on the labeled sensors.
MAX_LISTED_JAMS, MAX_LABELED_SENSORS = 200, 40


class Column(NamedTuple):
    """Consecutive verdicts of the timeline. `time` is the Unix time of the first, if known."""

    first_round: int
    state_index: int
    trusted_count: int
    distrusted_count: int
    time: float | None


class VerdictHistory:
    """A run's verdicts in bounded memory: at MAX_COLUMNS, adjacent columns are merged."""

    def __init__(self) -> None:
        self.state_counts: Counter[str] = Counter()
        self.jams: deque[End] = deque(maxlen=MAX_LISTED_JAMS)
        self.jam_count = 0
        self.outages: deque[Health] = deque(maxlen=MAX_LISTED_JAMS)
        self.columns: list[Column] = []
        self._verdict_count = 0
        self._verdicts_per_column = 1

    def add_verdict(self, verdict: Verdict) -> None:
        state = list(STATE_COLORS).index(verdict.state)
        column = Column(
            verdict.round, state, verdict.sensors, len(verdict.distrusted), verdict.time
        )
        if self._verdict_count % self._verdicts_per_column:
            column = _merge_columns(self.columns.pop(), column)
        elif len(self.columns) == MAX_COLUMNS:
            self.columns = list(map(_merge_columns, self.columns[::2], self.columns[1::2]))
            self._verdicts_per_column *= 2
        self.columns.append(column)
        self._verdict_count += 1
        self.state_counts[verdict.state] += verdict.round_count

    def add_event(self, event: CrowdEvent) -> None:
        if isinstance(event, End):
            self.jams.append(event)
            self.jam_count += 1
        elif isinstance(event, Health):
            self.outages.append(event)


def _merge_columns(first: Column, second: Column) -> Column:
    """Keep the worst case of each field, so that no jamming or outage is lost from the plot."""
    return first._replace(
        state_index=max(first.state_index, second.state_index),
        trusted_count=min(first.trusted_count, second.trusted_count),
        distrusted_count=max(first.distrusted_count, second.distrusted_count),
    )


def _format_moment(number: int, seconds: float | None) -> str:
    """Return the UTC date and time of a round, or its number if `seconds` is None."""
    if seconds is None:
        return f"round {number}"
    return format_utc(seconds).replace("T", " ").removesuffix("Z").removesuffix(".000") + " UTC"


def _classify_sensors(sensors: Records) -> dict[str, Mask]:
    """Return disjoint masks (sensors,), by the sensors' status at the end of the run."""
    missing = sensors["missed_round_count"] > SENDER_TIMEOUT_ROUNDS
    distrusted = sensors["distrusted"] & (sensors["missed_round_count"] < ABSENCE_TIMEOUT_ROUNDS)
    suspected = sensors["suspected"] & ~distrusted & ~missing
    return {
        "trusted": ~(missing | distrusted | suspected),
        "suspected": suspected,
        "distrusted": distrusted,
        "missing": missing & ~distrusted,
    }


def _group_sensor_names(fuser: Fuser) -> dict[str, tuple[str, ...]]:
    masks = _classify_sensors(fuser.sensor_table.sensors)
    return {status: fuser.sensor_table.get_names(mask) for status, mask in masks.items()}


def write_report(path: Path, name: str, fuser: Fuser, history: VerdictHistory) -> None:
    """Write one self-contained HTML page."""
    has_positions = bool(np.any(~np.isnan(fuser.sensor_table.sensors["position_m"])))
    write_page(
        path,
        "crowd.html",
        name=name,
        fuser=fuser,
        history=history,
        sensor_groups=_group_sensor_names(fuser),
        format_moment=_format_moment,
        map=figures.render_data_uri(draw_map(fuser, history)) if has_positions else None,
        timeline=figures.render_data_uri(draw_timeline(history)) if history.columns else None,
    )


def draw_map(fuser: Fuser, history: VerdictHistory) -> "Figure":
    """Draw each sensor's last position and trust, and each jammer's position and error."""
    from matplotlib.patches import Circle

    sensors, names = fuser.sensor_table.sensors, fuser.sensor_table.names
    positions_m = sensors["position_m"]
    figure = figures.create_figure(8, 6)
    axes = figure.subplots()
    masks = _classify_sensors(sensors)
    for status, (marker, color) in SENSOR_STYLES.items():
        if masks[status].any():
            size = (45 if marker == "X" else 18) * min(1, 500 / len(sensors))
            x_m, y_m = positions_m[masks[status]].T
            axes.scatter(x_m, y_m, size, color, marker=marker, label=status, linewidths=0)
    label_style: dict[str, Any] = {"textcoords": "offset points", "size": 7}
    # The largest of these sets whose labels stay legible.
    for mask in (np.ones(len(names), bool), ~masks["trusted"], masks["distrusted"]):
        if mask.sum() <= MAX_LABELED_SENSORS:
            for row in np.flatnonzero(mask):
                text = figures.escape_mathtext(names[row][:16])
                axes.annotate(text, positions_m[row], (4, 3), **label_style)
            break
    jams = [(jam.id, jam.position) for jam in history.jams if jam.position]
    color = figures.JAMMING_COLOR
    if jams:
        x_m, y_m = zip(*((position.x_m, position.y_m) for _, position in jams), strict=True)
        axes.scatter(x_m, y_m, 70, color, marker="*", label="jammer", linewidths=0)
    for index, (number, position) in enumerate(jams):
        center_m, label = (position.x_m, position.y_m), None if index else "rms error"
        axes.add_patch(
            Circle(center_m, position.error_m, color=color, fill=False, linewidth=0.6, label=label)
        )
        axes.annotate(str(number), center_m, (5, -8), color=color, **label_style)
    axes.set(xlabel="east (m)", ylabel="north (m)")
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def draw_timeline(history: VerdictHistory) -> "Figure":
    """Draw each round's verdict, and the counts of trusted and distrusted sensors."""
    rounds, state_indices, trusted, distrusted = np.array([each[:4] for each in history.columns]).T
    figure = figures.create_figure(10, 3)
    state_axes, count_axes = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    edges = np.arange(len(rounds) + 1)
    for index, (state, color) in enumerate(STATE_COLORS.items()):
        if np.any(state_indices == index):
            # The heights distinguish the states for readers with red-green color blindness.
            height = {"jammed": 1.0, "unknown": 0.65}.get(state, 0.3)
            state_axes.stairs(
                height * (state_indices == index), edges, fill=True, color=color, label=state
            )
    count_axes.stairs(trusted, edges, baseline=None, color=figures.CLEAN_COLOR, label="trusted")
    count_axes.stairs(
        distrusted, edges, baseline=None, color=figures.FOREGROUND_COLOR, label="distrusted"
    )
    state_axes.set(yticks=[], ylim=(0, 1), xlim=(0, len(rounds)))
    count_axes.set(ylabel="sensors", ylim=(0, None))
    # Round numbers may jump, so the axis counts columns and is labeled with their times.
    count_axes.locator_params(axis="x", nbins=6, integer=True)
    ticks = [int(tick) for tick in count_axes.get_xticks() if 0 <= tick < len(rounds)]
    columns = [history.columns[tick] for tick in ticks]
    labels = [_format_moment(column.first_round, column.time) for column in columns]
    count_axes.set_xticks(ticks, [re.sub(r" (?=\d\d:)", "\n", label) for label in labels])
    for axes in state_axes, count_axes:
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1.1), frameon=False, fontsize=8)
    return figure
