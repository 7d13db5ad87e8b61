"""Detection of samples that are read in the wrong format, from their histogram.

The I and Q values of a receiver are concentrated around zero. With the wrong signedness they lie
near full scale instead, and with the wrong size or byte order they are spread evenly. Either looks
like strong noise, which would hide a jammer.
"""

from collections.abc import Sequence

import numpy as np

from jamdetect.errors import InputError
from jamdetect.recordings.encoding import Encoding, parse_encoding
from jamdetect.recordings.survey_rows import has_survey_rows

PROBE_BYTES = 1 << 14
# Smallest probe whose histogram is reliable.
MIN_PROBE_BYTES = 1 << 12
# Lowest ratio of the values within a quarter of full scale to those beyond three quarters. It is
# 1 for an even spread, and 5 for Gaussian noise with a standard deviation of 0.44 of full scale.
MIN_CONCENTRATION_RATIO = 5.0
# Lowest fraction of the values that must have each sign, in a format that is suggested.
MIN_SIGN_FRACTION = 0.02
# Clipping gives the two extreme codes this many times more values than their neighbors, and at
# least MIN_CLIPPED_FRACTION of all values.
MIN_CLIPPING_RATIO = 20
MIN_CLIPPED_FRACTION = 0.01

_CANDIDATE_FORMATS = ("cf32", "ci8", "cu8", "ci16", "ci16_be", "cu16", "ci32")
# The first bytes of formats that have no reader, or have one only under their own suffix.
_SIGNATURES = {
    b"\x1f\x8b\x08": "gzip",
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"BZh91AY": "bzip2",
    b"PK\x03\x04": "ZIP",
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"\x89HDF\r\n": "HDF5",
    b"MATLAB": "MATLAB",
    b"fLaC": "FLAC",
    b"OggS": "Ogg",
}


def check_signature(head: bytes) -> None:
    """Raise `InputError` if `head`, the start of a file, shows that it is not raw IQ."""
    if has_survey_rows(head):
        raise InputError(
            "it is a power survey, not IQ: `detect` and `learn` read it, without --format or --rate"
        )
    for signature, name in _SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(f"its format is {name}: unpack it, or convert it to SigMF or raw IQ")


def check_encoding(probes: Sequence[bytes], encoding: Encoding) -> None:
    """Raise `InputError` if no probe looks like IQ in `encoding`, and one does in another format.

    Each probe starts at a sample boundary.
    """
    if encoding.is_real:
        return
    if encoding.component.kind == "f":
        return  # Integers that are read as floats are not finite, which the monitor reports.
    probes = [probe for probe in probes if len(probe) >= MIN_PROBE_BYTES and any(probe)]
    # Values that are clipped with one signedness look like weak noise with the other.
    components = [np.dtype(encoding.component.str.replace(*kinds)) for kinds in ("iu", "ui")]
    probes = [probe for probe in probes if not any(_is_clipped(probe, each) for each in components)]
    if any(_is_concentrated(_decode_probe(probe, encoding)) for probe in probes):
        return
    candidates = sorted(
        map(parse_encoding, _CANDIDATE_FORMATS),
        key=lambda candidate: candidate.sample_bytes != encoding.sample_bytes,
    )
    for candidate in candidates:
        if any(_is_like_noise(_decode_probe(probe, candidate)) for probe in probes):
            raise InputError(
                f"its values are implausible as {encoding.datatype}, but not as "
                f"{candidate.datatype}: give --format {candidate.datatype}"
            )


def _is_clipped(probe: bytes, component: np.dtype) -> bool:
    values = np.frombuffer(probe, component, len(probe) // component.itemsize)
    limits = np.iinfo(component)
    extreme_fraction = np.isin(values, (limits.min, limits.max)).mean()
    neighbor_fraction = np.isin(values, (limits.min + 1, limits.max - 1)).mean()
    return extreme_fraction > max(MIN_CLIPPING_RATIO * neighbor_fraction, MIN_CLIPPED_FRACTION)


def _decode_probe(probe: bytes, encoding: Encoding) -> np.ndarray:
    """Return the values shaped (samples, 2), with full scale at 1."""
    stored = np.frombuffer(probe, np.uint8, len(probe) - len(probe) % encoding.sample_bytes)
    samples = encoding.decode(stored, np.empty(len(stored), np.float32))
    return samples.view(np.float32).reshape(-1, 2)


def _is_concentrated(values: np.ndarray) -> bool:
    magnitudes = np.abs(values)
    inner_counts, outer_counts = np.sum(magnitudes < 0.25, 0), np.sum(~(magnitudes < 0.75), 0)
    return bool(np.all(inner_counts > MIN_CONCENTRATION_RATIO * outer_counts))


def _is_like_noise(values: np.ndarray) -> bool:
    """Return whether the values have both signs, and a histogram with a single peak near zero."""
    if not _is_concentrated(values):
        return False
    counts, _ = np.histogram(np.abs(values[np.isfinite(values)]), bins=8, range=(0, 1))
    sign_fractions = np.mean(values > 0, axis=0), np.mean(values < 0, axis=0)
    return bool(counts.argmax() == 0 and np.min(sign_fractions) >= MIN_SIGN_FRACTION)
