import numpy as np
import pytest

from jamdetect.crowd.alert_feed import AlertFeed
from jamdetect.crowd.reports.rounds import Round
from jamdetect.crowd.service import FusionService, RoundClock
from support.crowds import make_fuser, make_noise_powers, make_reports


def test_status_follows_the_debounced_state(monkeypatch):
    monkeypatch.setattr("jamdetect.crowd.alert_feed.STATUS_INTERVAL_SECONDS", np.inf)
    powers, records = make_noise_powers(90), []
    floor_db = np.median(powers.mean(axis=0))
    powers[60] += 6
    powers[70:80] += 6
    service = FusionService(make_fuser(), RoundClock(1), None, pytest.fail)
    feed = AlertFeed(service, "hub", records.append)
    for number in [*range(90), 100]:
        reports = make_reports(number, powers[number]) if number < len(powers) else []
        for verdict, events in service.process_round(Round(number, reports)):
            feed.send_verdict(verdict)
            for event in events:
                feed.send_event(event)
    assert [record.get("state", record["event"]) for record in records] == [
        *("training", "clear", "jammed", "start", "clear", "end", "unknown", "health")
    ]
    assert records[2]["floor_db"] == pytest.approx(floor_db, abs=0.5)
    assert "too few sensors" in records[-1]["detail"]
