"""The user's detection settings. Every default works without tuning."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

from jamdetect.errors import InputError

if TYPE_CHECKING:
    from jamdetect.geometry import Geometry

# Training duration when neither train_seconds nor a profile is given.
SELF_TRAIN_SECONDS = 1.0
MAX_TRAIN_SECONDS = 1e6


@dataclass(frozen=True)
class Settings:
    """How to train, when to alarm, and what counts as jamming.

    Attributes:
        detector: A name in `jamdetect.detectors.DETECTORS`, or `module:Class`.
        detector_options: Keyword arguments of that detector.
        train_seconds: How long the input is known to be clean at its start. With None and no
            profile the input trains on itself, and the verdict is at best `unchanged`.
        false_alarms_per_hour: The design rate of false `start` events. More is more sensitive.
        min_duration_seconds: Shorter events are dropped.
        strict: Count unfamiliar transmitters as jamming.
        hog_share: Holding a packet or protected channel for more than this fraction of the last
            10 s is jamming.
        array: The antenna positions, for bearings: as `--array` takes them, or a `Geometry`.
        calibrated: The receiver has matched its channels itself, except for `phase_offsets_deg`.
        protect: Ranges (low, high) of absolute frequencies in Hz that count as channels in use.
    """

    detector: str = "map"
    detector_options: Mapping[str, object] = field(default_factory=dict)
    train_seconds: float | None = None
    false_alarms_per_hour: float = 0.1
    min_duration_seconds: float = 0.0
    strict: bool = False
    hog_share: float = 0.5
    array: "str | Geometry | None" = None
    calibrated: bool = False
    phase_offsets_deg: tuple[float, ...] = ()
    protect: Sequence[tuple[float, float]] = ()

    def __post_init__(self) -> None:
        if self.train_seconds is not None and not 0 < self.train_seconds <= MAX_TRAIN_SECONDS:
            raise InputError(
                f"train_seconds (--train) must be in (0, {MAX_TRAIN_SECONDS:.0f}], "
                f"got {self.train_seconds:g}"
            )
        if not 0 < self.false_alarms_per_hour < math.inf:
            raise InputError(
                "false_alarms_per_hour (--false-alarms) must be positive and finite, "
                f"got {self.false_alarms_per_hour:g}"
            )
        if not 0 <= self.min_duration_seconds < math.inf:
            raise InputError(
                "min_duration_seconds (--min-duration) must be finite and at least 0, "
                f"got {self.min_duration_seconds:g}"
            )
        for low_hz, high_hz in self.protect:
            if not 0 <= low_hz < high_hz < math.inf:
                raise InputError(
                    f"protect (--protect) must have 0 <= LOW < HIGH, got {low_hz:g}:{high_hz:g}"
                )
        if not 0 < self.hog_share <= 1:
            raise InputError(f"hog_share (--hog-share) must be in (0, 1], got {self.hog_share:g}")

    def count_training_samples(self, rate_hz: float) -> int:
        """Return the number of training samples, for when there is no profile."""
        return round((self.train_seconds or SELF_TRAIN_SECONDS) * rate_hz)


def make_settings(profile_detector: str | None, **values: Any) -> Settings:
    """Return the settings with these `values`.

    `profile_detector` is the detector of the profile in use, if any, and becomes the default.
    """
    known = [field.name for field in fields(Settings)]
    if unknown := sorted(values.keys() - known):
        raise InputError(f"no setting {unknown[0]!r}: expected one of {', '.join(known)}")
    if profile_detector is None:
        return Settings(**values)
    if values.get("train_seconds") is not None:
        raise InputError(
            "a profile takes the place of training: give --train or --profile, not both"
        )
    return Settings(**{"detector": profile_detector, **values})
