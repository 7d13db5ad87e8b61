"""Telling a power survey from recorded IQ, for the commands that take both."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings.compression import (
    DECOMPRESSION_ERRORS,
    open_decompressed,
    strip_compression_suffix,
)
from jamdetect.recordings.file_names import parse_file_name
from jamdetect.recordings.opening import PathLike, find_reader, name_errors, open_recording
from jamdetect.recordings.raw import is_pipe
from jamdetect.recordings.recording import Recording
from jamdetect.recordings.survey import Survey, open_survey
from jamdetect.recordings.survey_rows import NotSurveyError, has_survey_rows

PROBE_BYTES = 1 << 16


def open_input(
    source: PathLike | Sequence[PathLike] | np.ndarray, **options: Any
) -> Recording | Survey:
    """Open a power survey, or else pass the arguments to `open_recording`."""
    path = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if not isinstance(path, str | os.PathLike):
        return open_recording(source, **options)
    path = Path(path)
    has_options = any(value is not None for value in options.values())
    with name_errors(path):
        survey = _try_open_survey(path, has_options)
    if survey is None:
        return open_recording(source, **options)
    if has_options:
        survey.notes.append("it is a power survey, so the options for IQ samples are ignored")
    return survey


def is_survey_file(path: Path) -> bool:
    """Return whether the content of a regular file is that of a power survey."""
    try:
        with open_decompressed(path) as file:
            return find_reader(path) is None and has_survey_rows(file.read(PROBE_BYTES))
    except (OSError, *DECOMPRESSION_ERRORS):  # Opening it reports the error.
        return False


def _try_open_survey(path: Path, has_options: bool) -> Survey | None:
    if not is_pipe(path):
        is_csv = strip_compression_suffix(path).suffix.lower() == ".csv"
        return open_survey(path) if is_csv or is_survey_file(path) else None
    # A pipe cannot be probed. Without a format it cannot be read as IQ either.
    if has_options or parse_file_name(path).format is not None:
        return None
    try:
        return open_survey(path)
    except NotSurveyError as error:
        raise InputError(
            "it has no metadata: give --format and --rate, unless it is a power survey's CSV"
        ) from error
