"""A monitor's state, events and actions, through a server's API."""

import io

import numpy as np
import pytest
from PIL import Image

from jamdetect.errors import InputError
from jamdetect.events import End, Start
from jamdetect.recordings import open_recording
from jamdetect.reporting.clip_files import read_clip_chunk
from jamdetect.reporting.close_ups import BUFFER_LENGTH, CloseUpCollector
from jamdetect.reporting.monitor_reporter import describe_channel
from jamdetect.reporting.protocol import ReadClip
from jamdetect.site_model.snapshot import ChannelInUse
from support.web_server import start_server, wait_until
from support.web_station import HARMLESS_SOURCE, NOISE_JAMMER, get_profile, start_station


@pytest.fixture
def server():
    with start_server() as server:
        yield server


def wait_for_end(server, count=1):
    def get_events():
        events = server.get_json("/api/events")["events"]
        return sum(event["event"] == "end" for event in events) >= count and events

    return wait_until(get_events)[0]


def test_jam_shows_live_and_leaves_close_up_and_clip(server, tmp_path):
    with start_station(server, clip_directory=tmp_path / "clips") as station:
        station.feed_samples(0.7, NOISE_JAMMER)
        state = server.wait_for_state("jammed", poll=station.feed_chunk)
        (open_event,) = station.monitor.get_status().open_events
        assert (open_event.kind, open_event.jnr_db) == ("noise", pytest.approx(20, abs=1))
        (channel,) = state["bands"][0]["channels"]
        assert channel["sinr_db"] == pytest.approx(channel["snr_db"] - 20, abs=2)
        assert state["open_events"][0]["severity"] == "denied"

        def get_spectra():
            station.feed_chunk()
            return server.get_json("/api/waterfall?station=roof")["spectra"]

        wait_until(get_spectra)

        station.feed_samples(1.5)
        event = wait_for_end(server)
        path = f"/api/events/{event['key']}"
        wait_until(lambda: server.get_json(f"{path}/clip")["files"])
        (tmp_path / "event.sigmf").write_bytes(server.send_request(f"{path}/clip.sigmf").body)
    (data_path,) = (tmp_path / "clips").glob("*.sigmf-data")
    clip = open_recording(tmp_path / "event.sigmf")
    assert clip.read(0, clip.samples).tobytes() == data_path.read_bytes()
    assert clip.annotations[0].fields["jamdetect:id"] == event["id"]
    levels = np.array(Image.open(io.BytesIO(server.send_request(f"{path}/close-up.png").body)))
    assert np.median(levels[:, -20:]) > np.median(levels[:, :5]) + 100
    assert server.wait_for_state("silent")["stopped"]


def test_accepted_source_is_not_reported_until_undone(server):
    def count_visit_events(is_accepted):
        change = {"station": "roof", "source_id": source_id, "accepted": is_accepted}
        server.get_json("/api/sources", change)
        wait_until(lambda: (source_id in station.reporter.get_accepted_sources()) == is_accepted)
        station.events.clear()
        # The site model learns a harmless source, so each visit is to a monitor that has not.
        station.monitor.load_profile(get_profile())
        station.feed_samples(0.3)
        station.feed_samples(1, HARMLESS_SOURCE)
        station.feed_samples(1)
        return sum(isinstance(event, End) for event in station.events)

    with start_station(server) as station:
        station.feed_samples(1, HARMLESS_SOURCE)
        station.feed_samples(1)
        event = wait_for_end(server)
        source_id = event["source_id"]
        assert not event["jamming"]
        assert (count_visit_events(True), count_visit_events(False)) == (0, 1)


def test_retraining_while_jammed_needs_force(server):
    with start_station(server) as station:
        station.feed_samples(0.3, NOISE_JAMMER)
        server.wait_for_state("jammed", poll=station.feed_chunk)
        assert server.send_request("/api/retrain", {"station": "roof"}).status == 409
        station.feed_chunk()
        assert station.service.state == "jammed"
        server.get_json("/api/retrain", {"station": "roof", "force": True})
        station.feed_chunk()
        assert station.service.state == "training"


def test_interference_powers_of_open_events_add():
    affected = {"low_hz": -10, "high_hz": 10, "sinr_loss_db": 10 * np.log10(1 + 4.5)}
    events = [{"affected": [affected]}] * 2 + [{"affected": [affected | {"high_hz": -8}]}, {}]
    assert describe_channel(ChannelInUse(-5, 5, 25), events).sinr_db == 15


def test_late_event_gets_close_up_of_buffered_samples():
    collector = CloseUpCollector()
    for _ in range(5):
        collector.add_samples(np.ones(BUFFER_LENGTH // 3, np.complex64))
    collector.add_event(Start(1, 0, 0), BUFFER_LENGTH, now=0)
    (close_up,) = collector.iter_close_ups("run", rate_hz=BUFFER_LENGTH)
    assert close_up.offset_seconds == pytest.approx(2 / 3, abs=1e-4)


@pytest.mark.parametrize("name", ["notes", "../notes"])
def test_only_clips_can_be_read(tmp_path, name):
    (directory := tmp_path / "clips").mkdir()
    (directory / name).write_text("private")
    with pytest.raises(InputError, match="no clip"):
        read_clip_chunk(directory, ReadClip(name=name, offset=0))
