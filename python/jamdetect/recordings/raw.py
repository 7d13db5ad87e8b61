"""Headerless samples in a file or a pipe. Metadata is in the name, or in a side file."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import cast

from jamdetect.errors import InputError
from jamdetect.recordings.file_names import FileNameMetadata, parse_file_name
from jamdetect.recordings.overrides import Overrides, make_truncation_note, open_file_source
from jamdetect.recordings.plausibility import PROBE_BYTES, check_signature
from jamdetect.recordings.recording import Recording
from jamdetect.recordings.sources import PipeSource, Source, Span

STANDARD_INPUT = Path("-")

# PortaPack writes NAME.TXT beside NAME.C16 or NAME.C8.
_PORTAPACK_SUFFIXES = (".c16", ".c8")
_PORTAPACK_FIELD = re.compile(rb"(sample_rate|center_frequency)=(\d{1,12})\s*$", re.MULTILINE)
_MAX_SIDE_FILE_BYTES = 4096


def find_portapack_side_file(path: Path) -> Path | None:
    if path.suffix.lower() not in _PORTAPACK_SUFFIXES:
        return None
    return next(filter(Path.is_file, map(path.with_suffix, (".TXT", ".txt"))), None)


def _read_metadata(path: Path) -> FileNameMetadata:
    metadata = parse_file_name(path)
    if (side_path := find_portapack_side_file(path)) is None:
        return metadata
    text = Span.from_file(side_path).slice_bytes(0, _MAX_SIDE_FILE_BYTES).read()
    fields = {key: float(value) for key, value in _PORTAPACK_FIELD.findall(text)}
    return metadata._replace(
        rate_hz=fields.get(b"sample_rate", metadata.rate_hz),
        frequency_hz=fields.get(b"center_frequency", metadata.frequency_hz),
    )


def open_raw(path: Path, content: Span | None, overrides: Overrides) -> Recording:
    """Open the samples in `content`, or with None in the pipe `path`."""
    if content is not None:
        check_signature(content.slice_bytes(0, PROBE_BYTES).read())
    metadata = _read_metadata(path)
    if {metadata.format, metadata.rate_hz, overrides.format, overrides.rate_hz} == {None}:
        raise InputError("it has no metadata: give --format and --rate")
    notes: list[str] = []
    encoding = overrides.resolve_encoding(metadata.format, notes)
    receiver = overrides.resolve_receiver(notes, None, metadata.rate_hz, metadata.frequency_hz)
    source: Source
    if content is None:
        source = PipeSource(
            make_pipe_opener(path),
            encoding,
            receiver.antennas,
            lambda byte_count: notes.append(make_truncation_note(byte_count)),
        )
    else:
        source = open_file_source([content], encoding, receiver.antennas, notes)
    return Recording(get_display_name(path), receiver, source, notes=notes)


def is_pipe(path: Path) -> bool:
    return path == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


def get_display_name(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def make_pipe_opener(path: Path) -> Callable[[], AbstractContextManager[io.BufferedIOBase]]:
    if path != STANDARD_INPUT:
        return lambda: path.open("rb")
    if sys.stdin.isatty():
        raise InputError("it is a terminal: pipe samples into it, or name a file")
    return _open_standard_input


@contextmanager
def _open_standard_input() -> Iterator[io.BufferedIOBase]:
    # Without this reference, Python closes it at exit, which aborts if a thread is reading.
    stdin = sys.stdin
    yield cast(io.BufferedIOBase, stdin.buffer)
