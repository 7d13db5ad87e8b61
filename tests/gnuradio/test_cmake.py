import os
import shutil
import subprocess
import sys

import pytest

from support.companion import ROOT


def list_files(directory):
    paths = (path for path in directory.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(directory) for path in paths if path.is_file()}


@pytest.mark.skipif(not all(map(shutil.which, ["cmake", "make"])), reason="needs CMake and make")
def test_install_is_complete_and_uninstall_removes_it(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    variables = {
        "Python3_EXECUTABLE": sys.executable,
        "CMAKE_INSTALL_PREFIX": prefix,
        "GR_PYTHON_DIR": "packages",
    }
    definitions = [f"-D{name}={value}" for name, value in variables.items()]
    subprocess.run(["cmake", "-S", ROOT, "-B", build, *definitions], check=True)
    subprocess.run(["cmake", "--build", build, "--target", "install"], check=True)
    for package in ("jamdetect", "gnuradio/jamdetect"):
        assert list_files(prefix / "packages" / package) == list_files(ROOT / "python" / package)
    assert list_files(prefix / "share/gnuradio/grc/blocks") == list_files(ROOT / "grc")

    environment = {**os.environ, "PYTHONVERBOSE": "1"}
    process = subprocess.run(
        [prefix / "bin/jamdetect", "--help"], env=environment, capture_output=True, check=True
    )
    assert bytes(prefix / "packages/jamdetect/cli/main.py") in process.stderr

    subprocess.run(["cmake", "--build", build, "--target", "uninstall"], check=True)
    assert list_files(prefix) == set()
