"""Checks of the Python environment that need no GNU Radio."""

import platform
import sys
from collections.abc import Iterator
from importlib import metadata

from jamdetect.doctor.finding import Finding

LIBRARIES = ("numpy", "scipy", "numba")


def check_python() -> Iterator[Finding]:
    yield Finding("ok", "Python", f"{platform.python_version()}, {sys.executable}")
    for name in LIBRARIES:
        try:
            yield Finding("ok", name, metadata.version(name))
        except metadata.PackageNotFoundError:
            yield Finding(
                "problem", name, "not installed", f"{sys.executable} -m pip install {name}"
            )
