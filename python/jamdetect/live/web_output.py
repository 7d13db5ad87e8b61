"""The interface of the output that feeds web servers, which `jamdetect.reporting` implements."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from jamdetect.events import Event, Status

if TYPE_CHECKING:
    from jamdetect.monitor import Monitor


class WebOutput(Protocol):
    """Called on the detection thread, so no method but `close` may block."""

    run: str

    def write(self, event: Mapping[str, Any]) -> None: ...
    def set_status(self, status: Status) -> None: ...
    def apply_actions(self, monitor: "Monitor") -> list[Event]: ...
    def observe_samples(
        self, samples: np.ndarray, events: list[Event], monitor: "Monitor"
    ) -> None: ...
    def close(self) -> None: ...
