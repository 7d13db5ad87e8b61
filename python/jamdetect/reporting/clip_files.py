"""Read access to the clips of `--record`, for a server."""

import math
from datetime import datetime, timezone
from pathlib import Path

from jamdetect.errors import InputError
from jamdetect.live.clips import list_clip_files
from jamdetect.live.recorder import MAX_CLIP_SECONDS
from jamdetect.recordings.sigmf_meta import (
    DATA_SUFFIX,
    META_SUFFIX,
    Document,
    convert_metadata,
    load_json,
)
from jamdetect.recordings.sources import Span
from jamdetect.reporting.protocol import MAX_CLIP_CHUNK_BYTES, ClipFile, FindClips, ReadClip


def find_clip_files(directory: Path, request: FindClips) -> list[ClipFile]:
    """Return the files of the complete clips that annotate the requested event."""
    paths = [
        path.with_suffix(suffix)
        for path in sorted(list_clip_files(directory))
        if path.suffix == META_SUFFIX and _is_clip_of_event(path, request)
        for suffix in (META_SUFFIX, DATA_SUFFIX)
    ]
    return [ClipFile(name=path.name, size_bytes=path.stat().st_size) for path in paths]


def read_clip_chunk(directory: Path, request: ReadClip) -> bytes:
    """Return the next bytes of a file that `find_clip_files` can list, and of no other."""
    for path in list_clip_files(directory):
        if path.name == request.name:
            with path.open("rb") as file:
                file.seek(request.offset)
                return file.read(MAX_CLIP_CHUNK_BYTES)
    raise InputError(f"there is no clip {request.name!r}")


def _is_clip_of_event(meta_path: Path, request: FindClips) -> bool:
    try:
        timestamp = datetime.strptime(meta_path.name.split("-")[1], "%Y%m%dT%H%M%S%fZ")
    except ValueError:
        return False
    clip_time = timestamp.replace(tzinfo=timezone.utc).timestamp()
    if not request.start_time - MAX_CLIP_SECONDS <= clip_time <= request.stop_time:
        return False
    metadata = load_json(Span.from_file(meta_path))
    rate_hz = convert_metadata(metadata, Document).header.sample_rate or math.inf
    # Event ids restart in each run, and a clip of the previous run can be this recent.
    return any(
        annotation.get("jamdetect:id") == request.id
        and clip_time + annotation["core:sample_start"] / rate_hz > request.start_time - 1
        for annotation in metadata.get("annotations", ())
    )
