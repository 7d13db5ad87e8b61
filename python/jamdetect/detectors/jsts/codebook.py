"""Reads and validates a base station's spreading codes."""

import numpy as np

from jamdetect.errors import InputError

MAX_CHIP_COUNT = 256
MAX_DEVICE_COUNT = 65_536


def read_codebook(path: object) -> np.ndarray:
    """Return the codes in a `.npy` file, shaped (chips, devices), each scaled to unit norm."""
    try:
        stored_codes = np.lib.format.open_memmap(str(path), mode="r")
    except OSError as error:
        raise InputError(f"cannot read codebook {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"codebook {path} is not a complete numeric .npy file") from error
    if stored_codes.ndim != 2 or stored_codes.dtype.kind not in "ifc":
        raise InputError(
            f"codebook {path} must be a signed numeric array shaped (chips, devices), "
            f"got {stored_codes.dtype} shaped {stored_codes.shape}"
        )
    chip_count, device_count = stored_codes.shape
    if not (2 <= chip_count <= MAX_CHIP_COUNT and 1 <= device_count <= MAX_DEVICE_COUNT):
        raise InputError(
            f"codebook {path} must have 2 to {MAX_CHIP_COUNT} chips (rows) and 1 to "
            f"{MAX_DEVICE_COUNT} devices (columns), got {chip_count} chips and "
            f"{device_count} devices"
        )
    codes = np.array(stored_codes, np.complex128)
    norms = np.linalg.norm(codes, axis=0)
    invalid_indices = np.flatnonzero(~np.isfinite(norms) | (norms == 0))
    if len(invalid_indices):
        raise InputError(
            f"codebook {path} must have finite, non-zero codes, "
            f"got norm {norms[invalid_indices[0]]:g} in column {invalid_indices[0]}"
        )
    return (codes / norms).astype(np.complex64)
