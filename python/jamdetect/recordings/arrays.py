"""NumPy arrays, in memory and in `.npy` files. The longer axis is time."""

from pathlib import Path
from tokenize import TokenError

import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings.encoding import Encoding
from jamdetect.recordings.file_names import parse_file_name
from jamdetect.recordings.overrides import Overrides
from jamdetect.recordings.recording import Gap, Recording
from jamdetect.recordings.sources import ArraySource, FileSource, Source, Span, StackedSource


def _find_time_axis(shape: tuple[int, ...], dtype: np.dtype, overrides: Overrides) -> int:
    if dtype.kind not in "cfiu" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
        raise InputError(f"it holds {dtype.name} values: expected complex64 or complex128")
    overrides.require_domain(dtype.kind != "c", f"the type {dtype.name}")
    if len(shape) != 2 or min(shape) < 0:
        raise InputError(f"its shape is {shape}: expected (time,), (channels, time) or the reverse")
    if 0 in shape:
        raise InputError("it holds no samples")
    return int(shape[1] >= shape[0])


def open_array(array: np.ndarray, overrides: Overrides) -> Recording:
    array = np.atleast_2d(array)
    time_axis = _find_time_axis(array.shape, array.dtype, overrides)
    source = ArraySource(array if time_axis else array.T)
    overrides.require_channels(source.channel_count)
    if overrides.rate_hz is None:
        raise InputError("the sample rate is not stated: give rate_hz")
    return Recording("array", overrides.resolve_receiver([], source.channel_count), source)


def open_npy(path: Path, content: Span, overrides: Overrides) -> Recording:
    """Read the file in chunks: mapping it would let memory grow with its length."""
    try:
        with content.path.open("rb") as file:
            if np.lib.format.read_magic(file) == (1, 0):
                shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
            else:
                shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(file)
            data = content.slice_bytes(file.tell())
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InputError("its .npy header is damaged or missing") from error
    shape = (1, *shape) if len(shape) == 1 else shape[:: -1 if fortran_order else 1]
    time_axis = _find_time_axis(shape, dtype, overrides)
    sample_count, channel_count = shape[time_axis], shape[1 - time_axis]
    encoding = Encoding(np.empty(0, dtype).real.dtype, is_real=dtype.kind != "c")
    if overrides.format is not None and not encoding.has_name(overrides.format):
        raise InputError(f"it holds {encoding.datatype}, not {overrides.format}: drop --format")
    overrides.require_channels(channel_count)
    notes: list[str] = []
    name_metadata = parse_file_name(path)
    receiver = overrides.resolve_receiver(
        notes, channel_count, name_metadata.rate_hz, name_metadata.frequency_hz
    )
    row_bytes = sample_count * encoding.sample_bytes
    source: Source
    if time_axis == 0 or channel_count == 1:
        source = FileSource(
            [data.slice_bytes(0, channel_count * row_bytes)], encoding, channel_count
        )
    else:
        rows = [
            data.slice_bytes(channel * row_bytes, row_bytes) for channel in range(channel_count)
        ]
        source = StackedSource([FileSource([span], encoding, 1) for span in rows])
    truncation = None
    if (read_count := source.sample_count or 0) != sample_count:
        truncation = Gap(read_count, sample_count - read_count)
        notes.append(f"truncated: {read_count:,} of its {sample_count:,} samples are present")
    return Recording(str(path), receiver, source, notes=notes, truncation=truncation)
