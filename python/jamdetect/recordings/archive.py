"""SigMF archives. A member's name is only ever a key: nothing is written under it."""

import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TypeVar

from jamdetect.errors import InputError
from jamdetect.recordings.compression import DECOMPRESSION_ERRORS, ExtractionFile, unpack_file
from jamdetect.recordings.overrides import Overrides
from jamdetect.recordings.recording import Recording
from jamdetect.recordings.sigmf_meta import COLLECTION_SUFFIX, META_SUFFIX
from jamdetect.recordings.sigmf_reader import read_sigmf
from jamdetect.recordings.sources import Span

MAX_MEMBER_COUNT = 1000

_CORRUPTION_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    *DECOMPRESSION_ERRORS,
    ValueError,
    RuntimeError,  # An encrypted zip, or one packed by an unknown method.
)
Member = TypeVar("Member")
Members = dict[PurePosixPath, Span]


def open_archive(path: Path, overrides: Overrides) -> Recording:
    """Open the one recording or collection in an archive. A plain tar is read in place."""
    try:
        members = _index_members(path)
    except _CORRUPTION_ERRORS as error:
        raise InputError(f"the archive is damaged: {error}") from error
    # macOS adds a `._` metadata file for each file.
    names = [name for name in members if not name.name.startswith("._")]
    metadata_paths = [name for name in names if name.suffix.lower() == COLLECTION_SUFFIX]
    metadata_paths = metadata_paths or [
        name for name in names if name.suffix.lower() == META_SUFFIX
    ]
    if not metadata_paths:
        raise InputError(f"the archive holds no {META_SUFFIX} file")
    if len(metadata_paths) > 1:
        raise InputError(
            f"the archive holds {len(metadata_paths)} recordings: unpack it, and name the directory"
        )
    return replace(read_sigmf(members.get, metadata_paths[0], overrides), name=str(path))


def _index_members(path: Path) -> Members:
    if path.suffix.lower() == ".zip":
        extraction_file = ExtractionFile(path.stat().st_size)
        with zipfile.ZipFile(path) as compressed:
            return {
                PurePosixPath(entry.filename): extraction_file.append_stream(compressed.open(entry))
                for entry in _limit_member_count(compressed.infolist())
            }
    tar_span = unpack_file(path)
    with tarfile.open(tar_span.path, "r:") as tar:
        return {
            PurePosixPath(entry.name): tar_span.slice_bytes(entry.offset_data, entry.size)
            for entry in _limit_member_count(tar)
            if entry.isfile() and not entry.issparse()
        }


def _limit_member_count(members: Iterable[Member]) -> Iterator[Member]:
    for count, member in enumerate(members, 1):
        if count > MAX_MEMBER_COUNT:
            raise InputError(f"the archive holds more than the limit of {MAX_MEMBER_COUNT} files")
        yield member
