"""The interface of a fusion method: its input, its output and its state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from jamdetect.location.locator import PositionEstimate

Values = NDArray[np.float64]
Mask = NDArray[np.bool_]
Records = NDArray[Any]
Fields = list[tuple[Any, ...]]


@dataclass(frozen=True)
class RoundObservations:
    """One round's input to a method. Each array is shaped (sensors,).

    Attributes:
        rise_db: The report above the sensor's floor. NaN without a report or a floor.
        noise_db: The standard deviation of that rise without a jammer.
        training: Whether the band is known to be clear.
        is_jam_retained: Whether a jam may last although its witnesses are lost. A sensor that
            alone reports a rise is then no evidence of falsification.
    """

    rise_db: Values
    noise_db: Values
    training: bool
    is_jam_retained: bool = False


@dataclass(frozen=True)
class FusionDecision:
    """One round's decision. `exposed_mask` (sensors,) marks those that may receive the jammer."""

    jammed: bool
    exposed_mask: Mask
    position: PositionEstimate | None = None


class FusionMethod(ABC):
    """Decides a round, and sets each sensor's `distrusted`.

    A method keeps its state in fields that it adds to each sensor's record and to the crowd's
    record. They start at zero, and the fuser resizes, saves and restores them.
    """

    sensor_fields: ClassVar[Fields] = []
    crowd_fields: ClassVar[Fields] = []
    max_sensors: ClassVar[int] = 20_000

    @abstractmethod
    def decide_round(
        self, observations: RoundObservations, sensors: Records, crowd: Records
    ) -> FusionDecision: ...
