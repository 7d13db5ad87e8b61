"""SigMF metadata: its file names, and the fields that are used here, validated.

The `sigmf` package is the reference in the tests. Loading it takes longer than processing a small
file, and it maps a whole dataset into memory.
"""

import json
from bisect import bisect_right
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import cached_property
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Annotated, Any, TypeVar

import msgspec

from jamdetect.errors import InputError
from jamdetect.recordings.recording import Annotation, Break, Gap, Retune
from jamdetect.recordings.sources import Span

META_SUFFIX, DATA_SUFFIX, COLLECTION_SUFFIX = ".sigmf-meta", ".sigmf-data", ".sigmf-collection"
MAX_METADATA_BYTES = 32 << 20
# Minimum jump in core:datetime that is a gap. Timestamps may have a resolution of one second.
CLOCK_TOLERANCE_SECONDS = 1.0

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Hertz = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
Model = TypeVar("Model")
AnyPath = TypeVar("AnyPath", bound=PurePath)


class _Core(msgspec.Struct, rename=lambda name: f"core:{name}"):
    """An object whose keys are in the core namespace. Other keys are ignored."""


class Global(_Core):
    datatype: str | None = None
    sample_rate: Hertz | None = None
    num_channels: Count = 1
    dataset: str | None = None
    offset: Count = 0
    trailing_bytes: Count = 0
    extensions: object = None


class Capture(_Core):
    sample_start: Count = 0
    frequency: Hertz | None = None
    global_index: Count | None = None
    header_bytes: Count = 0
    datetime: str | None = None
    calibration: object = msgspec.field(name="spatial:calibration", default=None)


class AnnotationEntry(_Core):
    sample_start: Count
    sample_count: Count | None = None
    label: str | None = None
    freq_lower_edge: Hertz | None = None
    freq_upper_edge: Hertz | None = None


class Document(msgspec.Struct, dict=True):
    """The validated part of a `.sigmf-meta` file."""

    header: Global = msgspec.field(name="global")
    captures: list[Capture] = []
    annotations: list[AnnotationEntry] = []

    def __post_init__(self) -> None:
        self.captures = sorted(self.captures, key=lambda capture: capture.sample_start)
        self.captures = self.captures or [Capture(self.header.offset)]

    @cached_property
    def origin(self) -> int:
        """The index of the first sample. Some recorders count from 0 despite an offset."""
        offset = self.header.offset
        return offset if self.captures[0].sample_start >= offset else 0

    @cached_property
    def _tunings(self) -> list[Retune]:
        return [
            Retune(capture.sample_start - self.origin, capture.frequency)
            for capture in self.captures
            if capture.frequency is not None
        ]

    def get_frequency_at(self, sample: int) -> float | None:
        index = bisect_right(self._tunings, sample, key=lambda tuning: tuning.sample)
        return self._tunings[index - 1].frequency_hz if index else self.captures[0].frequency

    def find_breaks(self, rate_hz: float, sample_count: int) -> tuple[Break, ...]:
        breaks: list[Break] = []
        for before, capture in pairwise(self.captures):
            sample = capture.sample_start - self.origin
            if not 0 < sample < sample_count:
                continue
            if lost_count := _count_lost_samples(before, capture, rate_hz):
                breaks.append(Gap(sample, lost_count if lost_count > 0 else None))
            if capture.frequency not in (None, self.get_frequency_at(sample - 1)):
                breaks.append(Retune(sample, capture.frequency))
        return tuple(breaks)

    def read_annotation(
        self, parsed_entry: AnnotationEntry, entry: Mapping[str, Any], sample_count: int
    ) -> Annotation:
        start = parsed_entry.sample_start - self.origin
        center = self.get_frequency_at(start) or 0.0
        low, high = (
            None if edge is None else edge - center
            for edge in (parsed_entry.freq_lower_edge, parsed_entry.freq_upper_edge)
        )
        count = parsed_entry.sample_count
        if count is None:
            # SigMF: it then lasts to the end of its capture.
            index = bisect_right(
                self.captures, parsed_entry.sample_start, key=lambda capture: capture.sample_start
            )
            next_starts = [
                capture.sample_start - self.origin for capture in self.captures[index : index + 1]
            ]
            count = max(0, min([sample_count, *next_starts]) - start)
        fields = {
            key: entry[key] for key in entry if key not in AnnotationEntry.__struct_encode_fields__
        }
        return Annotation(start, count, parsed_entry.label or "", low, high, fields)

    def make_annotation_entry(self, annotation: Annotation) -> dict[str, Any]:
        entry: dict[str, Any] = {
            "core:sample_start": annotation.start_sample + self.origin,
            "core:sample_count": annotation.sample_count,
        }
        if annotation.label:
            entry["core:label"] = annotation.label
        if annotation.low_hz is not None and annotation.high_hz is not None:
            center = self.get_frequency_at(annotation.start_sample) or 0.0
            entry["core:freq_lower_edge"] = center + annotation.low_hz
            entry["core:freq_upper_edge"] = center + annotation.high_hz
        return {**entry, **annotation.fields}


def _parse_capture_time(capture: Capture) -> datetime | None:
    try:
        time = msgspec.convert(capture.datetime, datetime)
    except msgspec.ValidationError:
        return None
    return time if time.tzinfo else time.replace(tzinfo=timezone.utc)


def _count_lost_samples(before: Capture, after: Capture, rate_hz: float) -> int:
    """Return the number of samples lost between two captures; negative for a backward jump."""
    recorded_count = after.sample_start - before.sample_start
    if after.global_index is not None:
        first = before.sample_start if before.global_index is None else before.global_index
        return after.global_index - first - recorded_count
    start, end = _parse_capture_time(before), _parse_capture_time(after)
    if start is None or end is None:
        return 0
    missing_seconds = (end - start).total_seconds() - recorded_count / rate_hz
    return round(missing_seconds * rate_hz) if abs(missing_seconds) > CLOCK_TOLERANCE_SECONDS else 0


def make_sigmf_path(path: AnyPath, suffix: str) -> AnyPath:
    """Return the file with `suffix` of the recording whose meta, data or stem path is given."""
    if path.suffix.lower() not in (META_SUFFIX, DATA_SUFFIX):
        return path.parent / (path.name + suffix)
    # FAT file systems and some transfer programs change both names to upper case.
    return path.with_suffix(suffix.upper() if path.suffix.isupper() else suffix)


def list_sigmf_paths(path: Path) -> list[Path]:
    """Return the metadata and the dataset path of a recording that is written to `path`."""
    return [make_sigmf_path(path, suffix) for suffix in (META_SUFFIX, DATA_SUFFIX)]


def _reject_conflicting_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) is not value and entries[key] != value:
            raise ValueError(f"{key[:40]!r} is given twice, with different values")
    return entries


def load_json(span: Span) -> Any:
    if span.size > MAX_METADATA_BYTES:
        raise InputError(f"its metadata is larger than the limit of {MAX_METADATA_BYTES >> 20} MiB")
    try:
        return json.loads(span.read(), object_pairs_hook=_reject_conflicting_keys)
    except UnicodeDecodeError as error:
        raise InputError(f"its metadata is not UTF-8 at byte {error.start}: convert it") from error
    except ValueError as error:
        raise InputError(f"its metadata is not valid JSON: {error}") from error
    except RecursionError as error:
        raise InputError("its metadata is nested too deeply") from error


def convert_metadata(metadata: Any, model: type[Model]) -> Model:
    """Return JSON as `model`. A number may be written as a string, and a count as `4.0`."""
    try:
        return msgspec.convert(metadata, model, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"its metadata is not valid SigMF: {error}") from error
