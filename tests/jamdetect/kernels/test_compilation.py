import importlib
import re
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import jamdetect

PACKAGE_DIRECTORY = Path(jamdetect.__file__).parent


def iter_kernel_modules():
    """Yield each module that uses Numba, except the simulator's, which no live run uses."""
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
        if "simulate" not in parts and re.search("njit|@compile_", path.read_text("utf-8")):
            yield importlib.import_module(".".join(parts))


def test_no_kernel_can_compile_after_its_import():
    # A helper has no Python entry point, and is compiled as a part of its callers.
    kernels = {
        f"{module.__name__}.{name}": value
        for module in iter_kernel_modules()
        for name, value in vars(module).items()
        if isinstance(value, Dispatcher) and not value.targetoptions.get("no_cpython_wrapper")
    }
    assert "jamdetect.kernels.powers.fit_powers" in kernels
    assert [name for name, kernel in kernels.items() if kernel._can_compile] == []
