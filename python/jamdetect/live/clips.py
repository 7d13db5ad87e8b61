"""A size-limited directory of clips. A clip without jamming never evicts one with jamming."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from jamdetect.alerts.output_errors import OutputErrorTracker
from jamdetect.errors import InputError
from jamdetect.files import atomic_write, lock_file
from jamdetect.receiver import Receiver
from jamdetect.recordings import Annotation, Gap
from jamdetect.recordings.encoding import parse_encoding
from jamdetect.recordings.sigmf_meta import (
    DATA_SUFFIX,
    META_SUFFIX,
    Document,
    convert_metadata,
    load_json,
)
from jamdetect.recordings.sigmf_writer import add_annotations, encode_metadata, make_metadata
from jamdetect.recordings.sources import Span
from jamdetect.transport.utc import format_utc

OPTION_NAME = "--record"
# Disk space that is left free, so that the log and the state can still be written.
RESERVED_BYTES = 32 << 20
# The length of an annotation whose event is open. Committing a clip limits it to the samples.
OPEN_SAMPLE_COUNT = 1 << 53
_ENCODING = parse_encoding("cf32")
# Only files that match are counted and deleted, so renaming a recording keeps it.
_STEM = r"jamdetect-\d{8}T\d{9}Z-\d+"
_CLIP_PATTERN = re.compile(rf"{_STEM}\.sigmf-(data|meta)")
# An unfinished clip has hidden files. The optional infix marks a temporary file of `atomic_write`.
_UNFINISHED_PATTERN = re.compile(rf"\.+(?P<stem>{_STEM})(\.\w+)?\.sigmf-(data|meta)")


def list_clip_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that a recorder may delete."""
    paths = directory.iterdir() if directory.is_dir() else ()
    return [path for path in paths if _CLIP_PATTERN.fullmatch(path.name)]


@dataclass
class _OpenClip:
    stem: str
    receiver: Receiver
    fields: Mapping[str, Any]
    start_time: float | None
    max_bytes: int
    data: BinaryIO
    annotations: Sequence[Annotation]
    gaps: list[Gap] = field(default_factory=list)
    sample_count: int = 0

    def make_metadata(self) -> dict[str, Any]:
        metadata = make_metadata(self.receiver, _ENCODING.datatype, self.gaps, {})
        metadata["global"] |= self.fields
        if self.start_time is not None:
            metadata["captures"][0]["core:datetime"] = format_utc(self.start_time)
        return add_annotations(metadata, self.annotations)


class ClipDirectory:
    """Writes one clip at a time. A failure ends the clip, and keeps what has been written.

    The metadata of an unfinished clip is always on disk, so the next run can recover the clip.
    """

    def __init__(
        self, directory: Path, limit_bytes: int, output_errors: OutputErrorTracker
    ) -> None:
        if directory.exists() and not directory.is_dir():
            raise InputError(f"{OPTION_NAME} must be a directory, but {directory} is a file")
        directory.mkdir(parents=True, exist_ok=True)
        self._directory, self._limit_bytes = directory, limit_bytes
        self._output_errors = output_errors
        self._clip: _OpenClip | None = None
        self._has_jamming_by_stem: dict[str, bool] = {}
        self._lock = ExitStack()
        busy_message = f"another monitor records into {directory}: give each its own {OPTION_NAME}"
        self._lock.enter_context(lock_file(directory / "jamdetect", "monitor", busy_message))
        with output_errors.catch_errors(OPTION_NAME):
            self._recover_clips()

    def open_clip(
        self,
        receiver: Receiver,
        first_sample_index: int,
        start_time: float | None,
        max_bytes: int,
        fields: Mapping[str, Any],
        annotations: Sequence[Annotation],
    ) -> None:
        """Start a clip at `first_sample_index` of the stream. `start_time` is Unix time if live."""
        timestamp = re.sub("[-:.]", "", format_utc(start_time or time.time()))
        stem = f"jamdetect-{timestamp}-{first_sample_index}"
        fields = {**fields, "jamdetect:first_sample": first_sample_index}
        with self._output_errors.catch_errors(OPTION_NAME):
            self._evict_clips(self._limit_bytes - max_bytes, has_jamming=False)
            data = self._get_unfinished_path(stem, DATA_SUFFIX).open("xb", buffering=0)
            self._clip = _OpenClip(stem, receiver, fields, start_time, max_bytes, data, ())
        self.set_annotations(annotations)

    def set_annotations(self, annotations: Sequence[Annotation]) -> None:
        """Replace the annotations of the open clip."""
        if (clip := self._clip) is not None:
            clip.annotations = annotations
            with self._output_errors.catch_errors(OPTION_NAME):
                path = self._get_unfinished_path(clip.stem, META_SUFFIX)
                _write_metadata(path, clip.make_metadata())

    def write(self, samples: np.ndarray, gap_before: Gap | None) -> None:
        if (clip := self._clip) is None:
            return
        if gap_before is not None and clip.sample_count:
            clip.gaps.append(replace(gap_before, sample=clip.sample_count))
            self.set_annotations(clip.annotations)
        try:
            if shutil.disk_usage(self._directory).free < samples.nbytes + RESERVED_BYTES:
                raise InputError(f"the disk of {self._directory} is full")
            _append_samples(clip.data, samples)
            clip.sample_count += samples.shape[1]
        except (InputError, OSError) as error:
            self.close_clip(str(error))

    def close_clip(self, failure: str | None = None) -> None:
        """Commit the clip. `failure` is the reason why it is truncated, if it is."""
        if (clip := self._clip) is None:
            return
        self._clip = None
        with self._output_errors.catch_errors(OPTION_NAME):
            with clip.data:
                os.fsync(clip.data.fileno())
            self._commit_clip(clip.stem, clip.make_metadata())
            if clip.sample_count and self._has_jamming(clip.stem):
                # This leaves space for the next clip, whose events are not classified yet.
                self._evict_clips(self._limit_bytes - clip.max_bytes, has_jamming=True)
            self._evict_clips(self._limit_bytes, has_jamming=False)
            if failure is not None:
                raise InputError(f"{failure}, so {clip.stem} is truncated")
            self._output_errors.clear_error(OPTION_NAME)

    def close(self) -> None:
        """Release the directory for another monitor."""
        self._lock.close()

    def _get_unfinished_path(self, stem: str, suffix: str) -> Path:
        return self._directory / f".{stem}{suffix}"

    def _commit_clip(self, stem: str, metadata: dict[str, Any]) -> None:
        """Give an unfinished clip its final names. It can be repeated after an interruption."""
        data_path = self._directory / f"{stem}{DATA_SUFFIX}"
        if not data_path.exists():
            self._get_unfinished_path(stem, DATA_SUFFIX).rename(data_path)
        stride_bytes = _ENCODING.sample_bytes * metadata["global"]["core:num_channels"]
        if sample_count := data_path.stat().st_size // stride_bytes:
            os.truncate(data_path, sample_count * stride_bytes)
            _write_metadata(
                data_path.with_suffix(META_SUFFIX), _trim_metadata(metadata, sample_count)
            )
        else:
            data_path.unlink()
        self._get_unfinished_path(stem, META_SUFFIX).unlink(missing_ok=True)

    def _recover_clips(self) -> None:
        """Commit the clips that a killed run left unfinished."""
        for stem, path in self._list_unfinished_files(META_SUFFIX):
            try:
                metadata = load_json(Span.from_file(path))
                convert_metadata(metadata, Document)
                metadata["global"]["jamdetect:interrupted"] = True
                self._commit_clip(stem, metadata)
            except (InputError, FileNotFoundError):
                path.unlink()
        # Samples without valid metadata are kept as raw IQ.
        for stem, path in self._list_unfinished_files(DATA_SUFFIX):
            if path.stat().st_size:
                path.rename(self._directory / f"{stem}.cf32")
            else:
                path.unlink()

    def _list_unfinished_files(self, suffix: str) -> list[tuple[str, Path]]:
        return [
            (match["stem"], path)
            for path in sorted(self._directory.iterdir())
            if path.suffix == suffix and (match := _UNFINISHED_PATTERN.fullmatch(path.name))
        ]

    def _evict_clips(self, max_bytes: int, has_jamming: bool) -> None:
        """Delete the oldest clips with, or without, jamming until `max_bytes` are used.

        Clips with jamming count in both cases; the others only if they are the ones to delete.
        """
        clips: dict[str, list[Path]] = {}
        for path in sorted(list_clip_files(self._directory), key=_get_age_key):
            clips.setdefault(path.stem, []).append(path)
        self._has_jamming_by_stem = {stem: self._has_jamming(stem) for stem in clips}
        candidates = [clips[stem] for stem in clips if self._has_jamming(stem) == has_jamming]
        used_bytes = sum(map(_count_bytes, candidates if has_jamming else clips.values()))
        for paths in candidates:
            if used_bytes <= max_bytes:
                return
            used_bytes -= _count_bytes(paths)
            for path in paths:
                path.unlink()

    def _has_jamming(self, stem: str) -> bool:
        """Return whether a clip has jamming, or an event that was not classified."""
        if stem in self._has_jamming_by_stem:
            return self._has_jamming_by_stem[stem]
        try:
            metadata = load_json(Span.from_file(self._directory / f"{stem}{META_SUFFIX}"))
            convert_metadata(metadata, Document)
        except (InputError, OSError):
            return True
        entries = metadata.get("annotations", ())
        return any(entry.get("jamdetect:jamming", True) for entry in entries)


def _get_age_key(path: Path) -> tuple[int, str]:
    return path.stat().st_mtime_ns, path.name


def _count_bytes(paths: Iterable[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _append_samples(file: BinaryIO, samples: np.ndarray) -> None:
    unwritten = _ENCODING.encode(samples).reshape(-1).view(np.uint8).data
    while unwritten:
        unwritten = unwritten[file.write(unwritten) :]


def _write_metadata(path: Path, metadata: Mapping[str, Any]) -> None:
    with atomic_write(path) as temporary_path:
        temporary_path.write_bytes(encode_metadata(metadata))


def _trim_metadata(metadata: Mapping[str, Any], sample_count: int) -> dict[str, Any]:
    """Return `metadata` without the parts that lie beyond `sample_count` samples."""
    start, count = "core:sample_start", "core:sample_count"
    captures = [entry for entry in metadata["captures"] if entry[start] < sample_count]
    annotations = [
        {**entry, count: min(entry[count], sample_count - entry[start])}
        for entry in metadata["annotations"]
        if entry[start] < sample_count
    ]
    return {**metadata, "captures": captures, "annotations": annotations}
