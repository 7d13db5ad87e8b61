"""Delivery from stations to a server, through outages of either."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.crowd.network.keys import make_keys
from jamdetect.errors import InputError
from jamdetect.reporting import client
from jamdetect.reporting.outbox import Outbox
from jamdetect.web.process import ServerProcess
from jamdetect.web.settings import ServerSettings
from support.histories import make_end, make_message
from support.web_server import HttpClient, open_reporter, start_server, wait_until


@pytest.fixture(scope="module")
def empty_server():
    with start_server() as server:
        yield server


def write_events(reporter, ids):
    for event_id in ids:
        reporter.write(make_message("start", event_id, id=event_id))
        reporter.write(make_end(event_id, event_id, event_id + 0.5))


def wait_for_ids(server, expected_ids):
    def has_last_event():
        events = server.get_json("/api/events?limit=1")["events"]
        return [(event["id"], event["event"]) for event in events] == [(expected_ids[-1], "end")]

    wait_until(has_last_event)
    events = server.get_json("/api/events?limit=10000")["events"]
    assert [event["id"] for event in reversed(events)] == list(expected_ids)


def test_outages_of_both_sides_lose_and_repeat_no_event(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "CLOSE_TIMEOUT_SECONDS", 0.5)
    settings, outbox_path = ServerSettings(history_path=str(tmp_path / "history")), tmp_path / "out"
    with start_server(settings) as server:
        settings = replace(settings, address=server.hub.address)
        with open_reporter(settings.address, outbox_path=outbox_path) as reporter:
            write_events(reporter, range(5))
            server.wait_for_state("clean", poll=lambda: reporter.send_snapshot(state="clean"))
            wait_for_ids(server, range(5))
    with open_reporter(settings.address, outbox_path=outbox_path) as reporter:
        # The first two repeat events whose acknowledgement was lost.
        write_events(reporter, range(3, 700))
    with open_reporter(settings.address, outbox_path=outbox_path) as reporter:
        write_events(reporter, range(700, 710))
        with start_server(settings) as server:
            wait_for_ids(server, range(710))
            station = server.get_station()
            assert (station["state"], "last_seen" in station) == ("silent", True)


def test_events_wait_while_history_cannot_be_written():
    with start_server() as server, open_reporter(server.hub.address) as reporter:
        server.hub.history.query_rows("PRAGMA query_only = ON")
        write_events(reporter, range(3))
        wait_until(lambda: "storage_error" in server.get_json("/api/stations"))
        server.hub.history.query_rows("PRAGMA query_only = OFF")
        wait_for_ids(server, range(3))


def test_invalid_event_does_not_block_later_ones():
    with start_server() as server, open_reporter(server.hub.address) as reporter:
        reporter.write(make_end(7, 0, 1, jnr_db="loud"))
        write_events(reporter, [8])
        wait_for_ids(server, [8])
        assert "jnr_db" in server.hub.drops.examples["malformed"]


def test_silent_station_shows_no_measurement_and_no_jammed_metric():
    with start_server() as server, open_reporter(server.hub.address) as reporter:
        server.wait_for_state(
            "clean", poll=lambda: reporter.send_snapshot(state="clean", score=0.3)
        )
        assert b'jamdetect_jammed{station="roof"} 0.0' in server.send_request("/metrics").body
        reporter.send_snapshot(state="clean", score=0.3, timeout_seconds=0.05)
        assert "score" not in server.wait_for_state("silent")
        metrics = server.send_request("/metrics").body
        assert b'jamdetect_up{station="roof"} 0.0' in metrics
        assert b"jamdetect_jammed{" not in metrics
        response = server.send_request("/api/retrain", {"station": "roof"})
        assert (response.status, json.loads(response.body)["error"]) == (
            409,
            "the station roof is silent",
        )


def test_event_is_open_only_while_its_station_reports():
    with start_server() as server, open_reporter(server.hub.address) as reporter:
        reporter.write(make_end(1, 0, 1, event="update"))
        (event,) = wait_until(lambda: server.get_json("/api/events")["events"])
        assert (event["open"], event["interrupted"]) == (False, True)
        server.wait_for_state("jammed", poll=lambda: reporter.send_snapshot(state="jammed"))
        assert server.get_json("/api/events/1")["open"]


@pytest.mark.parametrize(
    ("path", "body", "expected_status"),
    [
        ("/api/events?limit=10001", None, 400),
        ("/api/events?knd=chirp", None, 400),
        ("/api/summary?since=1d&until=2d", None, 400),
        (f"/api/events/{2**64}", None, 400),
        ("/api/incidents/1", None, 404),
        ("/api/sources", {"station": "roof", "source_id": "a", "name": "x" * 101}, 400),
        ("/api/sources", {"station": "roof", "source_id": "a", "accepted": True}, 404),
    ],
)
def test_bad_request_gets_json_error(empty_server, path, body, expected_status):
    response = empty_server.send_request(path, body)
    assert (response.status, list(json.loads(response.body))) == (expected_status, ["error"])


@pytest.mark.parametrize(
    "name", ["summary", "sources", "incidents", "incidents.geojson", "events.csv", "report.html"]
)
def test_empty_history_answers(empty_server, name):
    assert empty_server.send_request(f"/api/{name}").status == 200


def test_key_names_station_and_unknown_key_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "CLOSE_TIMEOUT_SECONDS", 0.1)
    make_keys(tmp_path, ["server", "gate", "van"])
    (tmp_path / "van.key").unlink()
    with (
        start_server(ServerSettings(key_directory=str(tmp_path))) as server,
        open_reporter(server.hub.address, "van", key_directory=tmp_path) as van,
        open_reporter(server.hub.address, "gate", key_directory=tmp_path) as gate,
    ):
        write_events(van, [1])
        write_events(gate, [2])
        wait_until(lambda: server.hub.drops.counts["not_enrolled"])
        wait_for_ids(server, [2])
        # The event itself claims to be from `roof`.
        assert server.get_json("/api/events/1")["station"] == "gate"


def test_remote_server_needs_keys():
    with pytest.raises(InputError, match="give --keys"):
        open_reporter("server.invalid:5600")


def test_full_outbox_drops_oldest_entries():
    with closing(Outbox(None, limit_bytes=100_000)) as outbox:
        dropped_count = sum(outbox.append_entries([b"%1000d" % index]) for index in range(200))
        assert [int(entry) for entry in outbox.read_batch()[1]] == list(range(dropped_count, 200))
        assert 100 < dropped_count < 150


def test_killed_server_process_is_reported_and_restarted():
    errors = OutputErrorTracker()
    with closing(ServerProcess(ServerSettings(), errors)) as process:
        server = HttpClient(int(process.url.rstrip("/").rpartition(":")[2]))
        with open_reporter(process.address) as reporter:
            write_events(reporter, range(2))
            wait_for_ids(server, range(2))
            process.process.kill()
            write_events(reporter, range(2, 4))
            (event,) = wait_until(lambda: list(errors.drain_events(0)))
            assert "--http: the web server exited with status -9" in event.detail
            wait_for_ids(server, range(4))
    assert process.process.returncode == 0
