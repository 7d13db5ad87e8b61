"""The table of detectors. Importing it is cheap: a detector's module loads when it is selected."""

import pkgutil
from collections.abc import Mapping
from typing import TYPE_CHECKING

from jamdetect.errors import InputError
from jamdetect.receiver import Receiver

if TYPE_CHECKING:
    from jamdetect.detectors.base import Detector

DETECTORS = {
    "map": "jamdetect.detectors.emitter_map:EmitterMapDetector",
    "direction": "jamdetect.detectors.direction:DirectionDetector",
    "jsts": "jamdetect.detectors.jsts:JstsDetector",
    "energy": "jamdetect.detectors.energy:EnergyDetector",
    "floor": "jamdetect.detectors.floor:FloorDetector",
}


def make_detector(name: str, receiver: Receiver, options: Mapping[str, object]) -> "Detector":
    """Return the detector that `name` stands for: one in the table, or `module:Class`."""
    from jamdetect.detectors.base import Detector

    if name not in DETECTORS and ":" not in name:
        raise InputError(f"no detector {name!r}: choose {', '.join(DETECTORS)} or module:Class")
    try:
        detector_class = pkgutil.resolve_name(DETECTORS.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load the detector {name!r}: {error}") from error
    if not (isinstance(detector_class, type) and issubclass(detector_class, Detector)):
        raise InputError(f"{name} is not a subclass of jamdetect.detectors.base.Detector")
    min_antennas, max_antennas = detector_class.antenna_range
    if not min_antennas <= receiver.antennas <= max_antennas:
        raise InputError(
            f"the {name} detector takes {min_antennas} to {max_antennas} antennas,"
            f" not {receiver.antennas}"
        )
    try:
        return detector_class(receiver, **options)
    except TypeError as error:
        raise InputError(f"wrong options for the {name} detector: {error}") from error
