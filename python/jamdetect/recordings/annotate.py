"""Events as SigMF annotations, in the form that inspectrum and IQEngine draw."""

import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from jamdetect.errors import InputError
from jamdetect.events import End, Event, serialize_event
from jamdetect.files import atomic_write, check_distinct_paths, check_writable
from jamdetect.recordings.encoding import parse_encoding
from jamdetect.recordings.opening import open_recording
from jamdetect.recordings.recording import Annotation, Recording
from jamdetect.recordings.sigmf_meta import list_sigmf_paths
from jamdetect.recordings.sigmf_writer import add_annotations, encode_metadata, make_metadata
from jamdetect.recordings.sources import FileSource, Span, StackedSource
from jamdetect.recordings.spatial import make_spatial_global_fields
from jamdetect.text import describe_event

# Marks the annotations that the next run replaces.
GENERATOR = "jamdetect detect"
# Fields of an event that an annotation has in the core namespace.
_CORE_FIELDS = ("event", "start_sample", "sample", "low_hz", "high_hz")


class Annotator:
    """Writes events to the SigMF recording `out`.

    If `out` already holds these samples, only its annotations change. Otherwise it is created: its
    dataset is a hard link to the recording's where that is possible, and else a copy.

    Attributes:
        replaced_paths: The files that `write` creates or replaces; none if it only annotates.
    """

    def __init__(self, recording: Recording, out: Path) -> None:
        if recording.samples is None:
            raise InputError("a pipe leaves no samples to annotate: save them to a file first")
        self._recording = recording
        self.meta_path, self._data_path = list_sigmf_paths(out)
        self._is_in_place = _has_same_samples(self.meta_path, recording)
        rate_hz = recording.receiver.rate_hz
        if self._is_in_place and open_recording(self.meta_path, rate_hz=rate_hz).has_omissions:
            raise InputError(
                f"{self.meta_path} has calibration captures, so it cannot be annotated in place: "
                "give --annotate another name"
            )
        self.replaced_paths = [] if self._is_in_place else [self.meta_path]
        if not (self._is_in_place or self._is_dataset_in_place()):
            self.replaced_paths.append(self._data_path)

    def check_writable(self, overwrite: bool = False) -> None:
        """Raise `InputError` if the files cannot be written. Call it before the run."""
        inputs = {"part of the input": self._recording.source.files}
        check_distinct_paths({"--annotate": self.replaced_paths}, inputs)
        for path in self.replaced_paths:
            check_writable(path, overwrite)

    def write(self, events: Iterable[Event]) -> None:
        rate_hz = self._recording.receiver.rate_hz
        new_annotations = [
            make_annotation(event, rate_hz) for event in events if isinstance(event, End)
        ]
        with atomic_write(self.meta_path) as temporary_path, ExitStack() as dataset:
            if self._is_in_place:
                # Read again: the user may have added annotations while the detector ran.
                metadata = dict(open_recording(self.meta_path, rate_hz=rate_hz).metadata)
            else:
                metadata = self._write_dataset(dataset)
            metadata["annotations"] = [
                entry
                for entry in metadata.get("annotations", ())
                if entry.get("core:generator") != GENERATOR
            ]
            if any("spatial:signal_bearing" in annotation.fields for annotation in new_annotations):
                metadata["global"] = (
                    make_spatial_global_fields(self._recording.receiver.antennas)
                    | metadata["global"]
                )
            temporary_path.write_bytes(encode_metadata(add_annotations(metadata, new_annotations)))

    def _find_plain_file(self) -> Path | None:
        """Return the file that holds all of the samples and nothing else, if there is one."""
        source = self._recording.source
        if not isinstance(source, FileSource) or source.leftover_byte_count:
            return None
        [path] = source.files
        return path.resolve() if list(source.spans) == [Span.from_file(path)] else None

    def _is_dataset_in_place(self) -> bool:
        plain_path = self._find_plain_file()
        return (
            plain_path is not None
            and self._data_path.exists()
            and self._data_path.samefile(plain_path)
        )

    def _write_dataset(self, dataset: ExitStack) -> dict[str, Any]:
        """Write the samples, which `dataset` commits, and return metadata that describes them."""
        recording = self._recording
        source, original_metadata = recording.source, recording.metadata
        encoding = source.encoding if isinstance(source, FileSource) else parse_encoding("cf32")
        is_original_file = self._is_dataset_in_place()
        if not is_original_file:
            temporary_path = dataset.enter_context(atomic_write(self._data_path))
            is_original_file = _try_hard_link(self._find_plain_file(), temporary_path)
            if not is_original_file:
                with temporary_path.open("wb") as copy:
                    for chunk in recording.chunks():
                        copy.write(encoding.encode(chunk).data)
        metadata = make_metadata(
            recording.receiver, encoding.datatype, recording.breaks, original_metadata
        )
        if is_original_file and "core:sha512" in original_metadata.get("global", {}):
            metadata["global"]["core:sha512"] = original_metadata["global"]["core:sha512"]
        return metadata | {"annotations": original_metadata.get("annotations", [])}


def make_annotation(event: End, rate_hz: float) -> Annotation:
    """Convert an event. Viewers need band edges, so they default to the full band."""
    if event.fault is not None:
        label = "receiver fault"
    elif event.kind == "transmitter" or not event.jamming:
        label = "unfamiliar"
    else:
        label = "jammer" if event.kind == "other" else f"{event.kind} jammer"
    event_fields = serialize_event(event)
    signal_bearings = [
        {"azimuth": bearing.deg, "az_error": bearing.error_deg} for bearing in event.bearings
    ]
    return Annotation(
        event.start_sample,
        event.sample - event.start_sample,
        label,
        event_fields.get("low_hz", -rate_hz / 2),
        event_fields.get("high_hz", rate_hz / 2),
        {
            "core:comment": describe_event(event, rate_hz),
            "core:generator": GENERATOR,
            **({"spatial:signal_bearing": signal_bearings[0]} if signal_bearings else {}),
            **{
                f"jamdetect:{name}": event_fields[name]
                for name in event_fields
                if name not in _CORE_FIELDS
            },
        },
    )


def _try_hard_link(original: Path | None, link: Path) -> bool:
    # Not a symbolic link: replacing the new recording would then replace the original.
    if original is None:
        return False
    try:
        os.link(original, link)
    except OSError:
        return False
    return True


def _has_same_samples(meta_path: Path, recording: Recording) -> bool:
    try:
        other = open_recording(meta_path, rate_hz=recording.receiver.rate_hz)
    except InputError:
        return False
    first_source, second_source = recording.source, other.source
    if (first_source.channel_count, first_source.sample_count) != (
        second_source.channel_count,
        second_source.sample_count,
    ):
        return False
    if (
        isinstance(first_source, FileSource)
        and isinstance(second_source, FileSource)
        and first_source.has_same_bytes(second_source)
    ):
        return True
    stacked = Recording("", recording.receiver, StackedSource([first_source, second_source]))
    halves = (np.split(chunk, 2) for chunk in stacked.chunks())
    return all(np.array_equal(first_half, other, equal_nan=True) for first_half, other in halves)
