"""The dashboard's Qt widget.

It draws with QPainter, since a plotting library would hold the GIL long enough to stall a detector.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PyQt5.QtCore import QLineF, QRectF, Qt, QTimer
from PyQt5.QtGui import QColor, QFontDatabase, QImage, QPainter, QPen
from PyQt5.QtWidgets import QLabel, QPlainTextEdit, QVBoxLayout, QWidget

from jamdetect.events import Description, End, Event, Start, Summary, Update
from jamdetect.text import describe_harm, format_event_line, format_frequency, format_summary_lines

REFRESH_INTERVAL_MS = 100
# Time without samples after which the banner stops showing the last state, such as "clean".
STALE_TIMEOUT_SECONDS = 2.0
DYNAMIC_RANGE_DB = 45.0
LOG10_SCORE_RANGE = (-1.5, 2.5)
MAX_BANNER_EVENTS = 2

GREEN, AMBER, RED, GRAY = "#1b7f3b", "#b86e00", "#d41f1f", "#5f6670"
BANNERS = {
    "waiting": (GRAY, "Waiting for samples"),
    "training": (GRAY, "Training"),
    "clean": (GREEN, "Clean"),
    "unchanged": (GREEN, "Unchanged since the start"),
    "alarm": (AMBER, "Alarm"),
    "unfamiliar": (AMBER, "Unfamiliar transmitter"),
    "jammed": (RED, "JAMMED"),
    "blind": (GRAY, "Blind: the receiver has a fault"),
    "stale": (GRAY, "No samples are arriving"),
    "ended": (GRAY, "The input has ended"),
    "failed": (RED, "Stopped: "),
}
_COLOR_TABLE = [
    QColor(*rgb).rgb() for *rgb, _ in colormaps["viridis"](range(256), bytes=True).tolist()
]


@dataclass(frozen=True)
class DashboardSnapshot:
    """The state to draw. `power_db` is shaped (columns, bins) and `scores` (columns,)."""

    state: str
    detail: str
    rate_hz: float
    first_sample: int
    column_samples: int
    sample_count: int
    power_db: np.ndarray
    scores: np.ndarray
    annotations: tuple[Start | Description, ...]
    events: tuple[Event, ...]
    frequency_hz: float | None


class DashboardWidget(QWidget):
    """A banner with the state, the two plots, and the events with the newest first."""

    def __init__(
        self, get_snapshot: Callable[[], DashboardSnapshot], parent: QWidget | None = None
    ) -> None:
        super().__init__(parent)
        self._get_snapshot = get_snapshot
        self._listed_events: tuple[Event, ...] = ()
        self._sample_count, self._last_progress_time = 0, time.monotonic()
        self.banner = QLabel(alignment=Qt.AlignCenter, textFormat=Qt.PlainText, wordWrap=True)
        self.plots = PlotWidget(get_snapshot())
        self.event_list = QPlainTextEdit(readOnly=True)
        self.event_list.setFont(QFontDatabase.systemFont(QFontDatabase.FixedFont))
        layout = QVBoxLayout(self)
        for widget, stretch in ((self.banner, 0), (self.plots, 4), (self.event_list, 1)):
            layout.addWidget(widget, stretch)
        QTimer(self, interval=REFRESH_INTERVAL_MS, timeout=self.refresh_snapshot).start()

    def refresh_snapshot(self) -> None:
        """Fetch a snapshot and redraw."""
        self.plots.snapshot = snapshot = self._get_snapshot()
        self.plots.update()
        if snapshot.sample_count != self._sample_count:
            self._sample_count, self._last_progress_time = snapshot.sample_count, time.monotonic()
        is_stale = time.monotonic() - self._last_progress_time > STALE_TIMEOUT_SECONDS
        is_running = snapshot.state not in ("waiting", "ended", "failed")
        color, text = BANNERS["stale" if is_stale and is_running else snapshot.state]
        harm_lines = _describe_open_jamming(snapshot) if snapshot.state == "jammed" else []
        text = "\n".join([text + snapshot.detail, *([] if is_stale else harm_lines)])
        if self.banner.text() != text:
            self.banner.setText(text)
            self.banner.setStyleSheet(
                f"background: {color}; color: white; font: bold 18pt; padding: 6px"
            )
        if snapshot.events != self._listed_events:
            self._listed_events = snapshot.events
            lines = (_format_event(event, snapshot.rate_hz) for event in reversed(snapshot.events))
            self.event_list.setPlainText("\n".join(lines))


def _describe_open_jamming(snapshot: DashboardSnapshot) -> list[str]:
    """Return the harm of the newest jamming events that are open."""
    lines = [
        f"#{event.id} {harm}"
        for event in snapshot.annotations
        if isinstance(event, Update) and event.jamming
        if (harm := describe_harm(event, snapshot.rate_hz))
    ]
    return lines[-MAX_BANNER_EVENTS:]


def _format_event(event: Event, rate_hz: float) -> str:
    if isinstance(event, Summary):
        return format_summary_lines(event, rate_hz)[0]
    return format_event_line(event, rate_hz)


class PlotWidget(QWidget):
    """The spectrogram with a box per event, above the score plot, on a shared time axis."""

    def __init__(self, snapshot: DashboardSnapshot) -> None:
        super().__init__()
        self.snapshot = snapshot
        self.setMinimumSize(560, 300)

    def paintEvent(self, _: Any) -> None:
        line_height = self.fontMetrics().height()
        left = self.fontMetrics().horizontalAdvance("8888.888 MHz") + line_height
        plot_area = QRectF(self.rect()).adjusted(
            left, line_height / 2, -line_height, -1.5 * line_height
        )
        spectrogram_area = plot_area.adjusted(0, 0, 0, -0.35 * plot_area.height())
        score_area = plot_area.adjusted(0, spectrogram_area.height() + line_height, 0, 0)
        with QPainter(self) as painter:
            self._draw_spectrogram(painter, spectrogram_area)
            self._draw_scores(painter, score_area)
            self._draw_time_axis(painter, score_area)
            painter.setClipRect(spectrogram_area)
            label_boxes: list[QRectF] = []
            for annotation in self.snapshot.annotations:
                self._draw_annotation(painter, spectrogram_area, annotation, label_boxes)

    def _map_sample_to_x(self, area: QRectF, sample: float) -> float:
        snapshot = self.snapshot
        fraction = (sample - snapshot.first_sample) / (
            snapshot.column_samples * len(snapshot.scores)
        )
        return area.left() + fraction * area.width()

    def _map_frequency_to_y(self, area: QRectF, offset_hz: float) -> float:
        return area.center().y() - offset_hz / self.snapshot.rate_hz * area.height()

    def _draw_y_label(self, painter: QPainter, area: QRectF, y: float, text: str) -> None:
        box = QRectF(0, y - 20, area.left() - 6, 40)
        painter.drawText(box, Qt.AlignRight | Qt.AlignVCenter, text)

    def _draw_spectrogram(self, painter: QPainter, area: QRectF) -> None:
        power_db = self.snapshot.power_db.T[::-1]
        finite_db = power_db[np.isfinite(power_db)]
        floor_db = np.percentile(finite_db[::17], 10) - 3 if finite_db.size else 0.0
        levels = (
            np.nan_to_num((power_db - floor_db) * (255 / DYNAMIC_RANGE_DB))
            .clip(0, 255)
            .astype(np.uint8)
        )
        pixels, (rows, columns) = levels.tobytes(), levels.shape
        image = QImage(pixels, columns, rows, columns, QImage.Format_Indexed8)
        image.setColorTable(_COLOR_TABLE)
        painter.drawImage(area, image)
        for fraction in (-0.5, -0.25, 0, 0.25, 0.5):
            offset_hz = fraction * self.snapshot.rate_hz
            text = format_frequency(offset_hz, self.snapshot.frequency_hz, self.snapshot.rate_hz)
            self._draw_y_label(painter, area, self._map_frequency_to_y(area, offset_hz), text)

    def _draw_annotation(
        self,
        painter: QPainter,
        area: QRectF,
        annotation: Start | Description,
        label_boxes: list[QRectF],
    ) -> None:
        """Draw an event's box, and its label clear of `label_boxes`, to which it is added."""
        low_hz, high_hz = -self.snapshot.rate_hz / 2, self.snapshot.rate_hz / 2
        start_sample, color, text = annotation.sample, "orange", f"#{annotation.id}"
        if isinstance(annotation, Description):
            start_sample = annotation.start_sample
            if annotation.jamming:
                color, text = "red", f"#{annotation.id} {annotation.kind}"
            if annotation.bearing_deg is not None:
                text += f" {annotation.bearing_deg:.0f}°"
            if annotation.low_hz is not None and annotation.high_hz is not None:
                low_hz, high_hz = annotation.low_hz, annotation.high_hz
        stop_sample = (
            annotation.sample if isinstance(annotation, End) else self.snapshot.sample_count
        )
        if stop_sample < self.snapshot.first_sample:
            return
        left, top = (
            self._map_sample_to_x(area, max(start_sample, self.snapshot.first_sample)),
            self._map_frequency_to_y(area, high_hz),
        )
        box = QRectF(
            left,
            top,
            self._map_sample_to_x(area, stop_sample) - left,
            self._map_frequency_to_y(area, low_hz) - top,
        )
        painter.setPen(QPen(QColor(color), 2))
        painter.drawRect(box.adjusted(0, -3, 0, 3).intersected(area.adjusted(1, 1, -1, -1)))
        painter.setPen(Qt.white)
        painter.setBackground(QColor(0, 0, 0, 150))
        painter.setBackgroundMode(Qt.OpaqueMode)
        height, width = self.fontMetrics().height(), self.fontMetrics().horizontalAdvance(text)
        label_left = min(left + 4, area.right() - width)
        label_box = QRectF(label_left, max(top - height - 4, area.top()), width + 1, height)
        while label_box.top() < area.bottom() and any(map(label_box.intersects, label_boxes)):
            label_box.translate(0, height)
        if label_box.top() < area.bottom():
            label_boxes.append(label_box)
            painter.drawText(label_box, Qt.AlignLeft, text)

    def _draw_scores(self, painter: QPainter, area: QRectF) -> None:
        min_exponent, max_exponent = LOG10_SCORE_RANGE

        def map_score_to_y(score: Any) -> Any:
            decades = np.log10(np.clip(score, 10**min_exponent, 10**max_exponent))
            return (
                area.bottom()
                - (decades - min_exponent) / (max_exponent - min_exponent) * area.height()
            )

        painter.fillRect(area, self.palette().base())
        scores = self.snapshot.scores
        width = area.width() / len(scores)
        for column, top in enumerate(map_score_to_y(scores).tolist()):
            if np.isfinite(top):
                bar = QRectF(area.left() + column * width, top, width + 1, area.bottom() - top + 1)
                painter.fillRect(bar, QColor(RED if scores[column] > 1 else GRAY))
        painter.drawLine(QLineF(area.left(), map_score_to_y(1), area.right(), map_score_to_y(1)))
        for level, text in ((0.1, "0.1 ×"), (1, "threshold"), (10, "10 ×"), (100, "100 ×")):
            self._draw_y_label(painter, area, map_score_to_y(level), text)

    def _draw_time_axis(self, painter: QPainter, area: QRectF) -> None:
        snapshot = self.snapshot
        start_seconds = snapshot.first_sample / snapshot.rate_hz
        stop_seconds = (
            start_seconds + snapshot.column_samples * len(snapshot.scores) / snapshot.rate_hz
        )
        for seconds in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(start_seconds, stop_seconds):
            if start_seconds <= seconds <= stop_seconds:
                box = QRectF(
                    self._map_sample_to_x(area, seconds * snapshot.rate_hz) - 50,
                    area.bottom() + 3,
                    100,
                    30,
                )
                painter.drawText(box, Qt.AlignHCenter | Qt.AlignTop, f"{seconds:.8g} s")
