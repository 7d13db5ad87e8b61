"""SigMF recordings and collections, in a directory or an archive."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Annotated

import msgspec

from jamdetect.errors import InputError
from jamdetect.receiver import MAX_ANTENNAS
from jamdetect.recordings.antennas import stack_recordings
from jamdetect.recordings.overrides import Overrides, open_file_source
from jamdetect.recordings.recording import Gap, Recording
from jamdetect.recordings.sigmf_calibration import (
    MAX_CALIBRATION_CAPTURE_COUNT,
    omit_calibration_captures,
)
from jamdetect.recordings.sigmf_meta import (
    COLLECTION_SUFFIX,
    DATA_SUFFIX,
    META_SUFFIX,
    Document,
    convert_metadata,
    load_json,
    make_sigmf_path,
)
from jamdetect.recordings.sources import Span
from jamdetect.units import format_count

# Time by which an annotation may end after the last sample, as its writer's rounding error.
ANNOTATION_TOLERANCE_SECONDS = 1e-3
# The extensions that a recording may require. The last two do not affect how samples are read.
READABLE_EXTENSIONS = ("jamdetect", "spatial", "antenna", "signal")

# Finds a file by its path in a directory or an archive.
FileLookup = Callable[[PurePosixPath], Span | None]


class _Stream(msgspec.Struct):
    name: str


class _Streams(msgspec.Struct):
    # Early versions of SigMF wrote a stream as [name, hash].
    streams: Annotated[
        list[_Stream | tuple[str, str]], msgspec.Meta(min_length=1, max_length=MAX_ANTENNAS)
    ] = msgspec.field(name="core:streams")
    positions: object = msgspec.field(name="spatial:element_geometry", default=None)


class _Collection(msgspec.Struct):
    collection: _Streams


def open_sigmf(path: Path, overrides: Overrides) -> Recording:
    """Open a `.sigmf-meta` or `.sigmf-collection` file."""
    recording = read_sigmf(_find_on_disk, PurePosixPath(path), overrides)
    return replace(recording, name=str(path))


def read_sigmf(find_file: FileLookup, path: PurePosixPath, overrides: Overrides) -> Recording:
    if path.suffix.lower() != COLLECTION_SUFFIX:
        return _read_recording(find_file, path, overrides)
    parts = []
    for meta in _list_streams(find_file, path):
        _require_file(find_file, meta)
        try:
            parts.append(_read_recording(find_file, meta, replace(overrides, channels=None)))
        except InputError as error:
            raise InputError(f"{meta.name}: {error}") from error
    recording = stack_recordings(path.name, parts, _read_collection(find_file, path).positions)
    overrides.require_channels(recording.receiver.antennas)
    return recording


def list_referenced_files(path: Path) -> list[Path]:
    """Return the streams of a collection, or the dataset of a `.sigmf-meta` file."""
    name = PurePosixPath(path)
    if path.suffix.lower() == COLLECTION_SUFFIX:
        return [Path(meta) for meta in _list_streams(_find_on_disk, name)]
    return [
        Path(_get_dataset_path(name, convert_metadata(load_json(Span.from_file(path)), Document)))
    ]


def _find_on_disk(name: PurePosixPath) -> Span | None:
    return Span.from_file(Path(name)) if Path(name).is_file() else None


def _require_file(find_file: FileLookup, path: PurePosixPath) -> Span:
    if (span := find_file(path)) is None:
        raise InputError(f"{path.name} is missing")
    return span


def _read_collection(find_file: FileLookup, path: PurePosixPath) -> _Streams:
    return convert_metadata(load_json(_require_file(find_file, path)), _Collection).collection


def _list_streams(find_file: FileLookup, path: PurePosixPath) -> list[PurePosixPath]:
    meta_paths = []
    for stream in _read_collection(find_file, path).streams:
        name = stream.name if isinstance(stream, _Stream) else stream[0]
        # Only the final component is used, so that metadata cannot point outside its own directory.
        stem = PurePosixPath(name).name.removesuffix(META_SUFFIX)
        sibling_path, nested_path = (
            path.parent / (stem + META_SUFFIX),
            path.parent / stem / (stem + META_SUFFIX),
        )
        meta_paths.append(
            nested_path
            if stem != ".." and not find_file(sibling_path) and find_file(nested_path)
            else sibling_path
        )
    return meta_paths


def _get_dataset_path(meta: PurePosixPath, document: Document) -> PurePosixPath:
    name = document.header.dataset
    if not name:
        return make_sigmf_path(meta, DATA_SUFFIX)
    if len(PurePosixPath(name).parts) != 1 or name in ("..", "/") or len(name) > 255:
        raise InputError(f"core:dataset is {name[:80]!r}: expected a file name with no directory")
    return meta.parent / name


def _read_recording(find_file: FileLookup, meta: PurePosixPath, overrides: Overrides) -> Recording:
    metadata = load_json(_require_file(find_file, meta))
    document = convert_metadata(metadata, Document)
    header = document.header
    _check_extensions(header.extensions)
    notes: list[str] = []
    encoding = overrides.resolve_encoding(header.datatype, notes)
    receiver = overrides.resolve_receiver(
        notes, header.num_channels, header.sample_rate, document.get_frequency_at(0)
    )
    dataset = _require_file(find_file, _get_dataset_path(meta, document))
    stride_bytes = receiver.antennas * encoding.sample_bytes
    spans = _find_sample_spans(dataset, document, stride_bytes)
    if has_omissions := _has_calibration_to_omit(document, notes):
        metadata, spans = omit_calibration_captures(metadata, document, spans, stride_bytes)
        document = convert_metadata(metadata, Document)
        receiver = overrides.resolve_receiver(
            [], header.num_channels, header.sample_rate, document.get_frequency_at(0)
        )
    source = open_file_source(spans, encoding, receiver.antennas, notes)
    if source.leftover_byte_count and receiver.antennas != header.num_channels:
        raise InputError(
            f"its samples do not divide into {format_count(receiver.antennas, 'channel')}, "
            f"and its metadata says {header.num_channels}"
        )
    annotations = tuple(
        document.read_annotation(parsed_entry, entry, source.sample_count)
        for parsed_entry, entry in zip(
            document.annotations, metadata.get("annotations", ()), strict=True
        )
    )
    breaks = document.find_breaks(receiver.rate_hz, source.sample_count)
    stated_count = max(
        document.captures[-1].sample_start - document.origin,
        max((each.start_sample + each.sample_count for each in annotations), default=0)
        - ANNOTATION_TOLERANCE_SECONDS * receiver.rate_hz,
    )
    truncation = None
    if stated_count > source.sample_count:
        notes.append("truncated: its metadata lists captures or annotations past the last sample")
        # The metadata gives only a lower bound of the original length.
        truncation = Gap(source.sample_count, None)
    return Recording(
        meta.name, receiver, source, breaks, annotations, metadata, notes, truncation, has_omissions
    )


def _check_extensions(extensions: object) -> None:
    for extension in extensions if isinstance(extensions, list) else ():
        is_required = isinstance(extension, dict) and extension.get("optional") is False
        if is_required and (name := extension.get("name")) not in READABLE_EXTENSIONS:
            raise InputError(f"it requires the SigMF extension {name!r:.80}, which is unsupported")


def _has_calibration_to_omit(document: Document, notes: list[str]) -> bool:
    """A recording of calibration captures alone is read whole, as `calibrate` needs."""
    count = sum(capture.calibration is not None for capture in document.captures)
    if count == len(document.captures):
        notes.append("it holds a calibration signal (spatial:calibration), not the air")
        return False
    if count > MAX_CALIBRATION_CAPTURE_COUNT:
        raise InputError(
            f"it has {count} calibration captures: the limit is {MAX_CALIBRATION_CAPTURE_COUNT}"
        )
    if count:
        notes.append(f"omitted {format_count(count, 'calibration capture')} (spatial:calibration)")
    return count > 0


def _find_sample_spans(dataset: Span, document: Document, stride_bytes: int) -> list[Span]:
    """Return the runs of samples between the captures' headers, before the trailing bytes."""
    dataset = dataset.slice_bytes(0, dataset.size - document.header.trailing_bytes)
    spans = []
    byte_offset = sample_index = 0
    for capture in document.captures:
        if capture.header_bytes:
            size = (capture.sample_start - document.origin - sample_index) * stride_bytes
            spans.append(dataset.slice_bytes(byte_offset, size))
            byte_offset += size + capture.header_bytes
            sample_index = capture.sample_start - document.origin
    return [*spans, dataset.slice_bytes(byte_offset)]
