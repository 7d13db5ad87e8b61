"""A site's trained reference, and its file format: NumPy's .npz, without pickles."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from jamdetect.errors import InputError, ProfileError
from jamdetect.files import atomic_write
from jamdetect.receiver import Receiver
from jamdetect.units import format_hz

FORMAT = "jamdetect-profile"
VERSION = 1
# The header key under which `is_reference_trusted` is stored.
TRUSTED_KEY = "vouched"
# Band N after the first is stored like the first, under this prefix and N.
BANDS_PREFIX = "bands"
MAX_PROFILE_BANDS = 128
# The detector's name in the profile and the summary of a power survey.
SURVEY_DETECTOR = "survey"
MAX_UNPACKED_BYTES = 1 << 30
# Maximum differences in sample rate and in center frequency, as fractions of the sample rate.
RATE_TOLERANCE = 1e-4
FREQUENCY_TOLERANCE = 1e-3


@dataclass(frozen=True)
class ProfileHeader:
    """The training parameters.

    `is_reference_trusted` is true if the user declared the training data clean.
    """

    receiver: Receiver
    detector: str
    detector_options: dict[str, Any]
    frame_length: int
    is_reference_trusted: bool


@dataclass(frozen=True)
class Profile(ProfileHeader):
    """A header with named arrays: `map/…`, `detector/…`, `clean_scores` and `training/…`.

    These describe its first band. `other_bands` holds a profile for each further tuning.
    """

    arrays: Mapping[str, np.ndarray] = field(repr=False, compare=False)
    other_bands: tuple["Profile", ...] = ()

    @property
    def bands(self) -> list["Profile"]:
        """A profile for each band."""
        return [replace(self, other_bands=()), *self.other_bands]

    def find_band(self, receiver: Receiver) -> "Profile | None":
        """Return the profile of the band that `receiver` is tuned to, if there is one."""
        return next((band for band in self.bands if is_same_tuning(band.receiver, receiver)), None)

    def add_arrays(self, prefix: str, arrays: Mapping[str, np.ndarray]) -> "Profile":
        """Return a copy that has `arrays` too, under `prefix`."""
        named_arrays = {f"{prefix}/{name}": array for name, array in arrays.items()}
        return replace(self, arrays={**self.arrays, **named_arrays})

    def get_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """Return the arrays under `prefix/`, keyed by their names without it."""
        key_prefix = f"{prefix}/"
        return {
            key.removeprefix(key_prefix): array
            for key, array in self.arrays.items()
            if key.startswith(key_prefix)
        }

    def require_iq(self) -> None:
        """Raise `ProfileError` if the profile is that of a power survey."""
        if self.detector == SURVEY_DETECTOR:
            raise ProfileError("the profile was learned from a power survey: learn one from IQ")

    def check_compatibility(self, receiver: Receiver, detector: str) -> None:
        """Raise `ProfileError` if `receiver` or `detector` does not match the profile."""
        self.require_iq()
        band = self.find_band(receiver) or self
        if difference := describe_tuning_mismatch(band.receiver, receiver):
            raise ProfileError(f"the profile was learned {difference}: learn one for this input")
        if detector != band.detector:
            raise ProfileError(f"the profile is for the {band.detector} detector, not {detector}")


def merge_profiles(profiles: Iterable[Profile]) -> Profile:
    """Return the bands of `profiles` as one profile. Of two with one tuning, the later is kept.

    The first band stays first. Beyond MAX_PROFILE_BANDS, the earliest of the others are dropped.
    """
    first, *bands = (band for profile in profiles for band in profile.bands)
    others: list[Profile] = []
    for band in bands:
        if is_same_tuning(first.receiver, band.receiver):
            first = band
        else:
            others = [each for each in others if not is_same_tuning(each.receiver, band.receiver)]
            others.append(band)
    return replace(first, other_bands=tuple(others[1 - MAX_PROFILE_BANDS :]))


def is_same_tuning(old: Receiver, new: Receiver) -> bool:
    """Return whether training on `old` is valid for `new`."""
    return _is_same_frequency(old, new) and describe_tuning_mismatch(old, new) is None


def _is_same_frequency(old: Receiver, new: Receiver) -> bool:
    if old.frequency_hz is None or new.frequency_hz is None:
        return True
    return abs(old.frequency_hz - new.frequency_hz) <= FREQUENCY_TOLERANCE * old.rate_hz


def describe_tuning_mismatch(old: Receiver, new: Receiver) -> str | None:
    """Describe the difference that invalidates training on `old` for `new`, or return None."""
    if old.antennas != new.antennas:
        return f"with {old.antennas} antennas (channels), not {new.antennas}"
    if abs(old.rate_hz - new.rate_hz) > RATE_TOLERANCE * old.rate_hz:
        return f"at a sample rate of {old.rate_hz:.0f} S/s, not {new.rate_hz:.0f} S/s"
    if _is_same_frequency(old, new):
        return None
    old_text, new_text = (format_hz(each.frequency_hz or 0) for each in (old, new))
    return f"at a frequency of {old_text}, not {new_text}"


def _pack_band(band: Profile) -> dict[str, np.ndarray]:
    fields = {**vars(band), "receiver": vars(band.receiver)}
    del fields["arrays"], fields["other_bands"]
    fields[TRUSTED_KEY] = fields.pop("is_reference_trusted")
    header = json.dumps({"format": FORMAT, "version": VERSION, **fields}, default=str)
    return {**band.arrays, "header": np.frombuffer(header.encode(), np.uint8)}


def _unpack_band(arrays: dict[str, np.ndarray], path: Path | str) -> Profile:
    import msgspec

    fields = msgspec.json.decode(arrays.pop("header").tobytes(), type=dict)
    if fields.get("format") != FORMAT:
        raise ValueError("its header has another format name")
    if (version := fields.get("version")) != VERSION:
        raise ProfileError(f"{path} has profile version {version}; this release reads {VERSION}")
    fields["is_reference_trusted"] = fields.pop(TRUSTED_KEY)
    return Profile(**vars(msgspec.convert(fields, ProfileHeader)), arrays=arrays)


def _split_bands(arrays: Mapping[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """Return the arrays of each band, with the first band's first."""
    bands: dict[str, dict[str, np.ndarray]] = {"": {}}
    for key, array in arrays.items():
        index, name = key.split("/", 2)[1:] if key.startswith(f"{BANDS_PREFIX}/") else ("", key)
        bands.setdefault(index, {})[name] = array
    if len(bands) > MAX_PROFILE_BANDS:
        raise ValueError(f"it has {len(bands)} bands, over {MAX_PROFILE_BANDS}")
    return list(bands.values())


def save_profile(profile: Profile, path: Path | str) -> None:
    """Write a profile, so that an interruption leaves the old file intact."""
    arrays: dict[str, Any] = _pack_band(profile)
    for index, band in enumerate(profile.other_bands, 1):
        arrays |= {f"{BANDS_PREFIX}/{index}/{key}": each for key, each in _pack_band(band).items()}
    # On a full disk, savez would leave its archive open and raise again in its finalizer.
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    try:
        with atomic_write(Path(path)) as temporary_path:
            temporary_path.write_bytes(buffer.getbuffer())
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def check_replaceable(path: Path) -> None:
    """Raise `InputError` if saving a profile to `path` would destroy another kind of file."""
    if path.is_file() and path.stat().st_size:
        try:
            load_profile(path)
        except ProfileError as error:
            raise InputError(f"{path} exists and is not a profile: choose another name") from error


def load_profile(path: Path | str) -> Profile:
    """Read a profile. Nothing in the file is executed."""
    import msgspec

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to more than 1 GiB")
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
        first, *others = (_unpack_band(each, path) for each in _split_bands(arrays))
    except FileNotFoundError as error:
        raise ProfileError(f"there is no profile {path}: make one with `learn`") from error
    except ProfileError:
        raise
    except (
        InputError,
        KeyError,
        ValueError,
        EOFError,
        MemoryError,
        NotImplementedError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
        msgspec.MsgspecError,
    ) as error:
        raise ProfileError(f"{path} is damaged, or not a profile ({error})") from error
    return replace(first, other_bands=tuple(others))
