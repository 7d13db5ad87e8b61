"""Finding the recordings among the files and directories that a user names."""

import codecs
import os
import re
import stat
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from jamdetect.errors import InputError
from jamdetect.recordings.encoding import is_format
from jamdetect.recordings.file_meta import find_detached_header
from jamdetect.recordings.inputs import is_survey_file
from jamdetect.recordings.opening import find_main_file, find_reader
from jamdetect.recordings.raw import STANDARD_INPUT, find_portapack_side_file
from jamdetect.recordings.sigmf_meta import COLLECTION_SUFFIX, DATA_SUFFIX, META_SUFFIX
from jamdetect.recordings.sigmf_reader import list_referenced_files

# Extensions that suggest samples but no format. Such files are reported, not silently skipped.
_AMBIGUOUS_EXTENSIONS = (".bin", ".dat", ".data", ".iq", ".raw", DATA_SUFFIX)
# Binary files that accompany recordings. A file of any other kind may hold samples.
_SIDE_FILE_EXTENSIONS = (
    *(".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".ico"),
    *(".pdf", ".doc", ".docx", ".odt", ".xls", ".xlsx", ".ods", ".pptx"),
    *(".pyc", ".profile", ".state"),
)
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_TEXT_PROBE_BYTES = 4096


def find_recordings(paths: Iterable[Path]) -> list[Path]:
    """Return one path for each recording that is named, or is in or below a named directory."""
    files: list[Path] = []
    for path in paths:
        with suppress(OSError):  # Opening it reports the error.
            path = find_main_file(path)
        if not os.path.isdir(path):  # noqa: PTH112 (unlike Path.is_dir, it never raises)
            files.append(path)
        elif descendants := sorted(_walk_recording_files(path)):
            files += map(find_main_file, descendants)
        else:
            raise InputError(f"{path} holds no recordings")
    if len(files) == 1:
        return files
    component_files = {part for path in files for part in _list_component_files(path)}
    return [path for path in dict.fromkeys(files) if path not in component_files]


def list_recording_files(paths: Iterable[Path]) -> list[Path]:
    """Return every file that is read for the recordings at `paths`: metadata and samples."""
    files = []
    for path in paths:
        with suppress(OSError):  # Opening it reports the error.
            path = find_main_file(path)
        # Standard input may be redirected from a file.
        files.append(Path("/dev/stdin") if path == STANDARD_INPUT else path)
        for part in _list_component_files(path):
            files += [part, *_list_component_files(part)]
    return files


def _walk_recording_files(directory: Path) -> Iterator[Path]:
    def raise_input_error(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}") from error

    visited_directories = {directory.resolve()}
    for parent, directories, names in os.walk(
        directory, onerror=raise_input_error, followlinks=True
    ):
        for name in sorted(directories):
            target = Path(parent, name).resolve()
            if name.startswith(".") or target in visited_directories:
                directories.remove(name)
            else:
                visited_directories.add(target)
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from filter(_may_be_recording, paths)


def _may_be_recording(path: Path) -> bool:
    suffix = path.suffix.lower()
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            return False
        if find_reader(path) or is_format(suffix[1:]) or suffix in _AMBIGUOUS_EXTENSIONS:
            return True
        if _is_text(path):
            return is_survey_file(path)
        return not (suffix in _SIDE_FILE_EXTENSIONS or _is_profile(path))
    except OSError:  # Such as a broken link. Opening it reports the error.
        return True


def _is_text(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_TEXT_PROBE_BYTES)
    encoding = "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    text = head.decode(encoding, errors="replace")
    # A few invalid bytes are accented letters in another encoding.
    return not _CONTROL_CHARACTER.search(text) and text.count("\ufffd") <= len(text) // 10


def _is_profile(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return "header.npy" in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _list_component_files(path: Path) -> list[Path]:
    """Return the files that are read through `path`, and so are not separate recordings."""
    with suppress(InputError, OSError):
        if path.suffix.lower() in (META_SUFFIX, COLLECTION_SUFFIX):
            return [part for part in list_referenced_files(path) if part != path]
        if headers := find_detached_header(path):
            return [headers.path]
        if side_path := find_portapack_side_file(path):
            return [side_path]
    return []
