"""Recording of the IQ samples around each event."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError
from jamdetect.events import Description, End, Event, Start
from jamdetect.live.clips import OPEN_SAMPLE_COUNT, ClipDirectory
from jamdetect.live.worker import Worker
from jamdetect.receiver import Receiver
from jamdetect.recordings import Annotation, Gap
from jamdetect.recordings.annotate import make_annotation

PRE_TRIGGER_SECONDS = 1.0
POST_TRIGGER_SECONDS = 0.5
# A longer event is recorded for this duration from its onset, and again around its end.
MAX_EVENT_SECONDS = 10.0
MAX_CLIP_SECONDS = 30.0
# Fraction of the disk limit that one clip may use, so a long event cannot evict all other clips.
MAX_CLIP_FRACTION = 0.25
# Latest that an event is reported after its onset, as when it waits for training to end.
MAX_EVENT_DELAY_SECONDS = 2.0
MAX_HISTORY_BYTES = 256 << 20
MAX_UNWRITTEN_BYTES = 2 * MAX_HISTORY_BYTES
MIN_LIMIT_BYTES = 1_000_000
METADATA_BYTES = 20_000


@dataclass(frozen=True)
class _Chunk:
    start_index: int
    samples: np.ndarray
    gap_before: Gap | None

    @property
    def stop_index(self) -> int:
        return self.start_index + self.samples.shape[1]


@dataclass
class _Clip:
    """`trigger_index` is the sample index of the event edge that began the clip."""

    start_index: int
    trigger_index: int
    events: dict[int, Start | Description] = field(default_factory=dict)


class Recorder:
    """Buffers the latest samples, and writes those near an event on a worker thread.

    If the disk is too slow, a `live` recorder truncates the clip and any other blocks.
    `get_sample_time` maps a sample index to Unix time. `fields` go into each clip's metadata.
    """

    def __init__(
        self,
        directory: Path,
        limit_bytes: int,
        receiver: Receiver,
        output_errors: OutputErrorTracker,
        get_sample_time: Callable[[int], float],
        live: bool,
        delay_seconds: float = 0.0,
        fields: Mapping[str, Any] | None = None,
    ) -> None:
        if limit_bytes < MIN_LIMIT_BYTES:
            raise InputError(f"limit_bytes (--record-limit) must be at least 1M, got {limit_bytes}")
        self._directory = ClipDirectory(directory, limit_bytes, output_errors)
        self._clip_bytes = int(MAX_CLIP_FRACTION * limit_bytes)
        self._receiver, self._get_sample_time, self._live = receiver, get_sample_time, live
        self._history_seconds = PRE_TRIGGER_SECONDS + MAX_EVENT_DELAY_SECONDS + delay_seconds
        self._fields = fields or {}
        self._history: deque[_Chunk] = deque()
        self._gap: Gap | None = None
        self._open_events: dict[int, Start | Description] = {}
        self._clip: _Clip | None = None
        self._received_count = self._saved_stop_index = self._tuning_index = 0
        self._queued_bytes = self._written_bytes = 0
        self._worker = Worker("recorder")

    def feed(self, samples: Any) -> None:
        """Buffer `samples` (antennas, time). Call `process_events` next, with their events."""
        chunk = _Chunk(self._received_count, np.array(samples, np.complex64), self._gap)
        self._history.append(chunk)
        self._received_count, self._gap = chunk.stop_index, None

    def record_gap(self, lost_samples: int | None) -> None:
        self._gap = Gap(self._received_count, lost_samples)

    def retune(self, receiver: Receiver) -> None:
        """End the clip if `receiver` has changed, so that no clip mixes two tunings."""
        if receiver != self._receiver:
            self._end_clip()
            self._history.clear()
            self._receiver = receiver
            self._saved_stop_index = self._tuning_index = self._received_count

    def process_events(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Start | Description) and self._is_in_visit(event):
                self._track_event(event)
            if isinstance(event, End):
                self._open_events.pop(event.id, None)
        self._save_samples(self._received_count)
        history_length = self._convert_to_samples(self._history_seconds, MAX_HISTORY_BYTES)
        while self._history and self._history[0].stop_index < self._received_count - history_length:
            self._history.popleft()
        self._worker.raise_if_failed()

    def close(self) -> None:
        self._end_clip()
        self._worker.submit_job(self._directory.close)
        self._worker.close()

    def _convert_to_samples(self, seconds: float, max_bytes: float = np.inf) -> int:
        return int(min(seconds * self._receiver.rate_hz, max_bytes / 8 / self._receiver.antennas))

    @property
    def _max_clip_length(self) -> int:
        return self._convert_to_samples(MAX_CLIP_SECONDS, self._clip_bytes)

    def _track_event(self, event: Start | Description) -> None:
        pre_trigger_length = self._convert_to_samples(PRE_TRIGGER_SECONDS)
        start_index = event.sample - min(pre_trigger_length, self._max_clip_length // 4)
        is_edge = isinstance(event, Start | End)
        if is_edge:
            self._save_samples(min(event.sample, self._received_count))
        self._open_events[event.id] = event
        if self._clip is not None:
            self._clip.events[event.id] = event
            annotations = self._make_annotations(self._clip)
            self._worker.submit_job(partial(self._directory.set_annotations, annotations))
        elif is_edge:
            self._begin_clip(start_index, event.sample)

    def _is_in_visit(self, event: Start | Description) -> bool:
        """Return whether `event` is on this frequency, and did not end in an earlier visit."""
        has_ended = isinstance(event, End) and event.sample <= self._tuning_index
        return event.frequency_hz in (None, self._receiver.frequency_hz) and not has_ended

    def _begin_clip(self, start_index: int, trigger_index: int) -> None:
        oldest_index = self._history[0].start_index if self._history else self._received_count
        start_index = max(start_index, oldest_index, self._saved_stop_index)
        self._saved_stop_index = start_index
        if start_index == self._received_count and not self._history:
            return
        events = {key: each for key, each in self._open_events.items() if self._is_in_visit(each)}
        self._clip = _Clip(start_index, trigger_index, events)
        max_bytes = self._max_clip_length * 8 * self._receiver.antennas + METADATA_BYTES
        start_time = self._get_sample_time(start_index) if self._live else None
        arguments = self._receiver, start_index, start_time, max_bytes, self._fields
        annotations = self._make_annotations(self._clip)
        self._worker.submit_job(partial(self._directory.open_clip, *arguments, annotations))

    def _compute_stop_index(self, event: Start | Description) -> int:
        if isinstance(event, End):
            return event.sample + self._convert_to_samples(POST_TRIGGER_SECONDS)
        return _get_onset_index(event) + self._convert_to_samples(MAX_EVENT_SECONDS)

    def _save_samples(self, sample_index: int) -> None:
        if (clip := self._clip) is None:
            return
        clip_stop_index = min(
            clip.start_index + self._max_clip_length,
            max(map(self._compute_stop_index, clip.events.values())),
        )
        stop_index = min(clip_stop_index, sample_index)
        for chunk in self._get_unsaved_chunks(stop_index):
            if self._queued_bytes - self._written_bytes > MAX_UNWRITTEN_BYTES:
                if self._live:
                    self._end_clip("the disk is too slow")
                    return
                self._worker.wait_for_jobs()
            skipped_count = self._saved_stop_index - chunk.start_index
            samples = chunk.samples[:, skipped_count : stop_index - chunk.start_index]
            self._saved_stop_index += samples.shape[1]
            self._queued_bytes += samples.nbytes
            self._worker.submit_job(
                partial(self._write_samples, samples, None if skipped_count else chunk.gap_before)
            )
        if clip_stop_index <= sample_index:
            self._end_clip()
            # An event that began late in a full clip gets a clip of its own.
            if any(
                self._is_in_visit(event)
                and _get_onset_index(event) > clip.trigger_index
                and self._compute_stop_index(event) > clip_stop_index
                for event in self._open_events.values()
            ):
                self._begin_clip(clip_stop_index, clip_stop_index)
                self._save_samples(sample_index)

    def _get_unsaved_chunks(self, stop_index: int) -> list[_Chunk]:
        chunks = []
        for chunk in reversed(self._history):
            if chunk.stop_index <= self._saved_stop_index or stop_index <= self._saved_stop_index:
                break
            if chunk.start_index < stop_index:
                chunks.append(chunk)
        return chunks[::-1]

    def _write_samples(self, samples: np.ndarray, gap_before: Gap | None) -> None:
        self._directory.write(samples, gap_before)
        self._written_bytes += samples.nbytes

    def _end_clip(self, failure: str | None = None) -> None:
        if self._clip is not None:
            self._worker.submit_job(partial(self._directory.close_clip, failure))
            self._clip = None

    def _make_annotations(self, clip: _Clip) -> list[Annotation]:
        annotations = (
            self._make_annotation(each, clip.start_index) for each in clip.events.values()
        )
        return [annotation for annotation in annotations if annotation.sample_count]

    def _make_annotation(self, event: Start | Description, start_index: int) -> Annotation:
        """Annotate the part of `event` from `start_index` on, where its clip starts."""
        start = max(_get_onset_index(event), start_index)
        stop_index = event.sample if isinstance(event, End) else start + OPEN_SAMPLE_COUNT
        annotation = Annotation(0, 0, "alarm", fields={"jamdetect:id": event.id})
        if isinstance(event, Description):
            annotation = make_annotation(End(**vars(event)), self._receiver.rate_hz)
        # `peak_sample` is an index into the stream, and has no meaning in a clip.
        fields = {
            key: value for key, value in annotation.fields.items() if "peak_sample" not in key
        }
        fields["core:generator"] = "jamdetect monitor"
        return replace(
            annotation,
            start_sample=start - start_index,
            sample_count=max(stop_index - start, 0),
            fields=fields,
        )


def _get_onset_index(event: Start | Description) -> int:
    return event.sample if isinstance(event, Start) else event.start_sample
