"""Find, describe, locate and cancel radio jammers."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jamdetect.kernel_cache import ensure_kernel_cache

if TYPE_CHECKING:
    from jamdetect.api import Result, detect, learn

__all__ = ["Result", "detect", "learn"]

ensure_kernel_cache(Path(__file__).parent)


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `jamdetect --help` need not wait for NumPy and Numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from jamdetect import api

    return getattr(api, name)
