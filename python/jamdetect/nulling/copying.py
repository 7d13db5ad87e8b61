"""Writes a copy of a recording with the jammer canceled."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from pathlib import Path

from jamdetect.api import replay_recording
from jamdetect.errors import InputError, prefix_errors
from jamdetect.events import End, Event
from jamdetect.nulling.canceller import Canceller, FilteredSpan
from jamdetect.profile import Profile
from jamdetect.recordings import Annotation, Recording, SigmfWriter
from jamdetect.recordings.spatial import remove_phase_offsets
from jamdetect.settings import Settings

ANNOTATION_LABEL = "nulled"


class NulledRecordingWriter:
    """Writes cf32 SigMF with the recording's metadata and an annotation on each filtered span."""

    def __init__(
        self,
        recording: Recording,
        path: Path,
        settings: Settings,
        profile: Profile | None = None,
        overwrite: bool = False,
    ) -> None:
        self._recording = recording
        self._spans: list[list[int]] = []
        self._canceller = Canceller(
            recording.receiver,
            settings,
            profile,
            total_samples=recording.samples,
            on_span=self._record_span,
        )
        self._writer = SigmfWriter(
            path,
            recording.receiver,
            overwrite,
            annotations=recording.annotations,
            breaks=recording.breaks,
            original=remove_phase_offsets(recording.metadata),
        )
        self.path, data_path = self._writer.meta_path, self._writer.data_path
        if data_path.exists() and any(map(data_path.samefile, recording.source.files)):
            raise InputError(f"output {data_path} is the input: choose another output path")

    @property
    def filtered_sample_count(self) -> int:
        return sum(stop - start for start, stop in self._spans)

    def has_filtered(self, event: End) -> bool:
        """Return whether any of an event's samples were filtered."""
        index = bisect_right(self._spans, event.start_sample, key=lambda span: span[1])
        return index < len(self._spans) and self._spans[index][0] < event.sample

    def write(
        self, on_samples: Callable[[int], object] = lambda sample_count: None
    ) -> Iterator[Event]:
        """Yield each event when detected. The output is complete when the iterator ends."""

        def write_ready_samples(sample_count: int) -> None:
            for samples in self._canceller.take():
                self._writer.write(samples)
            on_samples(sample_count)

        with self._writer:
            with prefix_errors(self._recording.name):
                yield from replay_recording(self._recording, self._canceller, write_ready_samples)
            write_ready_samples(0)
            self._writer.annotations += (
                Annotation(start, stop - start, ANNOTATION_LABEL) for start, stop in self._spans
            )

    def _record_span(self, span: FilteredSpan) -> None:
        if self._spans and self._spans[-1][1] == span.start:
            self._spans[-1][1] = span.stop
        else:
            self._spans.append([span.start, span.stop])
