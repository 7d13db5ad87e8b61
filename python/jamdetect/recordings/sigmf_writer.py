"""Writing SigMF: streamed to temporary files, and renamed when complete."""

import json
import os
from collections.abc import Container, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np

from jamdetect.errors import InputError
from jamdetect.files import atomic_write
from jamdetect.receiver import Receiver
from jamdetect.recordings.encoding import parse_encoding
from jamdetect.recordings.recording import Annotation, Break, Gap
from jamdetect.recordings.sigmf_meta import (
    MAX_METADATA_BYTES,
    Document,
    convert_metadata,
    list_sigmf_paths,
)

SIGMF_VERSION = "1.2.0"
# The namespaces that we write: our own, and that of arrays and bearings.
EXTENSIONS = [
    {"name": "jamdetect", "version": "1.0.0", "optional": True},
    {"name": "spatial", "version": "1.1.0", "optional": True},
]
# Global fields that are valid only for the file that the samples came from.
_SOURCE_FILE_FIELDS = (
    "core:collection",
    "core:dataset",
    "core:metadata_only",
    "core:sha512",
    "core:trailing_bytes",
)


class SigmfWriter:
    """Writes `path` (a meta, data or stem path) as a context manager.

    `annotations`, `breaks` and the extra global `fields` may be added to until the block ends.
    `datetime` is the time of the first sample, in RFC 3339 and UTC. `original` is the metadata of
    the recording that this one is made from, whose global fields and captures are kept.
    After an error, nothing is left and older files are untouched.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        receiver: Receiver,
        overwrite: bool = False,
        format: str = "cf32",
        fields: Mapping[str, Any] | None = None,
        annotations: Iterable[Annotation] = (),
        breaks: Iterable[Break] = (),
        datetime: str | None = None,
        original: Mapping[str, Any] | None = None,
    ) -> None:
        self.meta_path, self.data_path = list_sigmf_paths(Path(path))
        self.receiver = receiver
        self.fields = dict(fields or {})
        self.annotations, self.breaks = list(annotations), list(breaks)
        self.datetime = datetime
        self.sample_count = 0
        self._encoding = parse_encoding(format)
        self._overwrite, self._original = overwrite, original or {}

    def __enter__(self) -> "SigmfWriter":
        with ExitStack() as files:
            self._meta = files.enter_context(atomic_write(self.meta_path, self._overwrite))
            data = files.enter_context(atomic_write(self.data_path, self._overwrite))
            self._data = files.enter_context(data.open("wb"))
            files.push(self._write_metadata)
            self._files = files.pop_all()
        return self

    def write(self, samples: np.ndarray) -> None:
        """Append (channels, time) samples, with full scale at 1.0."""
        if samples.ndim != 2 or len(samples) != self.receiver.antennas:
            raise InputError(
                f"samples shaped {samples.shape}: expected ({self.receiver.antennas}, time)"
            )
        self._data.write(self._encoding.encode(samples).data)
        self.sample_count += samples.shape[1]

    def __exit__(
        self,
        exception_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._files.__exit__(exception_type, error, traceback)

    def _write_metadata(self, exception_type: object, *_: object) -> None:
        if exception_type is None:
            metadata = make_metadata(
                self.receiver, self._encoding.datatype, self.breaks, self._original
            )
            metadata["global"] |= self.fields
            if self.datetime is not None:
                metadata["captures"][0]["core:datetime"] = self.datetime
            self._meta.write_bytes(encode_metadata(add_annotations(metadata, self.annotations)))


def make_metadata(
    receiver: Receiver, datatype: str, breaks: Iterable[Break], original: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the metadata of a conforming dataset, without annotations.

    The fields of `original` that remain valid are kept.
    """
    header = {
        "core:version": SIGMF_VERSION,
        **_omit_keys(original.get("global", {}), _SOURCE_FILE_FIELDS),
        "core:datatype": datatype,
        "core:sample_rate": receiver.rate_hz,
        "core:num_channels": receiver.antennas,
    }
    captures = [
        _omit_keys(capture, ["core:header_bytes"]) for capture in original.get("captures", ())
    ]
    captures = captures or _make_captures(receiver.frequency_hz, breaks)
    if receiver.frequency_hz is not None:
        captures[0]["core:frequency"] = receiver.frequency_hz
    return {**original, "global": header, "captures": captures, "annotations": []}


def _omit_keys(fields: Mapping[str, Any], keys: Container[str]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def _make_captures(frequency_hz: float | None, breaks: Iterable[Break]) -> list[dict[str, Any]]:
    captures: dict[int, dict[str, Any]] = {}
    lost_count = 0
    for stream_break in [Gap(0, 0), *sorted(breaks, key=lambda stream_break: stream_break.sample)]:
        if isinstance(stream_break, Gap):
            # SigMF cannot say that a gap's length is unknown; one sample keeps it a gap.
            lost_count += 1 if stream_break.lost_samples is None else stream_break.lost_samples
        else:
            frequency_hz = stream_break.frequency_hz
        capture = captures[stream_break.sample] = {"core:sample_start": stream_break.sample}
        if frequency_hz is not None:
            capture["core:frequency"] = frequency_hz
        if lost_count:
            capture["core:global_index"] = stream_break.sample + lost_count
    return list(captures.values())


def add_annotations(
    metadata: Mapping[str, Any], new_annotations: Iterable[Annotation]
) -> dict[str, Any]:
    """Return `metadata` with more annotations, in order, and with our namespaces declared."""
    document = convert_metadata(metadata, Document)
    entries = [
        *metadata.get("annotations", ()),
        *map(document.make_annotation_entry, new_annotations),
    ]
    entries.sort(key=lambda entry: float(entry["core:sample_start"]))
    header = dict(metadata["global"])
    extensions = header.get("core:extensions") or []
    objects = [header, *metadata.get("captures", ()), *entries]
    namespaces = {key.partition(":")[0] for entry in objects for key in entry}
    if isinstance(extensions, list):
        namespaces -= {
            str(extension.get("name")) for extension in extensions if isinstance(extension, dict)
        }
        if missing := [extension for extension in EXTENSIONS if extension["name"] in namespaces]:
            header["core:extensions"] = [*extensions, *missing]
    return {"global": {}, "captures": [], **metadata} | {"global": header, "annotations": entries}


def encode_metadata(metadata: Mapping[str, Any]) -> bytes:
    """Return JSON that the reader accepts: indented, or compact if that would be too large."""
    layouts: list[dict[str, Any]] = [{"indent": 2}, {"separators": (",", ":")}]
    for layout in layouts:
        text = json.dumps(
            metadata, ensure_ascii=False, default=lambda value: value.tolist(), **layout
        )
        # A lone surrogate has no UTF-8, but its backslash escape is valid JSON.
        encoded = f"{text}\n".encode(errors="backslashreplace")
        if len(encoded) <= MAX_METADATA_BYTES:
            return encoded
    raise InputError(
        f"metadata with {len(metadata['annotations']):,} annotations would exceed the limit of "
        f"{MAX_METADATA_BYTES >> 20} MiB, so nothing was written: split the recording"
    )
