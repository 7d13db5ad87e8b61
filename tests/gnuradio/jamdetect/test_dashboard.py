from dataclasses import replace

import numpy as np
import pmt
import pytest
from gnuradio import gr, jamdetect
from PyQt5.QtGui import QColor
from PyQt5.QtWidgets import QApplication

from gnuradio.jamdetect._runtime import dashboard_widget
from jamdetect.errors import InputError
from jamdetect.events import AffectedChannel, End, Update
from support.flowgraphs import RATE_HZ, make_short_scene


@pytest.fixture(scope="module", autouse=True)
def application():
    return QApplication.instance() or QApplication(["test", "-platform", "offscreen"])


def make_flowgraph(**options):
    top_block, source = gr.top_block(), jamdetect.scene_source(make_short_scene(), **options)
    detector = jamdetect.jamming_detector(2, RATE_HZ, 1.0, score_output=True)
    dashboard = jamdetect.dashboard(RATE_HZ, seconds=2)
    for port in range(2):
        top_block.connect((source, port), (detector, port))
    top_block.connect(source, dashboard)
    top_block.connect(detector, (dashboard, 1))
    top_block.msg_connect(detector, "events", dashboard, "events")
    return top_block, dashboard


def test_scores_and_events_are_displayed_at_their_sample_times():
    top_block, dashboard = make_flowgraph()
    dashboard.to_basic_block()._post(pmt.intern("events"), pmt.from_long(3))
    top_block.run()
    dashboard.widget.refresh_snapshot()
    snapshot = dashboard.get_snapshot()
    seconds = np.arange(len(snapshot.scores)) * snapshot.column_samples / RATE_HZ
    assert np.isnan(snapshot.scores[seconds < 0.99]).all()
    assert (snapshot.scores[(seconds > 1.21) & (seconds < 1.29)] > 1).all()
    assert (snapshot.scores[(seconds > 1.4) & (seconds < 1.6)] < 1).all()
    assert [round(annotation.start_sample / RATE_HZ, 2) for annotation in snapshot.annotations] == [
        1.2,
        1.7,
    ]
    assert dashboard.widget.event_list.toPlainText().startswith("Verdict: jammed")
    image = dashboard.widget.plots.grab().toImage()
    row = [image.pixelColor(x, image.height() - 40) for x in range(image.width())]
    assert QColor(dashboard_widget.RED) in row


def test_banner_shows_run_error():
    top_block, dashboard = make_flowgraph(seconds=0.5)
    with pytest.raises(InputError) as failure:
        top_block.run()
    dashboard.widget.refresh_snapshot()
    assert dashboard.widget.banner.text() == f"Stopped: {failure.value}"


def test_stalled_source_is_not_displayed_as_clean(monkeypatch):
    monkeypatch.setattr(dashboard_widget, "STALE_TIMEOUT_SECONDS", -1)
    snapshot = jamdetect.dashboard().get_snapshot()
    clean = dashboard_widget.DashboardSnapshot(**{**vars(snapshot), "state": "clean"})
    widget = dashboard_widget.DashboardWidget(lambda: clean)
    widget.refresh_snapshot()
    assert widget.banner.text() == "No samples are arriving"


def test_banner_shows_the_harm_of_open_jamming_at_its_absolute_frequency():
    update = Update(1, 0, 10, kind="hopping", jamming=True, frequency_hz=868e6, severity="denied")
    update = replace(update, affected=(AffectedChannel(28e4, 32e4, 24.0, 0.9),))
    annotations = update, End(**{**vars(update), "id": 2})
    snapshot = replace(
        jamdetect.dashboard().get_snapshot(), state="jammed", annotations=annotations
    )
    widget = dashboard_widget.DashboardWidget(lambda: snapshot)
    widget.refresh_snapshot()
    assert widget.banner.text().splitlines() == [
        "JAMMED",
        "#1 denied: 868.30 MHz lost 24 dB of SINR for 90% of the time",
    ]
