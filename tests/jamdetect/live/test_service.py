import itertools
import json
import threading
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError, SourceError
from jamdetect.events import AffectedChannel, End, Health, Start, Summary, Update
from jamdetect.live import service as service_module
from jamdetect.live.clock import SampleClock
from jamdetect.live.outputs import Outputs
from jamdetect.live.recorder import Recorder
from jamdetect.live.service import MonitorService, ServiceOptions
from jamdetect.live.state import StateFile
from jamdetect.monitor import Monitor
from jamdetect.profile import load_profile, save_profile
from jamdetect.receiver import Receiver
from jamdetect.settings import Settings

RECEIVER = Receiver(1, 100e3, 868e6)
CHUNK_LENGTH = 10_000


@pytest.fixture
def shown_events():
    return []


def make_service(shown_events, state=None, show=None):
    outputs = Outputs(show or (lambda event, metadata: shown_events.append(event)), state=state)
    profile = state and state.profile
    monitor = Monitor(RECEIVER, Settings(train_seconds=None if profile else 1), profile)
    return MonitorService(monitor, outputs, ServiceOptions("roof"), SampleClock(0)), outputs


def feed_chunks(service, chunk_count, tone=0.0, seed=0):
    rng = np.random.default_rng(seed)
    for _ in range(chunk_count):
        noise = 0.01 * rng.standard_normal((1, 2 * CHUNK_LENGTH), np.float32).view(np.complex64)
        service.feed(
            noise + np.complex64(tone) * np.resize(np.complex64([1, 1j, -1, -1j]), CHUNK_LENGTH)
        )


def test_the_state_is_saved_after_training_and_then_only_while_clean(
    shown_events, tmp_path, monkeypatch
):
    monkeypatch.setattr(service_module, "SAVE_INTERVAL_SECONDS", 0.5)
    service, outputs = make_service(shown_events, StateFile(path := tmp_path / "state"))

    def pop_saved_state():
        outputs.flush_pending()
        return [path.unlink()] if path.exists() else []

    feed_chunks(service, 9)
    assert not pop_saved_state()
    feed_chunks(service, 2, seed=1)
    assert pop_saved_state()
    feed_chunks(service, 20, tone=0.1, seed=2)
    assert not pop_saved_state()
    feed_chunks(service, 10, seed=3)
    assert pop_saved_state()
    service.close()


def test_a_retune_does_not_replace_the_state_that_the_next_run_needs(shown_events, tmp_path):
    service, _ = make_service(shown_events, StateFile(tmp_path / "state"))
    feed_chunks(service, 12)
    service.retune(replace(RECEIVER, frequency_hz=433e6))
    feed_chunks(service, 15, seed=1)
    service.close()
    assert load_profile(tmp_path / "state").receiver == RECEIVER


def test_source_at_half_its_rate_gives_the_verdict_unknown(shown_events, monkeypatch):
    clock = itertools.count(step=0.2)
    fake_time = type("Time", (), {"monotonic": clock.__next__, "time": lambda: 0.0})
    monkeypatch.setattr(service_module, "time", fake_time)
    service, _ = make_service(shown_events)
    feed_chunks(service, 45)
    assert service.close().verdict == "unknown"
    assert [event.problem for event in shown_events if isinstance(event, Health)] == ["slow"]


def test_a_run_stopped_in_training_still_has_a_summary(shown_events):
    service, _ = make_service(shown_events)
    feed_chunks(service, 3)
    service.close()
    assert isinstance(shown_events[-1], Summary)
    assert (shown_events[-1].verdict, shown_events[-1].samples) == ("unknown", 3 * CHUNK_LENGTH)


def test_blocked_terminal_does_not_stop_detection(shown_events):
    unblocked = threading.Event()
    service, _ = make_service(shown_events, show=lambda event, metadata: unblocked.wait())
    feed_chunks(service, 12)
    feed_chunks(service, 13, tone=0.1, seed=1)
    assert service.state == "jammed"
    unblocked.set()
    service.close()


def test_journal_has_the_keys_of_version_1(tmp_path):
    with closing(StateFile(tmp_path / "state")) as state:
        state.track_event(Start(1, 500, 510), {"run": "a"})
    journal = json.loads((tmp_path / "state.json").read_text())
    assert journal["lasting"]["1"]["stamp"] == {"run": "a"}
    [(end, metadata)] = StateFile(tmp_path / "state").interrupted_events
    assert (end.start_sample, metadata) == (500, {"run": "a", "interrupted": True})


@pytest.mark.parametrize(
    ("text", "message"), [("{", "move it away"), ('{"version": 2}', "version 2")]
)
def test_damaged_or_newer_journal_is_rejected(tmp_path, text, message):
    (tmp_path / "state.json").write_text(text)
    with pytest.raises(InputError, match=message):
        StateFile(tmp_path / "state")


def test_journal_keeps_each_overlapping_event_until_its_own_end(tmp_path):
    with closing(StateFile(tmp_path / "state")) as state:
        for event_id in 1, 2, 3:
            state.track_event(Start(event_id, 500, 510), {})
        state.track_event(End(2, 500, 900, kind="tone", jamming=True), {})
    with closing(StateFile(tmp_path / "state")) as state:
        assert [end.id for end, _ in state.interrupted_events] == [1, 3]


def test_second_monitor_on_a_state_is_rejected(tmp_path):
    (tmp_path / "link").symlink_to("state")
    with closing(StateFile(tmp_path / "state")), pytest.raises(InputError, match="another monitor"):
        StateFile(tmp_path / "link")


@pytest.mark.parametrize(("chunk_count", "frequency_hz"), [(0, 868e6), (3, 868e6), (3, 433e6)])
def test_update_of_the_state_is_loaded_if_compatible_and_never_overwritten(
    shown_events, tmp_path, chunk_count, frequency_hz
):
    service, outputs = make_service(shown_events, StateFile(path := tmp_path / "state"))
    feed_chunks(service, 12)
    outputs.flush_pending()
    receiver = replace(RECEIVER, frequency_hz=frequency_hz)
    save_profile(replace(load_profile(path), receiver=receiver, is_reference_trusted=False), path)
    if chunk_count:
        outputs.poll_state()
        outputs.flush_pending()
    feed_chunks(service, chunk_count, seed=1)
    is_loaded = service.state == "unchanged"
    service.close()
    assert is_loaded == (chunk_count > 0 and receiver == RECEIVER)
    assert not load_profile(path).is_reference_trusted
    errors = [e for e in shown_events if isinstance(e, Health) and "frequency" in e.detail]
    assert len(errors) == (receiver != RECEIVER)


def test_journal_keeps_the_frequency_and_the_affected_channels(tmp_path):
    affected = (AffectedChannel(-1e3, 2e3, 24.0, 0.9),)
    update = Update(2, 500, 900, kind="tone", jamming=True, affected=affected, frequency_hz=868e6)
    with closing(StateFile(tmp_path / "state")) as state:
        state.track_event(Start(1, 500, 510, frequency_hz=868e6), {})
        state.track_event(update, {})
    with closing(StateFile(tmp_path / "state")) as state:
        (first, _), (second, _) = state.interrupted_events
    assert (first.frequency_hz, second) == (868e6, End(**vars(update)))


def test_every_event_has_the_frequency_at_its_sample(shown_events):
    service, _ = make_service(shown_events)
    feed_chunks(service, 12)
    feed_chunks(service, 3, tone=0.1, seed=1)
    service.retune(replace(RECEIVER, frequency_hz=433e6))
    service.close(SourceError("no samples"))
    assert {
        (event.event, event.frequency_hz) for event in shown_events if event.event != "status"
    } == {
        ("start", 868e6),
        ("update", 868e6),
        ("end", 868e6),
        ("health", 433e6),
        ("summary", 433e6),
    }


def test_source_keeps_its_id_across_a_restart_that_ends_under_jamming(shown_events, tmp_path):
    for _ in range(2):
        state = StateFile(tmp_path / "state")
        service, _ = make_service(shown_events, state)
        feed_chunks(service, 2 if state.profile else 12)
        feed_chunks(service, 3, tone=0.1, seed=1)
        service.close()
    first, second = (event for event in shown_events if isinstance(event, End))
    assert first.start_sample != second.start_sample
    assert first.source_id == second.source_id is not None


def run_scan_service(shown_events, state, tones, recorder=None):
    """Visit 868 MHz and 433 MHz in turn for 0.5 s, with each visit's tone amplitude."""
    monitor = Monitor(
        RECEIVER, Settings(train_seconds=0.4), state and state.profile, scan_frequencies_hz=[433e6]
    )
    outputs = Outputs(lambda event, metadata: shown_events.append(event), state=state)
    options = ServiceOptions(status_seconds=1e-9)
    service = MonitorService(monitor, outputs, options, SampleClock(0), recorder)
    for index, tone in enumerate(tones):
        if index:
            service.retune(replace(RECEIVER, frequency_hz=(868e6, 433e6)[index % 2]))
        feed_chunks(service, 5, tone, seed=index)
    return service.close()


def test_scan_saves_each_band_and_keeps_the_clean_reference_of_a_jammed_one(shown_events, tmp_path):
    path = tmp_path / "state"
    assert run_scan_service(shown_events, StateFile(path), [0, 0]).verdict == "clean"
    saved_bands = load_profile(path).bands
    summary = run_scan_service(shown_events, StateFile(path), [0, 0.1] * 3 + [0])
    assert (summary.verdict, summary.trained_samples) == ("jammed", 0)
    bands = load_profile(path).bands
    assert [band.receiver.frequency_hz for band in bands] == [868e6, 433e6]
    np.testing.assert_equal(bands[1].arrays, saved_bands[1].arrays)
    current, previous = [event for event in shown_events if event.event == "status"][-1].bands
    assert (current.state, previous.state) == ("clean", "jammed")
    assert previous.last_observed_time < current.last_observed_time


def test_scan_records_each_event_only_in_clips_of_its_band(shown_events, tmp_path):
    recorder = Recorder(tmp_path, 10**8, RECEIVER, OutputErrorTracker(), float, live=False)
    run_scan_service(shown_events, None, [0, 0, 0.1, 0.1, 0, 0], recorder)
    clips = [json.loads(path.read_text()) for path in tmp_path.glob("*.sigmf-meta")]
    assert sorted(
        (
            clip["captures"][0]["core:frequency"],
            [each["jamdetect:id"] for each in clip["annotations"]],
        )
        for clip in clips
    ) == [(433e6, [2]), (868e6, [1])]


def test_discarded_samples_are_neither_lost_nor_late(shown_events, monkeypatch):
    clock = itertools.count(step=0.2)
    fake_time = type("Time", (), {"monotonic": clock.__next__, "time": lambda: 0.0})
    monkeypatch.setattr(service_module, "time", fake_time)
    service, _ = make_service(shown_events)
    for seed in range(45):
        feed_chunks(service, 1, seed=seed)
        service.report_discarded(CHUNK_LENGTH)
    assert service.close().verdict == "clean"


def test_clipping_that_the_radio_reports_has_a_start_and_an_end(shown_events):
    service, _ = make_service(shown_events)
    events = [event for channels in ([0], [0], []) for event in service.report_clipping(channels)]
    service.close()
    assert [(event.problem, event.channel, event.over) for event in events] == [
        ("clipping", 0, False),
        ("clipping", 0, True),
    ]
