import errno
import shutil
import threading

import numpy as np
import pytest
import sigmf
from hypothesis import given, settings
from hypothesis import strategies as st

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError
from jamdetect.events import End, Start, Update
from jamdetect.live import clips as clips_module
from jamdetect.live import recorder as recorder_module
from jamdetect.live.recorder import Recorder
from jamdetect.receiver import Receiver
from jamdetect.recordings import open_recording

RECEIVER = Receiver(2, 1000.0, 868e6)


def make_ramp(start, stop):
    """Return samples whose real part is their index, and whose imaginary part is their channel."""
    return np.arange(start, stop) + 1j * np.arange(2)[:, None]


def make_burst_events(event_id, start, stop, jamming=True):
    """Return the events of one burst, keyed by the sample index at which they are reported."""
    return {
        start + 10: Start(event_id, start, start + 10),
        start + 20: Update(event_id, start, start + 20, kind="tone", jamming=jamming),
        stop + 30: End(
            event_id, start, stop, kind="tone", jamming=jamming, low_hz=90.0, high_hz=110.0
        ),
    }


def feed_samples(recorder, events, start, stop, chunk_length=100):
    for first in range(start, stop, chunk_length):
        last = min(first + chunk_length, stop)
        recorder.feed(list(make_ramp(first, last)))
        recorder.process_events(
            event for report_index, event in sorted(events.items()) if first < report_index <= last
        )


def make_recorder(directory, limit_bytes=10**9, output_errors=None, live=True):
    return Recorder(
        directory,
        limit_bytes,
        RECEIVER,
        output_errors or OutputErrorTracker(),
        lambda n: n / 1000 + 1,
        live,
    )


def read_clips(directory):
    """Return each clip's start, stop and annotation spans, as indexes into the stream."""
    clips = []
    for path in directory.glob("jamdetect-*.sigmf-meta"):
        clip = open_recording(path)
        first = clip.metadata["global"]["jamdetect:first_sample"]
        np.testing.assert_array_equal(clip.read(), make_ramp(first, first + clip.samples))
        spans = [
            (first + annotation.start_sample, annotation.sample_count)
            for annotation in clip.annotations
        ]
        clips.append((first, first + clip.samples, spans))
    return sorted(clips)


@settings(max_examples=15)
@given(st.integers(20, 1900))
def test_clips_hold_the_samples_around_events_however_they_are_chunked(
    tmp_path_factory, chunk_length
):
    recorder = make_recorder(directory := tmp_path_factory.mktemp("clips"))
    events = (
        make_burst_events(1, 4000, 4200)
        | make_burst_events(2, 4500, 4600)
        | make_burst_events(3, 9000, 9100)
    )
    feed_samples(recorder, events, 0, 12_000, chunk_length)
    recorder.close()
    assert read_clips(directory) == [
        (3000, 5100, [(4000, 200), (4500, 100)]),
        (8000, 9600, [(9000, 100)]),
    ]


def test_a_long_event_is_saved_at_both_ends(tmp_path):
    recorder = make_recorder(tmp_path)
    feed_samples(recorder, make_burst_events(1, 2000, 50_000), 0, 52_000)
    recorder.close()
    assert read_clips(tmp_path) == [
        (1000, 12_000, [(2000, 10_000)]),
        (49_000, 50_500, [(49_000, 1000)]),
    ]


def test_a_clip_is_valid_sigmf_with_its_time_its_gap_and_the_jammers_band(tmp_path):
    recorder = make_recorder(tmp_path)
    feed_samples(recorder, make_burst_events(1, 2000, 2100), 0, 2200)
    recorder.record_gap(77)
    feed_samples(recorder, {}, 2200, 2300)
    recorder.close()
    [path] = tmp_path.glob("*.sigmf-meta")
    clip = sigmf.sigmffile.fromfile(str(path))
    clip.validate()
    first, second = clip.get_captures()
    assert first["core:datetime"] == "1970-01-01T00:00:02.000Z"
    assert (second["core:sample_start"], second["core:global_index"]) == (1200, 1277)
    assert clip.get_annotations()[0]["core:freq_lower_edge"] == 868e6 + 90


def test_oldest_clips_are_evicted_and_other_files_are_kept(tmp_path):
    foreign_path = tmp_path / "keep.sigmf-data"
    foreign_path.write_bytes(bytes(2_000_000))
    recorder = make_recorder(tmp_path, limit_bytes=1_000_000)
    events = {
        t: e
        for n in range(1, 13)
        for t, e in make_burst_events(n, n * 12_000, n * 12_000 + 8000).items()
    }
    feed_samples(recorder, events, 0, 160_000, chunk_length=1000)
    recorder.close()
    kept = [first for first, _, _ in read_clips(tmp_path)]
    assert 4 <= len(kept) < 12
    assert kept == [n * 12_000 - 1000 for n in range(13 - len(kept), 13)]
    assert sum(path.stat().st_size for path in tmp_path.glob("jamdetect-*")) <= 1_000_000
    assert foreign_path.stat().st_size == 2_000_000


def test_full_disk_is_reported_keeps_the_written_samples_and_recovers(tmp_path, monkeypatch):
    write = clips_module._append_samples

    def write_unless_early(writer, samples):
        if 2200 <= samples[0, 0].real < 5000:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(writer, samples)

    monkeypatch.setattr(clips_module, "_append_samples", write_unless_early)
    recorder = make_recorder(tmp_path, output_errors=(output_errors := OutputErrorTracker()))
    feed_samples(
        recorder, make_burst_events(1, 2000, 2100) | make_burst_events(2, 8000, 8100), 0, 9000
    )
    recorder.close()
    assert [health.over for health in output_errors.drain_events(0)] == [False, True]
    assert read_clips(tmp_path) == [(1000, 2200, [(2000, 100)]), (7000, 8600, [(8000, 100)])]
    assert len(list(tmp_path.glob("*.sigmf-*"))) == 4


def test_clips_leave_reserved_space_for_the_log(tmp_path, monkeypatch):
    monkeypatch.setattr(clips_module, "RESERVED_BYTES", 1 << 60)
    recorder = make_recorder(tmp_path, output_errors=(output_errors := OutputErrorTracker()))
    feed_samples(recorder, make_burst_events(1, 2000, 2100), 0, 3000)
    recorder.close()
    assert "is full" in next(output_errors.drain_events(0)).detail
    assert not list(tmp_path.glob("*.sigmf-*"))


def test_blocked_disk_truncates_the_clip_and_never_blocks_the_caller(tmp_path, monkeypatch):
    unblocked, write = threading.Event(), clips_module._append_samples
    monkeypatch.setattr(
        clips_module, "_append_samples", lambda *arguments: unblocked.wait() and write(*arguments)
    )
    monkeypatch.setattr(recorder_module, "MAX_UNWRITTEN_BYTES", 16 * 1500)
    recorder = make_recorder(tmp_path, output_errors=(output_errors := OutputErrorTracker()))
    feed_samples(recorder, make_burst_events(1, 2000, 60_000), 0, 9000)
    unblocked.set()
    recorder.close()
    assert read_clips(tmp_path) == [(1000, 2600, [(2000, 600)])]
    assert "too slow" in next(output_errors.drain_events(0)).detail


@pytest.mark.parametrize("report_index", [2010, 9000])
def test_late_event_or_event_at_a_retune_gives_one_clip(tmp_path, report_index):
    recorder = make_recorder(tmp_path)
    feed_samples(recorder, {report_index: Start(1, 2000, 2010)}, 0, 9000)
    recorder.retune(Receiver(2, 1000.0, 433e6))
    recorder.process_events([End(1, 2000, 9000, kind="other", jamming=True)])
    recorder.close()
    assert [stop for _, stop, _ in read_clips(tmp_path)] == [9000]


def test_unfinished_clip_is_recovered_after_a_kill(tmp_path):
    recorder = make_recorder(tmp_path / "running")
    feed_samples(recorder, make_burst_events(1, 2000, 50_000), 0, 3000)
    recorder._worker.wait_for_jobs()
    directory = shutil.copytree(tmp_path / "running", tmp_path / "killed")
    recorder.close()
    with next(directory.glob(".*.sigmf-data")).open("ab") as data:
        data.write(b"half")
    make_recorder(directory).close()
    assert read_clips(directory) == [(1000, 3000, [(2000, 1000)])]
    assert not list(directory.glob(".*.sigmf-*"))
    clip = open_recording(next(directory.glob("*.sigmf-meta")))
    assert (clip.annotations[0].label, clip.notes) == ("tone jammer", [])
    assert clip.metadata["global"]["jamdetect:interrupted"]


def test_unfinished_samples_without_metadata_are_kept_as_raw_iq(tmp_path):
    stem = "jamdetect-20250301T120000125Z-2000"
    (tmp_path / f".{stem}.0a1b2c3d.sigmf-data").write_bytes(b"samples")
    make_recorder(tmp_path).close()
    assert (tmp_path / f"{stem}.cf32").read_bytes() == b"samples"


def test_second_recorder_in_a_directory_is_rejected(tmp_path):
    recorder = make_recorder(tmp_path)
    with pytest.raises(InputError, match="another monitor"):
        make_recorder(tmp_path)
    recorder.close()


def test_clips_without_jamming_evict_no_clip_of_jamming_even_after_a_restart(tmp_path):
    for start, jamming in (0, True), (100_000, False):
        recorder = make_recorder(tmp_path, limit_bytes=1_000_000)
        events = {}
        for onset in range(start + 12_000, start + 96_000, 12_000):
            events |= make_burst_events(onset, onset, onset + 8000, jamming)
        feed_samples(recorder, events, 0, start + 100_000, chunk_length=1000)
        recorder.close()
        if jamming:
            jamming_clips = read_clips(tmp_path)
    *older_clips, newest_clip = read_clips(tmp_path)
    assert older_clips[: len(jamming_clips)] == jamming_clips
    assert newest_clip[0] == 183_000
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1_000_000


def test_overlapping_events_are_each_recorded_from_their_onset(tmp_path):
    recorder = make_recorder(tmp_path)
    events = {}
    for event_id, onset in enumerate([2000, 11_000, 20_000, 29_000]):
        events |= make_burst_events(event_id, onset, onset + 9500)
    feed_samples(recorder, events, 0, 41_000)
    recorder.close()
    assert read_clips(tmp_path) == [
        (1000, 31_000, [(2000, 9500), (11_000, 9500), (20_000, 9500), (29_000, 2000)]),
        (31_000, 39_000, [(31_000, 7500)]),
    ]
