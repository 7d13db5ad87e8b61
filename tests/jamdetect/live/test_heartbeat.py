from jamdetect.events import Status
from jamdetect.live.heartbeat import Heartbeat


def test_a_status_event_has_the_highest_score_since_the_last_and_the_measured_rate():
    heartbeat = Heartbeat(status_seconds=2)
    snapshots = [
        heartbeat.take_snapshot(Status(900 * second, "clean", None, score, 0, 0), second)
        for second, score in enumerate([None, 0.9, 0.2, 0.3, 0.1])
    ]
    events = [(snapshot.event.score, snapshot.rate_hz) for snapshot in snapshots if snapshot.event]
    assert events == [(None, None), (0.9, 900), (0.3, 900)]
