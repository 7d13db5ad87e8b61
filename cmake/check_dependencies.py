"""Exits with an error unless this Python has GNU Radio and the libraries in pyproject.toml."""

import re
import shlex
import sys
from importlib import metadata
from pathlib import Path


def parse_version(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def is_requirement_met(requirement: str) -> bool:
    name, _, min_version = requirement.partition(">=")
    try:
        return parse_version(metadata.version(name)) >= parse_version(min_version)
    except metadata.PackageNotFoundError:
        return False


try:
    import numpy
    from gnuradio import gr  # noqa: F401
except ImportError:
    sys.exit(f"{sys.executable} has no GNU Radio: name its Python with -DPython3_EXECUTABLE=PATH")

# Python 3.10 has no TOML reader.
dependency_list = (
    Path(sys.argv[1]).read_text().partition("\ndependencies = [")[2].partition("\n]")[0]
)
if missing := [
    requirement
    for requirement in re.findall(r'"(.+)"', dependency_list)
    if not is_requirement_met(requirement)
]:
    numpy_requirement = f"numpy=={parse_version(numpy.__version__)[0]}.*"
    sys.exit(
        "Libraries are missing or too old. Install them:\n"
        f"  {shlex.join([sys.executable, '-m', 'pip', 'install', *missing, numpy_requirement])}\n"
        "If pip refuses, make a virtual environment as docs/install.md shows, activate it, and "
        "run cmake in an empty directory."
    )
