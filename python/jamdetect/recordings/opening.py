"""Choosing a reader by a file's name or its first bytes."""

import os
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from jamdetect.errors import InputError, prefix_errors
from jamdetect.recordings.antennas import stack_recordings
from jamdetect.recordings.arrays import open_array
from jamdetect.recordings.compression import strip_compression_suffix, unpack_file
from jamdetect.recordings.file_meta import HEADER_SUFFIX, find_detached_header, has_file_meta
from jamdetect.recordings.overrides import Overrides
from jamdetect.recordings.raw import get_display_name, is_pipe, open_raw
from jamdetect.recordings.recording import Recording
from jamdetect.recordings.sigmf_meta import (
    COLLECTION_SUFFIX,
    DATA_SUFFIX,
    META_SUFFIX,
    make_sigmf_path,
)

PathLike = str | os.PathLike[str]

# Readers by file name suffix, imported on first use. These find their files themselves.
SIGMF_READERS = {
    (META_SUFFIX, COLLECTION_SUFFIX): "sigmf_reader:open_sigmf",
    (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip"): "archive:open_archive",
}
# These are given one file's content, which may have been compressed. Any other file is raw IQ.
CONTENT_READERS = {
    (".wav", ".rf64"): "wav:open_wav",
    (".npy",): "arrays:open_npy",
    (".sdriq",): "sdriq:open_sdriq",
}


def open_recording(
    source: PathLike | Sequence[PathLike] | np.ndarray,
    format: str | None = None,
    rate_hz: float | None = None,
    channels: int | None = None,
    frequency_hz: float | None = None,
    intermediate_frequency_hz: float | None = None,
) -> Recording:
    """Open a file, `-` for standard input, one file for each antenna, or a complex array.

    The other arguments supply what the source does not state, and override what it does.
    With `intermediate_frequency_hz`, the source is real-valued, and is converted to IQ.
    """
    overrides = Overrides(format, rate_hz, channels, frequency_hz, intermediate_frequency_hz)
    recording = _open_source(source, overrides)
    if intermediate_frequency_hz is None:
        return recording
    from jamdetect.recordings.downconversion import downconvert_recording

    return downconvert_recording(recording, intermediate_frequency_hz)


def _open_source(
    source: PathLike | Sequence[PathLike] | np.ndarray, overrides: Overrides
) -> Recording:
    if isinstance(source, np.ndarray):
        with prefix_errors("array"):
            return open_array(source, overrides)
    candidates = [source] if isinstance(source, str | os.PathLike) else source
    if not all(isinstance(path, str | os.PathLike) for path in candidates):
        raise InputError("expected a path, a list of paths or one NumPy array of samples")
    paths = [Path(path) for path in candidates]
    if not paths:
        raise InputError("source is empty: expected at least one path")
    if len(paths) == 1:
        return _open_file(paths[0], overrides)
    parts = [_open_file(path, replace(overrides, channels=None)) for path in paths]
    recording = stack_recordings(f"{paths[0]} and {len(paths) - 1} more", parts)
    if overrides.channels not in (None, channel_count := recording.receiver.antennas):
        raise InputError(f"the files hold {channel_count} channels, not {overrides.channels}")
    return recording


def find_reader(
    path: Path, readers: dict[tuple[str, ...], str] = SIGMF_READERS | CONTENT_READERS
) -> str | None:
    name = path.name.lower()
    return next((reader for suffixes, reader in readers.items() if name.endswith(suffixes)), None)


def find_main_file(path: Path) -> Path:
    """Return the file by which a recording is opened: SigMF's metadata, or File Meta's samples."""
    suffix = path.suffix.lower()
    if suffix == HEADER_SUFFIX and find_detached_header(path.with_suffix("")):
        return path.with_suffix("")
    if suffix == DATA_SUFFIX or not (path.is_file() or is_pipe(path) or suffix == META_SUFFIX):
        suffixes = (META_SUFFIX, COLLECTION_SUFFIX, ".sigmf", META_SUFFIX.upper())
        candidates = (make_sigmf_path(path, each) for each in suffixes)
        return next(filter(Path.is_file, candidates), path)
    return path


@contextmanager
def name_errors(path: Path) -> Iterator[None]:
    """Raise the errors of reading `path` as an `InputError` that begins with its name."""
    with prefix_errors(get_display_name(path)):
        try:
            yield
        except OSError as error:
            raise InputError(error.strerror or str(error)) from error


def _open_file(path: Path, overrides: Overrides) -> Recording:
    with name_errors(path):
        path = find_main_file(path)
    with name_errors(path):
        if is_pipe(path):
            return open_raw(path, None, overrides)
        if path.is_dir():
            raise InputError("it is a directory: name a recording")
        if not path.stat().st_size:
            raise InputError("it is empty")
        if reader := find_reader(path, SIGMF_READERS):
            recording = _import_reader(reader)(path, overrides)
        else:
            recording = replace(_open_content(path, overrides), name=str(path))
        if not recording.samples:
            raise InputError("it holds no samples")
    return recording


def _open_content(path: Path, overrides: Overrides) -> Recording:
    content, unpacked_path = unpack_file(path), strip_compression_suffix(path)
    reader = find_reader(unpacked_path, CONTENT_READERS) or (
        "file_meta:open_file_meta" if has_file_meta(unpacked_path, content) else "raw:open_raw"
    )
    return _import_reader(reader)(unpacked_path, content, overrides)


def _import_reader(name: str) -> Callable[..., Recording]:
    return pkgutil.resolve_name(f"{__package__}.{name}")
