"""GNU Radio blocks that find radio jammers. Each is an adapter around the `jamdetect` library."""

import importlib
import sys
from types import ModuleType
from typing import Any

# Modules of this package; each defines a block of the same name. They are imported on first use, so
# a flowgraph without a dashboard does not need Qt.
BLOCKS = (
    "canceller",
    "clusterer",
    "dashboard",
    "direction_tracker",
    "energy_detector",
    "event_sink",
    "frame_collector",
    "jamming_detector",
    "jsts_detector",
    "kraken_source",
    "recording_source",
    "report_fuser",
    "rtl_tcp_source",
    "scene_source",
    "sensor_reporter",
)


class _LazyBlockModule(ModuleType):
    """Resolves each name in `BLOCKS` to the block class, even if its module was imported."""

    def __getattribute__(self, name: str) -> Any:
        if name in BLOCKS:
            return getattr(importlib.import_module(f"{__name__}.{name}"), name)
        return super().__getattribute__(name)

    def __dir__(self) -> list[str]:
        return list(BLOCKS)


sys.modules[__name__].__class__ = _LazyBlockModule
